//! Evaluates invariant loads to symbols, and records the loads and calls that the guard may hoist.

use crate::lift::assumptions::state::Hoist;
use crate::lift::control::linear_cfg::PointId;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::symbols::{SymbolId, SymbolKind};
use crate::llvm::{IrType, IrValue};

/// Returns the symbol for `load` if its address is invariant, unless the region is known to overwrite it.
/// Records a hoist for a load of the region, and the availability of a load that precedes it.
pub fn evaluate_invariant_load(evaluator: &mut Evaluator, load: IrValue, point: PointId) -> Option<SymbolId> {
    let context = evaluator.context;
    let IrType::Scalar(ty) = context.code[load].ty else { return None };
    let address = evaluator.evaluate_value(context.code[load].operands[0], point);
    if !context.symbols.is_invariant(&address.expr) {
        return None;
    }
    let symbol = context.symbols.intern_invariant(SymbolKind::Loaded(address.expr), ty);
    if context.is_defined_in_region(load) {
        return try_hoist(evaluator, symbol, load, point, true).then_some(symbol);
    }
    let is_available = evaluator.assumptions.facts.simplify(&address.precondition).is_true()
        && context.region.is_load_available(context.function, load);
    if is_available {
        evaluator.assumptions.refinements.available_loads.entry(symbol).or_insert(load);
        evaluator.values.earlier_loads.insert(load, symbol);
    }
    is_available.then_some(symbol)
}

/// Returns true if the guard can compute `symbol` for the load or call `value` at `point`, and records that hoist.
/// See [`Hoist::replaces`] for `replaces`.
pub fn try_hoist(evaluator: &mut Evaluator, symbol: SymbolId, value: IrValue, point: PointId, replaces: bool) -> bool {
    let assumptions = &*evaluator.assumptions;
    // A load that the original certainly executes elsewhere is safe under any predicate.
    let is_redundant = assumptions.refinements.available_loads.contains_key(&symbol)
        || assumptions.hoists.iter().find(|hoist| hoist.symbol == symbol).is_some_and(|first| first.is_certain);
    let is_predicated = evaluator.cfg.is_predicated(point);
    if (is_predicated && !is_redundant) || assumptions.refinements.is_variant(symbol) {
        return false;
    }
    if !evaluator.is_speculative()
        && evaluator.get_defining_point(value).is_some()
        && assumptions.hoists.iter().all(|hoist| hoist.value != value)
    {
        let is_certain = !is_predicated && runs_in_first_iteration(evaluator, point);
        let obligation_count = assumptions.obligations.len();
        evaluator.assumptions.hoists.push(Hoist { symbol, value, point, obligation_count, is_certain, replaces });
    }
    true
}

/// Returns true if the domain of `point` contains the first iteration of each enclosing loop.
fn runs_in_first_iteration(evaluator: &Evaluator, point: PointId) -> bool {
    let (domain, depth) = (&evaluator.cfg.points[point].path_condition.domain, evaluator.cfg.depth(point));
    let condition = evaluator.context.symbols.evaluate_at_first_iteration(domain, depth);
    condition.is_some_and(|condition| evaluator.assumptions.facts.simplify(&condition).is_true())
}
