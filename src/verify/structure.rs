//! Checks that a plan is well formed, and that it runs each instance exactly once.

use super::PlanError;
use crate::analysis::Analyses;
use crate::isl::Set;
use crate::plan::{BufferKind, LocalBuffer, LoopKind, ScheduleNode, StatementNode};
use crate::scop::{Condition, Node};

/// A statement node and its path from the root.
pub struct Leaf<'p> {
    pub node: &'p StatementNode,
    /// Each ancestor, outermost first, with the index of the child that leads to `node`.
    pub path: Vec<(&'p ScheduleNode, usize)>,
}

fn require(condition: bool, format_message: impl FnOnce() -> String) -> Result<(), PlanError> {
    if condition { Ok(()) } else { Err(PlanError::Malformed(format_message())) }
}

pub fn check_structure<'p>(analyses: &Analyses, root: &'p ScheduleNode) -> Result<Vec<Leaf<'p>>, PlanError> {
    let mut leaves = Vec::new();
    collect_leaves(root, &mut Vec::new(), &mut leaves);
    for leaf in &leaves {
        check_leaf(analyses, leaf)?;
    }
    for node in root.descendants() {
        match node {
            ScheduleNode::Buffer(buffer, _) => check_buffer(analyses, buffer)?,
            ScheduleNode::Loop(LoopKind::Vector(_), _, body) => {
                require(matches!(**body, ScheduleNode::Statement(_)), || {
                    "the body of a vector loop is not a single statement".into()
                })?;
            }
            ScheduleNode::Loop(LoopKind::Unrolled(_), _, body) => {
                require(body.is_straight_line(), || "an unrolled loop contains a loop".into())?;
            }
            _ => {}
        }
    }
    for (array, _) in analyses.arrays.iter().filter(|(_, array)| array.is_temporary()) {
        let buffer_count = root.descendants().into_iter().filter(|node| node.private_array() == Some(array)).count();
        require(buffer_count <= 1, || format!("{array} has two buffers"))?;
    }
    for (id, statement) in analyses.statements.iter() {
        let filters: Vec<_> =
            leaves.iter().filter(|leaf| leaf.node.statement == id).map(|leaf| &leaf.node.filter).collect();
        if filters == [&Condition::TRUE] {
            continue;
        }
        let mut unscheduled = analyses.get_domain(id).clone();
        for filter in filters {
            let instances = analyses
                .get_parameter_space()
                .build_set(statement.depth(), filter)
                .intersect(analyses.get_domain(id).clone());
            require(instances.is_subset(&unscheduled)?, || format!("an instance of {id} runs twice"))?;
            unscheduled = unscheduled.subtract(instances);
        }
        require(unscheduled.is_empty()?, || format!("an instance of {id} never runs"))?;
    }
    Ok(leaves)
}

fn collect_leaves<'p>(node: &'p ScheduleNode, path: &mut Vec<(&'p ScheduleNode, usize)>, leaves: &mut Vec<Leaf<'p>>) {
    if let ScheduleNode::Statement(leaf) = node {
        leaves.push(Leaf { node: leaf, path: path.clone() });
    }
    for (index, child) in node.children().iter().enumerate() {
        path.push((node, index));
        collect_leaves(child, path, leaves);
        path.pop();
    }
}

fn check_leaf(analyses: &Analyses, Leaf { node: leaf, path }: &Leaf) -> Result<(), PlanError> {
    let id = leaf.statement;
    let statement = analyses.statements.get(id).ok_or_else(|| PlanError::Malformed(format!("there is no {id}")))?;
    let loops: Vec<_> = path.iter().filter_map(|(node, _)| node.loop_kind()).collect();
    require(loops.len() == leaf.schedule.len(), || {
        format!("{id} needs one schedule coordinate for each enclosing loop")
    })?;
    let instances = || -> Set {
        analyses
            .get_parameter_space()
            .build_set(statement.depth(), &leaf.filter)
            .intersect(analyses.get_domain(id).clone())
    };
    for (kind, coordinate) in loops.iter().zip(&leaf.schedule) {
        if let LoopKind::Unrolled(count) | LoopKind::Vector(count) = kind {
            let out_of_range = coordinate.clone().at_most(-1).or(coordinate.clone().at_least(*count));
            let out_of_range = analyses.get_parameter_space().build_set(statement.depth(), &out_of_range);
            require(out_of_range.is_empty()? || out_of_range.is_disjoint(&instances())?, || {
                format!("{id} has a schedule coordinate outside 0..{count}")
            })?;
        }
    }
    let schedule = analyses.get_parameter_space().build_map(statement.depth(), leaf.schedule.iter().map(Some));
    let is_injective = schedule.is_injective()? || schedule.intersect_domain(instances()).is_injective()?;
    require(is_injective, || format!("two instances of {id} have the same time"))?;
    for access in statement.accesses().filter(|access| analyses.arrays[access.array].is_temporary()) {
        let is_in_buffer_scope = path.iter().any(|(node, _)| node.private_array() == Some(access.array));
        require(is_in_buffer_scope, || format!("{id} runs outside the buffer of {}", access.array))?;
    }
    Ok(())
}

fn check_buffer(analyses: &Analyses, buffer: &LocalBuffer) -> Result<(), PlanError> {
    let array = buffer.array;
    let is_temporary =
        analyses.arrays.get(array).ok_or_else(|| PlanError::Malformed(format!("there is no {array}")))?.is_temporary();
    let mut order = buffer.layout.clone();
    order.sort_unstable();
    require(order.into_iter().eq(0..analyses.rank(array)), || format!("the layout of {array} is not a permutation"))?;
    let BufferKind::Pack(reads) = &buffer.kind else {
        return require(is_temporary, || format!("{array} is not a temporary"));
    };
    // The packed copy is made in advance, so it may contain only elements that are certain to be read.
    let are_reads_unconditional = reads.iter().all(|&(statement, value)| {
        let value = analyses.statements.get(statement).and_then(|statement| statement.body.values.get(value));
        matches!(value.map(|value| &value.node), Some(Node::Read(read))
            if read.array == array && read.predicate.is_none() && read.affine_subscripts().is_some())
    });
    require(are_reads_unconditional && !is_temporary, || format!("a read of {array} cannot be packed"))
}
