//! Chooses a plan from dependences, strides and footprints. The plan is not trusted: `verify` checks it independently.

mod band;
mod baseline;
mod buffers;
mod candidate;
mod group;
mod loops;
mod nest;
mod parallelize;
mod profitability;
mod search;
mod split_reduction;
#[cfg(test)]
mod tests;
mod tile_sizes;
mod unroll_and_jam;

use candidate::OuterContext;
use group::StatementGroup;

use crate::base::refusal::Result;
use crate::base::{Options, Phase, Refusal, Target, limits};
use crate::canonicalize::Rewriter;
use crate::cost::Problem;
use crate::isl;
use crate::plan::Plan;
use crate::scop::{ParameterSpace, Scop, Statement};
use crate::transform::Variants;

/// If the variant with copies has at least this estimated speedup, the variant without copies is not scheduled.
const SUFFICIENT_SPEEDUP: f64 = 2.0;
/// The budget of isl operations for scheduling one variant.
const MAX_ISL_OPERATIONS: u64 = 4_000_000;

/// Refuses a `scop` that exceeds the scheduler's limits or that it does not support on `target`. Makes no isl calls.
pub fn check_limits(scop: &Scop, target: &Target) -> Result<()> {
    let depth = scop.statements.values().map(Statement::depth).max().unwrap_or(0);
    limits::SCHEDULED_STATEMENTS.check(scop.statements.len())?;
    limits::SCHEDULED_LOOP_DEPTH.check(depth)?;
    limits::SCHEDULED_PARAMETERS.check(ParameterSpace::from_scop(scop).parameters().len())?;
    if let Some(scatter) =
        scop.statements.values().find(|statement| statement.writes().any(|write| write.affine_subscripts().is_none()))
    {
        return Err(Refusal::unsupported("a store has a data-dependent subscript", &scatter.location));
    }
    if target.unfuses_sums
        && let Some(reduction) = scop.statements.values().find(|statement| statement.may_be_fused_sum())
    {
        let reason = "on this processor LLVM's vectorizer decides the bits of a sum of products; \
                          build with -ffp-contract=off or -ffp-contract=fast";
        return Err(Refusal::unsupported(reason, &reduction.location));
    }
    if depth == 0 { Err(Refusal::Unprofitable("the loop stores nothing".into())) } else { Ok(()) }
}

/// A plan, and the variant whose statements it schedules.
pub struct Scheduled<'v> {
    pub variant: &'v Rewriter,
    pub plan: Plan,
    /// The estimated cycles of the canonical scop divided by those of `plan`.
    speedup: f64,
}

/// Schedules the full variant, and also the one without copies if the copies may cost more than they save.
pub fn schedule<'v>(variants: &'v Variants, target: &Target, options: &Options) -> Result<Scheduled<'v>> {
    let mut best = schedule_variant(variants, variants.get_full(), target, options);
    let may_decline_copies = match &best {
        Ok(scheduled) => scheduled.speedup < SUFFICIENT_SPEEDUP && !options.force,
        Err(refusal) => matches!(refusal, Refusal::Unprofitable(_) | Refusal::Unsupported { .. }),
    };
    if may_decline_copies && let Some(variant) = variants.get_copy_free().transpose() {
        match variant.and_then(|variant| schedule_variant(variants, variant, target, options)) {
            Ok(other) if best.as_ref().is_ok_and(|best| best.speedup >= other.speedup) => {}
            other @ (Ok(_) | Err(Refusal::Bug(_))) => best = other,
            Err(_) => {}
        }
    }
    match best {
        Err(Refusal::Unprofitable(_) | Refusal::OverBudget(_)) if options.force => {
            Ok(Scheduled { variant: variants.get_full(), plan: Plan::original(variants.get_full()), speedup: 1.0 })
        }
        _ => best,
    }
}

fn schedule_variant<'v>(
    variants: &Variants,
    variant: &'v Rewriter,
    target: &Target,
    options: &Options,
) -> Result<Scheduled<'v>> {
    check_limits(variant, target)?;
    tracing::debug!("\n{}", ***variant);
    isl::with_budget(Phase::Scheduling, MAX_ISL_OPERATIONS, || {
        let problem = Problem::new(variant, target, options)?;
        let group = StatementGroup::from_problem(&problem)?;
        let Some(mut candidate) = search::schedule_group(&group, &OuterContext::default())? else {
            return Err(Refusal::Unprofitable("its dependences allow no better order".into()));
        };
        let baseline = baseline::estimate_baseline(variants, variant, &problem)?;
        let size_test = profitability::build_size_test(&problem, &baseline, &candidate.estimate)?;
        if options.threads {
            parallelize::mark_parallel_loops(&group, &mut candidate.root, 0)?;
        }
        buffers::allocate_temporaries(&group, &mut candidate.root, &candidate.layouts)?;
        let plan = Plan { root: candidate.root, size_test };
        tracing::debug!("\n{plan}");
        Ok(Scheduled { variant, plan, speedup: baseline.cycles / candidate.estimate.cycles })
    })
}
