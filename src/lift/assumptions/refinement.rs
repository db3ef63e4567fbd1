//! The facts that one lifting attempt passes to the next.
//!
//! An attempt speculates that loads are invariant, that sizes are large and that header PHIs are induction variables.
//! If a speculation fails, or a parameter has a simpler form, it records a refinement and the region is lifted again.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::lift::scev::predicated::PredicatedExpr;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolTable, subtract};
use crate::llvm::IrValue;
use crate::scop::{AffineExpr, AssumptionKind, Atom, Condition};

#[derive(Default)]
pub struct Refinements {
    /// Loads before the region whose values are still in memory at its entry. A new entry needs no retry.
    pub available_loads: BTreeMap<SymbolId, IrValue>,
    /// Each symbol is replaced by its expression, and the guard checks that they are equal.
    definitions: BTreeMap<SymbolId, (AffineExpr, AssumptionKind)>,
    /// The keys of `definitions` that the current attempt has substituted.
    used_definitions: BTreeSet<SymbolId>,
    /// Loads that the region may overwrite, or that cannot be hoisted.
    variant_loads: BTreeSet<SymbolId>,
    /// Tables of containers that are assumed to have equal lengths.
    uniform_tables: BTreeSet<SymbolId>,
    /// Speculated conditions that do not concern trip counts.
    rejected_speculations: BTreeSet<Condition>,
    /// For a header PHI, the step that was found after its loop was linearized, or `None` if it is no induction.
    steps: BTreeMap<IrValue, Option<PredicatedExpr>>,
    has_changed: bool,
}

impl Refinements {
    pub fn begin_attempt(&mut self) {
        self.has_changed = false;
        self.used_definitions.clear();
    }

    /// Returns true if the current attempt has added a refinement, which invalidates its result.
    pub fn needs_retry(&self) -> bool {
        self.has_changed
    }

    pub fn mark_variant(&mut self, symbol: SymbolId) {
        self.has_changed |= self.variant_loads.insert(symbol);
    }

    pub fn is_variant(&self, symbol: SymbolId) -> bool {
        self.variant_loads.contains(&symbol)
    }

    pub fn mark_uniform(&mut self, table: SymbolId) {
        self.has_changed |= self.uniform_tables.insert(table);
    }

    pub fn is_uniform(&self, table: SymbolId) -> bool {
        self.uniform_tables.contains(&table)
    }

    pub fn reject_speculation(&mut self, condition: Condition) {
        self.has_changed |= self.rejected_speculations.insert(condition);
    }

    pub fn is_rejected(&self, condition: &Condition) -> bool {
        self.rejected_speculations.contains(condition)
    }

    /// Records the step of `phi`. `None` means that `phi` is no induction variable.
    pub fn set_step(&mut self, phi: IrValue, step: Option<PredicatedExpr>) {
        self.has_changed = true;
        self.steps.insert(phi, step);
    }

    /// Returns the last argument of [`Self::set_step`] for `phi`, if there was a call.
    pub fn get_step(&self, phi: IrValue) -> Option<&Option<PredicatedExpr>> {
        self.steps.get(&phi)
    }

    /// Defines `symbol` as `expr`, unless it has a definition.
    pub fn define(&mut self, symbol: SymbolId, expr: AffineExpr, kind: AssumptionKind) {
        self.has_changed |= !self.definitions.contains_key(&symbol);
        self.definitions.entry(symbol).or_insert((expr, kind));
    }

    /// Returns `symbol - expr`, which the guard must check to be zero, for each definition that the attempt has used.
    pub fn list_used_definitions(&self) -> impl Iterator<Item = (AffineExpr, AssumptionKind)> {
        self.used_definitions.iter().map(|symbol| {
            let (expr, kind) = &self.definitions[symbol];
            (AffineExpr::parameter(*symbol) - expr.clone(), *kind)
        })
    }

    /// Returns the definition of `symbol` and marks it as used, or else returns `symbol` itself.
    pub fn resolve_symbol(&mut self, symbols: &SymbolTable, symbol: SymbolId) -> AffineExpr {
        let parameter = AffineExpr::parameter(symbol);
        if self.definitions.contains_key(&symbol) {
            self.resolve_expr(symbols, &parameter).unwrap_or(parameter)
        } else {
            parameter
        }
    }

