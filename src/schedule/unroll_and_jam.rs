//! Schedules the statements inside a register tile. The unrolled and vector loops are sunk below all remaining loops.

use super::band;
use super::group::StatementGroup;
use super::loops::{build_intra_tile_loop, build_serial_loop};
use crate::base::refusal::Result;
use crate::cost::ScheduleDim;
use crate::cost::linear::get_coefficients;
use crate::plan::{LoopKind, LoopRole, ScheduleNode, StatementNode};
use crate::scop::{AffineExpr, Condition, StatementId};

/// The schedule dimensions of a register tile.
#[derive(Clone, Copy)]
pub struct TileDims<'d> {
    /// The unrolled-and-jammed dimension and the unroll factor.
    pub unroll: Option<(&'d ScheduleDim, i64)>,
    /// The vectorized dimension and the lane count.
    pub vector: Option<(&'d ScheduleDim, i64)>,
}

impl TileDims<'_> {
    pub fn list_dims(&self) -> impl Iterator<Item = &ScheduleDim> {
        [self.unroll, self.vector].into_iter().flatten().map(|(dim, _)| dim)
    }

    /// Returns the schedule of `group` within one tile, or `None` if a dependence prevents unroll-and-jam or
    /// vectorization. The dimensions of the tile must belong to a band of `group`.
    pub fn schedule_tile(&self, group: &StatementGroup) -> Result<Option<ScheduleNode>> {
        let constraints = group.list_body_constraints(&self.list_dims().collect::<Vec<_>>());
        if let Some(node) = self.schedule_sccs(group, group.compute_sccs(&constraints))? {
            return Ok(Some(node));
        }
        if constraints.is_empty() { Ok(None) } else { self.schedule_sccs(group, group.compute_sccs(&[])) }
    }

    fn schedule_sccs(&self, group: &StatementGroup, sccs: Vec<Vec<StatementId>>) -> Result<Option<ScheduleNode>> {
        let mut nodes = Vec::new();
        for statements in sccs {
            let needs_loop = statements.iter().any(|&id| group.count_unscheduled_dims(id, self.list_dims()) > 0);
            let scc = group.restrict_to(statements);
            let node = if needs_loop { self.schedule_with_loop(&scc)? } else { self.schedule_straight_line(&scc)? };
            let Some(node) = node else { return Ok(None) };
            nodes.push(node);
        }
        Ok(Some(ScheduleNode::sequence(nodes)))
    }

    /// Wraps `group` in the outermost legal loop of the hottest statement that still has unscheduled dimensions.
    fn schedule_with_loop(&self, group: &StatementGroup) -> Result<Option<ScheduleNode>> {
        let needs_loop = |&id: &StatementId| group.count_unscheduled_dims(id, self.list_dims()) > 0;
        let hottest =
            group.problem.find_hottest(&group.statements.iter().copied().filter(needs_loop).collect::<Vec<_>>());
        let (basis, depth) = (group.get_scheduled_basis(hottest, self.list_dims()), group.problem.get_depth(hottest));
        for iterator in (0..depth).map(AffineExpr::iterator) {
            if !basis.spans(&get_coefficients(&iterator, depth))
                && let Some(dim) = band::propagate_dim(group, hottest, iterator)?
            {
                let body = self.schedule_tile(&group.equate_outer_dims([&dim])?)?;
                return Ok(body.map(|body| build_serial_loop(&dim, LoopRole::Point, body)));
            }
        }
        Ok(None)
    }

    /// Builds an unrolled loop around the statements of `group` in topological order, each in its own vector loop.
    fn schedule_straight_line(&self, group: &StatementGroup) -> Result<Option<ScheduleNode>> {
        let one_copy = group.equate_outer_dims(self.unroll.map(|(dim, _)| dim))?;
        let sccs = one_copy.compute_sccs(&[]);
        if sccs.iter().any(|scc| scc.len() > 1) || one_copy.edges.iter().any(|edge| edge.source == edge.sink) {
            return Ok(None);
        }
        let body = ScheduleNode::sequence(sccs.concat().into_iter().map(|statement| {
            let leaf =
                ScheduleNode::Statement(StatementNode { statement, filter: Condition::TRUE, schedule: Vec::new() });
            match self.vector {
                Some(vector) if varies_across_lanes(&one_copy, statement) => {
                    build_intra_tile_loop(LoopKind::Vector, vector, leaf)
                }
                _ => leaf,
            }
        }));
        Ok(Some(
            self.unroll.into_iter().fold(body, |body, unroll| build_intra_tile_loop(LoopKind::Unrolled, unroll, body)),
        ))
    }
}

/// Returns true if every write of statement `id` varies along its last unscheduled dimension in `one_copy`.
/// Otherwise, since it has no self-dependence, only one lane has an instance of it.
fn varies_across_lanes(one_copy: &StatementGroup, id: StatementId) -> bool {
    let (basis, statement) = (one_copy.get_scheduled_basis(id, []), &one_copy.problem.analyses.statements[id]);
    let varies = |expr: &AffineExpr| !expr.is_affine() || !basis.spans(&get_coefficients(expr, statement.depth()));
    basis.rank() < statement.depth()
        && statement
            .writes()
            .all(|write| write.affine_subscripts().is_some_and(|subscripts| subscripts.iter().any(varies)))
}
