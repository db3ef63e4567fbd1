//! Emits a register tile as straight-line vector code, alone or as the body of a main loop.

use itertools::Itertools;

use super::access_kinds::select_access_kind;
use super::element::ElementRef;
use super::emitter::{Emitter, IterationRange};
use super::forward_stores::{AvailableValues, CarriedValues};
use super::iterators::{LANE_DIM, TileShape, UNROLL_DIM, UnrollIndex};
use super::loop_tree::Leaf;
use super::masks::{InstanceMasks, emit_mask, intersect_masks};
use super::memory::MemoryEmitter;
use super::scalar_replace::Promotions;
use super::statement::{Instance, emit_statement};
use super::tile_guards::{GuardedLeaf, TileGuards};
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::base::{Op, Scalar};
use crate::isl::Set;
use crate::kernel::{Expression, Instruction, LoopMode, Register, Type};
use crate::scop::{AffineExpr, Condition};

/// How a tile treats its inactive unrolled copies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InactiveCopies {
    /// A branch skips them.
    Skipped,
    /// They repeat an active copy, into variables that are never stored, so the code has no branch. All leaves must
    /// have the same mask, which must not change between the iterations of the loop.
    Clamped(Masking),
}

/// Whether the operands of inactive lanes and unrolled copies are replaced by inert ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Masking {
    Always,
    /// A branch has established that all lanes and copies are active.
    Never,
    /// Full tiles get a second loop without masks.
    UnlessFull,
}

/// Emits one execution of the tile that consists of `leaves`.
pub fn emit_tile(
    emitter: &mut Emitter,
    memory: &MemoryEmitter,
    promotions: &Promotions,
    leaves: &[Leaf],
    context: &Set,
) -> Result<()> {
    leaves.chunk_by(|first, second| first.jam_group == second.jam_group).try_for_each(|jam_group| {
        let guards = &TileGuards::compute(&memory.layout.space, promotions, jam_group, context)?;
        let tile = TileEmitter { memory, promotions, guards, is_clamped: false, is_full: false };
        emitter.emit_guarded(&guards.common, |emitter| tile.emit_copies(emitter, None).map(drop))
    })
}

/// Emits a loop over `range` around the tile of `leaves`, which carries values between its iterations in variables.
pub fn emit_tile_loop(
    emitter: &mut Emitter,
    memory: &MemoryEmitter,
    promotions: &Promotions,
    leaves: &[Leaf],
    body_context: &Set,
    inactive_copies: InactiveCopies,
    range: IterationRange,
) -> Result<()> {
    if !leaves.iter().map(|leaf| leaf.jam_group).all_equal() {
        return emitter.emit_loop(range, LoopMode::Serial, |emitter| {
            emit_tile(emitter, memory, promotions, leaves, body_context)
        });
    }
    let guards = &TileGuards::compute(&memory.layout.space, promotions, leaves, body_context)?;
    let is_clamped = inactive_copies != InactiveCopies::Skipped;
    let is_full = inactive_copies == InactiveCopies::Clamped(Masking::Never);
    let tile = TileEmitter { memory, promotions, guards, is_clamped, is_full };
    if inactive_copies == InactiveCopies::Clamped(Masking::UnlessFull)
        && let Some(is_full) = emit_full_tile_check(emitter, guards, range.first)
    {
        return emit_full_tile_branch(emitter, is_full, |emitter, is_full| {
            TileEmitter { is_full, ..tile }.emit_loop(emitter, leaves, range)
        });
    }
    tile.emit_loop(emitter, leaves, range)
}

/// Emits a branch on the `i1` `is_full`. `emit_version` is called with true for one arm, and with false for the other.
pub fn emit_full_tile_branch(
    emitter: &mut Emitter,
    is_full: Register,
    emit_version: impl Fn(&mut Emitter, bool) -> Result<()>,
) -> Result<()> {
    // The condition is opaque to LLVM. If LLVM saw that no copy is clamped, it would derive each copy's address from
    // the previous one, in the loop.
    let [one, zero] = [1, 0].map(|bits| emitter.builder.constant(Type::INDEX, bits));
    let flag = emitter.builder.apply(Scalar::INDEX, Op::OpaqueSelect, &[is_full, one, zero]);
    let condition = emitter.builder.compare(Compare::Ne, flag, zero);
    let then = emitter.build_block(|emitter| emit_version(emitter, true))?;
    let otherwise = emitter.build_block(|emitter| emit_version(emitter, false))?;
    emitter.builder.push(Instruction::If { condition, then, otherwise });
    Ok(())
}

