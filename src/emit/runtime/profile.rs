//! The `profile` option: the program counts and times each nest, and prints a line for each when it exits.

use inkwell::AtomicRMWBinOp;
use inkwell::types::BasicType;
use itertools::Itertools;
use strum::IntoEnumIterator;

use super::system;
use crate::base::SourceLocation;
use crate::base::op::{Binary, Cast};
use crate::emit::builder::{Function, I32, IrBuilder, Value, get_call_result};
use crate::emit::functions::Functions;
use crate::emit::status::get_status_code;
use crate::kernel::{FallbackReason, Type};

const FIRST_REPORT: &str = "polyloom.reports";
const MONOTONIC_CLOCK: u32 = 1;
const STANDARD_ERROR: u32 = 2;
/// The number of characters in `i64::MIN`.
const MAX_INTEGER_LENGTH: usize = 20;
const NANOSECONDS: i64 = 1_000_000_000;

/// The instrumentation of one nest.
pub struct Profile {
    /// An array of `i64`: the elapsed nanoseconds, then the number of calls for each status code.
    counters: Value,
    /// `void stop(i64 start)`: adds the nanoseconds since `start`, unless that is zero.
    stop: Function,
    report: Function,
}

fn list_outcomes() -> impl Iterator<Item = Option<FallbackReason>> {
    [None].into_iter().chain(FallbackReason::iter().map(Some))
}

fn get_counter_address(ir: &IrBuilder, counters: Value, status: Value) -> Value {
    let bytes = ir.binary(Binary::Mul, ir.cast(Cast::ZExt, status, Type::INDEX), ir.const_i64(8));
    ir.offset_pointer(ir.offset_pointer(counters, ir.const_i64(8)), bytes)
}

/// Returns the monotonic clock in nanoseconds.
pub fn emit_read_clock(ir: &IrBuilder) -> Value {
    let (i64_type, time) = (ir.get_type(Type::INDEX), ir.alloca(ir.get_type(Type::INDEX).array_type(2).into()));
    ir.call_library("clock_gettime", Some(I32), &[ir.const_i32(MONOTONIC_CLOCK), time], &[]);
    let seconds_in_nanoseconds = ir.binary(Binary::Mul, ir.load(i64_type, time), ir.const_i64(NANOSECONDS));
    ir.binary(Binary::Add, seconds_in_nanoseconds, ir.load(i64_type, ir.offset_pointer(time, ir.const_i64(8))))
}

impl Profile {
    pub fn new(ir: &IrBuilder, functions: &Functions, nest_location: &SourceLocation) -> Self {
        let counters = ir.add_global(
            ir.get_type(Type::INDEX).array_type(list_outcomes().count() as u32 + 1).const_zero().into(),
            "polyloom.counters",
        );
        let stop = functions.start_function(
            "polyloom.stop",
            "profile",
            ir.get_signature(None, &[ir.const_i64(0)], false),
            nest_location,
        );
        let start = stop.get_function().get_params()[0];
        stop.emit_if(stop.is_not_zero(start), || {
            stop.atomic_rmw(AtomicRMWBinOp::Add, counters, stop.binary(Binary::Sub, emit_read_clock(&stop), start));
        });
        stop.emit_return(None);
        let report =
            functions.start_function("polyloom.report", "profile", ir.get_signature(None, &[], false), nest_location);
        let file = if nest_location.file.is_empty() {
            ir.module.get_source_file_name().to_string_lossy()
        } else {
            nest_location.file.as_str().into()
        };
        emit_report(
            &report,
            counters,
            &format!("{file}:{}: {}", nest_location.line, functions.original.get_view().get_qualified_name()),
        );
        Self { counters, stop: stop.get_function(), report: report.get_function() }
    }

    pub fn emit_count(&self, ir: &IrBuilder, status: Value) {
        ir.atomic_rmw(AtomicRMWBinOp::Add, get_counter_address(ir, self.counters, status), ir.const_i64(1));
    }

    /// `start` is a stack slot that holds the start time while the nest runs, and zero otherwise.
    pub fn emit_stop(&self, ir: &IrBuilder, start: Value) {
        ir.call(self.stop, &[ir.load(ir.get_type(Type::INDEX), start)]);
        ir.store(start, ir.const_i64(0));
    }

    /// The module's first report runs at exit, and calls the later ones in order.
    pub fn register_report(&self, ir: &IrBuilder) {
        let Some(first) = ir.module.get_function(FIRST_REPORT) else {
            self.report.as_global_value().set_name(FIRST_REPORT);
            return system::register_finalizer(ir, self.report);
        };
        let end = first.get_last_basic_block().and_then(|block| block.get_terminator());
        ir.builder.position_before(&end.expect("a report function ends in a return"));
        ir.call(self.report, &[]);
    }
}

fn emit_report(ir: &IrBuilder, counters: Value, nest: &str) {
    let read = |address| ir.atomic_rmw(AtomicRMWBinOp::Add, address, ir.const_i64(0));
    let counts = list_outcomes()
        .map(|outcome| read(get_counter_address(ir, counters, ir.const_i32(get_status_code(outcome)))))
        .collect_vec();
    let calls = counts.iter().fold(ir.const_i64(0), |sum, &count| ir.binary(Binary::Add, sum, count));
    // The time is printed as two integers, so that the locale does not affect it.
    let microseconds = ir.binary(Binary::UDiv, read(counters), ir.const_i64(1000));
    let seconds = [Binary::UDiv, Binary::URem].map(|part| ir.binary(part, microseconds, ir.const_i64(1_000_000)));
    let fields =
        list_outcomes().map(|outcome| outcome.map_or("fast".into(), |failure| failure.to_string()) + "=%lld").join(" ");
    let template = format!("polyloom: %s: calls=%lld seconds=%lld.%06lld {fields}\n");
    let format = ir.add_string(&template);
    let values = [ir.add_string(nest), calls].into_iter().chain(seconds).chain(counts).collect_vec();
    if system::is_linux(ir) {
        // glibc's `dprintf` also calls `lseek`, which the program's seccomp filter may forbid.
        let capacity = template.len() + nest.len() + values.len() * MAX_INTEGER_LENGTH;
        let line = ir.alloca(ir.context.i8_type().array_type(capacity as u32).into());
        let call = ir.call_library("snprintf", Some(I32), &[line, ir.const_i64(capacity as i64), format], &values);
        system::emit_write(ir, STANDARD_ERROR, line, ir.cast(Cast::ZExt, get_call_result(call), Type::INDEX));
    } else {
        ir.call_library("dprintf", Some(I32), &[ir.const_i32(STANDARD_ERROR), format], &values);
    }
    ir.emit_return(None);
}
