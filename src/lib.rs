//! Polyloom, a polyhedral loop optimizer for LLVM. `docs/architecture.md` describes the modules.

mod analysis;
mod base;
mod canonicalize;
pub mod cli;
mod codegen;
mod cost;
mod driver;
mod emit;
mod entry;
mod isl;
mod jscop;
mod kernel;
mod lift;
mod llvm;
mod plan;
mod report;
mod runtime_checks;
mod schedule;
mod scop;
#[cfg(test)]
mod testing;
mod transform;
mod verify;
