//! The reciprocal throughput and the latency of each operation.

use crate::base::op::Binary;
use crate::base::{Op, Scalar};
use crate::scop::{Node, Value};

/// The cost of an operation on one register. The default is zero.
#[derive(Clone, Copy, Default)]
pub(super) struct OpCost {
    /// The reciprocal throughput.
    pub cycles: f64,
    pub latency: f64,
    /// Whether there is no vector instruction, so that each lane costs `cycles`.
    pub is_scalarized: bool,
}

/// Integer arithmetic, comparisons and selects, and the evaluation of affine expressions and conditions.
const SIMPLE_INTEGER: OpCost = OpCost::new(0.3, 1.0);
/// Floating-point selects and conversions.
const SIMPLE_FLOAT: OpCost = OpCost::new(0.4, 2.5);
/// A select that LLVM is kept from folding.
const OPAQUE_SELECT: OpCost = OpCost::new(0.25, 1.0);
/// Floating-point addition and subtraction.
const FLOAT_ADD: OpCost = OpCost::new(0.35, 3.0);
/// Integer and floating-point multiplication.
const MULTIPLY: OpCost = OpCost::new(0.5, 3.0);
/// Fused multiply-add, and floating-point minimum and maximum.
const MULTIPLY_ADD: OpCost = OpCost::new(0.5, 4.0);
/// Any other intrinsic that is not a math library call.
const SIMPLE_INTRINSIC: OpCost = OpCost::new(0.5, 2.0);
/// Single-precision division.
const FLOAT_DIVIDE: OpCost = OpCost::new(3.5, 11.0);
/// Double-precision division.
const DOUBLE_DIVIDE: OpCost = OpCost::new(5.0, 14.0);
/// Integer division and remainder.
const INTEGER_DIVIDE: OpCost = OpCost { is_scalarized: true, ..OpCost::new(6.0, 14.0) };
/// A call to the math library.
const LIBRARY_CALL: OpCost = OpCost { is_scalarized: true, ..OpCost::new(25.0, 40.0) };
/// The reciprocal throughput of a square root, relative to that of a division of the same type.
const SQUARE_ROOT_CYCLES_FACTOR: f64 = 1.6;
/// The latency of a square root, relative to that of a division of the same type.
const SQUARE_ROOT_LATENCY_FACTOR: f64 = 1.4;

impl OpCost {
    const fn new(cycles: f64, latency: f64) -> Self {
        Self { cycles, latency, is_scalarized: false }
    }

    /// Returns the cost of computing `value` from its operands. Loads are free here: their access group is charged.
    pub fn from_value(value: &Value) -> Self {
        let op = match &value.node {
            Node::Apply(op, _) => op,
            Node::Affine(_) | Node::Condition(_) => return SIMPLE_INTEGER,
            Node::Read(_) | Node::Constant(_) | Node::Invariant(_) => return Self::default(),
        };
        let divide = if value.ty == Scalar::Float { FLOAT_DIVIDE } else { DOUBLE_DIVIDE };
        match op {
            _ if op.is_square_root() => {
                Self::new(SQUARE_ROOT_CYCLES_FACTOR * divide.cycles, SQUARE_ROOT_LATENCY_FACTOR * divide.latency)
            }
            Op::Call { .. } | Op::Binary(Binary::FRem, _) => LIBRARY_CALL,
            Op::Binary(Binary::FDiv, _) => divide,
            Op::Binary(binary, _) if binary.can_trap() => INTEGER_DIVIDE,
            Op::Binary(Binary::FAdd | Binary::FSub, _) => FLOAT_ADD,
            Op::Binary(Binary::FMul | Binary::Mul, _) => MULTIPLY,
            Op::Intrinsic(name, _) => match name.as_str() {
                "fmuladd" | "fma" | "minnum" | "maxnum" | "minimum" | "maximum" => MULTIPLY_ADD,
                "sin" | "cos" | "tan" | "exp" | "exp2" | "log" | "log2" | "log10" | "pow" | "tanh" => LIBRARY_CALL,
                _ => SIMPLE_INTRINSIC,
            },
            Op::OpaqueSelect => OPAQUE_SELECT,
            Op::Freeze | Op::FNeg(_) => Self::default(),
            _ if value.ty.is_float() => SIMPLE_FLOAT,
            _ => SIMPLE_INTEGER,
        }
    }
}
