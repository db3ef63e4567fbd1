//! Value-based dataflow in one scop: the last writer of each load.
//!
//! A may-write is modelled as a load of its element followed by a must-write, so that each load has exactly one source.
//! The *point* of an access is its statement's iterators, followed by one dimension for each data-dependent subscript.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;

use crate::base::refusal::Result;
use crate::base::{PrimaryMap, Refusal};
use crate::isl::{self, Dim, Map, Set, UnionMap};
use crate::scop::{Access, AccessId, AffineExpr, ArrayId, ParameterSpace, Scop, StatementId, Subscript};

/// An observation of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    /// A read, or for a may-write the value that its element has just before it.
    Access(StatementId, AccessId),
    /// A read of every element after the region. Its point is the element.
    Exit(ArrayId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The store with this index in the statement.
    Store(StatementId, usize),
    /// The value on entry to the region. Its point is the element.
    Entry(ArrayId),
}

/// Each source of one load, with `{ load point -> source point }`. The domains of the maps are disjoint.
pub type Sources = Rc<[(Source, Map)]>;

pub struct Dataflow<'s> {
    pub scop: &'s Scop,
    universe: ParameterSpace,
    context: OnceCell<Set>,
    /// Whether each statement has a counterpart in the other scop.
    pub is_paired: PrimaryMap<StatementId, bool>,
    domains: PrimaryMap<StatementId, OnceCell<Set>>,
    sources: RefCell<BTreeMap<Load, Sources>>,
}

impl<'s> Dataflow<'s> {
    pub fn new(scop: &'s Scop, universe: ParameterSpace, is_paired: PrimaryMap<StatementId, bool>) -> Self {
        let domains = scop.statements.keys().map(|_| OnceCell::new()).collect();
        Self { scop, universe, context: OnceCell::new(), is_paired, domains, sources: RefCell::default() }
    }

    fn get_context(&self) -> Set {
        self.context.get_or_init(|| self.universe.build_context(self.scop)).clone()
    }

    /// Returns `{ [i] }`, the instances of statement `id` under the scop's assumptions.
    pub fn get_domain(&self, id: StatementId) -> &Set {
        self.domains[id].get_or_init(|| {
            let statement = &self.scop.statements[id];
            self.universe
                .build_set(statement.depth(), &statement.domain)
                .intersect_params(self.get_context())
                .coalesce()
        })
    }

