//! The conditions on parameters that are assumed so far, and their consequences. Queries try intervals, then isl.

use std::collections::BTreeMap;

use crate::base::op::Cast;
use crate::base::refusal::Result;
use crate::base::{Op, Scalar};
use crate::isl::Set;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolTable, SymbolicExpr, map_comparisons, subtract};
use crate::scop::{AffineExpr, Atom, COEFFICIENT_LIMIT, Condition, ParameterSpace};

/// The bound of an unbounded interval. All bounds saturate at this magnitude.
const UNBOUNDED: i128 = 1 << 120;

/// An inclusive minimum and maximum.
pub type Interval = (i128, i128);

#[derive(Clone)]
pub struct KnownFacts<'s> {
    symbols: &'s SymbolTable,
    intervals: BTreeMap<SymbolId, Interval>,
    /// The facts that are not a bound on one symbol.
    relations: Vec<Condition>,
    /// The maximum of the induction variable at each depth, where one is known.
    iterator_bounds: Vec<Option<u64>>,
}

pub fn signed_interval(bits: u32) -> Interval {
    let half = 1 << (bits - 1).min(120);
    (-half, half - 1)
}

fn multiply_intervals(left: Interval, right: Interval) -> Interval {
    let corners = [(left.0, right.0), (left.0, right.1), (left.1, right.0), (left.1, right.1)];
    let products = corners.map(|(first, second)| first.saturating_mul(second).clamp(-UNBOUNDED, UNBOUNDED));
    products.into_iter().fold((UNBOUNDED, -UNBOUNDED), |(min, max), product| (min.min(product), max.max(product)))
}

impl<'s> KnownFacts<'s> {
    pub fn new(symbols: &'s SymbolTable) -> Self {
        Self { symbols, intervals: BTreeMap::new(), relations: Vec::new(), iterator_bounds: Vec::new() }
    }

    /// Returns a copy for use inside loops whose backedge-taken counts are at most `iterator_bounds`, outermost first.
    pub fn with_iterator_bounds(&self, iterator_bounds: Vec<Option<u64>>) -> Self {
        Self { iterator_bounds, ..self.clone() }
    }

    /// Records that `symbol` lies within `bounds`.
    pub fn restrict(&mut self, symbol: SymbolId, bounds: Interval) {
        let known = self.get_symbol_interval(symbol);
        self.intervals.insert(symbol, (known.0.max(bounds.0), known.1.min(bounds.1)));
    }

    pub fn add_fact(&mut self, condition: &Condition) {
        for part in condition.conjuncts() {
            match as_symbol_bound(part) {
                Some((symbol, bounds)) => self.restrict(symbol, bounds),
                None if self.relations.contains(part) => {}
                None => self.relations.push(part.clone()),
            }
        }
    }

    pub fn get_interval(&self, expr: &AffineExpr) -> Interval {
        let constant = expr.constant().into();
        expr.terms().fold((constant, constant), |(min, max), (atom, coefficient)| {
            let (low, high) =
                multiply_intervals(self.get_atom_interval(atom), (coefficient.into(), coefficient.into()));
            let sum =
                |sum: i128, term: i128, bound: i128| if sum == bound || term == bound { bound } else { sum + term };
            (sum(min, low, -UNBOUNDED).max(-UNBOUNDED), sum(max, high, UNBOUNDED).min(UNBOUNDED))
        })
    }

    fn get_atom_interval(&self, atom: &Atom) -> Interval {
        let combine = |left, right, low: fn(i128, i128) -> i128, high: fn(i128, i128) -> i128| {
            let (left, right) = (self.get_interval(left), self.get_interval(right));
            (low(left.0, right.0), high(left.1, right.1))
        };
        match atom {
            Atom::Iterator(depth) => {
                (0, self.iterator_bounds.get(*depth).copied().flatten().map_or(UNBOUNDED, i128::from))
            }
            Atom::Parameter(symbol) => self.get_symbol_interval(*symbol),
            Atom::Floor(dividend, divisor) => {
                let divide =
                    |bound: i128| if bound.abs() == UNBOUNDED { bound } else { bound.div_euclid((*divisor).into()) };
                let (min, max) = self.get_interval(dividend);
                (divide(min), divide(max))
            }
            Atom::Min(left, right) => combine(left, right, i128::min, i128::min),
            Atom::Max(left, right) => combine(left, right, i128::max, i128::max),
            Atom::Select(_, left, right) => combine(left, right, i128::min, i128::max),
        }
    }

    fn get_symbol_interval(&self, symbol: SymbolId) -> Interval {
        let info = self.symbols.get(symbol);
        let intrinsic = match &info.kind {
            SymbolKind::Constant(bits) if info.ty.bits() <= 64 => {
                (info.ty.sign_extend(*bits), info.ty.sign_extend(*bits))
            }
            SymbolKind::Product(factors) => {
                factors.iter().map(|factor| self.get_atom_interval(factor)).fold((1, 1), multiply_intervals)
            }
            SymbolKind::Apply(Op::Cast(Cast::ZExt), operands) => (0, 2 * signed_interval(operands[0].0.bits()).1 + 1),
            SymbolKind::Named(expr) if let [(Atom::Select(..), 1)] = expr.terms().collect::<Vec<_>>()[..] => {
                self.get_interval(expr)
            }
            _ => signed_interval(info.ty.bits()),
        };
        self.intervals.get(&symbol).map_or(intrinsic, |known| (known.0.max(intrinsic.0), known.1.min(intrinsic.1)))
    }

