//! Turns each branch into an assumption, a restriction of the domain, or a predicate.

use std::cmp::Ordering;

use itertools::Itertools;

use crate::base::op::{Binary, Compare};
use crate::base::{Op, Refusal, Scalar};
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::{Edge, LinearCfg, Literal, PathCondition, PointId};
use crate::lift::control::trip_count::solve_for_iterator;
use crate::lift::control::unreachable::UnreachableBlocks;
use crate::lift::idioms::c::calls_complex_multiply;
use crate::lift::scev::conditions::build_equality;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::facts::signed_interval;
use crate::lift::scev::predicated::{PredicatedCondition, PredicatedExpr, is_within};
use crate::lift::scev::symbols::{SymbolKind, SymbolTable, SymbolicExpr, is_condition_within_limits, map_comparisons};
use crate::lift::{LiftError, LiftResult};
use crate::llvm::{BlockId, IrValue, ValueKind};
use crate::scop::{AffineExpr, AssumptionKind, Condition, LoopId};

/// The depth to which `a && b && ...` is split when some operands depend on data.
const MAX_CONJUNCTION_DEPTH: usize = 6;
const MAX_SWITCH_CASES: usize = 16;

/// One target of a terminator. `condition` and the conjunction of `literals` both say when it is taken.
struct Successor {
    block: BlockId,
    condition: PredicatedCondition,
    literals: Vec<Literal>,
}

pub struct OutgoingEdges {
    /// The edges that can be taken under the assumptions.
    pub edges: Vec<Edge>,
    /// The successors that speculation on sizes excludes, if the terminator is outside all loops.
    pub bypassed_blocks: Vec<BlockId>,
}

/// Returns the edges out of `block`, which is at `point`, and assumes that its side exits are not taken.
pub fn evaluate_terminator(
    evaluator: &mut Evaluator,
    unreachable: &UnreachableBlocks,
    block: BlockId,
    point: PointId,
) -> LiftResult<OutgoingEdges> {
    let (context, cfg) = (evaluator.context, evaluator.cfg);
    let RegionContext { function, cfg_summary, region, .. } = context;
    let (side_exits, successors): (Vec<_>, Vec<_>) =
        evaluate_successors(evaluator, unreachable, block, point)?.into_iter().partition(|successor| {
            unreachable.contains(successor.block) || is_error_exit(context, cfg, block, point, successor)
        });
    let mut bypassed_blocks = Vec::new();
    for exit in &side_exits {
        let diagnostic = unreachable.get_diagnostic(exit.block);
        evaluator.require_condition(AssumptionKind::NoWrap, point, &exit.condition.precondition, diagnostic);
        let is_error = cfg_summary.is_noreturn(exit.block) && !cfg_summary.is_noreturn(block);
        let taken = &exit.condition.condition;
        if cfg.depth(point) > 0 || is_error {
            // The complex multiplication routine always returns, so no hoisted load has to wait for its check.
            let always_returns = calls_complex_multiply(context.code, exit.block);
            let kind = if always_returns { AssumptionKind::MainPath } else { AssumptionKind::NoExit };
            evaluator.require_condition(kind, point, &!taken.clone(), diagnostic);
        } else if evaluator.speculate_condition(taken, Some(false)) == Condition::FALSE {
            bypassed_blocks.push(exit.block);
        } else {
            return Err(diagnostic.cloned().unwrap_or_else(|| build_split_error(block)));
        }
    }

    let get_work = |successor: &Successor| {
        cfg_summary.summarize_edge(function, function.blocks[block].innermost_loop, block, successor.block).work
    };
    let mut edges = Vec::new();
    for successor in &successors {
        let path_condition = if successors.len() == 1 {
            cfg.points[point].path_condition.clone()
        } else {
            // Speculation favors a successor with more work than all the others together.
            let other_work = successors.iter().map(get_work).sum::<u64>() - get_work(successor);
            let preferred =
                Some(get_work(successor).cmp(&other_work)).filter(|order| order.is_ne()).map(Ordering::is_gt);
            compute_path_condition(evaluator, point, successor, preferred)?
        };
        if successors.len() == 1 || path_condition.domain != Condition::FALSE {
            edges.push(Edge { from: Some(block), to: successor.block, source: point, path_condition });
        }
    }
    if let [sole_edge] = &mut edges[..] {
        sole_edge.path_condition = cfg.points[point].path_condition.clone();
    }
    let find_first_loop = |edge: &Edge| {
        let first_loop = cfg_summary.summarize_edge(function, region.parent_loop, block, edge.to).first_loop;
        first_loop.filter(|&ir_loop| region.contains(function.loops[ir_loop].header))
    };
    if cfg.depth(point) == 0 && !edges.iter().map(find_first_loop).all_equal() {
        return Err(build_split_error(block));
    }
    Ok(OutgoingEdges { edges, bypassed_blocks })
}

