//! Chooses, from footprints, the sizes of the cache tiles that enclose several nests.

use itertools::Itertools;

use super::group::StatementGroup;
use crate::cost::linear::build_unit_vector;
use crate::cost::{ScheduleDim, table};
use crate::scop::{Access, AffineExpr, ArrayId, Atom, StatementId};

/// The size of a time tile along its innermost dimension. A quarter of it is still a multiple of the usual lane counts.
const LONG_TILE_SIZE: i64 = 768;
/// The sizes of the two innermost dimensions of a tile that bounds temporaries, in order of preference.
const TEMPORARY_TILE_SIZES: [(i64, i64); 9] =
    [(384, 384), (384, 192), (192, 192), (96, 192), (1, 192), (1, 96), (1, 48), (1, 16), (1, 1)];
/// The largest outer size among [`TEMPORARY_TILE_SIZES`] that leaves enough tiles to distribute over threads.
const MAX_PARALLEL_TILE_SIZE: i64 = 96;
/// The temporaries of a tile whose inner size exceeds this must fit in half of L2.
const MAX_SMALL_TILE_SIZE: i64 = 96;
/// The limit on the temporaries of a smaller tile, at the nominal size. It exceeds some L2 caches, but not L3.
const MAX_TEMPORARY_BYTES: f64 = 1.3e6;

/// Returns the number of elements that `access` of statement `id` covers in a tile over `dims` with `sizes`.
fn count_elements(
    group: &StatementGroup,
    id: StatementId,
    access: &Access,
    dims: &[ScheduleDim],
    sizes: &[i64],
) -> f64 {
    let (problem, depth) = (group.problem, group.problem.get_depth(id));
    let (mut basis, subscripts) = (group.get_scheduled_basis(id, []), access.affine_subscripts().unwrap_or_default());
    let mut element_count = 1.0;
    for iterator in (0..depth).filter(|&iterator| subscripts.iter().any(|subscript| subscript.uses_iterator(iterator)))
    {
        if basis.insert(build_unit_vector(iterator, depth)).is_some() {
            let tiled_dim = dims.iter().zip(sizes).find(|(dim, _)| dim[&id].depth() == iterator + 1);
            let tile_size = tiled_dim.map_or(f64::MAX, |(_, &size)| size as f64);
            element_count *= problem.domains[id].extents[iterator].nominal.min(tile_size);
        }
    }
    element_count
}

/// Returns the bytes that a tile over `dims` with `sizes` accesses in the arrays that satisfy `is_included`.
fn compute_footprint(
    group: &StatementGroup,
    dims: &[ScheduleDim],
    sizes: &[i64],
    is_included: impl Fn(ArrayId) -> bool,
) -> f64 {
    let analyses = group.problem.analyses;
    let accesses =
        group.statements.iter().flat_map(|&id| analyses.statements[id].accesses().map(move |access| (id, access)));
    let footprints = accesses.filter(|(_, access)| is_included(access.array)).map(|(id, access)| {
        let element_bytes = analyses.arrays[access.array].element.bytes() as f64;
        (access.array, (count_elements(group, id, access, dims, sizes) * element_bytes) as i64)
    });
    footprints.into_grouping_map().max().values().sum::<i64>() as f64
}

/// Returns the value of the option `tile` if it is set and `size` exceeds 1, and otherwise `size`.
fn apply_tile_option(group: &StatementGroup, size: i64) -> i64 {
    group.problem.options.tile.filter(|_| size > 1).unwrap_or(size)
}

/// Returns a size for each of `dims` at which the temporaries of `group` roughly fit in L2. Only the two innermost
/// dimensions are tiled; the others get size 1. Returns `None` if the temporaries are too large at every size.
pub fn choose_for_temporaries(group: &StatementGroup, dims: &[ScheduleDim]) -> Option<Vec<i64>> {
    let (problem, hottest) = (group.problem, group.find_hottest());
    let is_temporary = |array| problem.analyses.arrays[array].is_temporary();
    let list_sizes =
        |(outer, inner): (i64, i64)| (0..dims.len()).rev().map(move |from_last| [inner, outer, 1][from_last.min(2)]);
    // A temporary that holds a matrix row grows with the side length of the output, which may exceed the nominal one.
    let output_elements =
        count_elements(group, hottest, problem.analyses.statements[hottest].primary_write(), &[], &[]);
    let max_bytes = MAX_TEMPORARY_BYTES * (output_elements / table::NOMINAL_ELEMENT_COUNT).sqrt().max(1.0);
    let is_feasible = |&(outer, inner): &(i64, i64)| {
        let capacity = if inner > MAX_SMALL_TILE_SIZE { problem.target.l2_bytes as f64 / 2.0 } else { max_bytes };
        (outer <= MAX_PARALLEL_TILE_SIZE || !problem.options.threads)
            && compute_footprint(group, dims, &list_sizes((outer, inner)).collect_vec(), is_temporary) <= capacity
    };
    let sizes = TEMPORARY_TILE_SIZES.into_iter().find(is_feasible)?;
    Some(list_sizes(sizes).map(|size| apply_tile_option(group, size)).collect())
}

