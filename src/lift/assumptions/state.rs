//! The assumptions of one lifting attempt: known facts, proof obligations, speculations and hoisted instructions.

use std::collections::BTreeSet;

use crate::base::Op;
use crate::lift::LiftError;
use crate::lift::assumptions::growth::GrowthDirections;
use crate::lift::assumptions::refinement::Refinements;
use crate::lift::assumptions::speculation::predict_comparison;
use crate::lift::control::linear_cfg::{LinearCfg, PointId};
use crate::lift::scev::facts::KnownFacts;
use crate::lift::scev::predicated::PredicatedCondition;
use crate::lift::scev::symbols::{
    SymbolId, SymbolKind, SymbolTable, SymbolicExpr, is_non_negative, map_comparisons, subtract,
};
use crate::llvm::IrValue;
use crate::scop::{AffineExpr, AssumptionKind, Condition};

/// A condition that must hold whenever `point` executes.
#[derive(Clone)]
pub struct Obligation {
    pub kind: AssumptionKind,
    pub point: PointId,
    pub condition: Condition,
    /// The error to report if no run-time check can prove `condition`. `None` selects a generic one.
    pub diagnostic: Option<LiftError>,
}

impl Obligation {
    pub fn new(kind: AssumptionKind, point: PointId, condition: Condition) -> Self {
        Self { kind, point, condition, diagnostic: None }
    }
}

/// A load or call of the region that the guard could execute instead.
pub struct Hoist {
    pub symbol: SymbolId,
    pub value: IrValue,
    pub point: PointId,
    /// The number of obligations that precede `value`.
    pub obligation_count: usize,
    /// If those obligations hold, the original executes `value` in the first iteration of each enclosing loop.
    pub is_certain: bool,
    /// `symbol` equals `value` in every iteration, and not only in the first.
    pub replaces: bool,
}

pub struct Assumptions<'a> {
    symbols: &'a SymbolTable,
    /// The only part that outlives the attempt.
    pub refinements: &'a mut Refinements,
    /// The invariant conditions among `obligations`.
    pub facts: KnownFacts<'a>,
    /// In program order.
    pub obligations: Vec<Obligation>,
    pub hoists: Vec<Hoist>,
    /// The speculated conditions that have not been validated yet.
    speculations: Vec<Condition>,
    may_speculate: bool,
}

impl<'a> Assumptions<'a> {
    /// Starts an attempt that assumes nothing but `refinements`.
    pub fn new(symbols: &'a SymbolTable, refinements: &'a mut Refinements) -> Self {
        refinements.begin_attempt();
        Self {
            symbols,
            refinements,
            facts: KnownFacts::new(symbols),
            obligations: Vec::new(),
            hoists: Vec::new(),
            speculations: Vec::new(),
            may_speculate: true,
        }
    }

    /// Records the conjuncts of `obligation` that are not known to hold, and adds the invariant ones to the facts.
    /// `branch_conditions` are non-affine conditions that hold at the obligation's point.
    pub fn require_condition(
        &mut self,
        cfg: &LinearCfg,
        branch_conditions: &[PredicatedCondition],
        obligation: Obligation,
    ) {
        let (point, domain) = (obligation.point, &cfg.points[obligation.point].path_condition.domain);
        for conjunct in self.facts.simplify(&obligation.condition).conjuncts() {
            let mut condition = conjunct.clone();
            if let Some((residual, precondition)) = subtract_branch_condition(self.symbols, conjunct, branch_conditions)
            {
                for part in precondition.conjuncts() {
                    self.record_obligation(cfg, Obligation::new(AssumptionKind::NoWrap, point, part.clone()));
                }
                condition = residual;
            }
            if self.symbols.is_invariant(&condition) && condition != Condition::FALSE {
                if !domain.is_true() && self.facts.proves(cfg.depth(point), domain, &condition) == Ok(true) {
                    continue;
                }
                self.facts.add_fact(&condition);
            }
            let diagnostic = obligation.diagnostic.clone();
            self.record_obligation(cfg, Obligation { condition, diagnostic, ..obligation });
        }
    }

    /// Appends `obligation`, unless an earlier one has the same condition at a dominating, enclosing point.
    pub fn record_obligation(&mut self, cfg: &LinearCfg, obligation: Obligation) {
        let subsumes = |earlier: &Obligation| {
            earlier.condition == obligation.condition
                && cfg.dominates(earlier.point, obligation.point)
                && cfg.encloses(earlier.point, obligation.point)
        };
        if !self.obligations.iter().any(subsumes) {
            self.obligations.push(obligation);
        }
    }

    /// Replaces each invariant comparison in `condition` by its result for large parameters, and assumes that result.
    /// `preferred` is the result for a comparison of one parameter with another.
    pub fn speculate_condition(
        &mut self,
        cfg: &LinearCfg,
        condition: &Condition,
        preferred: Option<bool>,
    ) -> Condition {
        map_comparisons(condition, &mut |comparison| {
            let comparison = self.facts.simplify(comparison);
            match predict_comparison(self.symbols, &comparison, preferred) {
                Some((result, assumed)) if self.may_speculate && !self.refinements.is_rejected(&assumed) => {
                    self.facts.add_fact(&assumed);
                    self.record_obligation(cfg, Obligation::new(AssumptionKind::MainPath, PointId(0), assumed.clone()));
                    self.speculations.push(assumed);
                    result.into()
                }
                _ => comparison,
            }
        })
    }

