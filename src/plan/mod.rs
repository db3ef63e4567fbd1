//! A schedule tree for the statement instances of a scop, with its local buffers and its run-time profitability check.
//! A plan is plain data, and is not trusted until `verify` accepts it.

mod describe;
#[cfg(test)]
pub mod interpreter;
mod print;

use crate::scop::{AffineExpr, ArrayId, Condition, Scop, StatementId, ValueId};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub root: ScheduleNode,
    pub size_test: SizeTest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScheduleNode {
    Seq(Vec<ScheduleNode>),
    /// Enumerates, in ascending order, the schedule coordinates that the statement nodes inside it have for this loop.
    Loop(LoopKind, LoopRole, Box<ScheduleNode>),
    Buffer(LocalBuffer, Box<ScheduleNode>),
    Statement(StatementNode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    Serial,
    /// The iterations may execute in any order, or concurrently.
    Parallel,
    /// A fully unrolled loop over `0..count`. The only loops that it may contain are vector loops.
    Unrolled(i64),
    /// A loop over `0..count` with one lane for each iteration, so all lanes read before any lane writes.
    /// The body is a single statement node.
    Vector(i64),
}

/// What one iteration of a loop covers. It informs heuristics and remarks; legality depends on the coordinates alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopRole {
    /// One value of a schedule dimension.
    Point,
    /// This many values, which inner loops enumerate while their data is in a cache.
    CacheTile(i64),
    /// This many values, which an unrolled loop or a vector loop inside it enumerates.
    RegisterTile(i64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatementNode {
    pub statement: StatementId,
    /// Selects the instances of `statement` that this node executes.
    pub filter: Condition,
    /// For each enclosing loop, outermost first, the iteration in which an instance executes.
    pub schedule: Vec<AffineExpr>,
}

/// A dense buffer for the elements of `array` that one execution of a subtree accesses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalBuffer {
    pub array: ArrayId,
    /// The indices of the subscripts of `array` in storage order. The last one is contiguous.
    pub layout: Vec<usize>,
    pub kind: BufferKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BufferKind {
    /// The buffer is the only storage of a temporary, so no value may outlive one execution of the subtree.
    Private,
    /// The listed reads use a copy that is made on entry. Writes go to both the array and the copy.
    Pack(Vec<(StatementId, ValueId)>),
}

/// The run-time profitability check. All its expressions depend only on parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct SizeTest {
    /// A necessary condition that rejects very small sizes with one or two comparisons.
    pub min_size: Condition,
    /// The estimated cycles saved. Unless the list is empty, the new code executes only if the sum is positive.
    pub savings: Vec<CostTerm>,
    /// The terms of the estimated cycles of the new code on one thread.
    pub duration: Vec<CostTerm>,
}

/// The monomial `cycles * product(max(factor, 0))`. `cycles` may be negative.
#[derive(Clone, Debug, PartialEq)]
pub struct CostTerm {
    pub cycles: f64,
    pub factors: Vec<AffineExpr>,
}

impl SizeTest {
    pub const ALWAYS: Self = Self { min_size: Condition::TRUE, savings: Vec::new(), duration: Vec::new() };
}

impl LoopRole {
    /// Returns how many values of its schedule dimension one iteration covers.
    pub fn get_stride(self) -> i64 {
        match self {
            Self::Point => 1,
            Self::CacheTile(size) | Self::RegisterTile(size) => size,
        }
    }
}

impl Plan {
    /// Returns the plan that executes `scop` in source order.
    pub fn original(scop: &Scop) -> Self {
        let statements: Vec<_> = scop.statements.keys().collect();
        Self::serial(scop, ScheduleNode::build_source_order(scop, &statements, 0))
    }

    /// Returns a plan for `loops` that has no size test, and allocates each temporary once, at the root.
    pub fn serial(scop: &Scop, loops: ScheduleNode) -> Self {
        let temporaries = scop.arrays.iter().filter(|(id, array)| array.is_temporary() && scop.is_written(*id));
        let root = temporaries.fold(loops, |node, (array, _)| {
            let buffer = LocalBuffer { array, layout: (0..scop.rank(array)).collect(), kind: BufferKind::Private };
            ScheduleNode::Buffer(buffer, Box::new(node))
        });
        Self { root, size_test: SizeTest::ALWAYS }
    }
}

impl ScheduleNode {
    /// Builds the source-order subtree for `statements`, which share their `depth` outer loops.
    fn build_source_order(scop: &Scop, statements: &[StatementId], depth: usize) -> Self {
        let build_child = |group: &[StatementId]| {
            if scop.statements[group[0]].depth() > depth {
                return Self::Loop(
                    LoopKind::Serial,
                    LoopRole::Point,
                    Box::new(Self::build_source_order(scop, group, depth + 1)),
                );
            }
            let schedule = (0..depth).map(AffineExpr::iterator).collect();
            Self::Statement(StatementNode { statement: group[0], filter: Condition::TRUE, schedule })
        };
        Self::sequence(statements.chunk_by(|&first, &second| scop.shared_depth(first, second) > depth).map(build_child))
    }

    /// Concatenates `nodes`. Nested sequences are flattened, and a single node gets no `Seq`.
    pub fn sequence(nodes: impl IntoIterator<Item = Self>) -> Self {
        let mut flattened = Vec::new();
        for node in nodes {
            match node {
                Self::Seq(inner) => flattened.extend(inner),
                _ => flattened.push(node),
            }
        }
        if flattened.len() == 1 { flattened.remove(0) } else { Self::Seq(flattened) }
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Seq(nodes) => nodes,
            Self::Loop(_, _, body) | Self::Buffer(_, body) => std::slice::from_ref(body),
            Self::Statement(_) => &[],
        }
    }

    pub fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Seq(nodes) => nodes,
            Self::Loop(_, _, body) | Self::Buffer(_, body) => std::slice::from_mut(body),
            Self::Statement(_) => &mut [],
        }
    }

    pub fn loop_kind(&self) -> Option<LoopKind> {
        if let Self::Loop(kind, ..) = self { Some(*kind) } else { None }
    }

    pub fn is_tile_loop(&self) -> bool {
        matches!(self, Self::Loop(_, LoopRole::CacheTile(_) | LoopRole::RegisterTile(_), _))
    }

    /// Returns the temporary that this node allocates, if it is a private buffer.
    pub fn private_array(&self) -> Option<ArrayId> {
        if let Self::Buffer(LocalBuffer { array, kind: BufferKind::Private, .. }, _) = self {
            Some(*array)
        } else {
            None
        }
    }

    /// Returns true if this subtree has no loops other than unrolled and vector loops.
    pub fn is_straight_line(&self) -> bool {
        let is_loop = matches!(self, Self::Loop(LoopKind::Serial | LoopKind::Parallel, ..));
        !is_loop && self.children().iter().all(Self::is_straight_line)
    }

    /// Returns the nodes of this subtree in preorder.
    pub fn descendants(&self) -> Vec<&Self> {
        let mut nodes = vec![self];
        nodes.extend(self.children().iter().flat_map(Self::descendants));
        nodes
    }

    pub fn for_each_statement(&mut self, update: &mut dyn FnMut(&mut StatementNode)) {
        match self {
            Self::Statement(leaf) => update(leaf),
            _ => self.children_mut().iter_mut().for_each(|child| child.for_each_statement(update)),
        }
    }

    /// Returns the leaves of this subtree, from left to right.
    pub fn statement_nodes(&self) -> Vec<&StatementNode> {
        match self {
            Self::Statement(leaf) => vec![leaf],
            _ => self.children().iter().flat_map(Self::statement_nodes).collect(),
        }
    }
}
