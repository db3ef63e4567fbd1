//! Parameters that exist only in the guard.

use crate::base::op::Cast;
use crate::scop::{Access, InvariantId, Scop, StatementId};

/// The parameters that the guard's affine expressions use besides the invariants of the scop. Their ids follow those
/// of `Scop::invariants`, so they must not be used to index it.
pub struct AuxiliaryParameters<'s> {
    /// The subscripts of the current row of a pointer table. A table of rank `n` uses the first `n`.
    pub row_subscripts: Vec<InvariantId>,
    /// One entry for each of [`Scop::list_index_arrays`].
    pub index_ranges: Vec<IndexRange<'s>>,
}

/// The range of the values that one read of an index array yields.
#[derive(Clone, Copy)]
pub struct IndexRange<'s> {
    pub statement: StatementId,
    pub read: &'s Access,
    /// Extends a value to 64 bits.
    pub extension: Cast,
    /// The minimum and the maximum of the extended values.
    pub bounds: [InvariantId; 2],
}

impl<'s> AuxiliaryParameters<'s> {
    pub fn new(scop: &'s Scop) -> Self {
        let mut next_id = scop.invariants.next_key();
        let mut allocate_id = || {
            let id = next_id;
            next_id.0 += 1;
            id
        };
        let tables = scop.arrays.values().filter_map(|array| array.get_pointer_table());
        let max_table_rank = tables.map(|table| scop.rank(table)).max().unwrap_or(0);
        let row_subscripts = (0..max_table_rank).map(|_| allocate_id()).collect();
        let index_ranges = scop.list_index_arrays().into_iter().map(|(statement, read, extension)| IndexRange {
            statement,
            read,
            extension,
            bounds: [allocate_id(), allocate_id()],
        });
        Self { row_subscripts, index_ranges: index_ranges.collect() }
    }

    /// Returns the bounds of `read`, which is identified by its address within the scop.
    pub fn find_index_bounds(&self, read: &Access) -> Option<[InvariantId; 2]> {
        self.index_ranges.iter().find(|range| std::ptr::eq(range.read, read)).map(|range| range.bounds)
    }

    pub fn is_index_bound(&self, id: InvariantId) -> bool {
        self.index_ranges.iter().any(|range| range.bounds.contains(&id))
    }
}