    /// Folds each comparison in `condition` that intervals decide, or a fact with the same coefficients.
    pub fn simplify(&self, condition: &Condition) -> Condition {
        map_comparisons(condition, &mut |comparison| {
            self.decide_comparison(comparison).map_or_else(|| comparison.clone(), Into::into)
        })
    }

    fn decide_comparison(&self, comparison: &Condition) -> Option<bool> {
        let (Condition::AtLeastZero(expr) | Condition::Zero(expr)) = comparison else { return None };
        let (mut min, mut max) = self.get_interval(expr);
        let drop_constant = |expr: &AffineExpr| expr.clone() - expr.constant();
        for fact in &self.relations {
            match fact {
                Condition::AtLeastZero(known) if drop_constant(known) == drop_constant(expr) => {
                    min = min.max(i128::from(expr.constant()) - i128::from(known.constant()));
                }
                Condition::AtLeastZero(known) if -drop_constant(known) == drop_constant(expr) => {
                    max = max.min(i128::from(expr.constant()) + i128::from(known.constant()));
                }
                _ => {}
            }
        }
        match comparison {
            _ if max < 0 => Some(false),
            Condition::AtLeastZero(_) => (min >= 0).then_some(true),
            _ if min > 0 => Some(false),
            _ => (min == 0 && max == 0).then_some(true),
        }
    }

    /// Returns the facts about the parameters of `conditions`.
    pub fn get_context<'c>(&self, conditions: impl IntoIterator<Item = &'c Condition>) -> Condition {
        self.build_context(&ParameterSpace::from_conditions(conditions))
    }

    /// Returns the convex facts with small constants about the parameters of `space`. Later stages use only these.
    fn build_context(&self, space: &ParameterSpace) -> Condition {
        let is_small = |bound: i128| bound.abs() <= COEFFICIENT_LIMIT.into();
        let bounds = space.parameters().iter().flat_map(|&symbol| {
            let (min, max) = self.get_symbol_interval(symbol);
            let lower = is_small(min).then(|| AffineExpr::parameter(symbol).at_least(min as i64));
            lower.into_iter().chain(is_small(max).then(|| AffineExpr::parameter(symbol).at_most(max as i64)))
        });
        let is_usable = |fact: &&Condition| {
            let (Condition::AtLeastZero(expr) | Condition::Zero(expr)) = fact else { return false };
            expr.is_affine()
                && is_small(expr.constant().into())
                && fact.symbols().iter().all(|symbol| space.parameters().contains(symbol))
        };
        Condition::all(bounds.chain(self.relations.iter().filter(is_usable).cloned()))
    }

    /// Returns `{ [i] : condition }` and `{ [i] : known and the facts and i >= 0 }`, both with `depth` dimensions.
    pub fn build_sets(&self, depth: usize, condition: &Condition, known: &Condition) -> (Set, Set) {
        let space = ParameterSpace::from_conditions([condition, known]);
        let lower_bounds = (0..depth).map(|depth| AffineExpr::iterator(depth).at_least(0));
        let known = Condition::all(lower_bounds.chain([known.clone(), self.build_context(&space)]));
        (space.build_set(depth, condition), space.build_set(depth, &known))
    }

    /// Returns true if no vector of `depth` non-negative iterators satisfies `condition`.
    pub fn refutes(&self, depth: usize, condition: &Condition) -> Result<bool> {
        let condition = self.simplify(condition);
        if let Some(is_true) = condition.as_constant() {
            return Ok(!is_true);
        }
        self.build_sets(depth, &Condition::TRUE, &condition).1.is_empty()
    }

    /// Returns true if `known` and the facts imply `claim`.
    pub fn proves(&self, depth: usize, known: &Condition, claim: &Condition) -> Result<bool> {
        let claim = self.simplify(claim);
        if claim.conjuncts().iter().all(|part| known.conjuncts().contains(part)) {
            return Ok(true);
        }
        self.refutes(depth, &known.clone().and(!claim))
    }

    /// Returns true if `left` and `right` are equal throughout `domain`, which has `depth` iterators.
    pub fn proves_equal(&self, depth: usize, domain: &Condition, left: &AffineExpr, right: &AffineExpr) -> bool {
        let is_zero = |expr: &AffineExpr| self.proves(depth, domain, &expr.clone().equals(0)) == Ok(true);
        // isl cannot represent a product with an iterator, but it is zero if `domain` is the first iteration.
        let drop_zero_iterator = |difference: AffineExpr, depth: usize| {
            let is_first = !self.symbols.is_affine(&difference)
                && domain.uses_iterator(depth)
                && is_zero(&AffineExpr::iterator(depth));
            if is_first { self.symbols.substitute_iterator(&difference, depth, &0.into()) } else { Some(difference) }
        };
        let difference =
            subtract(left, right).and_then(|difference| (0..depth).try_fold(difference, drop_zero_iterator));
        difference.is_some_and(|difference| self.symbols.is_affine(&difference) && is_zero(&difference))
    }

    /// Returns a simple condition that equals `condition` wherever `known` holds.
    pub fn simplify_in_context(&self, depth: usize, condition: &Condition, known: &Condition) -> Result<Condition> {
        let condition = self.simplify(condition);
        if condition.as_constant().is_some() {
            return Ok(condition);
        }
        let (set, known) = self.build_sets(depth, &condition, known);
        let set = set.intersect(known.clone()).coalesce();
        if set.is_empty()? { Ok(Condition::FALSE) } else { Condition::from_set(&set.gist(known)) }
    }

    /// Returns `domain` without redundant constraints, and without the facts about parameters.
    pub fn simplify_domain(&self, depth: usize, domain: &Condition) -> Result<Condition> {
        let (set, known) = self.build_sets(depth, domain, &Condition::TRUE);
        let set = set.intersect(known.clone()).coalesce();
        if set.is_empty()? {
            return Ok(Condition::FALSE);
        }
        Condition::from_set(&set.gist_params(known.params()).coalesce().remove_redundancies())
    }

    /// Returns the condition on parameters under which some iteration satisfies `condition`.
    pub fn project_onto_parameters(&self, depth: usize, condition: &Condition) -> Result<Condition> {
        let (set, known) = self.build_sets(depth, condition, &Condition::TRUE);
        let set = set.intersect(known.clone()).params().coalesce();
        if set.is_empty()? { Ok(Condition::FALSE) } else { Condition::from_set(&set.gist(known.params())) }
    }

    pub fn are_contradictory(&self) -> Result<bool> {
        let is_empty = |&symbol: &SymbolId| self.get_symbol_interval(symbol).0 > self.get_symbol_interval(symbol).1;
        let is_small = |fact: &&Condition| {
            let (Condition::AtLeastZero(expr) | Condition::Zero(expr)) = fact else { return false };
            expr.constant().abs() <= COEFFICIENT_LIMIT
        };
        Ok(self.intervals.keys().any(is_empty)
            || self.relations.contains(&Condition::FALSE)
            || self
                .build_sets(0, &Condition::TRUE, &Condition::all(self.relations.iter().filter(is_small).cloned()))
                .1
                .is_empty()?)
    }

    /// Returns true if every value of `expr` lies in the signed range of `ty`.
    pub fn fits(&self, expr: &AffineExpr, ty: Scalar) -> bool {
        let ((min, max), (low, high)) = (self.get_interval(expr), signed_interval(ty.bits()));
        low <= min && max <= high && min > -UNBOUNDED
    }
}

