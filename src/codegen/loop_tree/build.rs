//! Translates a schedule tree to a [`LoopTree`], by inverting the schedule of each statement.

use std::collections::BTreeMap;

use super::local_buffers::create_buffer;
use super::{Leaf, LoopTree};
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation, Target};
use crate::codegen::iterators::{FIRST_LOOP_DIM, LANE_DIM, TileShape, UNROLL_DIM};
use crate::codegen::layout::Layout;
use crate::isl::Set;
use crate::plan::{LoopKind, ScheduleNode, StatementNode};
use crate::scop::{AffineExpr, Atom, Condition, Statement};

/// Builds the tree for `root`, and adds its local buffers to `layout`. `assumptions` constrains the parameters.
pub fn build_loop_tree(
    layout: &mut Layout,
    target: &Target,
    root: &ScheduleNode,
    assumptions: &Set,
) -> Result<LoopTree> {
    let max_depth = layout.scop.statements.values().map(Statement::depth).max().unwrap_or(0);
    let min_hot_depth = max_depth.saturating_sub(usize::from(!target.has_cheap_masks));
    LoopTreeBuilder { layout, target, assumptions, min_hot_depth }.build_node(root, &mut Vec::new())
}

struct LoopTreeBuilder<'a> {
    layout: &'a mut Layout,
    target: &'a Target,
    assumptions: &'a Set,
    /// A statement inside at least this many loops is hot.
    min_hot_depth: usize,
}

