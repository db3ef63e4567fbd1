//! Emits the operations of a statement. Inactive lanes must not trap, set `errno` or raise an exception flag.

mod inert;

use inert::InertOperandMasker;
pub use inert::needs_inert_operands;

use super::loop_tree::Leaf;
use super::masks::{InstanceMasks, emit_any_active, intersect_masks};
use crate::base::op::{Binary, Cast, Compare};
use crate::base::{Op, Scalar, Target};
use crate::kernel::{Builder, Expression, Register, Type};
use crate::scop::ValueId;

/// Emits the operations of one unrolled copy of a leaf.
pub struct OperationEmitter<'l> {
    masks: InstanceMasks,
    masker: InertOperandMasker<'l>,
}

impl<'l> OperationEmitter<'l> {
    pub fn new(leaf: &'l Leaf, masks: InstanceMasks, target: &Target) -> Self {
        Self { masks, masker: InertOperandMasker::new(leaf, masks, target) }
    }

    /// Emits `op`, whose result has type `ty`, on `operands`, the registers of the values `operand_ids`.
    pub fn emit(
        &mut self,
        builder: &mut Builder,
        ty: Scalar,
        op: &Op,
        operand_ids: &[ValueId],
        mut operands: Vec<Register>,
    ) -> Register {
        let is_vector = operands.iter().any(|&operand| builder.type_of(operand).lanes > 1);
        let mask = if is_vector { self.masks.combined } else { self.masks.copy };
        match (op, mask) {
            (Op::Call { flags, sets_errno, .. }, _) if op.is_square_root() && (is_vector || mask.is_some()) => {
                let (previous_count, intrinsic) = (builder.register_count(), Op::Intrinsic("sqrt".into(), *flags));
                let root = self.masker.emit_operation(builder, ty, &intrinsic, operand_ids, operands.clone());
                // If no register is new, an earlier statement has computed the same root and set `errno`.
                if *sets_errno && builder.register_count() > previous_count {
                    emit_square_root_errno(builder, op, operands[0], mask);
                }
                return root;
            }
            (Op::Binary(binary, _), Some(mask)) if binary.can_trap() => {
                let one = builder.constant(Type::scalar(ty), 1);
                let is_positive_constant = builder
                    .as_constant(operands[1])
                    .is_some_and(|divisor| divisor != 0 && divisor >> (ty.bits() - 1) == 0);
                if !is_positive_constant {
                    operands[1] = builder.select(mask, operands[1], one);
                }
            }
            (Op::Call { safe_operand: Some(bits), .. }, Some(mask)) => {
                for operand in &mut operands {
                    let operand_type = builder.type_of(*operand).scalar;
                    let safe_operand = builder.constant(Type::scalar(operand_type), (*bits).into());
                    *operand = builder.apply(operand_type, Op::OpaqueSelect, &[mask, *operand, safe_operand]);
                }
            }
            (Op::Call { .. }, Some(mask)) => return emit_predicated_calls(builder, ty, op, &operands, mask),
            _ => {}
        }
        self.masker.emit_operation(builder, ty, op, operand_ids, operands)
    }
}

/// Emits one `call` to the library's square root, for its effect on `errno`, if an active lane of `operand` is negative.
/// The sign is tested on the bits, because `operand < 0` would raise the invalid flag for a quiet NaN.
fn emit_square_root_errno(builder: &mut Builder, call: &Op, operand: Register, mask: Option<Register>) {
    let ty = builder.type_of(operand).scalar;
    let minus_infinity =
        if ty == Scalar::Float { f32::NEG_INFINITY.to_bits().into() } else { f64::NEG_INFINITY.to_bits().into() };
    // As signed integers, the bits ascend from -0 through the negative numbers to minus infinity.
    let [one, limit] = [1, minus_infinity].map(|bits| builder.constant(Type::scalar(ty.as_integer()), bits));
    let bits = builder.cast(Cast::BitCast, operand, ty.as_integer());
    let predecessor = builder.binary(Binary::Sub, bits, one);
    let is_negative = builder.compare(Compare::Slt, predecessor, limit);
    let is_negative = builder.apply(Scalar::BOOL, Op::Freeze, &[is_negative]);
    let error_lanes = intersect_masks(builder, mask, Some(is_negative)).unwrap_or(is_negative);
    let has_error = emit_any_active(builder, error_lanes);
    let minus_one = if ty == Scalar::Float { (-1f32).to_bits().into() } else { (-1f64).to_bits().into() };
    builder.emit_if(has_error, |builder| {
        let minus_one = builder.constant(Type::scalar(ty), minus_one);
        builder.apply(ty, call.clone(), &[minus_one]);
    });
}

/// Emits a scalar `call` for each active lane of `mask`. The result is zero in the other lanes.
fn emit_predicated_calls(
    builder: &mut Builder,
    ty: Scalar,
    call: &Op,
    operands: &[Register],
    mask: Register,
) -> Register {
    let lane_count = operands.iter().chain([&mask]).map(|&operand| builder.type_of(operand).lanes).max().unwrap_or(1);
    let zero = builder.constant(Type::scalar(ty), 0);
    let results = (0..lane_count as i64).map(|lane| {
        let lane = builder.index(lane);
        let mut extract_lane = |vector: Register| match builder.type_of(vector) {
            Type { lanes: 1, .. } => vector,
            Type { scalar, .. } => builder.define(Type::scalar(scalar), Expression::Extract { vector, lane }),
        };
        let is_active = extract_lane(mask);
        let arguments: Vec<_> = operands.iter().copied().map(extract_lane).collect();
        let result = builder.create_variable(zero);
        builder.emit_if(is_active, |builder| {
            let value = builder.apply(ty, call.clone(), &arguments);
            builder.assign(result, value);
        });
        builder.read_variable(result)
    });
    let results: Vec<_> = results.collect();
    if lane_count == 1 {
        results[0]
    } else {
        builder.define(Type::vector(ty, lane_count), Expression::Assemble(results))
    }
}