    pub fn get_access(&self, id: StatementId, access_id: AccessId) -> &'s Access {
        let mut accesses = self.scop.statements[id].indexed_accesses();
        accesses.find(|(other_id, _)| *other_id == access_id).expect("the statement has this access").1
    }

    /// Returns the stores to `array`, without those of unpaired statements that copy an element onto itself.
    pub fn list_stores(&self, array: ArrayId) -> impl Iterator<Item = (StatementId, usize)> {
        let effective =
            self.scop.statements.iter().filter(|(id, statement)| self.is_paired[*id] || !statement.is_self_copy());
        effective.flat_map(move |(id, statement)| {
            statement.writes().positions(move |write| write.array == array).map(move |index| (id, index))
        })
    }

    pub fn find_sources(&self, load: Load) -> Result<Sources> {
        if let Some(sources) = self.sources.borrow().get(&load) {
            return Ok(sources.clone());
        }
        let sources: Sources = self.compute_sources(load, |_| false)?.into();
        self.sources.borrow_mut().insert(load, sources.clone());
        Ok(sources)
    }

    /// Returns the points of the may-write `store` whose element some read may observe before a must-write kills it.
    pub fn find_observed_points(&self, store: (StatementId, usize)) -> Result<Set> {
        let write = self.get_access(store.0, AccessId::Write(store.1));
        let mut observed = Set::empty(self.map_elements(store.0, write).domain().get_space());
        for (id, statement) in self.scop.statements.iter() {
            for (value, _) in statement.body.reads().filter(|(_, read)| read.array == write.array) {
                let load = Load::Access(id, AccessId::Read(value));
                let sources = self.compute_sources(load, |write| !write.is_must_write())?.into_iter();
                let from_store = sources.filter(|(source, _)| *source == Source::Store(store.0, store.1));
                observed = from_store.fold(observed, |observed, (_, map)| observed.union(map.range()));
            }
        }
        Ok(observed)
    }

    /// Returns `{ [element] }`, the elements of `array` that may be written.
    pub fn compute_written_elements(&self, array: ArrayId) -> Set {
        let none = self.universe.build_set(self.scop.rank(array), &false.into());
        let writes = self.scop.statements.iter().flat_map(|(id, statement)| {
            statement.writes_to(array).map(move |write| self.map_elements(id, write).range())
        });
        writes.fold(none, Set::union)
    }

    /// The stores that satisfy `is_transparent` do not hide earlier ones.
    fn compute_sources(&self, load: Load, is_transparent: fn(&Access) -> bool) -> Result<Vec<(Source, Map)>> {
        let (array, elements, mut times) = match load {
            Load::Access(id, access_id) => {
                let access = self.get_access(id, access_id);
                // Reads come first in an instance, and the load of a may-write just before its store.
                let slot = if let AccessId::Write(index) = access_id { 2 * index + 1 } else { 0 };
                (access.array, self.map_elements(id, access), vec![self.build_time(id, slot)])
            }
            Load::Exit(array) => {
                let elements = self.universe.build_set(self.scop.rank(array), &true.into());
                let elements = elements.intersect_params(self.get_context()).identity();
                (array, elements, vec![vec![(self.scop.statements.len() as i64).into()]])
            }
        };
        let stores = self.list_stores(array).collect_vec();
        if stores.is_empty() {
            return Ok(vec![(Source::Entry(array), elements)]);
        }
        let mut accesses = vec![elements.with_tuple_name(Dim::In, "load")];
        let (mut opaque, mut transparent) = (Vec::new(), Vec::new());
        for (number, &(id, index)) in stores.iter().enumerate() {
            let write = self.get_access(id, AccessId::Write(index));
            let elements = self.map_elements(id, write).with_tuple_name(Dim::In, &format!("S{number}"));
            if is_transparent(write) { &mut transparent } else { &mut opaque }.push(elements.clone());
            accesses.push(elements);
            times.push(self.build_time(id, 2 * index + 2));
        }
        let time_rank = times.iter().map(Vec::len).max().unwrap_or(0);
        let order = accesses.iter().zip(times).map(|(access, mut time)| {
            time.resize(time_rank, 0.into());
            let name = access.get_tuple_name(Dim::In).unwrap_or_default();
            Ok(self.universe.build_map(access.dim(Dim::In)?, time.iter().map(Some)).with_tuple_name(Dim::In, &name))
        });
        let order = order.collect::<Result<UnionMap>>()?;
        let reads = UnionMap::from_map(accesses.swap_remove(0));
        let flow =
            isl::compute_last_writes(reads, opaque.into_iter().collect(), transparent.into_iter().collect(), order);
        let mut sources = Vec::new();
        for map in flow.writers.list_maps()? {
            let number = map.get_tuple_name(Dim::In).and_then(|name| name.strip_prefix('S')?.parse::<usize>().ok());
            let (id, index) = stores[number.ok_or_else(|| Refusal::bug("isl's dataflow has an unknown source"))?];
            sources.push((Source::Store(id, index), map.without_tuple_names().reverse()));
        }
        sources.extend(
            flow.uninitialized_reads
                .list_maps()?
                .into_iter()
                .map(|map| (Source::Entry(array), map.without_tuple_names())),
        );
        Ok(sources)
    }

    /// Returns `{ point -> [element] }` for `access` of statement `id`.
    fn map_elements(&self, id: StatementId, access: &Access) -> Map {
        let depth = self.scop.statements[id].depth();
        let mut rank = depth;
        let subscripts = access.subscripts.iter().map(|subscript| match subscript {
            Subscript::Affine(index) => index.clone(),
            Subscript::Data(_) => {
                rank += 1;
                AffineExpr::iterator(rank - 1)
            }
        });
        let subscripts = subscripts.collect_vec();
        let points = self.get_domain(id).clone().add_dims(Dim::Out, rank - depth);
        self.universe.build_map(rank, subscripts.iter().map(Some)).intersect_domain(points)
    }

    /// Returns the execution time of `slot` in statement `id`: textual positions alternate with iterators.
    fn build_time(&self, id: StatementId, slot: usize) -> Vec<AffineExpr> {
        let loops = self.scop.statements[id].loops.iter().enumerate();
        let outer = loops.flat_map(|(depth, &loop_id)| {
            [i64::from(self.scop.list_statements_in(loop_id)[0].0).into(), AffineExpr::iterator(depth)]
        });
        outer.chain([i64::from(id.0).into(), (slot as i64).into()]).collect()
    }
}
