//! Lifts LLVM IR to [`Scop`]s, without changing the IR. See `docs/lifting.md`.

mod assembly;
mod assumptions;
mod control;
mod idioms;
mod memory;
mod model;
mod region;
mod scev;
mod search;
mod statements;

use crate::base::refusal::Result;
use crate::base::{Options, Refusal, SourceLocation};
use crate::llvm::{BlockId, FunctionView, IrLoopId, IrValue, RegionInterface};
use crate::scop::Scop;
use search::Search;

/// Consecutive loop nests with their scop, or one loop with the reason why it cannot be lifted.
pub struct Candidate {
    pub location: SourceLocation,
    pub outcome: Result<(Scop, RegionInterface)>,
    pub parts: CandidateLoops,
}

/// The outermost loops of a [`Candidate`], which [`lift_parts`] retries separately.
#[derive(Clone)]
pub struct CandidateLoops(Vec<IrLoopId>);

impl CandidateLoops {
    pub fn loops(&self) -> &[IrLoopId] {
        &self.0
    }
}

/// Returns the maximal liftable regions of `function`, and a refusal for each enclosing or adjacent loop, in program
/// order. Without `options.force`, a loop that has no inner loop is lifted only together with a nest.
pub fn lift_function(function: &FunctionView, options: &Options) -> Vec<Candidate> {
    let mut search = Search::new(function, options);
    search.add_level(None);
    search.finish()
}

/// Returns the candidates that replace a region which a later phase refused: each nest of `parts` separately or, if
/// there is only one, its inner nests.
pub fn lift_parts(function: &FunctionView, options: &Options, parts: &CandidateLoops) -> Vec<Candidate> {
    let mut search = Search::new(function, options);
    match parts.0[..] {
        [only] => search.add_level(Some(only)),
        _ => search.try_each_alone(&parts.0),
    }
    search.finish()
}

/// A refusal, and the block at which to split the region before a retry.
#[derive(Clone, Debug)]
struct LiftError {
    refusal: Refusal,
    block: Option<BlockId>,
}

type LiftResult<T> = Result<T, LiftError>;

impl LiftError {
    fn new(function: &FunctionView, instruction: IrValue, reason: impl Into<String>) -> Self {
        let refusal = Refusal::unsupported(reason, &function.get_location(instruction));
        Self { refusal, block: function.code()[instruction].block }
    }

    /// Returns an error at `location` that does not influence where the region is split.
    fn at_location(location: &SourceLocation, reason: impl Into<String>) -> Self {
        Refusal::unsupported(reason, location).into()
    }
}

impl From<Refusal> for LiftError {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, block: None }
    }
}
