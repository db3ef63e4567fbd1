//! Searches recursively for the cheapest schedule. A group of statements is distributed, wrapped in a serial loop,
//! tiled for a cache, or scheduled as one nest around a register tile. The first three leave smaller subproblems.

use itertools::Itertools;

use super::band::{self, Band};
use super::candidate::{Candidate, OuterContext};
use super::group::{FusionConstraint, StatementGroup};
use super::nest::schedule_nest;
use super::tile_sizes;
use crate::base::refusal::Result;
use crate::cost::linear::get_coefficients;
use crate::cost::{ScheduleDim, table};
use crate::plan::ScheduleNode;
use crate::scop::{AffineExpr, ArrayId, StatementId, StatementRole};

/// A later, more complex candidate replaces an earlier one only if its cost is below this fraction of the earlier
/// one's.
const CANDIDATE_COST_RATIO: f64 = 0.97;
/// Components are fused in tiles only if their cost then falls below this fraction of their distributed cost.
const FUSION_COST_RATIO: f64 = 0.9;
/// A tile in which components share a matrix fills at most L2 divided by this.
const FUSED_TILE_L2_DIVISOR: i64 = 4;
/// An unskewed time tile fills at most L2 divided by this.
const TIME_TILE_L2_DIVISOR: i64 = 32;

fn select_cheaper(first: Option<Candidate>, second: Option<Candidate>) -> Option<Candidate> {
    [first, second].into_iter().flatten().reduce(|first, second| {
        if second.estimate.cycles < CANDIDATE_COST_RATIO * first.estimate.cycles { second } else { first }
    })
}

/// Returns the cheapest schedule that the search finds for `group` inside `outer`, if it finds any.
pub fn schedule_group(group: &StatementGroup, outer: &OuterContext) -> Result<Option<Candidate>> {
    distribute(group, outer, [list_storage_constraints(group, outer), group.list_body_constraints(&[])].concat())
}

/// Returns the constraints that keep the temporaries of `group` small, unless `outer` already bounds them.
fn list_storage_constraints(group: &StatementGroup, outer: &OuterContext) -> Vec<FusionConstraint> {
    if outer.bounds_temporaries { Vec::new() } else { group.list_temporary_constraints() }
}

/// Schedules the components of `group` under `constraints` in sequence. Components that traverse the same array are
/// then fused in tiles where that is cheaper.
fn distribute(
    group: &StatementGroup,
    outer: &OuterContext,
    mut constraints: Vec<FusionConstraint>,
) -> Result<Option<Candidate>> {
    let mut outer = outer.clone();
    let mut scheduled: Vec<(Vec<StatementId>, Candidate)> = Vec::new();
    // The hottest component is scheduled first, so that it chooses the layouts of the shared temporaries.
    let count_instances = |scc: &[StatementId]| group.problem.domains[group.problem.find_hottest(scc)].instance_count;
    let sccs = group.compute_sccs(&constraints).into_iter();
    for scc in sccs.sorted_by(|left, right| count_instances(right).total_cmp(&count_instances(left))) {
        let Some(candidate) = schedule_component(&group.restrict_to(scc.clone()), &outer)? else { return Ok(None) };
        outer.layouts.extend(candidate.layouts.clone());
        scheduled.push((scc, candidate));
    }
    for (pair, array) in if outer.is_tiled { Vec::new() } else { list_shared_traversals(group) } {
        let fused_sccs = group.compute_sccs(&[constraints.as_slice(), &[pair]].concat());
        let fused = group.restrict_to(fused_sccs.into_iter().find(|scc| scc.contains(&pair.0)).unwrap_or_default());
        let is_fused = |scc: &[StatementId]| fused.statements.contains(&scc[0]);
        let distributed = scheduled.iter().filter(|(scc, _)| is_fused(scc));
        let distributed_cycles = distributed.map(|(_, candidate)| candidate.estimate.cycles).collect_vec();
        if distributed_cycles.len() > 1
            && let Some(candidate) = fuse_in_tiles(&fused, &outer, pair, array)?
            && candidate.estimate.cycles < FUSION_COST_RATIO * distributed_cycles.iter().sum::<f64>()
        {
            scheduled.retain(|(scc, _)| !is_fused(scc));
            scheduled.push((fused.statements, candidate));
            constraints.push(pair);
        }
    }
    let order = group.compute_sccs(&constraints);
    scheduled.sort_by_key(|(scc, _)| order.iter().position(|other| other == scc));
    let list_candidates = || scheduled.iter().map(|(_, candidate)| candidate);
    Ok(Some(Candidate {
        estimate: list_candidates().map(|candidate| candidate.estimate.clone()).sum(),
        layouts: list_candidates().flat_map(|candidate| candidate.layouts.clone()).collect(),
        is_vectorized: list_candidates().any(|candidate| candidate.is_vectorized),
        root: ScheduleNode::sequence(scheduled.into_iter().map(|(_, candidate)| candidate.root)),
    }))
}

