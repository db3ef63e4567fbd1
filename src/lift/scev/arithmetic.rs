//! Evaluates sums, products, quotients, remainders, masks, minima and maxima.

use crate::base::op::Binary;
use crate::lift::control::linear_cfg::PointId;
use crate::lift::idioms::{c, fortran};
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::predicated::{MAX_WRAPPING_BITS, PredicatedExpr, is_within, wrap_coefficients};
use crate::lift::scev::symbols::{MAX_DIVISOR, add, as_symbol, coefficient_gcd, is_non_negative, scale, subtract};
use crate::llvm::{IrValue, PoisonFlags};
use crate::scop::{AffineExpr, Condition};

pub fn evaluate_binary(
    evaluator: &mut Evaluator,
    binary: Binary,
    flags: PoisonFlags,
    [left, right]: [IrValue; 2],
    point: PointId,
) -> Option<PredicatedExpr> {
    let (symbols, constant) = (evaluator.context.symbols, evaluator.context.get_small_constant(right));
    let shift_factor = constant.filter(|amount| (0..60).contains(amount)).map(|amount| 1 << amount);
    let is_negative = matches!(binary, Binary::SDiv | Binary::SRem) && constant.is_some_and(i64::is_negative);
    let divisor = constant.and_then(|divisor| if is_negative { divisor.checked_neg() } else { Some(divisor) });
    let divisor = divisor.filter(|divisor| (1..=MAX_DIVISOR).contains(divisor));
    match binary {
        Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax => {
            return evaluate_min_max(evaluator, binary, [left, right], point);
        }
        Binary::AShr | Binary::LShr => {
            return evaluate_division(evaluator, binary, flags.exact, left, shift_factor?, point);
        }
        Binary::SDiv | Binary::UDiv => {
            let quotient = evaluate_division(evaluator, binary, flags.exact, left, divisor?, point)?;
            return Some(if is_negative { PredicatedExpr { expr: -quotient.expr, ..quotient } } else { quotient });
        }
        Binary::SRem | Binary::URem if constant.is_none() => {
            return evaluate_periodic_index(evaluator, [left, right], point);
        }
        Binary::SRem | Binary::URem => {
            let division = if binary == Binary::SRem { Binary::SDiv } else { Binary::UDiv };
            let quotient = evaluate_division(evaluator, division, false, left, divisor?, point)?;
            let dividend = evaluator.evaluate_exact(left, binary == Binary::SRem, point)?;
            let remainder = subtract(&dividend.expr, &scale(&quotient.expr, divisor?)?)?;
            return Some(dividend.combine(&quotient, remainder, true));
        }
        Binary::And => return evaluate_mask(evaluator, left, constant?, point),
        _ => {}
    }
    let [left, right] = [left, right].map(|operand| evaluator.evaluate_value(operand, point));
    let affects_low_bit_only = constant == Some(1) && symbols.is_small_affine(&left.expr);
    let expr = match binary {
        Binary::Add => add(&left.expr, &right.expr)?,
        Binary::Or if flags.disjoint => add(&left.expr, &right.expr)?,
        Binary::Sub => subtract(&left.expr, &right.expr)?,
        Binary::Xor if constant == Some(-1) => -left.expr.clone() - 1,
        Binary::Xor if affects_low_bit_only => left.expr.clone() + 1 - left.expr.clone().modulo(2) * 2,
        Binary::Or if affects_low_bit_only => left.expr.clone() + 1 - left.expr.clone().modulo(2),
        Binary::Shl => {
            evaluator.values.record_multiplier(symbols, &left.expr, &shift_factor?.into());
            scale(&left.expr, shift_factor?)?
        }
        Binary::Mul => {
            evaluator.values.record_multiplier(symbols, &left.expr, &right.expr);
            evaluator.values.record_multiplier(symbols, &right.expr, &left.expr);
            symbols.multiply(&left.expr, &right.expr)?
        }
        _ => return None,
    };
    Some(left.combine(&right, expr, flags.no_signed_wrap || matches!(binary, Binary::Or | Binary::Xor)))
}

/// Evaluates a remainder such as `(i + 1) % n`, under the precondition that the dividend is in `0..2 * n`.
fn evaluate_periodic_index(
    evaluator: &mut Evaluator,
    operands: [IrValue; 2],
    point: PointId,
) -> Option<PredicatedExpr> {
    let symbols = evaluator.context.symbols;
    let [dividend, divisor] = operands.map(|operand| evaluator.evaluate_signed(operand, point));
    let (index, period) = (dividend.expr.clone(), divisor.expr.clone());
    let is_shifted = index.terms().all(|(_, coefficient)| coefficient.abs() == 1)
        && index.terms().count() + usize::from(index.constant() != 0) > 1;
    if !is_shifted
        || symbols.is_invariant(&index)
        || !symbols.is_small_affine(&index)
        || !symbols.is_invariant(&period)
        || !symbols.is_small_affine(&period)
    {
        return None;
    }
    let expr =
        AffineExpr::select(index.clone().at_least(period.clone()), index.clone() - period.clone(), index.clone());
    let remainder = dividend.combine(&divisor, expr, true);
    let precondition = Condition::all([
        remainder.precondition,
        is_non_negative(index.clone()),
        is_non_negative(period * 2 - index - 1),
    ]);
    Some(PredicatedExpr { precondition, ..remainder })
}

