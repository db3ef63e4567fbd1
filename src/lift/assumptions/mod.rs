//! What the model assumes, and the order in which the guard can check it.

pub mod control_reads;
pub mod growth;
pub mod hoisting;
pub mod invariants;
pub mod proofs;
pub mod refinement;
pub mod speculation;
pub mod state;
