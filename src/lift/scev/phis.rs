//! Evaluates PHIs over their forward edges: those that merge paths, and the start values of header PHIs.

use itertools::Itertools;

use crate::base::Op;
use crate::base::op::Binary;
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::{LinearCfg, PointId};
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::predicated::PredicatedExpr;
use crate::lift::scev::symbols::{SymbolTable, is_condition_within_limits};
use crate::llvm::{BlockId, IrValue, ValueKind};
use crate::scop::{AffineExpr, Condition};

/// A PHI with more incoming values is opaque, unless they are all equal.
const MAX_SELECT_CASES: usize = 4;

/// Returns the expression of `phi`, ignoring backedges. For a header PHI, that is its value in the first iteration.
pub fn evaluate_phi(evaluator: &mut Evaluator, phi: IrValue) -> Option<PredicatedExpr> {
    let (context, cfg) = (evaluator.context, evaluator.cfg);
    let block = context.code[phi].block?;
    if !context.region.contains(block) {
        return evaluate_outer_induction(evaluator, phi, block);
    }
    if evaluator.get_defining_point(phi).is_none() {
        return predict_phi(evaluator, phi, block);
    }
    let mut incoming = Vec::new();
    for edge in cfg.incoming_edges[&block].iter().filter(|edge| !edge.is_backedge) {
        let evaluated = match context.get_incoming_value(phi, edge) {
            Some(value) if context.code[value].kind == ValueKind::Undefined => continue,
            Some(value) => evaluator.evaluate_value(value, edge.point),
            None => PredicatedExpr::exact(evaluator.resolve_symbol(context.get_entry_symbol(phi))),
        };
        incoming.push((edge.point, evaluated));
    }
    let is_valid_on_all_edges = |candidate: &&AffineExpr| {
        incoming.iter().all(|(point, value)| {
            let domain = &cfg.points[*point].path_condition.domain;
            evaluator.assumptions.facts.proves_equal(cfg.depth(*point), domain, candidate, &value.expr)
        })
    };
    let common = incoming.iter().map(|(_, value)| &value.expr).find(is_valid_on_all_edges);
    Some(PredicatedExpr {
        expr: common.cloned().or_else(|| build_select_chain(context.symbols, cfg, &incoming))?,
        is_exact: incoming.iter().all(|(_, value)| value.is_exact),
        precondition: Condition::all(incoming.iter().map(|(_, value)| value.precondition.clone())),
    })
}

/// Returns nested selects of the `incoming` values by the domains of their points, if those have equal predicates.
fn build_select_chain(
    symbols: &SymbolTable,
    cfg: &LinearCfg,
    incoming: &[(PointId, PredicatedExpr)],
) -> Option<AffineExpr> {
    let points: Vec<_> = incoming.iter().map(|(point, _)| *point).collect();
    let first = &cfg.points[*points.first().filter(|_| points.len() <= MAX_SELECT_CASES)?];
    let dominating = &cfg.points[cfg.common_dominator(&points, &first.loops)].path_condition;
    let mut chain = None;
    for (point, value) in incoming.iter().rev() {
        let path_condition = &cfg.points[*point].path_condition;
        let taken = path_condition.relative_to(dominating).domain;
        if !symbols.is_small_affine(&value.expr)
            || !is_condition_within_limits(&taken)
            || path_condition.predicate != first.path_condition.predicate
        {
            return None;
        }
        chain = Some(
            chain.map_or(value.expr.clone(), |otherwise| AffineExpr::select(taken, value.expr.clone(), otherwise)),
        );
    }
    chain
}

/// Predicts `phi`, whose `block` has not been linearized yet, as its first variant operand.
fn predict_phi(evaluator: &mut Evaluator, phi: IrValue, block: BlockId) -> Option<PredicatedExpr> {
    let (context, point) = (evaluator.context, evaluator.cfg.get_current_point());
    if context.function.get_loop_with_header(block).is_some() {
        return None;
    }
    let operands = context.code[phi].operands.iter().map(|&operand| evaluator.evaluate_value(operand, point));
    operands.min_by_key(|operand| context.symbols.is_invariant(&operand.expr))
}

/// An add-recurrence with a constant start and step.
struct ConstantRecurrence {
    start: i128,
    step: i128,
    no_signed_wrap: bool,
}

/// Returns `phi`, an induction variable of a loop around the region, as an earlier PHI of `header` plus a constant.
/// LLVM often keeps separate PHIs for `k` and `k + 1`.
fn evaluate_outer_induction(evaluator: &mut Evaluator, phi: IrValue, header: BlockId) -> Option<PredicatedExpr> {
    let (context, code) = (evaluator.context, evaluator.context.code);
    let recurrence = match_constant_recurrence(context, phi)?;
    let (base_phi, base) = code.phis(header).take_while(|&other| other != phi).find_map(|other| {
        let base = match_constant_recurrence(context, other)?;
        (base.step == recurrence.step && code[other].ty == code[phi].ty).then_some((other, base))
    })?;
    let base_expr = evaluator.build_opaque_expr(base_phi).expr;
    let expr = base_expr + i64::from(i16::try_from(recurrence.start.checked_sub(base.start)?).ok()?);
    Some(PredicatedExpr { is_exact: recurrence.no_signed_wrap && base.no_signed_wrap, ..PredicatedExpr::exact(expr) })
}

fn match_constant_recurrence(context: RegionContext, phi: IrValue) -> Option<ConstantRecurrence> {
    let (code, [start, next]) = (context.code, context.get_start_and_next(phi)?);
    let match_increment = |&sum: &IrValue| {
        let ValueKind::Apply(Op::Binary(Binary::Add, _), flags) = code[sum].kind else { return None };
        let step = code.as_integer(code[sum].operands[1]).filter(|_| code[sum].operands[0] == phi)?;
        Some((step, flags.no_signed_wrap))
    };
    // GVN may have copied the increment to each path.
    let is_merged = matches!(code[next].kind, ValueKind::Phi(_)) && code[next].block != code[phi].block;
    let increments = if is_merged { code[next].operands.as_slice() } else { std::slice::from_ref(&next) };
    let (step, no_signed_wrap) = increments.iter().map(match_increment).all_equal_value().ok()??;
    Some(ConstantRecurrence { start: code.as_integer(start)?, step, no_signed_wrap })
}
