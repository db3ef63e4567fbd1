//! Idioms of clang: complex multiplication, and small structs that are passed in one integer.

use crate::base::Op;
use crate::base::op::{Binary, Compare};
use crate::lift::control::linear_cfg::PointId;
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::symbols::as_symbol;
use crate::llvm::{BlockId, Code, IrValue, ValueKind};

/// The library routines that recompute a complex product when the inline formula gives a NaN.
const COMPLEX_MULTIPLY_ROUTINES: [&str; 2] = ["__mulsc3", "__muldc3"];

/// Returns true if `block` is the slow path of a complex multiplication.
pub fn calls_complex_multiply(code: &Code, block: BlockId) -> bool {
    code.instructions(block).iter().any(|&value| {
        matches!(&code[value].kind, ValueKind::Call(call) if COMPLEX_MULTIPLY_ROUTINES.contains(&call.callee.as_str()))
    })
}

/// Returns `a`, `b`, `c` and `d` if `comparison` is `isnan(a * b + c * d)` or `isnan(a * b - c * d)`, which guards the
/// slow path of a complex multiplication.
pub fn match_complex_nan_check(linear: &LinearRegion, comparison: IrValue) -> Option<Vec<IrValue>> {
    let match_operands = |value: IrValue, is_expected: fn(&Op) -> bool| match &linear.code[value].kind {
        ValueKind::Apply(op, _) if is_expected(op) && linear.get_defining_point(value).is_some() => {
            Some(&linear.code[value].operands)
        }
        _ => None,
    };
    let compared = match_operands(comparison, |op| matches!(op, Op::Compare(Compare::FUno, _)))
        .filter(|compared| linear.code[compared[1]].kind == ValueKind::Constant(vec![0]))?;
    let products = match_operands(compared[0], |op| matches!(op, Op::Binary(Binary::FAdd | Binary::FSub, _)))?;
    let factors = products
        .iter()
        .map(|&product| match_operands(product, |op| matches!(op, Op::Binary(Binary::FMul, _))).cloned());
    Some(factors.collect::<Option<Vec<_>>>()?.concat())
}

/// Returns true if `value` is a symbol whose upper bytes are extracted separately, as for a struct that is passed by
/// value. Its low part is then a field, so it must not be assumed to equal the whole.
pub fn is_packed_struct(evaluator: &mut Evaluator, value: IrValue, point: PointId) -> bool {
    let code = evaluator.context.code;
    let extracts_upper_bytes = |&user: &IrValue| match &code[user].kind {
        ValueKind::Apply(Op::Binary(Binary::LShr | Binary::AShr, _), flags) if !flags.exact => {
            code.as_integer(code[user].operands[1]).is_some_and(|amount| amount >= 8)
        }
        _ => false,
    };
    code[value].users.iter().any(extracts_upper_bytes)
        && as_symbol(&evaluator.evaluate_value(value, point).expr).is_some()
}
