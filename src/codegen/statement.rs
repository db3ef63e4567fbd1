//! Emits one unrolled copy of one statement of a register tile.

use itertools::Itertools;

use super::access_kinds::compute_stride;
use super::element::ElementRef;
use super::emitter::Emitter;
use super::forward_stores::AvailableValues;
use super::iterators::{LANE_DIM, UNROLL_DIM, UnrollIndex};
use super::loop_tree::Leaf;
use super::masks::{InstanceMasks, emit_lane_condition, intersect_masks, resize_mask};
use super::memory::MemoryEmitter;
use super::operations::OperationEmitter;
use super::scalar_replace::Promotions;
use crate::base::op::Binary;
use crate::base::refusal::Result;
use crate::base::{Op, PrimaryMap, Refusal, Scalar};
use crate::kernel::{Builder, Instruction, Register, Type, Variable};
use crate::scop::{Access, AffineExpr, ArrayId, Node, Store, Subscript, ValueId};

/// One unrolled copy of one leaf.
#[derive(Clone, Copy)]
pub struct Instance<'l> {
    pub leaf: &'l Leaf,
    pub unroll_index: UnrollIndex,
    pub masks: InstanceMasks,
    /// Whether a promoted element that the leaf writes has live values in the inactive lanes, which a store must keep.
    pub needs_blend: bool,
}

/// Emits `instance`. It accesses promoted elements in their variables, and all others through `available`.
pub fn emit_statement(
    emitter: &mut Emitter,
    available: &mut AvailableValues,
    memory: &MemoryEmitter,
    promotions: &Promotions,
    instance: Instance,
) -> Result<()> {
    let (leaf, unroll_index) = (instance.leaf, instance.unroll_index.to_expr());
    let mut body = BodyEmitter { instance, memory, promotions, values: PrimaryMap::new() };
    let mut operations = OperationEmitter::new(leaf, instance.masks, memory.target);
    emitter.builder.push(Instruction::Location(leaf.statement.location.clone()));
    for (id, value) in leaf.statement.body.values.iter() {
        let register = match &value.node {
            Node::Constant(bits) => emitter.builder.constant(Type::scalar(value.ty), *bits),
            Node::Invariant(invariant) => emitter.get_invariant(*invariant),
            Node::Affine(expr) => {
                emit_lane_affine(emitter, &expr.with_iterator(UNROLL_DIM, &unroll_index), leaf.shape.lane_count)
            }
            Node::Condition(condition) => {
                emit_lane_condition(emitter, &condition.with_iterator(UNROLL_DIM, &unroll_index), leaf.shape.lane_count)
            }
            Node::Read(access) => body.emit_read(emitter, available, access, leaf.packed_reads.get(&id).copied())?,
            Node::Apply(op, operand_ids) => {
                let operands = body.emit_operands(emitter.builder, op, operand_ids);
                operations.emit(emitter.builder, value.ty, op, operand_ids, operands)
            }
        };
        body.values.push(register);
    }
    leaf.statement.stores.iter().try_for_each(|store| body.emit_store(emitter, available, store))
}

struct BodyEmitter<'a> {
    instance: Instance<'a>,
    memory: &'a MemoryEmitter<'a>,
    promotions: &'a Promotions,
    /// The register of each value that has been emitted so far.
    values: PrimaryMap<ValueId, Register>,
}

