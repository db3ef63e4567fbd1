//! Summarizes the domain of a statement by its bounding box, so that the schedule search needs no isl calls for it.

use itertools::Itertools;

use super::linear::{Basis, build_unit_vector, get_coefficients};
use super::table;
use crate::analysis::{Analyses, ValueRange};
use crate::base::refusal::Result;
use crate::scop::{AffineExpr, Condition, Statement, StatementId};

/// An extent that evaluates to this or less at the nominal size is taken to be a difference of unrelated parameters.
const MAX_CANCELLED_EXTENT: i64 = 8;

#[derive(Clone)]
pub struct DomainSummary {
    /// The iterator coefficients of the equalities that the domain satisfies.
    pub equalities: Basis,
    /// One extent for each iterator.
    pub extents: Vec<Extent>,
    /// The product of the nominal extents.
    pub instance_count: f64,
    /// The fraction of the bounding box that the domain fills: 1/2 for a triangle, 1/6 for a tetrahedron.
    pub density: f64,
    /// For each iterator, whether a bound relates it to another iterator.
    pub(super) is_triangular: Vec<bool>,
}

/// The number of values that an iterator takes.
#[derive(Clone)]
pub struct Extent {
    /// The extent as a function of the parameters.
    pub symbolic: AffineExpr,
    /// The value that is assumed at compile time. It is exact if `is_constant`.
    pub nominal: f64,
    pub is_constant: bool,
}

impl DomainSummary {
    /// `nominal_extent` is the default trip count of a loop with unknown bounds.
    pub fn new(analyses: &Analyses, id: StatementId, nominal_extent: f64) -> Result<Self> {
        let statement = &analyses.statements[id];
        let depth = statement.depth();
        let affine_hull = Condition::from_set(&analyses.get_domain(id).clone().remove_divs().affine_hull().into())?;
        let mut equalities = Basis::default();
        for equality in affine_hull.list_inequalities() {
            equalities.insert(get_coefficients(&equality, depth));
        }
        let window_loops = (0..depth).filter(|&iterator| is_sliding_loop(analyses, statement, iterator)).collect_vec();
        let (mut basis, mut extents) = (equalities.clone(), Vec::new());
        for iterator in 0..depth {
            if basis.insert(build_unit_vector(iterator, depth)).is_none() {
                extents.push(Extent::from_constant(1));
                continue;
            }
            let default_extent = if window_loops.len() > 1 && window_loops.contains(&iterator) {
                table::NOMINAL_WINDOW_EXTENT.min(nominal_extent)
            } else if iterator == 0 && has_time_loop(analyses, statement) {
                table::NOMINAL_TIME_STEPS
            } else {
                nominal_extent
            };
            extents.push(Extent::new(analyses, id, iterator, default_extent)?);
        }
        // A bound on the outer loop of a strip-mined pair changes only between tiles, so it creates no partial tiles.
        let is_long = |iterator: usize| {
            extents[iterator].nominal > table::MIN_TRIANGULAR_EXTENT && !analyses.is_block_loop(id, iterator)
        };
        let is_diagonal = |bound: &AffineExpr| {
            (0..depth).filter(|&iterator| is_long(iterator) && bound.uses_iterator(iterator)).count() > 1
        };
        let diagonals = statement.domain.list_inequalities().into_iter().filter(is_diagonal).collect_vec();
        let is_triangular =
            (0..depth).map(|iterator| diagonals.iter().any(|bound| bound.uses_iterator(iterator))).collect_vec();
        let triangular_count = is_triangular.iter().filter(|&&is_triangular| is_triangular).count();
        Ok(Self {
            equalities,
            instance_count: extents.iter().map(|extent| extent.nominal).product(),
            extents,
            density: 1.0 / (1..=triangular_count).product::<usize>() as f64,
            is_triangular,
        })
    }

    pub fn list_symbolic_extents(&self) -> Vec<AffineExpr> {
        self.extents.iter().map(|extent| extent.symbolic.clone()).collect()
    }
}

