//! Tables of C++ vectors, and of Rust vectors and slices. A loop up to `row.size()` has a data-dependent bound. The
//! model assumes that all rows are as long as the first, and the guard scans the table to check that.

use std::collections::BTreeSet;

use num_integer::gcd;

use crate::base::Scalar;
use crate::lift::assumptions::state::{Hoist, Obligation};
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::PointId;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::loads::try_hoist;
use crate::lift::scev::predicated::PredicatedExpr;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, add, coefficient_gcd, is_zero, subtract};
use crate::llvm::{IrType, IrValue, ValueKind};
use crate::scop::{AffineExpr, AssumptionKind, Condition};

const SLICE_BYTES: i64 = 16;
const VECTOR_BYTES: i64 = 24;
/// The distance from the `begin` pointer of a `std::vector` to its `end` pointer.
const END_POINTER_OFFSET: i64 = 8;
const MAX_VISITED_VALUES: usize = 32;

/// Returns the table and the address, if `load` reads one field of a container in a table.
fn match_container_field(evaluator: &mut Evaluator, load: IrValue, point: PointId) -> Option<(SymbolId, AffineExpr)> {
    let RegionContext { code, symbols, .. } = evaluator.context;
    if code[load].kind != ValueKind::Load || !matches!(code[load].ty, IrType::Scalar(Scalar::INDEX | Scalar::POINTER)) {
        return None;
    }
    let address = evaluator.evaluate_value(code[load].operands[0], point).expr;
    let (table, offset) = symbols.split_base(&address).filter(|_| symbols.is_affine(&address))?;
    (!symbols.is_invariant(&offset) && coefficient_gcd(&offset) >= SLICE_BYTES).then_some((table, address))
}

/// Marks as uniform the tables from which `exit_values`, which end the loop at `depth`, are computed.
pub fn mark_uniform_tables(evaluator: &mut Evaluator, exit_values: Vec<IrValue>, depth: usize, is_innermost: bool) {
    let code = evaluator.context.code;
    // Larger structs often hold different lengths, and a nest that one of them bounds gains more as its own region.
    let is_likely_uniform =
        |address: &AffineExpr| is_innermost || matches!(get_outer_stride(address, depth), SLICE_BYTES | VECTOR_BYTES);
    let (mut worklist, mut visited) = (exit_values, BTreeSet::new());
    while let Some(value) = worklist.pop().filter(|_| visited.len() < MAX_VISITED_VALUES) {
        let Some(point) = evaluator.get_defining_point(value).filter(|_| visited.insert(value)) else { continue };
        match match_container_field(evaluator, value, point) {
            Some((table, address)) if !address.uses_iterator(depth) && is_likely_uniform(&address) => {
                evaluator.assumptions.refinements.mark_uniform(table);
            }
            _ if code[value].kind == ValueKind::Load => {}
            _ => worklist.extend(&code[value].operands),
        }
    }
}

/// Evaluates a `load` from a uniform table. A row's length is that of the first row, and its `end` pointer is its
/// `begin` pointer plus that length. Adds the obligation that the loaded value equals the result.
pub fn evaluate_uniform_row(evaluator: &mut Evaluator, load: IrValue, point: PointId) -> Option<PredicatedExpr> {
    let (_, address) = match_container_field(evaluator, load, point)
        .filter(|&(table, _)| evaluator.assumptions.refinements.is_uniform(table))?;
    let mut expr = hoist_from_first_row(evaluator, load, &address, point)?;
    if evaluator.context.get_scalar_type(load) == Scalar::POINTER {
        let begin_address = address - END_POINTER_OFFSET;
        let begin = find_dominating_pointer_load(evaluator, &begin_address, point)?;
        let first_begin = hoist_from_first_row(evaluator, begin, &begin_address, point)?;
        expr = add(&subtract(&expr, &first_begin)?, &evaluator.build_opaque_expr(begin).expr)?;
    }
    if !evaluator.is_speculative() {
        let is_equal = is_zero(subtract(&evaluator.build_opaque_expr(load).expr, &expr)?);
        evaluator
            .assumptions
            .record_obligation(evaluator.cfg, Obligation::new(AssumptionKind::MainPath, point, is_equal));
    }
    Some(PredicatedExpr::exact(expr))
}

/// Returns the value that `load` reads from `address` when `point` is first executed, and hoists that load.
fn hoist_from_first_row(
    evaluator: &mut Evaluator,
    load: IrValue,
    address: &AffineExpr,
    point: PointId,
) -> Option<AffineExpr> {
    let (context, symbols, ty) =
        (evaluator.context, evaluator.context.symbols, evaluator.context.get_scalar_type(load));
    let (domain, depth) = (&evaluator.cfg.points[point].path_condition.domain, evaluator.cfg.depth(point));
    // A loop over the pairs `j < i` first executes its body when `i` is 1.
    let first_iteration = i64::from(symbols.substitute_in_condition(domain, 0, &0.into())? == Condition::FALSE).into();
    let is_executed =
        symbols.evaluate_at_first_iteration(&symbols.substitute_in_condition(domain, 0, &first_iteration)?, depth)?;
    let stride = get_outer_stride(address, depth);
    let address = symbols.substitute_iterator(address, 0, &first_iteration)?;
    let address =
        (1..depth).try_fold(address, |address, depth| symbols.substitute_iterator(&address, depth, &0.into()))?;
    // All rows are equally long, so an earlier hoist from any row of the table can be reused.
    let loads_same_field = |hoist: &&Hoist| match &symbols.get(hoist.symbol).kind {
        SymbolKind::Loaded(other) if !hoist.replaces && context.get_scalar_type(hoist.value) == ty => (other.clone()
            - address.clone())
        .as_constant()
        .is_some_and(|distance| stride != 0 && distance % stride == 0),
        _ => false,
    };
    if let Some(&Hoist { symbol, .. }) = evaluator.assumptions.hoists.iter().find(loads_same_field) {
        return Some(evaluator.resolve_symbol(symbol));
    }
    let symbol = symbols.intern_invariant(SymbolKind::Loaded(address), ty);
    (evaluator.speculate_condition(&is_executed, None).is_true() && try_hoist(evaluator, symbol, load, point, false))
        .then(|| evaluator.resolve_symbol(symbol))
}

/// Returns a load of a pointer from `address` that dominates `point`, in the same or an enclosing loop.
fn find_dominating_pointer_load(evaluator: &mut Evaluator, address: &AffineExpr, point: PointId) -> Option<IrValue> {
    let (RegionContext { function, code, region, .. }, cfg) = (evaluator.context, evaluator.cfg);
    let dominators = function.dominators(cfg.points[point].block).take_while(|&block| region.contains(block));
    let loads = dominators
        .flat_map(|block| code.instructions(block))
        .filter(|&&value| code[value].kind == ValueKind::Load && code[value].ty == IrType::Scalar(Scalar::POINTER));
    loads.take(MAX_VISITED_VALUES).copied().find(|&load| {
        evaluator.get_defining_point(load).is_some_and(|definition| cfg.encloses(definition, point))
            && evaluator.evaluate_value(code[load].operands[0], point).expr == *address
    })
}

/// Returns the greatest common divisor of the strides of `address` in the outermost `depth` loops.
fn get_outer_stride(address: &AffineExpr, depth: usize) -> i64 {
    (0..depth).map(|outer| address.coefficient(outer)).fold(0, gcd)
}
