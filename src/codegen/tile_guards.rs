//! Computes the conditions that a register tile must test, because the enclosing loops do not enforce them.

use super::element::ElementRef;
use super::iterators::UNROLL_DIM;
use super::loop_tree::Leaf;
use super::masks::TileMask;
use super::scalar_replace::Promotions;
use crate::base::refusal::Result;
use crate::isl::{Dim, Set};
use crate::scop::{Condition, ParameterSpace};

/// The conditions of the leaves of one jam group.
pub struct TileGuards<'l> {
    /// The leaves that may have an instance.
    pub leaves: Vec<GuardedLeaf<'l>>,
    /// The condition that all leaves and unrolled copies share. Their masks omit it.
    pub common: Condition,
    pub unroll_factor: i64,
}

pub struct GuardedLeaf<'l> {
    pub leaf: &'l Leaf,
    pub mask: TileMask,
    /// Whether a promoted element that the leaf writes has live values outside the leaf's domain.
    pub needs_blend: bool,
}

impl<'l> TileGuards<'l> {
    pub fn compute(space: &ParameterSpace, promotions: &Promotions, leaves: &'l [Leaf], context: &Set) -> Result<Self> {
        let mut guarded: Vec<GuardedLeaf> = Vec::new();
        for leaf in leaves {
            let with_same_domain = guarded.iter().find(|other| {
                other.leaf.shape.lane_count == leaf.shape.lane_count
                    && other.leaf.domain.plain_is_equal(&leaf.domain) == Ok(true)
            });
            let mask = match with_same_domain {
                Some(other) => other.mask.clone(),
                None => TileMask::compute(space, leaf.domain.clone(), context, leaf.shape)?,
            };
            guarded.push(GuardedLeaf { leaf, mask, needs_blend: needs_blend(space, promotions, leaf, context)? });
        }
        guarded.retain(|guarded| guarded.mask.copies != Condition::FALSE);
        let is_common = |part: &&Condition| {
            !part.uses_iterator(UNROLL_DIM)
                && guarded.iter().all(|guarded| guarded.mask.copies.conjuncts().contains(part))
        };
        let candidates = guarded.iter().take(1).flat_map(|guarded| guarded.mask.copies.conjuncts());
        let common = Condition::all(candidates.filter(is_common).cloned());
        for GuardedLeaf { mask, .. } in &mut guarded {
            mask.copies = Condition::all(
                mask.copies.conjuncts().iter().filter(|part| !common.conjuncts().contains(part)).cloned(),
            );
        }
        Ok(Self { leaves: guarded, common, unroll_factor: leaves.first().map_or(1, |leaf| leaf.shape.unroll_factor) })
    }

    pub fn are_all_copies_active(&self) -> bool {
        self.leaves.iter().all(|guarded| guarded.mask.copies.is_true())
    }

    /// Returns true if all unrolled copies and lanes are active wherever `self.common` holds.
    pub fn is_always_full(&self) -> bool {
        self.are_all_copies_active() && self.leaves.iter().all(|guarded| guarded.mask.lanes.is_true())
    }
}

fn needs_blend(space: &ParameterSpace, promotions: &Promotions, leaf: &Leaf, context: &Set) -> Result<bool> {
    let mut needs_blend = false;
    let written = leaf.statement.writes().filter_map(|write| ElementRef::from_access(write, leaf.shape.lane_count));
    for promoted in written.filter_map(|element| promotions.find(&element)) {
        let inner_dim_count = leaf.dim_count - promoted.live_lanes.dim(Dim::Out)?;
        let live_lanes = promoted.live_lanes.clone().add_dims(Dim::Out, inner_dim_count);
        let tile = space.build_set(leaf.dim_count, &leaf.shape.to_condition());
        needs_blend |= !live_lanes.intersect(context.clone()).intersect(tile).is_subset(&leaf.domain)?;
    }
    Ok(needs_blend)
}
