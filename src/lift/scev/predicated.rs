//! Expressions and conditions that are valid under a precondition.
//!
//! An expression equals its value modulo 2^width. Only an extension, a comparison, a division or a minimum requires
//! it to lie in the type's range. That precondition stays with the expression, and becomes an assumption only where a
//! branch or an address uses it.

use crate::lift::scev::symbols::{MAX_MAGNITUDE, is_non_negative};
use crate::scop::{AffineExpr, Condition};

/// The model wraps values of at most this width explicitly, and assumes that wider ones do not wrap.
pub const MAX_WRAPPING_BITS: u32 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PredicatedExpr {
    pub expr: AffineExpr,
    /// `expr` equals the signed value itself, and not only modulo 2^width.
    pub is_exact: bool,
    /// `expr` is valid only where this holds.
    pub precondition: Condition,
}

impl PredicatedExpr {
    /// Returns an exact expression without a precondition.
    pub fn exact(expr: AffineExpr) -> Self {
        Self { expr, is_exact: true, precondition: Condition::TRUE }
    }

    /// Returns `expr`, the result of an operation on `self` and `other`, under the preconditions of both.
    pub fn combine(&self, other: &Self, expr: AffineExpr, preserves_exactness: bool) -> Self {
        Self {
            expr,
            is_exact: preserves_exactness && self.is_exact && other.is_exact,
            precondition: self.precondition.clone().and(other.precondition.clone()),
        }
    }

    pub fn with_expr(self, expr: AffineExpr) -> Self {
        Self { expr, ..self }
    }

    /// Marks the expression as exact, and adds `range_check`, which guarantees that, to the precondition.
    pub fn assume_exact(self, range_check: Condition) -> Self {
        Self { is_exact: true, precondition: self.precondition.and(range_check), ..self }
    }
}

#[derive(Clone, Debug)]
pub struct PredicatedCondition {
    pub condition: Condition,
    /// `condition` is valid only where this holds.
    pub precondition: Condition,
}

impl PredicatedCondition {
    /// Returns `condition` under the preconditions of both `operands`.
    pub fn from_operands(condition: Condition, operands: [&PredicatedExpr; 2]) -> Self {
        Self { condition, precondition: Condition::all(operands.map(|operand| operand.precondition.clone())) }
    }

    pub fn negate(self) -> Self {
        Self { condition: !self.condition, ..self }
    }

    pub fn add_precondition(self, precondition: Condition) -> Self {
        Self { precondition: self.precondition.and(precondition), ..self }
    }
}

/// Returns `min <= expr <= max`, with both bounds clamped to half of [`MAX_MAGNITUDE`].
pub fn is_within(expr: &AffineExpr, (min, max): (i128, i128)) -> Condition {
    let clamp = |bound: i128| bound.clamp((-MAX_MAGNITUDE / 2).into(), (MAX_MAGNITUDE / 2).into()) as i64;
    is_non_negative(expr.clone() - clamp(min)).and(is_non_negative(-expr.clone() + clamp(max)))
}

/// Returns an expression with small coefficients that equals `expr` modulo 2^`bits`.
/// LLVM writes `(unsigned) (n - 1)` as `(n + 0xffffffff) & 0xffffffff`.
pub fn wrap_coefficients(expr: &AffineExpr, bits: u32) -> AffineExpr {
    let wrap = |number: i64| if bits < 64 { number << (64 - bits) >> (64 - bits) } else { number };
    let terms = expr.terms().map(|(atom, coefficient)| AffineExpr::from(atom.clone()) * wrap(coefficient));
    terms.sum::<AffineExpr>() + wrap(expr.constant())
}