/// Returns the statements inside the loop at depth `iterator` around `statement`.
fn list_statements_in_loop<'a>(
    analyses: &'a Analyses,
    statement: &Statement,
    iterator: usize,
) -> impl Iterator<Item = &'a Statement> {
    let loop_id = statement.loops[iterator];
    analyses.statements.values().filter(move |other| other.loops.get(iterator) == Some(&loop_id))
}

/// Returns true if the outermost loop around `statement` is in no subscript of a non-temporary array.
fn has_time_loop(analyses: &Analyses, statement: &Statement) -> bool {
    let accesses = list_statements_in_loop(analyses, statement, 0).flat_map(|other| other.accesses());
    let accesses = accesses.filter(|access| !analyses.arrays[access.array].is_temporary());
    !accesses.filter_map(|access| access.affine_subscripts()).flatten().any(|subscript| subscript.uses_iterator(0))
}

/// Returns true if `iterator` indexes no output, but offsets a read from an outer iterator that does, as `k` in
/// `B[i] += A[i + k]`.
fn is_sliding_loop(analyses: &Analyses, statement: &Statement, iterator: usize) -> bool {
    // Temporaries are ignored, because privatization gives them a subscript for every loop.
    let indexes_output = |iterator: usize| {
        let mut writes = list_statements_in_loop(analyses, statement, iterator).flat_map(|other| other.writes());
        writes.any(|write| !analyses.arrays[write.array].is_temporary() && !write.is_invariant_in(iterator))
    };
    let reads = list_statements_in_loop(analyses, statement, iterator).flat_map(|other| other.body.reads());
    !indexes_output(iterator)
        && reads.filter_map(|(_, read)| read.affine_subscripts()).flatten().any(|subscript| {
            subscript.uses_iterator(iterator)
                && (0..iterator).any(|outer| subscript.uses_iterator(outer) && indexes_output(outer))
        })
}

impl Extent {
    fn from_constant(count: i64) -> Self {
        Self { symbolic: count.into(), nominal: count.max(1) as f64, is_constant: true }
    }

    /// Computes the extent of `iterator` in statement `id`. If it is unknown, `default_extent` caps its nominal value.
    fn new(analyses: &Analyses, id: StatementId, iterator: usize, default_extent: f64) -> Result<Self> {
        let (lower, upper) = analyses.statements[id].list_loop_bounds(iterator);
        let invariant_bounds =
            lower.iter().cartesian_product(&upper).filter(|(first, last)| first.depth() + last.depth() == 0);
        let invariant_extent =
            invariant_bounds.exactly_one().ok().map(|(first, last)| last.clone() - first.clone() + 1);
        let invariant_extent = invariant_extent.filter(|_| lower.len() > 1 && upper.len() > 1);
        // If the bounds differ by a constant, that is the extent, even if they depend on outer iterators.
        let trip_count = ValueRange { lower, upper }.find_max_constant_extent();
        if let Some(trip_count) = trip_count.filter(|&trip_count| (trip_count as f64) < default_extent) {
            return Ok(Self::from_constant(trip_count));
        }
        let range = analyses.compute_range(id, &AffineExpr::iterator(iterator))?;
        let Some(symbolic) = invariant_extent.or_else(|| range.get_extent()) else {
            return Ok(Self::from_constant(default_extent as i64));
        };
        if let Some(count) = symbolic.as_constant() {
            return Ok(Self::from_constant(count));
        }
        // Substituting `default_extent` for all parameters is meaningful for `n / 4`, but not for `n - m`.
        let substituted = symbolic.rewrite(&|_| (default_extent as i64).into()).as_constant();
        let substituted = substituted.filter(|&extent| extent > MAX_CANCELLED_EXTENT);
        let max_trip_count = analyses.loops[analyses.statements[id].loops[iterator]].max_trip_count;
        let limits =
            substituted.into_iter().chain(range.find_max_constant_extent()).chain(max_trip_count.map(|max| max as i64));
        let nominal = limits.fold(default_extent, |nominal, limit| nominal.min(limit.max(1) as f64));
        Ok(Self { symbolic, nominal, is_constant: false })
    }
}
