//! Estimates the cycles of a register tile from throughput, recurrence latency and spills, with all data in L1.

use super::access_group::AccessGroup;
use super::axes::AxisSet;
use super::body_summary::{BodySummary, Operation};
use super::linear::Vector;
use super::register_tile::{Packs, RegisterTile};
use super::table;
use crate::base::Target;

/// The cycles of the innermost loop around a register tile.
pub(super) struct LoopCycles {
    pub per_iteration: f64,
    /// The loop overhead, and the operations that are hoisted or sunk out of the loop.
    pub per_entry: f64,
}

impl RegisterTile {
    /// Returns the cycles per instance of `body` if the innermost loop has `trip_count` iterations.
    pub fn estimate_cycles_per_instance(
        &self,
        body: &BodySummary,
        packs: &Packs,
        trip_count: f64,
        target: &Target,
    ) -> f64 {
        let LoopCycles { per_iteration, per_entry } = self.estimate_loop_cycles(body, packs, target);
        let get_remainder_fraction = |(axis, size): (usize, i64)| {
            let (extent, size) = (&body.axes[axis].as_ref()?.extent, size as f64);
            Some(if extent.is_constant {
                extent.nominal % size / extent.nominal
            } else {
                // The mean remainder is half a tile.
                size / 2.0 / extent.nominal.max(table::MIN_UNKNOWN_EXTENT)
            })
        };
        let partial_fraction: f64 = self.list_dims().filter_map(get_remainder_fraction).sum();
        let partial_cycles = self.estimate_scalarized_cycles(body).unwrap_or(0.0) * partial_fraction.min(1.0);
        let instances_per_tile: f64 = self.list_dims().map(|(_, size)| size as f64).product();
        (per_iteration + per_entry / trip_count.max(1.0)) / instances_per_tile * self.compute_padding_factor(body)
            + partial_cycles
    }

    /// Returns the cycles per instance in a partial tile, if such a tile is scalarized with nothing hoisted. That is
    /// the case if it has a non-contiguous vector access, and is not a pure accumulation in registers.
    pub fn estimate_scalarized_cycles(&self, body: &BodySummary) -> Option<f64> {
        let axis = self.get_vector_axis()?;
        let list_inner_groups = || body.access_groups.iter().filter(|group| !self.is_hoisted(group.varying_axes));
        let has_inner_store = !self.is_accumulating() || list_inner_groups().any(AccessGroup::is_written);
        let has_strided_access = list_inner_groups()
            .any(|group| group.varies_along(axis) && !group.is_contiguous(axis) && !group.is_interleaved);
        let operation_cycles: f64 =
            body.operations.iter().map(|operation| operation.cost.cycles + table::SCALARIZED_OPERATION_CYCLES).sum();
        (has_inner_store && has_strided_access)
            .then_some(table::SCALARIZED_STATEMENT_CYCLES * body.statements.len() as f64 + operation_cycles)
    }

    /// Returns the number of points that the tiles cover, divided by the number of instances of `body`.
    fn compute_padding_factor(&self, body: &BodySummary) -> f64 {
        let factors = self.list_dims().filter_map(|(axis, size)| {
            let (extent, size) = (&body.axes[axis].as_ref()?.extent, size as f64);
            Some(if extent.is_constant {
                (extent.nominal / size).ceil() * size / extent.nominal
            } else {
                1.0 + size / (table::PADDED_EXTENT_FRACTION * extent.nominal).max(table::MIN_UNKNOWN_EXTENT)
            })
        });
        factors.product()
    }

