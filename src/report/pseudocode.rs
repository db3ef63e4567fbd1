//! Formats the original and the scheduled loops as indented pseudocode.

use itertools::Itertools;

use super::SourceNames;
use crate::plan::{BufferKind, LoopKind, Plan, ScheduleNode, StatementNode};
use crate::scop::{AffineExpr, Atom, Condition, Scop, StatementId};

pub fn format_original(scop: &Scop, names: &SourceNames) -> String {
    let mut lines = Vec::new();
    write_original_node(scop, names, &Plan::original(scop).root, (0, &[]), &mut lines);
    lines.concat()
}

pub fn format_plan(names: &SourceNames, plan: &Plan) -> String {
    let mut lines = Vec::new();
    write_scheduled_node(names, &plan.root, 0, &mut lines);
    lines.concat()
}

fn format_line(depth: usize, text: &str) -> String {
    format!("{}{text}\n", "  ".repeat(depth))
}

fn format_statement_line(names: &SourceNames, statement: StatementId, condition: &Condition, depth: usize) -> String {
    let guard = Some(condition).filter(|condition| !condition.is_true());
    let guard = guard.map(|condition| format!("if {}: ", names.format_condition(condition, Some(statement))));
    format_line(depth, &format!("{}{statement}: {}", guard.unwrap_or_default(), names.format_statement(statement)))
}

/// Appends `node` to `lines`. A loop shows the bounds that all its statements share. `outer_bounds` are those that the
/// enclosing loops have shown.
fn write_original_node(
    scop: &Scop,
    names: &SourceNames,
    node: &ScheduleNode,
    (depth, outer_bounds): (usize, &[&Condition]),
    lines: &mut Vec<String>,
) {
    let get_conjuncts = |leaf: &StatementNode| scop.statements[leaf.statement].domain.conjuncts();
    match node {
        ScheduleNode::Statement(leaf) => {
            let residual_domain =
                Condition::all(get_conjuncts(leaf).iter().filter(|conjunct| !outer_bounds.contains(conjunct)).cloned());
            lines.push(format_statement_line(names, leaf.statement, &residual_domain, depth));
        }
        ScheduleNode::Loop(_, _, body) => {
            let leaves = body.statement_nodes();
            let first = leaves[0].statement;
            let is_bound = |conjunct: &&Condition| {
                let innermost = (0..scop.statements[first].depth()).rfind(|&level| conjunct.uses_iterator(level));
                innermost == Some(depth) && leaves.iter().all(|leaf| get_conjuncts(leaf).contains(conjunct))
            };
            let bounds = get_conjuncts(leaves[0]).iter().filter(is_bound).collect_vec();
            let range = match bounds.is_empty() {
                true => names.get_iterator_name(first, depth),
                false => names.format_condition(&Condition::all(bounds.iter().copied().cloned()), Some(first)),
            };
            lines.push(format_line(depth, &format!("for {range}")));
            write_original_node(scop, names, body, (depth + 1, &[outer_bounds, &bounds].concat()), lines);
        }
        _ => node
            .children()
            .iter()
            .for_each(|child| write_original_node(scop, names, child, (depth, outer_bounds), lines)),
    }
}

fn write_scheduled_node(names: &SourceNames, node: &ScheduleNode, depth: usize, lines: &mut Vec<String>) {
    match node {
        ScheduleNode::Statement(leaf) => lines.push(format_statement_line(names, leaf.statement, &leaf.filter, depth)),
        ScheduleNode::Buffer(buffer, _) => {
            let array = names.get_array_name(buffer.array);
            let text = if buffer.kind == BufferKind::Private { "new buffer for" } else { "pack a copy of" };
            lines.push(format_line(depth, &format!("{text} {array}")));
        }
        ScheduleNode::Loop(kind, _, body) => {
            let coordinates = body.statement_nodes().into_iter().map(|leaf| (&leaf.schedule[depth], leaf.statement));
            // A statement that is outside this loop in the source has a constant coordinate in it.
            let (varying, constant): (Vec<_>, Vec<_>) =
                coordinates.partition(|(coordinate, _)| coordinate.as_constant().is_none());
            let coordinates = if varying.is_empty() { constant } else { varying };
            let coordinates = coordinates
                .iter()
                .map(|&(coordinate, statement)| format_coordinate(names, coordinate, statement))
                .unique()
                .join(" | ");
            let annotation = match kind {
                LoopKind::Serial => String::new(),
                LoopKind::Parallel => ", in parallel".into(),
                LoopKind::Unrolled(count) => format!(", unrolled {count} times"),
                LoopKind::Vector(count) => format!(", in {count} lanes"),
            };
            lines.push(format_line(depth, &format!("for {coordinates}{annotation}")));
        }
        ScheduleNode::Seq(_) => {}
    }
    let depth = depth + usize::from(matches!(node, ScheduleNode::Loop(..)));
    node.children().iter().for_each(|child| write_scheduled_node(names, child, depth, lines));
}

/// Formats `floor(i/8)` as `tiles of 8 along i`, and `i - 8*floor(i/8)` as `i mod 8`.
fn format_coordinate(names: &SourceNames, coordinate: &AffineExpr, statement: StatementId) -> String {
    let format_expr = |expr: &AffineExpr| names.format_affine(expr, Some(statement));
    for (atom, coefficient) in coordinate.terms() {
        let Atom::Floor(dividend, size) = atom else { continue };
        if *coordinate == atom.clone().into() {
            return format!("tiles of {size} along {}", format_expr(dividend));
        }
        if *coordinate == dividend.clone().modulo(*size) && coefficient == -size {
            let dividend = format_expr(dividend);
            return if dividend.contains(' ') {
                format!("({dividend}) mod {size}")
            } else {
                format!("{dividend} mod {size}")
            };
        }
    }
    format_expr(coordinate)
}
