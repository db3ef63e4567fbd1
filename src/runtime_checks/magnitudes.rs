//! Compile-time upper bounds on the absolute values of parameters and affine expressions.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::base::Op;
use crate::base::op::Cast;
use crate::scop::{AffineExpr, Atom, Condition, InvariantId, Scop, Source};

/// The limit for loop bounds and subscripts. A sum of a few of them still fits an `i64`.
pub const MAX_NARROW_MAGNITUDE: u128 = 1 << 60;
pub const MAX_I64_MAGNITUDE: u128 = 1 << 63;
/// The limit for values that are computed as `i128`.
pub const MAX_WIDE_MAGNITUDE: u128 = 1 << 125;

/// The parameters whose absolute value has a bound. Any other parameter may be any `i64`.
#[derive(Default)]
pub struct Magnitudes(BTreeMap<InvariantId, u128>);

impl Magnitudes {
    pub fn insert(&mut self, id: InvariantId, magnitude: u128) {
        self.0.insert(id, magnitude);
    }

    /// Records the bound that follows from the definition of invariant `id`, if there is one.
    pub fn infer_from_source(&mut self, scop: &Scop, id: InvariantId) {
        let magnitude = match &scop.invariants[id].source {
            Source::Constant(bits) => (*bits as i64).unsigned_abs().into(),
            Source::Affine(expr) => self.bound_expr(expr),
            Source::Apply { op: Op::Cast(Cast::SExt | Cast::ZExt), operands, .. } => {
                1 << scop.invariants[operands[0]].ty.bits().min(63)
            }
            _ => return,
        };
        self.insert(id, magnitude.min(MAX_I64_MAGNITUDE));
    }

    /// Returns a bound on the absolute value of `expr` and of each intermediate result of its evaluation.
    pub fn bound_expr(&self, expr: &AffineExpr) -> u128 {
        expr.terms().fold(expr.constant().unsigned_abs().into(), |total: u128, (atom, coefficient)| {
            let magnitude = match atom {
                Atom::Parameter(id) => self.0.get(id).copied().unwrap_or(MAX_I64_MAGNITUDE),
                Atom::Iterator(_) => MAX_NARROW_MAGNITUDE,
                Atom::Floor(dividend, _) => self.bound_expr(dividend),
                Atom::Min(left, right) | Atom::Max(left, right) => self.bound_expr(left).max(self.bound_expr(right)),
                Atom::Select(condition, left, right) => {
                    self.bound_condition(condition).max(self.bound_expr(left)).max(self.bound_expr(right))
                }
            };
            total.saturating_add(magnitude.saturating_mul(coefficient.unsigned_abs().into()))
        })
    }

    /// Returns a bound on the absolute value of each intermediate result of the evaluation of `condition`.
    pub fn bound_condition(&self, condition: &Condition) -> u128 {
        match condition {
            Condition::AtLeastZero(expr) | Condition::Zero(expr) => match expr.terms().exactly_one() {
                // A single parameter is compared with the constant directly, without arithmetic.
                Ok((Atom::Parameter(_), 1 | -1)) => expr.constant().unsigned_abs().into(),
                _ => self.bound_expr(expr),
            },
            Condition::All(parts) | Condition::Any(parts) => {
                parts.iter().map(|part| self.bound_condition(part)).max().unwrap_or(0)
            }
        }
    }
}
