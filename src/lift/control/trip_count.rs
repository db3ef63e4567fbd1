//! Computes the backedge-taken count of a loop from the conditions of its exits.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::base::op::Binary;
use crate::base::{Op, Refusal, Scalar, limits};
use crate::isl;
use crate::lift::LiftResult;
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::{Edge, LinearCfg, PathCondition, PointId};
use crate::lift::idioms::containers::mark_uniform_tables;
use crate::lift::memory::delinearize::Delinearizer;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::facts::KnownFacts;
use crate::lift::scev::predicated::{PredicatedCondition, is_within};
use crate::lift::scev::recurrences;
use crate::lift::scev::symbols::{
    SymbolKind, SymbolTable, SymbolicExpr, is_non_negative, is_within_limits, is_zero, map_comparisons, subtract,
};
use crate::scop::{AffineExpr, AssumptionKind, Condition, CountSource, LoopId};

const LARGE_BOUNDS_REASON: &str = "the loop's bounds are too large";

/// Returns the backedge-taken count of `loop_id`: the first iteration, counted from 0, that takes an edge in `exits`.
/// Fails if an exit condition depends on loaded data.
pub fn compute_backedge_taken_count(
    evaluator: &mut Evaluator,
    loop_id: LoopId,
    header: PointId,
    exits: &[Edge],
) -> LiftResult<(AffineExpr, CountSource)> {
    let (context, cfg) = (evaluator.context, evaluator.cfg);
    let (header_condition, depth) = (&cfg.points[header].path_condition, cfg.depth(header));
    let mut exit_conditions: Vec<Condition> = Vec::new();
    for exit in exits {
        let taken = exit.path_condition.relative_to(header_condition);
        if !taken.predicate.is_empty() {
            let is_innermost = context.function.loops[cfg.loops[loop_id].source].children.is_empty();
            mark_uniform_tables(evaluator, exit.path_condition.list_tested_values(), depth - 1, is_innermost);
            let reason = "when the loop ends depends on data, or on a step that is not constant; compute its bounds \
                          before the nest";
            return Err(context.refuse_at_point(cfg, exit.source, reason));
        }
        // A conjunct that only negates an earlier exit does not change which iteration exits first.
        let negates_earlier_exit = |conjunct: &Condition| {
            exit_conditions.iter().any(|earlier| (!earlier.clone()).conjuncts().contains(conjunct))
        };
        let conjuncts = taken.domain.conjuncts().iter().filter(|conjunct| !negates_earlier_exit(conjunct));
        let taken = Condition::all(conjuncts.cloned());
        exit_conditions.extend(taken.disjuncts().iter().cloned());
    }
    if let Some(count) = recurrences::find_backedge_taken_count(evaluator, loop_id, &exit_conditions) {
        return Ok((count, CountSource::Scev));
    }
    let entry = cfg.loops[loop_id].entry;
    let mut count = solve_linear_exits(evaluator, entry, &exit_conditions)?;
    let any_exit = Condition::any(exit_conditions);
    limits::EXIT_CONDITION_TERMS.check(any_exit.size())?;
    if count.is_none() {
        let simplified = evaluator.assumptions.facts.simplify_in_context(depth, &any_exit, &header_condition.domain)?;
        count = solve_linear_exits(evaluator, entry, simplified.disjuncts())?;
    }
    let count = count.map_or_else(|| solve_exits_with_isl(evaluator, entry, &any_exit), Ok)?;
    if !is_within_limits(&count) {
        return Err(context.refuse_at_point(cfg, header, LARGE_BOUNDS_REASON));
    }
    Ok((count, CountSource::Evaluator))
}

/// Returns the count of the loop after `entry`, if each of `exit_conditions` is one comparison that is linear in the
/// loop's iterator.
fn solve_linear_exits(
    evaluator: &mut Evaluator,
    entry: PointId,
    exit_conditions: &[Condition],
) -> LiftResult<Option<AffineExpr>> {
    let (symbols, cfg) = (evaluator.context.symbols, evaluator.cfg);
    let (depth, domain) = (cfg.depth(entry), &cfg.points[entry].path_condition.domain);
    let (mut counts, mut preconditions) = (Vec::new(), Vec::new());
    for condition in exit_conditions {
        let (Condition::AtLeastZero(expr) | Condition::Zero(expr)) = condition else { return Ok(None) };
        let Some(slope) = expr.slope(depth) else { return Ok(None) };
        let start = expr.with_iterator(depth, &0.into());
        match condition {
            Condition::Zero(_) if slope != 0 => {
                let distance = start * -slope.signum();
                let Some(count) = evaluator.assumptions.refinements.divide_exactly(symbols, &distance, slope.abs())
                else {
                    return Ok(None);
                };
                let is_reached = is_non_negative(count.clone());
                if exit_conditions.len() > 1
                    && !symbols.is_invariant(&count)
                    && !evaluator.assumptions.facts.proves(depth, domain, &is_reached)?
                {
                    return Ok(None);
                }
                preconditions.push(is_reached);
                counts.push(count);
            }
            Condition::AtLeastZero(_) if slope > 0 => {
                let count = (-start.clone()).ceiling(slope);
                let is_reached = evaluator.speculate_condition(&is_non_negative(-start + (slope - 1)), Some(true));
                let is_proved = evaluator.assumptions.facts.proves(depth, domain, &is_reached)?;
                counts.push(if is_proved { count } else { count.max_with(0.into()) });
            }
            // The remaining exits are taken in the first iteration or never.
            _ if slope == 0 && !symbols.is_invariant(expr) => return Ok(None),
            _ => preconditions.push(!condition.with_iterator(depth, &0.into())),
        }
    }
    if !counts.is_empty() {
        evaluator.require_condition(AssumptionKind::MainPath, entry, &Condition::all(preconditions), None);
    }
    Ok(counts.into_iter().reduce(AffineExpr::min_with))
}

