//! Finds the expressions of header PHIs. LLVM's add-recurrences are proved. Any other expression is speculated before
//! the loop is linearized, and verified by induction afterwards.

use crate::base::Op;
use crate::base::op::Binary;
use crate::lift::LiftResult;
use crate::lift::control::linear_cfg::{Edge, IncomingEdge, PointId};
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::loads::evaluate_invariant_load;
use crate::lift::scev::phis::evaluate_phi;
use crate::lift::scev::predicated::PredicatedExpr;
use crate::lift::scev::recurrences;
use crate::lift::scev::symbols::{SymbolKind, SymbolTable, add, as_symbol, is_within_limits, subtract};
use crate::llvm::{IrValue, ValueKind};
use crate::scop::{AffineExpr, AssumptionKind, Condition, LoopId};

/// The number of pointers that may rotate through a cycle of PHIs.
const MAX_ROTATION_PERIOD: usize = 3;
/// The number of PHIs that are followed to the load that defines them.
const MAX_FOLLOWED_PHIS: usize = 16;

/// The loop whose header PHIs are evaluated.
#[derive(Clone, Copy)]
struct CurrentLoop {
    id: LoopId,
    header: PointId,
    /// The depth of its iterator.
    depth: usize,
}

/// Adds the induction variables of `loop_id`, whose header is at `header`, to the evaluator's table.
pub fn find_inductions(evaluator: &mut Evaluator, loop_id: LoopId, header: PointId) {
    let (context, code) = (evaluator.context, evaluator.context.code);
    for phi in code.phis(evaluator.cfg.points[header].block) {
        let opaque = evaluator.build_opaque_expr(phi);
        evaluator.values.exprs.insert(phi, opaque);
        // If the start value is a load that is still available, `phi` may later become a read of that element.
        for &operand in &code[phi].operands {
            if code[operand].kind == ValueKind::Load
                && !context.is_defined_in_region(operand)
                && context.is_transparent(operand)
            {
                evaluate_invariant_load(evaluator, operand, PointId(0));
            }
        }
    }
    let current = CurrentLoop { id: loop_id, header, depth: evaluator.cfg.depth(header) - 1 };
    let mut unmatched = list_integer_phis(evaluator, header);
    unmatched.retain(|&phi| evaluator.assumptions.refinements.get_step(phi) != Some(&None));
    for match_phi in [match_affine, match_rotation, match_toggle, match_previous_value, match_reloaded_value] {
        let matched: Vec<_> =
            unmatched.iter().filter_map(|&phi| Some((phi, match_phi(evaluator, current, phi)?))).collect();
        unmatched.retain(|phi| matched.iter().all(|(other, _)| other != phi));
        evaluator.values.exprs.extend(matched.clone());
        evaluator.values.inductions.extend(matched);
    }
}

fn list_integer_phis(evaluator: &Evaluator, header: PointId) -> Vec<IrValue> {
    let code = evaluator.context.code;
    let is_integer = |&phi: &IrValue| code[phi].ty.integer_bits().is_some_and(|bits| bits > 1);
    code.phis(evaluator.cfg.points[header].block).filter(is_integer).collect()
}

/// Returns an operand of `phi` for a backedge, preferably an instruction.
fn get_backedge_value(evaluator: &Evaluator, current: CurrentLoop, phi: IrValue) -> IrValue {
    let (context, ir_loop) = (evaluator.context, evaluator.cfg.loops[current.id].source);
    let from_latches = context.code.incoming(phi).filter(|&(from, _)| context.function.contains(ir_loop, from));
    from_latches.map(|(_, value)| value).min_by_key(|&value| context.code[value].block.is_none()).unwrap_or(phi)
}

/// Returns the amount that an iteration adds to the opaque `phi`, if it is invariant in the loop.
fn speculate_step(
    evaluator: &mut Evaluator,
    current: CurrentLoop,
    phi: IrValue,
    point: PointId,
) -> Option<PredicatedExpr> {
    let next = evaluator.evaluate_speculatively(get_backedge_value(evaluator, current, phi), point);
    let step = subtract(&next.expr, &evaluator.build_opaque_expr(phi).expr)?;
    let is_invariant = !evaluator.context.symbols.get_variance(&step).varies_from(current.depth);
    is_invariant.then(|| PredicatedExpr { is_exact: next.is_exact, ..PredicatedExpr::exact(step) })
}

