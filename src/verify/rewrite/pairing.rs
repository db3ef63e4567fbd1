//! Checks that a witness pairs instances one-to-one, and answers questions about the order of paired instances.

use std::cell::OnceCell;

use itertools::{Itertools, iproduct};

use super::RewriteError;
use super::dataflow::Dataflow;
use crate::analysis::StatementList;
use crate::base::PrimaryMap;
use crate::isl::{Dim, Map, Set};
use crate::scop::{
    Access, AffineExpr, ArrayId, Atom, Node, Origin, ParameterSpace, Scop, Statement, StatementId, Witness,
};

/// Two scops and a well-formed witness. Each statement is either paired in all of its instances, or in none.
pub struct Pairing<'s> {
    pub universe: ParameterSpace,
    pub old: Dataflow<'s>,
    pub new: Dataflow<'s>,
    pub pairs: Vec<Pair<'s>>,
    unchanged_arrays: PrimaryMap<ArrayId, OnceCell<bool>>,
}

/// One origin of the new statement `new_id`.
pub struct Pair<'s> {
    pub new_id: StatementId,
    pub origin: &'s Origin,
    relation: OnceCell<Map>,
}

fn require(condition: bool, message: impl FnOnce() -> String) -> Result<(), RewriteError> {
    if condition { Ok(()) } else { Err(RewriteError::InvalidWitness(message())) }
}

impl<'s> Pairing<'s> {
    pub fn new(old: &'s Scop, new: &'s Scop, witness: &'s Witness) -> Result<Self, RewriteError> {
        let keeps_arrays = old.arrays.iter().all(|(id, array)| new.arrays.get(id) == Some(array))
            && new.arrays.values().skip(old.arrays.len()).all(|array| array.is_temporary());
        require(keeps_arrays && (&old.invariants, &old.assumptions) == (&new.invariants, &new.assumptions), || {
            "the invariants, the assumptions or the program's arrays have changed".into()
        })?;
        require(witness.origins.len() == new.statements.len(), || "the witness has the wrong length".into())?;
        let pairs = witness.origins.iter().flat_map(|(new_id, origins)| {
            origins.iter().map(move |origin| Pair { new_id, origin, relation: OnceCell::new() })
        });
        let pairs = pairs.collect_vec();
        for Pair { new_id, origin, .. } in &pairs {
            let (old_statement, new_statement) = (old.statements.get(origin.statement), &new.statements[*new_id]);
            let get_signature = |statement: &Statement| (statement.stores.len(), statement.is_errno_ordered);
            let is_compatible = old_statement.is_some_and(|old_statement| {
                old_statement.depth() == origin.iterators.len()
                    && get_signature(old_statement) == get_signature(new_statement)
            });
            require(is_compatible, || format!("{new_id} cannot have the origin {}", origin.statement))?;
        }
        let universe = build_universe([old, new], &pairs);
        let is_origin = old.statements.keys().map(|id| pairs.iter().any(|pair| pair.origin.statement == id)).collect();
        let has_origin = witness.origins.values().map(|origins| !origins.is_empty()).collect();
        let pairing = Self {
            old: Dataflow::new(old, universe.clone(), is_origin),
            new: Dataflow::new(new, universe.clone(), has_origin),
            universe,
            pairs,
            unchanged_arrays: new.arrays.keys().map(|_| OnceCell::new()).collect(),
        };
        pairing.check_bijection()?;
        Ok(pairing)
    }

    /// Returns `{ old[i] -> new[j] }`, the instances that `pair` relates.
    pub fn get_relation(&self, pair: &Pair) -> Map {
        let relation = pair.relation.get_or_init(|| {
            let depth = self.new.scop.statements[pair.new_id].depth();
            let instances = self.universe.build_set(depth, &pair.origin.condition);
            let instances = instances.intersect(self.new.get_domain(pair.new_id).clone());
            self.universe.build_map(depth, pair.origin.iterators.iter().map(Some)).intersect_domain(instances).reverse()
        });
        relation.clone()
    }

