//! Services of the operating system and the loader that need no library symbol.

use inkwell::module::Linkage;
use inkwell::values::{AsValueRef, GlobalValue};
use itertools::Itertools;
use llvm_sys::prelude::LLVMValueRef;

use crate::base::op::Compare;
use crate::emit::builder::{Function, IrBuilder, Value, get_call_result};
use crate::kernel::Type;

unsafe extern "C" {
    fn polyloom_add_global_destructor(function: LLVMValueRef);
    fn polyloom_mark_used(global: LLVMValueRef);
}

/// Linux's system call numbers on x86-64 and on AArch64.
const MMAP: [i64; 2] = [9, 222];
const MUNMAP: [i64; 2] = [11, 215];
const WRITE: [i64; 2] = [1, 64];

const PROT_READ_WRITE: i64 = 0x3;
const MAP_PRIVATE_ANONYMOUS: i64 = 0x22;
/// A system call fails with a result from `-MAX_ERRNO` to -1.
const MAX_ERRNO: i64 = 4095;

/// Emits an anonymous `mmap` of `bytes`. Returns the address as an `i64`, or zero on failure.
pub fn emit_mmap(ir: &IrBuilder, bytes: Value) -> Value {
    let [zero, protection, flags, no_file] =
        [0, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1].map(|argument| ir.const_i64(argument));
    let address = emit_system_call(ir, MMAP, &[zero, bytes, protection, flags, no_file, zero]);
    ir.select(ir.compare(Compare::Uge, address, ir.const_i64(-MAX_ERRNO)), zero, address)
}

pub fn emit_munmap(ir: &IrBuilder, address: Value, bytes: Value) {
    emit_system_call(ir, MUNMAP, &[address, bytes]);
}

/// Emits a `write` of `length` bytes at the pointer `text` to the file `descriptor`.
pub fn emit_write(ir: &IrBuilder, descriptor: u32, text: Value, length: Value) {
    emit_system_call(ir, WRITE, &[ir.const_i64(descriptor.into()), text, length]);
}

pub fn is_linux(ir: &IrBuilder) -> bool {
    ir.module.get_triple().as_str().to_string_lossy().contains("-linux")
}

/// Emits a Linux system call as inline assembly, which leaves `errno` unchanged. `arguments` have 64 bits.
fn emit_system_call(ir: &IrBuilder, [x86_number, aarch64_number]: [i64; 2], arguments: &[Value]) -> Value {
    let (instruction, number, output, inputs, clobbers) = if ir.is_aarch64() {
        ("svc #0", aarch64_number, "x0", ["x8", "x0", "x1", "x2", "x3", "x4", "x5"], "~{memory}")
    } else {
        ("syscall", x86_number, "ax", ["ax", "di", "si", "dx", "r10", "r8", "r9"], "~{rcx},~{r11},~{flags},~{memory}")
    };
    let operands = [&[ir.const_i64(number)], arguments].concat();
    let inputs = inputs[..operands.len()].iter().map(|register| format!("{{{register}}}")).join(",");
    let constraints = format!("={{{output}}},{inputs},{clobbers}");
    get_call_result(ir.call_assembly(instruction, &constraints, ir.get_type(Type::INDEX), &operands))
}

/// Makes `function` run when the program exits or its shared library is unloaded.
pub fn register_finalizer(ir: &IrBuilder, function: Function) {
    if is_linux(ir) {
        add_fini_array_entry(ir, function);
    } else {
        unsafe { polyloom_add_global_destructor(function.as_value_ref()) }
    }
}

/// Adds `function` to `.fini_array`, in its comdat if it has one. flang would compile an entry of `llvm.global_dtors`
/// to `.dtors`, which lld does not convert and no C library runs.
fn add_fini_array_entry(ir: &IrBuilder, function: Function) {
    let function = function.as_global_value();
    let entry: GlobalValue = ir.module.add_global(ir.get_type(Type::POINTER), None, "polyloom.finalizer");
    entry.set_initializer(&function.as_pointer_value());
    entry.set_linkage(Linkage::Internal);
    entry.set_alignment(8);
    entry.set_section(Some(".fini_array"));
    unsafe {
        llvm_sys::comdat::LLVMSetComdat(entry.as_value_ref(), llvm_sys::comdat::LLVMGetComdat(function.as_value_ref()));
        polyloom_mark_used(entry.as_value_ref());
    }
}
