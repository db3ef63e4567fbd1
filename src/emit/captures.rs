//! Passes values from a function to the outlined body of its parallel loop, through a frame on the caller's stack.

use std::cell::{Cell, RefCell};

use inkwell::values::{AsValueRef, BasicValue};
use llvm_sys::core::*;
use llvm_sys::target::{LLVMGetModuleDataLayout, LLVMStoreSizeOfType};

use super::builder::{Function, IrBuilder, Value};

/// The alignment of the frame, and the maximum alignment of a value in it: one cache line.
pub const FRAME_ALIGNMENT: u64 = 64;

/// The values of the enclosing function that a task uses.
pub struct Captures {
    /// The `i64` number of the thread that runs the task.
    pub thread_number: Value,
    /// The task's pointer to the frame.
    frame: Value,
    /// Positioned at the end of the task's entry block, where the captured values are loaded.
    prologue: IrBuilder,
    captured: RefCell<Vec<Capture>>,
    frame_bytes: Cell<u64>,
}

struct Capture {
    outer: Value,
    inner: Value,
    offset: u64,
    alignment: u32,
}

impl Captures {
    /// Captured values follow the first `header_bytes` of `frame`.
    pub fn new(prologue: IrBuilder, frame: Value, header_bytes: u64, thread_number: Value) -> Self {
        Self { thread_number, frame, prologue, captured: RefCell::default(), frame_bytes: Cell::new(header_bytes) }
    }

    /// Returns the task's copy of `value` if that belongs to the enclosing function, and otherwise `value` itself.
    pub fn import(&self, value: Value) -> Value {
        let ir = &self.prologue;
        if get_parent_function(value).is_none_or(|parent| parent == ir.get_function()) {
            return value;
        }
        if let Some(capture) = self.captured.borrow().iter().find(|capture| capture.outer == value) {
            return capture.inner;
        }
        let bytes = get_store_size(ir, value);
        let alignment = bytes.next_power_of_two().min(FRAME_ALIGNMENT);
        let offset = self.frame_bytes.get().next_multiple_of(alignment);
        let inner = ir.load(value.get_type(), ir.offset_pointer(self.frame, ir.const_i64(offset as i64)));
        unsafe { LLVMSetAlignment(inner.as_value_ref(), alignment as u32) };
        self.captured.borrow_mut().push(Capture { outer: value, inner, offset, alignment: alignment as u32 });
        self.frame_bytes.set(offset + bytes);
        inner
    }

    /// Allocates the frame in the enclosing function, which `ir` builds, and stores the captured values in it.
    pub fn emit_frame(&self, ir: &IrBuilder) -> Value {
        let frame = ir.alloca(ir.context.i8_type().array_type(self.frame_bytes.get() as u32).into());
        unsafe { LLVMSetAlignment(frame.as_value_ref(), FRAME_ALIGNMENT as u32) };
        for capture in self.captured.borrow().iter() {
            let store = ir.store(ir.offset_pointer(frame, ir.const_i64(capture.offset as i64)), capture.outer);
            unsafe { LLVMSetAlignment(store, capture.alignment) };
        }
        frame
    }
}

/// Returns the function of an instruction or an argument, and `None` for a constant.
fn get_parent_function(value: Value) -> Option<Function> {
    let raw = value.as_value_ref();
    match value.as_instruction_value() {
        Some(instruction) => instruction.get_parent()?.get_parent(),
        None => unsafe { (!LLVMIsAArgument(raw).is_null()).then(|| Function::new(LLVMGetParamParent(raw)))? },
    }
}

fn get_store_size(ir: &IrBuilder, value: Value) -> u64 {
    unsafe { LLVMStoreSizeOfType(LLVMGetModuleDataLayout(ir.module.as_mut_ptr()), LLVMTypeOf(value.as_value_ref())) }
}
