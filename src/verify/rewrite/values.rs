//! Compares the values that paired instances store, and the final contents of the program's arrays.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::RewriteError;
use super::dataflow::{Dataflow, Load, Source};
use super::pairing::{Pair, Pairing, append_equal_dims, is_identity, is_same_element};
use crate::isl::{Dim, Map};
use crate::scop::{Access, AccessId, AffineExpr, ArrayId, Condition, Node, StatementId, ValueId};

/// A value may pass through at most this many unpaired statements. A recurrence among them is rejected by this limit.
const MAX_COPY_CHAIN_LENGTH: usize = 8;

type CheckResult<T = ()> = Result<T, RewriteError>;

/// Without `checks_last_writers`, expressions are compared only down to their reads, and final contents not at all.
pub fn check_values(pairing: &Pairing, checks_last_writers: bool) -> CheckResult {
    for pair in pairing.pairs.iter().filter(|pair| !is_statement_unchanged(pairing, pair)) {
        check_stores(pairing, pair, checks_last_writers)?;
    }
    for (array, _) in pairing.old.scop.arrays.iter().filter(|(_, array)| !array.is_temporary()) {
        if !checks_last_writers || pairing.is_array_unchanged(array) {
            continue;
        }
        let (old_written, new_written) =
            (pairing.old.compute_written_elements(array), pairing.new.compute_written_elements(array));
        let comparison = Comparison::new(pairing, old_written.clone().identity(), 0);
        let exit = Term::Load(Load::Exit(array));
        if !new_written.is_subset(&old_written)? || !comparison.compare_terms(exit, exit)? {
            return Err(RewriteError::DifferentResult(array));
        }
    }
    Ok(())
}

/// A sufficient test without isl: the statements of `pair` are syntactically equal, and access only unchanged arrays.
fn is_statement_unchanged(pairing: &Pairing, Pair { new_id, origin, .. }: &Pair) -> bool {
    let (old, new) = (&pairing.old.scop.statements[origin.statement], &pairing.new.scop.statements[*new_id]);
    let is_equal = if is_identity(&origin.iterators) {
        (&old.body, &old.stores) == (&new.body, &new.stores)
    } else {
        let old = old.rewrite(&|atom| AffineExpr::from(atom.clone()).substitute(&origin.iterators));
        (&old.body, &old.stores) == (&new.body, &new.stores)
    };
    is_equal && new.accesses().all(|access| pairing.is_array_unchanged(access.array))
}

fn check_stores(pairing: &Pairing, pair: &Pair, checks_last_writers: bool) -> CheckResult {
    let (old_id, new_id) = (pair.origin.statement, pair.new_id);
    let comparison = Comparison { checks_last_writers, ..Comparison::with_points(pairing, Points::Pair(pair), 0) };
    let stores = pairing.old.scop.statements[old_id].stores.iter().zip(&pairing.new.scop.statements[new_id].stores);
    for (index, (old, new)) in stores.enumerate() {
        let is_equal = old.access.predicate.is_some() == new.access.predicate.is_some()
            && comparison.compare_operands((old_id, &old.access), (new_id, &new.access))?
            && comparison.compare_terms(Term::Value(old_id, old.value), Term::Value(new_id, new.value))?
            && (old.access.is_must_write() || !checks_last_writers || compare_retained_values(pairing, pair, index)?);
        if !is_equal {
            let access = comparison.different_read.take().map_or(AccessId::Write(index), AccessId::Read);
            return Err(RewriteError::DifferentValue { statement: new_id, access });
        }
    }
    Ok(())
}

/// Compares the values that the may-writes at `index` in the statements of `pair` retain if they do not write.
fn compare_retained_values(pairing: &Pairing, pair: &Pair, index: usize) -> CheckResult<bool> {
    let (old_id, access_id) = (pair.origin.statement, AccessId::Write(index));
    let old = pairing.old.get_access(old_id, access_id);
    if pairing.is_array_unchanged(old.array) {
        return Ok(true);
    }
    let mut relation = append_equal_dims(pairing.get_relation(pair), old.data_subscripts().count())?;
    if pairing.old.scop.arrays[old.array].is_temporary() {
        relation = relation.intersect_domain(pairing.old.find_observed_points((old_id, index))?);
    }
    let [old, new] = [old_id, pair.new_id].map(|id| Term::Load(Load::Access(id, access_id)));
    Comparison::new(pairing, relation, 0).compare_terms(old, new)
}

/// A value in one scop, as a function of a point.
#[derive(Clone, Copy)]
enum Term {
    /// A value of a statement's body. Its point is the statement's iterators.
    Value(StatementId, ValueId),
    Load(Load),
    /// A source that is not expanded further: a paired store, or the value on entry.
    Source(Source),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Old,
    New,
}

enum Points<'a> {
    /// The instances of a pair, for which syntactic tests may avoid isl.
    Pair(&'a Pair<'a>),
    /// `{ old point -> new point }`
    Relation(Map),
}

