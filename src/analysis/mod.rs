//! Analyses of a scop, which are computed on demand and cached until an edit invalidates them.

mod chains;
mod dependences;
mod initialization;
mod print;
mod ranges;
mod reductions;
#[cfg(test)]
mod tests;
pub mod tree_match;

pub use chains::{AccessChains, Link};
pub use dependences::{Dependence, DependenceKind, shift_to_sink};
pub use initialization::StatementList;
pub use ranges::ValueRange;
pub use reductions::{Reduction, ReductionOp};

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Deref;

use itertools::Itertools;

use crate::base::refusal::Result;
use crate::base::{PrimaryMap, Refusal};
use crate::isl::Set;
use crate::scop::{Access, AffineExpr, ArrayId, ParameterSpace, Scop, Statement, StatementId};

/// A scop with its cached analyses. The scop changes only through [`Self::edit`].
pub struct Analyses<'s> {
    scop: Cow<'s, Scop>,
    get_parameter_space: ParameterSpace,
    context: Set,
    domains: PrimaryMap<StatementId, OnceCell<Set>>,
    get_dependences: PrimaryMap<ArrayId, OnceCell<Vec<Dependence>>>,
    errno_dependences: OnceCell<Vec<Dependence>>,
    get_reductions: OnceCell<PrimaryMap<StatementId, Option<Reduction>>>,
    get_chains: OnceCell<AccessChains>,
}

/// The cached analyses that remain valid after an edit.
pub enum Preserved<'a> {
    Nothing,
    /// Statements and their domains are unchanged, and so are the accesses to all arrays except these.
    AllBut(&'a [ArrayId]),
}

fn get_or_try_init<T>(cell: &OnceCell<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => compute().map(|value| cell.get_or_init(|| value)),
    }
}

impl<'s> Analyses<'s> {
    pub fn new(scop: &'s Scop) -> Self {
        Self::from_cow(Cow::Borrowed(scop))
    }

    pub fn from_owned(scop: Scop) -> Self {
        Self::from_cow(Cow::Owned(scop))
    }

    fn from_cow(scop: Cow<'s, Scop>) -> Self {
        let universe = ParameterSpace::from_scop(&scop);
        Self {
            context: universe.build_context(&scop),
            get_parameter_space: universe,
            domains: scop.statements.keys().map(|_| OnceCell::new()).collect(),
            get_dependences: scop.arrays.keys().map(|_| OnceCell::new()).collect(),
            errno_dependences: OnceCell::new(),
            get_reductions: OnceCell::new(),
            get_chains: OnceCell::new(),
            scop,
        }
    }

    pub fn edit(&mut self, preserved: Preserved, change: impl FnOnce(&mut Scop)) {
        let mut scop = std::mem::take(self.scop.to_mut());
        change(&mut scop);
        let mut old = std::mem::replace(self, Self::from_owned(scop));
        if let Preserved::AllBut(changed) = preserved
            && old.get_parameter_space.parameters() == self.get_parameter_space.parameters()
        {
            for array in old.get_dependences.keys().filter(|array| !changed.contains(array)) {
                self.get_dependences[array] = std::mem::take(&mut old.get_dependences[array]);
            }
            (self.domains, self.errno_dependences) = (old.domains, old.errno_dependences);
        }
    }

    /// Fails with an internal error if a cached analysis differs from a fresh computation.
    pub fn check_cache(&self) -> Result<()> {
        let fresh = Analyses::new(&self.scop);
        let mut is_valid = self.get_reductions.get().is_none_or(|old| old == fresh.get_reductions())
            && self.get_chains.get().is_none_or(|old| old == fresh.get_chains());
        for (statement, old) in self.domains.iter().filter_map(|(id, cell)| Some((id, cell.get()?))) {
            is_valid &= old.is_equal(fresh.get_domain(statement))?;
        }
        for (array, old) in self.get_dependences.iter().filter_map(|(id, cell)| Some((id, cell.get()?))) {
            for pair in old.iter().zip_longest(fresh.get_array_dependences(array)?) {
                is_valid &= pair.both().map_or(Ok(false), |(old, new)| old.is_equal(new))?;
            }
        }
        if is_valid { Ok(()) } else { Err(Refusal::bug("a cached analysis is out of date")) }
    }

