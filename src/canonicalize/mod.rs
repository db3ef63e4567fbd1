//! Rewrites that are always right to make: they undo LLVM's normal forms, add no work and need no memory.
//! They do not depend on the target.

mod demote_accumulators;
mod forward_scalars;
mod rewriter;
mod shift_loops;
#[cfg(test)]
pub mod tests;
mod undo_peeling;

pub use rewriter::Rewriter;

use crate::analysis::Preserved;
use crate::base::refusal::Result;
use crate::scop::{Scop, StatementId, Witness};

/// A smaller coefficient in a bound is a skew or a stride, not a block.
const MIN_BLOCK_SIZE: i64 = 5;

pub fn canonicalize(scop: Scop) -> Result<Rewriter> {
    let mut rewriter = Rewriter::new(scop)?;
    rewriter.run_pass(remove_empty_statements)?;
    rewriter.run_pass(forward_scalars::forward_scalars)?;
    rewriter.run_pass(shift_loops::shift_loops)?;
    rewriter.run_pass(demote_accumulators::demote_accumulators)?;
    rewriter.run_pass(undo_peeling::undo_peeling)?;
    rewriter.run_pass(mark_block_loops)?;
    Ok(rewriter)
}

fn remove_empty_statements(rewriter: &mut Rewriter) -> Result<()> {
    let mut empty = Vec::new();
    for id in rewriter.statements.keys() {
        if rewriter.get_domain(id).is_empty()? {
            empty.push(id);
        }
    }
    remove_statements(rewriter, "remove_empty_statements", &empty);
    Ok(())
}

/// Marks the loops that the source has strip-mined: each iteration advances a bound of an inner loop by a whole block.
fn mark_block_loops(rewriter: &mut Rewriter) -> Result<()> {
    let mut block_loops = Vec::new();
    for statement in rewriter.statements.values() {
        let bounds = statement.domain.list_inequalities();
        let advances_by_blocks = |depth: usize| {
            bounds.iter().any(|bound| bound.coefficient(depth).abs() >= MIN_BLOCK_SIZE && bound.depth() > depth + 1)
        };
        block_loops.extend(
            (0..statement.depth()).filter(|&depth| advances_by_blocks(depth)).map(|depth| statement.loops[depth]),
        );
    }
    if !block_loops.is_empty() {
        rewriter.apply("mark_block_loops", Preserved::AllBut(&[]), |scop| {
            block_loops.into_iter().for_each(|loop_id| scop.loops[loop_id].is_block_loop = true);
            Witness::identity(scop)
        });
    }
    Ok(())
}

fn remove_statements(rewriter: &mut Rewriter, name: &'static str, removed: &[StatementId]) {
    if removed.is_empty() {
        return;
    }
    rewriter.apply(name, Preserved::Nothing, |scop| {
        let statements = scop.statements.keys().zip(scop.trace_statements());
        scop.replace_statements(statements.filter(|(id, _)| !removed.contains(id)).map(|(_, traced)| traced))
    });
}