    pub(super) fn estimate_loop_cycles(&self, body: &BodySummary, packs: &Packs, target: &Target) -> LoopCycles {
        let (mut arithmetic, mut loads, mut stores, mut per_entry) = (0.0, 0.0, 0.0, table::LOOP_ENTRY_CYCLES);
        for &Operation { ty, varying_axes, cost, .. } in &body.operations {
            let instructions_per_copy = match cost.is_scalarized {
                true => self.count_lanes(varying_axes) as f64,
                false => self.count_vectors(varying_axes, ty.bytes().max(body.element.bytes()), target),
            };
            let cycles = self.count_copies(varying_axes) * instructions_per_copy * cost.cycles;
            *if self.is_hoisted(varying_axes) { &mut per_entry } else { &mut arithmetic } += cycles;
        }
        for (index, group) in body.access_groups.iter().enumerate() {
            let reuse_count = packs.iter().find(|(packed, _)| *packed == index).map(|(_, reuse_count)| reuse_count);
            let load_cycles = self.estimate_access_cycles(group, reuse_count.is_some(), target);
            let store_cycles = load_cycles + table::STORE_EXTRA_CYCLES;
            let read_count = self.unroll_offsets(group, &group.read_offsets).len() as f64;
            let write_count = self.unroll_offsets(group, &group.write_offsets).len() as f64;
            if self.is_hoisted(group.varying_axes) && (group.is_temporary || !group.is_irregular) {
                per_entry += (read_count + table::SUNK_STORE_WEIGHT * write_count) * store_cycles;
                continue;
            }
            if group.is_predicated && self.vector.is_some_and(|(axis, _)| !group.varies_along(axis)) {
                loads += table::MASK_TEST_CYCLES * self.count_copies(AxisSet::ALL);
            }
            let shifted_count = self.count_shifted_reads(group, target);
            let vector_count = self.count_vectors(group.varying_axes, group.element_bytes, target);
            arithmetic += shifted_count * table::SHIFT_SHUFFLE_CYCLES * vector_count;
            let pack_cycles =
                table::PACK_VECTOR_CYCLES + table::PACK_LANE_CYCLES * self.count_lanes(group.varying_axes) as f64;
            loads += (read_count - shifted_count) * load_cycles
                + shifted_count * table::LOAD_CYCLES
                + reuse_count.map_or(0.0, |reuse_count| read_count * pack_cycles / reuse_count);
            let is_strided = self.inner_axis.is_some_and(|axis| group.has_large_stride(axis))
                || group.is_temporary && self.is_accumulating();
            stores += write_count * store_cycles * if is_strided { table::STRIDED_STORE_FACTOR } else { 1.0 };
            if group.is_predicated && self.count_lanes(group.varying_axes) > 1 && !target.has_cheap_masks {
                stores += write_count * vector_count * table::MASKED_STORE_CYCLES;
            }
        }
        let spills = self.estimate_spill_cycles(body, target);
        let issue = (arithmetic + loads + stores) / table::ISSUE_PARALLELISM;
        let bounds = [arithmetic, loads + spills, stores, self.estimate_latency(body), issue];
        let bottleneck = bounds.into_iter().fold(1.0, f64::max);
        let per_iteration =
            bottleneck + table::EXPOSED_ACCESS_FRACTION * (loads + stores) + spills + table::LOOP_BRANCH_CYCLES;
        LoopCycles { per_iteration, per_entry }
    }

    /// Returns the cycles to load all lanes of one access of `group` in one copy.
    fn estimate_access_cycles(&self, group: &AccessGroup, is_packed: bool, target: &Target) -> f64 {
        let Some((axis, lane_count)) = self.vector.filter(|&(axis, _)| group.varies_along(axis)) else {
            return table::LOAD_CYCLES;
        };
        let vector_count = self.count_vectors(group.varying_axes, group.element_bytes, target);
        match self.unroll {
            _ if is_packed || group.is_temporary && group.is_contiguous(axis) => table::LOAD_CYCLES * vector_count,
            _ if group.is_contiguous(axis) || group.is_interleaved => {
                let unaligned_cycles = target.vector_bytes as f64 / table::UNALIGNED_BYTES_PER_CYCLE;
                let shuffle_cycles = if group.is_interleaved { table::INTERLEAVE_SHUFFLE_CYCLES } else { 0.0 };
                vector_count * (table::LOAD_CYCLES + unaligned_cycles + shuffle_cycles)
            }
            Some((_, factor)) if self.is_transposed(group) && !group.is_irregular && factor.count_ones() == 1 => {
                table::TRANSPOSE_LOAD_CYCLES * lane_count as f64 / factor as f64
                    + table::TRANSPOSE_STAGE_CYCLES * vector_count * factor.ilog2() as f64
            }
            _ if !group.is_written() => table::GATHER_LANE_CYCLES * lane_count as f64,
            _ if group.is_irregular => table::IRREGULAR_SCATTER_LANE_CYCLES * lane_count as f64,
            _ => table::SCATTER_LANE_CYCLES * lane_count as f64,
        }
    }

    /// Returns the number of vector reads of `group` that a shuffle derives from the read at the preceding element.
    fn count_shifted_reads(&self, group: &AccessGroup, target: &Target) -> f64 {
        let vector_axis = self
            .get_vector_axis()
            .filter(|&axis| group.is_contiguous(axis) && self.unroll.is_some() && target.prefers_shuffles_to_loads());
        let Some(lane_subscript) = vector_axis.and_then(|axis| group.find_unit_subscript(axis)) else { return 0.0 };
        let reads = self.unroll_offsets(group, &group.read_offsets);
        let has_predecessor = |read: &&Vector| {
            reads.iter().any(|other| {
                (0..read.len())
                    .all(|subscript| other[subscript] + i64::from(subscript == lane_subscript) == read[subscript])
            })
        };
        reads.iter().filter(has_predecessor).count() as f64
    }

