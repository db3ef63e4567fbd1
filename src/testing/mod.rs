//! Test support: a small language for scops, a generator of random programs in it, and property tests of the whole
//! pipeline.

mod dsl;
mod generate;
mod properties;
mod tests;

pub use dsl::scop;
pub use generate::generate_program;

pub use crate::base::machine::ExecutionResult;
pub use crate::base::machine::memory::State;
pub use crate::kernel::interpreter::{KernelOutcome, run_kernel};
pub use crate::verify::experiment::Experiment;
