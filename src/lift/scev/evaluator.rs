//! The entry points of the evaluator, and its memoization. The rules for each kind of instruction are in `operations`,
//! `arithmetic`, `conditions`, `phis` and `loads`, which call back into this module for operands.
//!
//! A value that no rule matches is a symbol of its own, so every value has an expression.

use crate::lift::LiftError;
use crate::lift::assumptions::state::{Assumptions, Obligation};
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::{LinearCfg, PointId};
use crate::lift::scev::conditions::evaluate_logical;
use crate::lift::scev::facts::signed_interval;
use crate::lift::scev::operations::evaluate_definition;
use crate::lift::scev::predicated::{MAX_WRAPPING_BITS, PredicatedCondition, PredicatedExpr, is_within};
use crate::lift::scev::symbols::{SymbolId, SymbolicExpr, as_symbol, is_non_negative, map_exprs};
use crate::lift::scev::value_table::ValueTable;
use crate::llvm::{IrType, IrValue, ValueKind};
use crate::scop::{AffineExpr, AssumptionKind, Condition};

/// Operands beyond this depth are opaque.
const MAX_EVALUATION_DEPTH: usize = 48;
/// A live-in whose expression has more terms is a parameter of its own, which keeps isl's sets small.
const MAX_LIVE_IN_TERMS: usize = 4;
/// A value whose precondition has more atoms is opaque.
const MAX_PRECONDITION_ATOMS: usize = 64;
/// An `i1` whose condition and precondition have more atoms is opaque.
const MAX_CONDITION_ATOMS: usize = 160;

/// A short-lived borrow of all that an evaluation reads and changes. An evaluation may speculate on sizes, hoist loads
/// and add refinements, all through `assumptions`. It never changes the CFG.
pub struct Evaluator<'e, 'a> {
    pub context: RegionContext<'e>,
    pub cfg: &'e LinearCfg,
    pub values: &'e mut ValueTable,
    pub assumptions: &'e mut Assumptions<'a>,
    /// Within [`Self::evaluate_speculatively`], the values that it has added to `values`.
    speculative_values: Option<Vec<IrValue>>,
    depth: usize,
}

impl<'e, 'a> Evaluator<'e, 'a> {
    pub fn new(
        context: RegionContext<'e>,
        cfg: &'e LinearCfg,
        values: &'e mut ValueTable,
        assumptions: &'e mut Assumptions<'a>,
    ) -> Self {
        Self { context, cfg, values, assumptions, speculative_values: None, depth: 0 }
    }

    /// Returns the expression that `value` has at `point`, which may follow the loops that define `value`.
    pub fn evaluate_value(&mut self, value: IrValue, point: PointId) -> PredicatedExpr {
        let evaluated = self.evaluate_at_definition(value);
        let Some(definition) =
            self.get_defining_point(value).filter(|&definition| !self.cfg.encloses(definition, point))
        else {
            return evaluated;
        };
        let get_exit_value =
            |expr: &AffineExpr| self.cfg.evaluate_at_exit(self.context.symbols, expr, definition, point);
        match get_exit_value(&evaluated.expr).zip(map_exprs(&evaluated.precondition, &get_exit_value)) {
            Some((expr, precondition)) => PredicatedExpr { expr, precondition, ..evaluated },
            None => self.build_opaque_expr(value),
        }
    }

    fn evaluate_at_definition(&mut self, value: IrValue) -> PredicatedExpr {
        if let Some(cached) = self.values.exprs.get(&value) {
            return cached.clone();
        }
        let point = self.get_evaluation_point(value);
        let evaluated = self
            .recurse(|evaluator| evaluate_definition(evaluator, value, point))
            .filter(|evaluated| is_worth_keeping(self.context, value, evaluated))
            .unwrap_or_else(|| self.build_opaque_expr(value));
        self.values.exprs.insert(value, evaluated.clone());
        self.record_if_speculative(value);
        evaluated
    }

