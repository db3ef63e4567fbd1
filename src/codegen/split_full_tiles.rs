//! Index-set splitting of an innermost loop. In most iterations, each condition on the loop's iterator holds in all
//! unrolled copies and lanes. Those iterations run in main loops without the conditions. A remainder loop, which tests
//! all conditions, runs the few iterations before and after them.

use itertools::Itertools;

use super::bulk_operations::BulkLoop;
use super::emitter::{Emitter, IterationRange};
use super::fusion_groups::{FusionGroup, find_fusion_groups};
use super::iterators::{LANE_DIM, TileShape, UNROLL_DIM};
use super::loop_bounds::extract_invariant_conjuncts;
use super::loop_tree::Leaf;
use super::memory::MemoryEmitter;
use super::operations::needs_inert_operands;
use super::scalar_replace::{LoopLevel, Promotions, with_promotions};
use super::tile::{InactiveCopies, Masking, emit_full_tile_branch, emit_tile, emit_tile_loop};
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::isl::{Dim, Set};
use crate::kernel::{LoopMode, Register, Type};
use crate::scop::{AffineExpr, Condition, ParameterSpace};

/// A loop whose body is one register tile.
pub struct InnermostLoop<'a> {
    pub memory: &'a MemoryEmitter<'a>,
    /// The promotions of the enclosing loops.
    pub promotions: &'a Promotions,
    pub entry_context: &'a Set,
    pub body_context: &'a Set,
}

/// The iterations that are main iterations for each group that has an instance in the loop.
struct MainRange {
    range: IterationRange,
    /// An `i1`: whether `range` is not empty, and some group has an instance.
    is_nonempty: Register,
    /// For each group, a condition on the outer iterators that holds if it has an instance.
    group_conditions: Vec<Condition>,
}