/// Matches `start + step * iterator`. LLVM's step is preferred, unless only the evaluator's is free of signed wrap:
/// LLVM drops the `nsw` flag of a subtraction.
fn match_affine(evaluator: &mut Evaluator, current: CurrentLoop, phi: IrValue) -> Option<PredicatedExpr> {
    let symbols = evaluator.context.symbols;
    let proved = recurrences::find_step(evaluator, current.id, current.header, phi);
    let speculated = match &proved {
        Some(step) if step.is_exact || evaluator.context.get_scalar_type(phi).is_pointer() => None,
        _ => (evaluator.assumptions.refinements.get_step(phi).cloned().flatten())
            .or_else(|| speculate_step(evaluator, current, phi, current.header)),
    };
    let proved = proved.filter(|_| !speculated.as_ref().is_some_and(|step| step.is_exact));
    let step = proved.as_ref().or(speculated.as_ref())?;
    // The start never comes from LLVM, which does not know the entry edges that are assumed not to be taken.
    let start = evaluate_phi(evaluator, phi)?;
    let stride = evaluator.assumptions.refinements.resolve_expr(symbols, &step.expr)?;
    evaluator.values.multipliers.extend(symbols.is_invariant(&stride).then(|| stride.clone()));
    let expr = add(&start.expr, &symbols.multiply(&stride, &AffineExpr::iterator(current.depth))?)?;
    evaluator.values.add_recurrences.extend(proved.is_some().then_some(phi));
    Some(PredicatedExpr { expr, is_exact: start.is_exact && step.is_exact, ..start })
}

/// Matches a cycle of PHIs that rotates invariant pointers in each iteration.
fn match_rotation(evaluator: &mut Evaluator, current: CurrentLoop, phi: IrValue) -> Option<PredicatedExpr> {
    let (code, symbols) = (evaluator.context.code, evaluator.context.symbols);
    let is_other_header_phi = |&value: &IrValue| {
        value != phi && code[value].block == code[phi].block && matches!(code[value].kind, ValueKind::Phi(_))
    };
    let get_next = |&member: &IrValue| Some(get_backedge_value(evaluator, current, member)).filter(is_other_header_phi);
    let cycle: Vec<_> = std::iter::successors(Some(phi), get_next).take(MAX_ROTATION_PERIOD).collect();
    let is_closed = cycle.len() >= 2 && get_backedge_value(evaluator, current, *cycle.last()?) == phi;
    if !is_closed || !evaluator.context.get_scalar_type(phi).is_pointer() {
        return None;
    }
    let starts: Vec<_> = cycle.iter().map(|&member| evaluate_phi(evaluator, member)).collect::<Option<_>>()?;
    let precondition = Condition::all(starts.iter().map(|start| start.precondition.clone()));
    let pointers: Vec<_> = starts.into_iter().map(|start| start.expr).collect();
    let are_invariant = pointers.iter().all(|pointer| symbols.is_invariant(pointer));
    are_invariant.then(|| PredicatedExpr {
        expr: symbols.intern_rotating(current.depth, pointers),
        is_exact: false,
        precondition,
    })
}

/// Matches `buffer ^= 1` and `buffer = 1 - buffer`.
fn match_toggle(evaluator: &mut Evaluator, current: CurrentLoop, phi: IrValue) -> Option<PredicatedExpr> {
    let code = evaluator.context.code;
    let next = &code[get_backedge_value(evaluator, current, phi)];
    let start = match (&next.kind, next.operands.as_slice()) {
        (ValueKind::Apply(Op::Binary(Binary::Xor, _), _), &[variable, constant])
        | (ValueKind::Apply(Op::Binary(Binary::Sub, _), _), &[constant, variable])
            if variable == phi && code.as_integer(constant) == Some(1) =>
        {
            evaluate_phi(evaluator, phi)?
        }
        _ => return None,
    };
    let first = start.expr.as_constant().filter(|first| (0..=1).contains(first))?;
    Some(PredicatedExpr { expr: (AffineExpr::iterator(current.depth) + first).modulo(2), is_exact: false, ..start })
}

/// Matches a PHI that holds the value of another expression in the previous iteration, including iteration -1.
fn match_previous_value(evaluator: &mut Evaluator, current: CurrentLoop, phi: IrValue) -> Option<PredicatedExpr> {
    let (symbols, depth) = (evaluator.context.symbols, current.depth);
    let next = evaluator.evaluate_speculatively(get_backedge_value(evaluator, current, phi), current.header);
    if symbols.get_variance(&next.expr).depends_on_data {
        return None;
    }
    let start = evaluate_phi(evaluator, phi)?;
    let expr = symbols.substitute_iterator(&next.expr, depth, &(AffineExpr::iterator(depth) - 1))?;
    let matches_start = symbols.substitute_iterator(&expr, depth, &0.into())? == start.expr;
    matches_start.then_some(PredicatedExpr { expr, is_exact: start.is_exact && next.is_exact, ..start })
}

