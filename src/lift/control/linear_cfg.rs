//! The linear CFG of a region: a sequence of program points, each with its loops and its path condition.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use crate::base::PrimaryMap;
use crate::define_id;
use crate::lift::scev::symbols::SymbolTable;
use crate::llvm::{BlockId, IrLoopId, IrValue};
use crate::scop::{AffineExpr, Condition, CountSource, LoopId};

define_id!(
    /// Numbered in execution order. Point 0 is the region's entry.
    PointId,
    "point"
);

/// A block, an edge, or the point just before a loop.
pub struct ProgramPoint {
    /// The block itself, the edge's source, or the loop's header.
    pub block: BlockId,
    pub loops: Vec<LoopId>,
    pub path_condition: PathCondition,
    /// Both sets include the point itself, and ignore backedges.
    dominators: FixedBitSet,
    ancestors: FixedBitSet,
}

/// Within the bounds of its loops, a point executes when `domain` and all literals of `predicate` hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathCondition {
    pub domain: Condition,
    /// The data-dependent part. A literal may be poison unless all earlier ones hold.
    pub predicate: Vec<Literal>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal {
    /// `value == bits` if `is_equal`, or else `value != bits`.
    Is {
        value: IrValue,
        bits: u128,
        is_equal: bool,
    },
    Any(Vec<PathCondition>),
}

/// A position within `point`. `step` orders its instructions, and then the PHI copies at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub point: PointId,
    pub step: u32,
}

pub struct LinearLoop {
    pub source: IrLoopId,
    /// The point just before the loop.
    pub entry: PointId,
    /// The index of the last iteration. `None` until the body has been linearized.
    pub backedge_taken_count: Option<AffineExpr>,
    /// The analysis that computed `backedge_taken_count`.
    pub count_source: Option<CountSource>,
    /// The source of its exit edge, if all others are assumed not to be taken.
    pub sole_exiting_block: Option<BlockId>,
}

impl LinearLoop {
    pub fn new(source: IrLoopId, entry: PointId) -> Self {
        Self { source, entry, backedge_taken_count: None, count_source: None, sole_exiting_block: None }
    }
}

/// An edge from the point `source` to the block `to`, which has no point yet.
#[derive(Clone)]
pub struct Edge {
    /// See [`IncomingEdge::from`].
    pub from: Option<BlockId>,
    pub to: BlockId,
    pub source: PointId,
    pub path_condition: PathCondition,
}

/// An edge that can be taken into a block. Its PHI copies execute at the end of `point`.
#[derive(Clone, Copy)]
pub struct IncomingEdge {
    /// The predecessor. `None` for the entry edge of a region that has no entry block.
    pub from: Option<BlockId>,
    pub point: PointId,
    pub is_backedge: bool,
}

#[derive(Default)]
pub struct LinearCfg {
    pub points: PrimaryMap<PointId, ProgramPoint>,
    pub loops: PrimaryMap<LoopId, LinearLoop>,
    /// Blocks that are assumed unreachable have no entry.
    pub point_of_block: BTreeMap<BlockId, PointId>,
    pub incoming_edges: BTreeMap<BlockId, Vec<IncomingEdge>>,
    /// The point of the region's exit block.
    pub end: Option<PointId>,
    last_entered: Option<PointId>,
}

impl PathCondition {
    pub const ALWAYS: Self = Self { domain: Condition::TRUE, predicate: Vec::new() };

    /// Returns the conjuncts and literals of `self` that `known` does not have.
    pub fn relative_to(&self, known: &Self) -> Self {
        let is_new = |part: &&Condition| !known.domain.conjuncts().contains(part);
        let shared = self.predicate.iter().zip(&known.predicate).take_while(|(left, right)| left == right).count();
        let domain = Condition::all(self.domain.conjuncts().iter().filter(is_new).cloned());
        Self { domain, predicate: self.predicate[shared..].to_vec() }
    }

    /// Returns the values that the literals of the predicate compare.
    pub fn list_tested_values(&self) -> Vec<IrValue> {
        let list_for_literal = |literal: &Literal| match literal {
            Literal::Is { value, .. } => vec![*value],
            Literal::Any(parts) => parts.iter().flat_map(Self::list_tested_values).collect(),
        };
        self.predicate.iter().flat_map(list_for_literal).collect()
    }
}