    /// Returns the condition under which the `i1` `value` is true at `point`.
    pub fn evaluate_condition(&mut self, value: IrValue, point: PointId) -> PredicatedCondition {
        let (context, cfg, definition) = (self.context, self.cfg, self.get_evaluation_point(value));
        if !self.values.conditions.contains_key(&value) {
            let evaluated = (context.is_transparent(value))
                .then(|| self.recurse(|evaluator| evaluate_logical(evaluator, value, definition)))
                .flatten()
                .filter(|evaluated| evaluated.condition.size() + evaluated.precondition.size() <= MAX_CONDITION_ATOMS);
            self.values.conditions.insert(value, evaluated);
            self.record_if_speculative(value);
        }
        let get_exit_value =
            |condition| map_exprs(condition, &|expr| cfg.evaluate_at_exit(context.symbols, expr, definition, point));
        if let Some(cached) = &self.values.conditions[&value]
            && let Some(condition) = get_exit_value(&cached.condition)
            && let Some(precondition) = get_exit_value(&cached.precondition)
        {
            return PredicatedCondition { condition, precondition };
        }
        let integer = match context.code[value].kind {
            ValueKind::Apply(..) => self.build_opaque_expr(value),
            _ => self.evaluate_signed(value, point),
        };
        PredicatedCondition { condition: integer.expr.at_most(-1), precondition: integer.precondition }
    }