    /// Returns the lower bound that the recurrences of `body` put on the cycles of one innermost iteration.
    pub(super) fn estimate_latency(&self, body: &BodySummary) -> f64 {
        let Some(inner_axis) = self.inner_axis else { return 0.0 };
        let is_wavefront = self
            .vector
            .is_some_and(|(axis, _)| body.list_written_groups().any(|group| group.find_unit_subscript(axis).is_none()));
        let recurrence = body.get_recurrence_latency(inner_axis);
        let shuffle = if is_wavefront && recurrence > 0.0 { table::WAVEFRONT_SHUFFLE_LATENCY } else { 0.0 };
        let across_iterations = (recurrence + shuffle) * self.get_size(inner_axis) as f64;
        let across_copies = self.unroll.map_or(0.0, |(axis, factor)| {
            body.get_recurrence_latency(axis) * factor as f64 / table::OVERLAPPED_RECURRENCE_COUNT
        });
        across_iterations.max(across_copies)
    }

    /// Returns the cycles per iteration for the values and pointers of `body` that do not fit in registers.
    fn estimate_spill_cycles(&self, body: &BodySummary, target: &Target) -> f64 {
        let count_registers = |axes, bytes| self.count_copies(axes) * self.count_vectors(axes, bytes, target);
        let count_group_registers = |group: &AccessGroup| count_registers(group.varying_axes, group.element_bytes);
        let promoted_groups = body.list_written_groups().filter(|group| self.is_hoisted(group.varying_axes));
        let accumulators: f64 =
            promoted_groups.map(|group| count_group_registers(group) * group.write_offsets.len() as f64).sum();
        // `shared` counts the values that are computed once per iteration and stay live across all copies.
        let (mut invariant, mut shared) = (0.0, 0.0);
        for (index, operation) in body.operations.iter().enumerate() {
            let mut inner_users = body.operations[index..]
                .iter()
                .filter(|user| user.operands.contains(&index) && !self.is_hoisted(user.varying_axes));
            let register_count = count_registers(operation.varying_axes, operation.ty.bytes());
            let copy_count = self.count_copies(operation.varying_axes);
            if operation.access_group.is_some_and(|group| body.access_groups[group].is_written()) {
                continue;
            } else if self.is_hoisted(operation.varying_axes) {
                invariant += inner_users.next().map_or(0.0, |_| register_count);
            } else if inner_users.any(|user| self.count_copies(user.varying_axes) > copy_count) {
                shared += register_count;
            }
        }
        let transposed_groups = body.access_groups.iter().filter(|group| self.is_transposed(group));
        let transposed: f64 = transposed_groups.map(count_group_registers).sum();
        // If each instance executes several operations, the intermediate values of one copy need registers too.
        let is_per_instance = |operation: &&Operation| {
            let axes = operation.varying_axes;
            operation.cost.cycles > 0.0 && self.count_copies(axes) > 1.0 && self.count_lanes(axes) > 1
        };
        let intermediates = match body.operations.iter().filter(is_per_instance).count() {
            0 | 1 => 0.0,
            _ => self.count_vectors(AxisSet::ALL, body.element.bytes(), target) - 1.0,
        };
        let available = (target.vector_registers - table::RESERVED_VECTOR_REGISTERS) as f64 - intermediates;
        let needs_pointer_per_copy = |group: &&AccessGroup| {
            self.unroll.is_some_and(|(axis, _)| group.has_large_stride(axis)) && !self.is_hoisted(group.varying_axes)
        };
        let strided_groups = body.access_groups.iter().filter(needs_pointer_per_copy);
        let pointers: f64 = strided_groups.map(|group| self.count_copies(group.varying_axes)).sum();
        let live = accumulators + shared;
        (live - available).max(0.0) * table::ACCUMULATOR_SPILL_CYCLES
            + (live + transposed - available).clamp(0.0, transposed) * table::VECTOR_RELOAD_CYCLES
            + (live + invariant - available).clamp(0.0, invariant) * table::VECTOR_RELOAD_CYCLES
            + (pointers - table::ADDRESS_REGISTERS).max(0.0) * table::POINTER_RELOAD_CYCLES
    }
}
