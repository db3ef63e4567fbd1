//! Index-set splitting for a reorderable reduction whose first and last few terms read results of the same register
//! tile, as in dynamic programming on intervals. All other terms execute first, unrolled and jammed.

use super::group::StatementGroup;
use super::loops::build_serial_loop;
use super::unroll_and_jam::TileDims;
use crate::analysis::shift_to_sink;
use crate::base::refusal::Result;
use crate::cost::ScheduleDim;
use crate::isl::{Dim, Set};
use crate::plan::{LoopRole, ScheduleNode};
use crate::scop::{Condition, StatementId};

/// Schedules `group` within `tile` by splitting its hottest statement into three sets of terms: those that depend on
/// nothing in the tile, those that depend on earlier copies, and those that depend on their own copy.
/// Returns `None` if that statement is not such a reduction, or if dependences prevent the split.
pub fn split_reduction(tile: TileDims, group: &StatementGroup) -> Result<Option<ScheduleNode>> {
    let id = group.find_hottest();
    let (Some((unrolled_dim, _)), Some(_)) = (tile.unroll, tile.vector) else { return Ok(None) };
    let is_reorderable = group.problem.analyses.get_reductions()[id].is_some_and(|reduction| reduction.is_reorderable);
    if !is_reorderable || group.count_unscheduled_dims(id, tile.list_dims()) != 1 {
        return Ok(None);
    }
    let [same_copy, same_tile] = [Some(unrolled_dim), None].map(|dim| find_dependent_instances(tile, group, id, dim));
    let find_bound = |instances: Set| find_separating_bound(group, id, instances.coalesce());
    let (Some(needs_own_copy), Some(needs_other_copy)) =
        (find_bound(same_copy.clone())?, find_bound(same_tile.subtract(same_copy))?)
    else {
        return Ok(None);
    };
    let filters = [
        (!needs_own_copy.clone()).and(!needs_other_copy.clone()),
        (!needs_own_copy.clone()).and(needs_other_copy),
        needs_own_copy,
    ];
    let mut reduction = group.restrict_to(vec![id]);
    reduction.edges.retain(|edge| edge.is_reduction);
    let vector_only = TileDims { unroll: None, ..tile };
    let [Some(independent), Some(cross_copy), Some(remainder)] = [
        tile.schedule_tile(&reduction)?,
        vector_only.schedule_tile(&reduction.equate_outer_dims([unrolled_dim])?)?,
        vector_only.schedule_tile(&group.equate_outer_dims([unrolled_dim])?)?,
    ] else {
        return Ok(None);
    };
    let mut nodes = [independent, cross_copy, remainder];
    for (node, filter) in nodes.iter_mut().zip(filters) {
        node.for_each_statement(&mut |leaf| {
            if leaf.statement == id {
                leaf.filter = filter.clone();
            }
        });
    }
    let [independent, cross_copy, remainder] = nodes;
    let dependent = build_serial_loop(unrolled_dim, LoopRole::Point, ScheduleNode::sequence([cross_copy, remainder]));
    Ok(Some(ScheduleNode::sequence([independent, dependent])))
}

/// Returns the instances of `statement` that have a non-reduction dependence on an instance in the same `tile`.
/// If `equal_dim` is given, only dependences with distance zero along it count.
fn find_dependent_instances(
    tile: TileDims,
    group: &StatementGroup,
    statement: StatementId,
    equal_dim: Option<&ScheduleDim>,
) -> Set {
    let problem = group.problem;
    let empty = problem.analyses.get_parameter_space().build_set(problem.get_depth(statement), &Condition::FALSE);
    group.edges.iter().filter(|edge| edge.sink == statement && !edge.is_reduction).fold(empty, |instances, edge| {
        let source_depth = problem.get_depth(edge.source);
        let same_tile = [tile.unroll, tile.vector].into_iter().flatten().map(|(dim, size)| {
            dim[&edge.source].clone().at_least(shift_to_sink(&dim[&statement], source_depth).floor(size) * size)
        });
        let same_iteration = equal_dim.map(|dim| edge.get_distance(problem, dim).equals(0));
        let pairs = edge.filter_pairs(problem, &Condition::all(same_tile.chain(same_iteration)));
        instances.union(pairs.project_out(Dim::Out, 0, source_depth))
    })
}

/// Returns an inequality between the innermost iterator of `statement` and a tile boundary that all `instances`
/// satisfy.
fn find_separating_bound(group: &StatementGroup, statement: StatementId, instances: Set) -> Result<Option<Condition>> {
    let (depth, constraints) = (group.problem.get_depth(statement), Condition::from_set(&instances)?);
    for bound in constraints.disjuncts().iter().flat_map(Condition::list_inequalities) {
        let is_tile_boundary = bound.coefficient(depth - 1) != 0 && !bound.is_affine();
        let half_space = bound.at_least(0);
        if is_tile_boundary
            && instances.is_subset(&group.problem.analyses.get_parameter_space().build_set(depth, &half_space))?
        {
            return Ok(Some(half_space));
        }
    }
    Ok(None)
}
