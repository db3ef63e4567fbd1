//! The checks that read memory in loops: scans, and the checks of writes through row pointers.
//!
//! They run interleaved, in the order of the original's loops. So the guard stops at the first side exit that the
//! original would take, or the first write that would change its inputs, and performs no later read.

use itertools::Itertools;

use super::auxiliary::AuxiliaryParameters;
use super::emitter::Emitter;
use super::extrema::{Domain, Extrema};
use super::footprint::{Footprint, needs_index_range};
use super::instructions::{emit_all, emit_true, get_fallback_reason};
use super::rows::RowSet;
use super::span::{CheckedSpan, Span, emit_memory_span, emit_strided_span};
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::base::{PrimaryMap, Refusal, SourceLocation};
use crate::kernel::{Builder, FallbackReason, MemoryOperand, Register, Type};
use crate::scop::{
    AffineExpr, ArrayId, Assumption, Body, Condition, MemoryRef, Node, Scop, Subscript, ValueId, WriteCheck,
};

/// One check, with the bounding box of the iterations in which it runs.
#[derive(Clone)]
struct OrderedCheck<'a> {
    /// See [`Assumption::Scan`].
    position: &'a [u32],
    /// The first and the last value of each iterator.
    bounds: Vec<(Register, Register)>,
    /// An `i1` that is true if the iterators that are bound so far lie within `bounds`.
    is_active: Register,
    kind: OrderedCheckKind<'a>,
}

#[derive(Clone)]
enum OrderedCheckKind<'a> {
    Scan { domain: &'a Condition, body: &'a Body, fallback_reason: FallbackReason },
    RowWrite { array: ArrayId, footprint: Footprint, protected: Vec<Span> },
}

/// Emits all scans, and the write checks that do not precede an invariant.
pub fn emit_ordered_checks(emitter: &mut Emitter, extrema: &mut Extrema) -> Result<()> {
    require_known_spans(emitter.scop, &emitter.auxiliary)?;
    let (mut row_checks, mut scans) = (Vec::new(), Vec::new());
    for assumption in &emitter.scop.assumptions {
        match assumption {
            Assumption::Unmodified(check) if check.before.is_none() => {
                row_checks.push(build_row_write_check(emitter, extrema, check)?);
            }
            Assumption::Scan { kind, position, depth, domain, body } => {
                let kind = OrderedCheckKind::Scan { domain, body, fallback_reason: get_fallback_reason(*kind) };
                scans.push(build_check(emitter, extrema, position, &Domain::new(*depth, domain), kind)?);
            }
            _ => {}
        }
    }
    // A scan stands for the terminator of its block, so it follows the writes at the same position.
    let checks = row_checks.into_iter().chain(scans).sorted_by_key(|check| check.position).collect_vec();
    emit_checks(emitter, extrema, &checks)
}

/// Emits an `i1` that is true if the write of `check` is disjoint from all that it protects. For a write through a
/// row pointer, the emitted code falls back itself, and the result is constant true.
pub fn emit_write_check(emitter: &mut Emitter, extrema: &mut Extrema, check: &WriteCheck) -> Result<Register> {
    if emitter.scop.arrays[check.write.array].get_pointer_table().is_some() {
        let row_check = build_row_write_check(emitter, extrema, check)?;
        emit_checks(emitter, extrema, &[row_check])?;
        return Ok(emit_true(emitter.builder));
    }
    let protected = emit_protected_spans(emitter, extrema, check)?;
    let written = emit_strided_span(emitter, extrema, check.write.array, &[get_footprint(check)?], false)?;
    Ok(emit_is_disjoint_from_all(emitter.builder, written, &protected))
}

/// Refuses a scop whose ordered checks need a span that is known only after them.
fn require_known_spans(scop: &Scop, auxiliary: &AuxiliaryParameters) -> Result<()> {
    let list_inputs = |assumption: &Assumption| match assumption {
        Assumption::Unmodified(check) => check.protected.clone(),
        Assumption::Scan { body, .. } => {
            let arrays = body.reads().flat_map(|(_, read)| scop.list_array_and_tables(read.array));
            arrays.filter(|&array| scop.needs_span(array)).map(MemoryRef::Array).collect()
        }
        _ => Vec::new(),
    };
    if scop.assumptions.iter().flat_map(list_inputs).any(|memory| needs_index_range(scop, auxiliary, memory)) {
        let reason = "an array that an error test reads is also read at a data-dependent index; declare the arrays \
                      'restrict'";
        return Err(Refusal::unsupported(reason, &SourceLocation::default()));
    }
    Ok(())
}

