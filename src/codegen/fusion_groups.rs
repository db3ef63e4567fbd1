//! Finds the full-tile iterations of an innermost loop, and partitions its leaves into groups that must run those
//! iterations in one loop.

use itertools::Itertools;

use super::access_kinds::select_access_kind;
use super::element::ElementRef;
use super::iterators::{LANE_DIM, UNROLL_DIM};
use super::layout::Layout;
use super::loop_tree::Leaf;
use crate::analysis::ValueRange;
use crate::base::Target;
use crate::base::refusal::Result;
use crate::isl::Set;
use crate::scop::{Condition, Node, ParameterSpace};

/// Leaves that share a main loop. Two groups have no dependence in their common main iterations, so their main loops
/// can run one after the other.
pub struct FusionGroup<'l> {
    pub leaves: Vec<&'l Leaf>,
    /// The condition on the loop iterators that selects the iterations of the main loop.
    pub main_iterations: Condition,
    /// Whether the leaves only update loop-invariant elements and are speculatable. Inactive unrolled copies may then
    /// run too, because their results stay in registers.
    pub is_accumulation: bool,
}

/// Returns the groups for the loop at `dim` around `leaves`, or none if it has no main iterations. `context` is that of
/// the loop's body. Leaves that run in only a few iterations are in no group, and the main iterations exclude those.
pub fn find_fusion_groups<'l>(
    layout: &Layout,
    target: &Target,
    leaves: &'l [Leaf],
    dim: usize,
    context: &Set,
) -> Result<Vec<FusionGroup<'l>>> {
    let analysis = LoopAnalysis { space: &layout.space, dim, context };
    let hulls = leaves
        .iter()
        .map(|leaf| Condition::from_set(&leaf.project_onto_loops(dim + 1).simple_hull().into()))
        .collect::<Result<Vec<_>>>()?;
    let trip_counts: Vec<_> = hulls.iter().map(|hull| compute_max_trip_count(hull, dim)).collect();
    let max_trip_count = trip_counts.iter().copied().max().unwrap_or(0);
    let max_lane_count = leaves.iter().map(|leaf| leaf.shape.lane_count).max().unwrap_or(1);
    let (rare, frequent): (Vec<_>, Vec<_>) = (0..leaves.len()).partition(|&index| {
        trip_counts[index] < max_trip_count / 2
            && trip_counts[index] <= 2 * leaves[index].shape.unroll_factor.max(max_lane_count)
    });

    let mut groups: Vec<FusionGroup> = Vec::new();
    for leaf in frequent.into_iter().map(|index| &leaves[index]) {
        let is_accumulation = is_accumulation(leaf, dim);
        let needs_full_tile = !is_accumulation || has_expensive_masked_load(layout, target, leaf, dim);
        let mut main_iterations = analysis.compute_main_iterations(leaf, needs_full_tile)?;
        for &index in &rare {
            let Some(narrowed) = analysis.exclude_rare_leaf(main_iterations, leaf, &leaves[index], &hulls[index])?
            else {
                return Ok(Vec::new());
            };
            main_iterations = narrowed;
        }
        let mut group = FusionGroup { leaves: vec![leaf], main_iterations, is_accumulation };
        // Fusion only narrows the main iterations, so groups that were independent remain so.
        let mut independent = Vec::new();
        for other in groups {
            if analysis.must_fuse_groups(&other, &group)? {
                let has_same_domain = other.leaves[0].domain.plain_is_equal(&leaf.domain)?;
                group = FusionGroup {
                    leaves: [other.leaves, group.leaves].concat(),
                    main_iterations: other.main_iterations.and(group.main_iterations),
                    is_accumulation: other.is_accumulation && group.is_accumulation && has_same_domain,
                };
            } else {
                independent.push(other);
            }
        }
        group.leaves.sort_by_key(|member| leaves.iter().position(|leaf| std::ptr::eq(leaf, *member)));
        independent.push(group);
        groups = independent;
    }
    for group in &mut groups {
        let Some(main_iterations) = analysis.finalize_main_iterations(group)? else { return Ok(Vec::new()) };
        group.main_iterations = main_iterations;
    }
    Ok(groups)
}

/// Returns true if `leaf` is speculatable, and each unrolled copy writes only its own elements, which are invariant in
/// the loop at `dim`.
fn is_accumulation(leaf: &Leaf, dim: usize) -> bool {
    let has_invariant_writes = leaf.statement.writes().all(|write| {
        ElementRef::from_access(write, leaf.shape.lane_count)
            .is_some_and(|element| !element.uses(dim) && (leaf.shape.unroll_factor == 1 || element.uses(UNROLL_DIM)))
    });
    let is_speculatable = leaf.statement.body.values.values().all(|value| match &value.node {
        Node::Read(read) => read.operands().next().is_none(),
        Node::Apply(op, _) => op.is_speculatable() || op.is_square_root(),
        _ => true,
    });
    has_invariant_writes && is_speculatable
}

/// Returns true if a partial tile of `leaf` would need an expensive masked load in each iteration of the loop at `dim`.
fn has_expensive_masked_load(layout: &Layout, target: &Target, leaf: &Leaf, dim: usize) -> bool {
    let (statement, _) = leaf.remove_clamps();
    let mut unpacked_reads = statement
        .body
        .reads()
        .filter(|(id, _)| !leaf.packed_reads.contains_key(id))
        .filter_map(|(_, read)| ElementRef::from_access(read, leaf.shape.lane_count));
    unpacked_reads.any(|element| {
        let is_mask_cheap = target.has_cheap_masks || layout.is_buffer(element.array);
        element.lane_count > 1
            && element.uses(dim)
            && (!is_mask_cheap || select_access_kind(layout, &element).is_scattered())
    })
}

