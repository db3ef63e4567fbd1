//! Safe, owned isl types.
//!
//! isl reports failure as a null pointer, and accepts null for every object argument. So an operation that returns an
//! object propagates failure as a null object, and only a query that returns a Rust value returns an error.
//!
//! isl passes failure along as a null pointer, and accepts null wherever it takes an object. So operations here
//! cannot fail: they yield a failed object, and only a query that reads a plain value out returns an error.

#[macro_use]
mod object;
mod affine;
mod ast;
mod context;
mod flow;
mod schedule;
mod sets;

pub use affine::{Aff, AffTerms, PwAff};
pub use ast::{Expression, Operator};
#[cfg(test)]
pub use context::MAX_BUDGET;
pub use context::{with_budget, with_session};
pub use flow::compute_last_writes;
pub use schedule::compute_outer_band;
pub use sets::{BasicSet, Dim, Map, Set, Space, UnionMap, UnionSet};

// isl-rs builds and links the library. Its own wrappers dereference null after an error.
use isl_rs as _;
