//! Multiplies narrow integers with x86's `pmaddwd`, which is cheaper than a 32-bit product and can fuse with a sum.
//! LLVM finds this itself only where an operand has one use, and in a register tile each has several.

use inkwell::values::AsValueRef;
use itertools::Itertools;
use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;

use super::builder::{IrBuilder, Value, count_lanes, get_call_result};
use super::vectors::shuffle_lanes;
use crate::base::Scalar;
use crate::base::op::{Binary, Cast};
use crate::kernel::Type;
use crate::llvm::get_opcode;

/// Returns the scalar in each lane, if [`Expression::Splat`](crate::kernel::Expression::Splat) built `vector`.
fn get_splat_scalar(vector: LLVMValueRef) -> Option<LLVMValueRef> {
    unsafe {
        let is_splat = get_opcode(vector)? == LLVMOpcode::LLVMShuffleVector
            && (0..LLVMGetNumMaskElements(vector)).all(|lane| LLVMGetMaskValue(vector, lane) == 0);
        let source = LLVMGetOperand(vector, 0);
        (is_splat && get_opcode(source)? == LLVMOpcode::LLVMInsertElement && LLVMIsNull(LLVMGetOperand(source, 2)) != 0)
            .then(|| LLVMGetOperand(source, 1))
    }
}

/// Returns true if each lane of `vector` is known to fit a signed 16-bit integer.
fn is_narrow(vector: Value) -> bool {
    let value = get_splat_scalar(vector.as_value_ref()).unwrap_or(vector.as_value_ref());
    let max_bits = match unsafe { get_opcode(value) } {
        Some(LLVMOpcode::LLVMSExt) => 16,
        Some(LLVMOpcode::LLVMZExt) => 15,
        _ => return false,
    };
    let source = unsafe { Value::new(LLVMGetOperand(value, 0)) };
    let lane = if source.is_vector_value() {
        source.into_vector_value().get_type().get_element_type()
    } else {
        source.get_type()
    };
    lane.into_int_type().get_bit_width() <= max_bits
}

/// Multiplies two vectors of `i32` if both are narrow. The target has `pmaddwd` for vectors of up to `max_bytes`.
pub fn try_emit_narrow_product(ir: &IrBuilder, left: Value, right: Value, max_bytes: i64) -> Option<Value> {
    let (lane_count, width) = (count_lanes(left), count_lanes(left).min(max_bytes as usize / 4));
    let name = match width {
        _ if !lane_count.is_power_of_two() || !is_narrow(left) || !is_narrow(right) => return None,
        4 => "x86.sse2.pmadd.wd",
        8 => "x86.avx2.pmadd.wd",
        16 => "x86.avx512.pmaddw.d.512",
        _ => return None,
    };
    // The instruction adds the products of the lower and of the upper halves, so one upper half is cleared.
    let (cleared, other) = if get_splat_scalar(left.as_value_ref()).is_some() { (right, left) } else { (left, right) };
    let cleared = ir.binary(Binary::And, cleared, ir.const_lanes(Scalar::Int(32), &vec![0xffff; lane_count]));
    let product = |first: usize| {
        let indices = (first as u32..).take(width).collect_vec();
        let extract_halves = |vector| {
            ir.cast(
                Cast::BitCast,
                shuffle_lanes(ir, vector, vector, &indices),
                Type::vector(Scalar::Int(16), 2 * width),
            )
        };
        get_call_result(ir.call_intrinsic(name, &[], &[cleared, other].map(extract_halves)))
    };
    let concatenate = |low, high| shuffle_lanes(ir, low, high, &(0..2 * count_lanes(low) as u32).collect_vec());
    (0..lane_count).step_by(width).map(product).tree_reduce(concatenate)
}
