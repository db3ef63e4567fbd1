//! Gives floating-point operations inert operands in the inactive lanes and unrolled copies of a partial tile, so that
//! they raise only the exception flags that the original raises.

use std::collections::HashSet;

use crate::base::exceptions::InertOperands;
use crate::base::{Op, Scalar, Target};
use crate::codegen::loop_tree::Leaf;
use crate::codegen::masks::InstanceMasks;
use crate::kernel::{Builder, Expression, Register, Type};
use crate::scop::{Node, Statement, ValueId};

/// Returns true if `statement` has an operation that [`InertOperandMasker`] would mask.
pub fn needs_inert_operands(statement: &Statement) -> bool {
    let values = &statement.body.values;
    values.values().any(|value| match &value.node {
        Node::Apply(op, operands) => {
            op.is_square_root()
                || operands.first().is_some_and(|&first| op.get_inert_operands(value.ty, values[first].ty).is_some())
        }
        _ => false,
    })
}

/// Masks the operands in one unrolled copy of a leaf.
pub struct InertOperandMasker<'l> {
    leaf: &'l Leaf,
    masks: InstanceMasks,
    vector_bytes: i64,
    /// Pairs of a value and a mask: the value is a NaN wherever the mask is false.
    nan_values: HashSet<(Register, Register)>,
}

impl<'l> InertOperandMasker<'l> {
    pub fn new(leaf: &'l Leaf, masks: InstanceMasks, target: &Target) -> Self {
        Self { leaf, masks, vector_bytes: target.vector_bytes, nan_values: HashSet::new() }
    }

    /// Emits `op`, whose result has type `ty`, on `operands`, the registers of the values `operand_ids`.
    pub fn emit_operation(
        &mut self,
        builder: &mut Builder,
        ty: Scalar,
        op: &Op,
        operand_ids: &[ValueId],
        mut operands: Vec<Register>,
    ) -> Register {
        let inert = operands.first().and_then(|&first| op.get_inert_operands(ty, builder.type_of(first).scalar));
        let Some(inert) = inert else { return builder.apply(ty, op.clone(), &operands) };
        let is_vector = operands.iter().any(|&operand| builder.type_of(operand).lanes > 1);
        let lane_count = if is_vector { self.leaf.shape.lane_count as usize } else { 1 };
        // A scalar operand is the same as in the active lanes.
        let masks = [self.masks.lanes.filter(|_| is_vector), self.masks.copy];
        for mask in masks.into_iter().flatten() {
            for index in self.select_masked_operands(builder, inert, operand_ids, &operands, mask) {
                operands[index] = self.mask_operand(builder, mask, operands[index], inert, lane_count);
            }
        }
        let result = builder.apply(ty, op.clone(), &operands);
        if inert == InertOperands::OneNan {
            self.nan_values.extend(masks.into_iter().flatten().map(|mask| (result, mask)));
        }
        result
    }

    /// Returns the indices of the `operands` to replace where `mask` is false.
    fn select_masked_operands(
        &self,
        builder: &Builder,
        inert: InertOperands,
        operand_ids: &[ValueId],
        operands: &[Register],
        mask: Register,
    ) -> Vec<usize> {
        let is_per_lane = builder.type_of(mask).lanes > 1;
        let get_lane_count = |index: usize| builder.type_of(operands[index]).lanes;
        let is_nan = |index: &usize| self.nan_values.contains(&(operands[*index], mask));
        let is_constant = |index: &usize| builder.as_constant(operands[*index]).is_some();
        let mut varying: Vec<_> = (0..operands.len())
            .filter(|index| !is_constant(index) && (!is_per_lane || get_lane_count(*index) > 1))
            .collect();
        if inert != InertOperands::OneNan {
            return varying;
        }
        // Masking an accumulator would lengthen its dependence chain. A factor of a multiply-add is still masked,
        // because the product may be a separate instruction.
        let is_accumulator = |&index: &usize| {
            (operands.len() < 3 || index == 2) && is_accumulator(&self.leaf.statement, operand_ids[index])
        };
        if !varying.iter().all(is_accumulator) {
            varying.retain(|index| !is_accumulator(index));
        }
        if is_per_lane {
            // All remaining operands are masked, because the padding of a buffer may hold a signaling NaN.
            varying.retain(|index| !is_nan(index));
            return varying;
        }
        // An inactive copy loads the same values as an active copy, so one operand suffices.
        let cheapest = varying.into_iter().min_by_key(|&index| (index == 2, get_lane_count(index)));
        cheapest.filter(|_| !(0..operands.len().min(2)).any(|index| is_nan(&index))).into_iter().collect()
    }

    /// Applies [`replace_inactive_lanes`] for an operation on `lane_count` lanes. A scalar `operand` is masked after
    /// its broadcast to one vector register, because a broadcast from memory is free and one from a register is not.
    fn mask_operand(
        &self,
        builder: &mut Builder,
        mask: Register,
        operand: Register,
        inert: InertOperands,
        lane_count: usize,
    ) -> Register {
        let ty = builder.type_of(operand);
        let register_lanes = (self.vector_bytes / ty.scalar.bytes()) as usize;
        if ty.lanes > 1 || register_lanes < 2 || !lane_count.is_multiple_of(register_lanes) {
            return replace_inactive_lanes(builder, mask, operand, inert);
        }
        let broadcast = builder.broadcast(operand, register_lanes);
        let masked = replace_inactive_lanes(builder, mask, broadcast, inert);
        let indices = (0..register_lanes as u32).cycle().take(lane_count).collect();
        builder.define(Type::vector(ty.scalar, lane_count), Expression::Shuffle(masked, masked, indices))
    }
}

fn replace_inactive_lanes(builder: &mut Builder, mask: Register, operand: Register, inert: InertOperands) -> Register {
    let ty = builder.type_of(operand).scalar;
    let replacement = builder.constant(Type::scalar(ty), inert.get_bits(ty));
    builder.apply(ty, Op::OpaqueSelect, &[mask, operand, replacement])
}

/// Returns true if `value` reads an element that `statement` writes.
fn is_accumulator(statement: &Statement, value: ValueId) -> bool {
    let Node::Read(read) = &statement.body.values[value].node else { return false };
    statement.writes_to(read.array).any(|write| write.subscripts == read.subscripts)
}
