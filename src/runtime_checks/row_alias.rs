//! Overlap checks for arrays that are reached through pointer tables.
//!
//! One pass over the tables decides the common case, in which the rows of each array ascend and no conflicting memory
//! lies between them. Otherwise the same code runs again and records the span of each row, and the records are sorted.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::conflicts::{Conflicts, check_alias_limit, collect_members};
use super::emitter::Emitter;
use super::extrema::Extrema;
use super::footprint::list_footprints;
use super::instructions::{emit_all, emit_true, update_variable};
use super::profitability::require_savings_above;
use super::rows::RowSet;
use super::sort::SpanRecords;
use super::span::{CheckedSpan, Span};
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::base::{Refusal, Target, limits};
use crate::kernel::{Builder, FallbackReason, Instruction, Register, Variable};
use crate::plan::CostTerm;
use crate::scop::{ArrayId, MemoryRef};

/// The guard falls back if one subscript of a pointer table takes more values than this.
const MAX_ROW_COUNT: i64 = 1 << 24;

/// Emits the checks of `conflicts`. `spans` must contain each of their members that has no pointer table.
pub fn emit_row_alias_checks(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    conflicts: &Conflicts,
    spans: &BTreeMap<MemoryRef, Span>,
    target: &Target,
    savings: &[CostTerm],
) -> Result<()> {
    let members = collect_members(conflicts).into_iter().collect_vec();
    check_alias_limit(limits::ROW_ALIAS_ARRAYS, members.len())?;
    let records = SpanRecords::new(emitter.builder);
    let mut needs_second_pass = emit_true(emitter.builder);
    let is_valid = emitter.builder.create_variable(needs_second_pass);
    let test = emitter.build_block(|emitter| {
        records.reset_count(emitter.builder);
        let are_hulls_disjoint = emit_table_pass(emitter, extrema, conflicts, spans, records, is_valid)?;
        let builder = &mut *emitter.builder;
        let (has_buffer, is_valid) = (records.emit_has_buffer(builder), builder.read_variable(is_valid));
        let is_done = builder.binary(Binary::Or, are_hulls_disjoint, has_buffer);
        let is_undecided = builder.not(is_done);
        needs_second_pass = builder.binary(Binary::And, is_undecided, is_valid);
        Ok(())
    })?;
    let Emitter { builder, bindings, .. } = emitter;
    let body = builder.build_block(|builder| match target.has_scratch_memory {
        true => {
            let cycle_count = records.emit_cycle_estimate(builder);
            require_savings_above(builder, bindings, savings, cycle_count);
            records.allocate_buffer(builder);
        }
        false => builder.push(Instruction::Fail(FallbackReason::NoMemory)),
    });
    builder.push(Instruction::While { test, condition: needs_second_pass, body });
    if target.has_scratch_memory {
        let get_index = |memory| members.partition_point(|member| *member < memory);
        let pairs = conflicts.iter().map(|&(first, second)| (get_index(first), get_index(second))).collect_vec();
        let has_buffer = records.emit_has_buffer(builder);
        builder.emit_if(has_buffer, |builder| {
            let are_disjoint = records.emit_are_disjoint(builder, members.len(), &pairs);
            update_variable(builder, is_valid, Binary::And, are_disjoint);
        });
    }
    let is_valid = builder.read_variable(is_valid);
    builder.require(is_valid, FallbackReason::Overlap);
    Ok(())
}

/// Emits one pass that appends the spans of all members of `conflicts` to `records`, and clears `is_valid` if a span
/// is invalid. Returns an `i1` that is true if no sort is needed: the hulls of conflicting members are disjoint, and
/// the rows of each member that conflicts with itself ascend.
fn emit_table_pass(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    conflicts: &Conflicts,
    spans: &BTreeMap<MemoryRef, Span>,
    records: SpanRecords,
    is_valid: Variable,
) -> Result<Register> {
    let (mut hulls, mut conditions) = (BTreeMap::new(), Vec::new());
    for (member_index, member) in collect_members(conflicts).into_iter().enumerate() {
        let check_distinct = conflicts.contains(&(member, member));
        let builder = &mut *emitter.builder;
        let (zero, max_address, always) = (builder.index(0), builder.index(-1), emit_true(builder));
        let [min_start, max_end, is_ascending] =
            [max_address, zero, always].map(|value| builder.create_variable(value));
        let add_span = |builder: &mut Builder, span: Span| {
            let end = builder.binary(Binary::Add, span.start, span.length);
            let (does_not_wrap, previous_end) =
                (builder.compare(Compare::Uge, end, span.start), builder.read_variable(max_end));
            update_variable(builder, is_valid, Binary::And, does_not_wrap);
            let follows_previous = builder.compare(Compare::Uge, span.start, previous_end);
            update_variable(builder, is_ascending, Binary::And, follows_previous);
            update_variable(builder, min_start, Binary::UMin, span.start);
            update_variable(builder, max_end, Binary::UMax, end);
            records.append(builder, span.start, end, member_index);
        };
        match (member, spans.get(&member)) {
            (_, Some(&span)) => add_span(builder, span),
            (MemoryRef::Array(array), None) => {
                emit_row_loop(emitter, extrema, array, check_distinct, |builder, row| {
                    update_variable(builder, is_valid, Binary::And, row.is_valid);
                    add_span(builder, row.span);
                })?
            }
            (MemoryRef::HoistedLoad(id), None) => return Err(Refusal::bug(format!("the load {id} has no span"))),
        }
        let builder = &mut *emitter.builder;
        let (start, end) = (builder.read_variable(min_start), builder.read_variable(max_end));
        let start = builder.binary(Binary::UMin, start, end);
        hulls.insert(member, Span { start, length: builder.binary(Binary::Sub, end, start) });
        conditions.extend(check_distinct.then(|| builder.read_variable(is_ascending)));
    }
    let pairs = conflicts.iter().filter(|(first, second)| first != second);
    conditions.extend(pairs.map(|(first, second)| hulls[first].emit_is_disjoint(emitter.builder, hulls[second])));
    Ok(emit_all(emitter.builder, conditions))
}

/// Emits a loop that runs the instructions of `emit_use` on the span of each accessed row of `array`. The spans may
/// differ in length, as in a triangular nest.
fn emit_row_loop(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    array: ArrayId,
    check_distinct: bool,
    emit_use: impl FnOnce(&mut Builder, CheckedSpan),
) -> Result<()> {
    let footprints = list_footprints(emitter.scop, &emitter.auxiliary, array)?;
    let rows = RowSet::emit(emitter, extrema, array, &footprints)?;
    // The bounding box may be far larger than the set of accessed rows, for example if a subscript wraps.
    for &(min, max) in &rows.bounding_box.bounds {
        let builder = &mut *emitter.builder;
        let (step_count, limit) = (builder.binary(Binary::Sub, max, min), builder.index(MAX_ROW_COUNT));
        let is_within_limit = builder.compare(Compare::Slt, step_count, limit);
        builder.require(is_within_limit, FallbackReason::Wrap);
    }
    emitter.emit_loop_nest(&rows.bounding_box.bounds, |emitter, row| {
        rows.emit_row_span(emitter, extrema, row, check_distinct, emit_use)
    })
}