/// Returns true if `successor` is an early `return` or `break` on a non-affine condition such as
/// `i * n + j >= length`, or on a result that is not finite.
fn is_error_exit(
    context: RegionContext,
    cfg: &LinearCfg,
    block: BlockId,
    point: PointId,
    successor: &Successor,
) -> bool {
    let variance = context.symbols.get_variance(&successor.condition.condition);
    let is_early_exit = |&loop_id: &LoopId| {
        let ir_loop = cfg.loops[loop_id].source;
        !context.function.contains(ir_loop, successor.block) && !context.function.latches(ir_loop).contains(&block)
    };
    (!variance.is_affine() && !variance.depends_on_data || is_non_finite_check(context, &successor.literals))
        && cfg.points[point].loops.last().is_some_and(is_early_exit)
}

/// Returns true if `literals` say that a floating-point value is a NaN or an infinity.
fn is_non_finite_check(context: RegionContext, literals: &[Literal]) -> bool {
    let [Literal::Is { value, is_equal: is_true, .. }] = *literals else { return false };
    let ValueKind::Apply(Op::Compare(compare, _), _) = context.code[value].kind else { return false };
    let limit = context.code[value].operands[1];
    let infinity = match context.get_scalar_type(limit) {
        Scalar::Float => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits().into(),
    };
    let is_limit_infinite = context.code[limit].kind == ValueKind::Constant(vec![infinity]);
    match compare {
        Compare::FUno | Compare::FOrd => is_true == (compare == Compare::FUno),
        Compare::FOeq | Compare::FUeq => is_true && is_limit_infinite,
        Compare::FOne | Compare::FUne | Compare::FOlt => !is_true && is_limit_infinite,
        _ => false,
    }
}

/// Returns the error that makes the search split the region at `block`.
fn build_split_error(block: BlockId) -> LiftError {
    let refusal = Refusal::Unprofitable("whether the loops after it run depends on more than their sizes".into());
    LiftError { refusal, block: Some(block) }
}

/// Returns the distinct successors of `block`, each with the condition under which it is taken.
fn evaluate_successors(
    evaluator: &mut Evaluator,
    unreachable: &UnreachableBlocks,
    block: BlockId,
    point: PointId,
) -> LiftResult<Vec<Successor>> {
    let (RegionContext { function, code, symbols, .. }, cfg) = (evaluator.context, evaluator.cfg);
    let (targets, terminator) = (&function.blocks[block].successors, code.terminator(block));
    if targets.iter().all_equal() {
        let condition = PredicatedCondition { condition: Condition::TRUE, precondition: Condition::TRUE };
        return Ok(Vec::from_iter(targets.first().map(|&block| Successor { block, condition, literals: Vec::new() })));
    }
    if let ValueKind::Switch(cases) = &code[terminator].kind {
        return evaluate_switch(evaluator, terminator, cases, targets, point);
    }
    let value = code[terminator].operands[0];
    let mut condition = evaluator.evaluate_condition(value, point);
    let is_exiting = |&loop_id: &LoopId| {
        let ir_loop = cfg.loops[loop_id].source;
        targets.iter().any(|&target| !function.contains(ir_loop, target) && !unreachable.contains(target))
    };
    if !symbols.is_affine(&condition.condition) && cfg.points[point].loops.last().is_some_and(is_exiting) {
        condition = solve_for_iterator(symbols, condition, cfg.depth(point) - 1);
    }
    let build_successor = |block, is_equal: bool| Successor {
        block,
        condition: if is_equal { condition.clone() } else { condition.clone().negate() },
        literals: vec![Literal::Is { value, bits: 1, is_equal }],
    };
    Ok(vec![build_successor(targets[0], true), build_successor(targets[1], false)])
}

