//! Tracks which array elements hold which SSA values. This undoes scalar promotion by LICM and load elimination by GVN:
//! a PHI that always equals an array element becomes a load of it.

use std::collections::BTreeMap;

use crate::lift::control::linear_cfg::{PointId, Position};
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::memory::{ElementRef, MemoryModel, ObjectStorage};
use crate::lift::scev::facts::KnownFacts;
use crate::lift::scev::symbols::{SymbolKind, add};
use crate::lift::statements::queries::{Lane, get_incoming_edges, get_position, skip_trivial_phis};
use crate::llvm::{IrType, IrValue, ValueKind};
use crate::scop::{AffineExpr, Condition};

/// The maximum number of PHIs through which the value of an element is followed.
const MAX_PHI_CHAIN_LENGTH: usize = 12;

struct Write {
    position: Position,
    element: ElementRef,
    /// The stored value, or `None` for a `memset` or a `memcpy`.
    value: Option<Lane>,
}

pub struct StoredValues<'a> {
    linear: &'a LinearRegion<'a>,
    facts: &'a KnownFacts<'a>,
    writes: Vec<Write>,
    /// Maps a PHI to the array element that it equals at the start of its block.
    pub phi_elements: BTreeMap<IrValue, ElementRef>,
}

impl<'a> StoredValues<'a> {
    pub fn new(linear: &'a LinearRegion<'a>, facts: &'a KnownFacts<'a>, memory: &MemoryModel) -> Self {
        let writes = memory.elements.iter().filter_map(|(&(instruction, operand, lane), element)| {
            let value = match linear.code[instruction].kind {
                ValueKind::Store => Some((skip_trivial_phis(linear, linear.code[instruction].operands[0]), lane)),
                ValueKind::Fill | ValueKind::Copy { .. } if operand == 0 => None,
                _ => return None,
            };
            Some(Write { position: get_position(linear, (instruction, lane)), element: element.clone(), value })
        });
        let mut stored_values = Self { linear, facts, writes: writes.collect(), phi_elements: BTreeMap::new() };
        let phis = linear.cfg.point_of_block.keys().flat_map(|&block| linear.code.phis(block));
        let is_candidate = |phi: &IrValue| {
            skip_trivial_phis(linear, *phi) == *phi
                && !linear.values.inductions.contains_key(phi)
                && matches!(linear.code[*phi].ty, IrType::Scalar(_))
        };
        let phis: Vec<_> = phis.filter(is_candidate).collect();
        // A PHI may equal the value of another PHI in the previous iteration, so this iterates to a fixed point.
        for _ in 0..MAX_PHI_CHAIN_LENGTH {
            let previous_count = stored_values.phi_elements.len();
            phis.iter().for_each(|&phi| stored_values.try_replace_phi(memory, phi));
            if stored_values.phi_elements.len() == previous_count {
                break;
            }
        }
        stored_values
    }

    /// Returns true if `element`, with its subscripts evaluated at `from`, has the same address and the same contents
    /// at `to`.
    pub fn is_unchanged(&self, memory: &MemoryModel, element: &ElementRef, from: Position, to: Position) -> bool {
        let (cfg, symbols) = (&self.linear.cfg, self.linear.symbols);
        let depth = cfg.shared_depth(from.point, to.point);
        let is_other_element = depth < cfg.depth(from.point)
            && (element.subscripts.iter().any(|subscript| symbols.get_variance(subscript).varies_from(depth))
                || get_rotation_depth(memory, element) >= Some(depth));
        !is_other_element
            && !self.writes.iter().any(|write| {
                cfg.lies_between(from, write.position, to) && self.may_overlap(memory, element, write, depth)
            })
    }

    /// Returns true if `write` may overwrite `element` in the same iteration of the outermost `depth` loops.
    fn may_overlap(&self, memory: &MemoryModel, element: &ElementRef, write: &Write, depth: usize) -> bool {
        let is_rotating =
            |element: &ElementRef| get_rotation_depth(memory, element).is_some_and(|rotation| rotation < depth);
        let (read, written) = (memory.list_arrays(element.array), memory.list_arrays(write.element.array));
        if is_rotating(element) && is_rotating(&write.element) && read.len() == written.len() {
            return read.iter().zip(&written).any(|(read, written)| read == written);
        }
        if read.len() > 1 || written.len() > 1 || write.value.is_none() {
            return read.iter().any(|array| written.contains(array));
        }
        element.array == write.element.array && {
            let pairs = element
                .subscripts
                .iter()
                .zip(&write.element.subscripts)
                .filter(|pair| self.linear.symbols.is_affine(pair.0) && self.linear.symbols.is_affine(pair.1));
            let is_same_element = Condition::all(pairs.map(|(read, written)| read.clone().equals(written.clone())));
            let (cfg, facts) = (&self.linear.cfg, self.facts);
            is_same_element.as_constant().unwrap_or_else(|| {
                facts.refutes(cfg.depth(write.position.point), &is_same_element.and(cfg.domain(write.position.point)))
                    != Ok(true)
            })
        }
    }

