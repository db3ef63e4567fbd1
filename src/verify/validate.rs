//! Translation validation, for the option `validate`: interprets a lifted scop and its final kernel on the same small
//! random inputs, and compares memory, calls and `errno`.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use itertools::Itertools;

use super::experiment::Experiment;
use super::inputs::{count_violated_assumptions, find_stride_inputs};
use crate::analysis::Analyses;
use crate::base::Refusal;
use crate::base::Scalar;
use crate::base::refusal::Result;
use crate::kernel::Kernel;
use crate::kernel::interpreter::KernelOutcome;
use crate::scop::{InvariantId, ParameterSpace, Scop, Source};

/// Validation ends after this many inputs for which the kernel did not fall back.
const REQUIRED_RUN_COUNT: usize = 3;
const MAX_ATTEMPT_COUNT: u64 = 24;
const MAX_SEARCH_STEPS: usize = 300;
/// Values for an input that bounds no loop, such as a length that a bounds check reads or a descriptor's stride.
const LARGE_VALUES: [i64; 3] = [64, 4096, 1 << 18];

/// Returns the number of inputs on which `kernel` ran and agreed with `lifted`. That is zero if no generated input passes
/// the kernel's checks, if constant sizes are too large to interpret, or if `lifted` allows reassociation.
/// A difference is an internal error.
pub fn validate_kernel(lifted: &Scop, variant: &Scop, kernel: &Kernel) -> Result<usize> {
    if allows_reassociation(variant) {
        return Ok(0);
    }
    let mut run_count = 0;
    for seed in 0..MAX_ATTEMPT_COUNT {
        let Some(values) = choose_inputs(lifted, seed) else { continue };
        let names = values.keys().map(ToString::to_string).collect_vec();
        let parameters = names.iter().map(String::as_str).zip(values.into_values()).collect_vec();
        // The original itself may be invalid on random data, for example if it divides by zero.
        let experiment = Experiment::new(lifted, &parameters, seed).inspect_err(|error| tracing::trace!(error));
        let Ok(experiment) = experiment else { continue };
        let outcome = experiment.check_kernel(kernel).map_err(|error| {
            Refusal::bug(format!("validation failed for the inputs {parameters:?} and seed {seed}: the kernel {error}"))
        })?;
        tracing::trace!(?parameters, ?outcome);
        run_count += usize::from(outcome == KernelOutcome::Ran);
        if run_count == REQUIRED_RUN_COUNT {
            break;
        }
    }
    Ok(run_count)
}

/// Returns true if `scop` has a floating-point reduction that a plan may reorder, which changes its bits.
fn allows_reassociation(scop: &Scop) -> bool {
    let analyses = Analyses::new(scop);
    analyses.get_reductions().iter().any(|(id, reduction)| {
        reduction.is_some_and(|reduction| {
            reduction.is_reorderable && scop.statements[id].body.values[reduction.accumulator].ty.is_float()
        })
    })
}

/// Searches for values of the integer inputs of `scop` that satisfy its assumptions on parameters. Loop bounds are small,
/// except that one or all may exceed a register tile.
fn choose_inputs(scop: &Scop, seed: u64) -> Option<BTreeMap<InvariantId, i64>> {
    let mut rng = Rng::with_seed(seed);
    let bounds = find_bound_inputs(scop);
    let inputs = scop.invariants.iter().filter(|(_, invariant)| {
        matches!((invariant.ty, &invariant.source), (Scalar::Int(_), Source::LiveIn(_) | Source::Load { .. }))
    });
    let inputs = inputs.map(|(id, _)| id).collect_vec();
    let depth = scop.statements.values().map(|statement| statement.depth()).max().unwrap_or(0);
    let small_sizes = if depth > 3 { 2..6 } else { 3..12 };
    let (long_bound, common_size) = (rng.choice(&bounds).copied(), rng.i64(small_sizes.clone()));
    let (has_equal_bounds, has_large_lengths) = (rng.u8(..3) == 0, rng.bool());
    let mut choose_initial = |id: InvariantId| match bounds.contains(&id) {
        true if Some(id) == long_bound && !has_equal_bounds => rng.i64(17..if depth > 2 { 36 } else { 70 }),
        true if has_equal_bounds => common_size,
        false if has_large_lengths => LARGE_VALUES[rng.usize(..LARGE_VALUES.len())],
        _ => rng.i64(small_sizes.clone()),
    };
    let mut values: BTreeMap<_, _> = inputs.iter().map(|&id| (id, choose_initial(id))).collect();
    let mut violation_count = count_violated_assumptions(scop, &values, seed);
    for _ in 0..MAX_SEARCH_STEPS {
        if violation_count == 0 {
            // Without a value, the input generator gives a stride the smallest one that separates the rows.
            let derived_strides = if seed % 4 == 3 { Vec::new() } else { find_stride_inputs(scop) };
            values.retain(|id, _| bounds.contains(id) || !derived_strides.contains(id));
            return Some(values);
        }
        let (id, other) = (*rng.choice(&inputs)?, *rng.choice(&inputs)?);
        let largest = if bounds.contains(&id) { 40 } else { LARGE_VALUES[2] };
        let candidates = [0, 1, 4, 8, rng.i64(2..40), values[&other], values[&other] + 1, largest];
        let mut candidate = values.clone();
        candidate.insert(id, rng.choice(candidates)?.min(largest));
        let candidate_count = count_violated_assumptions(scop, &candidate, seed);
        if candidate_count < violation_count {
            (values, violation_count) = (candidate, candidate_count);
        }
    }
    None
}

/// Returns the invariants on which the statements' domains depend, directly or through other invariants.
fn find_bound_inputs(scop: &Scop) -> BTreeSet<InvariantId> {
    let domains = ParameterSpace::from_conditions(scop.statements.values().map(|statement| &statement.domain));
    let (mut pending, mut inputs) = (domains.parameters().to_vec(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        match &scop.invariants[id].source {
            Source::Apply { operands, .. } => pending.extend(operands),
            Source::Affine(index) => {
                pending.extend(ParameterSpace::from_conditions([&index.clone().at_least(0)]).parameters())
            }
            _ => _ = inputs.insert(id),
        }
    }
    inputs
}
