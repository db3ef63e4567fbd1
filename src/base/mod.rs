//! The types and utilities that all phases share. This module imports no other.

pub mod exceptions;
pub mod ids;
pub mod limits;
pub mod machine;
pub mod op;
pub mod options;
pub mod panic;
pub mod platform;
pub mod refusal;
pub mod target;
pub mod text;

pub use cranelift_entity::{EntityRef, PrimaryMap};
pub use op::{Op, Scalar};
pub use options::Options;
pub use refusal::{Phase, Refusal, SourceLocation};
pub use target::Target;
