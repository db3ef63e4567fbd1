//! Emits one [`Op`] on scalar or vector operands.

use inkwell::attributes::AttributeLoc;
use inkwell::types::IntType;
use inkwell::values::AsValueRef;
use itertools::Itertools;
use llvm_sys::core::*;

use super::builder::{Function, IrBuilder, UNNAMED, Value, expect_built, get_call_result};
use super::float::{emit_fence, emit_opaque_select, emit_padding, emit_positional_min_max};
use super::narrow::try_emit_narrow_product;
use super::vectors::{build_vector, extract_lane, shuffle_lanes};
use super::version::Version;
use crate::base::op::{Binary, Cast, FastMath};
use crate::base::platform::Extension;
use crate::base::{Op, Scalar};
use crate::kernel::Type;

/// The narrowest register on which x86 computes.
const MIN_VECTOR_BYTES: i64 = 16;

/// `ty` is the type of the result, and `operand_type` the lane type of the first of `operands`.
pub fn emit_operation(
    ir: &IrBuilder,
    version: &Version,
    op: &Op,
    (ty, operand_type): (Type, Scalar),
    operands: &[Value],
) -> Value {
    let min_lanes = (MIN_VECTOR_BYTES / ty.scalar.bytes().max(operand_type.bytes())) as usize;
    let lanes = ty.lanes.next_power_of_two().max(min_lanes);
    if ty.lanes == 1 || ty.lanes == lanes || op.get_inert_operands(ty.scalar, operand_type).is_none() {
        return emit_unpadded(ir, version, ty, op, operands);
    }
    // The back end would fill the register with arbitrary lanes, which may raise exception flags.
    let padded = operands.iter().map(|&operand| emit_padding(ir, operand, lanes)).collect_vec();
    let padded = emit_unpadded(ir, version, Type { lanes, ..ty }, op, &padded);
    shuffle_lanes(ir, padded, padded, &(0..ty.lanes as u32).collect_vec())
}

fn emit_unpadded(ir: &IrBuilder, version: &Version, ty: Type, op: &Op, operands: &[Value]) -> Value {
    // The AVX-512 version has FMA instructions, which the plain build lacks.
    let must_not_fuse = version.extension == Some(Extension::Avx512);
    let fence = |product| emit_fence(ir, product);
    let binary = |binary, flags, left, right| set_fast_math_flags(ir.binary(binary, left, right), flags);
    match (op, operands) {
        // With clang's -ffp-contract=fast the back end fuses even a product without the flag.
        (Op::Binary(Binary::FMul, flags), &[left, right])
            if must_not_fuse || version.target.fused_multiply_add && !flags.allows(FastMath::CONTRACT) =>
        {
            fence(binary(Binary::FMul, *flags, left, right))
        }
        (Op::Intrinsic(name, flags), &[left, right, addend]) if must_not_fuse && name == "fmuladd" => {
            binary(Binary::FAdd, *flags, fence(binary(Binary::FMul, *flags, left, right)), addend)
        }
        (Op::Binary(Binary::Mul, _), &[left, right]) if ty.scalar == Scalar::Int(32) => {
            let max_bytes = version.target.pair_product_bytes.min(version.target.vector_bytes);
            try_emit_narrow_product(ir, left, right, max_bytes).unwrap_or_else(|| ir.binary(Binary::Mul, left, right))
        }
        (Op::Binary(Binary::UDiv, _), &[dividend, divisor]) if ty == Type::scalar(Scalar::Int(128)) => {
            emit_wide_division(ir, dividend, divisor)
        }
        (Op::Binary(op, flags), &[left, right]) => binary(*op, *flags, left, right),
        (Op::Cast(cast), &[value]) => ir.cast(*cast, value, ty),
        (Op::Compare(compare, flags), &[left, right]) => set_fast_math_flags(ir.compare(*compare, left, right), *flags),
        (Op::FNeg(flags), &[value]) => set_fast_math_flags(
            ir.build_raw(|builder| unsafe { LLVMBuildFNeg(builder, value.as_value_ref(), UNNAMED.as_ptr()) }),
            *flags,
        ),
        (Op::Select(flags), &[condition, if_true, if_false]) => {
            set_fast_math_flags(ir.select(condition, if_true, if_false), *flags)
        }
        (Op::OpaqueSelect, &[condition, value, constant]) => emit_opaque_select(ir, ty, condition, value, constant),
        (Op::Intrinsic(name, _), &[first, second])
            if op.depends_on_zero_order() && version.target.has_positional_min_max =>
        {
            emit_positional_min_max(ir, name == "maxnum", first, second)
        }
        (Op::Freeze, &[value]) => ir.freeze(value),
        (Op::Offset, &[pointer, bytes]) => ir.offset_pointer(pointer, bytes),
        (Op::Intrinsic(name, flags), _) => {
            set_fast_math_flags(get_call_result(ir.call_intrinsic(name, &[ir.get_type(ty)], operands)), *flags)
        }
        (Op::Call { callee, flags, .. }, _) => {
            let callee = ir.module.get_function(callee).expect("the original function calls `callee`");
            emit_call_per_lane(ir, ty, callee, *flags, operands)
        }
        _ => panic!("{op:?} has {} operands", operands.len()),
    }
}