impl Position {
    /// The step after all instructions. PHI copies have the following steps.
    const END: u32 = 1 << 31;

    pub fn start(point: PointId) -> Self {
        Self { point, step: 0 }
    }

    pub fn end(point: PointId, order: u32) -> Self {
        Self { point, step: Self::END + order }
    }

    pub fn last(point: PointId) -> Self {
        Self { point, step: u32::MAX }
    }
}

impl LinearCfg {
    /// Records that the instructions of `block` are at `point`, which becomes the current point.
    pub fn enter_block(&mut self, block: BlockId, point: PointId) {
        self.point_of_block.insert(block, point);
        self.last_entered = Some(point);
    }

    /// Returns the point of the block that was entered last, or the region's entry.
    pub fn get_current_point(&self) -> PointId {
        self.last_entered.unwrap_or(PointId(0))
    }

    /// Appends a point whose predecessors are `sources`.
    pub fn add_point(
        &mut self,
        block: BlockId,
        loops: &[LoopId],
        path_condition: PathCondition,
        sources: &[PointId],
    ) -> PointId {
        let index = self.points.len();
        let mut sets = sources.iter().map(|&source| (&self.points[source].dominators, &self.points[source].ancestors));
        let (mut dominators, mut ancestors) =
            sets.next().map(|(first, second)| (first.clone(), second.clone())).unwrap_or_default();
        for (other_dominators, other_ancestors) in sets {
            dominators.intersect_with(other_dominators);
            ancestors.union_with(other_ancestors);
        }
        dominators.grow_and_insert(index);
        ancestors.grow_and_insert(index);
        self.points.push(ProgramPoint { block, loops: loops.to_vec(), path_condition, dominators, ancestors })
    }

    pub fn depth(&self, point: PointId) -> usize {
        self.points[point].loops.len()
    }

    /// Returns the number of loops that contain both `first` and `second`.
    pub fn shared_depth(&self, first: PointId, second: PointId) -> usize {
        self.points[first]
            .loops
            .iter()
            .zip(&self.points[second].loops)
            .take_while(|(left, right)| left == right)
            .count()
    }

    /// Returns true if each loop that contains `outer` also contains `inner`.
    pub fn encloses(&self, outer: PointId, inner: PointId) -> bool {
        self.points[inner].loops.starts_with(&self.points[outer].loops)
    }

    pub fn dominates(&self, dominator: PointId, point: PointId) -> bool {
        self.points[point].dominators.contains(dominator.0 as usize)
    }

    pub fn reaches(&self, from: PointId, to: PointId) -> bool {
        self.points[to].ancestors.contains(from.0 as usize)
    }

    /// Returns the program position of `point`, as [`Assumption::Scan`](crate::scop::Assumption::Scan) holds it.
    pub fn get_position(&self, point: PointId) -> Vec<u32> {
        let loop_entries = self.points[point].loops.iter().map(|&loop_id| self.loops[loop_id].entry);
        loop_entries.chain([point]).map(|point| point.0).collect()
    }

    pub fn is_predicated(&self, point: PointId) -> bool {
        !self.points[point].path_condition.predicate.is_empty()
    }

    /// Returns the nearest common dominator of `sources` whose enclosing loops are exactly `loops`.
    pub fn common_dominator(&self, sources: &[PointId], loops: &[LoopId]) -> PointId {
        let candidates = self.points[sources[0]].dominators.ones().rev().map(|point| PointId(point as u32));
        let is_common = |&dominator: &PointId| sources.iter().all(|&source| self.dominates(dominator, source));
        candidates
            .filter(|&dominator| self.points[dominator].loops == loops)
            .find(is_common)
            .expect("the header or the entry dominates all sources")
    }

    pub fn get_backedge_taken_count(&self, loop_id: LoopId) -> &AffineExpr {
        self.loops[loop_id].backedge_taken_count.as_ref().expect("the loop has been linearized")
    }

