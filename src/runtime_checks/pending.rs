//! Orders the checks that must run between the invariants, because a later hoisted load or division relies on them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::bounds::emit_non_negative_check;
use super::emitter::Emitter;
use super::extrema::{Domain, Extrema};
use super::instructions::{emit_all, get_fallback_reason};
use super::overflow::{collect_limited_parameters, emit_parameter_limit_check, visit_write_check};
use super::scans::emit_write_check;
use crate::base::refusal::Result;
use crate::kernel::{FallbackReason, Register};
use crate::scop::{
    AffineExpr, Assumption, Condition, InvariantId, MemoryRef, Scop, Storage, WriteCheck, collect_parameters,
};

/// The checks that are not emitted yet. Parameter limits come first, because the arithmetic of the other checks relies
/// on them. Write checks come last, because their addresses rely on the other checks.
pub struct PendingChecks<'s>(Vec<Check<'s>>);

struct Check<'s> {
    kind: CheckKind<'s>,
    fallback_reason: FallbackReason,
    /// The invariants that must be computed first.
    inputs: BTreeSet<InvariantId>,
}

enum CheckKind<'s> {
    ParameterLimit(InvariantId),
    Condition(&'s Condition),
    NonNegative { domain: Domain, products: &'s [(InvariantId, AffineExpr)], constant: &'s AffineExpr },
    Write(&'s WriteCheck),
}

impl<'s> PendingChecks<'s> {
    pub fn new(scop: &'s Scop) -> Self {
        let limits = collect_limited_parameters(scop).into_iter().map(|id| Check {
            kind: CheckKind::ParameterLimit(id),
            fallback_reason: FallbackReason::Wrap,
            inputs: [id].into(),
        });
        let (mut conditions, mut bounds, mut writes) = (Vec::new(), Vec::new(), Vec::new());
        for assumption in scop.list_checked_assumptions() {
            match assumption {
                Assumption::Condition(kind, condition) => {
                    conditions.extend(condition.conjuncts().iter().map(|conjunct| Check {
                        kind: CheckKind::Condition(conjunct),
                        fallback_reason: get_fallback_reason(*kind),
                        inputs: collect_parameters(|visitor| conjunct.visit_atoms(visitor)),
                    }));
                }
                Assumption::NonNegative { kind, depth, domain, products, constant } => {
                    let mut inputs = collect_parameters(|visitor| {
                        domain.visit_atoms(visitor);
                        products
                            .iter()
                            .map(|(_, expr)| expr)
                            .chain([constant])
                            .for_each(|expr| expr.visit_atoms(visitor));
                    });
                    inputs.extend(products.iter().map(|(factor, _)| factor));
                    bounds.push(Check {
                        kind: CheckKind::NonNegative { domain: Domain::new(*depth, domain), products, constant },
                        fallback_reason: get_fallback_reason(*kind),
                        inputs,
                    });
                }
                Assumption::Unmodified(check @ WriteCheck { before: Some(load), .. }) => writes.push(Check {
                    kind: CheckKind::Write(check),
                    fallback_reason: FallbackReason::Overlap,
                    inputs: collect_write_check_inputs(scop, check, *load),
                }),
                Assumption::Scan { .. }
                | Assumption::Unmodified(_)
                | Assumption::Distinct(_)
                | Assumption::Disjoint(..) => {}
            }
        }
        Self(limits.chain(conditions).chain(bounds).chain(writes).collect())
    }

    /// Returns the inputs of the checks that must run before `invariant` is computed.
    pub fn list_inputs_before(&self, invariant: InvariantId) -> impl Iterator<Item = InvariantId> {
        self.0.iter().filter(move |check| check.precedes(invariant)).flat_map(|check| &check.inputs).copied()
    }

    /// Emits and removes the checks that must run before `invariant` is computed, or all checks if it is `None`.
    pub fn emit_before(
        &mut self,
        emitter: &mut Emitter,
        extrema: &mut Extrema,
        invariant: Option<InvariantId>,
    ) -> Result<()> {
        let is_ready = |check: &mut Check| invariant.is_none_or(|invariant| check.precedes(invariant));
        let ready = self.0.extract_if(.., is_ready).collect_vec();
        let may_load = |check: &Check| matches!(check.kind, CheckKind::Write(_));
        let shares_branch =
            |earlier: &Check, later: &Check| earlier.fallback_reason == later.fallback_reason && !may_load(later);
        for group in ready.chunk_by(shares_branch) {
            let results: Vec<_> = group.iter().map(|check| check.emit(emitter, extrema)).try_collect()?;
            let passed = emit_all(emitter.builder, results);
            emitter.builder.require(passed, group[0].fallback_reason);
        }
        Ok(())
    }
}

impl Check<'_> {
    fn precedes(&self, invariant: InvariantId) -> bool {
        self.inputs.last().is_none_or(|&last| last < invariant)
    }

    /// Emits an `i1` that is true if the check passes.
    fn emit(&self, emitter: &mut Emitter, extrema: &mut Extrema) -> Result<Register> {
        match &self.kind {
            CheckKind::ParameterLimit(id) => Ok(emit_parameter_limit_check(emitter, *id)),
            CheckKind::Condition(condition) => emitter.emit_condition(condition),
            CheckKind::NonNegative { domain, products, constant } => {
                emit_non_negative_check(emitter, extrema, domain, products, constant)
            }
            CheckKind::Write(check) => emit_write_check(emitter, extrema, check),
        }
    }
}

/// Returns the invariants that must be computed before `check`, which must itself run before `load`.
fn collect_write_check_inputs(scop: &Scop, check: &WriteCheck, load: InvariantId) -> BTreeSet<InvariantId> {
    let mut inputs = collect_parameters(|visitor| visit_write_check(scop, check, visitor));
    for array in scop.list_array_and_tables(check.write.array) {
        match &scop.arrays[array].storage {
            Storage::Strided { base, .. } => inputs.extend([base]),
            Storage::PointerTable { offset, .. } => {
                inputs.extend(collect_parameters(|visitor| offset.visit_atoms(visitor)))
            }
            Storage::Temporary { .. } => {}
        }
    }
    inputs.extend(check.protected.iter().filter_map(|memory| match memory {
        MemoryRef::HoistedLoad(id) => Some(id),
        MemoryRef::Array(_) => None,
    }));
    // The check may itself load a row pointer, so it runs after everything that precedes `load`.
    inputs.extend(load.0.checked_sub(1).map(InvariantId));
    inputs
}
