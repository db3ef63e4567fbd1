//! Classifies a vector access by the distance between its lanes in memory.

use super::element::ElementRef;
use super::iterators::{LANE_DIM, UNROLL_DIM};
use super::layout::Layout;
use crate::scop::Storage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// All lanes access one element.
    Uniform,
    Contiguous,
    /// Contiguous, with the last lane at the lowest address.
    Reversed,
    /// The lanes are `stride` elements apart, and close enough for two wide loads and a shuffle.
    Interleaved {
        stride: i64,
    },
    /// Needs an address for each lane.
    Gather,
}

impl AccessKind {
    /// Returns true if no single load or store covers exactly the lanes.
    pub fn is_scattered(self) -> bool {
        matches!(self, Self::Interleaved { .. } | Self::Gather)
    }
}

pub fn select_access_kind(layout: &Layout, element: &ElementRef) -> AccessKind {
    if element.lane_count == 1 {
        return AccessKind::Uniform;
    }
    match compute_stride(layout, element, LANE_DIM) {
        Some(1) => AccessKind::Contiguous,
        Some(-1) => AccessKind::Reversed,
        Some(stride @ 2..=4) => AccessKind::Interleaved { stride },
        _ => AccessKind::Gather,
    }
}

/// Returns true if the unrolled copies of `element` are adjacent in memory and its lanes are not, so that all
/// `unroll_factor` copies can be accessed together through a transposition in registers.
pub fn is_transposable(layout: &Layout, element: &ElementRef, unroll_factor: i64) -> bool {
    let is_contiguous = |dim| compute_stride(layout, element, dim).is_some_and(|stride| stride.abs() == 1);
    unroll_factor > 1
        && unroll_factor.count_ones() == 1
        && element.lane_count % unroll_factor == 0
        && is_contiguous(UNROLL_DIM)
        && !is_contiguous(LANE_DIM)
}

/// Returns the distance in elements between consecutive iterations of `dim`, if it is constant and only the
/// innermost subscript of `element` uses `dim`.
pub fn compute_stride(layout: &Layout, element: &ElementRef, dim: usize) -> Option<i64> {
    let array = &layout.scop.arrays[element.array];
    let element_bytes = array.element.bytes();
    let (innermost, innermost_bytes) = match &array.storage {
        Storage::Temporary { .. } => (*layout.buffers[&element.array].subscript_order.last()?, element_bytes),
        Storage::Strided { strides, .. } | Storage::PointerTable { strides, .. } => {
            let bytes = strides.last()?.as_constant()?;
            (element.subscripts.len() - 1, bytes)
        }
    };
    let are_others_invariant = element
        .subscripts
        .iter()
        .enumerate()
        .all(|(index, subscript)| index == innermost || !subscript.uses_iterator(dim));
    let bytes = element.subscripts[innermost].slope(dim).filter(|_| are_others_invariant)? * innermost_bytes;
    (bytes % element_bytes == 0).then(|| bytes / element_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Scalar;
    use crate::isl;
    use crate::scop::{Access, AffineExpr, Array, InvariantId, Scop};

    /// Calls `query` on eight lanes of `a[subscripts]`, where `a` is a matrix of doubles with rows of 100 elements.
    fn query_matrix_access<T>(subscripts: [AffineExpr; 2], query: impl FnOnce(&Layout, &ElementRef) -> T) -> T {
        let mut scop = Scop::default();
        let storage = Storage::Strided { base: InvariantId(0), strides: vec![800.into(), 8.into()] };
        let array = scop.arrays.push(Array { name: "a".into(), element: Scalar::Double, storage });
        let element = ElementRef::from_access(&Access::new(array, subscripts), 8).unwrap();
        isl::with_session(|| query(&Layout::new(&scop), &element))
    }

    #[test]
    fn access_kind_follows_the_lane_stride() {
        let select = |row_stride: i64, column_stride: i64| {
            let subscripts = [row_stride, column_stride].map(|stride| AffineExpr::iterator(LANE_DIM) * stride);
            query_matrix_access(subscripts, select_access_kind)
        };
        assert_eq!(select(0, 0), AccessKind::Uniform);
        assert_eq!(select(0, 1), AccessKind::Contiguous);
        assert_eq!(select(0, -1), AccessKind::Reversed);
        assert_eq!(select(0, 4), AccessKind::Interleaved { stride: 4 });
        assert_eq!([select(0, 5), select(0, -2), select(1, 0), select(1, 1)], [AccessKind::Gather; 4]);
    }

    #[test]
    fn column_access_is_transposable_if_the_unroll_factor_is_a_power_of_two() {
        let check = |dims: [usize; 2], unroll_factor| {
            query_matrix_access(dims.map(AffineExpr::iterator), |layout, element| {
                is_transposable(layout, element, unroll_factor)
            })
        };
        assert!(check([LANE_DIM, UNROLL_DIM], 4));
        assert!(!check([LANE_DIM, UNROLL_DIM], 3));
        assert!(!check([UNROLL_DIM, LANE_DIM], 4));
    }
}
