//! Merges adjacent statements of one basic block into statements with several stores.
//!
//! A merged statement is scheduled as a unit, so merging gives up loop distribution between its parts. In return
//! its scalar temporaries need no memory, and there are fewer pairs of statements to analyze.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::scop::value_numbering::BodyBuilder;
use crate::scop::{Access, AffineExpr, ArrayId, Scop, Statement, StatementId, StatementRole, Store, ValueId};

/// Merges statements until `scop` has at most `max_statements`, or no merge is legal. Statements outside the
/// recurrences of their innermost loop are merged first, so that they can still be distributed off and vectorized.
pub fn reduce_statement_count(scop: &mut Scop, max_statements: usize) {
    if scop.statements.len() > max_statements {
        let is_parallel = scop.statements.keys().map(|id| is_innermost_parallel(scop, id)).collect_vec();
        merge_adjacent(scop, |id| is_parallel[id.0 as usize - 1] && is_parallel[id.0 as usize]);
    }
    if scop.statements.len() > max_statements {
        merge_adjacent(scop, |_| true);
    }
}

/// Merges the definition of each scalar that holds a call or an integer division with its uses. Forward substitution
/// cannot remove such a scalar. No distribution is lost: the innermost loop must carry no dependence on any of the
/// statements, and all their stores to arrays must vary along the same loops.
pub fn merge_shared_values(scop: &mut Scop) {
    let ranges = scop.arrays.keys().filter_map(|scalar| find_mergeable_live_range(scop, scalar)).collect_vec();
    if !ranges.is_empty() {
        merge_adjacent(scop, |id| ranges.iter().any(|&(definition, last_use)| definition < id && id <= last_use));
    }
}

/// Returns the definition and the last use of `scalar`, if [`merge_shared_values`] applies to it.
fn find_mergeable_live_range(scop: &Scop, scalar: ArrayId) -> Option<(StatementId, StatementId)> {
    let is_scalar = |array| scop.arrays[array].is_temporary() && scop.rank(array) == 0;
    let writers = scop.statements.iter().filter(|(_, statement)| is_scalar(scalar) && statement.writes_array(scalar));
    let (first, definition) = writers.exactly_one().ok()?;
    let readers = scop.statements.keys().filter(|&id| scop.statements[id].reads_array(scalar));
    let (first_use, last) = readers.minmax().into_option()?;
    let range = scop.statements.iter().filter(|(id, _)| (first..=last).contains(id)).collect_vec();
    let writes = range.iter().flat_map(|(_, statement)| statement.writes()).filter(|write| !is_scalar(write.array));
    let mut variances =
        writes.map(|write| (0..definition.depth()).map(|depth| write.is_invariant_in(depth)).collect_vec());
    let is_mergeable = first < first_use
        && definition.body.operations().any(|op| !op.is_speculatable() && !op.is_square_root())
        && range
            .iter()
            .all(|(_, statement)| (&statement.loops, &statement.domain) == (&definition.loops, &definition.domain))
        && variances.all_equal()
        && range.iter().all(|&(id, _)| is_innermost_parallel(scop, id));
    is_mergeable.then_some((first, last))
}

/// Merges each statement for which `joins_previous` holds into the one before it, where that is legal.
fn merge_adjacent(scop: &mut Scop, joins_previous: impl Fn(StatementId) -> bool) {
    let mut mergers: Vec<Merger> = Vec::new();
    for (id, statement) in scop.statements.iter() {
        match mergers.last_mut().filter(|merger| joins_previous(id) && merger.can_append(statement)) {
            Some(merger) => merger.append(statement),
            None => mergers.push(Merger::new(statement)),
        }
    }
    scop.statements = mergers.into_iter().map(Merger::finish).collect();
    remove_dead_stores(scop);
}

/// Removes the stores to temporaries that no statement reads, except a statement's last remaining store.
fn remove_dead_stores(scop: &mut Scop) {
    let is_read = |array| scop.statements.values().any(|statement| statement.reads_array(array));
    let dead = scop.arrays.keys().filter(|&array| scop.arrays[array].is_temporary() && !is_read(array)).collect_vec();
    for statement in scop.statements.values_mut() {
        if statement.writes().any(|write| !dead.contains(&write.array)) {
            statement.stores.retain(|store| !dead.contains(&store.access.array));
        }
        let roots = statement.stores.iter().flat_map(Store::operands).chain(statement.body.find_errno_calls());
        let (body, new_ids) = statement.body.extract_slice(&roots.collect_vec());
        statement.stores = statement.stores.iter().map(|store| store.renumbered(&|old| new_ids[&old])).collect();
        statement.body = body;
    }
}