/// Emits an `i1` that is true if all unrolled copies and lanes of the first leaf are active in `iteration` of the next
/// loop. Returns `None` if they always are.
fn emit_full_tile_check(emitter: &mut Emitter, guards: &TileGuards, iteration: Register) -> Option<Register> {
    let GuardedLeaf { leaf, mask, .. } = guards.leaves.first()?;
    let mut is_full = None;
    emitter.with_iteration(iteration, |emitter| {
        for unroll_index in (0..guards.unroll_factor).map(AffineExpr::from) {
            for condition in [&mask.copies, &mask.lanes] {
                let lanes =
                    emit_mask(emitter, &condition.with_iterator(UNROLL_DIM, &unroll_index), leaf.shape.lane_count);
                let are_all_active = lanes.map(|lanes| emitter.builder.define(Type::BOOL, Expression::Every(lanes)));
                is_full = intersect_masks(emitter.builder, is_full, are_all_active);
            }
        }
    });
    is_full
}

/// Returns the elements of all unrolled copies that `leaves` write (or else read) without a predicate.
fn list_unpredicated_elements(leaves: &[Leaf], unroll_factor: i64, selects_writes: bool) -> Vec<ElementRef> {
    let elements = leaves.iter().flat_map(|leaf| {
        leaf.accesses()
            .filter(|(access, is_write)| *is_write == selects_writes && access.predicate.is_none())
            .filter_map(|(access, _)| ElementRef::from_access(access, leaf.shape.lane_count))
    });
    elements
        .cartesian_product(0..unroll_factor)
        .map(|(element, index)| element.with_iterator(UNROLL_DIM, &index.into()))
        .collect()
}

/// Emits the leaves of one jam group.
#[derive(Clone, Copy)]
struct TileEmitter<'a> {
    memory: &'a MemoryEmitter<'a>,
    promotions: &'a Promotions,
    guards: &'a TileGuards<'a>,
    /// See [`InactiveCopies::Clamped`].
    is_clamped: bool,
    /// Whether a branch has established that all unrolled copies and lanes are active.
    is_full: bool,
}

/// The registers that describe one copy of a tile with clamped copies.
struct ClampedCopy {
    unroll_index: Register,
    is_active: Register,
    lanes: Option<Register>,
    /// The conjunction of `is_active` and `lanes`.
    combined: Option<Register>,
}

