//! The plan as a tree of loops around register tiles, whose statements use the iterators of those loops.

mod build;
mod local_buffers;

use std::collections::BTreeMap;

pub use build::build_loop_tree;

use super::iterators::{FIRST_LOOP_DIM, LANE_DIM, TileShape};
use crate::isl::{Dim, Set};
use crate::scop::{
    Access, AffineExpr, ArrayId, Condition, Node, ParameterSpace, Statement, StatementId, Subscript, ValueId,
};

pub enum LoopTree {
    Sequence(Vec<LoopTree>),
    Loop {
        is_parallel: bool,
        body: Box<LoopTree>,
    },
    /// Stores in `body` to the source array of `packed_buffer` must also update that buffer.
    WriteThrough {
        packed_buffer: ArrayId,
        body: Box<LoopTree>,
    },
    /// A register tile. Its instances run in the order of [`Leaf::jam_group`], then of the unroll index, then of the
    /// leaves.
    Tile(Vec<Leaf>),
}

/// One statement of a register tile.
#[derive(Clone)]
pub struct Leaf {
    /// `None` for a statement that fills a packed buffer.
    pub id: Option<StatementId>,
    /// The body and the stores. The instances are in [`Self::domain`]; `statement.domain` is always true.
    pub statement: Statement,
    /// The leaves of a tile that have the same `jam_group` are unrolled together, and have the same unroll factor.
    pub jam_group: usize,
    pub shape: TileShape,
    /// `{ [unroll index, lane, loops] }`
    pub domain: Set,
    /// The number of dimensions of `domain`.
    pub dim_count: usize,
    /// The packed buffer of each read that is redirected to one.
    pub packed_reads: BTreeMap<ValueId, ArrayId>,
    /// Whether it runs often enough to justify a separate loop for full tiles.
    pub is_hot: bool,
}

impl LoopTree {
    pub fn list_leaves(&self) -> Vec<&Leaf> {
        match self {
            Self::Sequence(children) => children.iter().flat_map(Self::list_leaves).collect(),
            Self::Loop { body, .. } | Self::WriteThrough { body, .. } => body.list_leaves(),
            Self::Tile(leaves) => leaves.iter().collect(),
        }
    }

    fn list_leaves_mut(&mut self) -> Vec<&mut Leaf> {
        match self {
            Self::Sequence(children) => children.iter_mut().flat_map(Self::list_leaves_mut).collect(),
            Self::Loop { body, .. } | Self::WriteThrough { body, .. } => body.list_leaves_mut(),
            Self::Tile(leaves) => leaves.iter_mut().collect(),
        }
    }

    pub fn has_parallel_loop(&self) -> bool {
        match self {
            Self::Sequence(children) => children.iter().any(Self::has_parallel_loop),
            Self::Loop { is_parallel, body } => *is_parallel || body.has_parallel_loop(),
            Self::WriteThrough { body, .. } => body.has_parallel_loop(),
            Self::Tile(_) => false,
        }
    }
}

impl Leaf {
    /// Projects the domain onto its first `depth` dimensions.
    pub fn project_domain(&self, depth: usize) -> Set {
        self.domain.clone().project_out(Dim::Out, depth, self.dim_count - depth)
    }

    /// Over-approximates the iterations of the loops among the first `depth` dimensions that have an instance.
    /// The result does not constrain the unroll index and the lane.
    pub fn project_onto_loops(&self, depth: usize) -> Set {
        self.project_domain(depth).eliminate(Dim::Out, 0, FIRST_LOOP_DIM).remove_divs()
    }

    /// `{ [unroll index, lane, loops, subscripts] }`: the elements that `access` touches for the instances in `domain`,
    /// in each iteration of the first `depth` dimensions. The result does not constrain the unroll index and the lane.
    pub fn compute_footprint(&self, space: &ParameterSpace, domain: &Set, access: &Access, depth: usize) -> Set {
        let loops: Vec<_> = (FIRST_LOOP_DIM..depth).map(AffineExpr::iterator).collect();
        let outputs = [None, None].into_iter().chain(loops.iter().map(Some));
        let outputs = outputs.chain(access.subscripts.iter().map(|subscript| subscript.as_affine()));
        domain.clone().apply(space.build_map(self.dim_count, outputs))
    }

    /// Returns the statement without the clamping or wrap-around in the subscripts of its vector reads, and the
    /// condition on the loop iterators under which it is equivalent to `self.statement` in the whole tile.
    pub fn remove_clamps(&self) -> (Statement, Condition) {
        let (mut statement, mut conditions) = (self.statement.clone(), Vec::new());
        for (id, value) in statement.body.values.iter_mut() {
            let Node::Read(read) = &mut value.node else { continue };
            for subscript in read.subscripts.iter_mut().filter(|_| !self.packed_reads.contains_key(&id)) {
                if let Subscript::Affine(expr) = subscript {
                    *expr = expr.simplify_for_interior(&|piece| piece.uses_iterator(LANE_DIM), &mut conditions);
                }
            }
        }
        let inequalities = Condition::all(conditions).list_inequalities();
        (statement, Condition::all(inequalities.into_iter().map(|expr| self.shape.minimize(expr).at_least(0))))
    }

    /// Returns each access, and whether it is a write.
    pub fn accesses(&self) -> impl Iterator<Item = (&Access, bool)> {
        self.statement.indexed_accesses().map(|(id, access)| (access, id.is_write()))
    }
}
