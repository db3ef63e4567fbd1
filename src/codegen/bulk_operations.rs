//! Replaces a loop that only copies or fills consecutive elements by a library call, if the target may call it.

use super::access_kinds::compute_stride;
use super::element::ElementRef;
use super::emitter::{Emitter, IterationRange};
use super::iterators::TileShape;
use super::loop_tree::Leaf;
use super::masks::TileMask;
use super::memory::MemoryEmitter;
use crate::base::Scalar;
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::isl::Set;
use crate::kernel::{Instruction, Type};
use crate::scop::BulkOperation;

/// An innermost loop that is equivalent to a `memmove` or a `memset`.
pub struct BulkLoop {
    destination: ElementRef,
    source: BulkSource,
}

enum BulkSource {
    Array(ElementRef),
    Byte(u8),
}

impl BulkLoop {
    /// Matches the loop at `dim` around `leaves`. `body_context` holds in each of its iterations.
    pub fn recognize(memory: &MemoryEmitter, leaves: &[Leaf], dim: usize, body_context: &Set) -> Result<Option<Self>> {
        let [leaf] = leaves else { return Ok(None) };
        let Some(bulk_loop) = Self::match_statement(memory, leaf, dim) else { return Ok(None) };
        let mask = TileMask::compute(&memory.layout.space, leaf.domain.clone(), body_context, TileShape::SCALAR)?;
        Ok(mask.copies.is_true().then_some(bulk_loop))
    }

    fn match_statement(memory: &MemoryEmitter, leaf: &Leaf, dim: usize) -> Option<Self> {
        if memory.has_write_through_buffers() || leaf.shape != TileShape::SCALAR {
            return None;
        }
        let as_consecutive = |access| {
            ElementRef::from_access(access, 1).filter(|element| compute_stride(memory.layout, element, dim) == Some(1))
        };
        let destination = as_consecutive(&leaf.statement.single_store()?.access)?;
        let source = match leaf.statement.as_bulk_operation().filter(|bulk| bulk.is_callable(memory.target))? {
            BulkOperation::Copy(read) => {
                BulkSource::Array(as_consecutive(read).filter(|_| leaf.packed_reads.is_empty())?)
            }
            BulkOperation::Fill(byte) => BulkSource::Byte(byte),
        };
        Some(Self { destination, source })
    }

    /// Emits the call that replaces the iterations in `range`.
    pub fn emit(&self, emitter: &mut Emitter, memory: &MemoryEmitter, range: IterationRange) -> Result<()> {
        let has_iterations = emitter.builder.compare(Compare::Sle, range.first, range.last);
        emitter.emit_if(has_iterations, |emitter| {
            let element_bytes = self.destination.get_type(memory.layout).scalar.bytes();
            let [one, element_bytes] = [1, element_bytes].map(|constant| emitter.builder.index(constant));
            let span = emitter.builder.binary(Binary::Sub, range.last, range.first);
            let trip_count = emitter.builder.binary(Binary::Add, span, one);
            let bytes = emitter.builder.binary(Binary::Mul, trip_count, element_bytes);
            let call = emitter.with_iteration(range.first, |emitter| {
                let to = memory.emit_lane_operand(emitter, &self.destination, 0, None).address;
                match &self.source {
                    BulkSource::Array(source) => Instruction::Copy {
                        to,
                        from: memory.emit_lane_operand(emitter, source, 0, None).address,
                        bytes,
                    },
                    BulkSource::Byte(byte) => {
                        let byte = emitter.builder.constant(Type::scalar(Scalar::Int(8)), (*byte).into());
                        Instruction::Fill { to, byte, bytes }
                    }
                }
            });
            emitter.builder.push(call);
            Ok(())
        })
    }
}