/// Returns the pairs of consecutive statements that each traverse the same array once, in two or more loops.
fn list_shared_traversals(group: &StatementGroup) -> Vec<(FusionConstraint, ArrayId)> {
    let analyses = group.problem.analyses;
    let traverses_once = |id: StatementId, array: ArrayId| {
        let (statement, loop_count) = (&analyses.statements[id], group.count_unscheduled_dims(id, []));
        let is_injective = |subscripts: Vec<AffineExpr>| {
            let mut basis = group.get_scheduled_basis(id, []);
            let coefficients = subscripts.iter().map(|subscript| get_coefficients(subscript, statement.depth()));
            coefficients.filter_map(|vector| basis.insert(vector)).count() == loop_count
        };
        let accesses = statement.accesses().filter(|access| access.array == array);
        loop_count >= 2 && accesses.filter_map(|access| access.affine_subscripts()).any(is_injective)
    };
    let arrays = analyses.arrays.keys().filter(|&array| !analyses.arrays[array].is_temporary());
    let pairs = arrays.flat_map(|array| {
        let statements = group.statements.iter().copied().filter(move |&id| traverses_once(id, array));
        statements.tuple_windows().map(move |pair: FusionConstraint| (pair, array))
    });
    pairs.unique_by(|&(pair, _)| pair).collect()
}

/// Tiles `group` along the outer subscript of `array` in `first`, and distributes it inside each tile.
/// `second` then reads the tile of `array` from cache.
fn fuse_in_tiles(
    group: &StatementGroup,
    outer: &OuterContext,
    (first, second): FusionConstraint,
    array: ArrayId,
) -> Result<Option<Candidate>> {
    let analyses = group.problem.analyses;
    let (statement, basis) = (&analyses.statements[first], group.get_scheduled_basis(first, []));
    let accesses = statement.accesses().filter(|access| access.array == array);
    let is_unscheduled =
        |subscript: &AffineExpr| subscript.is_affine() && !basis.spans(&get_coefficients(subscript, statement.depth()));
    let Some(seed) = accesses.filter_map(|access| access.affine_subscripts()).flatten().find(is_unscheduled) else {
        return Ok(None);
    };
    let Some(dim) = band::propagate_dim(group, first, seed)?.filter(|dim| group.is_independent_dim(second, dim)) else {
        return Ok(None);
    };
    let sizes = [tile_sizes::choose_for_reuse(group, &dim, FUSED_TILE_L2_DIVISOR)];
    let dims = [dim];
    let uses = group
        .statements
        .iter()
        .flat_map(|&id| analyses.statements[id].accesses().map(move |access| (access.array, id)));
    let matrices = uses.unique().map(|(array, _)| array).filter(|&array| analyses.rank(array) > 1);
    let shared_matrices = matrices.duplicates().collect_vec();
    let mut inner = outer.enter_tiles(&dims, &sizes);
    inner.cached_arrays.extend(&shared_matrices);
    let Some(mut candidate) = distribute(group, &inner, Vec::new())? else { return Ok(None) };
    candidate.estimate.cycles += tile_sizes::estimate_cold_miss_cycles(group, &shared_matrices);
    Ok(Some(candidate.wrap_in_loops(&dims, &sizes)))
}

