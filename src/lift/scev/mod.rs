//! Scalar evolution: an expression over iterators and symbols for each integer and pointer of a region.
//!
//! LLVM's `ScalarEvolution` is asked first for add-recurrences, backedge-taken counts and ranges. The evaluator answers
//! where LLVM's expression is invalid, or would need another run-time check.

mod arithmetic;
pub mod conditions;
pub mod evaluator;
pub mod facts;
pub mod inductions;
pub mod loads;
mod operations;
mod phis;
pub mod predicated;
mod ranges;
pub mod recurrences;
pub mod symbols;
mod translate;
mod validate;
pub mod value_table;

pub use ranges::EntryRanges;
pub use validate::validate;