    fn check_bijection(&self) -> Result<(), RewriteError> {
        let by_new = self.pairs.iter().into_group_map_by(|pair| pair.new_id);
        for (new_id, pairs) in by_new.into_iter().sorted_by_key(|(id, _)| *id) {
            if !matches!(pairs[..], [only] if only.origin.condition.is_true()) {
                let parts = pairs.iter().map(|pair| self.get_relation(pair).range());
                require(is_partition(self.new.get_domain(new_id), parts)?, || {
                    format!("an instance of {new_id} has no origin, or several")
                })?;
            }
        }
        let by_old = self.pairs.iter().into_group_map_by(|pair| pair.origin.statement);
        for (old_id, pairs) in by_old.into_iter().sorted_by_key(|(id, _)| *id) {
            if matches!(pairs[..], [only] if self.is_unimodular_renaming(only)) {
                continue;
            }
            let mut is_injective = true;
            for pair in &pairs {
                is_injective &= self.get_relation(pair).is_single_valued()?;
            }
            let parts = pairs.iter().map(|pair| self.get_relation(pair).domain());
            require(is_injective && is_partition(self.old.get_domain(old_id), parts)?, || {
                format!("the instances of the old {old_id} do not each run exactly once")
            })?;
        }
        Ok(())
    }

    /// A test without isl that `pair` is a bijection between the whole domains of its two statements.
    fn is_unimodular_renaming(&self, Pair { new_id, origin, .. }: &Pair) -> bool {
        let (old, new) = (&self.old.scop.statements[origin.statement], &self.new.scop.statements[*new_id]);
        origin.condition.is_true()
            && old.depth() == new.depth()
            && is_monotonic(&origin.iterators)
            && (old.domain == new.domain && is_identity(&origin.iterators)
                || old.domain.substitute(&origin.iterators) == new.domain)
    }

    /// A sufficient test without isl that instances of `first` and `second` run in the same order in both scops.
    fn preserves_order(&self, first: &Pair, second: &Pair) -> bool {
        let (first_old, second_old) = (first.origin.statement, second.origin.statement);
        let depth = self.old.scop.shared_depth(first_old, second_old);
        let shared_iterators = &first.origin.iterators[..depth];
        depth == self.new.scop.shared_depth(first.new_id, second.new_id)
            && shared_iterators == &second.origin.iterators[..depth]
            && is_monotonic(shared_iterators)
            && (first_old == second_old || first_old.cmp(&second_old) == first.new_id.cmp(&second.new_id))
    }

    pub fn may_reorder_instances(&self) -> bool {
        iproduct!(&self.pairs, &self.pairs).any(|(first, second)| !self.preserves_order(first, second))
    }

    /// A sufficient test without isl that paired reads of one element of `array` have paired last writers: all stores
    /// to it are paired and have the same subscripts, and no access to it changes its order with one of them.
    pub fn is_array_unchanged(&self, array: ArrayId) -> bool {
        *self.unchanged_arrays[array].get_or_init(|| {
            let are_stores_paired = |side: &Dataflow| side.list_stores(array).all(|(id, _)| side.is_paired[id]);
            let get_statements = |pair: &Pair| {
                [&self.old.scop.statements[pair.origin.statement], &self.new.scop.statements[pair.new_id]]
            };
            let accessors = self.pairs.iter().filter(|pair| {
                get_statements(pair).iter().any(|statement| statement.accesses().any(|access| access.array == array))
            });
            let accessors = accessors.collect_vec();
            let has_same_stores = |pair: &Pair| {
                let [old, new] = get_statements(pair);
                old.writes().zip(new.writes()).all(|(old, new)| {
                    (old.array != array && new.array != array) || is_same_element(old, new, &pair.origin.iterators)
                })
            };
            let writers = accessors.iter().filter(|pair| get_statements(pair)[1].writes_array(array));
            are_stores_paired(&self.old)
                && are_stores_paired(&self.new)
                && accessors.iter().all(|pair| has_same_stores(pair))
                && iproduct!(writers, &accessors).all(|(writer, accessor)| self.preserves_order(writer, accessor))
        })
    }

