//! Independent checks of rewrites and of plans. They trust nothing that a rewrite or the scheduler computed.

pub mod experiment;
pub mod inputs;
mod order;
mod rewrite;
mod structure;
#[cfg(test)]
mod tests;
mod validate;

pub use rewrite::{CheckLevel, RewriteError, check_history, check_rewrite};
pub use validate::validate_kernel;

use crate::analysis::{Analyses, DependenceKind};
use crate::base::{Phase, Refusal};
use crate::isl;
use crate::plan::{Plan, SizeTest};
use crate::scop::{ArrayId, Scop, StatementId};

const MAX_ISL_OPERATIONS: u64 = 3_000_000;

/// A plan that runs each instance of its scop once and keeps every dependence. Only [`verify`] makes one.
pub struct Verified<'s> {
    scop: &'s Scop,
    plan: Plan,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("it breaks the {} dependence from {}{:?} to {}{:?}", .0.kind, .0.source, .0.source_instance, .0.sink, .0.sink_instance)]
    DependenceViolation(Violation),
    #[error("{0}")]
    Malformed(String),
    /// The check itself could not finish.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// A violated dependence, with one pair of instances that the plan misorders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub kind: DependenceKind,
    pub array: Option<ArrayId>,
    pub source: StatementId,
    pub source_instance: Vec<i64>,
    pub sink: StatementId,
    pub sink_instance: Vec<i64>,
}

impl PlanError {
    /// Converts the rejection of a plan from the scheduler, which is an internal error unless the check could not
    /// finish.
    pub fn into_refusal(self) -> Refusal {
        match self {
            Self::Refused(refusal) => refusal,
            _ => Refusal::bug(format!("the plan is wrong: {self}")),
        }
    }
}

impl<'s> Verified<'s> {
    pub fn scop(&self) -> &'s Scop {
        self.scop
    }

    /// The size test only selects between the plan and the original, so the plan remains valid without it.
    pub fn without_size_test(&self) -> Self {
        Self { scop: self.scop, plan: Plan { root: self.plan.root.clone(), size_test: SizeTest::ALWAYS } }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }
}

pub fn verify(scop: &Scop, plan: Plan) -> Result<Verified<'_>, PlanError> {
    isl::with_budget(Phase::Verifying, MAX_ISL_OPERATIONS, || {
        let analyses = Analyses::new(scop);
        Ok(structure::check_structure(&analyses, &plan.root).and_then(|leaves| order::check_order(&analyses, &leaves)))
    })??;
    Ok(Verified { scop, plan })
}
