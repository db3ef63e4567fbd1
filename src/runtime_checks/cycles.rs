//! Run-time estimates of cycles, in saturating fixed-point `i64`s. Floating-point arithmetic would raise exception
//! flags that the original does not raise.

use super::bindings::Bindings;
use crate::base::op::{Binary, FastMath};
use crate::base::{Op, Scalar};
use crate::kernel::{Builder, Register};
use crate::plan::CostTerm;

/// The fixed-point value of one cycle. Estimates saturate at 2^47 cycles, which is about half a day.
const ONE_CYCLE: i64 = 1 << 16;

pub fn emit_constant(builder: &mut Builder, cycles: f64) -> Register {
    builder.index((cycles * ONE_CYCLE as f64).round() as i64)
}

/// Converts `count`, an `i64` number of whole cycles.
pub fn emit_from_count(builder: &mut Builder, count: Register) -> Register {
    let one_cycle = builder.index(ONE_CYCLE);
    emit_saturating_product(builder, count, one_cycle)
}

pub fn emit_saturating_product(builder: &mut Builder, left: Register, right: Register) -> Register {
    builder.apply(Scalar::INDEX, Op::Intrinsic("smul.fix.sat".into(), FastMath::NONE), &[left, right])
}

/// Emits the sum of `terms`, or returns `None` if there are none. The negative terms together count for at most
/// half of the range, so the sum is positive if a positive term saturates.
pub fn emit_sum(builder: &mut Builder, bindings: &Bindings, terms: &[CostTerm]) -> Option<Register> {
    let mut emit_part = |is_negative: bool| {
        let terms = terms.iter().filter(|term| (term.cycles < 0.0) == is_negative);
        let products: Vec<_> = terms.map(|term| emit_term(builder, bindings, term)).collect();
        products.into_iter().reduce(|sum, product| emit_saturating_sum(builder, sum, product))
    };
    match (emit_part(true), emit_part(false)) {
        (Some(losses), Some(gains)) => {
            let limit = builder.index(i64::MIN / 2);
            let losses = builder.binary(Binary::SMax, losses, limit);
            Some(builder.binary(Binary::Add, losses, gains))
        }
        (losses, gains) => losses.or(gains),
    }
}

fn emit_term(builder: &mut Builder, bindings: &Bindings, term: &CostTerm) -> Register {
    let coefficient = emit_constant(builder, term.cycles);
    term.factors.iter().fold(coefficient, |product, factor| {
        let factor = bindings.emit_expr(builder, &factor.clone().max_with(0.into()));
        emit_saturating_product(builder, product, factor)
    })
}

fn emit_saturating_sum(builder: &mut Builder, left: Register, right: Register) -> Register {
    builder.apply(Scalar::INDEX, Op::Intrinsic("sadd.sat".into(), FastMath::NONE), &[left, right])
}
