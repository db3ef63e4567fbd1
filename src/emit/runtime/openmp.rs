//! Calls to LLVM's OpenMP runtime.

use inkwell::module::Linkage;

use super::errno::preserve_errno;
use super::float_environment::{read_float_registers, write_float_registers};
use crate::base::op::{Binary, Cast};
use crate::emit::builder::{Function, I32, IrBuilder, Value, get_call_result};
use crate::kernel::Type;
use crate::llvm::host;

const IN_PARALLEL: &str = "omp_in_parallel";
const GET_MAX_THREADS: &str = "omp_get_max_threads";
const FORK_CALL: &str = "__kmpc_fork_call";

/// Returns the `i64` number of threads for a parallel loop: 1 inside a parallel region, and 1 if the runtime is
/// referenced weakly and was not linked.
pub fn emit_thread_count(ir: &IrBuilder, module: host::Module) -> Value {
    let call = |name| ir.cast(Cast::SExt, get_call_result(ir.call_library(name, Some(I32), &[], &[])), Type::INDEX);
    let query = || {
        // The first call initializes the runtime, which may set `errno` and raise the inexact flag.
        let float_registers = read_float_registers(ir);
        let count =
            preserve_errno(ir, || ir.select(ir.is_zero(call(IN_PARALLEL)), call(GET_MAX_THREADS), ir.const_i64(1)));
        write_float_registers(ir, &float_registers);
        count
    };
    if module.may_lack_openmp_runtime() {
        ir.emit_if_value(emit_is_runtime_linked(ir), ir.const_i64(1), query)
    } else {
        query()
    }
}

/// Calls `task` with the argument `frame` on each thread of a new team, and waits for all of them.
pub fn emit_fork_call(ir: &IrBuilder, task: Function, frame: Value) {
    let task = task.as_global_value().as_pointer_value().into();
    ir.call_library(FORK_CALL, None, &[add_source_location(ir), ir.const_i32(1), task], &[frame]);
}

/// Declares the runtime's functions as weak unless the module declares them, and returns an `i1`: all are defined.
fn emit_is_runtime_linked(ir: &IrBuilder) -> Value {
    let pointer = ir.get_type(Type::POINTER).const_zero();
    let query_signature = ir.get_signature(Some(ir.get_type(I32)), &[], false);
    let fork_signature = ir.get_signature(None, &[pointer, ir.const_i32(0), pointer], true);
    let declarations =
        [(IN_PARALLEL, query_signature), (GET_MAX_THREADS, query_signature), (FORK_CALL, fork_signature)];
    let [first, others @ ..] = declarations.map(|(name, signature)| {
        let declare = || ir.module.add_function(name, signature, Some(Linkage::ExternalWeak));
        let function = ir.module.get_function(name).unwrap_or_else(declare);
        ir.is_not_zero(function.as_global_value().as_pointer_value().into())
    });
    others.into_iter().fold(first, |left, right| ir.binary(Binary::And, left, right))
}

/// Adds the runtime's `ident_t` for an unknown source location, and returns its address.
fn add_source_location(ir: &IrBuilder) -> Value {
    const LOCATION: &str = ";unknown;unknown;0;0;;";
    const KMP_IDENT_KMPC: u32 = 2;
    let fields = [
        ir.const_i32(0),
        ir.const_i32(KMP_IDENT_KMPC),
        ir.const_i32(0),
        ir.const_i32(LOCATION.len() as u32),
        ir.add_string(LOCATION),
    ];
    ir.add_global(ir.context.const_struct(&fields, false).into(), "polyloom.location")
}
