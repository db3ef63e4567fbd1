//! The analytical cost model. It estimates cycles from operation throughput, recurrence latency and the traffic between
//! cache levels. The constants in [`table`] only need to rank the candidate schedules.
//!
//! An *axis* is the index of a candidate schedule dimension in a [`BodySummary`]. A *copy* is one of the unrolled
//! iterations of a [`RegisterTile`]. *Nominal* values refer to the problem size that is assumed at compile time.

mod access_group;
mod axes;
mod body_summary;
mod compute;
mod extents;
pub mod linear;
mod memory;
mod op_cost;
mod original;
mod polynomial;
mod problem;
mod register_tile;
pub mod table;
#[cfg(test)]
mod tests;

pub use access_group::AccessGroup;
pub use axes::ScheduleDim;
pub use body_summary::{BodySummary, Layouts};
pub use extents::DomainSummary;
pub use memory::{LoopLevel, Traffic};
pub use original::estimate_original;
use polynomial::CostPolynomial;
pub use problem::Problem;
pub use register_tile::{Packs, RegisterTile};

use crate::plan::CostTerm;

/// The estimated cost of a set of statements.
#[derive(Clone, Default)]
pub struct Estimate {
    /// The total cycles at the nominal size.
    pub cycles: f64,
    /// The cycles at the nominal size if all data is in L1.
    pub compute_cycles: f64,
    /// `compute_cycles` as a polynomial in the parameters, for the run-time size test.
    pub terms: Vec<CostTerm>,
}

impl Estimate {
    /// Estimates `body` in the register tile `tile`, inside the loops that `traffic` was built for.
    pub fn new(problem: &Problem, body: &BodySummary, tile: &RegisterTile, packs: &Packs, traffic: &Traffic) -> Self {
        Self::with_polynomial(problem, body, tile, packs, traffic, CostPolynomial::new(problem, body, tile, packs))
    }

    fn with_polynomial(
        problem: &Problem,
        body: &BodySummary,
        tile: &RegisterTile,
        packs: &Packs,
        traffic: &Traffic,
        polynomial: CostPolynomial,
    ) -> Self {
        let trip_count = traffic.get_inner_trip_count();
        let compute = tile.estimate_cycles_per_instance(body, packs, trip_count, problem.target) * body.instance_count;
        let memory = traffic.estimate_cycles_per_instance(packs, problem.target) * body.instance_count;
        Self {
            cycles: compute.max(memory) + table::NON_OVERLAPPED_FRACTION * compute.min(memory),
            compute_cycles: compute,
            terms: polynomial.into_terms(),
        }
    }
}

impl std::iter::Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(estimates: I) -> Self {
        estimates.fold(Self::default(), |sum, estimate| Self {
            cycles: sum.cycles + estimate.cycles,
            compute_cycles: sum.compute_cycles + estimate.compute_cycles,
            terms: [sum.terms, estimate.terms].concat(),
        })
    }
}
