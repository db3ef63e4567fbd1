//! The run-time checks that keep a parallel loop with little work on one thread.

use super::emitter::{Emitter, IterationRange};
use super::loop_tree::Leaf;
use crate::analysis::ValueRange;
use crate::base::Target;
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::isl::Dim;
use crate::kernel::{Expression, Register, Type};
use crate::plan::{LoopKind, Plan};
use crate::runtime_checks::cycles;
use crate::scop::{AffineExpr, Condition, Scop};

/// Forking and joining the threads takes some microseconds. This many operations take several times as long.
const MIN_PARALLEL_OPERATIONS: i64 = 150_000;

/// Starting the OpenMP runtime takes a millisecond or two, which two threads recover over this many cycles of work.
const OPENMP_STARTUP_CYCLES: f64 = 12e6;

#[derive(Clone, Copy)]
pub struct ParallelThreshold {
    /// An `i1` that is true once the estimated cycles of all calls so far reach [`OPENMP_STARTUP_CYCLES`]. It is
    /// constant true if the plan has no parallel loop or no duration estimate.
    pub may_use_threads: Register,
    /// Whether the plan is to run as scheduled at any size.
    is_forced: bool,
}

impl ParallelThreshold {
    /// Emits the part of the check that all parallel loops of `plan` share.
    pub fn emit(emitter: &mut Emitter, plan: &Plan) -> Self {
        let (builder, bindings) = emitter.split_borrow();
        let is_parallel = plan.root.descendants().iter().any(|node| node.loop_kind() == Some(LoopKind::Parallel));
        let duration = is_parallel.then(|| cycles::emit_sum(builder, bindings, &plan.size_test.duration)).flatten();
        let may_use_threads = match duration {
            Some(amount) => {
                let goal = cycles::emit_constant(builder, OPENMP_STARTUP_CYCLES);
                builder.define(Type::BOOL, Expression::AccumulateBenefit { amount, goal })
            }
            None => builder.constant(Type::BOOL, 1),
        };
        Self { may_use_threads, is_forced: plan.size_test.savings.is_empty() }
    }

    /// Emits an `i1` that is true if the loop over `range` around `leaves` should run on several threads.
    pub fn emit_loop_check(
        self,
        emitter: &mut Emitter,
        scop: &Scop,
        target: &Target,
        leaves: &[&Leaf],
        range: IterationRange,
    ) -> Result<Register> {
        let has_several_iterations = emitter.builder.compare(Compare::Slt, range.first, range.last);
        let hottest = leaves.iter().max_by_key(|leaf| (leaf.is_hot, leaf.dim_count));
        let Some(leaf) = hottest.filter(|_| !self.is_forced) else { return Ok(has_several_iterations) };
        let one = emitter.builder.index(1);
        let span = emitter.builder.binary(Binary::Sub, range.last, range.first);
        let mut trip_counts = vec![emitter.builder.binary(Binary::Add, span, one)];
        for dim in emitter.depth() + 1..leaf.dim_count {
            trip_counts.push(emitter.emit_affine(&estimate_trip_count(leaf, dim)?));
        }
        let builder = &mut *emitter.builder;
        let vector_count = (leaf.shape.lane_count * scop.max_store_bytes(&leaf.statement) / target.vector_bytes).max(1);
        let tile_operations =
            builder.index(leaf.shape.unroll_factor * vector_count * leaf.statement.body.values.len() as i64);
        let operations = trip_counts
            .into_iter()
            .fold(tile_operations, |product, count| cycles::emit_saturating_product(builder, product, count));
        let min_operations = builder.index(MIN_PARALLEL_OPERATIONS);
        let is_large = builder.compare(Compare::Sgt, operations, min_operations);
        let is_profitable = builder.binary(Binary::And, self.may_use_threads, is_large);
        Ok(builder.binary(Binary::And, has_several_iterations, is_profitable))
    }
}

/// Returns an upper bound, in terms of the parameters, on the trip count of the loop at `dim` around `leaf`.
/// Returns 1 if there is no such bound.
fn estimate_trip_count(leaf: &Leaf, dim: usize) -> Result<AffineExpr> {
    let iterations = leaf.project_onto_loops(dim + 1);
    let (lower, upper) = Condition::from_set(&iterations.clone().simple_hull().into())?.list_iterator_bounds(dim);
    let tile_extent = ValueRange { lower, upper }.find_max_constant_extent().map(AffineExpr::from);
    let total_extent = ValueRange::from_set(iterations.project_out(Dim::Out, 0, dim))?.get_extent();
    Ok(tile_extent.into_iter().chain(total_extent).reduce(AffineExpr::min_with).unwrap_or(1.into()))
}
