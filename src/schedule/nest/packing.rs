//! Chooses the operands of a register tile that are packed into dense buffers, and the layouts of its temporaries.

use itertools::Itertools;

use super::Nest;
use crate::cost::{AccessGroup, BodySummary, Layouts, Packs, RegisterTile};
use crate::plan::{BufferKind, LocalBuffer};

/// An operand is packed only if each packed element is read at least this many times.
const MIN_REUSE_COUNT: f64 = 3.0;
/// The cap on the estimated reuse count, since cache tiles will limit the actual one.
const MAX_REUSE_COUNT: f64 = 32.0;
/// A body gets packed buffers only if it has more than this fraction of the instances of the hottest body.
const MIN_PACKED_INSTANCE_FRACTION: f64 = 0.2;

/// Returns the access groups of `body` that vary along both the vector axis and the innermost axis of `tile`.
pub(super) fn list_vector_operands(body: &BodySummary, tile: RegisterTile) -> impl Iterator<Item = &AccessGroup> {
    let axes = [tile.get_vector_axis(), tile.inner_axis];
    body.access_groups
        .iter()
        .filter(move |group| axes.iter().all(|axis| axis.is_some_and(|axis| group.varies_along(axis))))
}

impl Nest<'_> {
    /// Returns the strided operands of `body` in an accumulating `tile` that are reused often enough to be packed.
    pub(super) fn choose_packs(&self, body: &BodySummary, tile: &RegisterTile) -> Packs {
        if !tile.is_accumulating() || !self.group.problem.target.has_scratch_memory {
            return Packs::new();
        }
        let packs = body.access_groups.iter().enumerate().filter_map(|(index, group)| {
            let reuse_count = self.estimate_pack_reuse(body, tile, group)?;
            (reuse_count >= MIN_REUSE_COUNT).then_some((index, reuse_count.min(MAX_REUSE_COUNT)))
        });
        packs.collect()
    }

    /// Returns how often each element of a packed buffer for `group` would be read.
    /// Returns `None` if `group` cannot be packed, or is already dense in the order in which `tile` reads it.
    fn estimate_pack_reuse(&self, body: &BodySummary, tile: &RegisterTile, group: &AccessGroup) -> Option<f64> {
        let ((vector_axis, lane_count), inner_axis) = (tile.vector?, tile.inner_axis?);
        let mut written_groups = self.bodies.iter().flat_map(BodySummary::list_written_groups);
        let is_updated = written_groups.any(|other| (other.array, &other.slopes) == (group.array, &group.slopes));
        if group.is_temporary || group.is_irregular || is_updated || !group.varies_along(inner_axis) {
            return None;
        }
        let count_reuses = |axis: usize| {
            if group.varies_along(axis) { 1.0 } else { self.get_local_extent(body, axis) / tile.get_size(axis) as f64 }
        };
        if !group.varies_along(vector_axis) {
            let is_packable = group.has_large_stride(inner_axis)
                && group.is_contiguous(tile.get_unroll_axis()?)
                && self.band_axes.contains(&inner_axis);
            return is_packable.then(|| count_reuses(vector_axis));
        }
        let is_strided = group.has_large_stride(inner_axis) || !group.is_contiguous(vector_axis);
        let lane_subscript = group.find_unit_subscript(vector_axis).filter(|_| is_strided)?;
        // In a sliding window, consecutive innermost iterations read overlapping vectors.
        let is_sliding = group.find_unit_subscript(inner_axis) == Some(lane_subscript);
        let window_reuses = if is_sliding { lane_count as f64 / 2.0 } else { 1.0 };
        let is_inside_buffer = |&axis: &usize| {
            tile.get_size(axis) > 1 || list_vector_operands(body, *tile).all(|operand| !operand.varies_along(axis))
        };
        let other_axes = self.band_axes.clone().filter(|&axis| axis != inner_axis && axis != vector_axis);
        Some(window_reuses * other_axes.filter(is_inside_buffer).map(count_reuses).product::<f64>())
    }

    /// Returns the packed buffers that go inside the loop over vector tiles, and those that go around it.
    pub(super) fn build_pack_buffers(&self, tile: &RegisterTile) -> (Vec<LocalBuffer>, Vec<LocalBuffer>) {
        let (mut inner_buffers, mut outer_buffers) = (Vec::<(&AccessGroup, LocalBuffer)>::new(), Vec::new());
        let min_instances = MIN_PACKED_INSTANCE_FRACTION * self.get_hottest_body().instance_count;
        for body in self.bodies.iter().filter(|body| body.instance_count > min_instances) {
            let projected = self.project_tile(body, tile);
            for (index, _) in self.choose_packs(body, &projected) {
                let group = &body.access_groups[index];
                let [lane_subscript, copy_subscript] = [projected.vector, projected.unroll]
                    .map(|dim| dim.and_then(|(axis, _)| group.find_unit_subscript(axis)));
                let contiguous = lane_subscript.or(copy_subscript);
                let layout =
                    (0..group.slopes.len()).sorted_by_key(|&subscript| Some(subscript) == contiguous).collect();
                let buffers = if lane_subscript.is_some() { &mut inner_buffers } else { &mut outer_buffers };
                match buffers.iter_mut().find(|(other, _)| other.has_same_reads(group)) {
                    Some((_, LocalBuffer { kind: BufferKind::Pack(reads), .. })) => reads.extend(&group.reads),
                    _ => {
                        let kind = BufferKind::Pack(group.reads.clone());
                        buffers.push((group, LocalBuffer { array: group.array, layout, kind }));
                    }
                }
            }
        }
        [inner_buffers, outer_buffers].map(|buffers| buffers.into_iter().map(|(_, buffer)| buffer).collect()).into()
    }

    /// Makes each temporary without a layout contiguous along the vector axis or, in a wavefront, the innermost axis.
    /// The hottest body takes precedence.
    pub(super) fn choose_layouts(&self, tile: &RegisterTile) -> Layouts {
        let Some(vector_axis) = tile.get_vector_axis() else { return Layouts::new() };
        let groups = self.bodies.iter().rev().flat_map(|body| &body.access_groups);
        let layouts = groups.filter(|group| group.inner_stride.is_none()).filter_map(|group| {
            let subscript =
                group.find_unit_subscript(vector_axis).or_else(|| group.find_unit_subscript(tile.inner_axis?))?;
            Some((group.array, subscript))
        });
        layouts.collect()
    }
}