/// Calls the scalar function `callee` once for each lane of `ty`.
fn emit_call_per_lane(ir: &IrBuilder, ty: Type, callee: Function, flags: FastMath, operands: &[Value]) -> Value {
    let call_for_lane = |lane| {
        let arguments = operands.iter().map(|&operand| extract_lane(ir, operand, ir.const_i64(lane))).collect_vec();
        let call = ir.call(callee, &arguments);
        // A call on one constant exists only to set `errno`. LLVM would narrow `sqrt` to `sqrtf`, a symbol that the
        // original lacks.
        if matches!(arguments[..], [Value::FloatValue(argument)] if argument.is_const()) {
            call.add_attribute(AttributeLoc::Function, ir.create_attribute("nobuiltin"));
        }
        set_fast_math_flags(get_call_result(call), flags)
    };
    build_vector(ir, ty, (0..ty.lanes as i64).map(call_for_lane))
}

/// Emits an unsigned `i128` division. If `divisor` is a constant of at most 64 bits, as in the guard, the result is a
/// multiplication by its reciprocal, because LLVM would call `__udivti3` for most constants.
fn emit_wide_division(ir: &IrBuilder, dividend: Value, divisor: Value) -> Value {
    // With `reciprocal = 2^192 / divisor + 1`, the rounding error times `dividend` is below 2^192, so the quotient is
    // exact.
    const SHIFT: u64 = 192;
    let low_half = divisor.into_int_value().is_constant_int().then(|| ir.cast(Cast::Trunc, divisor, Type::INDEX));
    let is_narrow = low_half.is_some_and(|low| ir.cast(Cast::ZExt, low, Type::scalar(Scalar::Int(128))) == divisor);
    if !is_narrow || divisor.into_int_value().is_null() {
        return ir.binary(Binary::UDiv, dividend, divisor);
    }
    let product_type = unsafe { IntType::new(LLVMIntTypeInContext(ir.context.raw(), 128 + SHIFT as u32)) };
    let extend =
        |value: Value| expect_built(ir.builder.build_int_z_extend(value.into_int_value(), product_type, "")).into();
    let [one, shift] = [1, SHIFT].map(|constant| product_type.const_int(constant, false).into());
    let quotient = ir.binary(Binary::UDiv, ir.binary(Binary::Shl, one, shift), extend(divisor));
    let product = ir.binary(Binary::Mul, extend(dividend), ir.binary(Binary::Add, quotient, one));
    ir.cast(Cast::Trunc, ir.binary(Binary::LShr, product, shift), Type::scalar(Scalar::Int(128)))
}

/// Sets `flags` on `value` if it is a floating-point instruction. The builder folds only constants, so it is a new one.
fn set_fast_math_flags(value: Value, flags: FastMath) -> Value {
    let raw = value.as_value_ref();
    unsafe {
        if !LLVMIsAInstruction(raw).is_null() && LLVMCanValueUseFastMathFlags(raw) != 0 {
            LLVMSetFastMathFlags(raw, flags.0.into());
        }
    }
    value
}
