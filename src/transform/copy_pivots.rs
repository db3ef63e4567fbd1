//! If each iteration of an outer loop updates all rows of a matrix from one pivot row among them, no two iterations can
//! share a pass over the rows, because the pivot row changes in between. This pass strip-mines the outer loop, and makes
//! the rows outside a block read a copy of each pivot row. They then depend only on the block's own rows.
//! A pivot column is handled likewise, which leaves a matrix product for all but the block's rows and columns.

use super::split_at_pivots::{find_pivot_reads, takes_every_sign};
use super::strip_mine::{add_block_loop, build_copy, clone_loop, is_in_block, strip_mine};
use crate::analysis::{Analyses, Preserved};
use crate::base::refusal::Result;
use crate::canonicalize::Rewriter;
use crate::isl::Dim;
use crate::scop::{
    Access, AffineExpr, Array, Condition, ParameterSpace, Scop, Statement, StatementId, Storage, Subscript,
    TracedStatement,
};

/// A larger block has more work in its own rows and columns, and makes fewer passes over the others.
const BLOCK_SIZE: i64 = 32;

pub fn copy_pivots(rewriter: &mut Rewriter) -> Result<()> {
    for id in rewriter.statements.keys().rev() {
        let Some(block_depth) = find_pivot_loop(rewriter, id)? else { continue };
        let (mut result, mut statements) = (Scop::clone(rewriter), rewriter.trace_statements());
        let index = id.0 as usize;
        let block_loop = add_block_loop(&mut result, rewriter.statements[id].loops[block_depth]);
        let blocked = strip_mine(&statements[index], block_depth, block_loop, BLOCK_SIZE);
        let mut splitter = Splitter { scop: &mut result, universe: rewriter.get_parameter_space(), block_depth };
        let mut parts = Vec::new();
        for (part, is_outside) in splitter.split_loop(blocked, block_depth + 2)? {
            parts.extend(if is_outside { splitter.split_loop(part, block_depth + 3)? } else { vec![(part, false)] });
        }
        statements.splice(index..=index, parts.into_iter().map(|(part, _)| part));
        rewriter.apply("copy_pivots", Preserved::Nothing, |scop| {
            *scop = result;
            scop.replace_statements(statements)
        });
    }
    Ok(())
}

/// Returns the depth of the loop that selects the pivot row, if statement `id` is alone in its innermost three loops.
fn find_pivot_loop(analyses: &Analyses, id: StatementId) -> Result<Option<usize>> {
    let statement = &analyses.statements[id];
    let Some(outer) = statement.depth().checked_sub(3) else { return Ok(None) };
    let is_alone = analyses.statements.keys().all(|other| other == id || analyses.shared_depth(id, other) <= outer);
    let has_pivot =
        is_alone && statement.writes_are_invariant_in(outer) && find_pivot(statement, outer, outer + 1).is_some();
    let distance = AffineExpr::iterator(outer + 1) - AffineExpr::iterator(outer);
    Ok((has_pivot && takes_every_sign(analyses, id, &distance)?).then_some(outer))
}

/// Returns the read whose elements are overwritten only when the iterator at `depth` equals the one at `outer`.
fn find_pivot(statement: &Statement, outer: usize, depth: usize) -> Option<Access> {
    let is_pivot = |(read, distance): &(&Access, AffineExpr)| {
        *distance == AffineExpr::iterator(depth) - AffineExpr::iterator(outer) && read.predicate.is_none()
    };
    find_pivot_reads(statement, depth).into_iter().find(is_pivot).map(|(read, _)| read.clone())
}

struct Splitter<'s> {
    scop: &'s mut Scop,
    universe: &'s ParameterSpace,
    block_depth: usize,
}

impl Splitter<'_> {
    /// Splits the loop at `depth` into the iterations before, inside and after the block, and adds the copy statements.
    /// The flag marks the parts of `traced` that are outside the block.
    fn split_loop(&mut self, traced: TracedStatement, depth: usize) -> Result<Vec<(TracedStatement, bool)>> {
        let Some(pivot) = find_pivot(&traced.statement, self.block_depth + 1, depth) else {
            return Ok(vec![(traced, false)]);
        };
        let (iterator, block_start) =
            (AffineExpr::iterator(depth), AffineExpr::iterator(self.block_depth) * BLOCK_SIZE);
        let ranges = [
            (iterator.clone().at_most(block_start.clone() - 1), true),
            (is_in_block(iterator.clone(), self.block_depth, BLOCK_SIZE), false),
            (iterator.at_least(block_start + BLOCK_SIZE), true),
        ];
        let mut parts = Vec::new();
        for (range, is_outside) in ranges {
            let mut part = traced.restrict_domain(range);
            part.statement.loops[depth..].iter_mut().for_each(|loop_id| *loop_id = clone_loop(self.scop, *loop_id));
            if is_outside {
                parts.push((self.redirect_to_copy(&mut part.statement, &pivot, depth)?, false));
            }
            parts.push((part, is_outside));
        }
        Ok(parts)
    }

    /// Makes `part` read `pivot` from a new buffer, and returns the statement that fills it before the loop at `depth`.
    fn redirect_to_copy(&mut self, part: &mut Statement, pivot: &Access, depth: usize) -> Result<TracedStatement> {
        let inner_depths = depth + 1..part.depth();
        let storage = Storage::Temporary { rank: inner_depths.len() };
        let buffer = self.scop.arrays.push(Array { storage, ..self.scop.arrays[pivot.array].clone() });
        let is_pivot = |read: &&mut Access| (read.array, &read.subscripts) == (pivot.array, &pivot.subscripts);
        for read in part.body.reads_mut().filter(is_pivot) {
            read.array = buffer;
            read.subscripts =
                inner_depths.clone().map(|inner| Subscript::Affine(AffineExpr::iterator(inner))).collect();
        }
        let instances = self.universe.build_set(part.depth(), &part.domain).project_out(Dim::Out, depth, 1);
        let domain = Condition::from_set(&instances.coalesce())?;
        // The copy is outside the loop at `depth`, so the iterators inside that loop move one level outward.
        let iterators: Vec<_> =
            (0..part.depth()).map(|old| AffineExpr::iterator(old - usize::from(old > depth))).collect();
        let from = pivot.rewrite(&|atom| AffineExpr::from(atom.clone()).substitute(&iterators));
        let inner_loops = part.loops[inner_depths.clone()].iter().map(|&loop_id| clone_loop(self.scop, loop_id));
        let loops = part.loops[..depth].iter().copied().chain(inner_loops).collect();
        Ok(build_copy(self.scop, part, loops, domain, from, Access::new(buffer, iterators[inner_depths].to_vec())))
    }
}
