//! Allocates one block of scratch memory for all local buffers, after the run-time checks and before the first store.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::emitter::Emitter;
use super::layout::Layout;
use crate::base::limits::SCRATCH_MEBIBYTES;
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation, Target};
use crate::kernel::{Builder, Expression, FallbackReason, Instruction, Register, Type};
use crate::scop::{AffineExpr, ArrayId};

const CACHE_LINE_BYTES: i64 = 64;
const PAGE_BYTES: f64 = 4096.0;
/// Each factor of a buffer's size must be less than this, so that no product overflows.
const FACTOR_BOUND: i64 = 1 << 30;
const MAX_SCRATCH_BYTES: i64 = (SCRATCH_MEBIBYTES.max as i64) << 20;

/// The value that [`estimate_page_count`] assumes for an extent that is not constant.
const ASSUMED_EXTENT: i64 = 256;
const MAX_ESTIMATED_PAGES: f64 = 400.0;

#[derive(Default)]
pub struct Scratch {
    /// `None` if there are no buffers.
    allocation: Option<Register>,
    buffers: BTreeMap<ArrayId, BufferStorage>,
}

struct BufferStorage {
    base: Register,
    /// The bytes between the instances of consecutive threads, if each thread has one.
    thread_stride: Option<Register>,
    /// The stride of each subscript, in bytes.
    strides: Vec<Register>,
}

impl Scratch {
    /// Emits the allocation for the buffers of `layout`, and a fallback to the original code if it fails.
    pub fn allocate(
        emitter: &mut Emitter,
        layout: &Layout,
        target: &Target,
        may_use_threads: Register,
    ) -> Result<Self> {
        if layout.buffers.is_empty() {
            return Ok(Self::default());
        }
        if !target.has_scratch_memory {
            return Err(Refusal::unsupported(
                "it needs scratch memory, which only Linux targets with the usual code models have",
                &SourceLocation::default(),
            ));
        }
        let (mut total_bytes, mut bytes_per_thread) = (emitter.builder.index(0), emitter.builder.index(0));
        let mut buffers = BTreeMap::new();
        for (&array, buffer) in &layout.buffers {
            let element = layout.scop.arrays[array].element.bytes();
            tracing::debug!(%array, element, extents = %buffer.extents.iter().format(" x "), "buffer");
            let mut size = emitter.builder.index(element);
            let mut strides = vec![size; buffer.subscript_order.len()];
            for (position, &subscript) in buffer.subscript_order.iter().rev().enumerate() {
                strides[subscript] = size;
                // The contiguous extent is padded to whole vectors, so that each row is aligned.
                let multiple = if position == 0 { (target.vector_bytes / element).max(1) } else { 1 };
                let extent = buffer.extents[subscript].clone().max_with(AffineExpr::from(1));
                let extent = emitter.emit_affine(&(extent.ceiling(multiple) * multiple));
                size = emit_checked_product(emitter.builder, size, extent);
            }
            let builder = &mut *emitter.builder;
            let [padding, alignment_mask] =
                [2 * CACHE_LINE_BYTES - 1, -CACHE_LINE_BYTES].map(|constant| builder.index(constant));
            let size = builder.binary(Binary::Add, size, padding);
            let size = builder.binary(Binary::And, size, alignment_mask);
            let thread_stride = buffer.is_per_thread.then_some(size);
            buffers.insert(array, BufferStorage { base: total_bytes, thread_stride, strides });
            bytes_per_thread = builder.binary(Binary::Add, bytes_per_thread, size);
            let instance_count =
                if buffer.is_per_thread { emit_thread_count(builder, may_use_threads) } else { builder.index(1) };
            let size = emit_checked_product(builder, size, instance_count);
            total_bytes = builder.binary(Binary::Add, total_bytes, size);
        }
        let builder = &mut *emitter.builder;
        require_within_limit(builder, layout, bytes_per_thread)?;
        let allocation = builder.define(Type::POINTER, Expression::Allocate(total_bytes));
        let null = builder.constant(Type::POINTER, 0);
        let is_allocated = builder.compare(Compare::Ne, allocation, null);
        builder.require(is_allocated, FallbackReason::NoMemory);
        buffers.values_mut().for_each(|storage| storage.base = builder.offset(allocation, storage.base));
        Ok(Self { allocation: Some(allocation), buffers })
    }

