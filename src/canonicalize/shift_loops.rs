//! Scalar evolution counts every loop from zero. This pass restores the induction variable of a loop such as
//! `for (j = i + 1; ...)`, so that subscripts are single iterators where possible.

use itertools::Itertools;

use super::Rewriter;
use crate::analysis::Preserved;
use crate::base::refusal::Result;
use crate::scop::{AffineExpr, Condition, LoopId, Scop};

pub fn shift_loops(rewriter: &mut Rewriter) -> Result<()> {
    for (loop_id, depth) in rewriter.list_loops_in_preorder() {
        if let Some(offset) = find_best_offset(rewriter, loop_id, depth) {
            shift_loop(rewriter, loop_id, depth, offset)?;
        }
        if let Some(start) = find_window_start(rewriter, loop_id, depth) {
            shift_loop(rewriter, loop_id, depth, -start)?;
        }
    }
    Ok(())
}

/// Returns the unclamped lower bound of `loop_id`, if it reduces over a fixed-size window that slides with outer loops.
fn find_window_start(scop: &Scop, loop_id: LoopId, depth: usize) -> Option<AffineExpr> {
    let mut inside = scop.statements.values().filter(|statement| statement.loops.contains(&loop_id));
    let first = inside.clone().next()?;
    let (lower_bounds, upper_bounds) = first.list_loop_bounds(depth);
    // The bounds that clamp the window also have an invariant distance, but it is the extent of an outer loop.
    let outer_extents =
        (0..depth).filter_map(|outer| first.list_loop_bounds(outer).1.into_iter().exactly_one().ok()).collect_vec();
    let is_window_start = |start: &AffineExpr| {
        let mut spans = upper_bounds.iter().map(|end| end.clone() - start.clone());
        spans.any(|span| span.depth() == 0 && !outer_extents.contains(&span))
    };
    let start = lower_bounds.into_iter().filter(is_window_start).min_by_key(AffineExpr::depth)?;
    let is_reduction = inside.all(|statement| statement.writes_are_invariant_in(depth));
    (is_reduction && start.depth() > 0 && start.is_affine()).then_some(start)
}

/// Adds `offset` to the iterator of `loop_id`. The execution order is preserved if `offset` uses only outer iterators.
fn shift_loop(rewriter: &mut Rewriter, loop_id: LoopId, depth: usize, offset: AffineExpr) -> Result<()> {
    let old_iterator = AffineExpr::iterator(depth) - offset;
    let mut statements = rewriter.trace_statements();
    for traced in statements.iter_mut().filter(|traced| traced.statement.loops.contains(&loop_id)) {
        *traced = traced.substitute_iterator(depth, &old_iterator);
        if !old_iterator.is_affine() {
            // A maximum in the offset cancels against the one in the bound, which takes isl to simplify.
            let domain = rewriter.get_parameter_space().build_set(traced.statement.depth(), &traced.statement.domain);
            traced.statement.domain = Condition::from_set(&domain.coalesce())?;
        }
    }
    rewriter.apply("shift_loops", Preserved::Nothing, |scop| scop.replace_statements(statements));
    Ok(())
}

/// Returns the offset for the iterator of `loop_id` that minimizes the subscripts that combine it with outer iterators.
fn find_best_offset(scop: &Scop, loop_id: LoopId, depth: usize) -> Option<AffineExpr> {
    let inside = scop.statements.values().filter(|statement| statement.loops.contains(&loop_id));
    // A rectangular loop stays zero-based, so that adjacent outer iterations can be jammed through it.
    let is_triangular =
        |bound: &AffineExpr| bound.uses_iterator(depth) && (0..depth).any(|outer| bound.uses_iterator(outer));
    let is_rectangular = |domain: &Condition| {
        !matches!(domain, Condition::Any(_)) && !domain.list_inequalities().iter().any(is_triangular)
    };
    if inside.clone().all(|statement| is_rectangular(&statement.domain)) {
        return None;
    }
    let accesses = inside.flat_map(|statement| statement.accesses());
    let subscripts = accesses.flat_map(|access| &access.subscripts).filter_map(|subscript| subscript.as_affine());
    let offsets = subscripts
        .filter(|index| index.slope(depth).is_some_and(|slope| slope.abs() == 1) && index.depth() == depth + 1)
        .map(|index| index.clone() * index.coefficient(depth) - AffineExpr::iterator(depth))
        .collect_vec();
    let count_simplified =
        |offset: &AffineExpr| offsets.iter().filter(|other| ((*other).clone() - offset.clone()).depth() == 0).count();
    let best = offsets.iter().unique().max_by_key(|offset| (count_simplified(offset), -offset.constant()))?;
    (count_simplified(best) > count_simplified(&AffineExpr::default())).then(|| best.clone())
}
