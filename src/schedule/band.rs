//! Finds a permutable band: schedule dimensions along which no dependence has a negative distance, so that their loops
//! can be tiled and interchanged. Dimensions from the loops and subscripts of the hottest statement are tried first,
//! because they are cheap to test and keep accesses contiguous. isl's scheduler supplies skewed dimensions.

use itertools::{Itertools, chain};

use super::group::StatementGroup;
use crate::base::refusal::Result;
use crate::cost::ScheduleDim;
use crate::cost::linear::get_coefficients;
use crate::isl::{self, Dim, Map};
use crate::scop::{Access, AffineExpr, Condition, ParameterSpace, Statement, StatementId};

/// A larger constant in a bound on a dependence distance is taken to come from an array size, not a stencil radius.
const MAX_STENCIL_DISTANCE: i64 = 8;

pub struct Band {
    pub dims: Vec<ScheduleDim>,
    pub is_skewed: bool,
}

/// Returns a band of `group` that extends `inherited_dims`, which are known to be legal, or else a larger skewed band.
/// If `keeps_temporaries_private`, no new dimension carries a dependence on a temporary array.
pub fn find_band(
    group: &StatementGroup,
    inherited_dims: &[ScheduleDim],
    keeps_temporaries_private: bool,
) -> Result<Band> {
    let hottest = group.find_hottest();
    let is_independent = |dims: &[ScheduleDim], expr: &AffineExpr| {
        !group.get_scheduled_basis(hottest, dims).spans(&get_coefficients(expr, group.problem.get_depth(hottest)))
    };
    let select_independent = |candidates: Vec<ScheduleDim>| {
        let mut dims = Vec::new();
        for dim in candidates {
            if is_independent(&dims, &dim[&hottest]) {
                dims.push(dim);
            }
        }
        dims
    };
    let mut dims = select_independent(inherited_dims.to_vec());
    for seed in list_candidate_dims(&group.problem.analyses.statements[hottest]) {
        if is_independent(&dims, &seed) {
            let propagator = DimPropagator { group, earlier_dims: &dims, keeps_temporaries_private, shifts: &[0] };
            dims.extend(propagator.complete_dim(hottest, ScheduleDim::from([(hottest, seed)]))?);
        }
    }
    if group.count_unscheduled_dims(hottest, &dims) > 0 && !keeps_temporaries_private && has_uniform_distances(group) {
        let skewed_dims = select_independent(compute_skewed_dims(group)?);
        if skewed_dims.len() > dims.len() {
            return Ok(Band { dims: skewed_dims, is_skewed: true });
        }
    }
    // Order the dimensions as their loops are nested in the source.
    dims.sort_by_key(|dim| dim[&hottest].depth());
    Ok(Band { dims, is_skewed: false })
}

/// Returns a legal dimension of `group` whose value for `statement` is `seed`, if the other statements allow one.
pub fn propagate_dim(group: &StatementGroup, statement: StatementId, seed: AffineExpr) -> Result<Option<ScheduleDim>> {
    let propagator = DimPropagator { group, earlier_dims: &[], keeps_temporaries_private: false, shifts: &[0] };
    propagator.complete_dim(statement, ScheduleDim::from([(statement, seed)]))
}

/// Returns the linear parts of the write subscripts of `statement`, then its iterators, each followed by its negation.
fn list_candidate_dims(statement: &Statement) -> Vec<AffineExpr> {
    let depth = statement.depth();
    let has_unit_coefficients = |expr: &AffineExpr| {
        expr.depth() > 0
            && expr.is_affine()
            && get_coefficients(expr, depth).iter().all(|coefficient| coefficient.abs() <= 1)
    };
    let subscripts = statement.primary_write().affine_subscripts().unwrap_or_default();
    let linear_parts = subscripts.into_iter().filter(has_unit_coefficients).map(|expr| {
        let linear: AffineExpr =
            (0..depth).map(|iterator| AffineExpr::iterator(iterator) * expr.coefficient(iterator)).sum();
        linear * expr.coefficient(expr.depth() - 1)
    });
    let ascending = linear_parts.chain((0..depth).map(AffineExpr::iterator)).unique();
    ascending.flat_map(|expr| [expr.clone(), -expr]).collect()
}

