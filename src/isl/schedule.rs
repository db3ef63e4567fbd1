//! isl's scheduler.

use std::ffi::c_int;

use super::object::Context;
use super::{Map, UnionMap, UnionSet};
use crate::base::Refusal;
use crate::base::refusal::Result;

object!(Constraints, "isl_schedule_constraints");
object!(Schedule, "isl_schedule");
object!(Node, "isl_schedule_node");

/// Returns the outermost permutable band that isl's scheduler finds for all statements together, as one map `{
/// Statement[i] -> [dims] }` per statement. The result is empty if the schedule starts with a sequence, or if there is
/// none.
pub fn compute_outer_band(domains: UnionSet, validity: UnionMap) -> Result<Vec<Map>> {
    const BAND: usize = 0;
    // Small coefficients keep the search short, and larger skews are never profitable.
    call!("isl_options_set_schedule_max_coefficient", (Context, Context), (4, usize) -> c_int);
    call!("isl_options_set_schedule_max_constant_term", (Context, Context), (16, usize) -> c_int);
    call!("isl_options_set_schedule_whole_component", (Context, Context), (1, usize) -> c_int);
    call!("isl_options_set_schedule_treat_coalescing", (Context, Context), (0, usize) -> c_int);
    let problem = call!("isl_schedule_constraints_on_domain", (domains, UnionSet) -> Constraints);
    let problem =
        call!("isl_schedule_constraints_set_validity", (problem, Constraints), (validity, UnionMap) -> Constraints);
    let schedule = call!("isl_schedule_constraints_compute_schedule", (problem, Constraints) -> Schedule);
    let root = call!("isl_schedule_get_root", (&schedule, &Schedule) -> Node);
    let top = call!("isl_schedule_node_child", (root, Node), (0, usize) -> Node);
    match call!("isl_schedule_node_get_type", (&top, &Node) -> Result<usize>) {
        Ok(BAND) => {
            call!("isl_schedule_node_band_get_partial_schedule_union_map", (&top, &Node) -> UnionMap).list_maps()
        }
        Err(refusal @ Refusal::OverBudget(_)) => Err(refusal),
        // The scheduler is a heuristic, and fails on some valid problems.
        _ => Ok(Vec::new()),
    }
}
