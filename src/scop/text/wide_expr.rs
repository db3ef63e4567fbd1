//! An [`AffineExpr`] with 128-bit coefficients, so that moving terms across a comparison cannot overflow.

use std::collections::BTreeMap;

use crate::scop::{AffineExpr, Atom};

#[derive(Clone, Default, PartialEq)]
pub struct WideExpr {
    pub terms: BTreeMap<Atom, i128>,
    pub constant: i128,
}

impl WideExpr {
    /// Adds `factor * other`, with saturating arithmetic.
    pub fn add_multiple(mut self, factor: i128, other: Self) -> Self {
        self.constant = self.constant.saturating_add(other.constant.saturating_mul(factor));
        for (atom, coefficient) in other.terms {
            let sum = self.terms.remove(&atom).unwrap_or(0).saturating_add(coefficient.saturating_mul(factor));
            self.terms.extend((sum != 0).then_some((atom, sum)));
        }
        self
    }

    pub fn scale(self, factor: i128) -> Self {
        Self::default().add_multiple(factor, self)
    }
}

impl From<i128> for WideExpr {
    fn from(constant: i128) -> Self {
        Self { terms: BTreeMap::new(), constant }
    }
}

impl From<&AffineExpr> for WideExpr {
    fn from(expr: &AffineExpr) -> Self {
        let terms = expr.terms().map(|(atom, coefficient)| (atom.clone(), coefficient.into())).collect();
        Self { terms, constant: expr.constant().into() }
    }
}
