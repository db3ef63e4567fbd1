//! Marks the outermost parallel loops for execution on threads. If two adjacent tile loops both carry dependences,
//! they are skewed into a wavefront whose inner loop is parallel.

use super::group::StatementGroup;
use super::loops::get_loop_dim;
use crate::base::refusal::Result;
use crate::cost::ScheduleDim;
use crate::plan::{LoopKind, ScheduleNode};

/// Parallelizes the subtree `node`. `group` has the dependences that the `depth` enclosing loops may leave uncarried.
pub fn mark_parallel_loops(group: &StatementGroup, node: &mut ScheduleNode, depth: usize) -> Result<()> {
    let problem = group.problem;
    let mut statements: Vec<_> = node.statement_nodes().iter().map(|leaf| leaf.statement).collect();
    statements.sort();
    if node.is_straight_line() || problem.is_cold(problem.find_hottest(&statements)) {
        return Ok(());
    }
    let group = group.restrict_to(statements);
    if node.loop_kind().is_none() {
        return node.children_mut().iter_mut().try_for_each(|child| mark_parallel_loops(&group, child, depth));
    }
    let (hottest, tile_dims) = (group.find_hottest(), list_tile_dims(node, depth));
    let candidates = if tile_dims.is_empty() { vec![get_loop_dim(node, depth)] } else { tile_dims.clone() };
    for (level, dim) in candidates.iter().enumerate() {
        // An iteration of an innermost loop has too little work to amortize the scheduling of threads.
        let is_innermost = get_nested_node(node, level + 1).is_straight_line();
        if group.is_independent_dim(hottest, dim) && !is_innermost && group.is_parallel(dim)? {
            make_parallel(get_nested_node(node, level));
            return Ok(());
        }
    }
    // Of three or more tile loops, the outermost is over time steps or panels, so the wavefront uses the next two.
    let level = usize::from(tile_dims.len() > 2);
    if tile_dims.len() > 1 && is_wavefront_legal(&group, &tile_dims[level], &tile_dims[level + 1])? {
        let index = depth + level;
        node.for_each_statement(&mut |leaf| {
            leaf.schedule[index] = leaf.schedule[index].clone() + leaf.schedule[index + 1].clone()
        });
        make_parallel(get_nested_node(node, level + 1));
        return Ok(());
    }
    let inner_group = if tile_dims.is_empty() { group.equate_outer_dims(&candidates)? } else { group };
    mark_parallel_loops(&inner_group, get_nested_node(node, 1), depth + 1)
}

/// Returns the body of the `loop_count` perfectly nested loops that start at `node`.
fn get_nested_node(node: &mut ScheduleNode, loop_count: usize) -> &mut ScheduleNode {
    (0..loop_count).fold(node, |node, _| &mut node.children_mut()[0])
}

fn make_parallel(node: &mut ScheduleNode) {
    if let ScheduleNode::Loop(kind, ..) = node {
        *kind = LoopKind::Parallel;
    }
}

/// Returns the dimensions of the perfectly nested tile loops that start at `node`, excluding an innermost loop.
fn list_tile_dims(node: &ScheduleNode, depth: usize) -> Vec<ScheduleDim> {
    let nodes = std::iter::successors(Some(node), |node| node.children().first()).zip(depth..);
    let tile_loops = nodes.take_while(|(node, _)| {
        matches!(node, ScheduleNode::Loop(LoopKind::Serial, _, body) if !body.is_straight_line()) && node.is_tile_loop()
    });
    tile_loops.map(|(node, depth)| get_loop_dim(node, depth)).collect()
}

/// Returns true if no dependence has a negative distance along `outer` or `inner`. Tiles whose two indices have the
/// same sum are then independent.
fn is_wavefront_legal(group: &StatementGroup, outer: &ScheduleDim, inner: &ScheduleDim) -> Result<bool> {
    for (edge, dim) in itertools::iproduct!(&group.edges, [outer, inner]) {
        if edge.has_negative_distance(group.problem, dim)? {
            return Ok(false);
        }
    }
    Ok(true)
}
