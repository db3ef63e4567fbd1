//! The iteration space of the generated code: `[unroll index, lane, loops from the outermost to the innermost]`.
//!
//! A register tile consists of unrolled copies of its statements, each of which computes one vector of lanes.

use crate::scop::{AffineExpr, Condition};

/// The dimension that selects an unrolled copy within a register tile.
pub const UNROLL_DIM: usize = 0;
/// The dimension that selects a vector lane.
pub const LANE_DIM: usize = 1;
/// The dimension of the outermost loop.
pub const FIRST_LOOP_DIM: usize = 2;

/// The extents of [`UNROLL_DIM`] and [`LANE_DIM`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileShape {
    pub unroll_factor: i64,
    pub lane_count: i64,
}

impl TileShape {
    pub const SCALAR: Self = Self { unroll_factor: 1, lane_count: 1 };

    /// Returns each tile dimension with its extent.
    pub fn list_extents(self) -> [(usize, i64); 2] {
        [(UNROLL_DIM, self.unroll_factor), (LANE_DIM, self.lane_count)]
    }

    /// Returns the condition that the unroll index and the lane lie within the tile.
    pub fn to_condition(self) -> Condition {
        let [copies, lanes] = self.list_extents().map(|(dim, extent)| {
            AffineExpr::iterator(dim).at_least(0).and(AffineExpr::iterator(dim).at_most(extent - 1))
        });
        copies.and(lanes)
    }

    /// Returns the minimum of the affine `expr` over all unroll indices and lanes.
    pub fn minimize(self, expr: AffineExpr) -> AffineExpr {
        self.list_extents().into_iter().fold(expr, |expr, (dim, extent)| {
            expr.with_iterator(dim, &if expr.coefficient(dim) < 0 { extent - 1 } else { 0 }.into())
        })
    }
}

/// Identifies the unrolled copy that is being emitted.
#[derive(Clone, Copy, Debug)]
pub enum UnrollIndex {
    Constant(i64),
    /// This copy, whose subscripts use the index of another copy if it is inactive. [`UNROLL_DIM`] is bound to that.
    Clamped(i64),
    /// Any copy: the code is in a loop over the copies, whose iterator is bound to [`UNROLL_DIM`].
    Iterator,
}

impl UnrollIndex {
    /// Returns the value of [`UNROLL_DIM`] in subscripts and conditions.
    pub fn to_expr(self) -> AffineExpr {
        match self {
            Self::Constant(index) => index.into(),
            Self::Clamped(_) | Self::Iterator => AffineExpr::iterator(UNROLL_DIM),
        }
    }

    /// Returns the position of the copy in its tile, if it is known at compile time.
    pub fn get_position(self) -> Option<usize> {
        match self {
            Self::Constant(index) | Self::Clamped(index) => Some(index as usize),
            Self::Iterator => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minimum_over_a_tile_takes_the_last_index_for_a_negative_coefficient() {
        let [unroll_index, lane, iterator] = [UNROLL_DIM, LANE_DIM, FIRST_LOOP_DIM].map(AffineExpr::iterator);
        let shape = TileShape { unroll_factor: 4, lane_count: 8 };
        assert_eq!(shape.minimize(iterator.clone() + unroll_index.clone() - lane.clone() * 2), iterator.clone() + -14);
        assert_eq!(shape.minimize(iterator.clone() - unroll_index + lane), iterator + -3);
    }
}
