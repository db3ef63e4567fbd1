//! Emits a [`LoopTree`], and delegates its innermost loops and register tiles.

use super::emitter::{Emitter, IterationRange};
use super::loop_bounds::compute_loop_bounds;
use super::loop_tree::LoopTree;
use super::memory::MemoryEmitter;
use super::parallel_threshold::ParallelThreshold;
use super::scalar_replace::{LoopLevel, Promotions, with_promotions};
use super::segments::emit_segments;
use super::split_full_tiles::InnermostLoop;
use super::tile::emit_tile;
use crate::base::refusal::Result;
use crate::isl::Set;
use crate::kernel::{Expression, LoopMode, Type};

pub fn emit_tree(
    emitter: &mut Emitter,
    memory: &MemoryEmitter,
    promotions: &Promotions,
    threshold: ParallelThreshold,
    tree: &LoopTree,
    context: &Set,
) -> Result<()> {
    match tree {
        LoopTree::Sequence(children) => {
            children.iter().try_for_each(|child| emit_tree(emitter, memory, promotions, threshold, child, context))
        }
        LoopTree::WriteThrough { packed_buffer, body } => {
            emit_tree(emitter, &memory.with_write_through(*packed_buffer), promotions, threshold, body, context)
        }
        LoopTree::Tile(leaves) => emit_tile(emitter, memory, promotions, leaves, context),
        LoopTree::Loop { is_parallel, body } => {
            emit_loop(emitter, memory, promotions, threshold, body, *is_parallel, context)
        }
    }
}

fn emit_loop(
    emitter: &mut Emitter,
    memory: &MemoryEmitter,
    promotions: &Promotions,
    threshold: ParallelThreshold,
    body: &LoopTree,
    is_parallel: bool,
    context: &Set,
) -> Result<()> {
    let (leaves, space, dim) = (body.list_leaves(), &memory.layout.space, emitter.depth());
    let Some(bounds) = compute_loop_bounds(space, &leaves, dim, context)? else { return Ok(()) };
    let (entry_context, body_context) =
        (&context.clone().intersect(space.build_set(dim, &bounds.hull.condition)), &bounds.body_context);
    let emit_serial_loop = |emitter: &mut Emitter, promotions: &Promotions, range| {
        emitter.emit_loop(range, LoopMode::Serial, |emitter| {
            emit_tree(emitter, memory, promotions, threshold, body, body_context)
        })
    };
    let emit_iterations = |emitter: &mut Emitter, range: IterationRange| match body {
        _ if is_parallel => {
            let condition = threshold.emit_loop_check(emitter, &memory.layout.scop, memory.target, &leaves, range)?;
            emitter.emit_loop(range, LoopMode::Parallel(condition), |emitter| {
                // Value numbering makes all addresses of per-thread buffers in the body reuse this definition.
                emitter.builder.define(Type::INDEX, Expression::ThreadNumber);
                emit_tree(emitter, memory, promotions, threshold, body, body_context)
            })
        }
        // An iteration of a parallel loop cannot access variables that are assigned outside it.
        _ if body.has_parallel_loop() => emit_serial_loop(emitter, promotions, range),
        LoopTree::Tile(leaves) => {
            InnermostLoop { memory, promotions, entry_context, body_context }.emit(emitter, leaves, range)
        }
        _ => {
            with_promotions(emitter, memory, promotions, &leaves, entry_context, LoopLevel::Outer, |emitter, inner| {
                emit_serial_loop(emitter, inner, range)
            })
        }
    };
    emitter.emit_guarded(&bounds.hull.condition, |emitter| {
        if bounds.intervals.is_empty() {
            let range = emitter.emit_range(&bounds.hull.first, &bounds.hull.last);
            return emit_iterations(emitter, range);
        }
        tracing::debug!(depth = dim, intervals = bounds.intervals.len(), "loop with gaps");
        emit_segments(emitter, &bounds.intervals, emit_iterations)
    })
}
