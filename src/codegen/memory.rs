//! Emits the loads and stores of one unrolled copy, in an array or a local buffer, according to their [`AccessKind`].

pub mod transpose;

use super::access_kinds::{AccessKind, select_access_kind};
use super::element::ElementRef;
use super::emitter::Emitter;
use super::iterators::LANE_DIM;
use super::layout::Layout;
use super::masks::{emit_any_active, emit_mask, intersect_masks, resize_mask};
use super::scratch::Scratch;
use crate::base::op::Cast;
use crate::base::refusal::Result;
use crate::base::{Scalar, Target};
use crate::kernel::{Builder, Expression, Instruction, LoopMode, MemoryOperand, Register, Type};
use crate::scop::{ArrayId, Condition};

pub struct MemoryEmitter<'a> {
    pub layout: &'a Layout,
    pub target: &'a Target,
    scratch: &'a Scratch,
    /// The packed buffers that a store to their source array must also update.
    write_through_buffers: Vec<ArrayId>,
}

impl<'a> MemoryEmitter<'a> {
    pub fn new(layout: &'a Layout, target: &'a Target, scratch: &'a Scratch) -> Self {
        Self { layout, target, scratch, write_through_buffers: Vec::new() }
    }

    /// Returns an emitter whose stores also update `packed_buffer`.
    pub fn with_write_through(&self, packed_buffer: ArrayId) -> Self {
        Self { write_through_buffers: [self.write_through_buffers.as_slice(), &[packed_buffer]].concat(), ..*self }
    }

    pub fn has_write_through_buffers(&self) -> bool {
        !self.write_through_buffers.is_empty()
    }

    /// Returns the packed buffers that a store to `array` must also update.
    pub fn find_write_through_buffers(&self, array: ArrayId) -> impl Iterator<Item = ArrayId> {
        let buffers = self.write_through_buffers.iter().copied();
        buffers.filter(move |buffer| self.layout.buffers[buffer].source == Some(array))
    }

    /// Emits the operand for `array[subscripts]`. It has an address for each lane if a subscript is a vector.
    pub fn emit_operand(
        &self,
        emitter: &mut Emitter,
        array: ArrayId,
        subscripts: &[Register],
        mask: Option<Register>,
    ) -> MemoryOperand {
        let address = if self.layout.is_buffer(array) {
            self.scratch.emit_address(emitter.builder, array, subscripts)
        } else {
            emitter.emit_array_address(&self.layout.scop, array, subscripts, mask)
        };
        MemoryOperand { address, mask, align: 1 }
    }

    /// Emits an operand that starts at the address of `lane` of `element`.
    pub fn emit_lane_operand(
        &self,
        emitter: &mut Emitter,
        element: &ElementRef,
        lane: i64,
        mask: Option<Register>,
    ) -> MemoryOperand {
        let subscripts = emitter.emit_subscripts(&element.extract_lane(lane).subscripts);
        self.emit_operand(emitter, element.array, &subscripts, mask)
    }

    /// Loads `element`. Inactive lanes are zero.
    pub fn emit_load(&self, emitter: &mut Emitter, element: &ElementRef, mask: Option<Register>) -> Register {
        let (ty, mask) = (element.get_type(self.layout), resize_mask(emitter.builder, mask, element.lane_count));
        if let Some(mask) = mask.filter(|_| self.prefers_blend_to_mask(element)) {
            let (value, zero) = (self.emit_load(emitter, element, None), emitter.builder.constant(ty, 0));
            return emitter.builder.select(mask, value, zero);
        }
        match select_access_kind(self.layout, element) {
            AccessKind::Uniform | AccessKind::Contiguous => {
                let source = self.emit_lane_operand(emitter, element, 0, mask);
                emitter.builder.load(ty, source)
            }
            AccessKind::Reversed => {
                let mask = mask.map(|mask| reverse_lanes(emitter.builder, mask));
                let source = self.emit_lane_operand(emitter, element, element.lane_count - 1, mask);
                let value = emitter.builder.load(ty, source);
                reverse_lanes(emitter.builder, value)
            }
            AccessKind::Interleaved { .. } | AccessKind::Gather if mask.is_some() => {
                let subscripts =
                    emitter.with_all_lanes(element.lane_count, |emitter| emitter.emit_subscripts(&element.subscripts));
                let source = self.emit_operand(emitter, element.array, &subscripts, mask);
                emitter.builder.load(ty, source)
            }
            AccessKind::Interleaved { stride } => self.emit_interleaved_load(emitter, element, stride),
            AccessKind::Gather => {
                let load_lane = |lane| {
                    let source = self.emit_lane_operand(emitter, element, lane, None);
                    emitter.builder.load(Type::scalar(ty.scalar), source)
                };
                let scalars = (0..element.lane_count).map(load_lane).collect();
                emitter.builder.define(ty, Expression::Assemble(scalars))
            }
        }
    }

    /// Loads the range from the first lane to the last as two vectors, and shuffles the lanes out of them. The range
    /// lies on pages that the original code reads.
    fn emit_interleaved_load(&self, emitter: &mut Emitter, element: &ElementRef, stride: i64) -> Register {
        let (ty, span) = (element.get_type(self.layout), (element.lane_count - 1) * stride + 1);
        let width = (span as usize).div_ceil(2).next_power_of_two() as i64;
        let low = self.emit_lane_operand(emitter, element, 0, None);
        let builder = &mut *emitter.builder;
        let high_offset = builder.index((span - width) * ty.scalar.bytes());
        let high = MemoryOperand::unmasked(builder.offset(low.address, high_offset));
        let [low, high] = [low, high].map(|source| builder.load(Type::vector(ty.scalar, width as usize), source));
        let indices = (0..element.lane_count)
            .map(|lane| lane * stride)
            .map(|offset| if offset < width { offset } else { offset + 2 * width - span } as u32);
        builder.define(ty, Expression::Shuffle(low, high, indices.collect()))
    }

