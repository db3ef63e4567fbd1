//! Gives a floating-point operation inert operands wherever the original does not execute it, so that if-conversion
//! adds no exception flag.

use super::ValueBuilder;
use crate::base::Op;
use crate::base::exceptions::InertOperands;
use crate::lift::control::linear_region::LinearRegion;
use crate::llvm::{IrValue, ValueKind};
use crate::scop::{Node, ValueId};

/// Returns true if `value` can raise an exception flag and runs only under a data-dependent branch.
pub fn may_raise_under_predicate(linear: &LinearRegion, value: IrValue) -> bool {
    let (ValueKind::Apply(op, _), [first, ..]) = (&linear.code[value].kind, &linear.code[value].operands[..]) else {
        return false;
    };
    op.get_inert_operands(linear.get_scalar_type(value), linear.get_scalar_type(*first)).is_some()
        && linear
            .get_defining_point(value)
            .is_some_and(|point| !linear.cfg.points[point].path_condition.predicate.is_empty())
}

/// Replaces enough of `operands`, those of `instruction`, to make it inert where `guard` is false.
pub fn mask_operands(
    builder: &mut ValueBuilder,
    instruction: IrValue,
    operands: &mut [ValueId],
    guard: ValueId,
    inert: InertOperands,
) {
    let linear = builder.builder.linear;
    let is_variable =
        |&index: &usize| !matches!(builder.numbering.body.values[operands[index]].node, Node::Constant(_));
    let mut indices: Vec<_> = (0..operands.len()).filter(is_variable).collect();
    if inert == InertOperands::OneNan {
        if operands.iter().take(2).any(|&operand| is_nan_unless(builder, operand, guard)) {
            return;
        }
        // AArch64 signals for `infinity * 0 + NaN`, so the addend of a multiply-add comes last. A PHI is probably an
        // accumulator, whose dependence chain a mask would lengthen.
        let is_phi =
            |index: usize| matches!(linear.code[linear.code[instruction].operands[index]].kind, ValueKind::Phi(_));
        indices = indices.into_iter().min_by_key(|&index| (index == 2, is_phi(index))).into_iter().collect();
    }
    for index in indices {
        let ty = builder.ty(operands[index]);
        let replacement = builder.push(ty, Node::Constant(inert.get_bits(ty)));
        operands[index] = builder.push(ty, Node::Apply(Op::OpaqueSelect, vec![guard, operands[index], replacement]));
    }
}

/// Returns true if `value` is the result of an operation that [`mask_operands`] has made a NaN where `guard` is false.
fn is_nan_unless(builder: &ValueBuilder, value: ValueId, guard: ValueId) -> bool {
    let (mut pending, mut visited) = (vec![value], std::collections::BTreeSet::new());
    while let Some(value) = pending.pop() {
        let Node::Apply(op, operands) = &builder.numbering.body.values[value].node else { continue };
        let ty = builder.ty(value);
        if *op == Op::OpaqueSelect {
            let nan = Node::Constant(InertOperands::OneNan.get_bits(ty));
            if operands[0] == guard && builder.numbering.body.values[operands[2]].node == nan {
                return true;
            }
        } else if operands.first().and_then(|&first| op.get_inert_operands(ty, builder.ty(first)))
            == Some(InertOperands::OneNan)
        {
            pending.extend(operands.iter().filter(|&&operand| visited.insert(operand)));
        }
    }
    false
}