    /// Makes [`Self::speculate_condition`] only simplify from now on.
    pub fn disable_speculation(&mut self) {
        self.may_speculate = false;
    }

    pub fn count_speculations(&self) -> usize {
        self.speculations.len()
    }

    /// Rejects all speculations but the first `kept_count`.
    pub fn reject_speculations(&mut self, kept_count: usize) {
        for condition in self.speculations.split_off(kept_count) {
            self.refinements.reject_speculation(condition);
        }
    }

    /// Rejects each speculation that does not become true as the trip counts grow.
    pub fn validate_speculations(&mut self, growth: &GrowthDirections) {
        self.speculations.retain(|condition| !condition.disjuncts().iter().any(|part| growth.holds_when_large(part)));
        self.reject_speculations(0);
    }

    /// Returns the hoisted loads and calls on which `symbols` depend, transitively.
    pub fn collect_hoisted_inputs(&self, symbols: impl IntoIterator<Item = SymbolId>) -> BTreeSet<SymbolId> {
        let (mut worklist, mut visited, mut inputs) = (Vec::from_iter(symbols), BTreeSet::new(), BTreeSet::new());
        while let Some(symbol) = worklist.pop() {
            let kind = &self.symbols.get(symbol).kind;
            let is_hoisted = self.hoists.iter().any(|hoist| hoist.symbol == symbol);
            let is_live_in = !is_hoisted && self.refinements.available_loads.contains_key(&symbol);
            match kind {
                _ if !visited.insert(symbol) => {}
                SymbolKind::Loaded(_) if is_live_in => {}
                SymbolKind::Loaded(expr) | SymbolKind::Named(expr) => worklist.extend(expr.symbols()),
                SymbolKind::Apply(_, operands) => worklist.extend(operands.iter().flat_map(|(_, expr)| expr.symbols())),
                SymbolKind::Product(_) => worklist.extend(self.symbols.factor_symbols(&AffineExpr::parameter(symbol))),
                _ => {}
            }
            let is_load = matches!(kind, SymbolKind::Loaded(_)) && !is_live_in;
            if is_hoisted || is_load || matches!(kind, SymbolKind::Apply(Op::Call { .. }, _)) {
                inputs.insert(symbol);
            }
        }
        inputs
    }
}

/// Returns a condition with fewer products that implies `condition` under one of `branch_conditions`, and the
/// precondition of that one. Under `t >= k * step`, `row >= 0` implies `row + t - k * step >= 0`.
fn subtract_branch_condition<'c>(
    symbols: &SymbolTable,
    condition: &Condition,
    branch_conditions: &'c [PredicatedCondition],
) -> Option<(Condition, &'c Condition)> {
    let Condition::AtLeastZero(expr) = condition else { return None };
    let count_products = |expr: &AffineExpr| {
        expr.terms().filter(|(atom, _)| !symbols.is_affine(&AffineExpr::from((*atom).clone()))).count()
    };
    branch_conditions.iter().find_map(|branch| {
        let mut residuals = branch.condition.list_inequalities().into_iter().filter_map(|slack| subtract(expr, &slack));
        let residual = residuals.find(|residual| count_products(residual) < count_products(expr))?;
        Some((is_non_negative(residual), &branch.precondition))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Scalar;
    use crate::lift::control::linear_cfg::PathCondition;
    use crate::llvm::BlockId;

    #[test]
    fn a_speculation_that_bounds_no_loop_is_not_repeated_in_the_next_attempt() {
        let (symbols, mut refinements, mut cfg) =
            (SymbolTable::new(Scalar::POINTER), Refinements::default(), LinearCfg::default());
        cfg.add_point(BlockId(0), &[], PathCondition::ALWAYS, &[]);
        let [size, mode] = [0, 1].map(|index| symbols.intern_test_input(index));
        let (is_size_positive, is_mode_positive) = (size.clone().at_least(1), mode.at_least(1));

        let mut first = Assumptions::new(&symbols, &mut refinements);
        assert!(first.speculate_condition(&cfg, &is_size_positive, None).is_true());
        assert!(first.speculate_condition(&cfg, &is_mode_positive, None).is_true());
        assert_eq!(first.obligations.len(), 2);
        first.validate_speculations(&GrowthDirections::from_counts(&symbols, [&(size - 1)]));
        assert!(refinements.needs_retry());

        let mut second = Assumptions::new(&symbols, &mut refinements);
        assert!(second.speculate_condition(&cfg, &is_size_positive, None).is_true());
        assert_eq!(second.speculate_condition(&cfg, &is_mode_positive, None), is_mode_positive);
        assert!(!refinements.needs_retry());
    }
}
