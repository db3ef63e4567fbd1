//! Describes the run-time checks in English.

use itertools::Itertools;

use super::SourceNames;
use crate::plan::Plan;
use crate::scop::{Assumption, AssumptionKind, Condition, MemoryRef, PARAMETER_LIMIT, Scop};

/// Returns one line for each kind of assumption, and for each array that must not overlap others.
pub fn describe_checks(scop: &Scop, names: &SourceNames, plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    if !plan.size_test.min_size.is_true() || !plan.size_test.savings.is_empty() {
        lines.push("the problem size is large enough to be profitable".into());
    }
    lines.extend(
        [AssumptionKind::MainPath, AssumptionKind::UnitStride, AssumptionKind::NoWrap, AssumptionKind::NoExit]
            .into_iter()
            .filter_map(|kind| describe_assumptions(scop, names, kind)),
    );

    let format_name = |memory: MemoryRef| match memory {
        MemoryRef::Array(array) => format!("'{}'", names.get_array_name(array)),
        MemoryRef::HoistedLoad(invariant) => format!("'{}'", names.format_invariant(invariant)),
    };
    let (mut distinct, mut pairs) = (Vec::new(), Vec::new());
    for assumption in &scop.assumptions {
        match *assumption {
            Assumption::Distinct(array) => distinct.push(format_name(MemoryRef::Array(array))),
            Assumption::Disjoint(first @ MemoryRef::Array(array), second) if scop.is_written(array) => {
                pairs.push((first, second));
            }
            Assumption::Disjoint(first, second) => pairs.push((second, first)),
            _ => {}
        }
    }
    if !distinct.is_empty() {
        lines.push(format!("the rows of {} do not overlap each other", distinct.join(", ")));
    }
    for group in pairs.into_iter().sorted().collect_vec().chunk_by(|left, right| left.0 == right.0) {
        let others = group.iter().map(|&(_, other)| format_name(other)).unique().join(", ");
        lines.push(format!("{} does not overlap {others}", format_name(group[0].0)));
    }
    lines
}

fn describe_assumptions(scop: &Scop, names: &SourceNames, kind: AssumptionKind) -> Option<String> {
    let (mut conditions, mut has_unprinted_checks) = (Vec::new(), false);
    for assumption in scop.list_checked_assumptions() {
        match assumption {
            Assumption::Condition(actual_kind, condition) if *actual_kind == kind => {
                // A bound beyond `PARAMETER_LIMIT` holds for every realistic size, so it is summarized and not printed.
                let is_huge_bound = |conjunct: &&Condition| matches!(conjunct, Condition::AtLeastZero(expr) if expr.constant() >= PARAMETER_LIMIT);
                has_unprinted_checks |= condition.conjuncts().iter().any(|conjunct| is_huge_bound(&conjunct));
                conditions.extend(condition.conjuncts().iter().filter(|conjunct| !is_huge_bound(conjunct)).cloned());
            }
            Assumption::NonNegative { kind: actual_kind, .. } | Assumption::Scan { kind: actual_kind, .. } => {
                has_unprinted_checks |= *actual_kind == kind
            }
            _ => {}
        }
    }
    let title = match kind {
        AssumptionKind::MainPath => "the loops take their main path",
        AssumptionKind::UnitStride => "elements are contiguous",
        AssumptionKind::NoWrap => "no induction variable or subscript overflows",
        AssumptionKind::NoExit => "no bounds check or other error path would be taken",
    };
    match Condition::all(conditions) {
        condition if condition.is_true() => has_unprinted_checks.then(|| title.into()),
        condition => Some(format!(
            "{title}: {}{}",
            names.format_condition(&condition, None),
            if has_unprinted_checks { ", and more" } else { "" }
        )),
    }
}
