//! Prints a plan as an indented tree.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::{BufferKind, LocalBuffer, LoopKind, LoopRole, Plan, ScheduleNode, StatementNode};

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.size_test.min_size.is_true() {
            writeln!(f, "minimum size {}", self.size_test.min_size)?;
        }
        for saving in &self.size_test.savings {
            let factors = saving.factors.iter().map(|factor| format!(" * ({factor})"));
            writeln!(f, "saving {:.3}{}", saving.cycles, factors.format(""))?;
        }
        self.root.fmt(f)
    }
}

impl Display for ScheduleNode {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_node(f, self, 0)
    }
}

fn write_node(f: &mut Formatter<'_>, node: &ScheduleNode, indent: usize) -> fmt::Result {
    let heading = match node {
        ScheduleNode::Seq(nodes) => return nodes.iter().try_for_each(|node| write_node(f, node, indent)),
        ScheduleNode::Loop(kind, role, _) => format_loop(*kind, *role),
        ScheduleNode::Buffer(buffer, _) => format_buffer(buffer),
        ScheduleNode::Statement(leaf) => format_statement(leaf),
    };
    writeln!(f, "{:indent$}{heading}", "")?;
    node.children().iter().try_for_each(|child| write_node(f, child, indent + 2))
}

fn format_loop(kind: LoopKind, role: LoopRole) -> String {
    let kind = match kind {
        LoopKind::Serial => String::new(),
        LoopKind::Parallel => " parallel".to_owned(),
        LoopKind::Unrolled(count) => format!(" unrolled {count}"),
        LoopKind::Vector(count) => format!(" vector {count}"),
    };
    match role {
        LoopRole::Point => format!("loop{kind}"),
        LoopRole::CacheTile(size) => format!("loop{kind} over cache tiles of {size}"),
        LoopRole::RegisterTile(size) => format!("loop{kind} over register tiles of {size}"),
    }
}

fn format_buffer(LocalBuffer { array, layout, kind }: &LocalBuffer) -> String {
    match kind {
        BufferKind::Private => format!("private {array} as {layout:?}"),
        BufferKind::Pack(reads) => {
            let reads = reads.iter().map(|(statement, value)| format!("{statement}.{value}"));
            format!("pack {array} as {layout:?} for {}", reads.format(", "))
        }
    }
}

fn format_statement(StatementNode { statement, filter, schedule }: &StatementNode) -> String {
    let filter = if filter.is_true() { String::new() } else { format!(" if {filter}") };
    format!("run {statement} at ({}){filter}", schedule.iter().format(", "))
}
