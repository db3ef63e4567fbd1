//! References to array elements with affine subscripts.

use super::iterators::LANE_DIM;
use super::layout::Layout;
use crate::kernel::Type;
use crate::scop::{Access, AffineExpr, ArrayId};

/// One array element, or one for each lane if a subscript depends on the lane.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ElementRef {
    pub array: ArrayId,
    pub subscripts: Vec<AffineExpr>,
    pub lane_count: i64,
}

impl ElementRef {
    /// Returns the elements of `access` in a tile of `lane_count` lanes, or `None` if a subscript depends on data.
    pub fn from_access(access: &Access, lane_count: i64) -> Option<Self> {
        let element = Self { array: access.array, subscripts: access.affine_subscripts()?, lane_count };
        Some(Self { lane_count: if element.uses(LANE_DIM) { lane_count } else { 1 }, ..element })
    }

    pub fn get_type(&self, layout: &Layout) -> Type {
        Type::vector(layout.scop.arrays[self.array].element, self.lane_count as usize)
    }

    pub fn uses(&self, dim: usize) -> bool {
        self.subscripts.iter().any(|subscript| subscript.uses_iterator(dim))
    }

    /// Replaces the iterator of `dim` by `value`.
    pub fn with_iterator(&self, dim: usize, value: &AffineExpr) -> Self {
        let subscripts = self.subscripts.iter().map(|subscript| subscript.with_iterator(dim, value)).collect();
        Self { subscripts, ..*self }
    }

    /// Returns the elements that are accessed `distance` iterations of `dim` later.
    pub fn advance(&self, dim: usize, distance: i64) -> Self {
        self.with_iterator(dim, &(AffineExpr::iterator(dim) + distance))
    }

    pub fn extract_lane(&self, lane: i64) -> Self {
        Self { lane_count: 1, ..self.with_iterator(LANE_DIM, &lane.into()) }
    }

    /// Returns the corresponding elements of `packed_buffer`, or `self` if that is `None`.
    pub fn redirect_to(&self, layout: &Layout, packed_buffer: Option<ArrayId>) -> Self {
        let Some(array) = packed_buffer else { return self.clone() };
        Self { array, subscripts: layout.buffers[&array].translate_subscripts(&self.subscripts), ..*self }
    }

    /// Returns true if any lane of `self` may be the same element as any lane of `other`.
    pub fn may_alias(&self, other: &Self) -> bool {
        if self.array != other.array {
            return false;
        }
        let at_first_lane = |subscript: &AffineExpr| subscript.with_iterator(LANE_DIM, &0.into());
        let equations = self.subscripts.iter().zip(&other.subscripts).filter_map(|(left, right)| {
            let distance = (at_first_lane(left) - at_first_lane(right)).as_constant()?;
            Some((distance, left.slope(LANE_DIM)?, right.slope(LANE_DIM)?))
        });
        let equations: Vec<_> = equations.collect();
        itertools::iproduct!(0..self.lane_count, 0..other.lane_count).any(|(lane, other_lane)| {
            equations.iter().all(|(distance, slope, other_slope)| distance + slope * lane == other_slope * other_lane)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::iterators::FIRST_LOOP_DIM;

    /// Returns `a[i + stride * lane + offset]` for four lanes.
    fn build_element(stride: i64, offset: i64) -> ElementRef {
        let subscript = AffineExpr::iterator(FIRST_LOOP_DIM) + AffineExpr::iterator(LANE_DIM) * stride + offset;
        ElementRef::from_access(&Access::new(ArrayId(0), [subscript]), 4).unwrap()
    }

    #[test]
    fn vectors_alias_only_if_two_lanes_have_equal_subscripts() {
        assert!(build_element(1, 0).may_alias(&build_element(1, 3)));
        assert!(!build_element(1, 0).may_alias(&build_element(1, 4)));
        assert!(!build_element(2, 0).may_alias(&build_element(2, 1)));
        assert!(build_element(-1, 0).may_alias(&build_element(0, -3)));
        assert!(!build_element(1, 0).may_alias(&ElementRef { array: ArrayId(1), ..build_element(1, 0) }));
    }

    #[test]
    fn subscripts_at_an_unknown_distance_may_alias() {
        let other_loop = build_element(1, 100).with_iterator(FIRST_LOOP_DIM, &AffineExpr::iterator(FIRST_LOOP_DIM + 1));
        assert!(build_element(1, 0).may_alias(&other_loop));
    }
}