fn get_footprint(check: &WriteCheck) -> Result<Footprint> {
    let subscripts = check.write.affine_subscripts();
    let subscripts = subscripts.ok_or_else(|| Refusal::bug("a checked write has a data-dependent subscript"))?;
    Ok(Footprint { domain: Domain::new(check.depth, &check.domain), subscripts, always_loads_row: true })
}

fn emit_protected_spans(emitter: &mut Emitter, extrema: &mut Extrema, check: &WriteCheck) -> Result<Vec<Span>> {
    let emit_span = |&memory| {
        let CheckedSpan { span, is_valid } = emit_memory_span(emitter, extrema, memory, false)?;
        emitter.builder.require(is_valid, FallbackReason::Overlap);
        Ok(span)
    };
    check.protected.iter().map(emit_span).collect()
}

fn emit_is_disjoint_from_all(builder: &mut Builder, written: CheckedSpan, protected: &[Span]) -> Register {
    let conditions = protected.iter().map(|&other| written.span.emit_is_disjoint(builder, other)).collect_vec();
    emit_all(builder, conditions.into_iter().chain([written.is_valid]))
}

/// Emits the bounding box of `domain`, and returns a check that runs within it.
fn build_check<'a>(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    position: &'a [u32],
    domain: &Domain,
    kind: OrderedCheckKind<'a>,
) -> Result<OrderedCheck<'a>> {
    let mut bounds = Vec::new();
    for iterator in (0..domain.depth).map(AffineExpr::iterator) {
        let (first, last) = (extrema.compute_min(domain, &iterator)?, extrema.compute_max(domain, &iterator)?);
        bounds.push((emitter.emit_narrow(&first)?, emitter.emit_narrow(&last)?));
    }
    let is_active = emitter.emit_condition(&extrema.approximate_nonempty_condition(domain))?;
    Ok(OrderedCheck { position, bounds, is_active, kind })
}

/// Returns the ordered form of `check`. It tests a whole row at once, so the loops that do not select the row run
/// only their first iteration.
fn build_row_write_check<'a>(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    check: &'a WriteCheck,
) -> Result<OrderedCheck<'a>> {
    let (scop, array) = (emitter.scop, check.write.array);
    let (footprint, protected) = (get_footprint(check)?, emit_protected_spans(emitter, extrema, check)?);
    let table_rank = scop.arrays[array].get_pointer_table().map_or(0, |table| scop.rank(table));
    let kind = OrderedCheckKind::RowWrite { array, footprint: footprint.clone(), protected };
    let mut row_check = build_check(emitter, extrema, &check.position, &footprint.domain, kind)?;
    for (depth, (first, last)) in row_check.bounds.iter_mut().enumerate() {
        if !footprint.subscripts[..table_rank].iter().any(|subscript| subscript.uses_iterator(depth)) {
            *last = *first;
        }
    }
    Ok(row_check)
}

/// Emits `checks`, which are sorted by position and share the loops whose iterators are bound.
fn emit_checks(emitter: &mut Emitter, extrema: &mut Extrema, checks: &[OrderedCheck]) -> Result<()> {
    let depth = emitter.bindings.iterators.len();
    let get_loop =
        |check: &OrderedCheck| check.position.get(depth).copied().filter(|_| check.position.len() > depth + 1);
    for group in checks.chunk_by(|first, second| get_loop(first).is_some() && get_loop(first) == get_loop(second)) {
        match group {
            [check] => emitter.emit_if(check.is_active, |emitter| {
                emitter.emit_loop_nest(check.bounds.get(depth..).unwrap_or_default(), |emitter, iterators| {
                    emitter.bindings.iterators.extend(iterators);
                    emit_iteration(emitter, extrema, &check.kind)
                })
            })?,
            _ => emit_shared_loop(emitter, extrema, group)?,
        }
        emitter.bindings.iterators.truncate(depth);
    }
    Ok(())
}

