//! The checks that send a call to the original if the new code would not be faster.

use super::bindings::Bindings;
use super::cycles;
use super::emitter::Emitter;
use super::extrema::Extrema;
use super::invariants::emit_invariants;
use super::pending::PendingChecks;
use crate::base::op::Compare;
use crate::base::refusal::Result;
use crate::kernel::{Builder, Expression, FallbackReason, Register, Type};
use crate::plan::{CostTerm, SizeTest};
use crate::scop::{Scop, collect_parameters};

/// Emits code that falls back unless the call passes `test`. An overflow in it can only cost time, because the
/// assumptions are checked later.
///
/// Calls also fall back until their accumulated savings reach `cold_start_cycles`. So a small nest gains if it runs
/// often, and loses nothing if it runs once.
pub fn emit_profitability_check(
    builder: &mut Builder,
    scop: &Scop,
    test: &SizeTest,
    cold_start_cycles: f64,
) -> Result<()> {
    let (mut emitter, mut extrema) = (Emitter::new(builder, scop), Extrema::new(scop));
    let mut pending = PendingChecks::new(scop);
    let size_inputs = collect_parameters(|visitor| test.min_size.visit_atoms(visitor));
    emit_invariants(&mut emitter, &mut extrema, &mut pending, size_inputs)?;
    let has_min_size = emitter.bindings.emit_condition(emitter.builder, &test.min_size);
    emitter.builder.require(has_min_size, FallbackReason::TooSmall);

    let factors = test.savings.iter().flat_map(|term| &term.factors);
    let savings_inputs = collect_parameters(|visitor| factors.for_each(|factor| factor.visit_atoms(visitor)));
    emit_invariants(&mut emitter, &mut extrema, &mut pending, savings_inputs)?;
    let Emitter { builder, bindings, .. } = emitter;
    let zero = builder.index(0);
    if let Some(amount) = require_savings_above(builder, &bindings, &test.savings, zero) {
        let goal = cycles::emit_constant(builder, cold_start_cycles);
        let is_amortized = builder.define(Type::BOOL, Expression::AccumulateBenefit { amount, goal });
        builder.require(is_amortized, FallbackReason::TooSmall);
    }
    Ok(())
}

/// Emits code that falls back unless the sum of `savings` exceeds `cycle_count`, and returns that sum. Emits nothing
/// and returns `None` if `savings` is empty.
pub fn require_savings_above(
    builder: &mut Builder,
    bindings: &Bindings,
    savings: &[CostTerm],
    cycle_count: Register,
) -> Option<Register> {
    let total = cycles::emit_sum(builder, bindings, savings)?;
    let cost = cycles::emit_from_count(builder, cycle_count);
    let is_profitable = builder.compare(Compare::Sgt, total, cost);
    builder.require(is_profitable, FallbackReason::TooSmall);
    Some(total)
}