/// Returns the successors of `switch`. `targets` holds its default block, then one block for each of `cases`.
fn evaluate_switch(
    evaluator: &mut Evaluator,
    switch: IrValue,
    cases: &[u128],
    targets: &[BlockId],
    point: PointId,
) -> LiftResult<Vec<Successor>> {
    let context = evaluator.context;
    let value = context.code[switch].operands[0];
    let (selector, ty) = (evaluator.evaluate_signed(value, point), context.get_scalar_type(value));
    let build_case_condition = |&bits: &u128| {
        let constant = i64::from(i32::try_from(ty.sign_extend(bits)).ok()?);
        build_equality(context.symbols, &selector, &PredicatedExpr::exact(constant.into()), ty)
    };
    let case_conditions = (cases.iter().map(build_case_condition).collect::<Option<Vec<_>>>())
        .filter(|_| cases.len() <= MAX_SWITCH_CASES)
        .ok_or_else(|| context.refuse(switch, "a switch has too many cases, or very large ones"))?;
    let build_successor = |&block: &BlockId| {
        // The default block is taken if no case with another target matches.
        let is_default = block == targets[0];
        let indices: Vec<_> = (0..cases.len()).filter(|&index| (targets[index + 1] == block) != is_default).collect();
        let any_matches = PredicatedCondition {
            condition: Condition::any(indices.iter().map(|&index| case_conditions[index].condition.clone())),
            precondition: selector.precondition.clone(),
        };
        let literals = indices.iter().map(|&index| Literal::Is { value, bits: cases[index], is_equal: !is_default });
        if is_default {
            return Successor { block, condition: any_matches.negate(), literals: literals.collect() };
        }
        let alternatives = literals.map(|literal| PathCondition { domain: Condition::TRUE, predicate: vec![literal] });
        Successor { block, condition: any_matches, literals: vec![Literal::Any(alternatives.collect())] }
    };
    Ok(targets.iter().unique().map(build_successor).collect())
}

/// Returns the path condition of the edge from `point` to `successor`. Its domain is false if it is never taken.
fn compute_path_condition(
    evaluator: &mut Evaluator,
    point: PointId,
    successor: &Successor,
    preferred: Option<bool>,
) -> LiftResult<PathCondition> {
    let PathCondition { domain, predicate } = evaluator.cfg.points[point].path_condition.clone();
    let mut branch = PathCondition { domain: Condition::TRUE, predicate };
    if is_static(evaluator.context.symbols, &successor.condition) {
        evaluator.require_condition(AssumptionKind::NoWrap, point, &successor.condition.precondition, None);
        branch.domain = successor.condition.condition.clone();
    } else {
        for literal in &successor.literals {
            split_literal(evaluator, point, literal, MAX_CONJUNCTION_DEPTH, &mut branch);
        }
    }
    let condition = evaluator.speculate_condition(&branch.domain, preferred);
    let domain = domain.and(replace_large_comparisons(evaluator, point, &condition));
    // isl rarely refutes a single comparison that intervals have not decided.
    let is_one_comparison = matches!(&domain, Condition::AtLeastZero(expr) | Condition::Zero(expr) if expr.is_affine());
    let is_refuted = condition.as_constant().is_none()
        && !is_one_comparison
        && evaluator.assumptions.facts.refutes(evaluator.cfg.depth(point), &domain)?;
    Ok(PathCondition { domain: if is_refuted { Condition::FALSE } else { domain }, ..branch })
}

