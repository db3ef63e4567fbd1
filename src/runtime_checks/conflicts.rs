//! The pairs of memory references that need an overlap check. Memory that is only read may overlap freely.

use std::collections::BTreeSet;

use crate::base::limits::Limit;
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation};
use crate::scop::{Assumption, MemoryRef, Scop};

/// Pairs that must not overlap. In an array that is paired with itself, no two elements may overlap.
pub type Conflicts = BTreeSet<(MemoryRef, MemoryRef)>;

pub fn collect_conflicts(scop: &Scop) -> Conflicts {
    let pairs = scop.assumptions.iter().filter_map(|assumption| match *assumption {
        Assumption::Distinct(array) => Some((MemoryRef::Array(array), MemoryRef::Array(array))),
        Assumption::Disjoint(first, second) => Some((first.min(second), first.max(second))),
        _ => None,
    });
    let is_written = |memory| matches!(memory, MemoryRef::Array(array) if scop.is_written(array));
    let is_temporary = |memory| matches!(memory, MemoryRef::Array(array) if scop.arrays[array].is_temporary());
    let needs_check = |&(first, second): &_| {
        [first, second].into_iter().any(is_written) && ![first, second].into_iter().any(is_temporary)
    };
    pairs.filter(needs_check).collect()
}

/// Returns the memory references that occur in `conflicts`.
pub fn collect_members(conflicts: &Conflicts) -> BTreeSet<MemoryRef> {
    conflicts.iter().flat_map(|&(first, second)| [first, second]).collect()
}

/// Applies [`Limit::check`], and adds to its refusal how the user can avoid the overlap checks.
pub fn check_alias_limit(limit: Limit, count: usize) -> Result<()> {
    limit.check(count).map_err(|refusal| {
        Refusal::unsupported(format!("{refusal}; declare the arrays 'restrict'"), &SourceLocation::default())
    })
}
