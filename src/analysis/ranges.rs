//! Parametric bounds on the values of an affine expression.

use crate::base::refusal::Result;
use crate::isl::Set;
use crate::scop::{AffineExpr, Condition};

/// Bounds in terms of parameters alone. They need not be tight, and either list may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueRange {
    pub lower: Vec<AffineExpr>,
    pub upper: Vec<AffineExpr>,
}

impl ValueRange {
    /// Returns the bounds of `values`, a one-dimensional set.
    pub fn from_set(values: Set) -> Result<Self> {
        let hull = Condition::from_set(&values.remove_divs().simple_hull().into())?;
        let (lower, upper) = hull.list_iterator_bounds(0);
        Ok(Self { lower, upper })
    }

    /// Returns the number of values in the range, if it is bounded on both sides.
    pub fn get_extent(&self) -> Option<AffineExpr> {
        let min = self.lower.iter().cloned().reduce(AffineExpr::max_with)?;
        Some(self.upper.iter().cloned().reduce(AffineExpr::min_with)? - min + 1)
    }

    /// Returns a constant upper bound on the extent for all parameter values, if one exists.
    pub fn find_max_constant_extent(&self) -> Option<i64> {
        let extents =
            self.upper.iter().flat_map(|upper| self.lower.iter().map(|lower| upper.clone() - lower.clone() + 1));
        extents.filter_map(|extent| extent.as_constant()).min()
    }
}
