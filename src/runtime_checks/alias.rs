//! Checks `Assumption::Distinct` and `Assumption::Disjoint`.

use std::collections::BTreeMap;

use super::conflicts::{Conflicts, check_alias_limit, collect_conflicts, collect_members};
use super::emitter::Emitter;
use super::extrema::Extrema;
use super::footprint::needs_index_range;
use super::index_range::scan_index_ranges;
use super::instructions::emit_all;
use super::row_alias::emit_row_alias_checks;
use super::scans::emit_ordered_checks;
use super::span::{CheckedSpan, Span, emit_memory_span};
use crate::base::refusal::Result;
use crate::base::{Target, limits};
use crate::kernel::FallbackReason;
use crate::plan::CostTerm;
use crate::scop::MemoryRef;

/// Emits all overlap checks, with the scans that must run between them.
pub fn emit_alias_checks(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    target: &Target,
    savings: &[CostTerm],
) -> Result<()> {
    let (scop, conflicts) = (emitter.scop, collect_conflicts(emitter.scop));
    check_alias_limit(limits::ALIAS_PAIRS, conflicts.len())?;
    let has_rows =
        |memory| matches!(memory, MemoryRef::Array(array) if scop.arrays[array].get_pointer_table().is_some());
    let (row_conflicts, span_conflicts): (Conflicts, Conflicts) =
        conflicts.iter().partition(|&&(first, second)| has_rows(first) || has_rows(second));
    let (indexed, direct): (Vec<_>, Vec<_>) = collect_members(&conflicts)
        .into_iter()
        .filter(|&memory| !has_rows(memory))
        .partition(|&memory| needs_index_range(scop, &emitter.auxiliary, memory));
    // Each step reads only memory that, by the steps before it, the original reads too and does not modify.
    let mut spans = BTreeMap::new();
    emit_span_checks(emitter, extrema, &direct, &span_conflicts, &mut spans)?;
    emit_ordered_checks(emitter, extrema)?;
    scan_index_ranges(emitter, extrema)?;
    emit_span_checks(emitter, extrema, &indexed, &span_conflicts, &mut spans)?;
    if !row_conflicts.is_empty() {
        emit_row_alias_checks(emitter, extrema, &row_conflicts, &spans, target, savings)?;
    }
    Ok(())
}

/// Adds the spans of `members` to `spans`, and checks those `conflicts` that lacked only these spans.
fn emit_span_checks(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    members: &[MemoryRef],
    conflicts: &Conflicts,
    spans: &mut BTreeMap<MemoryRef, Span>,
) -> Result<()> {
    let mut conditions = Vec::new();
    for &memory in members {
        let check_distinct = conflicts.contains(&(memory, memory));
        let CheckedSpan { span, is_valid } = emit_memory_span(emitter, extrema, memory, check_distinct)?;
        spans.insert(memory, span);
        conditions.push(is_valid);
    }
    for (first, second) in conflicts.iter().filter(|(first, second)| first != second) {
        if let (Some(first_span), Some(&second_span)) = (spans.get(first), spans.get(second))
            && (members.contains(first) || members.contains(second))
        {
            conditions.push(first_span.emit_is_disjoint(emitter.builder, second_span));
        }
    }
    let passed = emit_all(emitter.builder, conditions);
    emitter.builder.require(passed, FallbackReason::Overlap);
    Ok(())
}