impl LoopTreeBuilder<'_> {
    /// `loops` are the loops around `node`, outermost first.
    fn build_node(&mut self, node: &ScheduleNode, loops: &mut Vec<LoopKind>) -> Result<LoopTree> {
        let is_unrolled = loops.iter().any(|kind| matches!(kind, LoopKind::Unrolled(_)));
        match node {
            ScheduleNode::Statement(node) => Ok(LoopTree::Tile(self.build_leaf(node, loops)?.into_iter().collect())),
            ScheduleNode::Seq(nodes) => {
                let mut children: Vec<LoopTree> = Vec::new();
                for node in nodes {
                    match (children.last_mut(), self.build_node(node, loops)?) {
                        (Some(LoopTree::Tile(earlier)), LoopTree::Tile(later)) => {
                            append_leaves(earlier, later, is_unrolled);
                        }
                        (_, child) => children.push(child),
                    }
                }
                Ok(if children.len() == 1 { children.remove(0) } else { LoopTree::Sequence(children) })
            }
            ScheduleNode::Loop(LoopKind::Unrolled(_), ..) | ScheduleNode::Buffer(..) if is_unrolled => {
                Err(Refusal::unsupported("its unrolled loop holds more than statements", &SourceLocation::default()))
            }
            ScheduleNode::Loop(kind, _, body) => {
                loops.push(*kind);
                let body = self.build_node(body, loops)?;
                loops.pop();
                Ok(match kind {
                    LoopKind::Unrolled(_) | LoopKind::Vector(_) => body,
                    _ => LoopTree::Loop { is_parallel: *kind == LoopKind::Parallel, body: Box::new(body) },
                })
            }
            ScheduleNode::Buffer(request, body) => {
                let body = self.build_node(body, loops)?;
                let (depth, is_per_thread) = (FIRST_LOOP_DIM + loops.len(), loops.contains(&LoopKind::Parallel));
                create_buffer(self.layout, self.target, request, body, depth, is_per_thread)
            }
        }
    }

    /// Returns `None` if `node` has no instances.
    fn build_leaf(&self, node: &StatementNode, loops: &[LoopKind]) -> Result<Option<Leaf>> {
        let (statement, space) = (&self.layout.scop.statements[node.statement], &self.layout.space);
        let mut shape = TileShape::SCALAR;
        let mut schedule = vec![AffineExpr::default(); FIRST_LOOP_DIM];
        for (kind, expr) in loops.iter().zip(node.schedule.iter().cloned()) {
            match *kind {
                LoopKind::Unrolled(count) => (shape.unroll_factor, schedule[UNROLL_DIM]) = (count, expr),
                LoopKind::Vector(count) => (shape.lane_count, schedule[LANE_DIM]) = (count, expr),
                LoopKind::Serial | LoopKind::Parallel => schedule.push(expr),
            }
        }
        let instances = space.build_set(statement.depth(), &statement.domain.clone().and(node.filter.clone()));
        let instances = instances.intersect_params(self.assumptions.clone()).coalesce();
        if instances.is_empty()? {
            return Ok(None);
        }
        let inverse = match invert_by_substitution(&schedule, statement.depth()) {
            Some(inverse) => inverse,
            None => {
                let map = space.build_map(statement.depth(), schedule.iter().map(Some));
                let functions = map.intersect_domain(instances.clone()).reverse().into_functions()?;
                functions.iter().map(AffineExpr::from_pw_aff).collect::<Result<_>>()?
            }
        };
        // A point of the new iteration space has an instance only if the schedule maps its inverse back to it.
        let residuals: Vec<_> = schedule
            .iter()
            .enumerate()
            .map(|(dim, expr)| expr.substitute(&inverse) - AffineExpr::iterator(dim))
            .collect();
        let is_scheduled_here =
            residuals.iter().enumerate().map(|(dim, residual)| equate_to_zero(residual, &residuals[dim + 1..]));
        let has_instance =
            Condition::all(is_scheduled_here.chain([Condition::from_set(&instances)?.substitute(&inverse)]));
        let dim_count = schedule.len();
        let domain = space.build_set(dim_count, &has_instance.and(shape.to_condition())).coalesce();

        // A tile dimension of extent 1 must not appear in subscripts, where it would look like a stride.
        let mut iterators: Vec<_> = (0..dim_count).map(AffineExpr::iterator).collect();
        for (dim, _) in shape.list_extents().into_iter().filter(|&(_, extent)| extent == 1) {
            iterators[dim] = 0.into();
        }
        let rewritten = Statement { domain: Condition::TRUE, ..statement.clone() }
            .rewrite(&|atom| AffineExpr::from(atom.clone()).substitute(&inverse).substitute(&iterators));
        Ok(Some(Leaf {
            id: Some(node.statement),
            statement: rewritten,
            jam_group: 0,
            shape,
            domain,
            dim_count,
            packed_reads: BTreeMap::new(),
            is_hot: statement.depth() >= self.min_hot_depth,
        }))
    }
}

/// Merges two consecutive tiles. `is_unrolled` says that one unrolled loop encloses both.
fn append_leaves(earlier: &mut Vec<Leaf>, later: Vec<Leaf>, is_unrolled: bool) {
    let is_same_group = is_unrolled || earlier.iter().chain(&later).all(|leaf| leaf.shape.unroll_factor == 1);
    let first_group = earlier.last().map_or(0, |leaf| leaf.jam_group + usize::from(!is_same_group));
    earlier.extend(later.into_iter().map(|leaf| Leaf { jam_group: first_group + leaf.jam_group, ..leaf }));
}

/// Returns a condition for `residual == 0`, given that each of `zeros` is zero. If a single floor division remains,
/// the condition bounds its remainder instead of dividing.
fn equate_to_zero(residual: &AffineExpr, zeros: &[AffineExpr]) -> Condition {
    let list_divisions = |expr: &AffineExpr| {
        expr.terms()
            .filter(|(atom, _)| matches!(atom, Atom::Floor(..)))
            .map(|(atom, coefficient)| (atom.clone(), coefficient))
            .collect::<Vec<_>>()
    };
    // Eliminates tile indices: a wavefront index is a sum of them, and an offset within a tile subtracts one.
    let residual = zeros.iter().fold(residual.clone(), |residual, zero| match list_divisions(zero).as_slice() {
        [(division, 1)] => {
            let term = list_divisions(&residual).into_iter().find(|(atom, _)| atom == division);
            residual - zero.clone() * term.map_or(0, |(_, coefficient)| coefficient)
        }
        _ => residual,
    });
    let mut non_affine = residual.terms().filter(|(atom, _)| !matches!(atom, Atom::Iterator(_) | Atom::Parameter(_)));
    match (non_affine.next(), non_affine.next()) {
        (Some((atom @ Atom::Floor(dividend, divisor), 1)), None) => {
            let remainder = (**dividend).clone() + (residual.clone() - atom.clone()) * *divisor;
            remainder.clone().at_least(0).and(remainder.at_most(divisor - 1))
        }
        _ => residual.clone().equals(0),
    }
}