    pub fn get_parameter_space(&self) -> &ParameterSpace {
        &self.get_parameter_space
    }

    /// Returns the assumptions on parameters, on which every analysis relies.
    pub fn get_context(&self) -> &Set {
        &self.context
    }

    /// Returns `{ [i] }`, the domain of `statement` intersected with the context.
    pub fn get_domain(&self, statement: StatementId) -> &Set {
        self.domains[statement].get_or_init(|| {
            let statement = &self.statements[statement];
            self.get_parameter_space
                .build_set(statement.depth(), &statement.domain)
                .intersect_params(self.context.clone())
                .coalesce()
        })
    }

    pub fn get_array_dependences(&self, array: ArrayId) -> Result<&[Dependence]> {
        get_or_try_init(&self.get_dependences[array], || dependences::compute_array_dependences(self, array))
            .map(Vec::as_slice)
    }

    /// Returns all pairs of instances that access one element, at least one of them as a write, and all pairs of calls
    /// that are ordered by `errno`.
    pub fn get_dependences(&self) -> Result<Vec<&Dependence>> {
        let mut all: Vec<_> =
            get_or_try_init(&self.errno_dependences, || dependences::compute_errno_dependences(self))?.iter().collect();
        for array in self.arrays.keys() {
            all.extend(self.get_array_dependences(array)?);
        }
        Ok(all)
    }

    /// Returns bounds on the values of `expr` over the domain of `statement`.
    pub fn compute_range(&self, statement: StatementId, expr: &AffineExpr) -> Result<ValueRange> {
        let function = self.get_parameter_space.build_map(self.statements[statement].depth(), [Some(expr)]);
        ValueRange::from_set(self.get_domain(statement).clone().apply(function))
    }

    /// See [`StatementList::find_uninitialized_reads`].
    pub fn find_uninitialized_reads(&self, reader: StatementId, read: &Access, scope_depth: usize) -> Set {
        let get_domain = &|index| self.get_domain(StatementId(index as u32)).clone();
        let list = StatementList {
            universe: &self.get_parameter_space,
            statements: self.statements.values().as_slice(),
            get_domain,
        };
        list.find_uninitialized_reads(reader.0 as usize, read, scope_depth)
    }

    /// Returns true if each read of `array` in `readers` has an earlier must-write in the same iteration of the
    /// outermost `scope_depth` loops.
    pub fn is_written_before_read(&self, readers: &[StatementId], array: ArrayId, scope_depth: usize) -> Result<bool> {
        for &id in readers {
            for (_, read) in self.statements[id].body.reads().filter(|(_, read)| read.array == array) {
                if !self.find_uninitialized_reads(id, read, scope_depth).is_empty()? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Returns the reduction of each statement with a single store. See [`Reduction::find`] for the others.
    pub fn get_reductions(&self) -> &PrimaryMap<StatementId, Option<Reduction>> {
        let find = |statement: &Statement| statement.single_store().and_then(|_| Reduction::find(statement, 0));
        self.get_reductions.get_or_init(|| self.statements.values().map(find).collect())
    }

    /// Returns true if every store of `statement` is a reduction that may be reordered.
    pub fn is_reorderable_reduction(&self, statement: StatementId) -> bool {
        let statement = &self.statements[statement];
        (0..statement.stores.len())
            .all(|index| Reduction::find(statement, index).is_some_and(|found| found.is_reorderable))
    }

    pub fn get_chains(&self) -> &AccessChains {
        self.get_chains.get_or_init(|| AccessChains::new(self))
    }
}

impl Deref for Analyses<'_> {
    type Target = Scop;
    fn deref(&self) -> &Scop {
        &self.scop
    }
}
