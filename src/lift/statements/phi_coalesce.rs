//! Assigns temporaries to PHIs. PHIs that are connected by copies are coalesced into one temporary unless they
//! interfere, so that an accumulator needs no copies.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::base::Op;
use crate::base::op::Binary;
use crate::lift::control::linear_cfg::{IncomingEdge, PointId, Position};
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::memory::MemoryModel;
use crate::lift::statements::phi_to_load::StoredValues;
use crate::lift::statements::queries::{
    STEPS_PER_INSTRUCTION, get_incoming_edges, get_position, is_merge_phi, skip_trivial_phis,
};
use crate::llvm::{IrValue, ValueKind};

/// The assignment of an incoming value to a PHI on one edge.
pub struct PhiCopy {
    pub phi: IrValue,
    edge: IncomingEdge,
    /// `None` stands for the value that the PHI has on entry to the region.
    pub value: Option<IrValue>,
    pub position: Position,
    /// The PHI whose temporary may already hold `value`, and the position from which it does.
    source: Option<(IrValue, Position)>,
}

pub struct PhiCongruenceClasses<'a> {
    linear: &'a LinearRegion<'a>,
    /// The users of each value that the statements need. A root, such as a store or a live-out, is its own user.
    users: BTreeMap<IrValue, BTreeSet<IrValue>>,
    /// Maps each PHI that has a temporary to the first PHI of its congruence class.
    pub representatives: BTreeMap<IrValue, IrValue>,
    pub copies: Vec<PhiCopy>,
}

impl<'a> PhiCongruenceClasses<'a> {
    /// Builds the classes of the PHIs on which `roots` depend.
    pub fn new(
        linear: &'a LinearRegion<'a>,
        memory: &MemoryModel,
        stored_values: &StoredValues,
        roots: &[IrValue],
    ) -> Self {
        let mut classes = Self { linear, users: BTreeMap::new(), representatives: BTreeMap::new(), copies: Vec::new() };
        let mut pending: Vec<_> = roots
            .iter()
            .map(|&root| skip_trivial_phis(linear, root))
            .filter(|&root| linear.get_defining_point(root).is_some())
            .collect();
        classes.users.extend(pending.iter().map(|&root| (root, BTreeSet::from([root]))));
        while let Some(user) = pending.pop() {
            for input in list_inputs(linear, memory, stored_values, user)
                .into_iter()
                .map(|input| skip_trivial_phis(linear, input))
                .filter(|&input| linear.get_defining_point(input).is_some())
            {
                pending.extend((!classes.users.contains_key(&input)).then_some(input));
                classes.users.entry(input).or_default().insert(user);
            }
        }
        let needs_temporary = |phi: &IrValue| {
            !get_incoming_edges(linear, *phi).is_empty()
                && !linear.values.inductions.contains_key(phi)
                && !stored_values.phi_elements.contains_key(phi)
                && !is_merge_phi(linear, *phi)
        };
        classes.representatives = classes.users.keys().copied().filter(needs_temporary).map(|phi| (phi, phi)).collect();
        classes.collect_copies();
        for index in 0..classes.copies.len() {
            if let Some((source, _)) = classes.copies[index].source {
                classes.try_coalesce(classes.copies[index].phi, source);
            }
        }
        classes
    }

    fn collect_copies(&mut self) {
        let linear = self.linear;
        for &phi in self.representatives.keys() {
            for &edge in get_incoming_edges(linear, phi) {
                let value = linear.get_incoming_value(phi, &edge).map(|value| skip_trivial_phis(linear, value));
                self.copies.push(PhiCopy { phi, edge, value, position: Position::end(edge.point, 0), source: None });
            }
        }
        // A copy that reads more PHIs of its block runs first, while those still have their old values.
        let mut copies = std::mem::take(&mut self.copies);
        copies.sort_by_cached_key(|copy| (copy.edge.point, std::cmp::Reverse(self.count_sibling_phis_read(copy))));
        for (order, copy) in copies.iter_mut().enumerate() {
            copy.position = Position::end(copy.edge.point, (order as u32 + 1) * STEPS_PER_INSTRUCTION);
        }
        self.copies = copies;
        for index in 0..self.copies.len() {
            let PhiCopy { value: Some(value), position, .. } = self.copies[index] else { continue };
            let phi_source = self
                .representatives
                .contains_key(&value)
                .then(|| (value, Position::start(get_position(linear, (value, 0)).point)));
            self.copies[index].source = phi_source.or_else(|| self.list_backedge_copies(value, position).next());
        }
    }

