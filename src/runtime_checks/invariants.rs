//! Computes the invariants. A hoisted load or a trapping operation runs only after the checks that precede it.

use std::collections::BTreeSet;

use super::emitter::Emitter;
use super::extrema::Extrema;
use super::pending::PendingChecks;
use crate::base::Op;
use crate::base::op::{Binary, Cast};
use crate::base::refusal::Result;
use crate::kernel::{Builder, Expression, MemoryOperand, Register, Type};
use crate::scop::{Condition, InvariantId, Source, collect_parameters};

/// Emits those of the invariants `required` that have no register yet, with their transitive operands. Before an
/// invariant that is not speculatable, it emits the checks in `pending` that precede it.
pub fn emit_invariants(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    pending: &mut PendingChecks,
    mut required: BTreeSet<InvariantId>,
) -> Result<()> {
    let scop = emitter.scop;
    // The checks before the last such invariant include those before all earlier ones.
    let mut has_check_inputs = false;
    for (id, invariant) in scop.invariants.iter().rev() {
        if required.contains(&id) {
            required.extend(collect_operands(&invariant.source));
            if !has_check_inputs && !is_speculatable(&invariant.source) {
                required.extend(pending.list_inputs_before(id));
                has_check_inputs = true;
            }
        }
    }
    required.retain(|id| !emitter.bindings.invariants.contains_key(id));
    for id in required {
        if !is_speculatable(&scop.invariants[id].source) {
            pending.emit_before(emitter, extrema, Some(id))?;
        }
        let value = emit_invariant(emitter, id)?;
        emitter.bindings.invariants.insert(id, value);
        emitter.magnitudes.infer_from_source(scop, id);
    }
    Ok(())
}

fn collect_operands(source: &Source) -> BTreeSet<InvariantId> {
    let (operands, condition) = match source {
        Source::LiveIn(_) | Source::LiveOut(_) | Source::Constant(_) => return BTreeSet::new(),
        Source::Affine(expr) => return collect_parameters(|visitor| expr.visit_atoms(visitor)),
        Source::Apply { operands, condition, .. } => (operands.as_slice(), condition),
        Source::Load { address, condition } => (std::slice::from_ref(address), condition),
    };
    collect_parameters(|visitor| condition.visit_atoms(visitor)).into_iter().chain(operands.iter().copied()).collect()
}

/// Returns true if `source` is safe to compute even where the original does not compute it.
fn is_speculatable(source: &Source) -> bool {
    match source {
        Source::Load { .. } => false,
        Source::Apply { op, .. } => op.is_speculatable(),
        _ => true,
    }
}

fn emit_invariant(emitter: &mut Emitter, id: InvariantId) -> Result<Register> {
    let invariant = &emitter.scop.invariants[id];
    let ty = Type::scalar(invariant.ty);
    Ok(match &invariant.source {
        Source::LiveIn(index) => emitter.builder.define(ty, Expression::LiveIn(*index)),
        Source::LiveOut(index) => emitter.builder.define(ty, Expression::LiveOut(*index)),
        Source::Constant(bits) => emitter.builder.constant(ty, *bits),
        Source::Affine(expr) => emitter.bindings.emit_expr(emitter.builder, expr),
        Source::Load { address, condition } => {
            let operand = MemoryOperand::unmasked(emitter.bindings.invariants[address]);
            emit_predicated(emitter, condition, ty, |builder| builder.load(ty, operand))?
        }
        Source::Apply { op, operands, condition } => {
            let operands: Vec<_> = operands.iter().map(|operand| emitter.bindings.invariants[operand]).collect();
            emit_predicated(emitter, condition, ty, |builder| {
                let value = builder.apply(ty.scalar, op.clone(), &operands);
                // These operations can yield poison. The original may never use it, but the guard branches on it.
                match op {
                    Op::Binary(Binary::Shl | Binary::LShr | Binary::AShr, _)
                    | Op::Cast(Cast::FpToSi | Cast::FpToUi) => builder.apply(ty.scalar, Op::Freeze, &[value]),
                    _ => value,
                }
            })?
        }
    })
}

/// Emits code that runs `emit_value` only if `condition` is true. Otherwise the result is zero or a NaN.
fn emit_predicated(
    emitter: &mut Emitter,
    condition: &Condition,
    ty: Type,
    emit_value: impl FnOnce(&mut Builder) -> Register,
) -> Result<Register> {
    if condition.is_true() {
        return Ok(emit_value(emitter.builder));
    }
    let condition = emitter.emit_condition(condition)?;
    // Arithmetic on a quiet NaN raises no exception flag, whereas a division by zero would.
    let default = emitter.builder.constant(ty, if ty.scalar.is_float() { u128::MAX } else { 0 });
    let result = emitter.builder.create_variable(default);
    emitter.builder.emit_if(condition, |builder| {
        let value = emit_value(builder);
        builder.assign(result, value);
    });
    Ok(emitter.builder.read_variable(result))
}