    /// Calls `evaluate` one level deeper. Returns `None` at [`MAX_EVALUATION_DEPTH`].
    fn recurse<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = if self.depth < MAX_EVALUATION_DEPTH { evaluate(self) } else { None };
        self.depth -= 1;
        result
    }

    /// Returns an exact expression for `value`, read as signed.
    pub fn evaluate_signed(&mut self, value: IrValue, point: PointId) -> PredicatedExpr {
        let (symbols, ty) = (self.context.symbols, self.context.get_scalar_type(value));
        let evaluated = self.evaluate_value(value, point);
        if evaluated.is_exact
            || self.assumptions.facts.fits(&evaluated.expr, ty)
            || self.is_speculative_induction(&evaluated.expr)
        {
            return PredicatedExpr { is_exact: true, ..evaluated };
        }
        if symbols.get_variance(&evaluated.expr).depends_on_data {
            return self.build_opaque_expr(value);
        }
        let interval = signed_interval(ty.bits());
        if ty.bits() <= MAX_WRAPPING_BITS && symbols.is_small_affine(&evaluated.expr) {
            let bias = -interval.0 as i64;
            return PredicatedExpr {
                expr: (evaluated.expr + bias).modulo(2 * bias) - bias,
                is_exact: true,
                ..evaluated
            };
        }
        let range_check = is_within(&evaluated.expr, interval);
        evaluated.assume_exact(range_check)
    }

    /// Returns an expression for `value`, read as unsigned, that is exact in any wider type.
    pub fn evaluate_unsigned(&mut self, value: IrValue, point: PointId) -> Option<PredicatedExpr> {
        let (evaluated, bits) = (self.evaluate_value(value, point), self.context.get_scalar_type(value).bits());
        if bits < 62
            && let Some(constant) = evaluated.expr.as_constant()
        {
            return Some(PredicatedExpr { expr: constant.rem_euclid(1 << bits).into(), is_exact: true, ..evaluated });
        }
        if bits <= MAX_WRAPPING_BITS {
            let expr =
                self.context.symbols.is_small_affine(&evaluated.expr).then(|| evaluated.expr.modulo(1 << bits))?;
            return Some(PredicatedExpr { expr, is_exact: true, ..evaluated });
        }
        if self.is_speculative_induction(&evaluated.expr) {
            return Some(PredicatedExpr { is_exact: true, ..evaluated });
        }
        // A narrow parameter often has its sign bit set, so an assumption would often fail.
        if bits <= 16 && as_symbol(&evaluated.expr).is_some() {
            return None;
        }
        let range_check = if evaluated.is_exact {
            is_non_negative(evaluated.expr.clone())
        } else {
            is_within(&evaluated.expr, (0, 2 * signed_interval(bits).1 + 1))
        };
        Some(evaluated.assume_exact(range_check))
    }

    /// Calls [`Self::evaluate_signed`] or [`Self::evaluate_unsigned`].
    pub fn evaluate_exact(&mut self, value: IrValue, is_signed: bool, point: PointId) -> Option<PredicatedExpr> {
        if is_signed { Some(self.evaluate_signed(value, point)) } else { self.evaluate_unsigned(value, point) }
    }

    /// Predicts the expression of `value`, whose block may not be linearized yet. The instructions of the region that
    /// this visits are neither cached nor hoisted.
    pub fn evaluate_speculatively(&mut self, value: IrValue, point: PointId) -> PredicatedExpr {
        self.speculative_values = Some(Vec::new());
        let evaluated = self.evaluate_value(value, point);
        for value in self.speculative_values.take().into_iter().flatten() {
            if self.context.is_defined_in_region(value) {
                self.values.exprs.remove(&value);
                self.values.conditions.remove(&value);
            }
        }
        evaluated
    }

    fn record_if_speculative(&mut self, value: IrValue) {
        if let Some(values) = &mut self.speculative_values {
            values.push(value);
        }
    }

    /// Returns true within [`Self::evaluate_speculatively`].
    pub fn is_speculative(&self) -> bool {
        self.speculative_values.is_some()
    }

    /// Returns true if the evaluation is speculative, and the only data in `expr` is a PHI of the current block.
    /// The range of that PHI is checked once it has an expression.
    pub fn is_speculative_induction(&self, expr: &impl SymbolicExpr) -> bool {
        let is_current_phi = |value: IrValue| {
            let definition = &self.context.code[value];
            definition.block == Some(self.cfg.points[self.cfg.get_current_point()].block)
                && matches!(definition.kind, ValueKind::Phi(_))
        };
        self.is_speculative()
            && matches!(self.context.symbols.list_data_values(expr)[..], [value] if is_current_phi(value))
    }

    /// Returns the point of the region's instruction `value`, if its block has been linearized.
    pub fn get_defining_point(&self, value: IrValue) -> Option<PointId> {
        self.context.find_defining_point(self.cfg, value)
    }

    /// Returns the point at which the operands of `value` are evaluated: the region's entry for a live-in, and the
    /// current point for an instruction that has not been linearized yet.
    fn get_evaluation_point(&self, value: IrValue) -> PointId {
        let is_live_in = !self.context.is_defined_in_region(value);
        self.get_defining_point(value).unwrap_or(if is_live_in { PointId(0) } else { self.cfg.get_current_point() })
    }

    /// Returns the symbol of `value` itself, as data or as a live-in.
    pub fn build_opaque_expr(&mut self, value: IrValue) -> PredicatedExpr {
        let data = self.context.get_data_symbol(value);
        PredicatedExpr::exact(data.unwrap_or_else(|| self.resolve_symbol(self.context.get_entry_symbol(value))))
    }

    /// Returns the definition of `symbol`, which the guard must then check, or else `symbol` itself.
    pub fn resolve_symbol(&mut self, symbol: SymbolId) -> AffineExpr {
        self.assumptions.refinements.resolve_symbol(self.context.symbols, symbol)
    }

    /// Calls [`Assumptions::speculate_condition`].
    pub fn speculate_condition(&mut self, condition: &Condition, preferred: Option<bool>) -> Condition {
        self.assumptions.speculate_condition(self.cfg, condition, preferred)
    }

    /// Records that `condition` must hold whenever `point` executes. `diagnostic` is reported if no run-time check can
    /// prove it.
    pub fn require_condition(
        &mut self,
        kind: AssumptionKind,
        point: PointId,
        condition: &Condition,
        diagnostic: Option<&LiftError>,
    ) {
        let branch_conditions = self.values.list_branch_conditions(self.context, self.cfg, point);
        let obligation = Obligation { kind, point, condition: condition.clone(), diagnostic: diagnostic.cloned() };
        self.assumptions.require_condition(self.cfg, &branch_conditions, obligation);
    }
}

/// Returns true if `evaluated` describes `value` better than an opaque symbol would.
fn is_worth_keeping(context: RegionContext, value: IrValue, evaluated: &PredicatedExpr) -> bool {
    let is_short = evaluated.expr.is_affine() && evaluated.expr.terms().count() <= MAX_LIVE_IN_TERMS;
    let is_address = context.code[value].ty == IrType::Scalar(context.symbols.pointer);
    evaluated.precondition.size() <= MAX_PRECONDITION_ATOMS
        && !context.symbols.get_variance(&evaluated.precondition).depends_on_data
        && (is_short || is_address || context.is_defined_in_region(value))
}