/// Matches the PHIs through which GVN passes the latest load of an invariant field that stores might alias.
/// A PHI that is only compared with zero may start with a constant instead.
fn match_reloaded_value(evaluator: &mut Evaluator, current: CurrentLoop, phi: IrValue) -> Option<PredicatedExpr> {
    let (context, code, ir_loop) = (evaluator.context, evaluator.context.code, evaluator.cfg.loops[current.id].source);
    let is_in_loop =
        |&value: &IrValue| code[value].block.is_some_and(|block| context.function.contains(ir_loop, block));
    let mut sources = vec![phi];
    for index in 0..MAX_FOLLOWED_PHIS {
        let Some(&value) = sources.get(index) else { break };
        let operands = code.incoming(value).map(|(_, operand)| operand).filter(is_in_loop);
        let unvisited: Vec<_> = operands.filter(|operand| !sources.contains(operand)).collect();
        sources.extend(unvisited);
    }
    let load = (sources.into_iter().find(|&value| !matches!(code[value].kind, ValueKind::Phi(_))))
        .filter(|&value| code[value].kind == ValueKind::Load)?;
    let loaded = Some(evaluator.evaluate_speculatively(load, current.header).expr)
        .filter(|loaded| context.symbols.is_invariant(loaded))?;
    let start = evaluate_phi(evaluator, phi)?;
    if start.expr == loaded {
        return Some(start);
    }
    if start.expr.as_constant().is_none()
        || !is_within_limits(&start.expr)
        || !is_within_limits(&loaded)
        || context.get_scalar_type(phi).is_pointer()
    {
        return None;
    }
    evaluator.speculate_condition(&loaded.clone().at_least(1), None);
    let is_first_iteration = AffineExpr::iterator(current.depth).at_most(0);
    Some(PredicatedExpr { expr: AffineExpr::select(is_first_iteration, start.expr, loaded), ..start })
}

/// Proves the speculated expression of each header PHI of `loop_id` along `backedges`. Adds a refinement for a PHI
/// whose expression is wrong, and for an opaque PHI whose step is known now that inner loops have their counts.
pub fn verify_inductions(
    evaluator: &mut Evaluator,
    loop_id: LoopId,
    header: PointId,
    backedges: &[Edge],
) -> LiftResult<()> {
    let (context, cfg) = (evaluator.context, evaluator.cfg);
    let current = CurrentLoop { id: loop_id, header, depth: cfg.depth(header) - 1 };
    let mut result = Ok(());
    for (phi, edge) in itertools::iproduct!(list_integer_phis(evaluator, header), backedges) {
        if evaluator.values.add_recurrences.contains(&phi) {
            continue;
        }
        let Some(speculated) = evaluator.values.inductions.get(&phi).cloned() else {
            if evaluator.assumptions.refinements.get_step(phi).is_none()
                && let Some(step) = speculate_step(evaluator, current, phi, edge.source)
            {
                evaluator.assumptions.refinements.set_step(phi, Some(step));
            }
            continue;
        };
        let incoming = IncomingEdge { from: edge.from, point: edge.source, is_backedge: true };
        let actual = evaluator.evaluate_value(context.get_incoming_value(phi, &incoming).unwrap_or(phi), edge.source);
        let (facts, domain) = (&evaluator.assumptions.facts, &edge.path_condition.domain);
        let is_proved = advance_iteration(context.symbols, &speculated.expr, current.depth)
            .is_some_and(|expected| facts.proves_equal(cfg.depth(edge.source), domain, &expected, &actual.expr));
        if !is_proved || (speculated.is_exact && !actual.is_exact) {
            evaluator.assumptions.refinements.set_step(phi, None);
            result = Err(context.refuse(phi, "an induction variable changes irregularly"));
        }
        let is_new = |conjunct: &&Condition| !speculated.precondition.conjuncts().contains(conjunct);
        let precondition = Condition::all(actual.precondition.conjuncts().iter().filter(is_new).cloned());
        evaluator.require_condition(AssumptionKind::NoWrap, edge.source, &precondition, None);
    }
    result
}

/// Returns the value of `expr` in the next iteration of the loop at `depth`.
fn advance_iteration(symbols: &SymbolTable, expr: &AffineExpr, depth: usize) -> Option<AffineExpr> {
    if let Some(symbol) = as_symbol(expr)
        && let SymbolKind::Rotating(rotation_depth, pointers) = &symbols.get(symbol).kind
        && *rotation_depth == depth
    {
        return Some(symbols.intern_rotating(depth, [&pointers[1..], &pointers[..1]].concat()));
    }
    symbols.substitute_iterator(expr, depth, &(AffineExpr::iterator(depth) + 1))
}