    /// Counts the other PHIs in the block of `copy.phi` from which `copy.value` is computed.
    fn count_sibling_phis_read(&self, copy: &PhiCopy) -> usize {
        let code = self.linear.code;
        let (mut pending, mut visited) = (Vec::from_iter(copy.value), BTreeSet::new());
        while let Some(value) = pending.pop() {
            if self.users.contains_key(&value) && visited.insert(value) && !self.representatives.contains_key(&value) {
                pending.extend(&code[value].operands);
            }
        }
        visited
            .iter()
            .filter(|&&value| {
                value != copy.phi
                    && self.representatives.contains_key(&value)
                    && code[value].block == code[copy.phi].block
            })
            .count()
    }

    /// Lists the PHIs to which a backedge has certainly copied `value` before `position`, each with the position of the
    /// copy.
    pub fn list_backedge_copies(
        &self,
        value: IrValue,
        position: Position,
    ) -> impl Iterator<Item = (IrValue, Position)> {
        let is_earlier = move |copy: &&PhiCopy| {
            copy.edge.is_backedge
                && copy.value == Some(value)
                && Position { step: copy.position.step + STEPS_PER_INSTRUCTION, ..copy.position } <= position
                && self.linear.cfg.dominates(copy.position.point, position.point)
                && !self.is_conditional(copy)
        };
        self.copies.iter().filter(is_earlier).map(|copy| (copy.phi, copy.position))
    }

    /// Returns true if a data-dependent branch decides whether `copy` or another copy to its PHI executes.
    pub fn is_conditional(&self, copy: &PhiCopy) -> bool {
        let points = &self.linear.cfg.points;
        points[copy.edge.point].path_condition.predicate
            != points[get_position(self.linear, (copy.phi, 0)).point].path_condition.predicate
    }

    /// Returns true if the source and the destination of `copy` share a temporary.
    pub fn is_redundant(&self, copy: &PhiCopy) -> bool {
        copy.source.is_some_and(|(source, _)| self.representatives[&source] == self.representatives[&copy.phi])
    }

    /// Returns true if `lane` of the temporary of `phi` may be written between `from` and `to`.
    pub fn is_overwritten(&self, phi: IrValue, lane: usize, from: Position, to: Position) -> bool {
        self.copies.iter().any(|copy| {
            let write_position = Position { step: copy.position.step + lane as u32, ..copy.position };
            self.representatives[&copy.phi] == self.representatives[&phi]
                && copy.position != from
                && !self.is_redundant(copy)
                && self.linear.cfg.lies_between(from, write_position, to)
        })
    }

    /// Merges the classes of the PHIs `first` and `second` unless they interfere.
    fn try_coalesce(&mut self, first: IrValue, second: IrValue) {
        let linear = self.linear;
        let (representative, absorbed) = (
            self.representatives[&first].min(self.representatives[&second]),
            self.representatives[&first].max(self.representatives[&second]),
        );
        let members: Vec<_> = self
            .representatives
            .iter()
            .filter(|(_, class)| [representative, absorbed].contains(class))
            .map(|(&phi, _)| phi)
            .collect();
        let points: BTreeSet<_> = members.iter().map(|&phi| get_position(linear, (phi, 0)).point).collect();
        let have_equal_predicates =
            points.iter().map(|&point| &linear.cfg.points[point].path_condition.predicate).all_equal();
        let member_copies = || self.copies.iter().filter(|copy| members.contains(&copy.phi));
        if representative == absorbed
            || points.len() < members.len()
            || !have_equal_predicates
            || member_copies().any(|copy| self.is_conditional(copy))
        {
            return;
        }
        let (previous_representatives, clobbered_use_count) =
            (self.representatives.clone(), self.count_clobbered_uses(&members));
        self.representatives.extend(members.iter().map(|&phi| (phi, representative)));
        let is_source_overwritten = |copy: &PhiCopy| {
            members.contains(&copy.phi)
                && self.is_redundant(copy)
                && copy
                    .source
                    .is_some_and(|(source, defined_at)| self.is_overwritten(source, 0, defined_at, copy.position))
        };
        let points = self.copies.iter().filter(|copy| members.contains(&copy.phi)).map(|copy| copy.position.point);
        if self.copies.iter().any(is_source_overwritten)
            || self.count_clobbered_uses(&members) > clobbered_use_count
            || self.have_conflicting_copies(&members, points.collect())
        {
            self.representatives = previous_representatives;
        }
    }

    /// Returns true if `members` receive different values at one of `points`, as on an edge from one loop to the next.
    fn have_conflicting_copies(&self, members: &[IrValue], points: BTreeSet<PointId>) -> bool {
        points.into_iter().any(|point| {
            let copies = self.copies.iter().filter(|copy| copy.position.point == point && members.contains(&copy.phi));
            !copies.map(|copy| copy.value).all_equal()
        })
    }

