//! The limits beyond which a nest is left unchanged. `docs/promises.md` lists them for users.

use super::refusal::Result;
use super::{Refusal, SourceLocation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub max: usize,
    /// What is counted, as a plural noun phrase that users understand.
    pub unit: &'static str,
}

impl Limit {
    const fn new(max: usize, unit: &'static str) -> Self {
        Self { max, unit }
    }

    /// Returns a refusal that names this limit and `count`, if `count` exceeds it.
    pub fn check(self, count: usize) -> Result<()> {
        if count <= self.max {
            return Ok(());
        }
        let reason = format!("it has {count} {}, and the limit is {}", self.unit, self.max);
        Err(Refusal::unsupported(reason, &SourceLocation::default()))
    }
}

// Lifting: regions and control flow.
pub const REGION_BLOCKS: Limit = Limit::new(600, "basic blocks");
pub const REGION_INSTRUCTIONS: Limit = Limit::new(12_000, "instructions");
pub const REGION_PHIS: Limit = Limit::new(256, "PHI nodes");
pub const LIFTED_LOOP_DEPTH: Limit = Limit::new(14, "nested loops");
pub const PREDICATE_LITERALS: Limit = Limit::new(64, "data-dependent conditions for one block");
pub const EXIT_CONDITION_TERMS: Limit = Limit::new(60, "terms in the exit conditions of one loop");
/// Each attempt but the last adds a refinement.
pub const LIFTING_ATTEMPTS: Limit = Limit::new(10, "attempts to model it");

// Lifting: memory, statements and assumptions.
pub const INVARIANTS: Limit = Limit::new(2000, "loop-invariant values");
pub const LIFTED_STATEMENTS: Limit = Limit::new(256, "statements");
pub const LIFTED_OPERATIONS: Limit = Limit::new(40_000, "operations in its statements");
pub const EXPRESSION_DEPTH: Limit = Limit::new(128, "levels in one expression");

// Scheduling.
pub const SCHEDULED_STATEMENTS: Limit = Limit::new(64, "stores");
pub const SCHEDULED_LOOP_DEPTH: Limit = Limit::new(8, "nested loops");
pub const SCHEDULED_PARAMETERS: Limit = Limit::new(20, "unknown values in its bounds and subscripts");

// Run-time checks.
pub const ALIAS_PAIRS: Limit = Limit::new(400, "pairs of arrays that might overlap");
/// The sweep over the sorted rows gives each array one bit of an `i64`.
pub const ROW_ALIAS_ARRAYS: Limit = Limit::new(64, "arrays in an overlap check of row pointers");
/// The sum of more products might overflow 128 bits.
pub const BOUNDS_CHECK_PRODUCTS: Limit = Limit::new(12, "products in one bounds check");

// Code generation.
/// Bounds the compile time of LLVM's back end. Each lane of a gather or scatter counts as one or more values.
pub const KERNEL_VALUES: Limit = Limit::new(30_000, "values in its optimized code");
/// Applies to the buffers of one thread. Tiles bound most buffers, but one that holds whole rows grows with the data.
pub const SCRATCH_MEBIBYTES: Limit = Limit::new(16, "MiB of scratch memory");