/// Schedules a `group` that is strongly connected through its dependences and fusion constraints.
fn schedule_component(group: &StatementGroup, outer: &OuterContext) -> Result<Option<Candidate>> {
    let sccs = group.compute_sccs(&[]);
    if sccs.len() == 1 {
        return schedule_scc(group, outer, &band::find_band(group, &outer.tiled_dims, false)?);
    }
    let storage_constraints = list_storage_constraints(group, outer);
    let cluster_count = group.compute_sccs(&storage_constraints).len();
    let band = band::find_band(group, &outer.tiled_dims, cluster_count < sccs.len())?;
    let mut best = schedule_nest(group, &band.dims, outer)?;
    if cluster_count > 1 {
        return Ok(select_cheaper(best, distribute(group, outer, storage_constraints)?));
    }
    // If the hottest statement is on a cycle, as in a factorization, also try a band that may carry the temporaries.
    let hottest = group.find_hottest();
    if sccs.iter().any(|scc| scc.len() > 1 && scc.contains(&hottest)) {
        let band = band::find_band(group, &outer.tiled_dims, false)?;
        if group.count_unscheduled_dims(hottest, &band.dims) == 0 {
            best = select_cheaper(best, schedule_scc(group, outer, &band)?);
        }
    }
    if let Some(outermost) = band.dims.first()
        && group.equate_outer_dims([outermost])?.compute_sccs(&[]).len() > sccs.len()
    {
        best = select_cheaper(best, schedule_in_serial_loop(group, outer, outermost)?);
    }
    Ok(select_cheaper(best, distribute_in_tiles(group, outer, &band.dims)?))
}

/// Tiles `band`, which carries no dependence on a temporary array, and allows distribution inside each tile.
fn distribute_in_tiles(
    group: &StatementGroup,
    outer: &OuterContext,
    band: &[ScheduleDim],
) -> Result<Option<Candidate>> {
    let Some(sizes) = tile_sizes::choose_for_temporaries(group, band) else { return Ok(None) };
    let schedule_with_sizes = |sizes: &[i64]| -> Result<_> {
        let point_dims = band.iter().zip(sizes).filter(|(_, size)| **size == 1).map(|(dim, _)| dim);
        let inner = OuterContext { bounds_temporaries: true, ..outer.enter_tiles(band, sizes) };
        let candidate = schedule_group(&group.equate_outer_dims(point_dims)?, &inner)?;
        Ok(candidate.map(|candidate| candidate.wrap_in_loops(band, sizes)))
    };
    // The terms of a distributed reduction fill a whole inner loop for each outer iteration, so size 1 often suffices.
    let is_term = |id: &StatementId| group.problem.analyses.statements[*id].role == StatementRole::ReductionTerm;
    let tries_size_one = matches!(sizes[..], [size] if size > 1) && group.statements.iter().any(is_term);
    let untiled = if tries_size_one { schedule_with_sizes(&[1])? } else { None };
    Ok(select_cheaper(untiled, schedule_with_sizes(&sizes)?))
}