    /// Substitutes the definitions into `expr`, and marks them as used. Returns `None` if the result is too large.
    pub fn resolve_expr(&mut self, symbols: &SymbolTable, expr: &AffineExpr) -> Option<AffineExpr> {
        let used = RefCell::default();
        let resolved = self.substitute_definitions(symbols, expr, &used);
        self.used_definitions.extend(used.into_inner());
        resolved
    }

    fn substitute_definitions(
        &self,
        symbols: &SymbolTable,
        expr: &AffineExpr,
        used: &RefCell<Vec<SymbolId>>,
    ) -> Option<AffineExpr> {
        symbols.replace(expr, &|atom| {
            let Atom::Parameter(symbol) = atom else { return None };
            let definition = self.substitute_definitions(symbols, &self.definitions.get(symbol)?.0, used)?;
            used.borrow_mut().push(*symbol);
            Some(definition)
        })
    }

    /// Returns `dividend / divisor`, and defines parameters as multiples so that there is no remainder: `end` becomes
    /// `begin + 8 * length`.
    pub fn divide_exactly(&mut self, symbols: &SymbolTable, dividend: &AffineExpr, divisor: i64) -> Option<AffineExpr> {
        let mut dividend = self.resolve_expr(symbols, dividend)?;
        for _ in 0..=dividend.terms().count() {
            let indivisible: Vec<_> = dividend.terms().filter(|(_, coefficient)| coefficient % divisor != 0).collect();
            if indivisible.is_empty() {
                return (dividend.constant() % divisor == 0).then(|| dividend.floor(divisor));
            }
            let sum: AffineExpr =
                indivisible.iter().map(|&(atom, coefficient)| AffineExpr::from(atom.clone()) * coefficient).sum();
            let multiple = match symbols.factors(indivisible[0].0).as_slice() {
                _ if symbols.is_invariant(&sum) => sum + dividend.constant().rem_euclid(divisor),
                [Atom::Iterator(_), stride @ Atom::Parameter(_)] => stride.clone().into(),
                _ => return None,
            };
            self.define_multiple(symbols, &multiple, divisor)?;
            dividend = self.resolve_expr(symbols, &dividend)?;
        }
        None
    }

    /// Defines one symbol of `multiple` so that `multiple` is divisible by `divisor`. Returns `None` if none is free.
    pub fn define_multiple(&mut self, symbols: &SymbolTable, multiple: &AffineExpr, divisor: i64) -> Option<()> {
        let is_free = |symbol| matches!(symbols.get(symbol).kind, SymbolKind::Input(_) | SymbolKind::Loaded(_));
        let symbol = multiple.terms().find_map(|term| match term {
            (&Atom::Parameter(symbol), 1) if multiple.is_affine() && is_free(symbol) => Some(symbol),
            _ => None,
        })?;
        let other_terms = subtract(multiple, &AffineExpr::parameter(symbol))?;
        let quotient = symbols.intern_named(Atom::Floor(Box::new(multiple.clone()), divisor).into());
        (!symbols.factor_symbols(&other_terms).contains(&symbol))
            .then(|| self.define(symbol, quotient * divisor - other_terms, AssumptionKind::UnitStride))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Scalar;

    #[test]
    fn only_a_new_refinement_needs_a_retry() {
        let (mut refinements, load) = (Refinements::default(), crate::scop::InvariantId(0));
        refinements.mark_variant(load);
        assert!(refinements.needs_retry());
        refinements.begin_attempt();
        refinements.mark_variant(load);
        assert!(refinements.is_variant(load) && !refinements.needs_retry());
    }

    #[test]
    fn an_exact_division_defines_the_dividend_as_a_multiple() {
        let (symbols, mut refinements) = (SymbolTable::new(Scalar::POINTER), Refinements::default());
        let byte_count = symbols.intern_test_input(0) - symbols.intern_test_input(1);
        let length = refinements.divide_exactly(&symbols, &byte_count, 8).unwrap();
        assert!(refinements.needs_retry());

        refinements.begin_attempt();
        assert_eq!(refinements.list_used_definitions().count(), 0);
        assert_eq!(refinements.resolve_expr(&symbols, &byte_count), Some(length.clone() * 8));
        let checks: Vec<_> = refinements.list_used_definitions().collect();
        assert_eq!(checks, [(byte_count - length * 8, AssumptionKind::UnitStride)]);
        assert!(!refinements.needs_retry());
    }
}
