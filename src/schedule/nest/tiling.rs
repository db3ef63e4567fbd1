//! Chooses the sizes of a register tile, the order of the loops around it, and the candidate cache tiles.

use itertools::{Itertools, iproduct};

use super::Nest;
use super::packing::list_vector_operands;
use crate::cost::{AccessGroup, BodySummary, LoopLevel, RegisterTile};

/// The candidate numbers of vector registers along the vector axis.
const VECTOR_COUNTS: [i64; 4] = [1, 2, 3, 4];
/// The candidate unroll factors of an outer loop.
const OUTER_UNROLL_FACTORS: &[i64] = &[2, 3, 4, 6, 8, 12];
/// The candidate unroll factors of the innermost loop. An in-register transpose needs a power of two.
const INNER_UNROLL_FACTORS: &[i64] = &[2, 4, 8, 16];
/// The limit on the operations in an unrolled register tile, for the sake of compile time and the instruction cache.
const MAX_UNROLLED_OPERATIONS: usize = 600;
/// The corresponding limit for a cold nest, unless the unrolled loop is its innermost loop.
const MAX_COLD_UNROLLED_OPERATIONS: usize = 24;
/// The longest innermost loop that is assumed when register tiles are compared, since cache tiles will shorten it.
const MAX_ASSUMED_TRIP_COUNT: f64 = 256.0;
/// A larger register tile replaces a smaller one only if its cost is below this fraction of that one's.
const REGISTER_TILE_COST_RATIO: f64 = 0.985;
/// A loop with a constant extent is tiled only if the extent exceeds this multiple of the tile size.
const MIN_EXTENT_TO_TILE_RATIO: f64 = 1.3;
/// The candidate side lengths of the cache tiles around a register tile that does not accumulate.
const SQUARE_TILE_SIZES: [i64; 2] = [64, 256];

/// The position of a loop inside the cache tiles, from outermost to innermost.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum LoopPosition {
    Outermost,
    /// The loop over register tiles along the vector axis.
    VectorTiles,
    /// A parallel loop in which the vector operands are invariant, so that it reuses them.
    OperandReuse,
    /// The loop over register tiles along the unrolled axis.
    UnrolledTiles,
    /// A loop in which all written elements are invariant.
    Reduction,
    Innermost,
}