/// Schedules a `group` that is not distributed: as one nest over `band`, as a wavefront, inside a serial loop over the
/// outermost dimension of `band`, or in time tiles.
fn schedule_scc(group: &StatementGroup, outer: &OuterContext, band: &Band) -> Result<Option<Candidate>> {
    let (hottest, dims) = (group.find_hottest(), band.dims.as_slice());
    let is_full_rank = group.count_unscheduled_dims(hottest, dims) == 0;
    // Skewed bodies in one register tile would load unaligned vectors from stores that are still in flight.
    let is_fusible = !band.is_skewed || group.partition_into_bodies(&[]).len() == 1;
    let mut best = if is_fusible { schedule_nest(group, dims, outer)? } else { None };
    let Some(outermost) = dims.first() else { return Ok(best) };
    if best.as_ref().is_some_and(|candidate| candidate.is_vectorized) && is_full_rank && !band.is_skewed {
        return Ok(best);
    }
    if let [outer_dims @ .., middle, innermost] = dims
        && is_full_rank
        && is_fusible
        && !group.equate_outer_dims(outer_dims)?.is_parallel(middle)?
    {
        // Skewing `innermost` by `middle` gives a wavefront, along which the iterations of `middle` are independent.
        let skewed = innermost.iter().filter_map(|(id, expr)| Some((*id, expr.clone() + middle.get(id)?.clone())));
        let wavefront_dims = [outer_dims, &[middle.clone(), skewed.collect()]].concat();
        best = select_cheaper(best, schedule_nest(group, &wavefront_dims, outer)?);
    }
    if group.count_unscheduled_dims(hottest, [outermost]) > 0 {
        best = select_cheaper(best, schedule_in_serial_loop(group, outer, outermost)?);
    }
    if dims.len() > 1 && !outer.is_time_tiled && is_time_dim(group, outermost) {
        let tiled = schedule_in_time_tiles(group, outer, band)?;
        best = if group.problem.options.tile.is_some() { tiled.or(best) } else { select_cheaper(best, tiled) };
    }
    Ok(best)
}

/// Tiles `band`, whose first dimension is a time loop, so that several time steps reuse the data of one tile.
fn schedule_in_time_tiles(group: &StatementGroup, outer: &OuterContext, band: &Band) -> Result<Option<Candidate>> {
    let (dims, sizes) = match band.is_skewed {
        true => tile_sizes::choose_for_skewed_band(group, &band.dims),
        false => {
            (vec![band.dims[1].clone()], vec![tile_sizes::choose_for_reuse(group, &band.dims[1], TIME_TILE_L2_DIVISOR)])
        }
    };
    let mut inner = OuterContext { is_time_tiled: true, ..outer.enter_tiles(&dims, &sizes) };
    let mut miss_cycles = 0.0;
    if band.is_skewed {
        // The bounding box overestimates the footprint of a skewed tile, so misses are charged once per time tile
        // instead.
        let accesses = group.statements.iter().flat_map(|&id| group.problem.analyses.statements[id].accesses());
        inner.cached_arrays.extend(accesses.map(|access| access.array).unique());
        let cold_miss_cycles = tile_sizes::estimate_cold_miss_cycles(group, &inner.cached_arrays);
        miss_cycles = table::SKEWED_TILE_MISS_FACTOR * cold_miss_cycles / sizes[0] as f64;
    }
    let Some(mut candidate) = schedule_in_serial_loop(group, &inner, &band.dims[0])? else { return Ok(None) };
    candidate.estimate.cycles += miss_cycles;
    Ok(Some(candidate.wrap_in_loops(&dims, &sizes)))
}

/// Returns true if the write of the hottest statement is invariant in the innermost iterator of `dim`.
fn is_time_dim(group: &StatementGroup, dim: &ScheduleDim) -> bool {
    let hottest = group.find_hottest();
    let write = group.problem.analyses.statements[hottest].primary_write();
    dim[&hottest].depth().checked_sub(1).is_some_and(|iterator| write.is_invariant_in(iterator))
}

fn schedule_in_serial_loop(
    group: &StatementGroup,
    outer: &OuterContext,
    dim: &ScheduleDim,
) -> Result<Option<Candidate>> {
    let mut inner = outer.clone();
    inner.loops.push((dim.clone(), 1));
    let candidate = schedule_group(&group.equate_outer_dims([dim])?, &inner)?;
    Ok(candidate.map(|candidate| candidate.wrap_in_loops(std::slice::from_ref(dim), &[1])))
}