/// Returns a constant bound on the trip count of the loop at `dim` under `condition`, or `i64::MAX` if there is none.
fn compute_max_trip_count(condition: &Condition, dim: usize) -> i64 {
    let (lower, upper) = condition.list_iterator_bounds(dim);
    ValueRange { lower, upper }.find_max_constant_extent().unwrap_or(i64::MAX)
}

/// Set computations on the iterations of the loop at `dim`, whose body has the given `context`.
struct LoopAnalysis<'a> {
    space: &'a ParameterSpace,
    dim: usize,
    context: &'a Set,
}

impl LoopAnalysis<'_> {
    fn build_set(&self, condition: &Condition) -> Set {
        self.space.build_set(self.dim + 1, condition)
    }

    /// Returns the iterations in which the constraints of `leaf` on the loop's iterator hold in the whole tile. With
    /// `needs_full_tile`, its other constraints must hold too. Non-convex constraints remain for the tile to test.
    fn compute_main_iterations(&self, leaf: &Leaf, needs_full_tile: bool) -> Result<Condition> {
        let tile = self.context.clone().intersect(self.build_set(&leaf.shape.to_condition()));
        let constraints = Condition::from_set(&Set::from(leaf.domain.clone().remove_divs().simple_hull()).gist(tile))?;
        let required = constraints.list_inequalities().into_iter().filter(|expr| {
            needs_full_tile
                || expr.uses_iterator(self.dim)
                || !expr.uses_iterator(LANE_DIM) && !expr.uses_iterator(UNROLL_DIM)
        });
        let hull = Set::from(leaf.project_onto_loops(self.dim + 1).simple_hull());
        let has_instance = Condition::from_set(&hull.gist(self.context.clone()))?;
        Ok(Condition::all(required.map(|expr| leaf.shape.minimize(expr).at_least(0))).and(has_instance))
    }

    /// Narrows `main_iterations` of `leaf` to iterations without an instance of `rare_leaf`, whose convex hull is
    /// `rare_hull`. Returns `None` if `leaf` has no instance in any such range.
    fn exclude_rare_leaf(
        &self,
        main_iterations: Condition,
        leaf: &Leaf,
        rare_leaf: &Leaf,
        rare_hull: &Condition,
    ) -> Result<Option<Condition>> {
        let build_iterations = |condition: &Condition| self.build_set(condition).intersect(self.context.clone());
        if build_iterations(&main_iterations).is_disjoint(&rare_leaf.project_onto_loops(self.dim + 1))? {
            return Ok(Some(main_iterations));
        }
        let bounds = rare_hull.list_inequalities().into_iter().filter(|bound| bound.uses_iterator(self.dim));
        for bound in bounds.sorted_by_key(|bound| bound.terms().count()).rev() {
            let narrowed = main_iterations.clone().and(bound.at_most(-1));
            if !build_iterations(&narrowed).is_disjoint(&leaf.domain)? {
                return Ok(Some(narrowed));
            }
        }
        Ok(None)
    }

    /// Returns true if `first` and `second` must share one main loop: they have statements with equal domains, which
    /// may share loads; both have ordered calls; or one writes an element that the other accesses in a main iteration.
    fn must_fuse_groups(&self, first: &FusionGroup, second: &FusionGroup) -> Result<bool> {
        let common_iterations = self.build_set(&first.main_iterations.clone().and(second.main_iterations.clone()));
        let compute_footprint = |leaf: &Leaf, access| {
            leaf.compute_footprint(
                self.space,
                &leaf.domain.clone().intersect(common_iterations.clone()),
                access,
                self.dim,
            )
        };
        for (left, right) in first.leaves.iter().cartesian_product(&second.leaves) {
            if left.domain.plain_is_equal(&right.domain)?
                || left.statement.is_errno_ordered && right.statement.is_errno_ordered
            {
                return Ok(true);
            }
            for ((left_access, left_writes), (right_access, right_writes)) in
                left.accesses().cartesian_product(right.accesses().collect_vec())
            {
                if left_access.array == right_access.array
                    && (left_writes || right_writes)
                    && !compute_footprint(left, left_access).is_disjoint(&compute_footprint(right, right_access))?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Restricts the main iterations of the complete `group` to those without clamped subscripts, and to full tiles
    /// unless it is an accumulation. Returns `None` if the result is empty or not convex.
    fn finalize_main_iterations(&self, group: &FusionGroup) -> Result<Option<Condition>> {
        let mut condition = group.main_iterations.clone();
        if !group.is_accumulation {
            let full_tiles: Vec<_> =
                group.leaves.iter().map(|leaf| self.compute_main_iterations(leaf, true)).try_collect()?;
            condition = Condition::all(full_tiles).and(condition);
        }
        let is_unclamped = Condition::all(group.leaves.iter().map(|leaf| leaf.remove_clamps().1));
        let iterations = self.build_set(&is_unclamped.and(condition));
        if iterations.is_disjoint(self.context)? {
            return Ok(None);
        }
        let condition = Condition::from_set(&iterations.gist(self.context.clone()))?;
        Ok((condition.is_affine() && !matches!(condition, Condition::Any(_))).then_some(condition))
    }
}
