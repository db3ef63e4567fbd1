//! Allocates each temporary at the deepest node of the plan that contains its live ranges, which minimizes its size.

use itertools::Itertools;

use super::group::StatementGroup;
use super::loops::get_loop_dim;
use crate::base::refusal::Result;
use crate::cost::Layouts;
use crate::plan::{BufferKind, LocalBuffer, LoopKind, ScheduleNode, StatementNode};
use crate::scop::{ArrayId, Scop};

/// Inserts a private buffer into `root` for each temporary that it accesses. `group` has all statements and
/// dependences.
pub fn allocate_temporaries(group: &StatementGroup, root: &mut ScheduleNode, layouts: &Layouts) -> Result<()> {
    let analyses = group.problem.analyses;
    for (array, _) in analyses.arrays.iter().filter(|(_, array)| array.is_temporary()) {
        if accesses_array(analyses, root, array) {
            let scope = find_allocation_scope(group, root, array, 0)?;
            let contiguous = layouts.get(&array).copied().or_else(|| find_vector_subscript(analyses, scope, array));
            let contiguous = contiguous.or_else(|| find_innermost_subscript(analyses, array));
            let layout = (0..analyses.rank(array)).sorted_by_key(|&subscript| Some(subscript) == contiguous).collect();
            let body = std::mem::replace(scope, ScheduleNode::Seq(Vec::new()));
            *scope = ScheduleNode::Buffer(LocalBuffer { array, layout, kind: BufferKind::Private }, Box::new(body));
        }
    }
    Ok(())
}

/// Returns the subscript of `array` that varies across the lanes of a vector write inside `node`. The search chooses no
/// layout for a temporary that full tiles keep in registers, but partial tiles still store it.
fn find_vector_subscript(scop: &Scop, node: &ScheduleNode, array: ArrayId) -> Option<usize> {
    if !matches!(node.loop_kind(), Some(LoopKind::Vector(_))) {
        return node.children().iter().find_map(|child| find_vector_subscript(scop, child, array));
    }
    let find_write = |leaf: &StatementNode| scop.statements[leaf.statement].writes_to(array).next();
    let (leaf, write) = node.statement_nodes().into_iter().find_map(|leaf| Some((leaf, find_write(leaf)?)))?;
    let iterator = leaf.schedule.last()?.depth().checked_sub(1)?;
    write.affine_subscripts()?.iter().position(|subscript| subscript.uses_iterator(iterator))
}

/// Returns the subscript that uses the innermost source loop in the deepest write to `array`.
fn find_innermost_subscript(scop: &Scop, array: ArrayId) -> Option<usize> {
    let writers = scop.statements.values().filter(|statement| statement.writes_array(array));
    let write = writers.max_by_key(|statement| statement.depth())?.writes_to(array).next()?;
    write.affine_subscripts()?.iter().position_max_by_key(|subscript| subscript.depth())
}

fn accesses_array(scop: &Scop, node: &ScheduleNode, array: ArrayId) -> bool {
    let mut accesses = node.statement_nodes().into_iter().flat_map(|leaf| scop.statements[leaf.statement].accesses());
    accesses.any(|access| access.array == array)
}

/// Returns the deepest descendant of `node` that contains all accesses to `array`, and is inside no unrolled or vector
/// loop and no loop that carries a dependence on `array`. `node` is inside `depth` loops.
fn find_allocation_scope<'n>(
    group: &StatementGroup,
    node: &'n mut ScheduleNode,
    array: ArrayId,
    depth: usize,
) -> Result<&'n mut ScheduleNode> {
    let analyses = group.problem.analyses;
    let only_user = node.children().iter().positions(|child| accesses_array(analyses, child, array)).exactly_one().ok();
    let may_descend = match node.loop_kind() {
        Some(LoopKind::Unrolled(_) | LoopKind::Vector(_)) => false,
        Some(_) => !carries_dependence_on(group, node, array, depth)?,
        None => true,
    };
    let child_depth = depth + usize::from(node.loop_kind().is_some());
    match only_user.filter(|_| may_descend) {
        Some(child) => find_allocation_scope(group, &mut node.children_mut()[child], array, child_depth),
        None => Ok(node),
    }
}

/// Returns true if the loop `node`, which is inside `depth` loops, may carry a dependence on the temporary `array`.
fn carries_dependence_on(group: &StatementGroup, node: &ScheduleNode, array: ArrayId, depth: usize) -> Result<bool> {
    let dim = get_loop_dim(node, depth);
    for edge in group.edges.iter().filter(|edge| edge.temporary == Some(array)) {
        if edge.is_carried_by(group.problem, &dim)? {
            return Ok(true);
        }
    }
    Ok(false)
}