    /// Checks that the instances of `ordered` statements are all paired, and keep their order.
    pub fn check_call_order(&self) -> Result<(), RewriteError> {
        for side in [&self.old, &self.new] {
            for id in side
                .scop
                .statements
                .keys()
                .filter(|&id| side.scop.statements[id].is_errno_ordered && !side.is_paired[id])
            {
                require(side.get_domain(id).is_empty()?, || format!("{id} sets errno, but is not paired"))?;
            }
        }
        let build_precedence = |side: &Dataflow, first: StatementId, second: StatementId| {
            let get_domain = |index| side.get_domain(StatementId(index as u32)).clone();
            let statements = side.scop.statements.values().as_slice();
            let list = StatementList { universe: &self.universe, statements, get_domain: &get_domain };
            list.build_precedence(first.0 as usize, second.0 as usize, 0)
        };
        let ordered = self.pairs.iter().filter(|pair| self.new.scop.statements[pair.new_id].is_errno_ordered);
        for (first, second) in iproduct!(ordered.clone(), ordered) {
            if self.preserves_order(first, second) {
                continue;
            }
            let old_order = build_precedence(&self.old, first.origin.statement, second.origin.statement);
            let required = self.get_relation(first).reverse().apply_range(old_order);
            let required = required.apply_range(self.get_relation(second));
            if !required.is_subset(&build_precedence(&self.new, first.new_id, second.new_id))? {
                return Err(RewriteError::ReorderedCalls(first.new_id, second.new_id));
            }
        }
        Ok(())
    }

    /// Returns the union of the relations between `old_id` and `new_id`, or `None` if they are not paired.
    pub fn find_relation(&self, old_id: StatementId, new_id: StatementId) -> Option<Map> {
        let pairs = self.pairs.iter().filter(|pair| (pair.origin.statement, pair.new_id) == (old_id, new_id));
        pairs.map(|pair| self.get_relation(pair)).reduce(Map::union)
    }
}

/// Returns true if `old`, with `iterators` substituted, has the array and the affine subscripts of `new`.
/// Data-dependent subscripts must be in the same positions, but their values are not compared.
pub fn is_same_element(old: &Access, new: &Access, iterators: &[AffineExpr]) -> bool {
    old.array == new.array
        && old
            .subscripts
            .iter()
            .zip(&new.subscripts)
            .all(|(old, new)| old.as_affine().map(|index| index.substitute(iterators)).as_ref() == new.as_affine())
}

/// Appends `count` dimensions to both sides of `relation`, and equates them pairwise.
pub fn append_equal_dims(relation: Map, count: usize) -> Result<Map, RewriteError> {
    let (input_count, output_count) = (relation.dim(Dim::In)?, relation.dim(Dim::Out)?);
    let extended = relation.add_dims(Dim::In, count).add_dims(Dim::Out, count);
    Ok((0..count).fold(extended, |map, index| map.equate(Dim::In, input_count + index, Dim::Out, output_count + index)))
}

pub fn is_identity(iterators: &[AffineExpr]) -> bool {
    iterators.iter().enumerate().all(|(depth, index)| *index == AffineExpr::iterator(depth))
}

/// Returns true if each of `iterators` is the iterator of its depth plus a function of outer ones. Such a map is a
/// bijection, and preserves the lexicographic order.
fn is_monotonic(iterators: &[AffineExpr]) -> bool {
    iterators.iter().enumerate().all(|(depth, index)| index.slope(depth) == Some(1) && index.depth() == depth + 1)
}

fn is_partition(whole: &Set, parts: impl Iterator<Item = Set>) -> Result<bool, RewriteError> {
    let mut remaining = whole.clone();
    for part in parts {
        if !part.is_subset(&remaining)? {
            return Ok(false);
        }
        remaining = remaining.subtract(part);
    }
    Ok(remaining.is_empty()?)
}

/// Returns a universe with every parameter of the statements of `scops`, and of the origins of `pairs`.
fn build_universe(scops: [&Scop; 2], pairs: &[Pair]) -> ParameterSpace {
    let mut parameters = Vec::new();
    let collect = &mut |atom: &Atom| {
        if let Atom::Parameter(parameter) = atom {
            parameters.push(*parameter);
        }
    };
    for statement in scops.iter().flat_map(|scop| scop.statements.values()) {
        statement.domain.visit_atoms(collect);
        let subscripts = statement.accesses().flat_map(|access| &access.subscripts);
        subscripts.filter_map(|subscript| subscript.as_affine()).for_each(|index| index.visit_atoms(collect));
        for value in statement.body.values.values() {
            match &value.node {
                Node::Affine(index) => index.visit_atoms(collect),
                Node::Condition(condition) => condition.visit_atoms(collect),
                _ => {}
            }
        }
    }
    for Pair { origin, .. } in pairs {
        origin.condition.visit_atoms(collect);
        origin.iterators.iter().for_each(|index| index.visit_atoms(collect));
    }
    ParameterSpace::new(parameters)
}
