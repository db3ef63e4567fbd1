//! Summarizes the transformations of a plan for the optimization remark.

use itertools::Itertools;

use super::{BufferKind, LoopKind, LoopRole, Plan, ScheduleNode, StatementNode};
use crate::scop::{AffineExpr, Scop, Statement};

impl Plan {
    /// Returns the remark, which starts with "optimized". It names the loops around the deepest statement of `scop`.
    pub fn describe(&self, scop: &Scop) -> String {
        let nodes = self.root.statement_nodes();
        let Some(deepest) = nodes.into_iter().rev().max_by_key(|node| scop.statements[node.statement].depth()) else {
            return "optimized a nest that does nothing".into();
        };
        let statement = &scop.statements[deepest.statement];
        let (mut tile_sizes, mut unrolling, mut vectorization) = (Vec::new(), None, None);
        for ((kind, role), coordinate) in list_enclosing_loops(&self.root, deepest).zip(&deepest.schedule) {
            let name = format_loop_name(scop, statement, coordinate);
            match (kind, role) {
                (LoopKind::Unrolled(factor), _) => unrolling = Some(format!("unroll-and-jam of {name} by {factor}")),
                (LoopKind::Vector(width), _) => vectorization = Some(format!("vectorized {name} with width {width}")),
                (_, LoopRole::CacheTile(size)) if coordinate.depth() > 0 => tile_sizes.push(size),
                _ => {}
            }
        }
        let packed = self.format_buffered_arrays(scop, |kind| matches!(kind, BufferKind::Pack(_)));
        let privatized = self.format_buffered_arrays(scop, |kind| *kind == BufferKind::Private);
        let is_parallel = self.root.descendants().iter().any(|node| node.loop_kind() == Some(LoopKind::Parallel));
        let transformations = [
            (!tile_sizes.is_empty()).then(|| format!("tiled {}", tile_sizes.iter().format("x"))),
            packed.map(|names| format!("packed {names}")),
            privatized.map(|names| format!("privatized {names}")),
            unrolling,
            vectorization,
            is_parallel.then(|| "parallelized across threads".into()),
        ];
        let summary = transformations.into_iter().flatten().join(", ");
        let summary = if summary.is_empty() { "loops rewritten" } else { &summary };
        format!("optimized {}-deep nest: {summary}", statement.depth())
    }

    /// Lists the non-scalar arrays that have a buffer whose kind satisfies `is_selected`. `None` if there are none.
    fn format_buffered_arrays(&self, scop: &Scop, is_selected: fn(&BufferKind) -> bool) -> Option<String> {
        let names = self.root.descendants().into_iter().filter_map(|node| match node {
            ScheduleNode::Buffer(buffer, _) if is_selected(&buffer.kind) && !buffer.layout.is_empty() => {
                let name = &scop.arrays[buffer.array].name;
                Some(if name.is_empty() { "an array".into() } else { format!("'{name}'") })
            }
            _ => None,
        });
        Some(names.unique().join(" and ")).filter(|names| !names.is_empty())
    }
}

/// Names the innermost source loop of `statement` whose induction variable occurs in `coordinate`.
fn format_loop_name(scop: &Scop, statement: &Statement, coordinate: &AffineExpr) -> String {
    let Some(depth) = coordinate.depth().checked_sub(1) else { return "a single iteration".into() };
    let name = &scop.loops[statement.loops[depth]].name;
    if name.is_empty() { format!("loop {}", depth + 1) } else { format!("'{name}'") }
}

/// Returns the loops on the path from `root` to `leaf`, outermost first.
fn list_enclosing_loops(root: &ScheduleNode, leaf: &StatementNode) -> impl Iterator<Item = (LoopKind, LoopRole)> {
    let contains_leaf =
        move |node: &&ScheduleNode| node.statement_nodes().iter().any(|other| std::ptr::eq(*other, leaf));
    let path = std::iter::successors(Some(root), move |node| node.children().iter().find(contains_leaf));
    path.filter_map(|node| if let ScheduleNode::Loop(kind, role, _) = node { Some((*kind, *role)) } else { None })
}
