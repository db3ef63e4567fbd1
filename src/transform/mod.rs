//! Optional rewrites. They remove dependences at the price of memory or copies, so the scheduler may decline them.

mod copy_pivots;
mod distribute_reductions;
mod expand_rolling_buffer;
mod privatize;
mod split_at_pivots;
mod strip_mine;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;

use crate::base::Target;
use crate::base::refusal::Result;
use crate::canonicalize::Rewriter;
use crate::scop::{Scop, StatementId};

/// Equivalent forms of one canonical scop, among which the scheduler chooses.
pub struct Variants {
    full: Rewriter,
    /// How many rewrites of `full` are canonicalizations.
    canonicalization_count: usize,
    copy_free: OnceCell<Result<Rewriter>>,
}

/// Applies every optional rewrite whose preconditions `canonical` meets.
pub fn transform(canonical: Rewriter, target: &Target) -> Result<Variants> {
    let (canonicalization_count, mut full) = (canonical.history().len(), canonical);
    full.run_pass(copy_pivots::copy_pivots)?;
    full.run_pass(split_at_pivots::split_at_pivots)?;
    full.run_pass(|rewriter| expand_rolling_buffer::expand_rolling_buffers(rewriter, target.max_wavefront_lanes))?;
    full.run_pass(|rewriter| privatize::privatize_arrays(rewriter, privatize::CopyOut::Allowed))?;
    full.run_pass(|rewriter| {
        distribute_reductions::distribute_reductions(rewriter, target.operations_per_add_latency)
    })?;
    Ok(Variants { full, canonicalization_count, copy_free: OnceCell::new() })
}

impl Variants {
    /// Returns the scop without optional rewrites. Its cost in the original order is what a plan must beat.
    pub fn get_canonical(&self) -> &Scop {
        self.full.get_scop_after(self.canonicalization_count)
    }

    /// Returns the statement of the canonical scop from which statement `id` of `variant` derives, unless it is a copy.
    pub fn find_canonical_origin(&self, variant: &Rewriter, id: StatementId) -> Option<StatementId> {
        let mut optional_rewrites = variant.history()[self.canonicalization_count..].iter().rev();
        optional_rewrites.try_fold(id, |id, rewrite| Some(rewrite.witness.origins[id].first()?.statement))
    }

    /// Returns the variant with all optional rewrites.
    pub fn get_full(&self) -> &Rewriter {
        &self.full
    }

    /// Returns the variant with only those optional rewrites that add no statement instances, which is computed on
    /// first use, or `None` if that is the full variant.
    pub fn get_copy_free(&self) -> Result<Option<&Rewriter>> {
        let optional_rewrites = &self.full.history()[self.canonicalization_count..];
        if !optional_rewrites.iter().any(|rewrite| rewrite.witness.has_copies()) {
            return Ok(None);
        }
        let variant = self.copy_free.get_or_init(|| {
            let mut variant = self.full.fork_after(self.canonicalization_count)?;
            variant.run_pass(split_at_pivots::split_at_pivots)?;
            variant.run_pass(|rewriter| privatize::privatize_arrays(rewriter, privatize::CopyOut::Forbidden))?;
            Ok(variant)
        });
        variant.as_ref().map(Some).map_err(Clone::clone)
    }
}
