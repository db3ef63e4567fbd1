//! The minimum and maximum of an affine expression over a domain, as expressions of the parameters.

use std::collections::HashMap;

use crate::base::refusal::Result;
use crate::base::{Phase, Refusal};
use crate::isl::{self, Set};
use crate::scop::{AffineExpr, Atom, Condition, ParameterSpace, Scop};

const MAX_OPERATIONS_PER_QUERY: u64 = 30_000;
/// The total cost of queries after which each further query fails.
const MAX_QUERY_COST: usize = 600;
/// The cost of a query that exhausts its operations. Any other query costs 1.
const FAILED_QUERY_COST: usize = 100;
/// An exact maximum with more pieces than this needs too much code, and is approximated.
const MAX_PIECE_COUNT: usize = 6;

/// The points with `depth` coordinates that satisfy `condition`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Domain {
    pub depth: usize,
    pub condition: Condition,
}

impl Domain {
    pub fn new(depth: usize, condition: &Condition) -> Self {
        Self { depth, condition: condition.clone() }
    }
}

/// A cache of queries to isl, with their budget. A result relies on the conditions that `scop` assumes of the
/// parameters in the query, so the guard must check those first.
pub struct Extrema<'a> {
    scop: &'a Scop,
    query_cost: usize,
    maxima: HashMap<(Domain, AffineExpr), AffineExpr>,
    nonempty_conditions: HashMap<Domain, Result<Condition>>,
}

impl<'a> Extrema<'a> {
    pub fn new(scop: &'a Scop) -> Self {
        Self { scop, query_cost: 0, maxima: HashMap::new(), nonempty_conditions: HashMap::new() }
    }

    /// Returns the condition on the parameters under which `domain` has a point.
    pub fn compute_nonempty_condition(&mut self, domain: &Domain) -> Result<Condition> {
        if domain.depth == 0 {
            return Ok(domain.condition.clone());
        }
        if !self.nonempty_conditions.contains_key(domain) {
            let result =
                self.run_query(domain, |set, context| Condition::from_set(&set.params().coalesce().gist(context)));
            self.nonempty_conditions.insert(domain.clone(), result);
        }
        self.nonempty_conditions[domain].clone()
    }

    /// Returns a condition that is true at least whenever `domain` has a point.
    pub fn approximate_nonempty_condition(&mut self, domain: &Domain) -> Condition {
        self.compute_nonempty_condition(domain).unwrap_or(Condition::TRUE)
    }

    /// Returns true if `premise` implies `conclusion`, for all values of the parameters.
    pub fn prove_implication(&mut self, premise: Condition, conclusion: Condition) -> Result<bool> {
        self.run_query(&Domain { depth: 0, condition: premise.and(!conclusion) }, |set, _| set.is_empty())
    }

    pub fn compute_min(&mut self, domain: &Domain, expr: &AffineExpr) -> Result<AffineExpr> {
        Ok(-self.compute_max(domain, &-expr.clone())?)
    }

    /// Returns an upper bound of `expr` over `domain`. It is the exact maximum unless a limit is exceeded, and
    /// arbitrary where `domain` is empty.
    pub fn compute_max(&mut self, domain: &Domain, expr: &AffineExpr) -> Result<AffineExpr> {
        let is_variant = |expr: &AffineExpr| (0..domain.depth).any(|depth| expr.uses_iterator(depth));
        let variant_part: AffineExpr = split_terms(expr).filter(is_variant).sum();
        let invariant_part = expr.clone() - variant_part.clone();
        if !is_variant(&variant_part) {
            return Ok(invariant_part);
        }
        let key = (domain.clone(), variant_part);
        if !self.maxima.contains_key(&key) {
            let bound = self
                .compute_exact_max(domain, &key.1)
                .or_else(|refusal| approximate_max(domain, &key.1).ok_or(refusal))?;
            self.maxima.insert(key.clone(), bound);
        }
        Ok(invariant_part + self.maxima[&key].clone())
    }

    fn compute_exact_max(&mut self, domain: &Domain, expr: &AffineExpr) -> Result<AffineExpr> {
        let condition = domain.condition.clone().and(AffineExpr::iterator(domain.depth).equals(expr.clone()));
        self.run_query(&Domain { depth: domain.depth + 1, condition }, |set, _| {
            let max = set.dim_max(domain.depth).coalesce();
            match max.n_piece()? {
                0 | 1 => AffineExpr::from_pw_aff(&max),
                2..=MAX_PIECE_COUNT => AffineExpr::from_parametric(max.clone(), max.domain()),
                _ => Err(Refusal::OverBudget(Phase::Lowering)),
            }
        })
    }

    /// Runs `query` under a budget. Its arguments are `domain` intersected with the context, and the context.
    fn run_query<T>(&mut self, domain: &Domain, query: impl FnOnce(Set, Set) -> Result<T>) -> Result<T> {
        if self.query_cost >= MAX_QUERY_COST {
            return Err(Refusal::OverBudget(Phase::Lowering));
        }
        let result = isl::with_budget(Phase::Lowering, MAX_OPERATIONS_PER_QUERY, || {
            let space = ParameterSpace::from_conditions([&domain.condition]);
            let context = space.build_context(self.scop);
            query(space.build_set(domain.depth, &domain.condition).intersect_params(context.clone()), context)
        });
        self.query_cost += if result.is_ok() { 1 } else { FAILED_QUERY_COST };
        result
    }
}