/// A statement under construction.
struct Merger<'s> {
    first: &'s Statement,
    builder: BodyBuilder,
    stores: Vec<Store>,
}

/// Where a read gets its value, given the stores before it.
#[derive(PartialEq)]
enum ReadSource {
    /// No store writes its element.
    Memory,
    Stored(ValueId),
    Unknown,
}

impl<'s> Merger<'s> {
    fn new(first: &'s Statement) -> Self {
        let mut merger = Self { first, builder: BodyBuilder::default(), stores: Vec::new() };
        merger.append(first);
        merger
    }

    /// Returns true if `next` runs in the same iterations, and each of its reads can move before the stores so far.
    /// Ordered calls stay apart, since value numbering would drop the repetition of one.
    fn can_append(&self, next: &Statement) -> bool {
        (&self.first.loops, &self.first.domain) == (&next.loops, &next.domain)
            && !self.first.is_errno_ordered
            && !next.is_errno_ordered
            && next.body.reads().all(|(_, read)| find_read_source(&self.stores, read) != ReadSource::Unknown)
    }

    fn append(&mut self, next: &Statement) {
        let new_ids = self.builder.append(&next.body, |read| match find_read_source(&self.stores, read) {
            ReadSource::Stored(value) => Some(value),
            ReadSource::Memory | ReadSource::Unknown => None,
        });
        for store in next.stores.iter().map(|store| store.renumbered(&|old| new_ids[old])) {
            self.stores
                .retain(|earlier| !(store.access.is_must_write() && is_same_element(&earlier.access, &store.access)));
            self.stores.push(store);
        }
    }

    fn finish(self) -> Statement {
        Statement { body: self.builder.body, stores: self.stores, role: StatementRole::General, ..self.first.clone() }
    }
}

fn find_read_source(stores: &[Store], read: &Access) -> ReadSource {
    let may_overlap = |store: &&Store| {
        store.access.array == read.array && list_constant_offsets(&store.access, read).all(|(_, offset)| offset == 0)
    };
    match stores.iter().rfind(may_overlap) {
        None => ReadSource::Memory,
        // A read whose predicate is false must not yield poison, which the stored value may be.
        Some(store)
            if store.access.is_must_write() && read.predicate.is_none() && is_same_element(&store.access, read) =>
        {
            ReadSource::Stored(store.value)
        }
        Some(_) => ReadSource::Unknown,
    }
}

fn is_same_element(first: &Access, second: &Access) -> bool {
    first.array == second.array
        && first.affine_subscripts().is_some_and(|indices| second.affine_subscripts() == Some(indices))
}

/// For each dimension in which the subscripts differ by a constant, returns that of `first` and the constant.
fn list_constant_offsets<'a>(first: &'a Access, second: &'a Access) -> impl Iterator<Item = (&'a AffineExpr, i64)> {
    first.subscripts.iter().zip(&second.subscripts).filter_map(|(first, second)| {
        let (first, second) = (first.as_affine()?, second.as_affine()?);
        Some((first, (first.clone() - second.clone()).as_constant()?))
    })
}

/// Returns true if the subscripts show that the innermost loop of statement `id` carries no dependence from or to
/// it. Scalars that are written before they are read in each iteration do not count.
fn is_innermost_parallel(scop: &Scop, id: StatementId) -> bool {
    let statement = &scop.statements[id];
    let Some(depth) = statement.depth().checked_sub(1) else { return true };
    let in_loop = scop.statements.values().filter(|other| other.loops.starts_with(&statement.loops));
    let others = in_loop.flat_map(Statement::indexed_accesses).collect_vec();
    let mut starts_with_write = BTreeMap::<ArrayId, bool>::new();
    for (access_id, access) in &others {
        starts_with_write.entry(access.array).or_insert(access_id.is_write() && access.is_must_write());
    }
    let is_private = |array| scop.arrays[array].is_temporary() && scop.rank(array) == 0 && starts_with_write[&array];
    // Two iterations reach one element only if `slope * distance == offset` in each dimension.
    let separates_iterations = |(subscript, offset): (&AffineExpr, i64)| match subscript.slope(depth) {
        Some(0) => offset != 0,
        Some(slope) => offset == 0 || offset % slope != 0,
        None => false,
    };
    statement.indexed_accesses().filter(|(_, access)| !is_private(access.array)).all(|(access_id, access)| {
        let mut conflicts = others
            .iter()
            .filter(|(other_id, other)| other.array == access.array && (access_id.is_write() || other_id.is_write()));
        conflicts.all(|(_, other)| list_constant_offsets(access, other).any(separates_iterations))
    })
}
