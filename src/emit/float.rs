//! Floating-point operations whose IR must not leave a choice to LLVM's later passes.

use super::builder::{IrBuilder, Value, count_lanes, get_call_result};
use super::vectors::shuffle_lanes;
use crate::base::Scalar;
use crate::base::op::{Binary, Cast, Compare};
use crate::kernel::Type;

/// Returns `value` behind a barrier across which LLVM neither folds nor fuses. It takes no instruction.
pub fn emit_fence(ir: &IrBuilder, value: Value) -> Value {
    get_call_result(ir.call_intrinsic("arithmetic.fence", &[value.get_type()], &[value]))
}

/// Emits [`Op::OpaqueSelect`](crate::base::Op::OpaqueSelect) as bitwise operations. For a `replacement` whose bits
/// are all equal, one of them remains.
pub fn emit_opaque_select(ir: &IrBuilder, ty: Type, condition: Value, value: Value, replacement: Value) -> Value {
    let float = match ty.scalar {
        Scalar::Float | Scalar::Int(32) => Scalar::Float,
        Scalar::Double | Scalar::Int(64) => Scalar::Double,
        _ => return ir.select(condition, value, replacement),
    };
    let integer = Type { scalar: ty.scalar.as_integer(), ..ty };
    let to_bits = |value| ir.cast(Cast::BitCast, value, integer);
    let negate = |bits: Value, scalar| ir.binary(Binary::Xor, bits, ir.const_lanes(scalar, &vec![u128::MAX; ty.lanes]));
    let replaced = ir.cast(Cast::SExt, negate(condition, Scalar::BOOL), integer);
    let fence = |bits| emit_fence(ir, ir.cast(Cast::BitCast, bits, Type { scalar: float, ..ty }));
    let replaced = to_bits(fence(replaced));
    let kept = ir.binary(Binary::And, to_bits(value), negate(replaced, integer.scalar));
    let bits = ir.binary(Binary::Or, kept, ir.binary(Binary::And, to_bits(replacement), replaced));
    // LLVM folds the fence of a constant mask, and would then drop the replacement in lanes that are never stored.
    ir.cast(Cast::BitCast, fence(bits), ty)
}

/// Repeats the lanes of `vector` until it has `lane_count` of them.
pub fn emit_padding(ir: &IrBuilder, vector: Value, lane_count: usize) -> Value {
    let indices: Vec<_> = (0..count_lanes(vector) as u32).cycle().take(lane_count).collect();
    let padded = shuffle_lanes(ir, vector, vector, &indices);
    let is_float = padded.into_vector_value().get_type().get_element_type().is_float_type();
    if is_float { emit_fence(ir, padded) } else { padded }
}

/// Emits `minnum` or `maxnum` so that it returns `first` if the operands are zeros of opposite signs. These are the
/// instructions that x86 has for the intrinsic, which LLVM is free to commute.
pub fn emit_positional_min_max(ir: &IrBuilder, is_max: bool, first: Value, second: Value) -> Value {
    let second_wins = ir.compare(if is_max { Compare::FOgt } else { Compare::FOlt }, second, first);
    ir.select(ir.compare(Compare::FUno, first, first), second, ir.select(second_wins, second, first))
}
