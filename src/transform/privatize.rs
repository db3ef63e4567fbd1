//! Array expansion: gives each iteration of a loop its own copy of a scalar or an array that it writes before reading.
//! The expansion is only logical. The plan allocates the elements that one tile accesses.

use itertools::Itertools;

use super::strip_mine::build_copy;
use crate::analysis::{Analyses, Dependence, DependenceKind, Preserved};
use crate::base::refusal::Result;
use crate::canonicalize::Rewriter;
use crate::isl::{Dim, Map, Set};
use crate::scop::{Access, AffineExpr, Array, ArrayId, Condition, LoopId, Scop, StatementId, Storage, Subscript};

/// Whether an array that is live after the loop may be privatized, which takes statements that copy its last values out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyOut {
    Allowed,
    Forbidden,
}

/// One loop, and the statements inside it.
pub struct LoopScope {
    pub depth: usize,
    pub statements: Vec<StatementId>,
}

pub fn privatize_arrays(rewriter: &mut Rewriter, copy_out: CopyOut) -> Result<()> {
    for (loop_id, depth) in rewriter.list_loops_in_preorder() {
        let scope = LoopScope::new(rewriter, loop_id, depth);
        let mut arrays = Vec::new();
        for array in rewriter.arrays.keys() {
            let is_allowed = copy_out == CopyOut::Allowed || !scope.is_live_after(rewriter, array);
            if is_allowed && scope.is_privatizable(rewriter, array)? {
                arrays.push(array);
            }
        }
        // The program's own arrays need a copy-out, which is profitable only if the loop becomes parallel.
        let is_temporary = |array: &ArrayId| rewriter.arrays[*array].is_temporary();
        if !arrays.iter().all(is_temporary) && !scope.is_parallel_without(rewriter, &arrays)? {
            arrays.retain(is_temporary);
        }
        for array in arrays {
            LoopScope::new(rewriter, loop_id, depth).privatize_array(rewriter, array)?;
        }
    }
    Ok(())
}

/// Restricts `relation` to the pairs whose outermost `loop_count` iterators are equal.
fn equate_outer_dims(relation: &Map, loop_count: usize) -> Map {
    (0..loop_count).fold(relation.clone(), |relation, level| relation.equate(Dim::In, level, Dim::Out, level))
}

impl LoopScope {
    pub fn new(scop: &Scop, loop_id: LoopId, depth: usize) -> Self {
        Self { depth, statements: scop.list_statements_in(loop_id) }
    }

    fn contains_dependence(&self, dependence: &Dependence) -> bool {
        self.statements.contains(&dependence.source) && self.statements.contains(&dependence.sink)
    }

    pub fn carries_dependence(&self, dependence: &Dependence) -> Result<bool> {
        if !self.contains_dependence(dependence) {
            return Ok(false);
        }
        let same_outer_iteration = equate_outer_dims(&dependence.relation, self.depth);
        Ok(!same_outer_iteration.order_lt(Dim::In, self.depth, Dim::Out, self.depth).is_empty()?)
    }