    /// Returns true if the inactive lanes of `element` lie in a padded buffer, and the target's masks are expensive.
    fn prefers_blend_to_mask(&self, element: &ElementRef) -> bool {
        !self.target.has_cheap_masks
            && self.layout.is_buffer(element.array)
            && matches!(select_access_kind(self.layout, element), AccessKind::Contiguous | AccessKind::Reversed)
    }

    /// Stores the active lanes of `value` to `element`, and to the write-through buffers that contain it.
    pub fn emit_store(
        &self,
        emitter: &mut Emitter,
        element: &ElementRef,
        value: Register,
        mask: Option<Register>,
    ) -> Result<()> {
        if let Some(mask) = mask.filter(|_| self.prefers_blend_to_mask(element)) {
            let old_value = self.emit_load(emitter, element, None);
            let blend = emitter.builder.select(mask, value, old_value);
            self.emit_masked_store(emitter, element, blend, None)?;
        } else {
            self.emit_masked_store(emitter, element, value, mask)?;
        }
        for buffer in self.find_write_through_buffers(element.array) {
            let packed = element.redirect_to(self.layout, Some(buffer));
            let is_in_bounds = self.layout.buffers[&buffer].build_bounds_condition(&packed.subscripts);
            let (varying, uniform): (Vec<_>, Vec<_>) =
                is_in_bounds.conjuncts().iter().cloned().partition(|part| part.uses_iterator(LANE_DIM));
            emitter.emit_guarded(&Condition::all(uniform), |emitter| {
                // Lanes may lie outside the buffer, so a blend cannot replace this mask.
                let bounds_mask = emit_mask(emitter, &Condition::all(varying), element.lane_count);
                let mask = intersect_masks(emitter.builder, mask, bounds_mask);
                self.emit_masked_store(emitter, &packed, value, mask)
            })?;
        }
        Ok(())
    }

    /// Stores `value` to `element` alone, without accessing the memory of inactive lanes.
    fn emit_masked_store(
        &self,
        emitter: &mut Emitter,
        element: &ElementRef,
        value: Register,
        mask: Option<Register>,
    ) -> Result<()> {
        let mut value = emitter.builder.broadcast(value, element.lane_count as usize);
        let mut mask = resize_mask(emitter.builder, mask, element.lane_count);
        let lowest_lane = match select_access_kind(self.layout, element) {
            AccessKind::Uniform | AccessKind::Contiguous => 0,
            AccessKind::Reversed => {
                value = reverse_lanes(emitter.builder, value);
                mask = mask.map(|mask| reverse_lanes(emitter.builder, mask));
                element.lane_count - 1
            }
            AccessKind::Interleaved { .. } | AccessKind::Gather => {
                return self.emit_scatter(emitter, element, value, mask);
            }
        };
        let destination = self.emit_lane_operand(emitter, element, lowest_lane, mask);
        let builder = &mut *emitter.builder;
        let Some(mask) = mask.filter(|_| element.lane_count > 1 && !self.target.has_cheap_masks) else {
            builder.store(destination, value);
            return Ok(());
        };
        let is_full = builder.define(Type::BOOL, Expression::Every(mask));
        let then = builder.build_block(|builder| builder.store(MemoryOperand { mask: None, ..destination }, value));
        let otherwise = builder.build_block(|builder| builder.store(destination, value));
        builder.push(Instruction::If { condition: is_full, then, otherwise });
        Ok(())
    }

    /// Stores each lane separately, which is as fast as a scatter instruction. With a `mask` it emits a loop over the
    /// lanes, to keep the code small.
    fn emit_scatter(
        &self,
        emitter: &mut Emitter,
        element: &ElementRef,
        vector: Register,
        mask: Option<Register>,
    ) -> Result<()> {
        let scalar_type = Type::scalar(element.get_type(self.layout).scalar);
        let store_lane = |emitter: &mut Emitter, lane: Register| {
            let subscripts = emitter.with_lane(lane, |emitter| emitter.emit_subscripts(&element.subscripts));
            let value = emitter.builder.define(scalar_type, Expression::Extract { vector, lane });
            let destination = self.emit_operand(emitter, element.array, &subscripts, None);
            emitter.builder.store(destination, value);
        };
        let lanes = emitter.emit_constant_range(element.lane_count);
        let Some(mask) = mask else {
            for lane in 0..element.lane_count {
                let lane = emitter.builder.index(lane);
                store_lane(emitter, lane);
            }
            return Ok(());
        };
        let is_any_active = emit_any_active(emitter.builder, mask);
        let mask_bytes = emitter.builder.cast(Cast::ZExt, mask, Scalar::Int(8));
        emitter.emit_if(is_any_active, |emitter| {
            emitter.emit_loop(lanes, LoopMode::Serial, |emitter| {
                let lane = emitter.get_innermost_iterator();
                let mask_byte = emitter
                    .builder
                    .define(Type::scalar(Scalar::Int(8)), Expression::Extract { vector: mask_bytes, lane });
                let is_active = emitter.builder.cast(Cast::Trunc, mask_byte, Scalar::BOOL);
                emitter.emit_if(is_active, |emitter| {
                    store_lane(emitter, lane);
                    Ok(())
                })
            })
        })
    }
}

fn reverse_lanes(builder: &mut Builder, vector: Register) -> Register {
    let ty = builder.type_of(vector);
    builder.define(ty, Expression::Shuffle(vector, vector, (0..ty.lanes as u32).rev().collect()))
}
