//! Turns one band into loops around a register tile. It chooses the vectorized, the unrolled and the innermost
//! dimension, the cache tiles, and the arrays to pack.

mod packing;
mod tiling;

use itertools::{Itertools, iproduct};

use super::candidate::{Candidate, OuterContext};
use super::group::StatementGroup;
use super::loops::build_serial_loop;
use super::split_reduction::split_reduction;
use super::unroll_and_jam::TileDims;
use crate::base::refusal::Result;
use crate::cost::{AccessGroup, BodySummary, Estimate, LoopLevel, RegisterTile, ScheduleDim, Traffic, table};
use crate::plan::{CostTerm, LocalBuffer, LoopRole, ScheduleNode};

/// The number of vectorized configurations, cheapest first, that are checked against the dependences.
const MAX_VECTOR_ATTEMPTS: usize = 12;
/// More bodies than this do not benefit from sharing a register tile, and the attempt costs compile time.
const MAX_FUSED_BODIES: usize = 12;
/// A later, more complex cache tiling replaces an earlier one only if its cost is below this fraction of that one's.
const TILING_COST_RATIO: f64 = 0.98;
/// The shortest contiguous copy or fill that is left to `memcpy`, `memmove` or `memset`.
const MIN_LIBRARY_CALL_BYTES: f64 = 512.0;

/// The bodies of a group, summarized along its outer dimensions and one band.
struct Nest<'n> {
    group: &'n StatementGroup<'n>,
    outer: &'n OuterContext,
    /// The outer dimensions of `group`, then those of the band. An axis is an index into this list.
    dims: Vec<&'n ScheduleDim>,
    band_axes: std::ops::Range<usize>,
    /// The first body contains the hottest statement.
    bodies: Vec<BodySummary>,
}

/// A register tile for a nest, with the loops around it.
struct Configuration {
    /// `tile.inner_axis` is `None` if the band is empty, or if the hottest body has further loops inside the band.
    tile: RegisterTile,
    /// Outermost first.
    levels: Vec<LoopLevel>,
    estimate: Estimate,
}