/// Returns a tile size for `dim`: 16 if the footprint is then at most L2 divided by `l2_divisor`, and otherwise 8.
/// The divisor leaves a margin for arrays that are larger than the nominal size.
pub fn choose_for_reuse(group: &StatementGroup, dim: &ScheduleDim, l2_divisor: i64) -> i64 {
    let footprint = compute_footprint(group, std::slice::from_ref(dim), &[16], |_| true);
    apply_tile_option(group, if footprint <= (group.problem.target.l2_bytes / l2_divisor) as f64 { 16 } else { 8 })
}

/// Returns the tiled dimensions, outermost first, and their sizes for a skewed `band` whose first dimension is time.
///
/// A tile is long along the last dimension, for vectorization, and short along the second. With three or more spatial
/// dimensions the tile loop of the second is moved innermost, so that each tile finds its halo in cache.
pub fn choose_for_skewed_band(group: &StatementGroup, band: &[ScheduleDim]) -> (Vec<ScheduleDim>, Vec<i64>) {
    let target = group.problem.target;
    let (mut sizes, capacity) = match band.len() {
        0..=2 => (vec![64, 4 * LONG_TILE_SIZE], target.l1_bytes),
        // Threads synchronize between tiles, so their tiles are larger.
        3 if group.problem.options.threads => (vec![24, 48, LONG_TILE_SIZE / 2], target.l2_bytes),
        3 => (vec![32, 4, LONG_TILE_SIZE], target.l1_bytes * 2 / 3),
        dim_count => ([vec![8], vec![4; dim_count - 3], vec![32, LONG_TILE_SIZE]].concat(), target.l2_bytes / 2),
    };
    let last = sizes.len() - 1;
    while sizes[last] > LONG_TILE_SIZE / 4 && compute_footprint(group, band, &sizes, |_| true) > capacity as f64 {
        sizes[last] /= 2;
    }
    let mut dims = band.to_vec();
    if dims.len() > 3 {
        dims[1..].rotate_left(1);
        sizes[1..].rotate_left(1);
    }
    (dims, sizes.into_iter().map(|size| apply_tile_option(group, size)).collect())
}

/// Returns the cycles to load `arrays` into L2 once, at one element per instance of the hottest statement.
pub fn estimate_cold_miss_cycles(group: &StatementGroup, arrays: &[ArrayId]) -> f64 {
    let analyses = group.problem.analyses;
    let accesses = group.statements.iter().flat_map(|&id| analyses.statements[id].accesses());
    // Accesses whose subscripts differ by a parameter count as accesses to separate arrays.
    let list_parameter_terms = |subscript: &AffineExpr| {
        let terms = subscript.terms().filter(|(atom, _)| matches!(atom, Atom::Parameter(_)));
        terms.map(|(atom, coefficient)| (atom.clone(), coefficient)).collect_vec()
    };
    let regions = accesses.filter(|access| arrays.contains(&access.array)).map(|access| {
        (access.array, access.affine_subscripts().unwrap_or_default().iter().map(list_parameter_terms).collect_vec())
    });
    let count_transferred_bytes = |array: ArrayId| {
        let factor = if analyses.is_written(array) { table::WRITE_BACK_FACTOR } else { 1.0 };
        (analyses.arrays[array].element.bytes() as f64 * factor) as i64
    };
    let bytes_per_instance: i64 = regions.unique().map(|(array, _)| count_transferred_bytes(array)).sum();
    let bytes = group.problem.domains[group.find_hottest()].instance_count * bytes_per_instance as f64;
    bytes / table::CACHE_LINE_BYTES as f64 * table::COLD_MISS_LINE_CYCLES
}
