//! Estimates the original loops as LLVM compiles them: in source order, with simple innermost loops vectorized.

use itertools::{Itertools, chain};

use super::body_summary::{BodySummary, Layouts};
use super::memory::{LoopLevel, Traffic};
use super::polynomial::CostPolynomial;
use super::problem::Problem;
use super::register_tile::{Packs, RegisterTile};
use super::{Estimate, table};
use crate::scop::StatementId;

/// Estimates `statements`, which form one loop body, in their source order.
pub fn estimate_original(problem: &Problem, statements: &[StatementId]) -> Estimate {
    let Some(mut body) = BodySummary::new(problem, statements, &[], &Layouts::new()) else {
        return Estimate::default();
    };
    for operation in body.operations.iter_mut().filter(|operation| operation.cost.is_scalarized) {
        operation.cost.cycles *= table::ORIGINAL_CALL_FACTOR;
    }
    let inner_axis = body.axes.len().checked_sub(1);
    let vector_axis = inner_axis.filter(|&axis| is_vectorized_by_llvm(problem, &body, axis));
    if let Some(axis) = vector_axis.and_then(|axis| body.axes[axis].as_mut()) {
        // A vectorized reduction has one partial result in each lane.
        axis.recurrence_latency = 0.0;
    }
    for group in &mut body.access_groups {
        group.is_interleaved = vector_axis.is_some_and(|axis| group.can_interleave(axis));
    }
    let lane_count = table::ORIGINAL_INTERLEAVE_COUNT * problem.target.vector_bytes / body.element.bytes();
    let tile = RegisterTile { unroll: None, vector: vector_axis.map(|axis| (axis, lane_count)), inner_axis };
    let levels = (0..body.axes.len()).map(|axis| LoopLevel { axis, stride: tile.get_size(axis) }).collect_vec();
    let (packs, traffic) = (Packs::new(), Traffic::new(&body, &tile, &levels, &[]));
    let mut polynomial = CostPolynomial::new(problem, &body, &tile, &packs);
    for term in chain(&mut polynomial.loop_entries, &mut polynomial.partial_tiles) {
        term.cycles /= table::ORIGINAL_OVERHEAD_DIVISOR;
    }
    let mut estimate = Estimate::with_polynomial(problem, &body, &tile, &packs, &traffic, polynomial);
    let fraction = estimate_executed_fraction(&body, inner_axis, vector_axis.is_some());
    estimate.cycles *= fraction;
    estimate.compute_cycles *= fraction;
    estimate.terms.iter_mut().for_each(|term| term.cycles *= fraction);
    estimate
}

/// Predicts whether LLVM's loop vectorizer handles the loop over `inner_axis` around `body`.
fn is_vectorized_by_llvm(problem: &Problem, body: &BodySummary, inner_axis: usize) -> bool {
    let (analyses, groups) = (problem.analyses, &body.access_groups);
    let has_calls = body.operations.iter().any(|operation| operation.cost.is_scalarized)
        || body.statements.iter().any(|&id| analyses.statements[id].sets_errno());
    let has_gathers =
        groups.iter().any(|group| group.has_large_stride(inner_axis) || group.clamped_axes.contains(inner_axis));
    let has_serial_recurrence = body.get_recurrence_latency(inner_axis) != 0.0
        && !body.statements.iter().all(|&id| analyses.is_reorderable_reduction(id));
    let written_arrays = body.list_written_groups().map(|group| group.array).collect_vec();
    let list_conflicting_groups = || groups.iter().filter(|group| written_arrays.contains(&group.array));
    let may_alias_invariant_address = !list_conflicting_groups().map(|group| group.array).all_unique()
        && list_conflicting_groups().any(|group| !group.varies_along(inner_axis));
    !(has_calls || has_gathers || has_serial_recurrence || may_alias_invariant_address)
}

/// Returns the fraction of the modelled cost of `body` that the original pays in a favourable case.
/// The new code is if-converted, and so always pays all of it.
fn estimate_executed_fraction(body: &BodySummary, inner_axis: Option<usize>, is_vectorized: bool) -> f64 {
    let widens_narrow_integers = body.element.bytes() > 2
        && !body.element.is_float()
        && body.access_groups.iter().all(|group| group.element_bytes <= 2 || group.is_written());
    let has_predicated_access = |axis: usize| {
        body.access_groups.iter().any(|group| group.varies_along(axis) && !group.is_temporary && group.is_predicated)
    };
    match (body.predicate_axes, inner_axis) {
        (Some(axes), Some(axis)) if !axes.contains(axis) && has_predicated_access(axis) => table::SKIPPED_LOOP_FRACTION,
        (Some(axes), _) if !is_vectorized && inner_axis.is_none_or(|axis| axes.contains(axis)) => {
            table::SKIPPED_ITERATION_FRACTION
        }
        _ if is_vectorized && widens_narrow_integers => table::NARROW_INTEGER_FRACTION,
        _ => 1.0,
    }
}