/// Returns the first iteration of the loop after `entry` that satisfies `any_exit`, and requires that there is one.
fn solve_exits_with_isl(evaluator: &mut Evaluator, entry: PointId, any_exit: &Condition) -> LiftResult<AffineExpr> {
    let (cfg, facts) = (evaluator.cfg, &evaluator.assumptions.facts);
    let (depth, domain) = (cfg.depth(entry), &cfg.points[entry].path_condition.domain);
    let (exiting, known) = facts.build_sets(depth + 1, any_exit, domain);
    // { [outer iterators] -> [first exiting iteration] }
    let first_exit = isl::Map::from_pairs(exiting.intersect(known).coalesce(), depth).lexmin().coalesce();
    if first_exit.is_empty()? {
        return Err(evaluator.context.refuse_at_point(cfg, entry, "the loop never ends"));
    }
    let terminates = Condition::from_set(&first_exit.clone().domain().coalesce())?;
    let terminates = facts.simplify_in_context(depth, &terminates, domain)?;
    evaluator.require_condition(AssumptionKind::NoWrap, entry, &terminates, None);
    Ok(AffineExpr::from_pw_aff(&first_exit.into_functions()?.remove(0).coalesce())?)
}

/// Rewrites `exit`, a condition on an induction variable with a parametric step, as a bound on the iterator at `depth`.
pub fn solve_for_iterator(symbols: &SymbolTable, exit: PredicatedCondition, depth: usize) -> PredicatedCondition {
    let mut preconditions = vec![exit.precondition];
    let condition = map_comparisons(&exit.condition, &mut |comparison| {
        divide_by_step(symbols, comparison, depth, &mut preconditions).unwrap_or_else(|| comparison.clone())
    });
    PredicatedCondition { condition, precondition: Condition::all(preconditions) }
}

/// Divides a `comparison` of `step * iterator + start` by the step. Adds to `preconditions` that the step is positive.
fn divide_by_step(
    symbols: &SymbolTable,
    comparison: &Condition,
    depth: usize,
    preconditions: &mut Vec<Condition>,
) -> Option<Condition> {
    let (Condition::AtLeastZero(expr) | Condition::Zero(expr)) = comparison else { return None };
    let is_equality = matches!(comparison, Condition::Zero(_));
    let (step, start) = (symbols.get_step(expr, depth)?, symbols.substitute_iterator(expr, depth, &0.into())?);
    let sign = step.terms().map(|(_, coefficient)| coefficient.signum()).all_equal_value().ok()?;
    let (step, iterator) = (step * sign, AffineExpr::iterator(depth) * sign);
    let delinearizer = Delinearizer { symbols, multipliers: &BTreeSet::new(), sizes: &BTreeSet::new() };
    let (mut quotient, remainder) = delinearizer.divide(&start, &step)?;
    if !symbols.is_invariant(&step) || !symbols.is_invariant(&remainder) || !symbols.is_affine(&quotient) {
        return None;
    }
    preconditions.push(is_non_negative(step.clone() - 1));
    match remainder.as_constant() {
        Some(0) => {}
        Some(-1) if !is_equality => quotient = quotient - 1,
        _ => {
            // `distance` must not be negative, because `sdiv` rounds towards zero.
            let distance = if sign > 0 { step.clone() - 1 - remainder.clone() } else { remainder.clone() };
            let operands = vec![(Scalar::INDEX, distance.clone()), (Scalar::INDEX, step.clone())];
            let division =
                symbols.intern_invariant(SymbolKind::Apply(Op::binary(Binary::SDiv), operands), Scalar::INDEX);
            let step_count = AffineExpr::parameter(division) * -sign;
            preconditions.extend([is_within(&distance, (0, i128::MAX)), is_within(&step, (1, i128::MAX))]);
            if is_equality {
                preconditions.push(is_zero(subtract(&symbols.multiply(&step_count, &step)?, &remainder)?));
            }
            quotient = quotient + step_count;
        }
    }
    Some(if is_equality { is_zero(iterator + quotient) } else { is_non_negative(iterator + quotient) })
}

/// Returns the path condition under which `loop_id`, which has several exits, ends by taking `exit`.
pub fn compute_exit_condition(
    context: RegionContext,
    cfg: &LinearCfg,
    facts: &KnownFacts,
    loop_id: LoopId,
    exit: &Edge,
) -> LiftResult<PathCondition> {
    let (ir_loop, entry) = (cfg.loops[loop_id].source, cfg.loops[loop_id].entry);
    let (depth, entry_condition) = (cfg.depth(entry), &cfg.points[entry].path_condition);
    let taken = exit.path_condition.relative_to(entry_condition).domain;
    let taken = (context.symbols.substitute_in_condition(&taken, depth, cfg.get_backedge_taken_count(loop_id)))
        .ok_or_else(|| Refusal::unsupported(LARGE_BOUNDS_REASON, &context.function.get_loop_location(ir_loop)))?;
    let taken = facts.simplify_in_context(depth, &taken, &entry_condition.domain)?;
    Ok(PathCondition {
        domain: entry_condition.domain.clone().and(taken),
        predicate: entry_condition.predicate.clone(),
    })
}
