//! Computes which unrolled copies and lanes of a register tile are active, and emits masks for them.
//!
//! A mask is an `i1` for each lane, or one `i1` for all lanes. In an `Option`, `None` means that all lanes are active.

use super::emitter::Emitter;
use super::iterators::{LANE_DIM, TileShape, UNROLL_DIM};
use crate::base::Scalar;
use crate::base::op::{Binary, Cast, Compare};
use crate::base::refusal::Result;
use crate::isl::{Dim, Set};
use crate::kernel::{Builder, Expression, Register, Type};
use crate::scop::{AffineExpr, Condition, ParameterSpace};

const LANE_INDEX_TYPE: Scalar = Scalar::Int(32);

/// The conditions that select the active instances of a register tile.
#[derive(Clone, PartialEq, Eq)]
pub struct TileMask {
    /// Holds if and only if an unrolled copy has an active lane.
    pub copies: Condition,
    /// Selects the active lanes of a copy for which `copies` holds.
    pub lanes: Condition,
}

impl TileMask {
    /// Returns the conditions for membership in `instances`, simplified in `context`.
    pub fn compute(space: &ParameterSpace, instances: Set, context: &Set, shape: TileShape) -> Result<Self> {
        let context = context.clone().intersect(space.build_set(context.dim(Dim::Out)?, &shape.to_condition()));
        let instances = instances.intersect(context.clone()).coalesce();
        let active_copies = instances.clone().eliminate(Dim::Out, LANE_DIM, 1).coalesce();
        let copies =
            Condition::from_set(&active_copies.clone().gist(context.clone().eliminate(Dim::Out, LANE_DIM, 1)))?;
        let lanes = if shape.lane_count == 1 {
            Condition::TRUE
        } else {
            Condition::from_set(&instances.gist(active_copies.intersect(context)))?
        };
        let simplify = |condition: Condition| {
            if shape.unroll_factor == 1 { condition.with_iterator(UNROLL_DIM, &0.into()) } else { condition }
        };
        Ok(Self { copies: simplify(copies), lanes: simplify(lanes) })
    }
}

/// The masks under which one unrolled copy of a statement runs.
#[derive(Clone, Copy)]
pub struct InstanceMasks {
    /// Whether the copy is active. `None` if a branch has already tested that.
    pub copy: Option<Register>,
    /// The active lanes, provided that the copy is active.
    pub lanes: Option<Register>,
    /// The conjunction of `copy` and `lanes`.
    pub combined: Option<Register>,
    /// The lanes that are active in any copy.
    pub lanes_of_any_copy: Option<Register>,
}

impl InstanceMasks {
    /// Returns the masks of a copy that is known to be active, and whose active lanes are `lanes`.
    pub fn from_lanes(lanes: Option<Register>) -> Self {
        Self { copy: None, lanes, combined: lanes, lanes_of_any_copy: lanes }
    }
}

/// Emits the mask of the lanes in which `condition` holds.
pub fn emit_mask(emitter: &mut Emitter, condition: &Condition, lane_count: i64) -> Option<Register> {
    (!condition.is_true()).then(|| emit_lane_condition(emitter, condition, lane_count))
}

/// Emits the value of `condition`: a vector if it depends on the lane, and otherwise a scalar.
pub fn emit_lane_condition(emitter: &mut Emitter, condition: &Condition, lane_count: i64) -> Register {
    let (expr, if_increasing, if_decreasing) = match condition {
        _ if !condition.uses_iterator(LANE_DIM) => return emitter.emit_condition(condition),
        Condition::AtLeastZero(expr) => (expr, Compare::Sge, Compare::Sle),
        Condition::Zero(expr) => (expr, Compare::Eq, Compare::Eq),
        Condition::All(parts) | Condition::Any(parts) => {
            let operator = if matches!(condition, Condition::All(_)) { Binary::And } else { Binary::Or };
            let masks: Vec<_> = parts.iter().map(|part| emit_lane_condition(emitter, part, lane_count)).collect();
            return masks[1..].iter().fold(masks[0], |result, &mask| emitter.builder.binary(operator, result, mask));
        }
    };
    let Some(slope) = expr.slope(LANE_DIM).filter(|slope| slope.abs() == 1) else {
        return emitter.with_all_lanes(lane_count, |emitter| emitter.emit_condition(condition));
    };
    // Comparing narrow lane indices with one scalar bound is far cheaper than 64-bit arithmetic in each lane.
    let bound = AffineExpr::iterator(LANE_DIM) - expr.clone() * slope;
    let bound = emitter.emit_affine(&bound.max_with((-1).into()).min_with(lane_count.into()));
    let bound = emitter.builder.cast(Cast::Trunc, bound, LANE_INDEX_TYPE);
    let lanes = emitter.emit_lane_indices(LANE_INDEX_TYPE, lane_count);
    emitter.builder.compare(if slope > 0 { if_increasing } else { if_decreasing }, lanes, bound)
}

pub fn intersect_masks(builder: &mut Builder, first: Option<Register>, second: Option<Register>) -> Option<Register> {
    [first, second].into_iter().flatten().reduce(|first, second| builder.binary(Binary::And, first, second))
}

/// Emits an `i1` that is true if any lane of `mask` is active.
pub fn emit_any_active(builder: &mut Builder, mask: Register) -> Register {
    if builder.type_of(mask).lanes == 1 { mask } else { builder.define(Type::BOOL, Expression::Any(mask)) }
}

/// Converts `mask` for an access with `lane_count` lanes. A scalar access is active if any lane of `mask` is.
pub fn resize_mask(builder: &mut Builder, mask: Option<Register>, lane_count: i64) -> Option<Register> {
    let mask = mask?;
    Some(if lane_count == 1 { emit_any_active(builder, mask) } else { builder.broadcast(mask, lane_count as usize) })
}
