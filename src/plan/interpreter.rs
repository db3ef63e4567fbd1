//! Executes the statement instances of a scop in the order of a plan, independently of isl's AST generator.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use super::{BufferKind, LoopKind, Plan, ScheduleNode};
use crate::base::machine::ExecutionResult;
use crate::base::machine::memory::{Memory, State};
use crate::scop::Scop;
use crate::scop::interpreter::{Instance, Machine};

/// An instance with its schedule coordinates.
struct ScheduledInstance<'a> {
    instance: &'a Instance,
    /// The index of the instance's leaf in [`ScheduleNode::statement_nodes`].
    leaf_index: usize,
    iterations: Vec<i64>,
}

pub fn run_plan(scop: &Scop, plan: &Plan, state: &mut State) -> ExecutionResult<()> {
    let mut machine = Machine::new(scop, state)?;
    let (instances, leaves) = (machine.list_instances()?, plan.root.statement_nodes());
    let mut scheduled = Vec::new();
    for instance in &instances {
        let Instance { statement, point } = instance;
        let matching_leaves = leaves
            .iter()
            .positions(|leaf| leaf.statement == *statement && machine.evaluate_condition(&leaf.filter, point));
        let leaf_index = matching_leaves
            .exactly_one()
            .map_err(|matching_leaves| format!("{statement}{point:?} runs {} times", matching_leaves.count()))?;
        let iterations =
            leaves[leaf_index].schedule.iter().map(|coordinate| machine.evaluate_expr(coordinate, point)).collect();
        scheduled.push(ScheduledInstance { instance, leaf_index, iterations });
    }
    Subtree::new(&plan.root, 0).run(&mut machine, 0, &mut scheduled)
}

/// A schedule node, with the index range of its leaves.
struct Subtree<'a> {
    node: &'a ScheduleNode,
    leaves: Range<usize>,
    children: Vec<Subtree<'a>>,
}

impl<'a> Subtree<'a> {
    fn new(node: &'a ScheduleNode, first_leaf: usize) -> Self {
        let mut children: Vec<Self> = Vec::new();
        for child in node.children() {
            children.push(Self::new(child, children.last().map_or(first_leaf, |previous| previous.leaves.end)));
        }
        Self { node, leaves: first_leaf..first_leaf + node.statement_nodes().len(), children }
    }

    /// Executes `scheduled`: the instances of this subtree in the current iteration of the `depth` enclosing loops.
    fn run(
        &self,
        machine: &mut Machine<Memory>,
        depth: usize,
        scheduled: &mut [ScheduledInstance],
    ) -> ExecutionResult<()> {
        match self.node {
            ScheduleNode::Seq(_) => {
                scheduled.sort_by_key(|scheduled| scheduled.leaf_index);
                self.children.iter().try_for_each(|child| {
                    let [start, end] = [child.leaves.start, child.leaves.end]
                        .map(|bound| scheduled.partition_point(|scheduled| scheduled.leaf_index < bound));
                    child.run(machine, depth, &mut scheduled[start..end])
                })
            }
            ScheduleNode::Loop(kind, ..) => self.run_loop(machine, *kind, depth, scheduled),
            ScheduleNode::Buffer(buffer, _) if buffer.kind == BufferKind::Private => {
                let shadowed = machine.temporaries.insert(buffer.array, BTreeMap::new());
                self.children[0].run(machine, depth, scheduled)?;
                machine.temporaries.remove(&buffer.array);
                machine.temporaries.extend(shadowed.map(|elements| (buffer.array, elements)));
                Ok(())
            }
            // A packed copy is coherent with its array, so it is observable only in the kernel.
            ScheduleNode::Buffer(..) => self.children[0].run(machine, depth, scheduled),
            ScheduleNode::Statement(_) => run_lanes(machine, depth, scheduled),
        }
    }

    fn run_loop(
        &self,
        machine: &mut Machine<Memory>,
        kind: LoopKind,
        depth: usize,
        scheduled: &mut [ScheduledInstance],
    ) -> ExecutionResult<()> {
        if let LoopKind::Unrolled(count) | LoopKind::Vector(count) = kind
            && let Some(out_of_range) =
                scheduled.iter().find(|scheduled| !(0..count).contains(&scheduled.iterations[depth]))
        {
            return Err(format!(
                "{:?} falls in iteration {} of {kind:?}",
                out_of_range.instance, out_of_range.iterations[depth]
            ));
        }
        // A parallel loop executes in reverse, which changes the result if it carries a dependence.
        scheduled.sort_by_key(|scheduled| {
            if kind == LoopKind::Parallel { -scheduled.iterations[depth] } else { scheduled.iterations[depth] }
        });
        let body = &self.children[0];
        match (kind, body.node) {
            (LoopKind::Vector(_), ScheduleNode::Statement(_)) => run_lanes(machine, depth + 1, scheduled),
            (LoopKind::Vector(_), _) => Err("the body of a vector loop is not a single statement".to_owned()),
            _ => (scheduled.chunk_by_mut(|left, right| left.iterations[depth] == right.iterations[depth]))
                .try_for_each(|iteration| body.run(machine, depth + 1, iteration)),
        }
    }
}

fn run_lanes(machine: &mut Machine<Memory>, depth: usize, lanes: &[ScheduledInstance]) -> ExecutionResult<()> {
    if let Some(lane) = lanes.iter().find(|lane| lane.iterations.len() != depth) {
        return Err(format!("{:?} has {} coordinates in {depth} loops", lane.instance, lane.iterations.len()));
    }
    if let Some([first, second]) = lanes.array_windows().find(|[first, second]| first.iterations == second.iterations) {
        return Err(format!("{:?} and {:?} have the same coordinates", first.instance, second.instance));
    }
    machine.run_in_lockstep(lanes.iter().map(|lane| lane.instance))
}
