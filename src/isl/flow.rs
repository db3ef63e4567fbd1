//! isl's dataflow analysis.

use super::UnionMap;

object!(Accesses, "isl_union_access_info");
object!(Flow, "isl_union_flow");

pub struct Sources {
    /// `{ Writer[i] -> Reader[j] }`: the writes whose value each read may load.
    pub writers: UnionMap,
    /// `{ Reader[j] -> Array[a] }`: the reads that may load the initial value.
    pub uninitialized_reads: UnionMap,
}

/// Computes the sources of `reads`: the last preceding write in `must_writes`, and all `may_writes` after it. Accesses
/// have the form `{ Statement[i] -> Array[a] }`, and `order` has the form `{ Statement[i] -> [time] }`.
pub fn compute_last_writes(reads: UnionMap, must_writes: UnionMap, may_writes: UnionMap, order: UnionMap) -> Sources {
    let accesses = call!("isl_union_access_info_from_sink", (reads, UnionMap) -> Accesses);
    let accesses =
        call!("isl_union_access_info_set_must_source", (accesses, Accesses), (must_writes, UnionMap) -> Accesses);
    let accesses =
        call!("isl_union_access_info_set_may_source", (accesses, Accesses), (may_writes, UnionMap) -> Accesses);
    let accesses = call!("isl_union_access_info_set_schedule_map", (accesses, Accesses), (order, UnionMap) -> Accesses);
    let flow = call!("isl_union_access_info_compute_flow", (accesses, Accesses) -> Flow);
    Sources {
        writers: call!("isl_union_flow_get_may_dependence", (&flow, &Flow) -> UnionMap),
        uninitialized_reads: call!("isl_union_flow_get_may_no_source", (&flow, &Flow) -> UnionMap),
    }
}