    /// Returns true if the loop carries no dependence, except through `ignored_arrays`.
    fn is_parallel_without(&self, analyses: &Analyses, ignored_arrays: &[ArrayId]) -> Result<bool> {
        for dependence in analyses.get_dependences()? {
            let is_ignored = dependence.array.is_some_and(|array| ignored_arrays.contains(&array));
            if !is_ignored && self.carries_dependence(dependence)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn find_writers(&self, scop: &Scop, array: ArrayId) -> Vec<StatementId> {
        self.statements.iter().copied().filter(|&id| scop.statements[id].writes_array(array)).collect()
    }

    fn is_live_after(&self, scop: &Scop, array: ArrayId) -> bool {
        !scop.arrays[array].is_temporary() || self.is_read_outside(scop, array)
    }

    fn is_read_outside(&self, scop: &Scop, array: ArrayId) -> bool {
        scop.statements.iter().any(|(id, statement)| !self.statements.contains(&id) && statement.reads_array(array))
    }

    /// Returns true if the iterations reuse elements of `array`, and each writes the elements that it reads.
    fn is_privatizable(&self, analyses: &Analyses, array: ArrayId) -> Result<bool> {
        let writers = self.find_writers(analyses, array);
        let writes = writers.iter().flat_map(|&id| analyses.statements[id].writes_to(array)).collect_vec();
        // Output dependences relate instances, so they identify the last write only if each instance has just one.
        let is_last_write_unknown = self.is_live_after(analyses, array)
            && (writes.len() > writers.len() || !writes.iter().all(|write| write.is_must_write()));
        if !writes.iter().any(|write| write.is_invariant_in(self.depth)) || is_last_write_unknown {
            return Ok(false);
        }
        analyses.is_written_before_read(&self.statements, array, self.depth + 1)
    }

    /// Returns the instances of `writer` whose value in `array` may be read after the loop.
    fn find_last_instances(&self, analyses: &Analyses, writer: StatementId, array: ArrayId) -> Result<Set> {
        // Without a reader outside the loop, a write in a later execution of the loop kills the value too.
        let outer_depth = if self.is_read_outside(analyses, array) { self.depth } else { 0 };
        let mut last = analyses.get_domain(writer).clone();
        for dependence in analyses.get_array_dependences(array)? {
            if dependence.kind == DependenceKind::Output
                && dependence.source == writer
                && self.contains_dependence(dependence)
            {
                last = last.subtract(equate_outer_dims(&dependence.relation, outer_depth).domain());
            }
        }
        Ok(last.detect_equalities().coalesce())
    }

    fn privatize_array(&self, rewriter: &mut Rewriter, array: ArrayId) -> Result<()> {
        let mut copy_domains = Vec::new();
        if self.is_live_after(rewriter, array) {
            for writer in self.find_writers(rewriter, array) {
                let last = self.find_last_instances(rewriter, writer, array)?;
                if !last.is_empty()? {
                    copy_domains.push((writer, Condition::from_set(&last)?));
                }
            }
        }
        let preserved = if copy_domains.is_empty() { Preserved::AllBut(&[array]) } else { Preserved::Nothing };
        rewriter.apply("privatize", preserved, |scop| {
            let added_depths = self.find_missing_iterators(scop, array);
            let storage = Storage::Temporary { rank: scop.rank(array) + added_depths.len() };
            let private_array = scop.arrays.push(Array { storage, ..scop.arrays[array].clone() });
            let redirect = |access: &Access| {
                let added = added_depths.iter().map(|&depth| Subscript::Affine(AffineExpr::iterator(depth)));
                let subscripts = access.subscripts.iter().cloned().chain(added).collect();
                Access { array: private_array, subscripts, ..*access }
            };
            let mut statements = scop.trace_statements();
            for id in &self.statements {
                let accesses = statements[id.0 as usize].statement.accesses_mut();
                accesses.filter(|access| access.array == array).for_each(|access| *access = redirect(access));
            }
            for (id, domain) in copy_domains.into_iter().rev() {
                let writer = &scop.statements[id];
                let write = writer.writes_to(array).next().expect("a writer has a store to the array");
                let copy = build_copy(scop, writer, writer.loops.clone(), domain, redirect(write), write.clone());
                statements.insert(id.0 as usize + 1, copy);
            }
            scop.replace_statements(statements)
        });
        Ok(())
    }

    /// Returns the depths of this loop and its enclosing loops, except those whose iterator is already a subscript of
    /// every access to `array`.
    fn find_missing_iterators(&self, scop: &Scop, array: ArrayId) -> Vec<usize> {
        let accesses = self.statements.iter().flat_map(|&id| scop.statements[id].accesses());
        let accesses = accesses.filter(|access| access.array == array).collect_vec();
        let is_subscript = |depth| {
            let iterator = Subscript::Affine(AffineExpr::iterator(depth));
            (0..scop.rank(array)).any(|index| accesses.iter().all(|access| access.subscripts[index] == iterator))
        };
        (0..=self.depth).filter(|&depth| !is_subscript(depth)).collect()
    }
}