    /// Returns the bounds of the outermost `depth` loops that contain `point`.
    pub fn bounds(&self, point: PointId, depth: usize) -> Condition {
        Condition::all(self.points[point].loops[..depth].iter().enumerate().flat_map(|(depth, &loop_id)| {
            [
                AffineExpr::iterator(depth).at_least(0),
                AffineExpr::iterator(depth).at_most(self.get_backedge_taken_count(loop_id).clone()),
            ]
        }))
    }

    /// Returns the iterations in which `point` executes if its predicate holds.
    pub fn domain(&self, point: PointId) -> Condition {
        self.bounds(point, self.depth(point)).and(self.points[point].path_condition.domain.clone())
    }

    /// Returns the value at `to` of `expr`, which is defined at `from`. Each loop that has ended by then is in its last
    /// iteration.
    pub fn evaluate_at_exit(
        &self,
        symbols: &SymbolTable,
        expr: &AffineExpr,
        from: PointId,
        to: PointId,
    ) -> Option<AffineExpr> {
        let mut ended = self.points[from].loops.iter().enumerate().skip(self.shared_depth(from, to)).rev();
        ended.try_fold(expr.clone(), |expr, (depth, &loop_id)| {
            symbols.substitute_iterator(&expr, depth, self.loops[loop_id].backedge_taken_count.as_ref()?)
        })
    }

    /// Returns the entry of the outermost loop that contains `inner` but not `outer`, or `inner` if there is none.
    pub fn get_enclosing_entry(&self, inner: PointId, outer: PointId) -> PointId {
        self.points[inner]
            .loops
            .get(self.shared_depth(inner, outer))
            .map_or(inner, |&loop_id| self.loops[loop_id].entry)
    }

    /// Returns true if `middle` can execute between the latest execution of `from` and an execution of `to`.
    pub fn lies_between(&self, from: Position, middle: Position, to: Position) -> bool {
        if self.shared_depth(middle.point, to.point) > self.shared_depth(from.point, to.point) {
            return true;
        }
        // Predicated values are computed unconditionally, so only domains can be mutually exclusive.
        let is_exact = [from, middle, to].iter().all(|position| !self.is_predicated(position.point));
        let is_on_path = self.reaches(from.point, middle.point) && self.reaches(middle.point, to.point);
        from < middle && middle < to && (is_on_path || !is_exact || !self.reaches(from.point, to.point))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Scalar;

    #[test]
    fn one_arm_of_a_diamond_neither_dominates_the_join_nor_precedes_the_other_arm() {
        let mut cfg = LinearCfg::default();
        let mut add = |sources: &[PointId]| cfg.add_point(BlockId(0), &[], PathCondition::ALWAYS, sources);
        let entry = add(&[]);
        let (left, right) = (add(&[entry]), add(&[entry]));
        let join = add(&[left, right]);
        assert_eq!(cfg.common_dominator(&[left, right], &[]), entry);
        assert!(cfg.reaches(left, join) && !cfg.dominates(left, join));
        let [entry, left, right, join] = [entry, left, right, join].map(Position::start);
        assert!(cfg.lies_between(entry, left, join));
        assert!(!cfg.lies_between(entry, left, right));
    }

    #[test]
    fn an_iterator_has_its_last_value_after_the_loop() {
        let (mut cfg, symbols) = (LinearCfg::default(), SymbolTable::new(Scalar::POINTER));
        let entry = cfg.add_point(BlockId(0), &[], PathCondition::ALWAYS, &[]);
        let loop_id = cfg.loops.push(LinearLoop::new(IrLoopId(0), entry));
        let body = cfg.add_point(BlockId(1), &[loop_id], PathCondition::ALWAYS, &[entry]);
        let exit = cfg.add_point(BlockId(2), &[], PathCondition::ALWAYS, &[body]);
        let expr = AffineExpr::iterator(0) * 2 + 1;
        assert_eq!(cfg.evaluate_at_exit(&symbols, &expr, body, exit), None);
        cfg.loops[loop_id].backedge_taken_count = Some(9.into());
        assert_eq!(cfg.evaluate_at_exit(&symbols, &expr, body, exit), Some(19.into()));
        assert_eq!(cfg.evaluate_at_exit(&symbols, &expr, body, body), Some(expr));
    }
}
