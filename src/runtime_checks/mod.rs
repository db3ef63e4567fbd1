//! The guard: the code that runs before the new loops, computes the invariants and checks the assumptions.
//!
//! It performs a load or a division only if the original is sure to perform it on the same values, and none of its
//! arithmetic overflows undetected.
//! Its queries to isl have budgets of their own, so it must not be generated inside another budget.
//!
//! Three values hold its state. An `Emitter` appends instructions, `Extrema` caches the answers of isl, and
//! `PendingChecks` orders the checks against the hoisted loads. Each check is a function that takes those it changes.

mod alias;
mod auxiliary;
mod bindings;
mod bounding_box;
mod bounds;
mod conflicts;
pub mod cycles;
mod emitter;
mod extrema;
mod footprint;
mod index_range;
mod instructions;
mod invariants;
mod magnitudes;
mod overflow;
mod pending;
mod profitability;
mod row_alias;
mod rows;
mod scans;
mod sort;
mod span;
#[cfg(test)]
mod tests;

pub use bindings::Bindings;
use emitter::Emitter;
use extrema::Extrema;
use pending::PendingChecks;
pub use profitability::emit_profitability_check;

use crate::base::Target;
use crate::base::refusal::Result;
use crate::kernel::Builder;
use crate::plan::CostTerm;
use crate::scop::Scop;

/// Emits code that falls back unless every assumption of `scop` holds, and returns the registers of all invariants.
/// The code also falls back if a check would take more cycles than `savings`.
pub fn emit_guard(builder: &mut Builder, scop: &Scop, target: &Target, savings: &[CostTerm]) -> Result<Bindings> {
    let (mut emitter, mut extrema) = (Emitter::new(builder, scop), Extrema::new(scop));
    let mut pending = PendingChecks::new(scop);
    invariants::emit_invariants(&mut emitter, &mut extrema, &mut pending, scop.invariants.keys().collect())?;
    pending.emit_before(&mut emitter, &mut extrema, None)?;
    alias::emit_alias_checks(&mut emitter, &mut extrema, target, savings)?;
    Ok(emitter.bindings)
}