    /// Counts the uses of `members`, and of their backedge values, before which the temporary is overwritten.
    fn count_clobbered_uses(&self, members: &[IrValue]) -> usize {
        let linear = self.linear;
        let phi_values = members.iter().map(|&phi| (phi, phi, Position::start(get_position(linear, (phi, 0)).point)));
        let backedge_copies = self.copies.iter().filter(|copy| copy.edge.is_backedge && members.contains(&copy.phi));
        let held_values =
            phi_values.chain(backedge_copies.filter_map(|copy| Some((copy.phi, copy.value?, copy.position))));
        let count_clobbered = |(phi, value, defined_at): (IrValue, IrValue, Position)| {
            let users =
                self.users.get(&value).into_iter().flatten().filter(|user| !self.representatives.contains_key(user));
            let computation_uses = users.filter_map(|&user| {
                if user == value { linear.cfg.end.map(Position::start) } else { Some(get_position(linear, (user, 0))) }
            });
            let copy_uses = self.copies.iter().filter(|copy| copy.value == Some(value)).map(|copy| copy.position);
            computation_uses
                .chain(copy_uses)
                .filter(|&use_position| {
                    use_position > defined_at && self.is_overwritten(phi, 0, defined_at, use_position)
                })
                .count()
        };
        held_values.map(count_clobbered).sum()
    }

    /// Returns the expensive operations, and the values computed from them, that several statements would each
    /// recompute.
    pub fn find_shared_values(&self, stored_values: &StoredValues, memory: &MemoryModel) -> BTreeSet<IrValue> {
        let (linear, code) = (self.linear, self.linear.code);
        let mut expensive_values = BTreeSet::new();
        for &value in self.users.keys() {
            let is_expensive = match &code[value].kind {
                ValueKind::Call(_) => true,
                ValueKind::Apply(Op::Binary(binary, _), _)
                    if binary.can_trap() || matches!(binary, Binary::FDiv | Binary::FRem) =>
                {
                    true
                }
                ValueKind::Apply(Op::Intrinsic(name, _), _) if name == "sqrt" => true,
                ValueKind::Apply(..) => code[value]
                    .operands
                    .iter()
                    .any(|operand| expensive_values.contains(operand) && code[*operand].block == code[value].block),
                _ => false,
            };
            expensive_values.extend(is_expensive.then_some(value));
        }
        // `owners` maps each value to the root of the statement that computes it, or to `None` if there are several.
        let (mut owners, mut shared) = (BTreeMap::new(), BTreeSet::new());
        for (&value, users) in self.users.iter().rev() {
            let get_owner = |user: &IrValue| {
                if self.representatives.contains_key(user) {
                    Some(*user)
                } else {
                    owners.get(user).copied().unwrap_or(Some(*user))
                }
            };
            let owner = users.iter().map(get_owner).all_equal_value().ok().flatten();
            let is_stored = || {
                stored_values
                    .find_stored_copy(memory, (value, 0), Position::end(get_position(linear, (value, 0)).point, 0))
                    .is_some()
            };
            let needs_own_statement = owner.is_none() && expensive_values.contains(&value);
            shared.extend((needs_own_statement && !is_stored()).then_some(value));
            owners.insert(value, if needs_own_statement { Some(value) } else { owner });
        }
        shared
    }
}

/// Lists the values from which the model computes `value`, including subscripts and branch conditions.
fn list_inputs(
    linear: &LinearRegion,
    memory: &MemoryModel,
    stored_values: &StoredValues,
    value: IrValue,
) -> Vec<IrValue> {
    let (definition, points) = (&linear.code[value], &linear.cfg.points);
    let subscripts =
        memory.elements.range((value, 0, 0)..(IrValue(value.0 + 1), 0, 0)).flat_map(|(_, element)| &element.subscripts);
    let mut inputs: Vec<_> = subscripts.flat_map(|subscript| linear.symbols.list_data_values(subscript)).collect();
    match definition.kind {
        _ if stored_values.phi_elements.contains_key(&value) || memory.hoisted.contains_key(&value) => return inputs,
        _ if let Some(induction) = linear.values.inductions.get(&value) => {
            return linear.symbols.list_data_values(&induction.expr);
        }
        ValueKind::Phi(_) => {
            for edge in get_incoming_edges(linear, value) {
                inputs.extend(
                    linear
                        .get_incoming_value(value, edge)
                        .into_iter()
                        .chain(points[edge.point].path_condition.list_tested_values()),
                );
            }
        }
        ValueKind::Store => inputs.push(definition.operands[0]),
        ValueKind::Fill => inputs.push(definition.operands[1]),
        ValueKind::Load | ValueKind::Copy { .. } => {}
        _ => inputs.extend(&definition.operands),
    }
    inputs.extend(points[get_position(linear, (value, 0)).point].path_condition.list_tested_values());
    inputs
}
