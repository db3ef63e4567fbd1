//! Converts between plans and flat schedules, which map each statement instance to a time vector.

use itertools::Itertools;

use crate::analysis::Analyses;
use crate::base::PrimaryMap;
use crate::isl::Map;
use crate::plan::{LoopKind, LoopRole, Plan, ScheduleNode, StatementNode};
use crate::scop::{AffineExpr, Condition, Scop, StatementId};

/// Returns `{ [i] -> [time] }`, the original schedule of statement `id` in 2d+1 form: textual positions alternate with
/// iterators.
pub fn build_original_schedule(analyses: &Analyses, id: StatementId) -> Map {
    let max_depth = analyses.statements.values().map(|statement| statement.depth()).max().unwrap_or(0);
    let depth = analyses.statements[id].depth();
    let mut time = Vec::new();
    for level in 0..=depth {
        let earlier = analyses.statements.keys().take_while(|&other| other <= id).tuple_windows();
        let is_sibling = |&(left, right): &_| {
            analyses.shared_depth(left, right) == level && analyses.shared_depth(left, id) == level
        };
        time.push(AffineExpr::from(earlier.filter(is_sibling).count() as i64));
        time.extend((level < depth).then(|| AffineExpr::iterator(level)));
    }
    time.resize(2 * max_depth + 1, 0.into());
    analyses.get_parameter_space().build_map(depth, time.iter().map(Some))
}

/// Returns serial loops that execute the statements in lexicographic order of `times`. Textual order breaks ties.
pub fn build_plan(scop: &Scop, times: &PrimaryMap<StatementId, Vec<AffineExpr>>) -> Plan {
    let leaves =
        times.keys().map(|statement| StatementNode { statement, filter: Condition::TRUE, schedule: Vec::new() });
    Plan::serial(scop, build_subtree(leaves.collect(), times, 0))
}

/// Builds the tree for `leaves` from dimension `level` on. Shorter time vectors are padded with zeros.
fn build_subtree(
    mut leaves: Vec<StatementNode>,
    times: &PrimaryMap<StatementId, Vec<AffineExpr>>,
    level: usize,
) -> ScheduleNode {
    if leaves.iter().all(|leaf| times[leaf.statement].len() <= level) {
        return ScheduleNode::sequence(leaves.into_iter().map(ScheduleNode::Statement));
    }
    let get_time = |leaf: &StatementNode| times[leaf.statement].get(level).cloned().unwrap_or_default();
    if leaves.iter().all(|leaf| get_time(leaf).as_constant().is_some()) {
        leaves.sort_by_key(|leaf| get_time(leaf).constant());
        let groups = leaves.chunk_by(|left, right| get_time(left) == get_time(right));
        return ScheduleNode::sequence(groups.map(|group| build_subtree(group.to_vec(), times, level + 1)));
    }
    leaves.iter_mut().for_each(|leaf| leaf.schedule.push(get_time(leaf)));
    ScheduleNode::Loop(LoopKind::Serial, LoopRole::Point, Box::new(build_subtree(leaves, times, level + 1)))
}
