//! Read-only queries on the SSA values of a linearized region.

use itertools::Itertools;

use crate::lift::control::linear_cfg::{IncomingEdge, Position};
use crate::lift::control::linear_region::LinearRegion;
use crate::llvm::{IrValue, ValueKind};

/// A value and the index of one of its vector lanes. A scalar has only lane 0.
pub type Lane = (IrValue, usize);

/// The number of [`Position`] steps reserved for an instruction: one for each lane of the widest supported vector.
pub const STEPS_PER_INSTRUCTION: u32 = 8;

/// Returns the position at which `lane` of `value` is computed. Panics unless `value` is in a linearized block.
pub fn get_position(linear: &LinearRegion, (value, lane): Lane) -> Position {
    let point = linear.get_defining_point(value).expect("the value is defined in a linearized block");
    Position { point, step: 1 + value.0 * STEPS_PER_INSTRUCTION + lane as u32 }
}

/// Returns the incoming edges of `phi`, or an empty slice if it is not a PHI of the region.
pub fn get_incoming_edges<'l>(linear: &'l LinearRegion, phi: IrValue) -> &'l [IncomingEdge] {
    let is_phi = matches!(linear.code[phi].kind, ValueKind::Phi(_)) && linear.get_defining_point(phi).is_some();
    linear.code[phi].block.filter(|_| is_phi).map_or(&[], |block| &linear.cfg.incoming_edges[&block])
}

/// Follows `value` through PHIs whose incoming values are all equal, and returns the first other value.
pub fn skip_trivial_phis(linear: &LinearRegion, value: IrValue) -> IrValue {
    let get_unique_incoming_value = |&phi: &IrValue| {
        let mut values = get_incoming_edges(linear, phi).iter().map(|edge| linear.get_incoming_value(phi, edge));
        values.all_equal_value().ok().flatten()
    };
    std::iter::successors(Some(value), get_unique_incoming_value).last().unwrap_or(value)
}

/// Returns true if `phi` is not in a loop header and a data-dependent branch selects its incoming edge.
pub fn is_merge_phi(linear: &LinearRegion, phi: IrValue) -> bool {
    let points = &linear.cfg.points;
    let phi_point = &points[get_position(linear, (phi, 0)).point];
    linear.function.get_loop_with_header(phi_point.block).is_none()
        && get_incoming_edges(linear, phi)
            .iter()
            .any(|edge| points[edge.point].path_condition.predicate != phi_point.path_condition.predicate)
}
