//! Dispatches on the kind of a value, and evaluates constants, addresses, casts, selects and invariant operations.

use crate::base::op::Cast;
use crate::base::{Op, Scalar};
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::PointId;
use crate::lift::idioms::{c, containers, fortran, rust};
use crate::lift::region::legality::translate_call;
use crate::lift::scev::arithmetic::evaluate_binary;
use crate::lift::scev::conditions::evaluate_logical;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::loads::{evaluate_invariant_load, try_hoist};
use crate::lift::scev::phis::evaluate_phi;
use crate::lift::scev::predicated::{PredicatedExpr, wrap_coefficients};
use crate::lift::scev::symbols::{
    MAX_LITERAL, SymbolKind, SymbolTable, add, is_condition_within_limits, scale, subtract,
};
use crate::llvm::{IrValue, PoisonFlags, ValueKind};
use crate::scop::{AffineExpr, Condition};

/// Returns the expression of `value` in terms of its operands at `point`, or `None` if `value` is opaque.
pub fn evaluate_definition(evaluator: &mut Evaluator, value: IrValue, point: PointId) -> Option<PredicatedExpr> {
    let context = evaluator.context;
    let definition = &context.code[value];
    definition.ty.integer_bits()?;
    let has_integer_operands =
        definition.operands.iter().all(|&operand| context.code[operand].ty.integer_bits().is_some());
    match &definition.kind {
        ValueKind::Constant(lanes) => Some(PredicatedExpr::exact(evaluate_constant(context, value, lanes[0]))),
        ValueKind::Undefined => None,
        _ if !context.is_transparent(value) || !has_integer_operands => None,
        ValueKind::Address { offset, scales } => {
            evaluate_address(evaluator, &definition.operands, *offset, scales, point)
        }
        ValueKind::Load => match evaluate_invariant_load(evaluator, value, point) {
            Some(symbol) => Some(PredicatedExpr::exact(evaluator.resolve_symbol(symbol))),
            None => containers::evaluate_uniform_row(evaluator, value, point),
        },
        ValueKind::Phi(_) => evaluate_phi(evaluator, value),
        ValueKind::Apply(op, flags) => evaluate_operation(evaluator, value, op, *flags, point)
            .or_else(|| evaluate_invariant_operation(evaluator, value, op.clone(), point)),
        ValueKind::Call(call) if !call.accesses_memory && !evaluator.cfg.is_predicated(point) => {
            evaluate_invariant_operation(evaluator, value, translate_call(call, definition.ty).ok()?, point)
        }
        _ => None,
    }
}

/// Returns the constant `value` as a literal, or as a symbol with `bits` if it is too large.
fn evaluate_constant(context: RegionContext, value: IrValue, bits: u128) -> AffineExpr {
    match context.get_small_constant(value) {
        Some(constant) if constant.unsigned_abs() <= MAX_LITERAL => constant.into(),
        _ => AffineExpr::parameter(
            context.symbols.intern_invariant(SymbolKind::Constant(bits), context.get_scalar_type(value)),
        ),
    }
}

/// Returns `operands[0] + offset`, plus each further operand times its entry in `scales`.
fn evaluate_address(
    evaluator: &mut Evaluator,
    operands: &[IrValue],
    offset: i64,
    scales: &[i64],
    point: PointId,
) -> Option<PredicatedExpr> {
    let base = evaluator.evaluate_value(operands[0], point);
    let mut sum = base.combine(&base, add(&base.expr, &scale(&1.into(), offset)?)?, false);
    for (&operand, &factor) in operands[1..].iter().zip(scales) {
        // Indices are sign-extended to 64 bits, whatever the width of a pointer.
        let is_extended = evaluator.context.get_scalar_type(operand).bits() < 64;
        let index = if is_extended {
            evaluator.evaluate_signed(operand, point)
        } else {
            evaluator.evaluate_value(operand, point)
        };
        evaluator.values.record_multiplier(evaluator.context.symbols, &index.expr, &factor.into());
        sum = sum.combine(&index, add(&sum.expr, &scale(&index.expr, factor)?)?, false);
    }
    Some(sum)
}

fn evaluate_operation(
    evaluator: &mut Evaluator,
    value: IrValue,
    op: &Op,
    flags: PoisonFlags,
    point: PointId,
) -> Option<PredicatedExpr> {
    let context = evaluator.context;
    let (symbols, operands, ty) = (context.symbols, &context.code[value].operands, context.get_scalar_type(value));
    if ty == Scalar::BOOL {
        let logical =
            evaluate_logical(evaluator, value, point).filter(|logical| symbols.is_affine(&logical.condition))?;
        let condition = fortran::fold_empty_extent_check(evaluator, value, logical.condition);
        let expr = AffineExpr::select(condition, (-1).into(), 0.into());
        return Some(PredicatedExpr { expr, is_exact: true, precondition: logical.precondition });
    }
    if let Some(step) = rust::evaluate_inclusive_range_step(evaluator, op, operands, point) {
        return Some(step);
    }
    match op {
        Op::Binary(binary, _) => evaluate_binary(evaluator, *binary, flags, [operands[0], operands[1]], point),
        Op::Cast(cast) => evaluate_cast(evaluator, *cast, flags, operands[0], ty, point),
        // The operand may be poison, so its flags do not make the result exact.
        Op::Freeze => Some(evaluator.evaluate_value(operands[0], point))
            .filter(|operand| !symbols.get_variance(&operand.expr).depends_on_data)
            .map(|operand| PredicatedExpr { is_exact: evaluator.assumptions.facts.fits(&operand.expr, ty), ..operand }),
        Op::Select(_) => evaluate_select(evaluator, operands, point),
        Op::Intrinsic(name, _) if name == "abs" => {
            let operand = Some(evaluator.evaluate_signed(operands[0], point))
                .filter(|operand| symbols.is_small_affine(&operand.expr))?;
            Some(PredicatedExpr { expr: operand.expr.clone().max_with(-operand.expr), is_exact: false, ..operand })
        }
        _ => None,
    }
}

