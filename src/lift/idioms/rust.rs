//! Idioms of rustc and its standard library.

use crate::base::op::Cast;
use crate::base::{Op, Scalar};
use crate::lift::control::linear_cfg::PointId;
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::predicated::PredicatedExpr;
use crate::llvm::IrValue;

/// A loop over `a..=b` increments its variable only while that is less than `b`, with a `zext` or a `select` of the
/// comparison. If `op` on `operands` is one of these in a speculative evaluation, returns its value before `b`.
pub fn evaluate_inclusive_range_step(
    evaluator: &mut Evaluator,
    op: &Op,
    operands: &[IrValue],
    point: PointId,
) -> Option<PredicatedExpr> {
    if !evaluator.is_speculative()
        || !matches!(op, Op::Cast(Cast::ZExt) | Op::Select(_))
        || evaluator.context.get_scalar_type(operands[0]) != Scalar::BOOL
    {
        return None;
    }
    let comparison = evaluator.evaluate_condition(operands[0], point).condition;
    match op {
        _ if !evaluator.is_speculative_induction(&comparison) => None,
        Op::Select(_) => {
            let choices = [operands[1], operands[2]].map(|operand| evaluator.evaluate_value(operand, point));
            choices.into_iter().max_by_key(|choice| choice.expr.constant().abs())
        }
        _ => Some(PredicatedExpr::exact(1.into())),
    }
}

/// Returns true if `instruction` runs only after a side exit of the region that never returns. `assert_eq!` passes the
/// addresses of its operands to the panic routine there, which does not make them escape while the assumptions hold.
pub fn is_panic_path(linear: &LinearRegion, instruction: IrValue) -> bool {
    let (function, region) = (linear.function, linear.region);
    linear.code[instruction].block.is_some_and(|block| {
        linear.cfg_summary.is_noreturn(block)
            && linear.get_defining_point(instruction).is_none()
            && block != region.start()
            && function.dominates(region.start(), block)
            && !region.follows(function, block)
    })
}
