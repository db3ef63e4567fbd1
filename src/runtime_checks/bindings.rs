//! Emits affine expressions, conditions and addresses as kernel code.

use std::collections::BTreeMap;

use crate::base::Scalar;
use crate::base::op::{Binary, Cast, Compare};
use crate::kernel::{Builder, Expression, MemoryOperand, Register, Type};
use crate::scop::{AffineExpr, ArrayId, Atom, Condition, InvariantId, Scop, Storage};

/// The registers of the parameters and iterators of [`AffineExpr`]s. An expression that uses a vector iterator yields a
/// vector.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    pub invariants: BTreeMap<InvariantId, Register>,
    pub iterators: Vec<Register>,
}

impl Bindings {
    /// Emits `expr` as an `i64`, with wrapping arithmetic.
    pub fn emit_expr(&self, builder: &mut Builder, expr: &AffineExpr) -> Register {
        self.emit_expr_as(builder, Scalar::INDEX, expr)
    }

    pub fn emit_condition(&self, builder: &mut Builder, condition: &Condition) -> Register {
        self.emit_condition_as(builder, Scalar::INDEX, condition)
    }

    /// Emits `expr` in `scalar`, an integer type of at least 64 bits.
    pub(super) fn emit_expr_as(&self, builder: &mut Builder, scalar: Scalar, expr: &AffineExpr) -> Register {
        let terms = self.emit_terms(builder, scalar, expr);
        emit_sum(builder, scalar, &terms, expr.constant().into())
    }

    pub(super) fn emit_condition_as(&self, builder: &mut Builder, scalar: Scalar, condition: &Condition) -> Register {
        let (parts, op) = match condition {
            Condition::AtLeastZero(expr) => {
                return self.emit_comparison(builder, scalar, expr, [Compare::Sge, Compare::Sle]);
            }
            Condition::Zero(expr) => return self.emit_comparison(builder, scalar, expr, [Compare::Eq; 2]),
            Condition::All(parts) => (parts, Binary::And),
            Condition::Any(parts) => (parts, Binary::Or),
        };
        let mut parts: Vec<_> = parts
            .iter()
            .map(|part| {
                (
                    find_innermost_depth(|visitor| part.visit_atoms(visitor)),
                    self.emit_condition_as(builder, scalar, part),
                )
            })
            .collect();
        parts.sort_by_key(|&(depth, part)| (builder.type_of(part).lanes, depth));
        let joined = parts.into_iter().map(|(_, part)| part).reduce(|left, right| builder.binary(op, left, right));
        joined.unwrap_or_else(|| builder.constant(Type::BOOL, (op == Binary::And).into()))
    }

    /// Emits the address of an element of `array`, including the loads of its row pointers. The result is a vector of
    /// pointers if a subscript is a vector.
    pub fn emit_address(
        &self,
        builder: &mut Builder,
        scop: &Scop,
        array: ArrayId,
        subscripts: &[Register],
    ) -> Register {
        self.emit_masked_address(builder, scop, array, subscripts, None)
    }

    /// Like [`Self::address`], but loads no row pointer that only the inactive lanes of `mask` use.
    pub fn emit_masked_address(
        &self,
        builder: &mut Builder,
        scop: &Scop,
        array: ArrayId,
        subscripts: &[Register],
        mask: Option<Register>,
    ) -> Register {
        let (start, strides) = match &scop.arrays[array].storage {
            Storage::Strided { base, strides } => (self.invariants[base], strides),
            Storage::PointerTable { table, offset, strides } => {
                let entry = self.emit_masked_address(builder, scop, *table, &subscripts[..scop.rank(*table)], mask);
                let row = load_row_pointer(builder, entry, mask);
                let offset = self.emit_expr(builder, offset);
                (builder.offset(row, offset), strides)
            }
            Storage::Temporary { .. } => unreachable!("a temporary is stored in a local buffer"),
        };
        let mut dimensions: Vec<_> = subscripts[subscripts.len() - strides.len()..].iter().zip(strides).collect();
        dimensions.sort_by_key(|&(&subscript, _)| builder.type_of(subscript).lanes);
        dimensions.into_iter().fold(start, |pointer, (&subscript, stride)| {
            let stride = self.emit_expr(builder, stride);
            let bytes = builder.binary(Binary::Mul, subscript, stride);
            builder.offset(pointer, bytes)
        })
    }

    /// Emits the atoms of `expr`, and returns them with their coefficients. Scalars and atoms of outer loops come
    /// first, so that LLVM can hoist partial sums.
    fn emit_terms(&self, builder: &mut Builder, scalar: Scalar, expr: &AffineExpr) -> Vec<(Register, i128)> {
        let get_depth =
            |atom: &Atom| find_innermost_depth(|visitor| AffineExpr::from(atom.clone()).visit_atoms(visitor));
        let mut terms: Vec<_> = expr
            .terms()
            .map(|(atom, coefficient)| (get_depth(atom), self.emit_atom(builder, scalar, atom), coefficient))
            .collect();
        terms.sort_by_key(|&(depth, value, _)| (builder.type_of(value).lanes, depth));
        terms.into_iter().map(|(_, value, coefficient)| (value, coefficient.into())).collect()
    }