/// Greedily extends a partial schedule dimension to all statements of `group`.
struct DimPropagator<'g> {
    group: &'g StatementGroup<'g>,
    /// The dimensions that the band already has.
    earlier_dims: &'g [ScheduleDim],
    keeps_temporaries_private: bool,
    /// The constants that are added to each candidate expression, in order of preference.
    shifts: &'g [i64],
}

impl DimPropagator<'_> {
    /// Assigns an expression to each statement that `dim` lacks. `dim` must have one for `seed_statement`.
    /// Returns `None` if `dim` is illegal, or if some statement has no legal candidate.
    fn complete_dim(&self, seed_statement: StatementId, mut dim: ScheduleDim) -> Result<Option<ScheduleDim>> {
        for &assigned in dim.keys() {
            if !self.is_legal_for(&dim, assigned)? {
                return Ok(None);
            }
        }
        'statements: while let Some(next) = self.select_next_statement(&dim) {
            for expr in self.list_candidates(&dim, seed_statement, next) {
                dim.insert(next, expr);
                if self.is_legal_for(&dim, next)? {
                    continue 'statements;
                }
            }
            return Ok(None);
        }
        Ok(Some(dim))
    }

    /// Returns the hottest statement that `dim` lacks, preferring those that share an edge with an assigned statement.
    fn select_next_statement(&self, dim: &ScheduleDim) -> Option<StatementId> {
        let unassigned = self.group.statements.iter().copied().filter(|id| !dim.contains_key(id));
        let is_adjacent = |id: &StatementId| {
            let mut pairs =
                self.group.edges.iter().flat_map(|edge| [(edge.source, edge.sink), (edge.sink, edge.source)]);
            pairs.any(|(statement, neighbor)| statement == *id && dim.contains_key(&neighbor))
        };
        let (adjacent, others): (Vec<_>, Vec<_>) = unassigned.partition(is_adjacent);
        let statements = [adjacent, others].into_iter().find(|statements| !statements.is_empty())?;
        Some(self.group.problem.find_hottest(&statements))
    }

    /// Returns true if the partial `dim` is legal for every edge between `statement` and an assigned statement.
    fn is_legal_for(&self, dim: &ScheduleDim, statement: StatementId) -> Result<bool> {
        let problem = self.group.problem;
        for edge in &self.group.edges {
            let is_assigned = dim.contains_key(&edge.source) && dim.contains_key(&edge.sink);
            if is_assigned && (edge.source == statement || edge.sink == statement) {
                let is_illegal = match self.keeps_temporaries_private && edge.is_on_temporary_array(problem) {
                    true => edge.is_carried_by(problem, dim)?,
                    false => edge.is_violated_by(problem, dim)?,
                };
                if is_illegal {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Returns the expressions to try for `next`, best first: those that align it with an assigned statement that
    /// writes the same element, shares a loop, or accesses the same element; the bounds of the seed's loop; its own
    /// dimensions; 0.
    fn list_candidates(&self, dim: &ScheduleDim, seed_id: StatementId, next: StatementId) -> Vec<AffineExpr> {
        let (group, analyses) = (self.group, self.group.problem.analyses);
        let (statement, seed_statement, seed) =
            (&analyses.statements[next], &analyses.statements[seed_id], &dim[&seed_id]);
        // Separating the statements of one body would duplicate their common subexpressions.
        if self.keeps_temporaries_private
            && (&statement.loops, &statement.domain) == (&seed_statement.loops, &seed_statement.domain)
        {
            return vec![seed.clone()];
        }
        let list_assigned = || dim.iter().sorted_by_key(|(id, _)| **id != seed_id);
        let same_write = align_subscripts(seed, seed_statement.primary_write(), statement.primary_write(), 0);
        let same_loop = list_assigned()
            .filter(|(id, expr)| expr.depth() <= analyses.shared_depth(**id, next))
            .map(|(_, expr)| expr.clone());
        let same_element = list_assigned().flat_map(|(id, expr)| {
            let list_reversed_accesses =
                |statement: &'_ Statement| statement.accesses().cloned().collect_vec().into_iter().rev();
            let pairs =
                list_reversed_accesses(&analyses.statements[*id]).cartesian_product(list_reversed_accesses(statement));
            pairs
                .flat_map(|(assigned, access)| {
                    align_subscripts(expr, &assigned, &access, analyses.shared_depth(*id, next))
                })
                .collect_vec()
        });
        let needs_full_rank = group.count_unscheduled_dims(next, self.earlier_dims)
            >= group.count_unscheduled_dims(seed_id, self.earlier_dims);
        // A reversed loop is often legal for a shallower statement, but only by extending the loop to negative values.
        let own_dims = list_candidate_dims(statement)
            .into_iter()
            .filter(|expr| needs_full_rank || expr.coefficient(expr.depth() - 1) > 0);
        let bounds = list_boundary_values(group, seed_id, seed, next);
        let mut candidates = chain!(same_write, same_loop, same_element, bounds, own_dims, [0.into()]).collect_vec();
        // A statement that needs as many loops as the seed statement prefers expressions that increase its rank.
        if needs_full_rank {
            let basis = group.get_scheduled_basis(next, self.earlier_dims);
            candidates.sort_by_key(|expr| basis.spans(&get_coefficients(expr, statement.depth())));
        }
        candidates.into_iter().cartesian_product(self.shifts).map(|(expr, &shift)| expr + shift).unique().collect()
    }
}

/// For each subscript `s` of `assigned` with `expr = ±s + offset`, returns `±t + offset`, where `t` is the
/// corresponding subscript of `access`. The offset may use only the `shared_depth` loops that both statements have in
/// common.
fn align_subscripts(expr: &AffineExpr, assigned: &Access, access: &Access, shared_depth: usize) -> Vec<AffineExpr> {
    let pairs = assigned.subscripts.iter().zip(&access.subscripts).filter(|_| assigned.array == access.array);
    let aligned = pairs.cartesian_product([1, -1]).filter_map(|((assigned, subscript), sign)| {
        let (assigned, subscript) =
            (assigned.as_affine()?, subscript.as_affine().filter(|subscript| subscript.is_affine())?);
        let offset = expr.clone() - assigned.clone() * sign;
        (offset.depth() <= shared_depth.min(assigned.depth().saturating_sub(1)) && offset.is_affine())
            .then(|| subscript.clone() * sign + offset)
    });
    aligned.collect()
}

/// Evaluates `expr` at the bounds of its innermost iterator in `statement`, and one iteration outside each bound.
/// Returns the values that use only the loops that `statement` shares with `other`.
fn list_boundary_values(
    group: &StatementGroup,
    statement: StatementId,
    expr: &AffineExpr,
    other: StatementId,
) -> Vec<AffineExpr> {
    let analyses = group.problem.analyses;
    let Some(iterator) = expr.depth().checked_sub(1) else { return Vec::new() };
    let (lower, upper) = analyses.statements[statement].domain.list_iterator_bounds(iterator);
    let bounds = lower.into_iter().map(|bound| (bound, -1)).chain(upper.into_iter().map(|bound| (bound, 1)));
    let values = bounds.flat_map(|(bound, outwards)| [bound.clone() + outwards.max(0), bound + outwards.min(0)]);
    let is_in_scope =
        |value: &AffineExpr| value.is_affine() && value.depth() <= analyses.shared_depth(statement, other);
    values.map(|value| expr.with_iterator(iterator, &value)).filter(is_in_scope).collect()
}

/// Returns true if, in the statements as deep as the hottest one, all accesses to each written array have the same
/// iterator coefficients, as in a stencil. Only such groups are passed to isl's scheduler, which is slow on others.
fn has_uniform_distances(group: &StatementGroup) -> bool {
    let depth = group.problem.get_depth(group.find_hottest());
    let list_statements = || group.statements.iter().map(|&id| &group.problem.analyses.statements[id]);
    let accesses =
        list_statements().filter(|statement| statement.depth() == depth).flat_map(|statement| statement.accesses());
    let is_to_written_array =
        |access: &&Access| list_statements().any(|statement| statement.writes_array(access.array));
    let matrices = accesses.filter(is_to_written_array).map(|access| {
        let subscripts = access.affine_subscripts().filter(|subscripts| subscripts.iter().all(AffineExpr::is_affine));
        let matrix =
            subscripts.map(|subscripts| subscripts.iter().map(|expr| get_coefficients(expr, depth)).collect_vec());
        (access.array, matrix)
    });
    let distinct = matrices.sorted().dedup().collect_vec();
    distinct.iter().map(|(array, _)| array).all_unique() && distinct.iter().all(|(_, matrix)| matrix.is_some())
}

/// Asks isl's scheduler for an outer band, and returns those of its dimensions that extend legally to all of `group`.
///
/// isl receives only the statements as deep as the hottest one and their short dependence distances, without domains or
/// parameters. With those, the coefficients of its ILP can grow until a single operation takes minutes.
fn compute_skewed_dims(group: &StatementGroup) -> Result<Vec<ScheduleDim>> {
    let (problem, hottest) = (group.problem, group.find_hottest());
    let (depth, space) = (problem.get_depth(hottest), ParameterSpace::new([]));
    let statements = group.statements.iter().copied().filter(|&id| problem.get_depth(id) == depth).collect_vec();
    let distance_vector = (0..depth)
        .map(|iterator| AffineExpr::iterator(depth + iterator) - AffineExpr::iterator(iterator))
        .collect_vec();
    let mut validity = Vec::new();
    for edge in &group.edges {
        if edge.is_reduction || !statements.contains(&edge.source) || !statements.contains(&edge.sink) {
            continue;
        }
        let parameter_count = edge.pairs.dim(Dim::Param)?;
        let distances = Map::from_pairs(edge.pairs.clone(), depth)
            .deltas()
            .project_out(Dim::Param, 0, parameter_count)
            .remove_divs();
        for basic_set in distances.list_basic_sets()? {
            let bounds = Condition::from_set(&basic_set.into())?.list_inequalities().into_iter();
            let short_bounds = bounds.filter(|bound| bound.constant().abs() <= MAX_STENCIL_DISTANCE);
            let condition = Condition::all(short_bounds.map(|bound| bound.at_least(0))).substitute(&distance_vector);
            let relation = Map::from_pairs(space.build_set(2 * depth, &condition), depth);
            validity.push(
                relation
                    .with_tuple_name(Dim::In, &edge.source.to_string())
                    .with_tuple_name(Dim::Out, &edge.sink.to_string()),
            );
        }
    }
    let domains =
        statements.iter().map(|id| space.build_set(depth, &Condition::TRUE).with_tuple_name(&id.to_string())).collect();
    let mut partial_dims: Vec<ScheduleDim> = Vec::new();
    for schedule in isl::compute_outer_band(domains, validity.into_iter().collect())? {
        let name = schedule.get_tuple_name(Dim::In);
        let Some(&id) = statements.iter().find(|id| Some(id.to_string()) == name) else { continue };
        let functions = schedule.without_tuple_names().into_functions()?;
        partial_dims.resize(functions.len(), ScheduleDim::new());
        for (dim, function) in partial_dims.iter_mut().zip(&functions) {
            dim.insert(id, AffineExpr::from_pw_aff(function)?);
        }
    }
    let propagator =
        DimPropagator { group, earlier_dims: &[], keeps_temporaries_private: false, shifts: &[0, 1, -1, 2, -2] };
    let mut dims = Vec::new();
    for dim in
        partial_dims.into_iter().filter(|dim| dim.contains_key(&hottest) && dim.values().all(AffineExpr::is_affine))
    {
        dims.extend(propagator.complete_dim(hottest, dim)?);
    }
    dims.sort_by_key(|dim| dim[&hottest].depth());
    Ok(dims)
}