    /// Lists the unconditional stores of `value` that dominate `position`.
    fn list_dominating_writes(&self, value: Lane, position: Position) -> impl Iterator<Item = &Write> {
        let cfg = &self.linear.cfg;
        let is_dominating = move |write: &&Write| {
            write.position < position
                && cfg.dominates(write.position.point, position.point)
                && !cfg.is_predicated(write.position.point)
        };
        self.writes.iter().filter(move |write| write.value == Some(value)).filter(is_dominating)
    }

    /// Returns an element to which `value` has been stored and which still holds it at `position`.
    pub fn find_stored_copy(&self, memory: &MemoryModel, value: Lane, position: Position) -> Option<&ElementRef> {
        self.list_dominating_writes(value, position)
            .find(|write| self.is_unchanged(memory, &write.element, write.position, position))
            .map(|write| &write.element)
    }

    /// Lists the elements that have held `value` before `position`, each with a position at which it did.
    fn list_available_elements(
        &self,
        memory: &MemoryModel,
        value: IrValue,
        position: Position,
    ) -> Vec<(ElementRef, Position)> {
        let linear = self.linear;
        let mut available: Vec<_> = self
            .list_dominating_writes((value, 0), position)
            .map(|write| (write.element.clone(), write.position))
            .collect();
        if let Some(defining_point) =
            linear.get_defining_point(value).filter(|&defining_point| !linear.cfg.is_predicated(defining_point))
        {
            let loaded = memory.elements.get(&(value, 0, 0)).filter(|_| linear.code[value].kind == ValueKind::Load);
            available.extend(loaded.map(|element| (element.clone(), get_position(linear, (value, 0)))));
            available.extend(
                self.phi_elements.get(&value).map(|element| (element.clone(), Position::start(defining_point))),
            );
        }
        available
    }

    /// Adds `phi` to `phi_elements` if it equals an element that holds one of its incoming values.
    fn try_replace_phi(&mut self, memory: &MemoryModel, phi: IrValue) {
        let linear = self.linear;
        let Some(defining_point) = linear.get_defining_point(phi).filter(|_| !self.phi_elements.contains_key(&phi))
        else {
            return;
        };
        let is_header = get_incoming_edges(linear, phi).iter().any(|edge| edge.is_backedge);
        let depth = linear.cfg.depth(defining_point);
        for edge in get_incoming_edges(linear, phi).iter().filter(|edge| edge.is_backedge == is_header) {
            let Some(value) = linear.get_incoming_value(phi, edge).map(|value| skip_trivial_phis(linear, value)) else {
                continue;
            };
            for (element, _) in self.list_available_elements(memory, value, Position::end(edge.point, 0)) {
                let element = if is_header {
                    self.substitute_iteration(memory, &element, depth - 1, &(AffineExpr::iterator(depth - 1) - 1))
                } else {
                    Some(element)
                };
                let mut assumed = BTreeMap::new();
                if element.is_some_and(|element| self.prove_phi_equals_element(memory, phi, &element, &mut assumed)) {
                    return self.phi_elements.extend(assumed);
                }
            }
        }
    }

    /// Returns `element` with `iteration` in place of the iterator at `depth`, or `None` if that loop rotates its
    /// array.
    fn substitute_iteration(
        &self,
        memory: &MemoryModel,
        element: &ElementRef,
        depth: usize,
        iteration: &AffineExpr,
    ) -> Option<ElementRef> {
        let is_rotating = get_rotation_depth(memory, element) == Some(depth);
        let subscripts = element
            .subscripts
            .iter()
            .map(|subscript| self.linear.symbols.substitute_iterator(subscript, depth, iteration));
        Some(ElementRef {
            array: element.array,
            subscripts: subscripts.collect::<Option<_>>().filter(|_| !is_rotating)?,
        })
    }

