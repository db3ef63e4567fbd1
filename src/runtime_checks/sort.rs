//! Emits code that finds overlaps among many spans: a natural merge sort, then a sweep. Rows usually form a few
//! ascending runs, which take only one or two passes to sort.

use super::instructions::{emit_all, emit_true, update_variable};
use crate::base::op::{Binary, Cast, Compare, FastMath};
use crate::base::{Op, Scalar, limits};
use crate::kernel::{Builder, Expression, FallbackReason, Instruction, MemoryOperand, Register, Type, Variable};

// The `MEMBER` field has one bit for each member.
const _: () = assert!(limits::ROW_ALIAS_ARRAYS.max <= i64::BITS as usize);

/// The indices of the `i64` fields of a record.
const START: i64 = 0;
const END: i64 = 1;
const MEMBER: i64 = 2;
const FIELD_COUNT: i64 = 3;

const CYCLES_PER_RECORD: i64 = 20;
const CYCLES_PER_PASS: i64 = 12;

/// The variables of a list of spans. While `buffer` is null, appended spans are only counted.
#[derive(Clone, Copy)]
pub struct SpanRecords {
    buffer: Variable,
    count: Variable,
    /// The start of the span that was appended last.
    previous_start: Variable,
    /// The number of spans that started below their predecessor.
    descent_count: Variable,
}

fn add_constant(builder: &mut Builder, value: Register, constant: i64) -> Register {
    let constant = builder.index(constant);
    builder.binary(Binary::Add, value, constant)
}

fn emit_field_operand(builder: &mut Builder, buffer: Register, record: Register, field: i64) -> MemoryOperand {
    let size = builder.index(8 * FIELD_COUNT);
    let bytes = builder.binary(Binary::Mul, record, size);
    let bytes = add_constant(builder, bytes, 8 * field);
    MemoryOperand { address: builder.offset(buffer, bytes), mask: None, align: 8 }
}

fn load_field(builder: &mut Builder, buffer: Register, record: Register, field: i64) -> Register {
    let operand = emit_field_operand(builder, buffer, record, field);
    builder.load(Type::INDEX, operand)
}

fn emit_while(
    builder: &mut Builder,
    emit_condition: impl FnOnce(&mut Builder) -> Register,
    emit_body: impl FnOnce(&mut Builder),
) {
    let open = builder.open_block();
    let condition = emit_condition(builder);
    let test = builder.close_block(open);
    let body = builder.build_block(emit_body);
    builder.push(Instruction::While { test, condition, body });
}

impl SpanRecords {
    pub fn new(builder: &mut Builder) -> Self {
        let (null, zero) = (builder.constant(Type::POINTER, 0), builder.index(0));
        let [buffer, count, previous_start, descent_count] =
            [null, zero, zero, zero].map(|value| builder.create_variable(value));
        Self { buffer, count, previous_start, descent_count }
    }

    pub fn reset_count(self, builder: &mut Builder) {
        let zero = builder.index(0);
        builder.assign(self.count, zero);
    }

    pub fn emit_has_buffer(self, builder: &mut Builder) -> Register {
        let (buffer, null) = (builder.read_variable(self.buffer), builder.constant(Type::POINTER, 0));
        builder.compare(Compare::Ne, buffer, null)
    }

    /// Allocates `2 * count` records, as the merge sort needs, or falls back.
    pub fn allocate_buffer(self, builder: &mut Builder) {
        let (count, size) = (builder.read_variable(self.count), builder.index(2 * 8 * FIELD_COUNT));
        let bytes = builder.binary(Binary::Mul, count, size);
        let buffer = builder.define(Type::POINTER, Expression::Allocate(bytes));
        builder.assign(self.buffer, buffer);
        let has_buffer = self.emit_has_buffer(builder);
        builder.require(has_buffer, FallbackReason::NoMemory);
    }