/// Compares old terms with new terms at the points of one relation.
struct Comparison<'a> {
    pairing: &'a Pairing<'a>,
    points: Points<'a>,
    checks_last_writers: bool,
    copy_count: usize,
    equal_values: RefCell<BTreeSet<(ValueId, ValueId)>>,
    /// The first read of the new statement that was found to differ.
    different_read: RefCell<Option<ValueId>>,
}

impl<'a> Comparison<'a> {
    fn new(pairing: &'a Pairing<'a>, relation: Map, copy_count: usize) -> Self {
        Self::with_points(pairing, Points::Relation(relation), copy_count)
    }

    fn with_points(pairing: &'a Pairing<'a>, points: Points<'a>, copy_count: usize) -> Self {
        let (equal_values, different_read) = Default::default();
        Self { pairing, points, checks_last_writers: true, copy_count, equal_values, different_read }
    }

    fn get_relation(&self) -> Map {
        match &self.points {
            Points::Pair(pair) => self.pairing.get_relation(pair),
            Points::Relation(relation) => relation.clone(),
        }
    }

    /// Returns true if the points are those of a pair, and `is_equal` holds for the iterators of its origin.
    fn is_syntactically_equal(&self, is_equal: impl FnOnce(&[AffineExpr]) -> bool) -> bool {
        matches!(self.points, Points::Pair(pair) if is_equal(&pair.origin.iterators))
    }

    fn get_dataflow(&self, side: Side) -> &'a Dataflow<'a> {
        if side == Side::Old { &self.pairing.old } else { &self.pairing.new }
    }

    fn get_read(&self, side: Side, term: Term) -> Option<(Load, &'a Access)> {
        let Term::Value(id, value) = term else { return None };
        let Node::Read(read) = &self.get_dataflow(side).scop.statements[id].body.values[value].node else {
            return None;
        };
        Some((Load::Access(id, AccessId::Read(value)), read))
    }

    /// Returns true if `array` is a temporary that only unpaired statements write.
    fn is_auxiliary_array(&self, side: Side, array: ArrayId) -> bool {
        let dataflow = self.get_dataflow(side);
        dataflow.scop.arrays[array].is_temporary() && dataflow.list_stores(array).all(|(id, _)| !dataflow.is_paired[id])
    }

    fn compare_terms(&self, old: Term, new: Term) -> CheckResult<bool> {
        let (Term::Value(_, old_value), Term::Value(_, new_value)) = (old, new) else {
            return self.compare_uncached(old, new);
        };
        if self.equal_values.borrow().contains(&(old_value, new_value)) {
            return Ok(true);
        }
        let is_equal = self.compare_uncached(old, new)?;
        if is_equal {
            self.equal_values.borrow_mut().insert((old_value, new_value));
        } else if self.get_read(Side::New, new).is_some() {
            self.different_read.borrow_mut().get_or_insert(new_value);
        }
        Ok(is_equal)
    }

    fn compare_uncached(&self, old: Term, new: Term) -> CheckResult<bool> {
        let (old_read, new_read) = (self.get_read(Side::Old, old), self.get_read(Side::New, new));
        // The old value is arbitrary where its predicate is false, so the new one need not be predicated.
        let old_load = old_read.filter(|(_, read)| read.affine_subscripts().is_some());
        let new_load = new_read.filter(|(_, read)| read.operands().next().is_none());
        let is_auxiliary = |side, (_, read): (Load, &Access)| self.is_auxiliary_array(side, read.array);
        match (old, new, old_load, new_load) {
            (Term::Load(load), ..) => self.expand_load(Side::Old, load, new),
            (_, Term::Load(load), ..) => self.expand_load(Side::New, load, old),
            (.., Some(load), _) if new_read.is_none() || is_auxiliary(Side::Old, load) => {
                self.expand_load(Side::Old, load.0, new)
            }
            (.., Some(load)) if old_read.is_none() || is_auxiliary(Side::New, load) => {
                self.expand_load(Side::New, load.0, old)
            }
            // The old scop reads an uninitialized temporary only outside its assumptions.
            (Term::Source(Source::Entry(array)), ..) if self.pairing.old.scop.arrays[array].is_temporary() => Ok(true),
            (Term::Source(old), Term::Source(new), ..) => self.compare_sources(old, new),
            (Term::Value(old_id, old), Term::Value(new_id, new), ..) => {
                self.compare_nodes((old_id, old), (new_id, new))
            }
            _ => Ok(false),
        }
    }