/// Evaluates `value & mask`, if the set bits of `mask` are contiguous.
fn evaluate_mask(evaluator: &mut Evaluator, value: IrValue, mask: i64, point: PointId) -> Option<PredicatedExpr> {
    let (symbols, operand) = (evaluator.context.symbols, evaluator.evaluate_value(value, point));
    let start_bit = mask.trailing_zeros();
    let end_bit = start_bit + (mask >> start_bit.min(63)).trailing_ones();
    let is_supported = start_bit <= 16 && (end_bit >= 62 || mask >> end_bit == 0) && (mask <= 0 || end_bit <= 60);
    if !is_supported || c::is_packed_struct(evaluator, value, point) {
        return None;
    }
    let truncated = match end_bit {
        _ if start_bit == 0 && end_bit > MAX_WRAPPING_BITS && evaluator.is_speculative_induction(&operand.expr) => {
            PredicatedExpr { is_exact: true, ..operand }
        }
        _ if mask < 0 => (end_bit == 64 + start_bit).then_some(operand)?,
        ..=MAX_WRAPPING_BITS => {
            let expr = symbols.is_small_affine(&operand.expr).then(|| operand.expr.modulo(1 << end_bit))?;
            PredicatedExpr { expr, is_exact: true, ..operand }
        }
        _ if end_bit <= 16 && as_symbol(&operand.expr).is_some() => return None,
        _ => {
            let expr = wrap_coefficients(&operand.expr, end_bit);
            let range_check = is_within(&expr, (0, (1 << end_bit) - 1));
            operand.with_expr(expr).assume_exact(range_check)
        }
    };
    let alignment = 1 << start_bit;
    let can_round = coefficient_gcd(&truncated.expr) % alignment == 0 || symbols.is_small_affine(&truncated.expr);
    let aligned = can_round.then(|| truncated.expr.clone().floor(alignment) * alignment)?;
    Some(truncated.with_expr(aligned))
}

/// Evaluates the division or right shift `binary` of `dividend` by the positive `divisor`.
fn evaluate_division(
    evaluator: &mut Evaluator,
    binary: Binary,
    has_exact_flag: bool,
    dividend: IrValue,
    divisor: i64,
    point: PointId,
) -> Option<PredicatedExpr> {
    let (symbols, cfg) = (evaluator.context.symbols, evaluator.cfg);
    let dividend = evaluator.evaluate_exact(dividend, matches!(binary, Binary::AShr | Binary::SDiv), point)?;
    let expr = evaluator.assumptions.refinements.resolve_expr(symbols, &dividend.expr)?;
    if divisor == 1 || symbols.get_variance(&expr).depends_on_data {
        return None;
    }
    let is_stride_shift =
        !evaluator.is_speculative() && fortran::is_descriptor_stride_shift(symbols, binary, &expr, divisor);
    if (has_exact_flag || is_stride_shift)
        && let Some(quotient) = evaluator.assumptions.refinements.divide_exactly(symbols, &expr, divisor)
    {
        return Some(dividend.with_expr(quotient));
    }
    let is_divisible = coefficient_gcd(&expr) % divisor == 0 && expr.constant() % divisor == 0;
    if !is_divisible && !symbols.is_small_affine(&expr) {
        return None;
    }
    let (domain, is_not_negative) = (&cfg.points[point].path_condition.domain, expr.clone().at_least(0));
    let rounds_down = is_divisible
        || binary != Binary::SDiv
        || evaluator.speculate_condition(&is_non_negative(expr.clone()), None).is_true()
        || evaluator.assumptions.facts.proves(cfg.depth(point), domain, &is_not_negative) == Ok(true);
    let floor = expr.clone().floor(divisor);
    Some(dividend.with_expr(if rounds_down {
        floor
    } else {
        AffineExpr::select(is_not_negative, floor, expr.ceiling(divisor))
    }))
}

fn evaluate_min_max(
    evaluator: &mut Evaluator,
    binary: Binary,
    [left, right]: [IrValue; 2],
    point: PointId,
) -> Option<PredicatedExpr> {
    let symbols = evaluator.context.symbols;
    let (is_signed, is_max) =
        (matches!(binary, Binary::SMin | Binary::SMax), matches!(binary, Binary::SMax | Binary::UMax));
    let left = evaluator.evaluate_exact(left, is_signed, point)?;
    let right = evaluator.evaluate_exact(right, is_signed, point)?;
    if !symbols.is_small_affine(&left.expr) || !symbols.is_small_affine(&right.expr) {
        return None;
    }
    let mut is_left_greater =
        evaluator.assumptions.facts.simplify(&is_non_negative(left.expr.clone() - right.expr.clone()));
    if right.expr.as_constant().is_some() {
        is_left_greater = evaluator.speculate_condition(&is_left_greater, Some(true));
    }
    let expr = match is_left_greater.as_constant() {
        Some(is_left_greater) if is_left_greater == is_max => left.expr.clone(),
        Some(_) => right.expr.clone(),
        None if is_max => left.expr.clone().max_with(right.expr.clone()),
        None => left.expr.clone().min_with(right.expr.clone()),
    };
    Some(PredicatedExpr { is_exact: is_signed, ..left.combine(&right, expr, true) })
}
