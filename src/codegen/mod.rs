//! Lowers a verified plan to a [`Kernel`].
//!
//! `loop_tree` rewrites each statement in terms of the iterators of the new loops, and creates the local buffers.
//! The tree is then emitted from the outside in. Each level calls the next:
//!
//! | Level | Decides | Emits |
//! |---|---|---|
//! | Loop | `loop_bounds`, `parallel_threshold` | `loops`, `segments`, `scalar_replace` |
//! | Innermost loop | `fusion_groups` | `split_full_tiles`, `bulk_operations` |
//! | Register tile | `tile_guards` | `tile`, `masks` |
//! | Statement | | `statement`, `operations` |
//! | Access | `access_kinds` | `forward_stores`, `memory`, `scratch` |
//!
//! The modules that decide emit no code, except for run-time conditions. The [`Emitter`] is the only mutable state that
//! the levels share. In all of them, `context` is the isl set of the parameter and iterator values that can reach the
//! insertion point.

mod access_kinds;
mod bulk_operations;
mod element;
mod emitter;
mod forward_stores;
mod fusion_groups;
mod iterators;
mod layout;
mod loop_bounds;
mod loop_tree;
mod loops;
mod masks;
mod memory;
mod operations;
mod parallel_threshold;
mod scalar_replace;
mod scratch;
mod segments;
mod split_full_tiles;
mod statement;
mod tile;
mod tile_guards;

use emitter::Emitter;
use iterators::FIRST_LOOP_DIM;
use layout::Layout;
use memory::MemoryEmitter;
use parallel_threshold::ParallelThreshold;
use scalar_replace::Promotions;
use scratch::Scratch;

use crate::base::refusal::Result;
use crate::base::{Phase, Target};
use crate::isl;
use crate::kernel::{Builder, Kernel};
use crate::plan::Plan;
use crate::runtime_checks;
use crate::scop::{Condition, Scop};
use crate::verify::Verified;

const MAX_ISL_OPERATIONS: u64 = 4_000_000;

/// The cycles that the first call loses because the new code is in no cache, and may not be mapped yet.
const COLD_CODE_CYCLES: f64 = 60_000.0;
/// The cycles of the page fault on the first access to a page of scratch memory.
const COLD_PAGE_CYCLES: f64 = 15_000.0;

pub fn lower(verified: &Verified, target: &Target) -> Result<Kernel> {
    let (scop, plan) = (verified.scop(), verified.plan());
    let mut builder = Builder::default();

    let block = builder.open_block();
    let bindings = runtime_checks::emit_guard(&mut builder, scop, target, &plan.size_test.savings)?;
    let mut emitter = Emitter::new(&mut builder, bindings);
    let cold_start_cycles =
        isl::with_budget(Phase::Lowering, MAX_ISL_OPERATIONS, || emit_plan(&mut emitter, scop, plan, target))?;
    let body = builder.close_block(block);

    let block = builder.open_block();
    runtime_checks::emit_profitability_check(&mut builder, scop, &plan.size_test, cold_start_cycles)?;
    let size_check = builder.close_block(block);
    Ok(builder.finish(size_check, body))
}

/// Emits the loops of `plan` and the allocation of their buffers. Returns the estimated extra cycles of the first call.
fn emit_plan(emitter: &mut Emitter, scop: &Scop, plan: &Plan, target: &Target) -> Result<f64> {
    let mut layout = Layout::new(scop);
    let threshold = ParallelThreshold::emit(emitter, plan);
    let assumptions = layout.space.build_context(scop);
    let tree = loop_tree::build_loop_tree(&mut layout, target, &plan.root, &assumptions)?;
    let scratch = Scratch::allocate(emitter, &layout, target, threshold.may_use_threads)?;
    let memory = MemoryEmitter::new(&layout, target, &scratch);
    let context = layout.space.build_set(FIRST_LOOP_DIM, &Condition::TRUE).intersect_params(assumptions);
    loops::emit_tree(emitter, &memory, &Promotions::default(), threshold, &tree, &context)?;
    scratch.free(emitter.builder);
    Ok(COLD_CODE_CYCLES + COLD_PAGE_CYCLES * scratch::estimate_page_count(&layout))
}
