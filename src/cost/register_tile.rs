//! The geometry of a register tile: how many copies, lanes and registers a value occupies in it.

use itertools::Itertools;

use super::access_group::AccessGroup;
use super::axes::AxisSet;
use super::linear::Vector;
use crate::base::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RegisterTile {
    /// The unrolled-and-jammed axis and the unroll factor.
    pub unroll: Option<(usize, i64)>,
    /// The vectorized axis and the lane count.
    pub vector: Option<(usize, i64)>,
    /// The axis of the innermost loop around the tile.
    pub inner_axis: Option<usize>,
}

/// The indices of the access groups that read from a packed buffer, each with the reuse count of a packed element.
pub type Packs = Vec<(usize, f64)>;

impl RegisterTile {
    /// Returns the axis and the size of the unrolled dimension, then of the vectorized one.
    pub fn list_dims(&self) -> impl Iterator<Item = (usize, i64)> + use<> {
        [self.unroll, self.vector].into_iter().flatten()
    }

    pub fn get_unroll_axis(&self) -> Option<usize> {
        self.unroll.map(|(axis, _)| axis)
    }

    pub fn get_vector_axis(&self) -> Option<usize> {
        self.vector.map(|(axis, _)| axis)
    }

    /// Returns the number of values of `axis` that one tile covers.
    pub fn get_size(&self, axis: usize) -> i64 {
        self.list_dims().find(|&(tiled_axis, _)| tiled_axis == axis).map_or(1, |(_, size)| size)
    }

    /// Returns true if the innermost loop is over a third axis, as the reduction loop of a matrix product is.
    pub fn is_accumulating(&self) -> bool {
        self.inner_axis.is_some_and(|axis| self.get_size(axis) == 1)
    }

    /// Returns the number of unrolled copies of a value that varies along `varying_axes`.
    pub(super) fn count_copies(&self, varying_axes: AxisSet) -> f64 {
        self.unroll.filter(|&(axis, _)| varying_axes.contains(axis)).map_or(1.0, |(_, factor)| factor as f64)
    }

    /// Returns the number of lanes of a value that varies along `varying_axes`.
    pub(super) fn count_lanes(&self, varying_axes: AxisSet) -> i64 {
        self.vector.filter(|&(axis, _)| varying_axes.contains(axis)).map_or(1, |(_, lane_count)| lane_count)
    }

    /// Returns the number of vector registers in one copy of a value that varies along `varying_axes`.
    pub(super) fn count_vectors(&self, varying_axes: AxisSet, element_bytes: i64, target: &Target) -> f64 {
        ((self.count_lanes(varying_axes) * element_bytes) as f64 / target.vector_bytes as f64).ceil()
    }

    /// Returns true if a value that varies along `varying_axes` is invariant in the innermost loop.
    pub(super) fn is_hoisted(&self, varying_axes: AxisSet) -> bool {
        self.inner_axis.is_some_and(|axis| !varying_axes.contains(axis))
    }

    /// Returns true if `group` is contiguous along the copies but not the lanes, and so is transposed in registers.
    pub(super) fn is_transposed(&self, group: &AccessGroup) -> bool {
        self.vector.is_some_and(|(axis, _)| group.varies_along(axis) && !group.is_contiguous(axis))
            && self.unroll.is_some_and(|(axis, _)| group.is_contiguous(axis))
            && !self.is_hoisted(group.varying_axes)
    }

    /// Returns the distinct offsets that the accesses of `group` at `offsets` have across all copies.
    pub(super) fn unroll_offsets(&self, group: &AccessGroup, offsets: &[Vector]) -> Vec<Vector> {
        let factor = self.unroll.map_or(1, |(_, factor)| factor);
        let get_slope = |slopes: &Vector| self.unroll.map_or(0, |(axis, _)| slopes[axis]);
        let shift = |(offsets, unroll_index): (&Vector, i64)| -> Vector {
            offsets
                .iter()
                .zip(&group.slopes)
                .map(|(offset, slopes)| offset + unroll_index * get_slope(slopes))
                .collect()
        };
        offsets.iter().cartesian_product(0..factor).map(shift).sorted().dedup().collect()
    }
}
