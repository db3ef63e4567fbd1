//! Emits counted loops, and the metadata that keeps later passes from transforming a loop.

use inkwell::values::BasicValue;
use llvm_sys::prelude::{LLVMMetadataRef, LLVMValueRef};

use super::builder::{IrBuilder, Value, expect_built};
use crate::base::op::Compare;

/// The loop property of each generated loop and each fallback loop.
pub const DONE: &str = "polyloom.done";

unsafe extern "C" {
    fn polyloom_set_loop_metadata(latch: LLVMValueRef, properties: *const LLVMMetadataRef, count: usize);
}

/// Attaches metadata to the branch `latch` that makes this pass, LLVM's vectorizer and its unroller skip the loop.
pub fn mark_loop_done(ir: &IrBuilder, latch: LLVMValueRef) {
    let vectorized = ir.create_property("llvm.loop.isvectorized", Some(ir.const_i32(1)));
    let properties = [ir.create_property(DONE, None), vectorized, ir.create_property("llvm.loop.unroll.disable", None)];
    unsafe { polyloom_set_loop_metadata(latch, properties.as_ptr(), properties.len()) }
}

/// Emits a rotated loop from `first` to `last` inclusive. `emit_body` receives the `i64` induction variable.
pub fn emit_counted_loop(ir: &IrBuilder, first: Value, last: Value, emit_body: impl FnOnce(Value)) {
    let (preheader, header, exit) = (ir.get_current_block(), ir.append_block("loop"), ir.append_block("done"));
    ir.branch(ir.compare(Compare::Sle, first, last), header, exit);
    ir.switch_to_block(header);
    let phi = expect_built(ir.builder.build_phi(first.get_type(), "i"));
    emit_body(phi.as_basic_value());
    let (induction, step) = (phi.as_basic_value().into_int_value(), ir.const_i64(1).into_int_value());
    let next = expect_built(ir.builder.build_int_nsw_add(induction, step, "")).as_basic_value_enum();
    phi.add_incoming(&[(&first, preheader), (&next, ir.get_current_block())]);
    mark_loop_done(ir, ir.branch(ir.compare(Compare::Sle, next, last), header, exit));
    ir.switch_to_block(exit);
}
