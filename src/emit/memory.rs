//! Emits loads, stores and calls to the memory intrinsics.

use inkwell::attributes::AttributeLoc;
use inkwell::values::{AsValueRef, CallSiteValue};
use llvm_sys::core::{LLVMMetadataAsValue, LLVMSetAlignment, LLVMSetMetadata, LLVMValueAsMetadata};
use llvm_sys::prelude::LLVMValueRef;

use super::builder::{IrBuilder, Value, count_lanes, get_call_result};
use crate::base::Scalar;
use crate::base::op::Cast;
use crate::kernel::Type;

/// The operands of a load or a store.
#[derive(Clone, Copy)]
pub struct IrMemoryOperand {
    /// One pointer, or a vector of pointers for a gather or a scatter.
    address: Value,
    mask: Option<Value>,
    alignment: u32,
    ty: Type,
}

/// Widens the lanes of `ty` to whole bytes, because LLVM would pack a vector of `i1` into bits.
pub fn get_memory_type(ty: Type) -> Type {
    match ty.scalar {
        Scalar::Int(bits) => Type { scalar: Scalar::Int(bits.next_multiple_of(8)), ..ty },
        _ => ty,
    }
}

impl IrMemoryOperand {
    pub fn new(ir: &IrBuilder, ty: Type, address: Value, mask: Option<Value>, alignment: u32) -> Self {
        // The gather and scatter intrinsics always take a mask.
        let mask =
            mask.or_else(|| (count_lanes(address) > 1).then(|| ir.const_lanes(Scalar::BOOL, &vec![1; ty.lanes])));
        Self { address, mask, alignment: alignment.max(1), ty }
    }

    /// If `is_invariant` is true, the load is marked as not aliasing any store of the kernel.
    pub fn emit_load(self, ir: &IrBuilder, is_invariant: bool) -> Value {
        let Self { address, mask, alignment, ty } = self;
        let memory_type = ir.get_type(get_memory_type(ty));
        let annotate = |value: Value| {
            if is_invariant {
                set_invariant_scope(ir, value.as_value_ref(), "alias.scope");
            }
            value
        };
        let emit_unmasked = || {
            let value = ir.load(memory_type, address);
            unsafe { LLVMSetAlignment(value.as_value_ref(), alignment) };
            annotate(value)
        };
        let value = match mask {
            None => emit_unmasked(),
            Some(mask) if ty.lanes == 1 => ir.emit_if_value(mask, memory_type.const_zero(), emit_unmasked),
            Some(mask) => {
                let name = if count_lanes(address) == 1 { "masked.load" } else { "masked.gather" };
                let arguments = [address, mask, memory_type.const_zero()];
                let call = ir.call_intrinsic(name, &[memory_type, address.get_type()], &arguments);
                annotate(get_call_result(set_argument_alignment(call, 0, alignment)))
            }
        };
        ir.cast(Cast::Trunc, value, ty)
    }

    pub fn emit_store(self, ir: &IrBuilder, value: Value) {
        let Self { address, mask, alignment, ty } = self;
        let value = ir.cast(Cast::ZExt, value, get_memory_type(ty));
        let emit_unmasked = || {
            let store = ir.store(address, value);
            unsafe { LLVMSetAlignment(store, alignment) };
            set_invariant_scope(ir, store, "noalias");
        };
        match mask {
            None => emit_unmasked(),
            Some(mask) if ty.lanes == 1 => ir.emit_if(mask, emit_unmasked),
            Some(mask) => {
                let name = if count_lanes(address) == 1 { "masked.store" } else { "masked.scatter" };
                let call = ir.call_intrinsic(name, &[value.get_type(), address.get_type()], &[value, address, mask]);
                set_invariant_scope(ir, set_argument_alignment(call, 1, alignment).as_value_ref(), "noalias");
            }
        }
    }
}

/// Calls the intrinsic `name`, which is `memcpy`, `memmove` or `memset`.
pub fn emit_memory_intrinsic(ir: &IrBuilder, name: &str, arguments: [Value; 3]) {
    let types = arguments.iter().map(|argument| argument.get_type());
    let overloaded_types: Vec<_> = types.filter(|&ty| ty != ir.context.i8_type().into()).collect();
    set_invariant_scope(ir, ir.call_intrinsic(name, &overloaded_types, &arguments).as_value_ref(), "noalias");
}

fn set_argument_alignment(call: CallSiteValue<'static>, argument_index: u32, alignment: u32) -> CallSiteValue<'static> {
    call.set_alignment_attribute(AttributeLoc::Param(argument_index), alignment);
    call
}

/// Sets the metadata `kind` of `access`, `alias.scope` or `noalias`, to the scope of the memory that the kernel never
/// writes. The function with the stores is never inlined, so the scope is valid for one run of one kernel.
fn set_invariant_scope(ir: &IrBuilder, access: LLVMValueRef, kind: &str) {
    let name = ir.context.metadata_string("polyloom.fixed").as_value_ref();
    let domain = ir.create_property("polyloom", None);
    unsafe {
        let scopes = ir.create_metadata_node(vec![ir.create_metadata_node(vec![LLVMValueAsMetadata(name), domain])]);
        LLVMSetMetadata(access, ir.context.get_kind_id(kind), LLVMMetadataAsValue(ir.context.raw(), scopes));
    }
}