impl TileEmitter<'_> {
    fn emit_loop(
        &self,
        emitter: &mut Emitter,
        leaves: &[Leaf],
        IterationRange { first, last }: IterationRange,
    ) -> Result<()> {
        let (dim, unroll_factor) = (emitter.depth(), self.guards.unroll_factor);
        let has_active_copy = match self.guards.leaves.first().filter(|_| self.is_clamped) {
            Some(GuardedLeaf { mask, .. }) => {
                Condition::any((0..unroll_factor).map(|index| mask.copies.with_iterator(UNROLL_DIM, &index.into())))
            }
            None => Condition::TRUE,
        };
        let (variant, invariant): (Vec<_>, Vec<_>) = has_active_copy
            .and(self.guards.common.clone())
            .conjuncts()
            .iter()
            .cloned()
            .partition(|part| part.uses_iterator(dim));
        let mut carried = (variant.is_empty() && self.guards.is_always_full()).then(|| CarriedValues {
            dim,
            must_read: list_unpredicated_elements(leaves, unroll_factor, false),
            must_write: list_unpredicated_elements(leaves, unroll_factor, true),
            variables: Vec::new(),
        });
        emitter.emit_guarded(&Condition::all(invariant), |emitter| {
            let (iterator, body) = emitter.build_loop_body(|emitter| {
                emitter.emit_guarded(&Condition::all(variant), |emitter| {
                    carried = self.emit_copies(emitter, carried.take())?;
                    Ok(())
                })
            })?;
            // The body determines the carried variables, so it is built before the loads that initialize them.
            for (element, variable) in carried.into_iter().flat_map(|carried| carried.variables) {
                let value = emitter.with_iteration(first, |emitter| self.memory.emit_load(emitter, &element, None));
                emitter.builder.assign(variable, value);
            }
            emitter.builder.push(Instruction::For { iterator, first, last, mode: LoopMode::Serial, body });
            Ok(())
        })
    }

    /// Emits all unrolled copies. Returns `carried`, with the variables that they have added.
    fn emit_copies(&self, emitter: &mut Emitter, carried: Option<CarriedValues>) -> Result<Option<CarriedValues>> {
        let unroll_factor = self.guards.unroll_factor;
        if unroll_factor > 1 && !self.is_clamped && !self.guards.is_always_full() && !self.writes_variable_per_copy() {
            // Partial tiles are rare, so code size matters more than the values that the copies could share.
            let range = emitter.emit_constant_range(unroll_factor);
            emitter.emit_auxiliary_loop(range, |emitter, iterator| {
                emitter.with_unroll_index(iterator, |emitter| {
                    let mut available = AvailableValues::new(self.memory);
                    self.emit_guarded_copy(emitter, &mut available, UnrollIndex::Iterator)?;
                    available.flush_all_stores(emitter)
                })
            })?;
            return Ok(carried);
        }
        let are_all_active = self.guards.are_all_copies_active();
        let mut available =
            AvailableValues::for_tile(self.memory, if are_all_active { unroll_factor } else { 0 }, carried);
        if self.is_clamped && !are_all_active {
            self.emit_clamped_copies(emitter, &mut available)?;
        } else {
            for index in 0..unroll_factor {
                self.emit_guarded_copy(emitter, &mut available, UnrollIndex::Constant(index))?;
            }
        }
        available.finish(emitter)
    }

    /// Returns true if the tile accesses a written promoted element that has a variable for each unrolled copy. A loop
    /// over the copies could not select the variable.
    fn writes_variable_per_copy(&self) -> bool {
        self.guards.leaves.iter().any(|GuardedLeaf { leaf, .. }| {
            leaf.accesses()
                .filter_map(|(access, _)| {
                    self.promotions.find(&ElementRef::from_access(access, leaf.shape.lane_count)?)
                })
                .any(|promoted| promoted.is_written && promoted.has_variable_per_copy())
        })
    }

    /// Emits the copy `unroll_index` of each leaf, under a branch on its condition.
    fn emit_guarded_copy(
        &self,
        emitter: &mut Emitter,
        available: &mut AvailableValues,
        unroll_index: UnrollIndex,
    ) -> Result<()> {
        let specialize = |condition: &Condition| condition.with_iterator(UNROLL_DIM, &unroll_index.to_expr());
        for leaves in self.guards.leaves.chunk_by(|first, second| first.mask.copies == second.mask.copies) {
            // The masks are emitted outside the branch, so that later copies can reuse them.
            let lane_masks: Vec<_> = leaves
                .iter()
                .map(|GuardedLeaf { leaf, mask, .. }| {
                    emit_mask(emitter, &specialize(&mask.lanes), leaf.shape.lane_count).filter(|_| !self.is_full)
                })
                .collect();
            let emit_leaves = |emitter: &mut Emitter, available: &mut AvailableValues| {
                leaves.iter().zip(lane_masks).try_for_each(|(&GuardedLeaf { leaf, ref mask, needs_blend }, lanes)| {
                    if lanes.is_some() && self.prefers_lane_loop(leaf) {
                        return self.emit_lane_loop(emitter, available, leaf, unroll_index, &specialize(&mask.lanes));
                    }
                    let instance =
                        Instance { leaf, unroll_index, masks: InstanceMasks::from_lanes(lanes), needs_blend };
                    emit_statement(emitter, available, self.memory, self.promotions, instance)
                })
            };
            let condition = specialize(&leaves[0].mask.copies);
            if condition.is_true() {
                emit_leaves(emitter, available)?;
                continue;
            }
            available.flush_all_stores(emitter)?;
            let mut branch = available.enter_branch();
            emitter.emit_guarded(&condition, |emitter| {
                emit_leaves(emitter, &mut branch)?;
                branch.flush_all_stores(emitter)
            })?;
            available.leave_branch(branch);
        }
        Ok(())
    }

    /// Returns true if `leaf` would need a masked gather or scatter, and accesses no promoted vector. A scalar loop
    /// over the active lanes is then faster, and often smaller.
    fn prefers_lane_loop(&self, leaf: &Leaf) -> bool {
        let layout = self.memory.layout;
        let reads = leaf.statement.body.reads().map(|(id, read)| (read, leaf.packed_reads.get(&id).copied()));
        let vectors = reads
            .chain(leaf.statement.writes().map(|write| (write, None)))
            .filter_map(|(access, buffer)| Some((ElementRef::from_access(access, leaf.shape.lane_count)?, buffer)))
            .filter(|(element, _)| element.lane_count > 1)
            .collect_vec();
        leaf.id.is_some()
            && vectors.iter().all(|(element, _)| self.promotions.find(element).is_none())
            && vectors.iter().any(|(element, buffer)| {
                select_access_kind(layout, &element.redirect_to(layout, *buffer)).is_scattered()
            })
    }

    /// Emits the copy `unroll_index` of `leaf` as a scalar loop over the lanes that satisfy `active_lanes`.
    fn emit_lane_loop(
        &self,
        emitter: &mut Emitter,
        available: &mut AvailableValues,
        leaf: &Leaf,
        unroll_index: UnrollIndex,
        active_lanes: &Condition,
    ) -> Result<()> {
        let (lower, upper) = active_lanes.list_iterator_bounds(LANE_DIM);
        let range = emitter.emit_range(
            &lower.into_iter().fold(0.into(), AffineExpr::max_with),
            &upper.into_iter().fold((leaf.shape.lane_count - 1).into(), AffineExpr::min_with),
        );
        let is_not_bound = |part: &&Condition| part.list_iterator_bounds(LANE_DIM) == Default::default();
        let remaining_condition = Condition::all(active_lanes.conjuncts().iter().filter(is_not_bound).cloned());
        let iterator = AffineExpr::iterator(emitter.depth());
        let statement = leaf.statement.with_iterator(LANE_DIM, &iterator);
        let leaf = &Leaf { statement, shape: TileShape { lane_count: 1, ..leaf.shape }, ..leaf.clone() };
        available.flush_all_stores(emitter)?;
        available.invalidate(|element| leaf.statement.writes_array(element.array));
        emitter.emit_loop(range, LoopMode::Serial, |emitter| {
            emitter.emit_guarded(&remaining_condition.with_iterator(LANE_DIM, &iterator), |emitter| {
                let mut available = AvailableValues::new(self.memory);
                let instance =
                    Instance { leaf, unroll_index, masks: InstanceMasks::from_lanes(None), needs_blend: false };
                emit_statement(emitter, &mut available, self.memory, self.promotions, instance)?;
                available.flush_all_stores(emitter)
            })
        })
    }

    /// Emits all copies without branches. At least one copy must be active.
    fn emit_clamped_copies(&self, emitter: &mut Emitter, available: &mut AvailableValues) -> Result<()> {
        let GuardedLeaf { leaf, mask, .. } = &self.guards.leaves[0];
        let mut copies = Vec::new();
        for index in 0..self.guards.unroll_factor {
            let is_active = emitter.emit_condition(&mask.copies.with_iterator(UNROLL_DIM, &index.into()));
            let lanes = emit_mask(emitter, &mask.lanes.with_iterator(UNROLL_DIM, &index.into()), leaf.shape.lane_count);
            let unroll_index = emitter.builder.index(index);
            let combined = intersect_masks(emitter.builder, Some(is_active), lanes);
            copies.push(ClampedCopy { unroll_index, is_active, lanes, combined });
        }
        let lanes_of_any_copy = if mask.lanes.uses_iterator(UNROLL_DIM) {
            let masks = copies.iter().filter_map(|copy| copy.combined);
            masks.reduce(|left, right| emitter.builder.binary(Binary::Or, left, right))
        } else {
            copies[0].lanes
        };
        let first_active = copies.iter().rev().fold(copies[0].unroll_index, |later, copy| {
            emitter.builder.select(copy.is_active, copy.unroll_index, later)
        });
        for (index, &ClampedCopy { unroll_index, is_active, lanes, combined }) in (0..).zip(&copies) {
            let masks = if self.is_full {
                InstanceMasks::from_lanes(None)
            } else {
                InstanceMasks { copy: Some(is_active), lanes, combined, lanes_of_any_copy }
            };
            let clamped_index = emitter.builder.select(is_active, unroll_index, first_active);
            emitter.with_unroll_index(clamped_index, |emitter| {
                for &GuardedLeaf { leaf, needs_blend, .. } in &self.guards.leaves {
                    let instance = Instance { leaf, unroll_index: UnrollIndex::Clamped(index), masks, needs_blend };
                    emit_statement(emitter, available, self.memory, self.promotions, instance)?;
                }
                available.flush_all_stores(emitter)
            })?;
            available.invalidate(|element| element.uses(UNROLL_DIM));
        }
        Ok(())
    }
}