    pub fn append(self, builder: &mut Builder, start: Register, end: Register, member: usize) {
        let (has_buffer, buffer, count) =
            (self.emit_has_buffer(builder), builder.read_variable(self.buffer), builder.read_variable(self.count));
        builder.emit_if(has_buffer, |builder| {
            for (field, value) in [(START, start), (END, end), (MEMBER, builder.index(1 << member))] {
                let operand = emit_field_operand(builder, buffer, count, field);
                builder.store(operand, value);
            }
        });
        let count = add_constant(builder, count, 1);
        builder.assign(self.count, count);
        let previous_start = builder.read_variable(self.previous_start);
        let descends = builder.compare(Compare::Ult, start, previous_start);
        let descends = builder.cast(Cast::ZExt, descends, Scalar::INDEX);
        update_variable(builder, self.descent_count, Binary::Add, descends);
        builder.assign(self.previous_start, start);
    }

    /// Emits an estimate of the cycles that it takes to record, sort and sweep `count` spans.
    pub fn emit_cycle_estimate(self, builder: &mut Builder) -> Register {
        let (count, descent_count) = (builder.read_variable(self.count), builder.read_variable(self.descent_count));
        let leading_zeros =
            builder.apply(Scalar::INDEX, Op::Intrinsic("ctlz".into(), FastMath::NONE), &[descent_count]);
        let [bits, cycles_per_pass] = [64, CYCLES_PER_PASS].map(|constant| builder.index(constant));
        let pass_count = builder.binary(Binary::Sub, bits, leading_zeros);
        let sort_cycles = builder.binary(Binary::Mul, pass_count, cycles_per_pass);
        let cycles_per_record = add_constant(builder, sort_cycles, CYCLES_PER_RECORD);
        builder.binary(Binary::Mul, cycles_per_record, count)
    }

    /// Emits an `i1` that is true if no two spans overlap whose members are one of `pairs`. The buffer must hold at
    /// least one record, and is freed.
    pub fn emit_are_disjoint(self, builder: &mut Builder, member_count: usize, pairs: &[(usize, usize)]) -> Register {
        let (buffer, count) = (builder.read_variable(self.buffer), builder.read_variable(self.count));
        let sorted = emit_merge_sort(builder, buffer, count);
        let (zero, always, last) = (builder.index(0), emit_true(builder), add_constant(builder, count, -1));
        let are_disjoint = builder.create_variable(always);
        // The maximal end of the spans of each member so far.
        let max_ends: Vec<_> = (0..member_count).map(|_| builder.create_variable(zero)).collect();
        builder.emit_for(zero, last, |builder, record| {
            let [start, end, member] = [START, END, MEMBER].map(|field| load_field(builder, sorted, record, field));
            let emit_is_member_of = |builder: &mut Builder, set: i64| {
                let set = builder.index(set);
                let shared = builder.binary(Binary::And, member, set);
                builder.compare(Compare::Ne, shared, zero)
            };
            for (other, &max_end) in max_ends.iter().enumerate() {
                let conflicting = pairs.iter().flat_map(|&(first, second)| [(first, second), (second, first)]);
                let conflicting =
                    conflicting.filter(|&(first, _)| first == other).fold(0, |set, (_, second)| set | 1 << second);
                let (is_conflicting, previous_end) =
                    (emit_is_member_of(builder, conflicting), builder.read_variable(max_end));
                let min_start = builder.select(is_conflicting, previous_end, zero);
                let is_disjoint = builder.compare(Compare::Uge, start, min_start);
                update_variable(builder, are_disjoint, Binary::And, is_disjoint);
                let is_same_member = emit_is_member_of(builder, 1 << other);
                let member_end = builder.select(is_same_member, end, zero);
                update_variable(builder, max_end, Binary::UMax, member_end);
            }
        });
        builder.push(Instruction::Free(buffer));
        builder.read_variable(are_disjoint)
    }
}