impl Nest<'_> {
    /// Returns the register tile on the given axes whose sizes minimize the compute cycles of the hottest body.
    pub(super) fn choose_register_tile(
        &self,
        vector_axis: Option<usize>,
        unroll_axis: Option<usize>,
        inner_axis: Option<usize>,
    ) -> Option<RegisterTile> {
        let (body, problem) = (self.get_hottest_body(), self.group.problem);
        let native_lanes = (problem.target.vector_bytes / body.element.bytes()).max(1);
        let unrolls_inner_loop = unroll_axis == inner_axis;
        let vector_dims = vector_axis
            .map_or(vec![None], |axis| VECTOR_COUNTS.map(|count| Some((axis, count * native_lanes))).to_vec());
        let factors = if unrolls_inner_loop { INNER_UNROLL_FACTORS } else { OUTER_UNROLL_FACTORS };
        let unroll_dims =
            unroll_axis.map_or(vec![None], |axis| factors.iter().map(|&factor| Some((axis, factor))).collect());
        let operation_count: usize = self.bodies.iter().map(BodySummary::count_operations).sum();
        let max_operations = match problem.is_cold(self.group.find_hottest()) && !unrolls_inner_loop {
            true => MAX_COLD_UNROLLED_OPERATIONS,
            false => MAX_UNROLLED_OPERATIONS,
        };
        let is_feasible = |tile: &RegisterTile| {
            let replication =
                tile.unroll.map_or(1, |(_, factor)| factor) * tile.vector.map_or(1, |(_, lanes)| lanes / native_lanes);
            let divides_outer_tile = |(axis, size): (usize, i64)| {
                self.find_outer_tile_size(axis).is_none_or(|outer_size| {
                    outer_size % size == 0 || replication == 1 && problem.options.tile.is_some()
                })
            };
            let can_transpose = !unrolls_inner_loop || tile.unroll.is_none_or(|(_, factor)| factor <= native_lanes);
            (replication == 1 || replication as usize * operation_count <= max_operations)
                && can_transpose
                && tile.list_dims().all(divides_outer_tile)
        };
        let tiles =
            iproduct!(vector_dims, unroll_dims).map(|(vector, unroll)| RegisterTile { unroll, vector, inner_axis });
        let costs = tiles.filter(is_feasible).map(|tile| {
            let projected = self.project_tile(body, &tile);
            let trip_count = projected.inner_axis.map_or(1.0, |axis| {
                let size = projected.get_size(axis) as f64;
                self.get_local_extent(body, axis).min(MAX_ASSUMED_TRIP_COUNT * size) / size
            });
            let packs = self.choose_packs(body, &projected);
            (projected.estimate_cycles_per_instance(body, &packs, trip_count, problem.target), tile)
        });
        costs
            .reduce(|best, next| if next.0 < REGISTER_TILE_COST_RATIO * best.0 { next } else { best })
            .map(|(_, tile)| tile)
    }

    /// Returns the loops over the band inside one cache tile, outermost first.
    pub(super) fn order_point_loops(&self, tile: &RegisterTile) -> Vec<LoopLevel> {
        let body = self.get_hottest_body();
        let projected = self.project_tile(body, tile);
        let get_position = |&axis: &usize| match Some(axis) {
            axis if axis == tile.inner_axis => LoopPosition::Innermost,
            axis if axis == tile.get_unroll_axis() => LoopPosition::UnrolledTiles,
            axis if axis == tile.get_vector_axis() => LoopPosition::VectorTiles,
            _ if !projected.is_accumulating() => LoopPosition::Outermost,
            _ if body.list_written_groups().all(|group| !group.varies_along(axis)) => LoopPosition::Reduction,
            _ if tile.vector.is_some()
                && list_vector_operands(body, projected).all(|group| !group.varies_along(axis)) =>
            {
                LoopPosition::OperandReuse
            }
            _ => LoopPosition::Outermost,
        };
        let axes = self.band_axes.clone().sorted_by_key(get_position);
        axes.map(|axis| LoopLevel { axis, stride: tile.get_size(axis) }).collect()
    }

    /// Returns the alternative lists of cache tile loops around `tile`, simplest first.
    pub(super) fn list_cache_tilings(&self, tile: &RegisterTile) -> Vec<Vec<LoopLevel>> {
        let body = self.get_hottest_body();
        let projected = self.project_tile(body, tile);
        let inner_axis = projected.inner_axis;
        let build_tiling = |sizes: [(Option<usize>, i64); 2]| {
            sizes.into_iter().filter_map(|(axis, size)| self.build_cache_level(tile, axis?, size)).collect_vec()
        };
        let mut tilings = if projected.is_accumulating() {
            let (inner_size, unroll_size) = self.choose_panel_sizes(tile.get_unroll_axis(), projected);
            let tiling = build_tiling([(inner_axis, inner_size), (tile.get_unroll_axis(), unroll_size)]);
            // Only a cache tile bounds the size of a packed buffer.
            if self.choose_packs(body, &projected).is_empty() { vec![Vec::new(), tiling] } else { vec![tiling] }
        } else {
            let outer_axis = tile.list_dims().map(|(axis, _)| axis).find(|&axis| Some(axis) != inner_axis);
            let squares = SQUARE_TILE_SIZES.map(|size| build_tiling([(outer_axis, size), (inner_axis, size)]));
            std::iter::once(Vec::new()).chain(squares).collect()
        };
        if self.group.problem.options.tile.is_some() {
            tilings.drain(..tilings.len() - 1);
        }
        tilings
    }

    /// Returns the cache tile sizes along the innermost axis and `unroll_axis` for the accumulating tile `projected`.
    /// One panel of the vector operands fills 1/12 of L2, and the operands that vary along both axes fill 9/16 of it.
    fn choose_panel_sizes(&self, unroll_axis: Option<usize>, projected: RegisterTile) -> (i64, i64) {
        let (body, problem) = (self.get_hottest_body(), self.group.problem);
        let lane_count = projected.vector.map_or(1, |(_, lane_count)| lane_count);
        let vector_bytes: i64 =
            list_vector_operands(body, projected).map(|group| group.element_bytes * lane_count).sum();
        let inner_size = (problem.target.l2_bytes / 12 / vector_bytes.max(1)).clamp(64, 384) / 32 * 32;
        let varies_along_both = |group: &&AccessGroup| {
            [unroll_axis, projected.inner_axis].iter().all(|axis| axis.is_some_and(|axis| group.varies_along(axis)))
        };
        let operands = body.access_groups.iter().filter(varies_along_both);
        let bytes_per_copy = operands.map(|group| group.element_bytes * inner_size).sum::<i64>().max(1);
        // Threads divide the tiles among them, so they need more and smaller ones.
        let max_unroll_size = if problem.options.threads { 128 } else { 384 };
        (inner_size, (problem.target.l2_bytes * 9 / 16 / bytes_per_copy).clamp(48, max_unroll_size))
    }

    /// Returns a cache tile loop over `axis`, with `size` rounded down to a multiple of the size of `tile`.
    /// Returns `None` if `axis` is outside the band, is already tiled, or is too short to need tiling.
    fn build_cache_level(&self, tile: &RegisterTile, axis: usize, size: i64) -> Option<LoopLevel> {
        if !self.band_axes.contains(&axis) || self.find_outer_tile_size(axis).is_some() {
            return None;
        }
        let (extent, register_size) = (&self.get_hottest_body().axes[axis].as_ref()?.extent, tile.get_size(axis));
        let stride = (self.group.problem.options.tile.unwrap_or(size) / register_size).max(1) * register_size;
        let is_long = !extent.is_constant || extent.nominal > MIN_EXTENT_TO_TILE_RATIO * stride as f64;
        (stride > register_size && is_long).then_some(LoopLevel { axis, stride })
    }
}
