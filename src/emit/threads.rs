//! Runs a parallel loop on the OpenMP runtime.
//!
//! The body is outlined into a task that each thread calls with a shared frame. Threads take chunks of iterations from
//! a counter in the frame, which balances uneven work. They start with the caller's floating-point environment, and the
//! caller ends with the exception flags and the `errno` that any of them raised.

use inkwell::AtomicRMWBinOp;

use super::builder::{Function, I32, IrBuilder, Value};
use super::captures::{Captures, FRAME_ALIGNMENT};
use super::functions::VersionContext;
use super::loops::{emit_counted_loop, mark_loop_done};
use super::runtime::errno::swap_errno;
use super::runtime::float_environment::{read_float_registers, write_float_registers};
use super::runtime::openmp;
use crate::base::op::{Binary, Cast, Compare};
use crate::kernel::Type;

/// The number of chunks for each thread, if there are enough iterations.
const CHUNKS_PER_THREAD: i64 = 16;

/// Byte offsets in the frame's header. Threads write the header, so it has a cache line to itself.
const NEXT_ITERATION: i64 = 0;
const ERRNO: i64 = 8;
const FLOAT_REGISTERS: i64 = 16;
const HEADER_BYTES: u64 = FRAME_ALIGNMENT;

/// Emits a loop from `first` to `last` inclusive, which uses threads if the `i1` `is_large` is true.
/// `emit_iteration` receives the task's builder, its captures and the induction variable.
pub fn emit_parallel_loop(
    ir: &IrBuilder,
    context: VersionContext,
    [first, last]: [Value; 2],
    is_large: Value,
    emit_iteration: impl FnOnce(&IrBuilder, &Captures, Value),
) {
    let (one, span) = (ir.const_i64(1), ir.binary(Binary::Sub, last, first));
    let is_large = ir.binary(Binary::And, is_large, ir.compare(Compare::Sge, span, one));
    let thread_count =
        ir.emit_if_value(is_large, one, || openmp::emit_thread_count(ir, context.functions.original.module()));
    let is_parallel = ir.compare(Compare::Sgt, thread_count, one);
    let chunk_span = ir.emit_if_value(is_parallel, span, || {
        ir.binary(Binary::UDiv, span, ir.binary(Binary::Mul, thread_count, ir.const_i64(CHUNKS_PER_THREAD)))
    });
    let chunk_size = ir.binary(Binary::Add, ir.binary(Binary::SMax, chunk_span, ir.const_i64(0)), one);
    let float_registers = read_float_registers(ir);
    let (task, captures) = outline_task(ir, context, [last, chunk_size], &float_registers, emit_iteration);

    let frame = captures.emit_frame(ir);
    let get_field = |offset| ir.offset_pointer(frame, ir.const_i64(offset));
    ir.store(get_field(NEXT_ITERATION), first);
    ir.store(get_field(ERRNO), ir.const_i32(0));
    for (register, offset) in zip_with_offsets(&float_registers) {
        ir.store(get_field(offset), register);
    }

    let saved_errno = swap_errno(ir, None);
    ir.emit_if(is_parallel, || openmp::emit_fork_call(ir, task, frame));
    ir.emit_if(ir.is_zero(is_parallel), || {
        let thread_number = ir.alloca(ir.get_type(I32));
        ir.store(thread_number, ir.const_i32(0));
        ir.call(task, &[thread_number, thread_number, frame]);
    });
    let task_errno = ir.load(ir.get_type(I32), get_field(ERRNO));
    swap_errno(ir, Some(ir.select(ir.is_zero(task_errno), saved_errno, task_errno)));
    let merged_registers =
        zip_with_offsets(&float_registers).map(|(register, offset)| ir.load(register.get_type(), get_field(offset)));
    write_float_registers(ir, &merged_registers.collect::<Vec<_>>());
}

/// Defines `void task(int *global_thread_number, int *thread_number, char *frame)`, as the runtime calls it.
/// `last`, `chunk_size` and `caller_registers` are values of the enclosing function.
fn outline_task(
    caller: &IrBuilder,
    context: VersionContext,
    [last, chunk_size]: [Value; 2],
    caller_registers: &[Value],
    emit_iteration: impl FnOnce(&IrBuilder, &Captures, Value),
) -> (Function, Captures) {
    let signature = caller.get_signature(None, &[caller.get_type(Type::POINTER).const_zero(); 3], false);
    let ir = &context.start_function("task", signature);
    let parameters = ir.get_function().get_params();
    let (thread_number, frame) =
        (ir.cast(Cast::SExt, ir.load(ir.get_type(I32), parameters[1]), Type::INDEX), parameters[2]);
    let (entry_block, start_block) = (ir.get_current_block(), ir.append_block("start"));
    ir.jump(start_block);
    ir.switch_to_block(start_block);
    let prologue = IrBuilder::new(context.functions.original.module());
    prologue.builder.position_before(&entry_block.get_terminator().expect("the entry block ends in a jump"));
    let captures = Captures::new(prologue, frame, HEADER_BYTES, thread_number);
    let get_field = |offset| ir.offset_pointer(frame, ir.const_i64(offset));

    let (saved_registers, saved_errno) = (read_float_registers(ir), swap_errno(ir, Some(ir.const_i32(0))));
    write_float_registers(ir, &caller_registers.iter().map(|&register| captures.import(register)).collect::<Vec<_>>());
    let [last, chunk_size] = [last, chunk_size].map(|value| captures.import(value));
    let (chunk_block, exit_block) = (ir.append_block("chunk"), ir.append_block("done"));
    ir.jump(chunk_block);
    ir.switch_to_block(chunk_block);
    let chunk_first = ir.atomic_rmw(AtomicRMWBinOp::Add, get_field(NEXT_ITERATION), chunk_size);
    let chunk_last = ir.binary(Binary::Add, chunk_first, ir.binary(Binary::Sub, chunk_size, ir.const_i64(1)));
    let clamped_last = ir.binary(Binary::SMin, chunk_last, last);
    emit_counted_loop(ir, chunk_first, clamped_last, |induction| emit_iteration(ir, &captures, induction));
    mark_loop_done(ir, ir.branch(ir.compare(Compare::Slt, chunk_last, last), chunk_block, exit_block));
    ir.switch_to_block(exit_block);

    ir.atomic_rmw(AtomicRMWBinOp::Max, get_field(ERRNO), swap_errno(ir, Some(saved_errno)));
    for (register, offset) in zip_with_offsets(&read_float_registers(ir)) {
        ir.atomic_rmw(AtomicRMWBinOp::Or, get_field(offset), register);
    }
    write_float_registers(ir, &saved_registers);
    ir.emit_return(None);
    (ir.get_function(), captures)
}

/// Pairs each of `float_registers` with its byte offset in the frame.
fn zip_with_offsets(float_registers: &[Value]) -> impl Iterator<Item = (Value, i64)> {
    float_registers.iter().copied().zip((FLOAT_REGISTERS..).step_by(8))
}
