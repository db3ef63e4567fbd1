//! The independent check of a rewrite: from two scops and a witness alone, it proves that they compute the same values.
//!
//! The witness pairs new instances with old ones. By induction over the execution order, the scops are equivalent if:
//! - the pairing is one-to-one (`pairing`);
//! - paired instances store equal expressions, whose reads have paired last writers or see the same initial element.
//!   A read from an unpaired statement stands for the expression that this statement stores (`values`);
//! - the same holds for a final read of each element of the program's arrays.

mod dataflow;
mod pairing;
#[cfg(test)]
mod tests;
mod values;

use pairing::Pairing;

use crate::base::refusal::Result;
use crate::base::{Phase, Refusal};
use crate::isl;
use crate::scop::{AccessId, ArrayId, Rewrite, Scop, StatementId, Witness};

const OPERATIONS_PER_REWRITE: u64 = 6_000_000;

/// How much of a rewrite is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckLevel {
    /// The pairing and the stored expressions, but last writers only if the rewrite may reorder instances and adds no
    /// arrays. Dataflow analysis of all rewrites would take more compile time than the rewrites themselves.
    Quick,
    Complete,
}

/// Why a rewrite is rejected. Statement and access ids refer to the new scop.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RewriteError {
    #[error("{0}")]
    InvalidWitness(String),
    /// `access` is the read whose value differs, or the store whose expression does.
    #[error("{statement} has another value in {access:?}")]
    DifferentValue { statement: StatementId, access: AccessId },
    #[error("the final contents of {0} differ")]
    DifferentResult(ArrayId),
    #[error("calls that set errno in {0} and {1} are reordered")]
    ReorderedCalls(StatementId, StatementId),
    /// The check could not finish.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Checks each rewrite of `history`, which leads to `result`. A rejected one is an internal error.
pub fn check_history(history: &[Rewrite], result: &Scop, level: CheckLevel) -> Result<()> {
    for (index, rewrite) in history.iter().enumerate() {
        let output = history.get(index + 1).map_or(result, |next| &next.input);
        let _span = tracing::debug_span!("check_rewrite", rewrite.name).entered();
        let check = || Ok(check_rewrite(&rewrite.input, output, &rewrite.witness, level));
        isl::with_budget(Phase::Verifying, OPERATIONS_PER_REWRITE, check)?.map_err(|error| match error {
            RewriteError::Refused(refusal) => refusal,
            _ => Refusal::bug(format!("the rewrite {} is wrong: {error}", rewrite.name)),
        })?;
    }
    Ok(())
}

/// Checks that `new` leaves the same values in the program's memory as `old`. It runs within the caller's isl budget.
pub fn check_rewrite(old: &Scop, new: &Scop, witness: &Witness, level: CheckLevel) -> Result<(), RewriteError> {
    let pairing = Pairing::new(old, new, witness)?;
    pairing.check_call_order()?;
    let only_reorders = || new.arrays.len() == old.arrays.len() && pairing.may_reorder_instances();
    values::check_values(&pairing, level == CheckLevel::Complete || only_reorders())
}
