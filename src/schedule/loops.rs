//! Converts between schedule dimensions and the loop nodes of a plan.

use itertools::Itertools;

use crate::cost::ScheduleDim;
use crate::plan::{LoopKind, LoopRole, ScheduleNode, StatementNode};
use crate::scop::{AffineExpr, Atom};

/// Wraps `body` in a loop, and prepends the coordinate `to_coordinate(dim[statement])` to each of its leaves.
fn build_loop(
    kind: LoopKind,
    role: LoopRole,
    dim: &ScheduleDim,
    to_coordinate: impl Fn(AffineExpr) -> AffineExpr,
    mut body: ScheduleNode,
) -> ScheduleNode {
    body.for_each_statement(&mut |leaf| leaf.schedule.insert(0, to_coordinate(dim[&leaf.statement].clone())));
    ScheduleNode::Loop(kind, role, Box::new(body))
}

pub fn build_serial_loop(dim: &ScheduleDim, role: LoopRole, body: ScheduleNode) -> ScheduleNode {
    build_loop(LoopKind::Serial, role, dim, |value| value.floor(role.get_stride()), body)
}

/// Wraps `body` in the loop `kind(size)` over the `size` values of `dim` in one register tile.
pub fn build_intra_tile_loop(
    kind: fn(i64) -> LoopKind,
    (dim, size): (&ScheduleDim, i64),
    body: ScheduleNode,
) -> ScheduleNode {
    build_loop(kind(size), LoopRole::Point, dim, |value| value.modulo(size), body)
}

/// Returns the dimension of the loop `node`, which is inside `depth` loops. For a tile loop this is the dimension
/// before tiling, which carries every dependence that the tile loop carries.
pub fn get_loop_dim(node: &ScheduleNode, depth: usize) -> ScheduleDim {
    let remove_tiling = |leaf: &&StatementNode| {
        let coordinate = &leaf.schedule[depth];
        match coordinate.terms().exactly_one() {
            Ok((Atom::Floor(dividend, _), 1)) => Some((leaf.statement, (**dividend).clone() + coordinate.constant())),
            _ => None,
        }
    };
    let leaves = node.statement_nodes();
    let untiled: Option<ScheduleDim> =
        if node.is_tile_loop() { leaves.iter().map(remove_tiling).collect() } else { None };
    untiled.unwrap_or_else(|| leaves.iter().map(|leaf| (leaf.statement, leaf.schedule[depth].clone())).collect())
}