/// Returns the cheapest legal schedule in which all statements of `group` share the loops over `band`.
pub fn schedule_nest(group: &StatementGroup, band: &[ScheduleDim], outer: &OuterContext) -> Result<Option<Candidate>> {
    let dims: Vec<_> = group.outer_dims.iter().chain(band).collect();
    let mut bodies = group.partition_into_bodies(&dims);
    if bodies.len() > MAX_FUSED_BODIES && !band.is_empty() {
        return Ok(None);
    }
    bodies.sort_by_key(|body| !body.contains(&group.find_hottest()));
    let bodies = bodies.iter().map(|body| BodySummary::new(group.problem, body, &dims, &outer.layouts)).collect();
    let Some(bodies) = bodies else { return Ok(None) };
    let nest = Nest { group, outer, band_axes: group.outer_dims.len()..dims.len(), dims, bodies };
    let ranked =
        nest.list_configurations().sorted_by(|left, right| left.estimate.cycles.total_cmp(&right.estimate.cycles));
    let ranked = ranked.inspect(|Configuration { tile, levels, estimate }| {
        let [cycles, compute_cycles] = [estimate.cycles, estimate.compute_cycles]
            .map(|cycles| (cycles / nest.get_hottest_body().instance_count) as f32);
        tracing::trace!(statements = ?group.statements, cycles, compute_cycles, ?tile, ?levels, "configuration");
    });
    let (vector, scalar): (Vec<_>, Vec<_>) =
        ranked.enumerate().partition(|(_, configuration)| configuration.tile.vector.is_some());
    // Dependences often prevent all vectorization, so the limit on attempts does not apply to scalar configurations.
    for (_, configuration) in
        vector.into_iter().take(MAX_VECTOR_ATTEMPTS).merge_by(scalar, |left, right| left.0 < right.0)
    {
        if let Some(candidate) = nest.build_candidate(nest.prefer_library_call(configuration))? {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

impl Nest<'_> {
    fn get_hottest_body(&self) -> &BodySummary {
        &self.bodies[0]
    }

    /// Returns true if `body` has loops that `self.dims` do not schedule.
    fn has_inner_loops(&self, body: &BodySummary) -> bool {
        body.axes.len() > self.dims.len()
    }

    /// Returns `tile` without the axes that `body` lacks, and with the innermost loop that `body` has.
    fn project_tile(&self, body: &BodySummary, tile: &RegisterTile) -> RegisterTile {
        let has_axis = |&(axis, _): &(usize, i64)| body.axes[axis].is_some();
        let inner_axis = if self.has_inner_loops(body) { Some(body.axes.len() - 1) } else { tile.inner_axis };
        RegisterTile {
            unroll: tile.unroll.filter(has_axis),
            vector: tile.vector.filter(has_axis),
            inner_axis: inner_axis.filter(|&axis| body.axes[axis].is_some()),
        }
    }

    /// Returns the size of the innermost tile along `axis` that encloses this nest.
    fn find_outer_tile_size(&self, axis: usize) -> Option<i64> {
        let (hottest, dim) = (self.group.find_hottest(), self.dims.get(axis)?);
        let tile_loop =
            self.outer.loops.iter().rfind(|(outer, stride)| *stride > 1 && outer[&hottest] == dim[&hottest]);
        tile_loop.map(|(_, stride)| *stride)
    }

    /// Returns the nominal extent of `axis` in `body`, within one iteration of the outer loops.
    fn get_local_extent(&self, body: &BodySummary, axis: usize) -> f64 {
        self.find_outer_tile_size(axis).map_or(f64::MAX, |size| size as f64).min(body.get_nominal_extent(axis))
    }

    /// Returns the cheapest register tile sizes and cache tiling for each choice of vector, unroll and innermost axis.
    fn list_configurations(&self) -> impl Iterator<Item = Configuration> {
        let body = self.get_hottest_body();
        let is_block_loop = move |axis: usize| {
            let analyses = self.group.problem.analyses;
            body.axes[axis].as_ref().is_some_and(|axis| analyses.is_block_loop(body.statements[0], axis.iterator))
        };
        let is_parallel = move |axis: usize| {
            body.get_recurrence_latency(axis) == 0.0 && body.list_written_groups().all(|group| group.varies_along(axis))
        };
        let unroll_axes = self.band_axes.clone().filter(move |&axis| !is_block_loop(axis)).map(Some).chain([None]);
        let vector_axes = unroll_axes.clone().filter(move |axis| axis.is_none_or(is_parallel));
        let inner_axes = match self.has_inner_loops(body) || self.band_axes.is_empty() {
            true => vec![None],
            false => self.band_axes.clone().map(Some).collect(),
        };
        // The innermost loop is unrolled only around vectors, where that allows an in-register transpose.
        let choices = iproduct!(vector_axes, unroll_axes, inner_axes).filter(|&(vector, unroll, inner)| {
            unroll.is_none() || unroll != vector && (unroll != inner || vector.is_some())
        });
        choices.filter_map(|(vector_axis, unroll_axis, inner_axis)| {
            let tile = self.choose_register_tile(vector_axis, unroll_axis, inner_axis)?;
            let configurations = self.list_cache_tilings(&tile).into_iter().map(|cache_levels| {
                let levels = [cache_levels, self.order_point_loops(&tile)].concat();
                Configuration { estimate: self.estimate_cost(&tile, &levels), tile, levels }
            });
            configurations.reduce(|best, next| {
                if next.estimate.cycles < TILING_COST_RATIO * best.estimate.cycles { next } else { best }
            })
        })
    }

    /// Returns false if the innermost loop contains a body that executes in only one lane of one tile, such as a scalar
    /// recurrence whose privatized results the lanes read. All other tiles then lack it, and execute as partial tiles.
    fn has_full_tiles(&self, tile: &RegisterTile) -> bool {
        let (Some(vector_axis), Some(inner_axis)) = (tile.get_vector_axis(), tile.inner_axis) else { return true };
        !self.bodies.iter().any(|body| {
            let is_in_one_tile = self.dims[vector_axis][&body.statements[0]].depth() == 0;
            is_in_one_tile && body.axes[inner_axis].is_some() && !self.has_inner_loops(body)
        })
    }

    /// Returns the total cost of all bodies in `tile`, inside the outer loops and `levels`.
    fn estimate_cost(&self, tile: &RegisterTile, levels: &[LoopLevel]) -> Estimate {
        let (problem, hottest) = (self.group.problem, self.group.find_hottest());
        let outer_levels = self.outer.loops.iter().filter_map(|(outer, stride)| {
            Some(LoopLevel {
                axis: self.dims.iter().position(|dim| dim[&hottest] == outer[&hottest])?,
                stride: *stride,
            })
        });
        let has_full_tiles = self.has_full_tiles(tile);
        let estimates = self.bodies.iter().map(|body| {
            let tile = self.project_tile(body, tile);
            let inner_levels = (self.dims.len()..body.axes.len()).map(|axis| LoopLevel { axis, stride: 1 });
            let levels = outer_levels.clone().chain(levels.iter().copied()).chain(inner_levels).collect_vec();
            let traffic = Traffic::new(body, &tile, &levels, &self.outer.cached_arrays);
            let mut estimate = Estimate::new(problem, body, &tile, &self.choose_packs(body, &tile), &traffic);
            let domain = &problem.domains[body.statements[0]];
            let build_instance_term =
                |cycles: f64| CostTerm { cycles: cycles * domain.density, factors: domain.list_symbolic_extents() };
            if !has_full_tiles && let Some(cycles) = tile.estimate_scalarized_cycles(body) {
                estimate.cycles += cycles * domain.instance_count;
                estimate.compute_cycles += cycles * domain.instance_count;
                estimate.terms.push(build_instance_term(cycles));
            }
            if problem.is_cold(body.statements[0]) {
                let memory_cycles = estimate.cycles - estimate.compute_cycles;
                estimate
                    .terms
                    .push(build_instance_term(table::EXTRA_PASS_FACTOR * memory_cycles / domain.instance_count));
            }
            estimate
        });
        estimates.sum()
    }

    /// If the nest only copies or fills long contiguous ranges, replaces the loops of `configuration` by scalar loops,
    /// whose innermost one the code generator turns into a library call.
    fn prefer_library_call(&self, configuration: Configuration) -> Configuration {
        let (problem, body) = (self.group.problem, self.get_hottest_body());
        let [statement] = self.group.statements[..] else { return configuration };
        let bulk_operation = problem.analyses.statements[statement].as_bulk_operation();
        if !bulk_operation.is_some_and(|operation| operation.is_callable(problem.target)) || self.has_inner_loops(body)
        {
            return configuration;
        }
        let is_long_range = |&axis: &usize| {
            let is_ascending = |group: &AccessGroup| {
                group.inner_stride.is_some()
                    && group.is_contiguous(axis)
                    && group.slopes.iter().all(|slopes| slopes[axis] >= 0)
            };
            body.access_groups.iter().all(is_ascending)
                && self.find_outer_tile_size(axis).is_none()
                && body.get_nominal_extent(axis) * body.element.bytes() as f64 >= MIN_LIBRARY_CALL_BYTES
        };
        let Some(axis) = self.band_axes.clone().find(is_long_range) else { return configuration };
        let tile = RegisterTile { unroll: None, vector: None, inner_axis: Some(axis) };
        Configuration { levels: self.order_point_loops(&tile), tile, ..configuration }
    }

    /// Builds the schedule tree of a configuration. Returns `None` if dependences make its register tile illegal.
    fn build_candidate(&self, Configuration { tile, levels, estimate }: Configuration) -> Result<Option<Candidate>> {
        let serial_dims = self.band_axes.clone().filter(|&axis| tile.get_size(axis) == 1).map(|axis| self.dims[axis]);
        let [unroll, vector] = [tile.unroll, tile.vector].map(|dim| dim.map(|(axis, size)| (self.dims[axis], size)));
        let (tile_dims, group) = (TileDims { unroll, vector }, self.group.equate_outer_dims(serial_dims)?);
        let body = tile_dims
            .schedule_tile(&group)?
            .map_or_else(|| split_reduction(tile_dims, &group), |node| Ok(Some(node)))?;
        let Some(mut root) = body else { return Ok(None) };
        let (inner_buffers, outer_buffers) = self.build_pack_buffers(&tile);
        let wrap_in_buffers = |buffers: &[LocalBuffer], body| {
            buffers.iter().cloned().fold(body, |body, buffer| ScheduleNode::Buffer(buffer, Box::new(body)))
        };
        for &LoopLevel { axis, stride } in levels.iter().rev() {
            let role = match stride {
                1 => LoopRole::Point,
                size if size == tile.get_size(axis) => LoopRole::RegisterTile(size),
                size => LoopRole::CacheTile(size),
            };
            root = if tile.vector == Some((axis, stride)) {
                wrap_in_buffers(
                    &outer_buffers,
                    build_serial_loop(self.dims[axis], role, wrap_in_buffers(&inner_buffers, root)),
                )
            } else {
                build_serial_loop(self.dims[axis], role, root)
            };
        }
        Ok(Some(Candidate {
            root,
            estimate,
            layouts: self.choose_layouts(&tile),
            is_vectorized: tile.vector.is_some(),
        }))
    }
}
