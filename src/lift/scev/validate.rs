//! Compares the evaluator with LLVM's `ScalarEvolution`. Where both have a result, a difference is an internal error.

use crate::base::Refusal;
use crate::base::refusal::Result;
use crate::lift::control::linear_cfg::PointId;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::predicated::{PredicatedExpr, wrap_coefficients};
use crate::lift::scev::recurrences::translate_exit_count;
use crate::lift::scev::symbols::subtract;
use crate::lift::scev::translate::Translator;
use crate::llvm::ScalarEvolution;
use crate::scop::{AffineExpr, Condition, LoopId};

/// Checks each backedge-taken count and each induction variable that `evaluator` has found without `scev`.
pub fn validate(evaluator: &mut Evaluator, scev: &ScalarEvolution) -> Result<()> {
    for loop_id in evaluator.cfg.loops.keys() {
        let (source, entry) = (evaluator.cfg.loops[loop_id].source, evaluator.cfg.loops[loop_id].entry);
        let block = evaluator.context.function.loops[source].header;
        let header = evaluator.cfg.point_of_block[&block];
        if evaluator.cfg.is_predicated(header) {
            continue;
        }
        if let Some((count, _)) = translate_exit_count(evaluator, scev, loop_id) {
            let evaluated = evaluator.cfg.get_backedge_taken_count(loop_id);
            if can_differ(evaluator, entry, evaluated, &count, u64::BITS)? {
                return Err(describe_mismatch(evaluator, loop_id, "backedge-taken count", evaluated, &count));
            }
        }
        for phi in evaluator.context.code.phis(block) {
            let Some(evaluated) = evaluator.values.inductions.get(&phi).cloned() else { continue };
            let Some(expression) = scev.get_expression(phi) else { continue };
            let Ok((_, translated)) = Translator::new(evaluator, scev, phi, header).translate(&expression) else {
                continue;
            };
            let translated =
                PredicatedExpr { precondition: translated.precondition.and(evaluated.precondition), ..translated };
            if can_differ(evaluator, header, &evaluated.expr, &translated, expression.bits)? {
                return Err(describe_mismatch(evaluator, loop_id, "induction variable", &evaluated.expr, &translated));
            }
        }
    }
    Ok(())
}

/// Returns true if `evaluated` and `translated` differ modulo 2^`bits` in an iteration at `point` that satisfies the
/// assumptions. Symbols that isl cannot represent count as independent parameters.
fn can_differ(
    evaluator: &Evaluator,
    point: PointId,
    evaluated: &AffineExpr,
    translated: &PredicatedExpr,
    bits: u32,
) -> Result<bool> {
    let Some(difference) = subtract(evaluated, &translated.expr) else { return Ok(false) };
    let difference = wrap_coefficients(&difference, bits);
    if difference == AffineExpr::default() {
        return Ok(false);
    }
    let difference = if bits <= 32 { difference.modulo(1 << bits) } else { difference };
    let cfg = evaluator.cfg;
    let earlier = evaluator
        .assumptions
        .obligations
        .iter()
        .filter(|obligation| cfg.dominates(obligation.point, point) && cfg.encloses(obligation.point, point));
    let premises = earlier
        .map(|obligation| obligation.condition.clone())
        .chain([cfg.domain(point), translated.precondition.clone()]);
    let counterexamples = Condition::all(premises).and(!difference.equals(0));
    Ok(!evaluator.assumptions.facts.refutes(cfg.depth(point), &counterexamples)?)
}

fn describe_mismatch(
    evaluator: &Evaluator,
    loop_id: LoopId,
    subject: &str,
    evaluated: &AffineExpr,
    translated: &PredicatedExpr,
) -> Refusal {
    let line = evaluator.context.function.get_loop_location(evaluator.cfg.loops[loop_id].source).line;
    Refusal::bug(format!(
        "the {subject} of the loop at line {line} is {evaluated:?} for the evaluator, but {:?} for ScalarEvolution",
        translated.expr
    ))
}