    /// Compares each source of `load`, which is on `side`, with the term `other` on the other side.
    fn expand_load(&self, side: Side, load: Load, other: Term) -> CheckResult<bool> {
        if !self.checks_last_writers {
            return Ok(true);
        }
        let dataflow = self.get_dataflow(side);
        for (source, to_source) in dataflow.find_sources(load)?.iter() {
            let relation = match side {
                Side::Old => to_source.clone().reverse().apply_range(self.get_relation()),
                Side::New => self.get_relation().apply_range(to_source.clone()),
            };
            if relation.is_empty()? {
                continue;
            }
            let (mut term, mut copy_count) = (Term::Source(*source), self.copy_count);
            if let Source::Store(id, index) = *source
                && let store = &dataflow.scop.statements[id].stores[index]
                && !dataflow.is_paired[id]
                && store.access.is_must_write()
            {
                (term, copy_count) = (Term::Value(id, store.value), copy_count + 1);
            }
            let (old, new) = if side == Side::Old { (term, other) } else { (other, term) };
            if copy_count > MAX_COPY_CHAIN_LENGTH
                || !Self::new(self.pairing, relation, copy_count).compare_terms(old, new)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn compare_sources(&self, old: Source, new: Source) -> CheckResult<bool> {
        let expected = match (old, new) {
            (Source::Entry(old), Source::Entry(new)) if old == new => {
                self.pairing.universe.build_set(self.pairing.old.scop.rank(old), &true.into()).identity()
            }
            (Source::Store(old_id, old_index), Source::Store(new_id, new_index)) if old_index == new_index => {
                let Some(instances) = self.pairing.find_relation(old_id, new_id) else { return Ok(false) };
                let [old_count, new_count] = [(Side::Old, old_id), (Side::New, new_id)].map(|(side, id)| {
                    self.get_dataflow(side).get_access(id, AccessId::Write(old_index)).data_subscripts().count()
                });
                if old_count != new_count {
                    return Ok(false);
                }
                append_equal_dims(instances, old_count)?
            }
            _ => return Ok(false),
        };
        Ok(self.get_relation().is_subset(&expected)?)
    }

    fn compare_nodes(
        &self,
        (old_id, old_value): (StatementId, ValueId),
        (new_id, new_value): (StatementId, ValueId),
    ) -> CheckResult<bool> {
        let old = &self.pairing.old.scop.statements[old_id].body.values[old_value];
        let new = &self.pairing.new.scop.statements[new_id].body.values[new_value];
        let old_depth = self.pairing.old.scop.statements[old_id].depth();
        match (&old.node, &new.node) {
            _ if old.ty != new.ty => Ok(false),
            (Node::Constant(_) | Node::Invariant(_), _) => Ok(old.node == new.node),
            (Node::Affine(old), Node::Affine(new)) => Ok(self
                .is_syntactically_equal(|iterators| old.substitute(iterators) == *new)
                || self.is_never_true(!old.clone().equals(new.shift_iterators(0, old_depth)))?),
            (Node::Condition(old), Node::Condition(new)) => {
                if self.is_syntactically_equal(|iterators| old.substitute(iterators) == *new) {
                    return Ok(true);
                }
                let new = new.shift_iterators(0, old_depth);
                Ok(self.is_never_true(old.clone().and(!new.clone()))? && self.is_never_true(new.and(!old.clone()))?)
            }
            (Node::Apply(old_op, old), Node::Apply(new_op, new)) => {
                Ok(old_op == new_op && self.compare_value_lists((old_id, old), (new_id, new))?)
            }
            (Node::Read(old), Node::Read(new)) => {
                if !self.compare_operands((old_id, old), (new_id, new))? {
                    return Ok(false);
                }
                let is_unchanged = self.is_syntactically_equal(|iterators| {
                    is_same_element(old, new, iterators) && self.pairing.is_array_unchanged(old.array)
                });
                if is_unchanged || !self.checks_last_writers {
                    return Ok(true);
                }
                let relation = append_equal_dims(self.get_relation(), old.data_subscripts().count())?;
                let [old, new] = [(old_id, old_value), (new_id, new_value)]
                    .map(|(id, value)| Term::Load(Load::Access(id, AccessId::Read(value))));
                Self::new(self.pairing, relation, self.copy_count).compare_terms(old, new)
            }
            _ => Ok(false),
        }
    }

    /// Compares the data-dependent subscripts of two accesses, and their predicates if the new one has a predicate.
    fn compare_operands(
        &self,
        (old_id, old): (StatementId, &Access),
        (new_id, new): (StatementId, &Access),
    ) -> CheckResult<bool> {
        let old_operands: Vec<_> = old.data_subscripts().chain(new.predicate.and(old.predicate)).collect();
        let new_operands: Vec<_> = new.operands().collect();
        Ok(old.data_subscripts().count() == new.data_subscripts().count()
            && self.compare_value_lists((old_id, &old_operands), (new_id, &new_operands))?)
    }

    fn compare_value_lists(
        &self,
        (old_id, old): (StatementId, &[ValueId]),
        (new_id, new): (StatementId, &[ValueId]),
    ) -> CheckResult<bool> {
        for (&old, &new) in old.iter().zip(new) {
            if !self.compare_terms(Term::Value(old_id, old), Term::Value(new_id, new))? {
                return Ok(false);
            }
        }
        Ok(old.len() == new.len())
    }

    /// `condition` is over the old point followed by the new point.
    fn is_never_true(&self, condition: Condition) -> CheckResult<bool> {
        let points = self.get_relation().into_pairs();
        Ok(points.is_disjoint(&self.pairing.universe.build_set(points.dim(Dim::Out)?, &condition))?)
    }
}
