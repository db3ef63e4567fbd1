//! Strip-mining, and the copy statements that transformations place around blocks of iterations.

use crate::scop::{Access, AffineExpr, Condition, Loop, LoopId, Scop, Statement, TracedStatement};

/// Adds a loop with the name and the source location of `loop_id`.
pub fn clone_loop(scop: &mut Scop, loop_id: LoopId) -> LoopId {
    scop.loops.push(Loop { max_trip_count: None, ..scop.loops[loop_id].clone() })
}

/// Adds a loop that enumerates blocks of the iterations of `loop_id`.
pub fn add_block_loop(scop: &mut Scop, loop_id: LoopId) -> LoopId {
    scop.loops.push(Loop { is_block_loop: true, ..scop.loops[loop_id].clone() })
}

/// Inserts `block_loop` around the loop at `depth`. The iterators from `depth` on move one level inward.
pub fn strip_mine(traced: &TracedStatement, depth: usize, block_loop: LoopId, block_size: i64) -> TracedStatement {
    let mut shifted = traced.rewrite(&|atom| AffineExpr::from(atom.clone()).shift_iterators(depth, 1));
    shifted.statement.loops.insert(depth, block_loop);
    shifted.restrict_domain(is_in_block(AffineExpr::iterator(depth + 1), depth, block_size))
}

/// Returns the condition that `index` lies in the current block of the block loop at `depth`.
pub fn is_in_block(index: AffineExpr, depth: usize, block_size: i64) -> Condition {
    let first = AffineExpr::iterator(depth) * block_size;
    index.clone().at_least(first.clone()).and(index.at_most(first + (block_size - 1)))
}

/// Returns the copy statement `to = from`, at the source location of `neighbor`.
pub fn build_copy(
    scop: &Scop,
    neighbor: &Statement,
    loops: Vec<LoopId>,
    domain: Condition,
    from: Access,
    to: Access,
) -> TracedStatement {
    let element = scop.arrays[from.array].element;
    TracedStatement::new_copy(Statement::new_copy(neighbor.location.clone(), loops, domain, element, from, to))
}
