//! Asks LLVM's `ScalarEvolution` for add-recurrences and backedge-taken counts.
//!
//! LLVM's flags and counts hold only where the original executes the loop, so neither is used under a predicate.

use crate::lift::control::linear_cfg::PointId;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::facts::KnownFacts;
use crate::lift::scev::predicated::PredicatedExpr;
use crate::lift::scev::symbols::is_non_negative;
use crate::lift::scev::translate::{Class, Translator};
use crate::llvm::{IrLoopId, IrValue, ScalarEvolution, ScevKind, ValueKind};
use crate::scop::{AffineExpr, AssumptionKind, Atom, Condition, LoopId};

/// A greater bound on a trip count comes from the width of a type, and says nothing about the workload.
const MAX_USEFUL_TRIP_COUNT: u64 = 1 << 20;

/// Returns the step of `phi` if it is an affine add-recurrence of the loop `loop_id`, whose header is at `header`.
/// The result is exact if the recurrence does not wrap as a signed number.
pub fn find_step(evaluator: &mut Evaluator, loop_id: LoopId, header: PointId, phi: IrValue) -> Option<PredicatedExpr> {
    let scev = evaluator.context.scev.filter(|_| !evaluator.cfg.is_predicated(header))?;
    let recurrence = scev.get_expression(phi)?;
    let [_, step] = recurrence.operands.as_slice() else { return None };
    if recurrence.kind != ScevKind::AddRec(evaluator.cfg.loops[loop_id].source) {
        return None;
    }
    let step = match step.kind {
        // A constant step needs no search for leaves.
        ScevKind::Constant(step) if i32::try_from(step).is_ok() => PredicatedExpr::exact(step.into()),
        _ => {
            let mut translator = Translator::new(evaluator, scev, phi, header);
            let (class, step) = translator.translate(step).ok()?;
            let is_unconditional = translator.facts.simplify(&step.precondition).is_true();
            Some(step).filter(|step| class != Class::Induction && step.expr.is_affine() && is_unconditional)?
        }
    };
    Some(PredicatedExpr { is_exact: step.is_exact && recurrence.no_signed_wrap, ..PredicatedExpr::exact(step.expr) })
}

/// Returns the backedge-taken count of `loop_id`, and requires of the guard that it is not negative.
/// The loop ends in the first iteration in which one of `exit_conditions` holds.
pub fn find_backedge_taken_count(
    evaluator: &mut Evaluator,
    loop_id: LoopId,
    exit_conditions: &[Condition],
) -> Option<AffineExpr> {
    let (cfg, entry) = (evaluator.cfg, evaluator.cfg.loops[loop_id].entry);
    let (count, mut facts) = translate_exit_count(evaluator, evaluator.context.scev?, loop_id)?;
    let is_entered = build_entry_condition(&count.expr);
    facts.add_fact(&is_entered);
    let is_count_non_negative = is_non_negative(count.expr.clone());
    if facts.simplify(&count.precondition).conjuncts().iter().any(|conjunct| *conjunct != is_count_non_negative) {
        return None;
    }
    if matches!(exit_conditions, [Condition::Zero(_)]) {
        // The evaluator turns an exact quotient, such as the length of a vector, into a parameter.
        if !count.expr.is_affine() {
            return None;
        }
        evaluator.require_condition(AssumptionKind::MainPath, entry, &is_entered, None);
        return Some(count.expr);
    }
    let is_entered = evaluator.speculate_condition(&is_entered, Some(true));
    let domain = &cfg.points[entry].path_condition.domain;
    (evaluator.assumptions.facts.proves(cfg.depth(entry), domain, &is_entered) == Ok(true)).then_some(count.expr)
}

/// Returns the count of `loop_id` if it has a sole exit, and the facts that hold at the loop's entry.
pub fn translate_exit_count<'a>(
    evaluator: &mut Evaluator<'_, 'a>,
    scev: &ScalarEvolution,
    loop_id: LoopId,
) -> Option<(PredicatedExpr, KnownFacts<'a>)> {
    let (context, cfg) = (evaluator.context, evaluator.cfg);
    let (ir_loop, entry) = (cfg.loops[loop_id].source, cfg.loops[loop_id].entry);
    let exiting_block = cfg.loops[loop_id].sole_exiting_block?;
    let branch = &context.code[context.code.terminator(exiting_block)];
    if cfg.is_predicated(entry) || branch.kind != ValueKind::Branch {
        return None;
    }
    let exit_count = scev.get_exit_count(ir_loop, exiting_block).filter(|count| count.kind != ScevKind::Unsupported)?;
    let mut translator = Translator::new(evaluator, scev, *branch.operands.first()?, entry);
    let (_, count) = translator.translate(&exit_count).ok()?;
    let count = translator.read_unsigned(&count, exit_count.bits);
    context.symbols.is_small_affine(&count.expr).then_some((count, translator.facts))
}

/// Returns `count >= 0`, without the division if `count` is a quotient plus a constant.
fn build_entry_condition(count: &AffineExpr) -> Condition {
    match count.terms().collect::<Vec<_>>()[..] {
        [(Atom::Floor(dividend, divisor), 1)] => is_non_negative(*dividend.clone() + count.constant() * divisor),
        _ => is_non_negative(count.clone()),
    }
}

/// Returns an upper bound on the trip count of `ir_loop`, if it is small enough to matter to the cost model.
pub fn find_max_trip_count(scev: &ScalarEvolution, ir_loop: IrLoopId) -> Option<u64> {
    scev.get_max_backedge_taken_count(ir_loop).filter(|&count| count < MAX_USEFUL_TRIP_COUNT).map(|count| count + 1)
}