impl InnermostLoop<'_> {
    /// Emits the iterations in `range` of the tile that consists of `leaves`.
    pub fn emit(&self, emitter: &mut Emitter, leaves: &[Leaf], range: IterationRange) -> Result<()> {
        let (memory, dim) = (self.memory, emitter.depth());
        if let Some(bulk_loop) = BulkLoop::recognize(memory, leaves, dim, self.body_context)? {
            return bulk_loop.emit(emitter, memory, range);
        }
        let groups = if leaves.iter().any(|leaf| leaf.is_hot && leaf.shape != TileShape::SCALAR) {
            find_fusion_groups(memory.layout, memory.target, leaves, dim, self.body_context)?
        } else {
            Vec::new()
        };
        match groups.as_slice() {
            [] => self.with_promotions(emitter, leaves, self.entry_context, |emitter, promotions| {
                self.emit_remainder_loop(emitter, promotions, leaves, range)
            }),
            [group] if group.main_iterations.is_true() && group.leaves.len() == leaves.len() => {
                self.emit_group(emitter, group, true, range)
            }
            _ => self.emit_split_loop(emitter, leaves, &groups, range),
        }
    }

    fn with_promotions(
        &self,
        emitter: &mut Emitter,
        leaves: &[Leaf],
        context: &Set,
        emit_loop: impl FnOnce(&mut Emitter, &Promotions) -> Result<()>,
    ) -> Result<()> {
        let leaves = leaves.iter().collect_vec();
        with_promotions(emitter, self.memory, self.promotions, &leaves, context, LoopLevel::Innermost, emit_loop)
    }

    fn emit_remainder_loop(
        &self,
        emitter: &mut Emitter,
        promotions: &Promotions,
        leaves: &[Leaf],
        range: IterationRange,
    ) -> Result<()> {
        emitter.emit_loop(range, LoopMode::Serial, |emitter| {
            emit_tile(emitter, self.memory, promotions, leaves, self.body_context)
        })
    }

    /// Emits the remainder loop once, in a loop over two phases. Phase 0 runs the iterations before the main range and
    /// then the main loops of `groups`. Phase 1 runs the iterations after the main range, if there are any.
    fn emit_split_loop(
        &self,
        emitter: &mut Emitter,
        leaves: &[Leaf],
        groups: &[FusionGroup],
        IterationRange { first, last }: IterationRange,
    ) -> Result<()> {
        let main = self.emit_main_range(emitter, groups, IterationRange { first, last })?;
        let builder = &mut *emitter.builder;
        let [zero, one] = [0, 1].map(|constant| builder.index(constant));
        let prologue_last = builder.binary(Binary::Sub, main.range.first, one);
        let epilogue_first = builder.binary(Binary::Add, main.range.last, one);
        let ends_early = builder.compare(Compare::Slt, main.range.last, last);
        let has_epilogue = builder.binary(Binary::And, main.is_nonempty, ends_early);
        let prologue_last = builder.select(main.is_nonempty, prologue_last, last);
        let phases = IterationRange { first: zero, last: builder.select(has_epilogue, one, zero) };
        emitter.emit_auxiliary_loop(phases, |emitter, phase| {
            let is_prologue = emitter.builder.compare(Compare::Eq, phase, zero);
            let remainder = IterationRange {
                first: emitter.builder.select(is_prologue, first, epilogue_first),
                last: emitter.builder.select(is_prologue, prologue_last, last),
            };
            self.emit_remainder_loop(emitter, self.promotions, leaves, remainder)?;
            let runs_main_loops = emitter.builder.binary(Binary::And, is_prologue, main.is_nonempty);
            emitter.emit_if(runs_main_loops, |emitter| {
                groups.iter().zip(&main.group_conditions).try_for_each(|(group, condition)| {
                    emitter.emit_guarded(condition, |emitter| {
                        self.emit_group(emitter, group, groups.len() == 1, main.range)
                    })
                })
            })
        })
    }

    /// Emits the intersection of `range` with the main iterations of `groups`.
    fn emit_main_range(
        &self,
        emitter: &mut Emitter,
        groups: &[FusionGroup],
        range: IterationRange,
    ) -> Result<MainRange> {
        let (dim, IterationRange { mut first, mut last }) = (emitter.depth(), range);
        let mut has_any_instance = emitter.builder.constant(Type::BOOL, 0);
        let before_all_iterations = emitter.builder.index(i64::MIN / 2);
        let mut group_conditions = Vec::new();
        for group in groups {
            let condition = match groups {
                [_] => Condition::TRUE,
                _ => compute_nonempty_condition(&group.leaves, dim, self.entry_context)?,
            };
            let has_instance = emitter.emit_condition(&condition);
            let has_main_iterations = emitter.emit_condition(&extract_invariant_conjuncts(&group.main_iterations, dim));
            let (lower, upper) = group.main_iterations.list_iterator_bounds(dim);
            let group_first = emit_extremum(emitter, Binary::SMax, first, &lower);
            let group_last = emit_extremum(emitter, Binary::SMin, last, &upper);
            let builder = &mut *emitter.builder;
            let group_last = builder.select(has_main_iterations, group_last, before_all_iterations);
            first = builder.select(has_instance, group_first, first);
            last = builder.select(has_instance, group_last, last);
            has_any_instance = builder.binary(Binary::Or, has_any_instance, has_instance);
            group_conditions.push(condition);
        }
        let has_iterations = emitter.builder.compare(Compare::Sle, first, last);
        let is_nonempty = emitter.builder.binary(Binary::And, has_iterations, has_any_instance);
        Ok(MainRange { range: IterationRange { first, last }, is_nonempty, group_conditions })
    }

    /// Emits the main loop of `group`. A tile at the edge of an array, or of a narrow array, may have no active lane in
    /// its upper half, so an accumulation gets a second main loop of half the width.
    fn emit_group(
        &self,
        emitter: &mut Emitter,
        group: &FusionGroup,
        is_only_group: bool,
        range: IterationRange,
    ) -> Result<()> {
        let emit_main_loop =
            |emitter: &mut Emitter, group: &FusionGroup| self.emit_main_loop(emitter, group, is_only_group, range);
        let (layout, leaf, dim) = (self.memory.layout, group.leaves[0], emitter.depth());
        let half_shape = TileShape { lane_count: leaf.shape.lane_count / 2, ..leaf.shape };
        let half_bytes = half_shape.lane_count * layout.scop.max_store_bytes(&leaf.statement);
        let fills_registers = half_shape.lane_count > 0 && half_bytes % self.memory.target.vector_bytes == 0;
        let may_narrow = is_only_group && group.is_accumulation && leaf.shape.unroll_factor > 1;
        if !(may_narrow && fills_registers && self.promotions.is_empty()) {
            return emit_main_loop(emitter, group);
        }
        let build_set = |condition: &Condition| layout.space.build_set(dim + 1, condition);
        let is_upper_half = AffineExpr::iterator(LANE_DIM).at_least(half_shape.lane_count);
        let upper_half = leaf.domain.clone().intersect(build_set(&is_upper_half.and(group.main_iterations.clone())));
        let is_wide =
            compute_nonempty_condition(&[&Leaf { domain: upper_half, ..leaf.clone() }], dim, self.entry_context)?;
        if build_set(&group.main_iterations).intersect(self.body_context.clone()).is_subset(&build_set(&is_wide))? {
            return emit_main_loop(emitter, group);
        }
        let lower_half = build_set(&half_shape.to_condition());
        let narrow_leaves = group.leaves.iter().map(|&leaf| Leaf {
            shape: TileShape { lane_count: half_shape.lane_count, ..leaf.shape },
            domain: leaf.domain.clone().intersect(lower_half.clone()),
            ..leaf.clone()
        });
        let narrow_leaves = narrow_leaves.collect_vec();
        let narrow_group = FusionGroup {
            leaves: narrow_leaves.iter().collect(),
            main_iterations: group.main_iterations.clone(),
            is_accumulation: true,
        };
        emitter.emit_guarded(&is_wide, |emitter| emit_main_loop(emitter, group))?;
        emitter.emit_guarded(&!is_wide, |emitter| emit_main_loop(emitter, &narrow_group))
    }

    /// `range` may be empty, and must contain only main iterations of `group`.
    fn emit_main_loop(
        &self,
        emitter: &mut Emitter,
        group: &FusionGroup,
        is_only_group: bool,
        range: IterationRange,
    ) -> Result<()> {
        let (space, dim) = (&self.memory.layout.space, emitter.depth());
        let body_context = self.body_context.clone().intersect(space.build_set(dim + 1, &group.main_iterations));
        let leaves = group.leaves.iter().map(|&leaf| Leaf {
            domain: leaf.domain.clone().intersect(body_context.clone()),
            statement: leaf.remove_clamps().0,
            ..leaf.clone()
        });
        let leaves = leaves.collect_vec();
        let is_mask_invariant = are_domains_invariant(&leaves, dim, &body_context)?;
        let entry_context =
            self.entry_context.clone().intersect(body_context.clone().project_out(Dim::Out, dim, 1).remove_divs());
        let is_clamped = group.is_accumulation && is_mask_invariant;
        let emit_version = |emitter: &mut Emitter, entry_context: &Set, masking| {
            let inactive_copies = if is_clamped { InactiveCopies::Clamped(masking) } else { InactiveCopies::Skipped };
            let emit_loop = |emitter: &mut Emitter, promotions: &Promotions| {
                emit_tile_loop(emitter, self.memory, promotions, &leaves, &body_context, inactive_copies, range)
            };
            // Other groups may shorten `range`, so an element is certain to be accessed only if each iteration does.
            if is_mask_invariant || is_only_group {
                self.with_promotions(emitter, &leaves, entry_context, emit_loop)
            } else {
                emit_loop(emitter, self.promotions)
            }
        };
        // A partial tile masks its operands in each iteration, so full tiles get separate code. That includes the loads
        // and stores of the accumulators, unless an outer loop has promoted them.
        let needs_masks = is_clamped && leaves.iter().any(|leaf| needs_inert_operands(&leaf.statement));
        let has_iterations = emitter.builder.compare(Compare::Sle, range.first, range.last);
        emitter.emit_if(has_iterations, |emitter| {
            if !needs_masks {
                return emit_version(emitter, &entry_context, Masking::Always);
            }
            if !self.promotions.is_empty() {
                return emit_version(emitter, &entry_context, Masking::UnlessFull);
            }
            let is_full = compute_full_tile_condition(space, &leaves, dim, &entry_context, &body_context)?;
            if is_full.as_constant().is_some() {
                return emit_version(emitter, &entry_context, Masking::Always);
            }
            let full_context = entry_context.clone().intersect(space.build_set(dim, &is_full));
            let is_full = emitter.emit_condition(&is_full);
            emit_full_tile_branch(emitter, is_full, |emitter, is_full| match is_full {
                true => emit_version(emitter, &full_context, Masking::Never),
                false => emit_version(emitter, &entry_context, Masking::Always),
            })
        })
    }
}

