//! Evaluates comparisons, logical operations and overflow checks to conditions.

use std::cmp::Ordering;

use crate::base::op::{Binary, Cast, Compare};
use crate::base::{Op, Scalar};
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::PointId;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::facts::signed_interval;
use crate::lift::scev::predicated::{PredicatedCondition, PredicatedExpr, is_within};
use crate::lift::scev::symbols::{SymbolTable, add, is_non_negative, is_zero, subtract};
use crate::llvm::{IrType, IrValue, ValueKind};
use crate::scop::{AffineExpr, Condition};

/// Returns the condition that the `i1` instruction `value` computes from its operands at `point`.
pub fn evaluate_logical(evaluator: &mut Evaluator, value: IrValue, point: PointId) -> Option<PredicatedCondition> {
    let RegionContext { code, symbols, .. } = evaluator.context;
    let operands = &code[value].operands;
    let (op, flags) = match &code[value].kind {
        &ValueKind::Overflows { operation, signed } => {
            return evaluate_overflow_check(evaluator, operation, signed, operands, point);
        }
        ValueKind::Apply(op, flags) if operands.iter().all(|&operand| code[operand].ty.integer_bits().is_some()) => {
            (op, flags)
        }
        _ => return None,
    };
    match op {
        Op::Compare(compare, _) => {
            return evaluate_comparison(evaluator, *compare, flags.as_signed, [operands[0], operands[1]], point);
        }
        Op::Cast(Cast::Trunc) => {
            let PredicatedExpr { expr, precondition, .. } = evaluator.evaluate_value(operands[0], point);
            return symbols
                .is_affine(&expr)
                .then(|| PredicatedCondition { condition: expr.modulo(2).equals(1), precondition });
        }
        _ if operands.iter().any(|&operand| code[operand].ty != IrType::Scalar(Scalar::BOOL)) => return None,
        _ => {}
    }
    let evaluated: Vec<_> = operands.iter().map(|&operand| evaluator.evaluate_condition(operand, point)).collect();
    let operand = |index: usize| evaluated[index].condition.clone();
    let condition = match op {
        Op::Binary(Binary::And, _) => operand(0).and(operand(1)),
        Op::Binary(Binary::Or, _) => operand(0).or(operand(1)),
        Op::Binary(Binary::Xor, _) => operand(0).and(!operand(1)).or((!operand(0)).and(operand(1))),
        Op::Select(_) if operand(1).is_true() => operand(0).or(operand(2)),
        Op::Select(_) if operand(2).is_true() => (!operand(0)).or(operand(1)),
        Op::Select(_) => operand(0).and(operand(1)).or((!operand(0)).and(operand(2))),
        Op::Freeze => operand(0),
        _ => return None,
    };
    Some(PredicatedCondition {
        condition,
        precondition: Condition::all(evaluated.into_iter().map(|operand| operand.precondition)),
    })
}

/// Returns false, under the precondition that `operation` does not overflow. Returns `None` if it depends on data.
fn evaluate_overflow_check(
    evaluator: &mut Evaluator,
    operation: Binary,
    is_signed: bool,
    operands: &[IrValue],
    point: PointId,
) -> Option<PredicatedCondition> {
    let symbols = evaluator.context.symbols;
    let left = evaluator.evaluate_exact(operands[0], is_signed, point)?;
    let right = evaluator.evaluate_exact(operands[1], is_signed, point)?;
    let result = match operation {
        Binary::Add => add(&left.expr, &right.expr),
        Binary::Sub => subtract(&left.expr, &right.expr),
        _ => symbols.multiply(&left.expr, &right.expr),
    };
    let result = result.filter(|result| !symbols.get_variance(result).depends_on_data)?;
    let (min, max) = signed_interval(evaluator.context.get_scalar_type(operands[0]).bits());
    let range_check = is_within(&result, if is_signed { (min, max) } else { (0, max - min) });
    Some(PredicatedCondition::from_operands(Condition::FALSE, [&left, &right]).add_precondition(range_check))
}

/// With `as_signed`, the operands have the same sign, so an unsigned `compare` is evaluated as a signed one.
fn evaluate_comparison(
    evaluator: &mut Evaluator,
    compare: Compare,
    as_signed: bool,
    [left, right]: [IrValue; 2],
    point: PointId,
) -> Option<PredicatedCondition> {
    let is_signed = as_signed || matches!(compare, Compare::Slt | Compare::Sgt | Compare::Sge | Compare::Sle);
    let evaluate_less = if is_signed { evaluate_signed_less } else { evaluate_unsigned_less };
    match compare {
        Compare::Slt | Compare::Ult => evaluate_less(evaluator, [left, right], point),
        Compare::Sgt | Compare::Ugt => evaluate_less(evaluator, [right, left], point),
        Compare::Sge | Compare::Uge => evaluate_less(evaluator, [left, right], point).map(PredicatedCondition::negate),
        Compare::Sle | Compare::Ule => evaluate_less(evaluator, [right, left], point).map(PredicatedCondition::negate),
        _ => {
            let ty = evaluator.context.get_scalar_type(left);
            let [left, right] = [left, right].map(|operand| evaluator.evaluate_value(operand, point));
            let equality = build_equality(evaluator.context.symbols, &left, &right, ty)?;
            Some(if compare == Compare::Eq { equality } else { equality.negate() })
        }
    }
}