fn evaluate_cast(
    evaluator: &mut Evaluator,
    cast: Cast,
    flags: PoisonFlags,
    operand: IrValue,
    result_type: Scalar,
    point: PointId,
) -> Option<PredicatedExpr> {
    let operand_type = evaluator.context.get_scalar_type(operand);
    match cast {
        Cast::SExt => Some(evaluator.evaluate_signed(operand, point)),
        Cast::ZExt if operand_type == Scalar::BOOL => {
            let signed = evaluator.evaluate_signed(operand, point);
            Some(PredicatedExpr { expr: -signed.expr, ..signed })
        }
        Cast::ZExt => evaluator.evaluate_exact(operand, flags.as_signed, point),
        Cast::Trunc if c::is_packed_struct(evaluator, operand, point) => None,
        Cast::Trunc | Cast::PtrToInt | Cast::IntToPtr | Cast::BitCast => {
            let (source, bits) = (evaluator.evaluate_value(operand, point), result_type.bits());
            let is_exact = source.is_exact && (flags.no_signed_wrap || bits == operand_type.bits());
            let expr = if is_exact { source.expr } else { wrap_coefficients(&source.expr, bits) };
            (bits <= operand_type.bits()).then_some(PredicatedExpr { expr, is_exact, ..source })
        }
        _ => None,
    }
}

fn evaluate_select(evaluator: &mut Evaluator, operands: &[IrValue], point: PointId) -> Option<PredicatedExpr> {
    let symbols = evaluator.context.symbols;
    let selector = evaluator.evaluate_condition(operands[0], point);
    let [if_true, if_false] = [operands[1], operands[2]].map(|operand| evaluator.evaluate_value(operand, point));
    let condition = evaluator.assumptions.facts.simplify(&selector.condition);
    let is_representable = symbols.is_affine(&condition)
        && is_condition_within_limits(&condition)
        && symbols.is_small_affine(&if_true.expr)
        && symbols.is_small_affine(&if_false.expr);
    if !is_representable {
        return None;
    }
    let expr = match_parity_select(symbols, &condition, [&if_true.expr, &if_false.expr])
        .unwrap_or_else(|| AffineExpr::select(condition, if_true.expr.clone(), if_false.expr.clone()));
    let selected = if_true.combine(&if_false, expr, true);
    Some(PredicatedExpr { precondition: selected.precondition.and(selector.precondition), ..selected })
}

/// Matches a select between two invariant buffers or offsets, whose `condition` is the parity of an iterator.
fn match_parity_select(symbols: &SymbolTable, condition: &Condition, operands: [&AffineExpr; 2]) -> Option<AffineExpr> {
    let depth = (0..32)
        .find(|&depth| condition.uses_iterator(depth))
        .filter(|_| operands.iter().all(|&operand| symbols.is_invariant(operand)))?;
    let select_for_parity = |parity: i64| {
        let is_true = condition.with_iterator(depth, &(AffineExpr::iterator(depth) * 2 + parity)).as_constant()?;
        Some(operands[usize::from(!is_true)].clone())
    };
    let (even, odd) = (select_for_parity(0)?, select_for_parity(1)?);
    if symbols.split_base(&even).is_some() {
        return Some(symbols.intern_rotating(depth, vec![even, odd]));
    }
    add(&even, &symbols.multiply(&subtract(&odd, &even)?, &AffineExpr::iterator(depth).modulo(2))?)
}

/// Returns a parameter for `value`, which applies `op` to invariants. A divisor is required to be positive.
fn evaluate_invariant_operation(
    evaluator: &mut Evaluator,
    value: IrValue,
    op: Op,
    point: PointId,
) -> Option<PredicatedExpr> {
    let context = evaluator.context;
    if !context.is_defined_in_region(value) {
        return None;
    }
    let (is_division, is_call) = (op.can_trap(), matches!(op, Op::Call { .. }));
    let (mut operands, mut precondition) = (Vec::new(), Condition::TRUE);
    for &operand in &context.code[value].operands {
        let is_divisor = is_division && !operands.is_empty();
        let evaluated = if is_divisor {
            evaluator.evaluate_signed(operand, point)
        } else {
            evaluator.evaluate_value(operand, point)
        };
        if !context.symbols.is_invariant(&evaluated.expr) || context.get_scalar_type(operand).bits() > 64 {
            return None;
        }
        precondition = precondition.and(evaluated.precondition);
        operands.push((context.get_scalar_type(operand), evaluated.expr));
    }
    if is_division {
        precondition = precondition.and(operands[1].1.clone().at_least(1));
    }
    let symbol = context.symbols.intern_invariant(SymbolKind::Apply(op, operands), context.get_scalar_type(value));
    if is_call && !try_hoist(evaluator, symbol, value, point, true) {
        return None;
    }
    Some(PredicatedExpr { expr: evaluator.resolve_symbol(symbol), is_exact: true, precondition })
}
