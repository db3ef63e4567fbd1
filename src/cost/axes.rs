//! Schedule dimensions, and the directions in a statement's iteration space that correspond to them.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::extents::{DomainSummary, Extent};
use super::linear::{Vector, build_unit_vector, get_coefficients};
use crate::scop::{AffineExpr, StatementId};

/// One dimension of a schedule: for each statement, the iteration in which an instance executes.
pub type ScheduleDim = BTreeMap<StatementId, AffineExpr>;

/// A schedule dimension in the iteration space of one statement.
#[derive(Clone)]
pub struct Axis {
    /// The change of each iterator when this dimension is incremented.
    pub(super) step: Vector,
    /// The iterator that determines `extent`: the outermost one that `step` changes and that has several values.
    pub iterator: usize,
    pub extent: Extent,
    /// The latency per iteration of the longest recurrence that this dimension carries, or zero.
    pub(super) recurrence_latency: f64,
}

/// Returns one axis for each of `dims`, followed by one for each loop of `statement` that they leave unscheduled.
/// An entry is `None` if its dimension depends linearly on the earlier ones and on the equalities of `domain`.
/// The result is `None` if the dimensions are not unimodular.
pub(super) fn build_axes(
    statement: StatementId,
    domain: &DomainSummary,
    dims: &[&ScheduleDim],
) -> Option<Vec<Option<Axis>>> {
    let (depth, mut basis) = (domain.extents.len(), domain.equalities.clone());
    let mut basis_indices =
        dims.iter().map(|dim| basis.insert(get_coefficients(&dim[&statement], depth))).collect_vec();
    basis_indices.extend((0..depth).filter_map(|iterator| basis.insert(build_unit_vector(iterator, depth))).map(Some));
    let steps = basis.invert()?;
    let build_axis = |index: usize| {
        let changed = (0..depth).filter(|&iterator| steps[index][iterator] != 0);
        let iterator = changed.min_by_key(|&iterator| domain.extents[iterator].nominal <= 1.0).unwrap_or(0);
        Axis { step: steps[index].clone(), iterator, extent: domain.extents[iterator].clone(), recurrence_latency: 0.0 }
    };
    Some(basis_indices.into_iter().map(|index| index.map(build_axis)).collect())
}

/// A bit set of axis indices.
#[derive(Clone, Copy, Default)]
pub(super) struct AxisSet(u64);

impl AxisSet {
    pub const ALL: Self = Self(u64::MAX);

    /// Returns the axes at which some vector in `slopes` is nonzero.
    pub fn from_slopes(slopes: &[Vector]) -> Self {
        let axes = slopes.iter().flat_map(|slopes| slopes.iter().positions(|&slope| slope != 0));
        Self(axes.fold(0, |bits, axis| bits | 1 << axis))
    }

    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
