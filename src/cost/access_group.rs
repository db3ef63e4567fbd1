//! The strides of array accesses along the axes of a candidate schedule.

use itertools::Itertools;

use super::axes::AxisSet;
use super::linear::Vector;
use super::table;
use crate::scop::{AffineExpr, ArrayId, StatementId, ValueId};

/// The accesses of one loop body to one array whose subscripts differ only by constants.
pub struct AccessGroup {
    pub array: ArrayId,
    pub element_bytes: i64,
    pub is_temporary: bool,
    /// `slopes[subscript][axis]` is the change of the subscript when the axis is incremented.
    pub slopes: Vec<Vector>,
    /// The axes with a nonzero slope.
    pub(super) varying_axes: AxisSet,
    /// The subscript with the smallest stride, and that stride in bytes. `None` for a temporary with no layout yet.
    pub inner_stride: Option<(usize, i64)>,
    /// Whether predicates, piecewise or data-dependent subscripts, or a non-convex domain prevent packing,
    /// transposition and promotion to registers.
    pub is_irregular: bool,
    pub(super) is_predicated: bool,
    /// Whether its lanes come from whole vectors and shuffles, as LLVM's vectorizers load a small constant stride.
    pub(super) is_interleaved: bool,
    /// The axes along which the data in a subscript varies.
    pub(super) gathered_axes: AxisSet,
    /// The axes along which a subscript is clamped or wraps around at a boundary.
    pub(super) clamped_axes: AxisSet,
    /// For each read, the constant terms of its subscripts.
    pub(super) read_offsets: Vec<Vector>,
    /// For each write, the constant terms of its subscripts.
    pub(super) write_offsets: Vec<Vector>,
    pub reads: Vec<(StatementId, ValueId)>,
    /// The subscripts without their constant terms. A data-dependent subscript is `None`.
    pub(super) linear_subscripts: Vec<Option<AffineExpr>>,
}

impl AccessGroup {
    pub fn varies_along(&self, axis: usize) -> bool {
        self.varying_axes.contains(axis)
    }

    pub fn is_written(&self) -> bool {
        !self.write_offsets.is_empty()
    }

    /// Returns true if `other`, which may be in another body, reads the same array with the same slopes and offsets.
    pub fn has_same_reads(&self, other: &Self) -> bool {
        (self.array, &self.slopes, &self.read_offsets) == (other.array, &other.slopes, &other.read_offsets)
    }

    /// Returns the subscript that varies along `axis`, if there is exactly one and its slope is 1 or -1.
    pub fn find_unit_subscript(&self, axis: usize) -> Option<usize> {
        let subscript = self.slopes.iter().positions(|slopes| slopes[axis] != 0).exactly_one().ok()?;
        (self.slopes[subscript][axis].abs() == 1).then_some(subscript)
    }

    /// Returns true if consecutive iterations of `axis` access adjacent elements, or can once a layout is chosen.
    pub fn is_contiguous(&self, axis: usize) -> bool {
        self.find_unit_subscript(axis).is_some_and(|subscript| {
            self.inner_stride.is_none_or(|(inner, stride)| inner == subscript && stride.abs() == self.element_bytes)
        })
    }

    /// Returns true if consecutive iterations of `axis` access elements at a small constant distance other than one.
    pub(super) fn can_interleave(&self, axis: usize) -> bool {
        let is_near = self.inner_stride.is_some_and(|(inner, stride)| {
            let slope = self.slopes.get(inner).map_or(0, |slopes| slopes[axis]);
            (slope * stride).abs() <= table::MAX_INTERLEAVE_FACTOR * self.element_bytes
        });
        is_near && !self.is_contiguous(axis) && !self.is_predicated && !self.gathered_axes.contains(axis)
    }

    /// Returns true if `axis` changes an outer subscript, or an inner one whose stride exceeds a cache line.
    pub fn has_large_stride(&self, axis: usize) -> bool {
        self.inner_stride.is_some_and(|(inner, stride)| {
            let mut changed_subscripts = self.slopes.iter().positions(|slopes| slopes[axis] != 0);
            changed_subscripts.any(|subscript| subscript != inner || stride.abs() > table::CACHE_LINE_BYTES)
        })
    }
}