/// Emits the minimum or maximum, as `operator` selects, of `initial` and `bounds`.
fn emit_extremum(emitter: &mut Emitter, operator: Binary, initial: Register, bounds: &[AffineExpr]) -> Register {
    bounds.iter().fold(initial, |extremum, bound| {
        let bound = emitter.emit_affine(bound);
        emitter.builder.binary(operator, extremum, bound)
    })
}

/// Returns a condition on the outer iterators that holds wherever `leaves` have an instance in the loop at `dim`.
fn compute_nonempty_condition(leaves: &[&Leaf], dim: usize, context: &Set) -> Result<Condition> {
    let iterations = leaves.iter().map(|leaf| leaf.project_onto_loops(dim)).reduce(Set::union);
    iterations
        .map_or(Ok(Condition::FALSE), |iterations| Condition::from_set(&iterations.coalesce().gist(context.clone())))
}

/// Returns the condition on the outer iterators under which `leaves` are active in all unrolled copies and lanes, in
/// each iteration of the loop at `dim`.
fn compute_full_tile_condition(
    space: &ParameterSpace,
    leaves: &[Leaf],
    dim: usize,
    entry_context: &Set,
    body_context: &Set,
) -> Result<Condition> {
    let eliminate_tile_dims = |set: Set| set.eliminate(Dim::Out, UNROLL_DIM, 1).eliminate(Dim::Out, LANE_DIM, 1);
    let tile = space.build_set(dim + 1, &leaves[0].shape.to_condition()).intersect(body_context.clone());
    let domains = leaves.iter().map(|leaf| leaf.domain.clone());
    let inactive = tile.clone().subtract(domains.fold(tile, Set::intersect));
    let partial = eliminate_tile_dims(inactive.project_out(Dim::Out, dim, 1));
    let context = eliminate_tile_dims(entry_context.clone());
    Ok(!Condition::from_set(&partial.remove_divs().coalesce().gist(context))?)
}

/// Returns true if each of `leaves` has the same active copies and lanes in all iterations of the loop at `dim`.
fn are_domains_invariant(leaves: &[Leaf], dim: usize, body_context: &Set) -> Result<bool> {
    for leaf in leaves {
        let in_any_iteration = leaf.domain.clone().eliminate(Dim::Out, dim, 1).intersect(body_context.clone());
        if !in_any_iteration.is_subset(&leaf.domain)? {
            return Ok(false);
        }
    }
    Ok(true)
}
