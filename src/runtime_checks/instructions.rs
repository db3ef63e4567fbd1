//! Short instruction sequences and operands that several checks use.

use crate::base::op::Binary;
use crate::kernel::{Builder, FallbackReason, Register, Type, Variable};
use crate::scop::AssumptionKind;

pub fn emit_true(builder: &mut Builder) -> Register {
    builder.constant(Type::BOOL, 1)
}

/// Emits the conjunction of `conditions`.
pub fn emit_all(builder: &mut Builder, conditions: impl IntoIterator<Item = Register>) -> Register {
    let identity = emit_true(builder);
    conditions.into_iter().fold(identity, |result, condition| builder.binary(Binary::And, result, condition))
}

/// Emits `condition ? value : otherwise`.
pub fn select_or_constant(builder: &mut Builder, condition: Register, value: Register, otherwise: i64) -> Register {
    if builder.as_constant(condition) == Some(1) {
        return value;
    }
    let otherwise = builder.index(otherwise);
    builder.select(condition, value, otherwise)
}

/// Emits `variable = variable op value`.
pub fn update_variable(builder: &mut Builder, variable: Variable, op: Binary, value: Register) {
    let old = builder.read_variable(variable);
    let new = builder.binary(op, old, value);
    builder.assign(variable, new);
}

/// Returns the reason with which the guard falls back if an assumption of `kind` is false.
pub fn get_fallback_reason(kind: AssumptionKind) -> FallbackReason {
    match kind {
        AssumptionKind::MainPath => FallbackReason::TooSmall,
        AssumptionKind::NoWrap => FallbackReason::Wrap,
        AssumptionKind::NoExit => FallbackReason::SideExit,
        AssumptionKind::UnitStride => FallbackReason::Stride,
    }
}
