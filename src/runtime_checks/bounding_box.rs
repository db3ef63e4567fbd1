//! Emits the bounding box of the subscripts of some footprints.

use std::collections::BTreeMap;

use super::emitter::Emitter;
use super::extrema::Extrema;
use super::footprint::Footprint;
use super::instructions::select_or_constant;
use crate::base::op::Binary;
use crate::base::refusal::Result;
use crate::kernel::Register;
use crate::scop::{AffineExpr, Condition};

pub struct BoundingBox {
    /// An `i1` that is true if a footprint may have an element.
    pub is_nonempty: Register,
    /// The minimum and maximum of each subscript, or two zeros if `is_nonempty` is false.
    pub bounds: Vec<(Register, Register)>,
    /// An upper bound on the absolute values of `bounds`.
    pub magnitude: u128,
}

impl BoundingBox {
    /// Emits the bounds of the first `rank` subscripts of `footprints`.
    pub fn emit(emitter: &mut Emitter, extrema: &mut Extrema, footprints: &[Footprint], rank: usize) -> Result<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for footprint in footprints {
            groups.entry(extrema.approximate_nonempty_condition(&footprint.domain)).or_default().push(footprint);
        }
        groups.remove(&Condition::FALSE);
        let is_nonempty = emitter.emit_condition(&Condition::any(groups.keys().cloned()))?;
        let mut magnitude = 0;
        // Emits the maximum of subscript `dim` if `sign` is 1, and its minimum if `sign` is -1.
        let mut emit_bound = |dim: usize, sign: i64| -> Result<Register> {
            // Groups with the same bound share one test for being non-empty.
            let mut candidates = BTreeMap::<_, Vec<_>>::new();
            for (condition, group) in &groups {
                let maxima = group.iter().map(|footprint| {
                    extrema.compute_max(&footprint.domain, &(footprint.subscripts[dim].clone() * sign))
                });
                let bound = build_max(maxima.collect::<Result<Vec<_>>>()?) * sign;
                candidates.entry(bound).or_default().push(condition.clone());
            }
            let (is_only_candidate, mut values) = (candidates.len() == 1, Vec::new());
            for (bound, conditions) in candidates {
                magnitude = magnitude.max(emitter.magnitudes.bound_expr(&bound));
                let applies = emitter.emit_condition(&Condition::any(conditions).or(is_only_candidate.into()))?;
                let value = emitter.emit_narrow(&bound)?;
                values.push(select_or_constant(emitter.builder, applies, value, -sign * i64::MAX));
            }
            let op = if sign > 0 { Binary::SMax } else { Binary::SMin };
            let bound = values.into_iter().reduce(|left, right| emitter.builder.binary(op, left, right));
            let bound = bound.unwrap_or_else(|| emitter.builder.index(0));
            Ok(select_or_constant(emitter.builder, is_nonempty, bound, 0))
        };
        let bounds = (0..rank).map(|dim| Ok((emit_bound(dim, -1)?, emit_bound(dim, 1)?))).collect::<Result<_>>()?;
        Ok(Self { is_nonempty, bounds, magnitude })
    }

    pub fn list_minima(&self) -> impl Iterator<Item = Register> {
        self.bounds.iter().map(|&(min, _)| min)
    }
}

/// Returns the maximum of `exprs`. Of those that differ only by a constant, it keeps the largest.
fn build_max(exprs: impl IntoIterator<Item = AffineExpr>) -> AffineExpr {
    let mut max_constants = BTreeMap::new();
    for expr in exprs {
        let constant = expr.constant();
        let max = max_constants.entry(expr - constant).or_insert(constant);
        *max = constant.max(*max);
    }
    max_constants.into_iter().map(|(expr, constant)| expr + constant).reduce(AffineExpr::max_with).unwrap_or_default()
}
