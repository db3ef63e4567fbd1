//! Classifies an expression of LLVM's `ScalarEvolution` and translates it into a [`PredicatedExpr`].

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::base::Scalar;
use crate::base::op::Binary;
use crate::lift::control::linear_cfg::PointId;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::facts::{KnownFacts, signed_interval};
use crate::lift::scev::predicated::{PredicatedExpr, is_within, wrap_coefficients};
use crate::lift::scev::symbols::{MAX_DIVISOR, MAX_LITERAL, SymbolKind, add, as_symbol, is_non_negative, subtract};
use crate::llvm::{IrValue, ScalarEvolution, Scev, ScevKind, ValueKind};
use crate::scop::AffineExpr;

/// How many transitive operands of the root value are searched for leaves.
const MAX_VISITED_VALUES: usize = 64;

/// How a valid expression varies. An operation has the greatest class of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Constant,
    /// Invariant in the region.
    Parameter,
    /// A function of the region's induction variables.
    Induction,
}

/// The class of an expression that has no translation.
#[derive(Clone, Copy, Debug)]
pub struct Invalid;

/// Translates the expressions that derive from one IR value.
pub struct Translator<'t, 'e, 'a> {
    evaluator: &'t mut Evaluator<'e, 'a>,
    point: PointId,
    /// The evaluator's facts, the domain of `point`, and the maximum counts of the loops around `point`.
    pub facts: KnownFacts<'a>,
    /// The expressions for which the evaluator answers, each with its value.
    leaves: Vec<(Rc<Scev>, IrValue)>,
}

impl<'t, 'e, 'a> Translator<'t, 'e, 'a> {
    /// Prepares to translate, at `point`, expressions over the transitive operands of `root`.
    pub fn new(evaluator: &'t mut Evaluator<'e, 'a>, scev: &ScalarEvolution, root: IrValue, point: PointId) -> Self {
        let leaves = collect_leaves(evaluator, scev, root, point);
        let program_point = &evaluator.cfg.points[point];
        let max_counts =
            program_point.loops.iter().map(|&id| scev.get_max_backedge_taken_count(evaluator.cfg.loops[id].source));
        let mut facts = evaluator.assumptions.facts.with_iterator_bounds(max_counts.collect());
        facts.add_fact(&program_point.path_condition.domain);
        Self { evaluator, point, facts, leaves }
    }

