//! Scalar replacement: keeps an element in variables during a loop, if its subscripts are invariant in the loop and no
//! conflicting access can reach it through other subscripts.

use itertools::Itertools;

use super::element::ElementRef;
use super::emitter::Emitter;
use super::iterators::{LANE_DIM, TileShape, UNROLL_DIM, UnrollIndex};
use super::layout::Layout;
use super::loop_tree::Leaf;
use super::masks::{TileMask, emit_mask};
use super::memory::MemoryEmitter;
use crate::base::refusal::Result;
use crate::isl::{Dim, Set};
use crate::kernel::{Register, Variable};
use crate::scop::{Access, AffineExpr, ParameterSpace};

/// The elements that the enclosing loops keep in variables.
#[derive(Clone, Default)]
pub struct Promotions(Vec<PromotedElement>);

#[derive(Clone)]
pub struct PromotedElement {
    element: ElementRef,
    /// One variable for each unrolled copy, or a single one if `element` does not depend on the unroll index.
    variables: Vec<Variable>,
    /// `{ [unroll index, lane, outer loops] }`: the lanes that the loop accesses.
    pub live_lanes: Set,
    pub is_written: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopLevel {
    Innermost,
    Outer,
}

impl Promotions {
    pub fn find(&self, element: &ElementRef) -> Option<&PromotedElement> {
        self.0.iter().find(|promoted| promoted.element == *element)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl PromotedElement {
    pub fn has_variable_per_copy(&self) -> bool {
        self.variables.len() > 1
    }

    /// Returns the variable of the copy `unroll_index`, or `None` if that is known only at run time.
    pub fn get_variable(&self, unroll_index: UnrollIndex) -> Option<Variable> {
        Some(self.variables[if self.has_variable_per_copy() { unroll_index.get_position()? } else { 0 }])
    }
}

/// Loads the promotable elements of the loop around `leaves`, calls `emit_loop` with them added to `outer`, and stores
/// those that the loop writes. `context` holds on entry to the loop.
pub fn with_promotions(
    emitter: &mut Emitter,
    memory: &MemoryEmitter,
    outer: &Promotions,
    leaves: &[&Leaf],
    context: &Set,
    level: LoopLevel,
    emit_loop: impl FnOnce(&mut Emitter, &Promotions) -> Result<()>,
) -> Result<()> {
    let (depth, layout) = (emitter.depth(), memory.layout);
    let (mut promotions, mut write_backs) = (outer.clone(), Vec::new());
    for group in find_promotable_groups(layout, outer, leaves, depth, level)? {
        let Some(live_lanes) = group.compute_accessed_lanes(depth, |_| true) else { continue };
        let shape = TileShape { unroll_factor: group.copy_count, lane_count: group.element.lane_count };
        let live_mask = TileMask::compute(&layout.space, live_lanes.clone(), context, shape)?;
        let zero = emitter.builder.constant(group.element.get_type(layout), 0);
        let variables: Vec<_> = (0..group.copy_count).map(|_| emitter.builder.create_variable(zero)).collect();
        for_each_active_copy(emitter, &group.element, &live_mask, &variables, |emitter, element, variable, mask| {
            let value = memory.emit_load(emitter, element, mask);
            emitter.builder.assign(variable, value);
            Ok(())
        })?;
        if let Some(written_lanes) = group.compute_accessed_lanes(depth, |access| access.is_write) {
            let written_mask = if written_lanes.plain_is_equal(&live_lanes)? {
                live_mask
            } else {
                TileMask::compute(&layout.space, written_lanes, context, shape)?
            };
            write_backs.push((group.element.clone(), written_mask, variables.clone()));
        }
        let is_written = group.is_written();
        promotions.0.push(PromotedElement { element: group.element, variables, live_lanes, is_written });
    }
    emit_loop(emitter, &promotions)?;
    write_backs.iter().try_for_each(|(element, written_mask, variables)| {
        for_each_active_copy(emitter, element, written_mask, variables, |emitter, element, variable, mask| {
            let value = emitter.builder.read_variable(variable);
            memory.emit_store(emitter, element, value, mask)
        })
    })
}

/// Calls `emit` with the element, the variable and the lane mask of each unrolled copy, under that copy's condition.
fn for_each_active_copy(
    emitter: &mut Emitter,
    element: &ElementRef,
    tile_mask: &TileMask,
    variables: &[Variable],
    mut emit: impl FnMut(&mut Emitter, &ElementRef, Variable, Option<Register>) -> Result<()>,
) -> Result<()> {
    for (unroll_index, &variable) in (0..).map(AffineExpr::from).zip(variables) {
        // The mask is emitted outside the branch, so that later copies can reuse it.
        let mask = emit_mask(emitter, &tile_mask.lanes.with_iterator(UNROLL_DIM, &unroll_index), element.lane_count);
        emitter.emit_guarded(&tile_mask.copies.with_iterator(UNROLL_DIM, &unroll_index), |emitter| {
            emit(emitter, &element.with_iterator(UNROLL_DIM, &unroll_index), variable, mask)
        })?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct LeafAccess<'l> {
    leaf: &'l Leaf,
    access: &'l Access,
    is_write: bool,
}

/// The accesses of a loop that have the same loop-invariant subscripts.
struct AccessGroup<'l> {
    element: ElementRef,
    /// The unroll factor if `element` depends on the unroll index, else 1.
    copy_count: i64,
    members: Vec<LeafAccess<'l>>,
}

impl AccessGroup<'_> {
    fn is_written(&self) -> bool {
        self.members.iter().any(|member| member.is_write)
    }

    /// `{ [unroll index, lane, outer loops] }`: the lanes that the members for which `is_included` holds access during
    /// the loop at `depth`. Returns `None` if there is no such member.
    fn compute_accessed_lanes(&self, depth: usize, is_included: impl Fn(&LeafAccess) -> bool) -> Option<Set> {
        let leaves = self.members.iter().filter(|member| is_included(member)).map(|member| member.leaf);
        let lanes = leaves
            .dedup_by(|left, right| std::ptr::eq(*left, *right))
            .map(|leaf| leaf.project_domain(depth))
            .reduce(Set::union)?;
        let unused_dims = [UNROLL_DIM, LANE_DIM].into_iter().filter(|&dim| !self.element.uses(dim));
        Some(unused_dims.fold(lanes, |lanes, dim| lanes.eliminate(Dim::Out, dim, 1)))
    }

    /// Returns true if one of `accesses` that is not a member may access the group's elements during the loop at
    /// `depth`, and either it or the group writes them.
    fn has_conflict(&self, space: &ParameterSpace, accesses: &[LeafAccess], depth: usize) -> Result<bool> {
        let compute_footprint =
            |&LeafAccess { leaf, access, .. }: &LeafAccess| leaf.compute_footprint(space, &leaf.domain, access, depth);
        let is_member = |access: &Access| self.members.iter().any(|member| std::ptr::eq(member.access, access));
        let others = accesses.iter().filter(|other| {
            other.access.array == self.element.array
                && !is_member(other.access)
                && (other.is_write || self.is_written())
        });
        let mut footprint = None;
        for other in others {
            let footprint = footprint.get_or_insert_with(|| {
                self.members.iter().map(compute_footprint).reduce(Set::union).expect("a group has a member")
            });
            if !footprint.is_disjoint(&compute_footprint(other))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Returns the groups that are legal and profitable to promote in the loop at `depth` around `leaves`.
fn find_promotable_groups<'l>(
    layout: &Layout,
    outer: &Promotions,
    leaves: &[&'l Leaf],
    depth: usize,
    level: LoopLevel,
) -> Result<Vec<AccessGroup<'l>>> {
    let is_innermost = level == LoopLevel::Innermost;
    let accesses = leaves
        .iter()
        .flat_map(|&leaf| leaf.accesses().map(move |(access, is_write)| LeafAccess { leaf, access, is_write }))
        .collect_vec();
    let mut promotable = Vec::new();
    for group in group_invariant_accesses(&accesses, depth) {
        let buffer = layout.buffers.get(&group.element.array);
        // A private buffer has no contents outside its scope, and reads of a packed buffer name its source array.
        let is_in_scope =
            buffer.is_none_or(|buffer| buffer.source.is_none() && buffer.depth <= depth + usize::from(is_innermost));
        let is_safe_to_load = buffer.is_some() || group.members.iter().all(|member| member.access.predicate.is_none());
        let is_profitable = is_innermost || group.is_written();
        if is_in_scope
            && is_safe_to_load
            && is_profitable
            && outer.find(&group.element).is_none()
            && (!group.is_written() || is_injective_in_tile(&group.element))
            && !group.has_conflict(&layout.space, &accesses, depth)?
        {
            promotable.push(group);
        }
    }
    Ok(promotable)
}

/// Groups those `accesses` whose subscripts use only the first `depth` dimensions.
fn group_invariant_accesses<'l>(accesses: &[LeafAccess<'l>], depth: usize) -> Vec<AccessGroup<'l>> {
    let mut groups: Vec<AccessGroup> = Vec::new();
    for &member in accesses {
        let shape = member.leaf.shape;
        let element = ElementRef::from_access(member.access, shape.lane_count);
        let Some(element) = element.filter(|element| element.subscripts.iter().all(|expr| expr.depth() <= depth))
        else {
            continue;
        };
        let copy_count = if element.uses(UNROLL_DIM) { shape.unroll_factor } else { 1 };
        match groups.iter_mut().find(|group| group.element == element && group.copy_count == copy_count) {
            Some(group) => group.members.push(member),
            None => groups.push(AccessGroup { element, copy_count, members: vec![member] }),
        }
    }
    groups
}

/// Returns true if different values of the tile dimensions that `element` uses are certain to give different elements.
fn is_injective_in_tile(element: &ElementRef) -> bool {
    [(UNROLL_DIM, LANE_DIM), (LANE_DIM, UNROLL_DIM)].into_iter().all(|(dim, other_dim)| {
        let determines_dim =
            |expr: &AffineExpr| expr.slope(dim).is_some_and(|slope| slope != 0) && !expr.uses_iterator(other_dim);
        !element.uses(dim) || element.subscripts.iter().any(determines_dim)
    })
}