    fn emit_atom(&self, builder: &mut Builder, scalar: Scalar, atom: &Atom) -> Register {
        let emit_operands = |builder: &mut Builder, left, right| {
            [left, right].map(|operand| self.emit_expr_as(builder, scalar, operand))
        };
        match atom {
            Atom::Iterator(depth) => builder.cast(Cast::SExt, self.iterators[*depth], scalar),
            Atom::Parameter(parameter) => builder.cast(Cast::SExt, self.invariants[parameter], scalar),
            Atom::Floor(dividend, divisor) => {
                let dividend = self.emit_expr_as(builder, scalar, dividend);
                emit_floor_division(builder, dividend, divisor.unsigned_abs())
            }
            Atom::Min(left, right) | Atom::Max(left, right) => {
                let [left, right] = emit_operands(builder, left, right);
                builder.binary(if matches!(atom, Atom::Min(..)) { Binary::SMin } else { Binary::SMax }, left, right)
            }
            Atom::Select(condition, left, right) => {
                let [left, right] = emit_operands(builder, left, right);
                let condition = self.emit_condition_as(builder, scalar, condition);
                builder.select(condition, left, right)
            }
        }
    }

    /// Emits the comparison of `expr` with zero, as a comparison of its innermost term with the other terms. The sign
    /// of that term's coefficient selects `if_positive` or `if_negative`.
    fn emit_comparison(
        &self,
        builder: &mut Builder,
        scalar: Scalar,
        expr: &AffineExpr,
        [if_positive, if_negative]: [Compare; 2],
    ) -> Register {
        let mut rest = self.emit_terms(builder, scalar, expr);
        let (value, coefficient) = rest.pop().unwrap_or_else(|| (builder.constant(Type::scalar(scalar), 0), 1));
        let sign = -coefficient.signum();
        rest.iter_mut().for_each(|(_, coefficient)| *coefficient *= sign);
        let bound = emit_sum(builder, scalar, &rest, sign * i128::from(expr.constant()));
        let value = emit_sum(builder, scalar, &[(value, coefficient.abs())], 0);
        builder.compare(if coefficient > 0 { if_positive } else { if_negative }, value, bound)
    }
}

/// Returns the depth of the innermost iterator that `visit` passes to its visitor.
fn find_innermost_depth(visit: impl FnOnce(&mut dyn FnMut(&Atom))) -> Option<usize> {
    let mut innermost = None;
    visit(&mut |atom| {
        if let Atom::Iterator(depth) = atom {
            innermost = innermost.max(Some(*depth));
        }
    });
    innermost
}

/// Emits the sum of `terms` and `constant`. The constant is added last, so that it can fold into an address.
fn emit_sum(builder: &mut Builder, scalar: Scalar, terms: &[(Register, i128)], constant: i128) -> Register {
    let ty = Type::scalar(scalar);
    let zero = builder.constant(ty, 0);
    let total = terms.iter().fold(zero, |total, &(value, coefficient)| {
        let factor = builder.constant(ty, coefficient.unsigned_abs());
        let term = builder.binary(Binary::Mul, value, factor);
        builder.binary(if coefficient < 0 { Binary::Sub } else { Binary::Add }, total, term)
    });
    let constant = builder.constant(ty, constant as u128);
    builder.binary(Binary::Add, total, constant)
}

fn emit_floor_division(builder: &mut Builder, dividend: Register, divisor: u64) -> Register {
    let ty = Type::scalar(builder.type_of(dividend).scalar);
    let shift = if divisor.is_power_of_two() { divisor.ilog2() } else { ty.scalar.bits() - 1 };
    let shift = builder.constant(ty, shift.into());
    let shifted = builder.binary(Binary::AShr, dividend, shift);
    if divisor.is_power_of_two() {
        return shifted;
    }
    // For a negative `x`, the quotient is `!(!x / divisor)`.
    let magnitude = builder.binary(Binary::Xor, dividend, shifted);
    let divisor = builder.constant(ty, divisor.into());
    let quotient = builder.binary(Binary::UDiv, magnitude, divisor);
    builder.binary(Binary::Xor, quotient, shifted)
}

fn load_row_pointer(builder: &mut Builder, address: Register, mask: Option<Register>) -> Register {
    let lanes = builder.type_of(address).lanes;
    let mask = mask.map(|mask| match builder.type_of(mask).lanes {
        2.. if lanes == 1 => builder.define(Type::BOOL, Expression::Any(mask)),
        _ => builder.broadcast(mask, lanes),
    });
    builder.define(
        Type::vector(Scalar::POINTER, lanes),
        Expression::LoadInvariant(MemoryOperand { address, mask, align: 1 }),
    )
}