    /// Returns the class of `expression`, and a translation that equals it modulo 2^`expression.bits`.
    pub fn translate(&mut self, expression: &Rc<Scev>) -> Result<(Class, PredicatedExpr), Invalid> {
        if let Some(&(_, value)) = self.leaves.iter().find(|(leaf, _)| Rc::ptr_eq(leaf, expression)) {
            return self.evaluate_leaf(value);
        }
        let operands = expression.operands.iter().map(|operand| self.translate(operand));
        let (classes, operands): (Vec<_>, Vec<_>) = operands.collect::<Result<_, _>>()?;
        let (symbols, bits) = (self.evaluator.context.symbols, expression.bits);
        let operand_bits = expression.operands.first().map_or(0, |operand| operand.bits);
        let mut class = classes.iter().copied().max().unwrap_or(Class::Constant);
        let fold = |combine: &dyn Fn(&AffineExpr, &AffineExpr) -> Option<AffineExpr>| {
            operands[1..].iter().try_fold(operands[0].clone(), |left, right| {
                Some(left.combine(right, combine(&left.expr, &right.expr)?, expression.no_signed_wrap))
            })
        };
        let result = match (expression.kind, operands.as_slice()) {
            (ScevKind::Constant(value), []) if value.unsigned_abs() <= MAX_LITERAL => {
                Some(PredicatedExpr::exact(value.into()))
            }
            (ScevKind::Truncate, [operand]) => Some(PredicatedExpr {
                expr: wrap_coefficients(&operand.expr, bits),
                is_exact: false,
                ..operand.clone()
            }),
            (ScevKind::ZeroExtend, [operand]) => Some(self.read_unsigned(operand, operand_bits)),
            (ScevKind::SignExtend, [operand]) => Some(self.read_signed(operand, operand_bits)),
            (ScevKind::PtrToInt, [operand]) if bits == symbols.pointer.bits() => Some(operand.clone()),
            (ScevKind::Add, [_, ..]) => fold(&add),
            (ScevKind::Mul, [_, ..]) if classes.iter().filter(|&&class| class == Class::Induction).count() <= 1 => {
                fold(&|left, right| symbols.multiply(left, right))
            }
            (ScevKind::UDiv, [dividend, divisor]) if classes[1] == Class::Constant => {
                let dividend = self.read_unsigned(dividend, bits);
                let divisor = divisor.expr.as_constant().filter(|divisor| (2..=MAX_DIVISOR).contains(divisor));
                let divisor = divisor.filter(|_| self.evaluator.context.symbols.is_small_affine(&dividend.expr));
                divisor.map(|divisor| PredicatedExpr { expr: dividend.expr.floor(divisor), ..dividend })
            }
            (ScevKind::AddRec(source), [start, step]) if classes[1] != Class::Induction => {
                class = Class::Induction;
                let cfg = self.evaluator.cfg;
                let depth = cfg.points[self.point].loops.iter().position(|&id| cfg.loops[id].source == source);
                let offset = depth.and_then(|depth| symbols.multiply(&step.expr, &AffineExpr::iterator(depth)));
                let expr = offset.and_then(|offset| add(&start.expr, &offset));
                expr.map(|expr| start.combine(step, expr, expression.no_signed_wrap))
            }
            (ScevKind::MinMax(operation), [first, others @ ..]) => {
                others.iter().try_fold(first.clone(), |left, right| self.select_extremum(operation, &left, right, bits))
            }
            _ => None,
        };
        let result = result.ok_or(Invalid)?;
        Ok((
            class,
            PredicatedExpr {
                is_exact: result.is_exact || self.facts.fits(&result.expr, Scalar::Int(bits as u8)),
                ..result
            },
        ))
    }

    fn evaluate_leaf(&mut self, value: IrValue) -> Result<(Class, PredicatedExpr), Invalid> {
        let result = self.evaluator.evaluate_value(value, self.point);
        match self.evaluator.context.symbols.get_variance(&result.expr) {
            variance if variance.depends_on_data => Err(Invalid),
            _ if result.expr.as_constant().is_some() => Ok((Class::Constant, result)),
            variance if variance.is_invariant() => Ok((Class::Parameter, result)),
            _ => Ok((Class::Induction, result)),
        }
    }

    /// Adds the condition under which `operand`, of width `bits`, equals its value read as signed.
    fn read_signed(&self, operand: &PredicatedExpr, bits: u32) -> PredicatedExpr {
        let range_check = if operand.is_exact { true.into() } else { is_within(&operand.expr, signed_interval(bits)) };
        operand.clone().assume_exact(range_check)
    }

    /// Adds the condition under which `operand`, of width `bits`, equals its value read as unsigned.
    /// The result is exact in any wider type.
    pub fn read_unsigned(&self, operand: &PredicatedExpr, bits: u32) -> PredicatedExpr {
        let (expr, max) = (operand.expr.clone(), (1 << bits) - 1);
        let (expr, range_check) = match expr.as_constant() {
            Some(constant) if bits < 60 => (constant.rem_euclid(1 << bits).into(), true.into()),
            _ if operand.is_exact || self.facts.get_interval(&expr).1 <= max => (expr.clone(), is_non_negative(expr)),
            _ => (expr.clone(), is_within(&expr, (0, max))),
        };
        operand.clone().with_expr(expr).assume_exact(range_check)
    }

