//! Undoes unswitching on an outer induction variable. If an inner loop is empty for one value of that variable, as in
//! `for (k = 0; k < i; k++)`, LLVM clones the enclosing loop for that value.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::analysis::tree_match::{MAX_COMPARED_NODES, NodeMatch, match_trees};
use crate::isl::{Dim, Set};
use crate::lift::LiftResult;
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::memory::{MemoryModel, ObjectStorage};
use crate::lift::scev::facts::KnownFacts;
use crate::scop::{Access, AffineExpr, ArrayId, Condition, Node, Statement, Subscript};

/// Regions with more statements are not searched for clones.
const MAX_STATEMENTS: usize = 48;

pub struct CloneMerger<'a> {
    pub linear: &'a LinearRegion<'a>,
    pub memory: &'a MemoryModel,
    pub facts: &'a KnownFacts<'a>,
}

impl CloneMerger<'_> {
    /// Removes each cloned loop from `statements`, and adds its iterations to the loop that it was cloned from.
    pub fn merge(&self, mut statements: Vec<Statement>) -> LiftResult<Vec<Statement>> {
        while statements.len() <= MAX_STATEMENTS {
            let loops = list_loop_ranges(&statements);
            let is_innermost = |(depth, range): &&(usize, Range<usize>)| {
                statements[range.clone()].iter().all(|statement| statement.depth() == *depth)
            };
            let mut pairs = itertools::iproduct!(
                loops.iter().filter(is_innermost),
                loops.iter().filter(|range| !is_innermost(range))
            );
            let merged = pairs.find_map(|((depth, clone), (original_depth, original))| {
                let get_outer_loops = |range: &Range<usize>| &statements[range.start].loops[..depth - 1];
                (depth == original_depth && *depth > 1 && get_outer_loops(clone) == get_outer_loops(original))
                    .then(|| self.try_merge_clone(&statements, *depth, clone, original).transpose())?
            });
            match merged {
                Some(merged) => statements = merged?,
                None => break,
            }
        }
        Ok(statements)
    }

    /// Returns `statements` with the loop `clone` merged into the loop `original`, or `None` if it is not a clone of
    /// it. Both are ranges of `statements`, and their direct statements have `depth` loops.
    fn try_merge_clone(
        &self,
        statements: &[Statement],
        depth: usize,
        clone: &Range<usize>,
        original: &Range<usize>,
    ) -> LiftResult<Option<Vec<Statement>>> {
        let domain = &statements[clone.start].domain;
        let direct_indices: Vec<_> = original.clone().filter(|&index| statements[index].depth() == depth).collect();
        let is_private = |array| {
            statements
                .iter()
                .enumerate()
                .all(|(index, other)| original.contains(&index) || other.accesses().all(|access| access.array != array))
        };
        let mut temporaries = direct_indices
            .iter()
            .flat_map(|&index| statements[index].writes())
            .map(|write| write.array)
            .filter(|&array| self.is_scalar_temporary(array));
        if statements[clone.clone()].iter().any(|statement| statement.domain != *domain)
            || !temporaries.all(is_private)
            || !self
                .match_loop_bodies(&statements[clone.clone()], direct_indices.iter().map(|&index| &statements[index]))
        {
            return Ok(None);
        }
        // No other statement from the first loop to the second may run in the clone's iterations of the outer loops.
        let spanned_indices =
            (clone.start.min(original.start)..clone.end.max(original.end)).filter(|index| !clone.contains(index));
        for statement in spanned_indices.map(|index| &statements[index]) {
            let (clone_iterations, other_iterations) =
                self.project_domains(&statements[clone.start], statement, depth - 1);
            if !clone_iterations.is_disjoint(&other_iterations)? {
                return Ok(None);
            }
        }
        let mut merged = statements.to_vec();
        for index in direct_indices {
            merged[index].domain =
                self.facts.simplify_domain(depth, &merged[index].domain.clone().or(domain.clone()))?;
            if matches!(merged[index].domain, Condition::Any(_)) {
                return Ok(None);
            }
        }
        merged.drain(clone.clone());
        Ok(Some(merged))
    }

    /// Projects the domains of `first` and `second` onto the outermost `depth` loops.
    fn project_domains(&self, first: &Statement, second: &Statement, depth: usize) -> (Set, Set) {
        let max_depth = first.depth().max(second.depth());
        let (first, second) = self.facts.build_sets(max_depth, &first.domain, &second.domain);
        [first, second].map(|set| set.project_out(Dim::Out, depth, max_depth - depth)).into()
    }

    fn is_scalar_temporary(&self, array: ArrayId) -> bool {
        self.memory.objects[array].storage == ObjectStorage::Temporary { rank: 0 }
    }

    /// Returns true if `originals`, without the inner loops between them, store the same values as `clones`.
    fn match_loop_bodies<'s>(&self, clones: &'s [Statement], originals: impl Iterator<Item = &'s Statement>) -> bool {
        let (mut clones, mut definitions) = (clones.iter(), BTreeMap::new());
        for original in originals {
            let Some(store) = original.single_store() else { return false };
            if self.is_scalar_temporary(store.access.array) {
                let is_simple = store.access.is_must_write()
                    && original.body.values.values().all(|value| match &value.node {
                        Node::Read(read) => !self.is_scalar_temporary(read.array),
                        node => matches!(node, Node::Constant(_) | Node::Invariant(_)),
                    });
                if !is_simple || definitions.insert(store.access.array, original).is_some() {
                    return false;
                }
                continue;
            }
            // A store may change what a temporary was loaded from, so nothing is forwarded past it.
            let Some(clone) =
                clones.next().filter(|clone| clone.body.values.len() <= MAX_COMPARED_NODES && !clone.is_errno_ordered)
            else {
                return false;
            };
            if !self.match_statement(clone, original, &std::mem::take(&mut definitions)) {
                return false;
            }
        }
        clones.next().is_none() && definitions.values().all(|unused| unused.body.reads().next().is_none())
    }

    /// Returns true if `clone` stores the same value to the same element as `original`. `definitions` maps scalar
    /// temporaries to their single-store statements, which are substituted into `original`.
    fn match_statement(
        &self,
        clone: &Statement,
        original: &Statement,
        definitions: &BTreeMap<ArrayId, &Statement>,
    ) -> bool {
        let (Some(clone_store), Some(store)) = (clone.single_store(), original.single_store()) else { return false };
        let mut substituted = BTreeSet::new();
        let match_nodes = |clone_id, node: &Node| match (&clone.body.values[clone_id].node, node) {
            (_, Node::Read(read)) if let Some(&definition) = definitions.get(&read.array) => {
                substituted.insert(read.array);
                NodeMatch::Substitute(&definition.body, definition.stores[0].value)
            }
            (Node::Read(left), Node::Read(right)) => NodeMatch::Decided(self.is_same_element(clone, left, right)),
            (Node::Affine(left), Node::Affine(right)) => NodeMatch::Decided(self.are_equal_in(clone, left, right)),
            _ => NodeMatch::Structural,
        };
        let is_equal = self.is_same_element(clone, &clone_store.access, &store.access)
            && match_trees((&clone.body, clone_store.value), (&original.body, store.value), match_nodes);
        // A load that only the inner loop needs might fault in the clone's iterations.
        is_equal
            && definitions
                .iter()
                .all(|(array, definition)| substituted.contains(array) || definition.body.reads().next().is_none())
    }

    /// Returns true if `left` and `right` are unconditional and access one element throughout the domain of `clone`.
    fn is_same_element(&self, clone: &Statement, left: &Access, right: &Access) -> bool {
        let are_equal = |(left, right): (&Subscript, &Subscript)| {
            left.as_affine().zip(right.as_affine()).is_some_and(|(left, right)| self.are_equal_in(clone, left, right))
        };
        left.array == right.array
            && left.predicate.is_none()
            && right.predicate.is_none()
            && left.subscripts.iter().zip(&right.subscripts).all(are_equal)
    }

    /// Returns true if `left` equals `right` throughout the domain of `clone`.
    fn are_equal_in(&self, clone: &Statement, left: &AffineExpr, right: &AffineExpr) -> bool {
        self.linear.symbols.is_affine(left)
            && self.facts.proves(clone.depth(), &clone.domain, &left.clone().equals(right.clone())) == Ok(true)
    }
}

/// Returns, for each loop, the depth of its direct statements and the index range of all statements in it.
fn list_loop_ranges(statements: &[Statement]) -> Vec<(usize, Range<usize>)> {
    let mut ranges = BTreeMap::new();
    for (index, statement) in statements.iter().enumerate() {
        for (depth, &loop_id) in statement.loops.iter().enumerate() {
            ranges.entry(loop_id).or_insert((depth + 1, index..index)).1.end = index + 1;
        }
    }
    ranges.into_values().collect()
}
