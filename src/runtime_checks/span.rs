//! Emits spans: the ranges of bytes that bounding boxes cover.

use itertools::Itertools;

use super::bounding_box::BoundingBox;
use super::emitter::{Emitter, WIDE};
use super::extrema::Extrema;
use super::footprint::{Footprint, list_footprints};
use super::instructions::{emit_all, emit_true, select_or_constant};
use crate::base::op::{Binary, Cast, Compare};
use crate::base::refusal::Result;
use crate::base::{Refusal, Scalar};
use crate::kernel::{Builder, Register, Type};
use crate::scop::{Array, ArrayId, MemoryRef, Source, Storage};

/// The limit on the extent of one dimension, so that the sum over all dimensions fits 64 bits.
const MAX_EXTENT_BYTES: u128 = 1 << 56;

/// `length` bytes from the address `start`. Both are `i64`s, and both are zero for an empty span.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Register,
    pub length: Register,
}

#[derive(Clone, Copy)]
pub struct CheckedSpan {
    pub span: Span,
    /// An `i1` that is true if the length did not overflow and, where the caller requested that check, no two elements
    /// share a byte.
    pub is_valid: Register,
}

impl Span {
    fn new(builder: &mut Builder, is_nonempty: Register, start: Register, length: Register) -> Self {
        let [start, length] = [start, length].map(|value| select_or_constant(builder, is_nonempty, value, 0));
        Self { start, length }
    }

    /// Emits an `i1` that is true if the spans share no byte, even if one wraps around the end of the address space.
    pub fn emit_is_disjoint(self, builder: &mut Builder, other: Self) -> Register {
        let conditions = [(self, other), (other, self)].map(|(lower, upper)| {
            let distance = builder.binary(Binary::Sub, upper.start, lower.start);
            builder.compare(Compare::Uge, distance, lower.length)
        });
        emit_all(builder, conditions)
    }
}

/// Emits the span of all accesses to `memory`, which is a hoisted load or a strided array.
pub fn emit_memory_span(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    memory: MemoryRef,
    check_distinct: bool,
) -> Result<CheckedSpan> {
    let scop = emitter.scop;
    match memory {
        MemoryRef::Array(array) => {
            let footprints = list_footprints(scop, &emitter.auxiliary, array)?;
            emit_strided_span(emitter, extrema, array, &footprints, check_distinct)
        }
        MemoryRef::HoistedLoad(id) => {
            let Source::Load { address, condition } = &scop.invariants[id].source else {
                return Err(Refusal::bug(format!("{id} is not a load")));
            };
            let start = emitter.builder.cast(Cast::PtrToInt, emitter.bindings.invariants[address], Scalar::INDEX);
            let is_loaded = emitter.emit_condition(condition)?;
            let length = emitter.builder.index(scop.invariants[id].ty.bytes());
            let span = Span::new(emitter.builder, is_loaded, start, length);
            Ok(CheckedSpan { span, is_valid: emit_true(emitter.builder) })
        }
    }
}

/// Emits the span of `footprints` in `array`, whose storage must be strided.
pub fn emit_strided_span(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    array: ArrayId,
    footprints: &[Footprint],
    check_distinct: bool,
) -> Result<CheckedSpan> {
    let scop = emitter.scop;
    let Storage::Strided { strides, .. } = &scop.arrays[array].storage else {
        return Err(Refusal::bug(format!("{array} is not a strided array")));
    };
    let bounding_box = BoundingBox::emit(emitter, extrema, footprints, strides.len())?;
    let origin = emitter.bindings.emit_address(emitter.builder, scop, array, &bounding_box.list_minima().collect_vec());
    emit_box_span(emitter, &scop.arrays[array], &bounding_box, origin, check_distinct)
}

/// Emits the span of `bounding_box`, which has one dimension for each stride of `array`. `origin` is the address of
/// the element with the minimal subscripts.
pub fn emit_box_span(
    emitter: &mut Emitter,
    array: &Array,
    bounding_box: &BoundingBox,
    origin: Register,
    check_distinct: bool,
) -> Result<CheckedSpan> {
    let mut start = emitter.builder.cast(Cast::PtrToInt, origin, Scalar::INDEX);
    let element_bytes = emitter.builder.index(array.element.bytes());
    let (mut length, mut dimensions, mut conditions) = (element_bytes, Vec::new(), Vec::new());
    for (&(min, max), stride) in bounding_box.bounds.iter().zip(array.get_strides()) {
        let step_count = emitter.builder.binary(Binary::Sub, max, min);
        let abs_stride = stride.clone().max_with(-stride.clone());
        let max_extent = emitter.magnitudes.bound_expr(&abs_stride).saturating_mul(2 * bounding_box.magnitude);
        let abs_stride = emitter.emit_narrow(&abs_stride)?;
        let negative_stride = emitter.emit_narrow(&stride.clone().min_with(0.into()))?;
        let builder = &mut *emitter.builder;
        conditions.extend((max_extent > MAX_EXTENT_BYTES).then(|| emit_extent_check(builder, step_count, abs_stride)));
        let extent = builder.binary(Binary::Mul, step_count, abs_stride);
        let start_offset = builder.binary(Binary::Mul, step_count, negative_stride);
        start = builder.binary(Binary::Add, start, start_offset);
        length = builder.binary(Binary::Add, length, extent);
        dimensions.push(Dimension { step_count, abs_stride, extent });
    }
    let builder = &mut *emitter.builder;
    if check_distinct {
        conditions.extend((0..dimensions.len()).map(|dim| emit_stride_check(builder, &dimensions, dim, element_bytes)));
    }
    let span = Span::new(builder, bounding_box.is_nonempty, start, length);
    Ok(CheckedSpan { span, is_valid: emit_all(builder, conditions) })
}

struct Dimension {
    /// The maximal subscript minus the minimal one.
    step_count: Register,
    /// The absolute value of the stride, in bytes.
    abs_stride: Register,
    /// `step_count * abs_stride`.
    extent: Register,
}

/// Emits an `i1` that is true if `step_count * abs_stride` is below [`MAX_EXTENT_BYTES`].
fn emit_extent_check(builder: &mut Builder, step_count: Register, abs_stride: Register) -> Register {
    let [step_count, abs_stride] = [step_count, abs_stride].map(|factor| builder.cast(Cast::ZExt, factor, WIDE));
    let extent = builder.binary(Binary::Mul, step_count, abs_stride);
    let max_extent = builder.constant(Type::scalar(WIDE), MAX_EXTENT_BYTES);
    builder.compare(Compare::Ult, extent, max_extent)
}

/// Emits an `i1` that is true if dimension `dim` has a single subscript value, or if its stride is at least
/// `element_bytes` plus the extents of all other dimensions whose strides are not larger.
fn emit_stride_check(builder: &mut Builder, dimensions: &[Dimension], dim: usize, element_bytes: Register) -> Register {
    let Dimension { step_count, abs_stride, .. } = dimensions[dim];
    let others = dimensions.iter().enumerate().filter(|&(other_dim, _)| other_dim != dim);
    let inner_bytes = others.fold(element_bytes, |inner_bytes, (_, other)| {
        let is_inner = builder.compare(Compare::Ule, other.abs_stride, abs_stride);
        let extent = select_or_constant(builder, is_inner, other.extent, 0);
        builder.binary(Binary::Add, inner_bytes, extent)
    });
    let zero = builder.index(0);
    let has_single_value = builder.compare(Compare::Eq, step_count, zero);
    let is_large_enough = builder.compare(Compare::Uge, abs_stride, inner_bytes);
    builder.binary(Binary::Or, has_single_value, is_large_enough)
}
