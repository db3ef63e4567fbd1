//! Checks `Assumption::NonNegative`, which stands for a bounds check of the original in all of its iterations.

use super::emitter::{Emitter, WIDE};
use super::extrema::{Domain, Extrema};
use super::instructions::emit_true;
use crate::base::limits;
use crate::base::op::{Binary, Cast, Compare};
use crate::base::refusal::Result;
use crate::kernel::{Register, Type};
use crate::scop::{AffineExpr, InvariantId};

/// Emits an `i1` that is true only if `constant` plus the sum of `products` is non-negative throughout `domain`.
/// Each term is minimized separately, which is exact if `domain` is a box and the terms share no iterator.
pub fn emit_non_negative_check(
    emitter: &mut Emitter,
    extrema: &mut Extrema,
    domain: &Domain,
    products: &[(InvariantId, AffineExpr)],
    constant: &AffineExpr,
) -> Result<Register> {
    limits::BOUNDS_CHECK_PRODUCTS.check(products.len())?;
    let mut total = emitter.emit_wide(&extrema.compute_min(domain, constant)?)?;
    for (factor, expr) in products {
        let (min, max) = (extrema.compute_min(domain, expr)?, extrema.compute_max(domain, expr)?);
        let (min, max) = (emitter.emit_narrow(&min)?, emitter.emit_narrow(&max)?);
        let factor = AffineExpr::parameter(*factor);
        let is_increasing = emitter.emit_condition(&factor.clone().at_least(0))?;
        let minimizer = emitter.builder.select(is_increasing, min, max);
        let minimizer = emitter.builder.cast(Cast::SExt, minimizer, WIDE);
        let factor = emitter.emit_wide(&factor)?;
        let product = emitter.builder.binary(Binary::Mul, factor, minimizer);
        total = emitter.builder.binary(Binary::Add, total, product);
    }
    let zero = emitter.builder.constant(Type::scalar(WIDE), 0);
    let is_non_negative = emitter.builder.compare(Compare::Sge, total, zero);
    let is_nonempty = emitter.emit_condition(&extrema.approximate_nonempty_condition(domain))?;
    let if_empty = emit_true(emitter.builder);
    Ok(emitter.builder.select(is_nonempty, is_non_negative, if_empty))
}