fn split_terms(expr: &AffineExpr) -> impl Iterator<Item = AffineExpr> {
    expr.terms().map(|(atom, coefficient)| AffineExpr::from(atom.clone()) * coefficient)
}

/// Returns an upper bound of `expr` without isl. It replaces each iterator, innermost first, by one of its explicit
/// bounds in `domain`.
fn approximate_max(domain: &Domain, expr: &AffineExpr) -> Option<AffineExpr> {
    if let Condition::Any(parts) = &domain.condition {
        let bound_part =
            |condition: &Condition| approximate_max(&Domain { condition: condition.clone(), ..*domain }, expr);
        return parts.iter().map(bound_part).reduce(|left, right| Some(left?.max_with(right?)))?;
    }
    (0..domain.depth).rev().try_fold(expr.clone(), |expr, depth| {
        if !expr.uses_iterator(depth) {
            return Some(expr);
        }
        eliminate_iterator(
            &expr,
            depth,
            true,
            &[false, true].map(|is_upper| find_explicit_bound(domain, depth, is_upper)),
        )
    })
}

/// Returns an upper or a lower bound of `expr` without the iterator at `depth`, given the lower and upper `bounds` of
/// that iterator.
fn eliminate_iterator(
    expr: &AffineExpr,
    depth: usize,
    is_upper: bool,
    bounds: &[Option<AffineExpr>; 2],
) -> Option<AffineExpr> {
    expr.terms().try_fold(AffineExpr::from(expr.constant()), |sum, (atom, coefficient)| {
        let is_upper = is_upper == (coefficient > 0);
        let bound = |expr| eliminate_iterator(expr, depth, is_upper, bounds);
        let term = match atom {
            _ if !AffineExpr::from(atom.clone()).uses_iterator(depth) => atom.clone().into(),
            Atom::Iterator(_) | Atom::Parameter(_) => bounds[usize::from(is_upper)].clone()?,
            Atom::Floor(dividend, divisor) => bound(dividend)?.floor(*divisor),
            Atom::Min(left, right) => bound(left)?.min_with(bound(right)?),
            Atom::Select(_, left, right) if !is_upper => bound(left)?.min_with(bound(right)?),
            Atom::Max(left, right) | Atom::Select(_, left, right) => bound(left)?.max_with(bound(right)?),
        };
        Some(sum + term * coefficient)
    })
}

/// Returns the bound with the fewest terms that `domain` puts on the iterator at `depth`, ignoring constraints on inner
/// iterators.
fn find_explicit_bound(domain: &Domain, depth: usize, is_upper: bool) -> Option<AffineExpr> {
    let constraints = domain.condition.list_inequalities().into_iter();
    let outer = constraints.filter(|expr| !(depth + 1..domain.depth).any(|inner| expr.uses_iterator(inner)));
    let bounds = outer.filter_map(|expr| {
        let coefficient =
            expr.slope(depth).filter(|&coefficient| if is_upper { coefficient < 0 } else { coefficient > 0 })?;
        let rest = expr.with_iterator(depth, &0.into());
        Some(if is_upper { rest.floor(-coefficient) } else { (-rest).ceiling(coefficient) })
    });
    bounds.min_by_key(|bound| bound.terms().count())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scop::InvariantId;

    #[test]
    fn the_exact_maximum_is_attained_and_the_approximate_one_is_an_upper_bound() {
        let mut random = fastrand::Rng::with_seed(1);
        let (i, j, n) = (AffineExpr::iterator(0), AffineExpr::iterator(1), AffineExpr::parameter(InvariantId(0)));
        let scop = Scop::default();
        for _ in 0..60 {
            let mut random_small = || random.i64(-2..=2);
            let (first, last) = (i.clone() * random_small() + random_small(), n.clone() + i.clone() * random_small());
            let constraints = [i.clone().at_least(0), i.clone().at_most(n.clone()), j.clone().at_least(first)];
            let domain = Domain { depth: 2, condition: Condition::all(constraints).and((j.clone() * 2).at_most(last)) };
            let expr = i.clone() * random_small()
                + (j.clone() + i.clone() * random_small()).floor(random_small() + 3) * random_small();
            let (exact, approximate) =
                (Extrema::new(&scop).compute_exact_max(&domain, &expr), approximate_max(&domain, &expr).unwrap());
            for size in 0..6 {
                let substitute_point = |point: [i64; 2]| {
                    move |atom: &Atom| {
                        AffineExpr::from(if let Atom::Iterator(depth) = atom { point[*depth] } else { size })
                    }
                };
                let points = (0..=size).flat_map(|i| (-15..15).map(move |j| [i, j]));
                let domain_points =
                    points.filter(|&point| domain.condition.rewrite(&substitute_point(point)).is_true());
                let Some(max) = domain_points.map(|point| expr.rewrite(&substitute_point(point)).constant()).max()
                else {
                    continue;
                };
                assert_eq!(
                    exact.as_ref().unwrap().rewrite(&substitute_point([0; 2])),
                    max.into(),
                    "{domain:?} {expr:?}"
                );
                assert!(approximate.rewrite(&substitute_point([0; 2])).constant() >= max, "{domain:?} {expr:?}");
            }
        }
    }
}
