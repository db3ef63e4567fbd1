//! Computes the bounds of a loop from the projections of its leaves' domains. The bounds may be loose, because each
//! leaf tests the constraints that the enclosing loops do not enforce.

use itertools::Itertools;

use super::loop_tree::Leaf;
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation};
use crate::isl::{Dim, Set};
use crate::scop::{AffineExpr, Condition, ParameterSpace};

/// A loop with more pieces is assumed to have gaps, because [`covers_hull`] takes quadratic time.
const MAX_COMPARED_PIECES: usize = 3;

pub struct LoopBounds {
    /// The convex hull of the iterations.
    pub hull: Interval,
    /// The parts of `hull` that have instances. Empty if the hull is known to have no gaps.
    pub intervals: Vec<Interval>,
    /// The context of the loop's body.
    pub body_context: Set,
}

/// The iterations `first..=last` of a loop, which exist only where `condition` holds for the outer iterators.
pub struct Interval {
    pub condition: Condition,
    pub first: AffineExpr,
    pub last: AffineExpr,
}

/// Returns the bounds of the loop at `dim` around `leaves`, or `None` if it has no iteration in `context`.
pub fn compute_loop_bounds(
    space: &ParameterSpace,
    leaves: &[&Leaf],
    dim: usize,
    context: &Set,
) -> Result<Option<LoopBounds>> {
    let context = context.clone().add_dims(Dim::Out, 1);
    let Some(iterations) = leaves.iter().map(|leaf| leaf.project_onto_loops(dim + 1)).reduce(Set::union) else {
        return Ok(None);
    };
    let iterations = iterations.intersect(context.clone()).coalesce().remove_divs();
    if iterations.is_empty()? {
        return Ok(None);
    }
    let hull = Set::from(iterations.clone().unshifted_simple_hull());
    let common = Condition::from_set(&hull.clone().gist(context.clone()))?;
    let body_context = context.intersect(hull);
    let (mut lower, mut upper) = common.list_iterator_bounds(dim);
    let mut pieces = Vec::new();
    if iterations.n_basic_set()? > 1 {
        let simplify = |piece| Condition::from_set(&Set::from(piece).gist(body_context.clone()));
        pieces = iterations.list_basic_sets()?.into_iter().map(simplify).collect::<Result<_>>()?;
        let (lowers, uppers): (Vec<_>, Vec<_>) = pieces.iter().map(|piece| piece.list_iterator_bounds(dim)).unzip();
        lower.extend(compute_union_bound(lowers, AffineExpr::max_with, AffineExpr::min_with));
        upper.extend(compute_union_bound(uppers, AffineExpr::min_with, AffineExpr::max_with));
    }
    let bounds = lower.into_iter().reduce(AffineExpr::max_with).zip(upper.into_iter().reduce(AffineExpr::min_with));
    let (first, last) =
        bounds.ok_or_else(|| Refusal::unsupported("a loop may never end", &leaves[0].statement.location))?;
    // `body_context` assumes all of `common`, but the bounds enforce only its affine constraints on the iterator.
    let enforced =
        Condition::all(common.conjuncts().iter().filter(|part| !part.uses_iterator(dim) || part.is_affine()).cloned());
    if enforced != common {
        return Err(Refusal::unsupported("a loop has an unsupported stride", &SourceLocation::default()));
    }
    if (1..=MAX_COMPARED_PIECES).contains(&pieces.len())
        && covers_hull(space, &iterations, &pieces, dim, &body_context)?
    {
        pieces.clear();
    }
    let to_interval = |piece: Condition| {
        let (lower, upper) = piece.clone().and(common.clone()).list_iterator_bounds(dim);
        Interval {
            condition: extract_invariant_conjuncts(&piece, dim),
            first: lower.into_iter().reduce(AffineExpr::max_with).unwrap_or_else(|| first.clone()),
            last: upper.into_iter().reduce(AffineExpr::min_with).unwrap_or_else(|| last.clone()),
        }
    };
    let intervals = pieces.into_iter().map(to_interval).collect();
    let hull = Interval { condition: extract_invariant_conjuncts(&common, dim), first, last };
    Ok(Some(LoopBounds { hull, intervals, body_context }))
}

/// Returns true if `iterations`, the union of `pieces`, contains each point of `context` whose iterator of `dim`
/// satisfies the lower bounds of some piece and the upper bounds of some piece.
fn covers_hull(
    space: &ParameterSpace,
    iterations: &Set,
    pieces: &[Condition],
    dim: usize,
    context: &Set,
) -> Result<bool> {
    let build_side = |sign: i64| {
        let extract_bounds = |piece: &Condition| {
            let bounds = piece.list_inequalities().into_iter().filter(|expr| expr.coefficient(dim) * sign > 0);
            Condition::all(bounds.map(|expr| expr.at_least(0)))
        };
        space.build_set(dim + 1, &Condition::any(pieces.iter().map(extract_bounds)))
    };
    context.clone().intersect(build_side(1)).intersect(build_side(-1)).is_subset(iterations)
}

/// Returns a bound for the union of several pieces, given the bounds of each. Returns `None` if a piece has none.
fn compute_union_bound(
    piece_bounds: Vec<Vec<AffineExpr>>,
    tighten: fn(AffineExpr, AffineExpr) -> AffineExpr,
    loosen: fn(AffineExpr, AffineExpr) -> AffineExpr,
) -> Option<AffineExpr> {
    let tightest: Option<Vec<_>> = piece_bounds.into_iter().map(|bounds| bounds.into_iter().reduce(tighten)).collect();
    tightest?.into_iter().unique().reduce(loosen)
}

/// Returns the conjuncts of `condition` that do not use the iterator of `dim`.
pub fn extract_invariant_conjuncts(condition: &Condition, dim: usize) -> Condition {
    Condition::all(condition.conjuncts().iter().filter(|part| !part.uses_iterator(dim)).cloned())
}
