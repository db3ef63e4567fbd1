//! The model of a region: plain data, with no pointer into LLVM or isl.

mod affine_expr;
mod body;
mod data_subscripts;
mod interior;
pub mod interpreter;
mod isl_conversion;
mod merge;
mod statement;
pub mod text;
mod value_numbering;
mod witness;

pub use affine_expr::{AffineExpr, Atom, Condition, collect_parameters};
pub use body::{Access, Body, InstructionId, Node, Subscript, Value, ValueId};
pub use data_subscripts::{DataRange, refuse_unbounded_subscript};
pub use isl_conversion::ParameterSpace;
pub use statement::{AccessId, BulkOperation, Statement, StatementRole, Store};
pub use value_numbering::BodyBuilder;
pub use witness::{Origin, Rewrite, TracedStatement, Witness};

use std::collections::BTreeSet;

use itertools::Itertools;
use strum::Display;

use crate::base::{Op, PrimaryMap, Scalar, SourceLocation};
use crate::define_id;

define_id!(InvariantId, "p");
define_id!(ArrayId, "A");
define_id!(LoopId, "L");
define_id!(StatementId, "S");

/// The guard falls back unless every parameter of a statement lies within this distance of zero. With coefficients
/// within [`COEFFICIENT_LIMIT`] and constants within this limit, no loop bound or subscript overflows 64 bits.
pub const PARAMETER_LIMIT: i64 = 1 << 40;
pub const COEFFICIENT_LIMIT: i64 = 1 << 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scop {
    /// The function's name, for diagnostics only.
    pub name: String,
    /// In topological order: each invariant follows its operands.
    pub invariants: PrimaryMap<InvariantId, Invariant>,
    pub arrays: PrimaryMap<ArrayId, Array>,
    pub loops: PrimaryMap<LoopId, Loop>,
    /// In textual order. Two instances are ordered by the iterators of the loops that they share, then by this order.
    pub statements: PrimaryMap<StatementId, Statement>,
    /// The guard checks each assumption as soon as the invariants that it uses are computed, before any later load or
    /// trapping operation.
    pub assumptions: Vec<Assumption>,
    /// The conditions of those [`Assumption::Condition`]s that are true whenever control reaches the region. They still
    /// constrain the parameters, but need no run-time check.
    pub proven: BTreeSet<Condition>,
}

/// A value that is the same throughout the region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invariant {
    /// The name in the source, or an empty string.
    pub name: String,
    pub ty: Scalar,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The region's live-in with this index.
    LiveIn(usize),
    /// The address of the stack slot from which the caller loads the live-out with this index.
    LiveOut(usize),
    /// The bits of a constant, zero-extended.
    Constant(u128),
    /// An `i64` expression of earlier parameters, with wrapping arithmetic.
    Affine(AffineExpr),
    /// `op` applied to `operands` if `condition` is true, and otherwise zero. `condition` guards operations that can
    /// trap.
    Apply { op: Op, operands: Vec<InvariantId>, condition: Condition },
    /// The value at `address` if `condition` is true, and otherwise zero. The original loads it only under `condition`.
    Load { address: InvariantId, condition: Condition },
}

