//! Expresses the compute cycles of a register tile as a polynomial in the parameters, for the run-time size test.

use itertools::{Itertools, chain};

use super::axes::AxisSet;
use super::body_summary::BodySummary;
use super::extents::DomainSummary;
use super::problem::Problem;
use super::register_tile::{Packs, RegisterTile};
use super::table;
use crate::plan::CostTerm;
use crate::scop::AffineExpr;

/// The cost terms of one body in one register tile, by cause.
pub(super) struct CostPolynomial {
    /// The iterations of the innermost loop.
    iterations: CostTerm,
    /// A negative term: the recurrence latency that overlaps with the previous execution of the innermost loop.
    hidden_latency: Option<CostTerm>,
    /// The fixed cost of each execution of the innermost loop.
    pub loop_entries: Option<CostTerm>,
    /// The instances in scalarized partial tiles.
    pub partial_tiles: Vec<CostTerm>,
    /// One copy of each packed element.
    packing: Vec<CostTerm>,
}

impl CostPolynomial {
    pub fn new(problem: &Problem, body: &BodySummary, tile: &RegisterTile, packs: &Packs) -> Self {
        let builder = TermBuilder { tile, body, domain: &problem.domains[body.statements[0]] };
        let cycles = tile.estimate_loop_cycles(body, packs, problem.target);
        let inner_iterator = tile.inner_axis.and_then(|axis| builder.get_iterator(axis));
        Self {
            iterations: CostTerm {
                cycles: cycles.per_iteration * builder.domain.density,
                factors: builder.count_tiles(),
            },
            hidden_latency: inner_iterator.map(|iterator| builder.build_hidden_latency_term(iterator)),
            loop_entries: inner_iterator.map(|iterator| builder.build_entry_term(iterator, cycles.per_entry)),
            partial_tiles: builder.build_partial_tile_terms(),
            packing: packs.iter().map(|&(group_index, _)| builder.build_packing_term(group_index)).collect(),
        }
    }

    pub fn into_terms(self) -> Vec<CostTerm> {
        chain!([self.iterations], self.hidden_latency, self.loop_entries, self.partial_tiles, self.packing).collect()
    }
}

struct TermBuilder<'t> {
    tile: &'t RegisterTile,
    body: &'t BodySummary,
    domain: &'t DomainSummary,
}

impl TermBuilder<'_> {
    fn get_iterator(&self, axis: usize) -> Option<usize> {
        self.body.axes[axis].as_ref().map(|axis| axis.iterator)
    }

    /// Returns the unrolled and the vectorized iterator, each with its tile size.
    fn list_tiled_iterators(&self) -> impl Iterator<Item = (usize, i64)> {
        self.tile.list_dims().filter_map(|(axis, size)| Some((self.get_iterator(axis)?, size)))
    }

    /// Returns the extent of each iterator, with `transform(extent, tile size)` applied to the tiled ones.
    fn map_tiled_extents(&self, transform: impl Fn(AffineExpr, i64) -> AffineExpr) -> Vec<AffineExpr> {
        let mut extents = self.domain.list_symbolic_extents();
        for (iterator, size) in self.list_tiled_iterators() {
            extents[iterator] = transform(extents[iterator].clone(), size);
        }
        extents
    }

    /// Returns the number of register tiles along each iterator.
    fn count_tiles(&self) -> Vec<AffineExpr> {
        self.map_tiled_extents(AffineExpr::ceiling)
    }

    /// In scalar code, out-of-order execution overlaps the first iterations of the innermost loop with its previous
    /// execution, unless the recurrence continues from that execution.
    fn build_hidden_latency_term(&self, inner_iterator: usize) -> CostTerm {
        let continues_recurrence = self.tile.inner_axis.is_some_and(|axis| {
            let is_reduction = self.body.list_written_groups().any(|group| !group.varies_along(axis));
            is_reduction && axis > 0 && self.body.get_recurrence_latency(axis - 1) > 0.0
        });
        let hidden_cycles = if self.list_tiled_iterators().next().is_none() && !continues_recurrence {
            (self.tile.estimate_latency(self.body) - 1.0).max(0.0)
        } else {
            0.0
        };
        // The mean trip count is 1/2 of the maximum in a triangle, and 1/3 of it in a tetrahedron.
        let max_to_mean_ratio = match self.domain.is_triangular[inner_iterator] {
            true => self.domain.is_triangular.iter().filter(|&&is_triangular| is_triangular).count() as i64,
            false => 1,
        };
        let mut factors = self.count_tiles();
        let window = max_to_mean_ratio * table::OUT_OF_ORDER_ITERATIONS;
        factors[inner_iterator] = factors[inner_iterator].clone().min_with(window.into());
        CostTerm { cycles: -hidden_cycles * self.domain.density, factors }
    }

    /// Charges `entry_cycles` and the masked iterations to each execution of the innermost loop.
    fn build_entry_term(&self, inner_iterator: usize, entry_cycles: f64) -> CostTerm {
        let (is_unrolled, copy_count) = (self.tile.unroll.is_some(), self.tile.count_copies(AxisSet::ALL));
        // While a diagonal bound crosses the tile, half of the copies execute on average, each with a mask.
        let crosses_diagonal = self.domain.is_triangular[inner_iterator] && is_unrolled;
        let crossed = self
            .list_tiled_iterators()
            .filter(|&(iterator, _)| crosses_diagonal && self.domain.is_triangular[iterator]);
        let crossing_iterations = crossed.map(|(_, size)| size).max().unwrap_or(0);
        let diagonal_cycles = table::MASKED_COPY_CYCLES * crossing_iterations as f64 * copy_count / 2.0;
        // An innermost loop along the vector axis ends with a masked remainder tile.
        let has_masked_remainder = is_unrolled && self.tile.get_vector_axis() == self.tile.inner_axis;
        let copy_cycles = table::MASKED_COPY_CYCLES + self.body.count_operations() as f64;
        let masked_cycles = diagonal_cycles + if has_masked_remainder { copy_cycles * copy_count } else { 0.0 };
        let mut factors = self.count_tiles();
        factors.remove(inner_iterator);
        CostTerm { cycles: entry_cycles + masked_cycles, factors }
    }

    /// Charges the scalarized cost to all instances, and subtracts it for those in full tiles.
    fn build_partial_tile_terms(&self) -> Vec<CostTerm> {
        let Some(cycles) = self.tile.estimate_scalarized_cycles(self.body) else { return Vec::new() };
        let cycles = cycles * self.domain.density;
        vec![
            CostTerm { cycles, factors: self.domain.list_symbolic_extents() },
            CostTerm { cycles: -cycles, factors: self.map_tiled_extents(|extent, size| extent.floor(size) * size) },
        ]
    }

    fn build_packing_term(&self, group_index: usize) -> CostTerm {
        let (group, tile_counts) = (&self.body.access_groups[group_index], self.count_tiles());
        let axes = (0..self.body.axes.len()).filter(|&axis| group.varies_along(axis));
        let iterators = axes.filter_map(|axis| self.get_iterator(axis)).unique();
        let lane_count = self.tile.count_lanes(group.varying_axes) as f64;
        let copy_cycles = table::FIRST_PACK_VECTOR_CYCLES + table::PACK_LANE_CYCLES * lane_count;
        CostTerm {
            cycles: self.tile.count_copies(group.varying_axes) * copy_cycles,
            factors: iterators.map(|iterator| tile_counts[iterator].clone()).collect(),
        }
    }
}