impl BodyEmitter<'_> {
    fn find_variable(&self, element: &ElementRef) -> Option<Variable> {
        self.promotions.find(element)?.get_variable(self.instance.unroll_index)
    }

    /// Returns the registers of `operand_ids`. In a multiply-add, moves a negation from a scalar factor to a vector
    /// factor, where it folds into the instruction.
    fn emit_operands(&self, builder: &mut Builder, op: &Op, operand_ids: &[ValueId]) -> Vec<Register> {
        let mut operands = operand_ids.iter().map(|&id| self.values[id]).collect_vec();
        if matches!(op, Op::Intrinsic(name, _) if name == "fmuladd" || name == "fma") {
            for (scalar, vector) in [(0, 1), (1, 0)] {
                let factor = &self.instance.leaf.statement.body.values[operand_ids[scalar]];
                if let Node::Apply(negation @ Op::FNeg(_), negated) = &factor.node
                    && builder.type_of(operands[scalar]).lanes < builder.type_of(operands[vector]).lanes
                {
                    operands[scalar] = self.values[negated[0]];
                    operands[vector] = builder.apply(factor.ty, negation.clone(), &[operands[vector]]);
                }
            }
        }
        operands
    }

    /// Returns the predicate of `access`. It may be poison in an inactive lane, and a conjunction with the mask would
    /// propagate that, so it is frozen if there is a mask.
    fn freeze_predicate(&self, builder: &mut Builder, access: &Access) -> Option<Register> {
        let predicate = self.values[access.predicate?];
        Some(self.instance.masks.combined.map_or(predicate, |_| builder.apply(Scalar::BOOL, Op::Freeze, &[predicate])))
    }

    fn emit_read(
        &self,
        emitter: &mut Emitter,
        available: &mut AvailableValues,
        access: &Access,
        packed_buffer: Option<ArrayId>,
    ) -> Result<Register> {
        let Instance { leaf, unroll_index, masks, .. } = self.instance;
        let predicate = self.freeze_predicate(emitter.builder, access);
        let Some(element) = ElementRef::from_access(access, leaf.shape.lane_count) else {
            available.flush_stores(emitter, |deferred| deferred.array == access.array)?;
            return Ok(self.emit_indirect_load(emitter, access, predicate));
        };
        if let Some(variable) = self.find_variable(&element) {
            return Ok(emitter.builder.read_variable(variable));
        }
        let lanes = match () {
            () if predicate.is_some() => masks.combined,
            () if element.lane_count == 1 || packed_buffer.is_some() => None,
            () if element.uses(UNROLL_DIM) => masks.combined,
            () => masks.lanes_of_any_copy,
        };
        let mask = intersect_masks(emitter.builder, lanes, predicate);
        available.read(emitter, &element, unroll_index, packed_buffer, mask)
    }

    /// Emits the load for an `access` with a data-dependent subscript.
    fn emit_indirect_load(&self, emitter: &mut Emitter, access: &Access, predicate: Option<Register>) -> Register {
        let (leaf, unroll_index) = (self.instance.leaf, self.instance.unroll_index.to_expr());
        let parts = access.subscripts.iter().map(|subscript| match subscript {
            Subscript::Affine(expr) => (expr.with_iterator(UNROLL_DIM, &unroll_index), None),
            Subscript::Data(value) => {
                let lookup = leaf.statement.body.split_data_subscript(*value);
                let data_term = (self.values[lookup.data], lookup.coefficient);
                (lookup.affine.with_iterator(UNROLL_DIM, &unroll_index), Some(data_term))
            }
        });
        let (subscripts, data_terms): (Vec<_>, Vec<_>) = parts.unzip();
        let affine_part = ElementRef { array: access.array, subscripts, lane_count: leaf.shape.lane_count };
        let is_data_varying = data_terms.iter().flatten().any(|&(value, _)| emitter.builder.type_of(value).lanes > 1);
        let is_contiguous = !is_data_varying && compute_stride(self.memory.layout, &affine_part, LANE_DIM) == Some(1);
        let lane_count = if is_data_varying || affine_part.uses(LANE_DIM) { affine_part.lane_count } else { 1 };
        let subscripts = affine_part.subscripts.iter().zip(data_terms).map(|(expr, data_term)| {
            let expr = if is_contiguous { expr.with_iterator(LANE_DIM, &0.into()) } else { expr.clone() };
            let offset = emit_lane_affine(emitter, &expr, lane_count);
            data_term.map_or(offset, |(value, coefficient)| {
                let coefficient = emitter.builder.index(coefficient);
                let scaled = emitter.builder.binary(Binary::Mul, value, coefficient);
                emitter.builder.binary(Binary::Add, scaled, offset)
            })
        });
        let subscripts = subscripts.collect_vec();
        let lanes = self.instance.masks.combined.filter(|_| lane_count > 1 || predicate.is_some());
        let mask = intersect_masks(emitter.builder, lanes, predicate);
        let mask = resize_mask(emitter.builder, mask, lane_count);
        let source = self.memory.emit_operand(emitter, access.array, &subscripts, mask);
        emitter.builder.load(ElementRef { lane_count, ..affine_part }.get_type(self.memory.layout), source)
    }

    /// Emits `store`. All values of the body must have been emitted.
    fn emit_store(&self, emitter: &mut Emitter, available: &mut AvailableValues, store: &Store) -> Result<()> {
        let Instance { leaf, unroll_index, masks, needs_blend } = self.instance;
        let (builder, location) = (&mut *emitter.builder, &leaf.statement.location);
        let (value, predicate) = (self.values[store.value], self.freeze_predicate(builder, &store.access));
        let element = ElementRef::from_access(&store.access, leaf.shape.lane_count)
            .ok_or_else(|| Refusal::unsupported("a store has a data-dependent subscript", location))?;
        if element.lane_count < leaf.shape.lane_count {
            return Err(Refusal::unsupported("all lanes of a vector would write one element", location));
        }
        if let Some(variable) = self.find_variable(&element) {
            let mut value = builder.broadcast(value, element.lane_count as usize);
            let mask = intersect_masks(builder, masks.combined.filter(|_| needs_blend), predicate);
            if let Some(mask) = resize_mask(builder, mask, element.lane_count) {
                let old_value = builder.read_variable(variable);
                value = builder.select(mask, value, old_value);
            }
            builder.assign(variable, value);
            return Ok(());
        }
        // A packed buffer is filled with whole vectors, whose inactive lanes are zero.
        let mask = intersect_masks(builder, masks.combined.filter(|_| leaf.id.is_some()), predicate);
        available.write(emitter, element, unroll_index, value, mask)
    }
}

/// Emits the value of `expr`: a vector if it depends on the lane, and otherwise a scalar.
fn emit_lane_affine(emitter: &mut Emitter, expr: &AffineExpr, lane_count: i64) -> Register {
    if expr.uses_iterator(LANE_DIM) {
        emitter.with_all_lanes(lane_count, |emitter| emitter.emit_affine(expr))
    } else {
        emitter.emit_affine(expr)
    }
}