/// Elements of one type. Each field of an array of structs is a separate array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    /// The name in the source, or an empty string.
    pub name: String,
    pub element: Scalar,
    pub storage: Storage,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// An element's address is `base` plus each subscript times its stride in bytes. A stride is a constant or a
    /// multiple of one parameter, and the largest is expected first. A live-out has no subscripts.
    Strided { base: InvariantId, strides: Vec<AffineExpr> },
    /// The first subscripts, as many as `table` has, select a row pointer from `table`, which the region does not write
    /// and reads unconditionally. The address is that pointer plus `offset` bytes plus the other subscripts times
    /// `strides`.
    PointerTable { table: ArrayId, offset: AffineExpr, strides: Vec<AffineExpr> },
    /// The array has no memory in the original, or none that is visible outside the region. Each read follows a write
    /// of its element.
    Temporary { rank: usize },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Loop {
    /// The name of the induction variable in the source, or an empty string.
    pub name: String,
    pub location: SourceLocation,
    /// The analysis that computed its trip count. `None` if the source has no such loop.
    pub count_source: Option<CountSource>,
    /// An upper bound on the trip count of the source's loop. Rewrites do not update it, so only costs may use it.
    pub max_trip_count: Option<u64>,
    /// Whether each iteration covers a block of the iterations of an inner loop, as after strip-mining.
    pub is_block_loop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum CountSource {
    /// LLVM's `ScalarEvolution`.
    Scev,
    Evaluator,
}

impl Loop {
    /// Returns an unnamed loop at `location` that the source does not have.
    pub fn new_synthetic(location: &SourceLocation) -> Self {
        Self { location: location.clone(), ..Self::default() }
    }
}

/// A precondition of the model, which the guard checks before the first write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assumption {
    /// A condition on parameters alone. Statements' domains need to be right only where these hold.
    Condition(AssumptionKind, Condition),
    /// At each point of `domain`, `constant` plus the sum of `products` is non-negative, in exact arithmetic. A product
    /// is an `i64` invariant times an affine expression.
    NonNegative {
        kind: AssumptionKind,
        depth: usize,
        domain: Condition,
        products: Vec<(InvariantId, AffineExpr)>,
        constant: AffineExpr,
    },
    /// At each point of `domain`, in order, the last value of `body` is true. `body` reads only memory that the region
    /// does not write.
    ///
    /// `position` identifies each loop around the original's test, outermost first, and then the test itself. The
    /// numbers ascend in program order. Scans run in the order of the original, sharing the loops that it shares.
    Scan {
        kind: AssumptionKind,
        position: Vec<u32>,
        depth: usize,
        domain: Condition,
        body: Body,
    },
    Unmodified(WriteCheck),
    /// No two elements of this array that the region accesses share a byte.
    Distinct(ArrayId),
    /// The region accesses no byte through both references.
    Disjoint(MemoryRef, MemoryRef),
}

