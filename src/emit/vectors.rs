//! Builds, shuffles and reduces vectors. As in a kernel, a scalar counts as a vector of one lane.

use inkwell::types::{AsTypeRef, BasicTypeEnum};
use inkwell::values::AsValueRef;
use itertools::Itertools;
use llvm_sys::core::*;

use super::builder::{IrBuilder, Value, count_lanes, expect_built, get_call_result};
use crate::base::Scalar;
use crate::kernel::Type;

/// Returns a vector of type `ty` that starts with `elements`. The remaining lanes are poison.
pub fn build_vector(ir: &IrBuilder, ty: Type, elements: impl IntoIterator<Item = Value>) -> Value {
    let poison = ir.build_raw(|_| unsafe { LLVMGetPoison(ir.get_type(ty).as_type_ref()) });
    elements.into_iter().zip(0..).fold(poison, |vector, (element, lane)| match ty.lanes {
        1 => element,
        _ => insert_lane(ir, vector, element, lane),
    })
}

fn insert_lane(ir: &IrBuilder, vector: Value, element: Value, lane: i64) -> Value {
    expect_built(ir.builder.build_insert_element(
        vector.into_vector_value(),
        element,
        ir.const_i64(lane).into_int_value(),
        "",
    ))
    .into()
}

pub fn extract_lane(ir: &IrBuilder, vector: Value, lane: Value) -> Value {
    match count_lanes(vector) {
        1 => vector,
        _ => expect_built(ir.builder.build_extract_element(vector.into_vector_value(), lane.into_int_value(), "")),
    }
}

/// Returns the lanes at `indices` of the concatenation of `first` and `second`.
pub fn shuffle_lanes(ir: &IrBuilder, first: Value, second: Value, indices: &[u32]) -> Value {
    let width = count_lanes(first) as u32;
    if let [index] = *indices {
        return extract_lane(ir, if index < width { first } else { second }, ir.const_i64((index % width).into()));
    }
    let mask = ir.const_lanes(Scalar::Int(32), &indices.iter().map(|&index| index.into()).collect_vec());
    let [first, second] = [first, second].map(|value| match width {
        1 => {
            let ty = unsafe { BasicTypeEnum::new(LLVMVectorType(LLVMTypeOf(value.as_value_ref()), 1)) };
            insert_lane(ir, ty.into_vector_type().get_poison().into(), value, 0).into_vector_value()
        }
        _ => value.into_vector_value(),
    });
    expect_built(ir.builder.build_shuffle_vector(first, second, mask.into_vector_value(), "")).into()
}

/// Combines the lanes of `mask` with `operation`, which is `and` or `or`.
pub fn reduce_mask(ir: &IrBuilder, operation: &str, mask: Value) -> Value {
    match count_lanes(mask) {
        1 => mask,
        _ => get_call_result(ir.call_intrinsic(&format!("vector.reduce.{operation}"), &[mask.get_type()], &[mask])),
    }
}