    /// Proves by induction that `phi` equals `element` at the start of its block. `assumed` collects the induction
    /// hypotheses, which are valid only if the whole proof succeeds.
    fn prove_phi_equals_element(
        &self,
        memory: &MemoryModel,
        phi: IrValue,
        element: &ElementRef,
        assumed: &mut BTreeMap<IrValue, ElementRef>,
    ) -> bool {
        let linear = self.linear;
        let Some(defining_point) = linear.get_defining_point(phi) else { return false };
        let (depth, edges) = (linear.cfg.depth(defining_point), get_incoming_edges(linear, phi));
        let is_affine_in_scope = |subscript: &AffineExpr| {
            linear.symbols.is_affine(subscript) && !linear.symbols.get_variance(subscript).varies_from(depth)
        };
        let is_header =
            linear.code[phi].block.is_some_and(|block| linear.function.get_loop_with_header(block).is_some());
        if edges.is_empty()
            || assumed.len() >= MAX_PHI_CHAIN_LENGTH
            || linear.cfg.is_predicated(defining_point)
            || !element.subscripts.iter().all(is_affine_in_scope)
        {
            return false;
        }
        assumed.insert(phi, element.clone());
        edges.iter().all(|edge| {
            let element = match (is_header, edge.is_backedge) {
                (false, _) => Some(element.clone()),
                (true, false) => self.substitute_iteration(memory, element, depth - 1, &0.into()),
                (true, true) => {
                    self.substitute_iteration(memory, element, depth - 1, &(AffineExpr::iterator(depth - 1) + 1))
                }
            };
            let value = linear.get_incoming_value(phi, edge).map(|value| skip_trivial_phis(linear, value));
            element
                .zip(value)
                .is_some_and(|(element, value)| self.holds_value(memory, &element, value, edge.point, assumed))
        })
    }

    /// Returns true if `element` holds `value` at the end of `point`.
    fn holds_value(
        &self,
        memory: &MemoryModel,
        element: &ElementRef,
        value: IrValue,
        point: PointId,
        assumed: &mut BTreeMap<IrValue, ElementRef>,
    ) -> bool {
        let (linear, position) = (self.linear, Position::end(point, 0));
        if self.list_available_elements(memory, value, position).iter().any(|(available, from)| {
            self.is_same_element(available, element, point) && self.is_unchanged(memory, available, *from, position)
        }) {
            return true;
        }
        let Some(defining_point) = linear.get_defining_point(value) else {
            return self.is_loaded_before_region(memory, element, value)
                && self.is_unchanged(memory, element, Position::start(PointId(0)), position);
        };
        let is_proven = match assumed.get(&value) {
            Some(assumed_element) => assumed_element == element,
            None => {
                !linear.values.inductions.contains_key(&value)
                    && self.prove_phi_equals_element(memory, value, element, assumed)
            }
        };
        is_proven && self.is_unchanged(memory, element, Position::start(defining_point), position)
    }

    fn is_same_element(&self, first: &ElementRef, second: &ElementRef, point: PointId) -> bool {
        let domain = &self.linear.cfg.points[point].path_condition.domain;
        let depth = self.linear.cfg.depth(point);
        let are_equal = |(first, second): (&AffineExpr, &AffineExpr)| {
            first == second
                || (!domain.is_true()
                    && !self.linear.symbols.get_variance(first).varies_from(depth)
                    && self.facts.proves_equal(self.linear.cfg.depth(point), domain, first, second))
        };
        first.array == second.array && first.subscripts.iter().zip(&second.subscripts).all(are_equal)
    }

    /// Returns true if `value`, which is defined before the region, is the contents of `element` on entry to the
    /// region.
    fn is_loaded_before_region(&self, memory: &MemoryModel, element: &ElementRef, value: IrValue) -> bool {
        let (linear, object) = (self.linear, &memory.objects[element.array]);
        let ObjectStorage::Strided { base, strides } = &object.storage else { return false };
        let add_offset =
            |address: AffineExpr, (subscript, stride)| add(&address, &linear.symbols.multiply(subscript, stride)?);
        let address = element.subscripts.iter().zip(strides).try_fold(base.clone(), add_offset);
        let loaded = linear.values.earlier_loads.get(&value).map(|&symbol| linear.symbols.get(symbol));
        loaded
            .zip(address)
            .is_some_and(|(loaded, address)| loaded.ty == object.element && loaded.kind == SymbolKind::Loaded(address))
    }
}

/// Returns the depth of the loop that rotates the array of `element`, if it is a rotating buffer.
fn get_rotation_depth(memory: &MemoryModel, element: &ElementRef) -> Option<usize> {
    if let ObjectStorage::Rotating { depth, .. } = memory.objects[element.array].storage { Some(depth) } else { None }
}
