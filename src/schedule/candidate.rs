//! The input and the result of each recursive step of the schedule search.

use super::loops::build_serial_loop;
use crate::cost::{Estimate, Layouts, ScheduleDim};
use crate::plan::{LoopRole, ScheduleNode};
use crate::scop::ArrayId;

/// The decisions that the search has made outside a group of statements.
#[derive(Clone, Default)]
pub struct OuterContext {
    /// The enclosing loops, outermost first, each with the number of values of its dimension in one iteration.
    pub loops: Vec<(ScheduleDim, i64)>,
    /// The dimensions of the enclosing tiles. They are known to be legal for the group.
    pub tiled_dims: Vec<ScheduleDim>,
    /// The arrays whose accessed elements are already in L2.
    pub cached_arrays: Vec<ArrayId>,
    pub layouts: Layouts,
    /// Whether an enclosing tile bounds the size of the temporaries, so that their statements may be distributed.
    pub bounds_temporaries: bool,
    pub is_tiled: bool,
    pub is_time_tiled: bool,
}

/// A schedule for a group of statements, with its cost.
pub struct Candidate {
    pub root: ScheduleNode,
    pub estimate: Estimate,
    pub layouts: Layouts,
    pub is_vectorized: bool,
}

impl OuterContext {
    /// Returns the context inside tile loops over `dims` with the tile sizes `sizes`.
    pub fn enter_tiles(&self, dims: &[ScheduleDim], sizes: &[i64]) -> Self {
        let mut inner = Self { is_tiled: true, ..self.clone() };
        inner.loops.extend(dims.iter().cloned().zip(sizes.iter().copied()));
        inner.tiled_dims.extend(dims.iter().cloned());
        inner
    }
}

impl Candidate {
    /// Adds serial loops over `dims`, outermost first: a point loop for a stride of 1, and otherwise a cache tile loop.
    pub fn wrap_in_loops(self, dims: &[ScheduleDim], strides: &[i64]) -> Self {
        let root = dims.iter().zip(strides).rev().fold(self.root, |body, (dim, &stride)| {
            build_serial_loop(dim, if stride == 1 { LoopRole::Point } else { LoopRole::CacheTile(stride) }, body)
        });
        Self { root, ..self }
    }
}