/// Returns the symbol and its interval, if `condition` bounds one symbol by a constant.
fn as_symbol_bound(condition: &Condition) -> Option<(SymbolId, Interval)> {
    let (Condition::AtLeastZero(expr) | Condition::Zero(expr)) = condition else { return None };
    let [(Atom::Parameter(symbol), coefficient @ (1 | -1))] = expr.terms().collect::<Vec<_>>()[..] else { return None };
    let bound = i128::from(-expr.constant() * coefficient);
    let interval = match condition {
        Condition::Zero(_) => (bound, bound),
        _ if coefficient > 0 => (bound, UNBOUNDED),
        _ => (-UNBOUNDED, bound),
    };
    Some((*symbol, interval))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isl;

    #[test]
    fn intervals_and_relations_decide_comparisons() {
        let symbols = SymbolTable::new(Scalar::POINTER);
        let [rows, columns] = [0, 1].map(|index| symbols.intern_test_input(index));
        let mut facts = KnownFacts::new(&symbols);
        assert!(!facts.fits(&rows, Scalar::Int(8)));
        facts.add_fact(&Condition::all([rows.clone().at_least(1), rows.clone().at_most(100)]));
        facts.add_fact(&columns.clone().at_least(rows.clone() + 2));
        assert!(facts.fits(&rows, Scalar::Int(8)) && !facts.fits(&(rows.clone() * 2), Scalar::Int(8)));
        assert_eq!(facts.simplify(&rows.clone().equals(0)), Condition::FALSE);
        assert!(facts.simplify(&columns.clone().at_least(rows.clone())).is_true());
        assert_eq!(facts.simplify(&columns.at_least(rows + 3)).as_constant(), None);
    }

    #[test]
    fn a_product_with_an_iterator_is_zero_only_in_the_first_iteration() {
        let (symbols, iterator) = (SymbolTable::new(Scalar::POINTER), AffineExpr::iterator(0));
        let offset = symbols.multiply(&iterator, &symbols.intern_test_input(0)).unwrap();
        let is_zero_up_to = |last: i64| {
            let domain = iterator.clone().at_most(last);
            KnownFacts::new(&symbols).proves_equal(1, &domain, &offset, &0.into())
        };
        assert_eq!(isl::with_session(|| [0, 1].map(is_zero_up_to)), [true, false]);
    }
}