/// Emits one loop over the iterations of all active checks of `group`.
fn emit_shared_loop(emitter: &mut Emitter, extrema: &mut Extrema, group: &[OrderedCheck]) -> Result<()> {
    let (depth, builder) = (emitter.bindings.iterators.len(), &mut *emitter.builder);
    let [zero, min_value, max_value] = [0, i64::MIN, i64::MAX].map(|constant| builder.index(constant));
    // A scan omits the inner loops in which its data is invariant, and runs in their first iteration.
    let get_bounds = |check: &OrderedCheck| check.bounds.get(depth).copied().unwrap_or((zero, zero));
    let (mut first, mut last) = (max_value, min_value);
    for check in group {
        let (check_first, check_last) = get_bounds(check);
        let check_first = builder.select(check.is_active, check_first, max_value);
        let check_last = builder.select(check.is_active, check_last, min_value);
        first = builder.binary(Binary::SMin, first, check_first);
        last = builder.binary(Binary::SMax, last, check_last);
    }
    emitter.emit_loop_nest(&[(first, last)], |emitter, iterators| {
        emitter.bindings.iterators.extend(iterators);
        let inner_checks = group.iter().map(|check| {
            let (builder, (first, last)) = (&mut *emitter.builder, get_bounds(check));
            let pairs = [(first, iterators[0]), (iterators[0], last)];
            let conditions = pairs.map(|(lower, upper)| builder.compare(Compare::Sle, lower, upper));
            let is_active = emit_all(builder, conditions.into_iter().chain([check.is_active]));
            OrderedCheck { is_active, ..check.clone() }
        });
        let inner_checks = inner_checks.collect_vec();
        emit_checks(emitter, extrema, &inner_checks)
    })
}

/// Emits one iteration of a check, all of whose iterators are bound.
fn emit_iteration(emitter: &mut Emitter, extrema: &mut Extrema, kind: &OrderedCheckKind) -> Result<()> {
    match kind {
        OrderedCheckKind::Scan { domain, body, fallback_reason } => {
            let is_in_domain = emitter.bindings.emit_condition(emitter.builder, domain);
            emitter.emit_if(is_in_domain, |emitter| {
                let passed = emit_scan_body(emitter, body);
                emitter.builder.require(passed, *fallback_reason);
                Ok(())
            })
        }
        OrderedCheckKind::RowWrite { array, footprint, protected } => {
            let rows = RowSet::emit(emitter, extrema, *array, std::slice::from_ref(footprint))?;
            let row = footprint.subscripts[..rows.bounding_box.bounds.len()].iter();
            let row = row.map(|subscript| emitter.bindings.emit_expr(emitter.builder, subscript)).collect_vec();
            rows.emit_row_span(emitter, extrema, &row, false, |builder, written| {
                let is_disjoint = emit_is_disjoint_from_all(builder, written, protected);
                builder.require(is_disjoint, FallbackReason::Overlap);
            })
        }
    }
}

/// Emits `body`, and returns its last value.
fn emit_scan_body(emitter: &mut Emitter, body: &Body) -> Register {
    let Emitter { builder, bindings, scop, .. } = emitter;
    let mut values = PrimaryMap::<ValueId, Register>::default();
    for value in body.values.values() {
        let register = match &value.node {
            Node::Constant(bits) => builder.constant(Type::scalar(value.ty), *bits),
            Node::Invariant(id) => bindings.invariants[id],
            Node::Affine(expr) => bindings.emit_expr(builder, expr),
            Node::Condition(condition) => bindings.emit_condition(builder, condition),
            Node::Apply(op, operands) => {
                builder.apply(value.ty, op.clone(), &operands.iter().map(|&operand| values[operand]).collect_vec())
            }
            Node::Read(access) => {
                let emit_subscript = |subscript: &Subscript| match subscript {
                    Subscript::Affine(expr) => bindings.emit_expr(builder, expr),
                    Subscript::Data(value) => values[*value],
                };
                let subscripts = access.subscripts.iter().map(emit_subscript).collect_vec();
                let mask = access.predicate.map(|predicate| values[predicate]);
                let address = bindings.emit_masked_address(builder, scop, access.array, &subscripts, mask);
                builder.load(Type::scalar(value.ty), MemoryOperand { address, mask, align: 1 })
            }
        };
        values.push(register);
    }
    values.values().last().copied().unwrap_or_else(|| emit_true(builder))
}
