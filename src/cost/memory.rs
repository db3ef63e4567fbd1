//! Estimates the traffic between the cache levels from the footprint of each loop.

use super::access_group::AccessGroup;
use super::body_summary::BodySummary;
use super::register_tile::{Packs, RegisterTile};
use super::table;
use crate::base::Target;
use crate::scop::ArrayId;

const LINE_BYTES: f64 = table::CACHE_LINE_BYTES as f64;

/// A loop over `axis` in which each iteration covers `stride` values.
#[derive(Clone, Copy, PartialEq)]
pub struct LoopLevel {
    pub axis: usize,
    pub stride: i64,
}

impl std::fmt::Debug for LoopLevel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.axis, self.stride)
    }
}

/// The footprints of one body in each of the loops around it.
pub struct Traffic<'p> {
    body: &'p BodySummary,
    /// The arrays that earlier statements have loaded into L2.
    cached_arrays: &'p [ArrayId],
    /// `extents[scope][axis]` is the number of values of the axis within the `scope` innermost loops.
    /// Scope 0 is one register tile.
    extents: Vec<Vec<f64>>,
    /// The loops, innermost first.
    levels: Vec<LoopLevel>,
}

impl<'p> Traffic<'p> {
    /// `levels` lists the loops around `tile`, outermost first. Loops over axes that `body` lacks are ignored.
    pub fn new(body: &'p BodySummary, tile: &RegisterTile, levels: &[LoopLevel], cached_arrays: &'p [ArrayId]) -> Self {
        let has_axis = |level: &LoopLevel| matches!(body.axes.get(level.axis), Some(Some(_)));
        let levels: Vec<_> = levels.iter().rev().copied().filter(has_axis).collect();
        let get_tile_extent = |axis| (tile.get_size(axis) as f64).min(body.get_nominal_extent(axis));
        let mut extents: Vec<Vec<f64>> = vec![(0..body.axes.len()).map(get_tile_extent).collect()];
        for (scope, level) in levels.iter().enumerate() {
            let tile_loop = levels[scope + 1..].iter().find(|outer| outer.axis == level.axis);
            let tile_size = tile_loop.map_or(f64::MAX, |outer| outer.stride as f64);
            let mut loop_extents = extents[scope].clone();
            loop_extents[level.axis] = tile_size.min(body.get_nominal_extent(level.axis));
            extents.push(loop_extents);
        }
        Self { body, cached_arrays, extents, levels }
    }

    pub(super) fn get_inner_trip_count(&self) -> f64 {
        self.levels.first().map_or(1.0, |level| self.extents[1][level.axis] / self.extents[0][level.axis])
    }

    /// Returns the cycles per instance for transfers into L1 and into L2.
    pub(super) fn estimate_cycles_per_instance(&self, packs: &Packs, target: &Target) -> f64 {
        let (l1_scope, l2_scope) = (self.find_reuse_scope(target.l1_bytes), self.find_reuse_scope(target.l2_bytes));
        let count_misses = |group, scope: usize| {
            count_lines(group, &self.extents[scope]) / self.extents[scope].iter().product::<f64>()
        };
        let cycles = self.body.access_groups.iter().enumerate().map(|(index, group)| {
            let is_packed = packs.iter().any(|(packed, _)| *packed == index);
            let penalty = if group.is_temporary { 1.0 } else { self.compute_prefetch_penalty(group, l1_scope) };
            let from_l2 =
                count_misses(group, l1_scope) * table::L2_LINE_CYCLES * if is_packed { 1.0 } else { penalty.sqrt() };
            let is_in_l2 = group.is_temporary || self.cached_arrays.contains(&group.array);
            let from_memory =
                if is_in_l2 { 0.0 } else { count_misses(group, l2_scope) * table::MEMORY_LINE_CYCLES * penalty };
            (from_l2 + from_memory) * if group.is_written() { table::WRITE_BACK_FACTOR } else { 1.0 }
        });
        cycles.sum()
    }