/// Returns true if `condition` can be part of a domain.
fn is_static(symbols: &SymbolTable, condition: &PredicatedCondition) -> bool {
    symbols.is_affine(&condition.condition) && !symbols.get_variance(&condition.precondition).depends_on_data
}

/// Adds the affine conjuncts of `literal` to the domain of `result`, and the others to its predicate.
fn split_literal(
    evaluator: &mut Evaluator,
    point: PointId,
    literal: &Literal,
    max_depth: usize,
    result: &mut PathCondition,
) {
    let context = evaluator.context;
    let (value, is_equal) = match *literal {
        Literal::Is { value, bits: 1, is_equal } if context.get_scalar_type(value) == Scalar::BOOL => (value, is_equal),
        _ => return result.predicate.push(literal.clone()),
    };
    let evaluated = evaluator.evaluate_condition(value, point);
    if is_static(context.symbols, &evaluated) {
        evaluator.require_condition(AssumptionKind::NoWrap, point, &evaluated.precondition, None);
        result.domain = result.domain.clone().and(if is_equal { evaluated.condition } else { !evaluated.condition });
    } else if let Some(conjuncts) = find_conjuncts(context, value, is_equal).filter(|_| max_depth > 0) {
        for value in conjuncts {
            split_literal(evaluator, point, &Literal::Is { value, bits: 1, is_equal }, max_depth - 1, result);
        }
    } else {
        result.predicate.push(literal.clone());
    }
}

/// Returns two values that both equal `truth` if and only if `value` does.
fn find_conjuncts(context: RegionContext, value: IrValue, truth: bool) -> Option<[IrValue; 2]> {
    let (code, operands) = (context.code, &context.code[value].operands);
    let ValueKind::Apply(op, _) = &code[value].kind else { return None };
    match (op, truth) {
        _ if !context.is_defined_in_region(value) => None,
        (Op::Binary(Binary::And, _), true) | (Op::Binary(Binary::Or, _), false) => Some([operands[0], operands[1]]),
        (Op::Select(_), true) if code.as_integer(operands[2]) == Some(0) => Some([operands[0], operands[1]]),
        (Op::Select(_), false) if code.as_integer(operands[1]) == Some(-1) => Some([operands[0], operands[2]]),
        _ => None,
    }
}

/// Replaces each invariant comparison of pointers or large constants in `condition` by a parameter that is 0 or 1,
/// because the parameters of a domain must be small.
fn replace_large_comparisons(evaluator: &mut Evaluator, point: PointId, condition: &Condition) -> Condition {
    let symbols = evaluator.context.symbols;
    let is_large = |symbol| {
        let info = symbols.get(symbol);
        info.ty.is_pointer() || matches!(info.kind, SymbolKind::Constant(_))
    };
    let intern_flag = |condition: Condition| symbols.intern_named(AffineExpr::select(condition, 1.into(), 0.into()));
    map_comparisons(condition, &mut |comparison| {
        if !symbols.is_invariant(comparison)
            || (is_condition_within_limits(comparison) && !comparison.symbols().into_iter().any(is_large))
        {
            return comparison.clone();
        }
        // The guard computes the flag in 64 bits.
        if let Condition::AtLeastZero(expr) | Condition::Zero(expr) = comparison {
            evaluator.require_condition(AssumptionKind::NoWrap, point, &is_within(expr, signed_interval(64)), None);
        }
        match comparison {
            Condition::Zero(_) => intern_flag(comparison.clone()).at_least(1),
            // A comparison and its negation share one flag.
            Condition::AtLeastZero(expr) if expr.terms().next().is_some_and(|(_, coefficient)| coefficient > 0) => {
                intern_flag(comparison.clone()).at_least(1)
            }
            _ => intern_flag(!comparison.clone()).at_most(0),
        }
    })
}