/// Returns `left == right` in `ty`. Inexact operands add the precondition that they differ by less than 2^width.
pub fn build_equality(
    symbols: &SymbolTable,
    left: &PredicatedExpr,
    right: &PredicatedExpr,
    ty: Scalar,
) -> Option<PredicatedCondition> {
    let mut difference = subtract(&left.expr, &right.expr)?;
    if left.is_exact && right.is_exact {
        return Some(PredicatedCondition::from_operands(is_zero(difference), [left, right]));
    }
    let max_difference = 2 * signed_interval(ty.bits()).1 + 1;
    if ty.bits() < 8 {
        let wrapped = symbols.is_affine(&difference).then(|| difference.modulo(max_difference as i64 + 1))?;
        return Some(PredicatedCondition::from_operands(wrapped.equals(0), [left, right]));
    }
    // An iterator that moves away from a constant reaches it after the signed wrap, as in `i != UINT_MAX`.
    let (variable_part, sign) = (difference.clone() - difference.constant(), difference.constant().signum());
    if ty.bits() <= 32 && (0..32).any(|depth| variable_part == AffineExpr::iterator(depth) * sign) {
        difference = difference - (sign << ty.bits());
    }
    let range_check = is_within(&difference, (-max_difference, max_difference));
    Some(PredicatedCondition::from_operands(is_zero(difference), [left, right]).add_precondition(range_check))
}

/// Returns `value < 0` for `a | b` or `a & b`, which is LLVM's form of `a < 0 || b < 0` and `a < 0 && b < 0`.
fn evaluate_sign_bit(evaluator: &mut Evaluator, value: IrValue, point: PointId) -> Option<PredicatedCondition> {
    let code = evaluator.context.code;
    let combine = match code[value].kind {
        ValueKind::Apply(Op::Binary(Binary::Or, _), flags) if !flags.disjoint => Condition::or,
        ValueKind::Apply(Op::Binary(Binary::And, _), _) => Condition::and,
        _ => return None,
    };
    if !evaluator.context.is_transparent(value) || code.as_integer(code[value].operands[1]).is_some() {
        return None;
    }
    let [left, right] = [0, 1].map(|index| evaluator.evaluate_signed(code[value].operands[index], point));
    let condition = combine(left.expr.clone().at_most(-1), right.expr.clone().at_most(-1));
    Some(PredicatedCondition::from_operands(condition, [&left, &right]))
}

fn evaluate_signed_less(
    evaluator: &mut Evaluator,
    [left, right]: [IrValue; 2],
    point: PointId,
) -> Option<PredicatedCondition> {
    let code = evaluator.context.code;
    let sign_check = match (code.as_integer(left), code.as_integer(right)) {
        (_, Some(0)) => evaluate_sign_bit(evaluator, left, point),
        (Some(-1), _) => evaluate_sign_bit(evaluator, right, point).map(PredicatedCondition::negate),
        _ => None,
    };
    sign_check.or_else(|| {
        let [left, right] = [left, right].map(|operand| evaluator.evaluate_signed(operand, point));
        Some(PredicatedCondition::from_operands(
            is_non_negative(subtract(&right.expr, &left.expr)? - 1),
            [&left, &right],
        ))
    })
}

/// Requires the less variant operand to be non-negative. The other may be negative, as in `(unsigned) x < width`.
fn evaluate_unsigned_less(
    evaluator: &mut Evaluator,
    operands: [IrValue; 2],
    point: PointId,
) -> Option<PredicatedCondition> {
    let [left, right] = operands.map(|operand| evaluator.evaluate_signed(operand, point));
    let is_less = is_non_negative(subtract(&right.expr, &left.expr)? - 1);
    let [is_left_non_negative, is_right_non_negative] =
        [&left, &right].map(|operand| is_non_negative(operand.expr.clone()));
    let rank_invariance = |expr: &AffineExpr| {
        let variance = evaluator.context.symbols.get_variance(expr);
        (expr.as_constant().is_some(), variance.is_invariant(), variance.depends_on_data)
    };
    let (condition, precondition) = match rank_invariance(&left.expr).cmp(&rank_invariance(&right.expr)) {
        _ if is_left_non_negative == Condition::FALSE => (is_less.and(!is_right_non_negative), Condition::TRUE),
        _ if is_right_non_negative == Condition::FALSE => (is_less.or(is_left_non_negative), Condition::TRUE),
        Ordering::Less => (is_less.and(is_left_non_negative), is_right_non_negative),
        Ordering::Greater => (is_less.or(!is_right_non_negative), is_left_non_negative),
        Ordering::Equal => (is_less, is_left_non_negative.and(is_right_non_negative)),
    };
    Some(PredicatedCondition::from_operands(condition, [&left, &right]).add_precondition(precondition))
}