/// Returns each of a statement's `depth` iterators in terms of the dimensions of `schedule`, by Gaussian elimination.
/// Returns `None` unless `schedule` consists of affine expressions with unit pivots and of their tilings.
fn invert_by_substitution(schedule: &[AffineExpr], depth: usize) -> Option<Vec<AffineExpr>> {
    // Each equation is an expression that equals zero. The statement's iterators precede the schedule's dimensions.
    let mut equations: Vec<_> =
        schedule.iter().enumerate().map(|(dim, expr)| expr.clone() - AffineExpr::iterator(depth + dim)).collect();
    // The offset within a tile plus the scaled tile index is affine.
    for dim in [UNROLL_DIM, LANE_DIM] {
        let Some((atom, coefficient)) = equations[dim].terms().find(|(atom, _)| matches!(atom, Atom::Floor(..))) else {
            continue;
        };
        let tile_equation =
            equations[FIRST_LOOP_DIM..].iter().rev().find(|other| other.terms().any(|term| term == (atom, 1)))?;
        equations[dim] = equations[dim].clone() - tile_equation.clone() * coefficient;
    }
    // The lane is eliminated last, so that an iterator that the other dimensions determine does not depend on it.
    let lane_equation = equations.remove(LANE_DIM);
    equations.rotate_left(1);
    equations.push(lane_equation);
    equations.retain(AffineExpr::is_affine);
    let mut solution: Vec<_> = (0..depth).map(AffineExpr::iterator).collect();
    for index in 0..equations.len() {
        let equation = equations[index].clone();
        let Some(pivot) = (0..depth).rev().find(|&iterator| equation.coefficient(iterator).abs() == 1) else {
            continue;
        };
        let value = AffineExpr::iterator(pivot) - equation.clone() * equation.coefficient(pivot);
        equations.iter_mut().chain(&mut solution).for_each(|expr| *expr = expr.with_iterator(pivot, &value));
    }
    let renumbering: Vec<_> =
        (0..depth + schedule.len()).map(|index| AffineExpr::iterator(index.saturating_sub(depth))).collect();
    let is_solved = solution.iter().all(|expr| (0..depth).all(|iterator| !expr.uses_iterator(iterator)));
    is_solved.then(|| solution.iter().map(|expr| expr.substitute(&renumbering)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skewed_and_vectorized_schedule_is_inverted() {
        let [i, j] = [0, 1].map(AffineExpr::iterator);
        let vector_index = j.clone().floor(8);
        let schedule = [0.into(), j.clone() - vector_index.clone() * 8, i + j, vector_index];
        let [lane, outer, inner] = [LANE_DIM, FIRST_LOOP_DIM, FIRST_LOOP_DIM + 1].map(AffineExpr::iterator);
        let expected_j = inner * 8 + lane;
        assert_eq!(invert_by_substitution(&schedule, 2), Some(vec![outer - expected_j.clone(), expected_j]));
    }

    #[test]
    fn schedule_without_a_unit_pivot_is_not_inverted() {
        assert_eq!(invert_by_substitution(&[0.into(), 0.into(), AffineExpr::iterator(0) * 2], 1), None);
    }
}