    /// Returns the innermost scope whose footprint exceeds a cache of `cache_bytes`, or else the outermost scope.
    /// Each line is loaded into that cache once per execution of this scope.
    fn find_reuse_scope(&self, cache_bytes: i64) -> usize {
        let exceeds_cache = |extents: &Vec<f64>| {
            let bytes: f64 = self.body.access_groups.iter().map(|group| count_lines(group, extents) * LINE_BYTES).sum();
            bytes > table::USABLE_CACHE_FRACTION * cache_bytes as f64
        };
        self.extents.iter().position(exceeds_cache).unwrap_or(self.levels.len())
    }

    /// Returns the factor on the cost of a line of `group`, which grows as its contiguous ranges get shorter.
    /// A range extends up to `reuse_scope` only if the hardware prefetcher can track it across iterations.
    fn compute_prefetch_penalty(&self, group: &AccessGroup, reuse_scope: usize) -> f64 {
        let Some(scope) = self.levels.iter().position(|level| group.varies_along(level.axis)) else { return 1.0 };
        let range_count =
            count_lines(group, &self.extents[scope]) / count_contiguous_lines(group, &self.extents[scope]);
        let is_tracked =
            !group.has_large_stride(self.levels[scope].axis) && range_count <= table::PREFETCH_STREAM_COUNT;
        let range_scope = if is_tracked { reuse_scope.max(scope + 1) } else { scope };
        1.0 + table::PREFETCH_STARTUP_LINES / count_contiguous_lines(group, &self.extents[range_scope])
    }
}

/// Returns the number of values that `subscript` of `group` takes in a box with the axis extents `extents`.
fn count_subscript_values(group: &AccessGroup, subscript: usize, extents: &[f64]) -> f64 {
    let list_offsets = || group.read_offsets.iter().chain(&group.write_offsets).map(|offsets| offsets[subscript]);
    let halo = list_offsets().max().unwrap_or(0) - list_offsets().min().unwrap_or(0);
    let spans = group.slopes[subscript].iter().zip(extents).map(|(slope, extent)| slope.abs() as f64 * (extent - 1.0));
    1.0 + (halo as f64).min(list_offsets().count() as f64) + spans.sum::<f64>()
}

/// Returns the innermost subscript of `group` and its absolute stride, if that is at most a cache line.
fn get_dense_stride(group: &AccessGroup) -> Option<(usize, i64)> {
    let (subscript, stride) = group.inner_stride?;
    (subscript < group.slopes.len() && stride.abs() <= table::CACHE_LINE_BYTES).then_some((subscript, stride.abs()))
}

/// Returns the number of consecutive cache lines that `group` accesses along its innermost subscript.
fn count_contiguous_lines(group: &AccessGroup, extents: &[f64]) -> f64 {
    get_dense_stride(group).map_or(1.0, |(subscript, stride)| {
        1.0 + (count_subscript_values(group, subscript, extents) - 1.0) * stride as f64 / LINE_BYTES
    })
}

/// Returns the number of cache lines that `group` accesses in a box with the axis extents `extents`.
fn count_lines(group: &AccessGroup, extents: &[f64]) -> f64 {
    let access_count = (group.read_offsets.len() + group.write_offsets.len()) as f64;
    let instance_count: f64 =
        (0..extents.len()).filter(|&axis| group.varies_along(axis)).map(|axis| extents[axis]).product();
    let count_values = |subscript| count_subscript_values(group, subscript, extents);
    let element_count: f64 = (0..group.slopes.len()).map(count_values).product();
    let line_count = if group.is_temporary || group.inner_stride.is_none() {
        element_count * group.element_bytes as f64 / LINE_BYTES
    } else if let Some((subscript, stride)) = get_dense_stride(group) {
        // The fields of a struct share cache lines, so each is charged in proportion to its size.
        element_count / count_values(subscript) * count_contiguous_lines(group, extents) * group.element_bytes as f64
            / stride.max(group.element_bytes) as f64
    } else {
        element_count
    };
    line_count.min(instance_count * access_count)
}