/// At no point of `domain` does `write` modify a byte of `protected`, the memory from which the guard loads addresses,
/// divisors or loop bounds. The guard relies on this for its own safety, before it can check any `Disjoint`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WriteCheck {
    /// The load or call before which this check must run. With `None`, the check runs among the scans, at `position`.
    pub before: Option<InvariantId>,
    pub position: Vec<u32>,
    pub depth: usize,
    pub domain: Condition,
    pub write: Access,
    pub protected: Vec<MemoryRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemoryRef {
    Array(ArrayId),
    /// The memory that a [`Source::Load`] reads.
    HoistedLoad(InvariantId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum AssumptionKind {
    /// Control takes the main loops, and not a clone for an empty or rare case.
    MainPath,
    NoWrap,
    /// A bounds check, an assertion or another error path is not taken.
    NoExit,
    UnitStride,
}

impl Scop {
    /// Returns the number of subscripts of an access to `array`.
    pub fn rank(&self, array: ArrayId) -> usize {
        match &self.arrays[array].storage {
            Storage::Strided { strides, .. } => strides.len(),
            Storage::PointerTable { table, strides, .. } => self.rank(*table) + strides.len(),
            Storage::Temporary { rank } => *rank,
        }
    }

    /// Returns `array`, then its pointer table, then the pointer table of that, and so on.
    pub fn list_array_and_tables(&self, array: ArrayId) -> impl Iterator<Item = ArrayId> {
        std::iter::successors(Some(array), |&array| self.arrays[array].get_pointer_table())
    }

    pub fn is_written(&self, array: ArrayId) -> bool {
        self.statements.values().any(|statement| statement.writes_array(array))
    }

    /// Returns the size in bytes of the widest element that `statement` stores.
    pub fn max_store_bytes(&self, statement: &Statement) -> i64 {
        statement.writes().map(|write| self.arrays[write.array].element.bytes()).max().unwrap_or(1)
    }

    /// Returns true if an overlap check needs the range of bytes that the accesses to `array` cover.
    pub fn needs_span(&self, array: ArrayId) -> bool {
        self.assumptions.iter().any(|assumption| match *assumption {
            Assumption::Distinct(distinct) => distinct == array,
            Assumption::Disjoint(first, second) => [first, second].contains(&MemoryRef::Array(array)),
            _ => false,
        })
    }

    /// Returns the number of loops that enclose both `first` and `second`.
    pub fn shared_depth(&self, first: StatementId, second: StatementId) -> usize {
        let (first, second) = (&self.statements[first].loops, &self.statements[second].loops);
        first.iter().zip(second).take_while(|(left, right)| left == right).count()
    }

    /// Returns true if the loop at `depth` around statement `id` is a block loop.
    pub fn is_block_loop(&self, id: StatementId, depth: usize) -> bool {
        self.loops[self.statements[id].loops[depth]].is_block_loop
    }

    /// Returns the statements inside `loop_id`, which are consecutive.
    pub fn list_statements_in(&self, loop_id: LoopId) -> Vec<StatementId> {
        self.statements.keys().filter(|&id| self.statements[id].loops.contains(&loop_id)).collect()
    }

    /// Returns each loop that contains a statement, with its depth, in preorder.
    pub fn list_loops_in_preorder(&self) -> Vec<(LoopId, usize)> {
        let nests = self.statements.values().flat_map(|statement| statement.loops.iter().copied().zip(0..));
        nests.unique().collect()
    }

    /// Sets `self.proven` to those of `conditions` that `self.assumptions` contains.
    pub fn set_proven(&mut self, conditions: &BTreeSet<Condition>) {
        let assumed = self.assumptions.iter().filter_map(|assumption| match assumption {
            Assumption::Condition(_, condition) => conditions.get(condition).cloned(),
            _ => None,
        });
        self.proven = assumed.collect();
    }

    /// Returns the assumptions that need a run-time check, in order.
    pub fn list_checked_assumptions(&self) -> impl Iterator<Item = &Assumption> {
        self.assumptions.iter().filter(|assumption| !self.is_proven(assumption))
    }

    pub fn is_proven(&self, assumption: &Assumption) -> bool {
        matches!(assumption, Assumption::Condition(_, condition) if self.proven.contains(condition))
    }

    /// Returns the conjunction of the assumptions on the parameters.
    pub fn build_context(&self) -> Condition {
        Condition::all(self.assumptions.iter().filter_map(|assumption| match assumption {
            Assumption::Condition(_, condition) => Some(condition.clone()),
            _ => None,
        }))
    }

    /// Returns a clone of each statement, with itself as its origin.
    pub fn trace_statements(&self) -> Vec<TracedStatement> {
        let trace = |(id, statement): (StatementId, &Statement)| {
            let iterators = (0..statement.depth()).map(AffineExpr::iterator).collect();
            let origin = Origin { statement: id, condition: Condition::TRUE, iterators };
            TracedStatement { statement: statement.clone(), origins: vec![origin] }
        };
        self.statements.iter().map(trace).collect()
    }

    /// Replaces all statements by `statements`, and returns their origins as a witness.
    pub fn replace_statements(&mut self, statements: impl IntoIterator<Item = TracedStatement>) -> Witness {
        let (statements, origins): (Vec<_>, Vec<_>) =
            statements.into_iter().map(|traced| (traced.statement, traced.origins)).unzip();
        self.statements = statements.into_iter().collect();
        Witness { origins: origins.into_iter().collect() }
    }

    /// Merges statements that share a call or a division, and more if there are too many to schedule.
    pub fn merge_statements(&mut self) {
        merge::merge_shared_values(self);
        merge::reduce_statement_count(self, crate::base::limits::SCHEDULED_STATEMENTS.max);
    }
}

impl Array {
    /// Returns the array that holds the row pointers of this one, if it has any.
    pub fn get_pointer_table(&self) -> Option<ArrayId> {
        if let Storage::PointerTable { table, .. } = self.storage { Some(table) } else { None }
    }

    /// Returns the strides in bytes, without those of the pointer table. A temporary has none.
    pub fn get_strides(&self) -> &[AffineExpr] {
        match &self.storage {
            Storage::Strided { strides, .. } | Storage::PointerTable { strides, .. } => strides,
            Storage::Temporary { .. } => &[],
        }
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.storage, Storage::Temporary { .. })
    }
}