    pub fn free(&self, builder: &mut Builder) {
        if let Some(allocation) = self.allocation {
            builder.push(Instruction::Free(allocation));
        }
    }

    /// Emits the address of `buffer[subscripts]` for the current thread.
    pub fn emit_address(&self, builder: &mut Builder, buffer: ArrayId, subscripts: &[Register]) -> Register {
        let storage = &self.buffers[&buffer];
        let thread =
            storage.thread_stride.map(|stride| (builder.define(Type::INDEX, Expression::ThreadNumber), stride));
        let terms = thread.into_iter().chain(subscripts.iter().copied().zip(storage.strides.iter().copied()));
        terms.fold(storage.base, |pointer, (subscript, stride)| {
            let bytes = builder.binary(Binary::Mul, subscript, stride);
            builder.offset(pointer, bytes)
        })
    }
}

/// Estimates the pages that a call near the size threshold touches in a cold scratch pool. Another nest may have touched
/// them already, so the estimate favors the original code.
pub fn estimate_page_count(layout: &Layout) -> f64 {
    let bytes = layout.buffers.iter().map(|(&array, buffer)| {
        let element_count: f64 =
            buffer.extents.iter().map(|extent| extent.as_constant().unwrap_or(ASSUMED_EXTENT) as f64).product();
        element_count * layout.scop.arrays[array].element.bytes() as f64
    });
    let slot_record_pages = if layout.buffers.is_empty() { 0.0 } else { 1.0 };
    (bytes.sum::<f64>() / PAGE_BYTES).min(MAX_ESTIMATED_PAGES) + slot_record_pages
}

/// Emits a fallback to the original code if `bytes` exceeds [`MAX_SCRATCH_BYTES`]. Refuses the nest if the buffers of
/// constant size alone exceed it.
fn require_within_limit(builder: &mut Builder, layout: &Layout, bytes: Register) -> Result<()> {
    let constant_sizes = layout.buffers.iter().filter_map(|(&array, buffer)| {
        let extents = buffer.extents.iter().map(|extent| Some(extent.as_constant()?.max(1) as f64));
        Some(extents.product::<Option<f64>>()? * layout.scop.arrays[array].element.bytes() as f64)
    });
    let constant_bytes: f64 = constant_sizes.sum();
    if constant_bytes > MAX_SCRATCH_BYTES as f64 {
        let (needed, limit) = ((constant_bytes / f64::from(1 << 20)).ceil(), SCRATCH_MEBIBYTES.max);
        let reason = format!("it needs {needed} MiB of scratch memory, and the limit is {limit} MiB");
        return Err(Refusal::unsupported(reason, &SourceLocation::default()));
    }
    let limit = builder.index(MAX_SCRATCH_BYTES);
    let is_within_limit = builder.compare(Compare::Ule, bytes, limit);
    builder.require(is_within_limit, FallbackReason::NoMemory);
    Ok(())
}

/// Emits `left * right`, and a fallback to the original code if a factor reaches [`FACTOR_BOUND`].
fn emit_checked_product(builder: &mut Builder, left: Register, right: Register) -> Register {
    for factor in [left, right] {
        if builder.as_constant(factor).is_none_or(|constant| constant >= FACTOR_BOUND as u128) {
            let bound = builder.index(FACTOR_BOUND);
            let is_small = builder.compare(Compare::Ult, factor, bound);
            builder.require(is_small, FallbackReason::NoMemory);
        }
    }
    builder.binary(Binary::Mul, left, right)
}

/// Emits the number of threads. It is 1 unless `may_use_threads` is true, because the query starts the OpenMP runtime.
fn emit_thread_count(builder: &mut Builder, may_use_threads: Register) -> Register {
    let one = builder.index(1);
    let count = builder.create_variable(one);
    builder.emit_if(may_use_threads, |builder| {
        let thread_count = builder.define(Type::INDEX, Expression::ThreadCount);
        builder.assign(count, thread_count);
    });
    builder.read_variable(count)
}