/// Sorts the records by their start, alternating between the halves of `buffer`. Returns the half that holds the
/// result.
fn emit_merge_sort(builder: &mut Builder, buffer: Register, count: Register) -> Register {
    let second_half = emit_field_operand(builder, buffer, count, START).address;
    let (zero, one, two) = (builder.index(0), builder.index(1), builder.index(2));
    let [source, destination, run_count] = [buffer, second_half, two].map(|value| builder.create_variable(value));
    let emit_is_unsorted = |builder: &mut Builder| {
        let run_count = builder.read_variable(run_count);
        builder.compare(Compare::Sgt, run_count, one)
    };
    emit_while(builder, emit_is_unsorted, |builder| {
        let pass =
            MergePass { source: builder.read_variable(source), destination: builder.read_variable(destination), count };
        let position = builder.create_variable(zero);
        builder.assign(run_count, zero);
        let emit_has_next_run = |builder: &mut Builder| {
            let position = builder.read_variable(position);
            builder.compare(Compare::Slt, position, count)
        };
        emit_while(builder, emit_has_next_run, |builder| {
            let first = builder.read_variable(position);
            let middle = pass.emit_run_end(builder, first);
            let end = pass.emit_run_end(builder, middle);
            pass.emit_merge(builder, first, middle, end);
            builder.assign(position, end);
            update_variable(builder, run_count, Binary::Add, one);
        });
        builder.assign(source, pass.destination);
        builder.assign(destination, pass.source);
    });
    builder.read_variable(source)
}

struct MergePass {
    source: Register,
    destination: Register,
    count: Register,
}

impl MergePass {
    /// Emits an `i1` that is true if `records` are in ascending order. The result is arbitrary if the second index is
    /// `count` or more.
    fn emit_are_ordered(&self, builder: &mut Builder, records: [Register; 2]) -> Register {
        let last = add_constant(builder, self.count, -1);
        let [first, second] = records.map(|record| {
            let record = builder.binary(Binary::SMin, record, last);
            load_field(builder, self.source, record, START)
        });
        builder.compare(Compare::Ule, first, second)
    }

    fn emit_run_end(&self, builder: &mut Builder, first: Register) -> Register {
        let (second, one) = (add_constant(builder, first, 1), builder.index(1));
        let end = builder.create_variable(second);
        let emit_run_continues = |builder: &mut Builder| {
            let next = builder.read_variable(end);
            let previous = add_constant(builder, next, -1);
            let conditions =
                [builder.compare(Compare::Slt, next, self.count), self.emit_are_ordered(builder, [previous, next])];
            emit_all(builder, conditions)
        };
        emit_while(builder, emit_run_continues, |builder| update_variable(builder, end, Binary::Add, one));
        let end = builder.read_variable(end);
        builder.binary(Binary::SMin, end, self.count)
    }

    fn emit_merge(&self, builder: &mut Builder, first: Register, middle: Register, end: Register) {
        let (cursors, last) =
            ([first, middle].map(|start| builder.create_variable(start)), add_constant(builder, end, -1));
        builder.emit_for(first, last, |builder, record| {
            let [left, right] = cursors.map(|cursor| builder.read_variable(cursor));
            let conditions =
                [builder.compare(Compare::Slt, left, middle), self.emit_are_ordered(builder, [left, right])];
            let (left_is_next, right_is_done) =
                (emit_all(builder, conditions), builder.compare(Compare::Sge, right, end));
            let takes_left = builder.binary(Binary::Or, left_is_next, right_is_done);
            let taken = builder.select(takes_left, left, right);
            for field in [START, END, MEMBER] {
                let (value, operand) = (
                    load_field(builder, self.source, taken, field),
                    emit_field_operand(builder, self.destination, record, field),
                );
                builder.store(operand, value);
            }
            for (cursor, advances) in cursors.into_iter().zip([takes_left, builder.not(takes_left)]) {
                let step = builder.cast(Cast::ZExt, advances, Scalar::INDEX);
                update_variable(builder, cursor, Binary::Add, step);
            }
        });
    }
}