    /// Returns `None` for an undecided comparison of parameters, on which the evaluator can speculate.
    fn select_extremum(
        &self,
        operation: Binary,
        left: &PredicatedExpr,
        right: &PredicatedExpr,
        bits: u32,
    ) -> Option<PredicatedExpr> {
        let is_signed = matches!(operation, Binary::SMin | Binary::SMax);
        let is_max = matches!(operation, Binary::SMax | Binary::UMax);
        let [left, right] = [left, right]
            .map(|operand| if is_signed { self.read_signed(operand, bits) } else { self.read_unsigned(operand, bits) });
        let difference = subtract(&left.expr, &right.expr)?;
        let is_not_negative = |index: AffineExpr| self.facts.simplify(&is_non_negative(index)).is_true();
        let (first, second) = (left.expr.clone(), right.expr.clone());
        let expr = match difference {
            _ if is_not_negative(difference.clone()) => (if is_max { &first } else { &second }).clone(),
            _ if is_not_negative(-difference.clone()) => (if is_max { &second } else { &first }).clone(),
            _ if self.evaluator.context.symbols.is_invariant(&difference) => return None,
            _ if !self.evaluator.context.symbols.is_small_affine(&first)
                || !self.evaluator.context.symbols.is_small_affine(&second) =>
            {
                return None;
            }
            _ if is_max => first.max_with(second),
            _ => first.min_with(second),
        };
        Some(left.combine(&right, expr, is_signed))
    }
}

/// Returns the transitive operands of `root` that are live-ins, or that either analysis treats as a symbol.
///
/// LLVM looks through more instructions than the evaluator. The search stops where the evaluator does, so a translation
/// has the same parameters as the subscripts, and never names a value that the splice of another region hides.
fn collect_leaves(
    evaluator: &mut Evaluator,
    scev: &ScalarEvolution,
    root: IrValue,
    point: PointId,
) -> Vec<(Rc<Scev>, IrValue)> {
    let context = evaluator.context;
    let (mut leaves, mut visited, mut worklist) = (Vec::new(), BTreeSet::new(), vec![root]);
    while let Some(value) = worklist.pop().filter(|_| visited.len() < MAX_VISITED_VALUES) {
        let definition = &context.code[value];
        if context.code.as_integer(value).is_some() || !visited.insert(value) {
            continue;
        }
        let is_live_in = !context.is_defined_in_region(value);
        let mut has_operands = match definition.kind {
            ValueKind::Apply(..) | ValueKind::Address { .. } => context.is_transparent(value),
            ValueKind::Phi(_) => !is_live_in,
            _ => false,
        };
        if definition.ty.integer_bits() != Some(1) {
            let Some(expression) = scev.get_expression(value) else { continue };
            let is_available = if is_live_in {
                definition.block.is_none_or(|block| context.function.dominates(block, context.region.start()))
            } else {
                evaluator.get_defining_point(value).is_some()
            };
            if is_live_in && is_available {
                evaluator.evaluate_value(value, point);
            }
            let is_symbol = expression.kind == ScevKind::Unknown || is_parameter(evaluator, value);
            has_operands &= !is_symbol && (is_available || !is_live_in);
            leaves.extend((is_available && (is_live_in || is_symbol)).then_some((expression, value)));
        }
        worklist.extend(definition.operands.iter().filter(|_| has_operands));
    }
    leaves
}

/// Returns true if the evaluator has made `value` a parameter of its own, in place of an expression over its operands.
fn is_parameter(evaluator: &Evaluator, value: IrValue) -> bool {
    let input_symbol =
        evaluator.context.symbols.find(SymbolKind::Input(value), evaluator.context.get_scalar_type(value));
    let symbol = evaluator.values.exprs.get(&value).and_then(|result| as_symbol(&result.expr));
    input_symbol.is_some()
        || symbol.is_some_and(|symbol| matches!(evaluator.context.symbols.get(symbol).kind, SymbolKind::Apply(..)))
}
