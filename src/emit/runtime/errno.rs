//! Saves and restores the calling thread's `errno`.

use inkwell::values::AsValueRef;
use llvm_sys::core::LLVMSetVolatile;

use crate::emit::builder::{I32, IrBuilder, Value, get_call_result};
use crate::kernel::Type;

/// Returns the value of `errno`, and then stores `new_value` if there is one. The accesses are volatile because LLVM
/// may assume that a library call leaves `errno` unchanged.
pub fn swap_errno(ir: &IrBuilder, new_value: Option<Value>) -> Value {
    let address = get_call_result(ir.call_library("__errno_location", Some(Type::POINTER), &[], &[]));
    let old_value = ir.load(ir.get_type(I32), address);
    for access in [old_value.as_value_ref()].into_iter().chain(new_value.map(|value| ir.store(address, value))) {
        unsafe { LLVMSetVolatile(access, 1) };
    }
    old_value
}

/// Restores `errno` after the code of `emit_body`.
pub fn preserve_errno<T>(ir: &IrBuilder, emit_body: impl FnOnce() -> T) -> T {
    let saved_errno = swap_errno(ir, None);
    let value = emit_body();
    swap_errno(ir, Some(saved_errno));
    value
}
