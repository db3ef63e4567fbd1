//! Checks the summaries of small loop nests, and how the model ranks schedules whose relative speed is well known.

use itertools::Itertools;

use super::*;
use crate::analysis::Analyses;
use crate::base::{Options, Target};
use crate::scop::{LoopId, StatementId};
use crate::testing;

const FIRST_STATEMENT: StatementId = StatementId(0);
const MATRIX_PRODUCT: &str = "for i in 0..n, j in 0..n, k in 0..n: C[i][j] += A[i][k] * B[k][j]";

/// Calls `inspect` with the AVX2 problem for `program`, and the summary of its first statement in source order.
fn with_body<T>(program: &str, inspect: impl FnOnce(&Problem, &BodySummary) -> T) -> T {
    let (scop, options) = (testing::scop(program), Options::default());
    let analyses = Analyses::new(&scop);
    let problem = Problem::new(&analyses, &Target::AVX2, &options).unwrap();
    inspect(&problem, &BodySummary::new(&problem, &[FIRST_STATEMENT], &[], &Layouts::new()).unwrap())
}

fn summarize_domain(program: &str) -> DomainSummary {
    with_body(program, |problem, _| problem.domains[FIRST_STATEMENT].clone())
}

fn list_nominal_extents(domain: &DomainSummary) -> Vec<f64> {
    domain.extents.iter().map(|extent| extent.nominal).collect()
}

#[test]
fn a_max_trip_count_caps_the_nominal_extent() {
    let mut scop = testing::scop("for i in 0..n, j in 0..m: A[i][j] = B[j][i]");
    scop.loops[LoopId(0)].max_trip_count = Some(5000);
    scop.loops[LoopId(1)].max_trip_count = Some(12);
    let domain = DomainSummary::new(&Analyses::new(&scop), FIRST_STATEMENT, 1000.0).unwrap();
    assert_eq!(list_nominal_extents(&domain), [1000.0, 12.0]);
}

#[test]
fn time_loops_and_sliding_windows_have_short_nominal_extents() {
    let stencil = summarize_domain("for t in 0..m, i in 1..n: A[i] = A[i - 1] + A[i + 1]");
    assert_eq!(list_nominal_extents(&stencil), [100.0, 1413.0]);
    let convolution =
        summarize_domain("for i in 0..n, j in 0..n, p in 0..m, q in 0..m: B[i][j] += A[i + p][j + q] * W[p][q]");
    assert_eq!(list_nominal_extents(&convolution), [1414.0, 1414.0, 6.0, 6.0]);
}

#[test]
fn density_is_the_volume_of_a_simplex_relative_to_its_bounding_box() {
    assert_eq!(summarize_domain(MATRIX_PRODUCT).density, 1.0);
    assert_eq!(summarize_domain("for i in 0..n, j in 0..i: A[i][j] = B[i][j]").density, 0.5);
    assert_eq!(summarize_domain("for i in 0..n, j in 0..i, k in 0..j: A[i][j] += B[j][k]").density, 1.0 / 6.0);
}

#[test]
fn accesses_that_differ_by_constants_form_one_group() {
    with_body("for i in 1..n, j in 1..n: B[i][j] = A[i - 1][j] + A[i][j + 1] + A[j][i]", |_, body| {
        let describe = |group: &AccessGroup| (group.reads.len(), group.is_contiguous(1), group.has_large_stride(1));
        let groups = body.access_groups.iter().map(describe).collect_vec();
        assert_eq!(groups, [(2, true, false), (1, false, true), (0, true, false)]);
    });
}

#[test]
fn recurrence_latency_is_divided_by_the_dependence_distance() {
    let get_latencies = |program| with_body(program, |_, body| [0, 1].map(|axis| body.get_recurrence_latency(axis)));
    assert_eq!(get_latencies("for i in 0..n, j in 2..n: A[i][j] = A[i][j - 1] + B[i][j]"), [0.0, 3.0]);
    assert_eq!(get_latencies("for i in 2..n, j in 0..n: A[i][j] = A[i - 2][j] + B[i][j]"), [1.5, 0.0]);
}

#[test]
fn unrolling_a_product_pays_until_its_accumulators_spill() {
    with_body(MATRIX_PRODUCT, |_, body| {
        let estimate_cycles = |unroll_factor, target| {
            let tile = RegisterTile { unroll: Some((0, unroll_factor)), vector: Some((1, 8)), inner_axis: Some(2) };
            tile.estimate_cycles_per_instance(body, &Packs::new(), 256.0, target)
        };
        assert!(estimate_cycles(4, &Target::AVX2) < estimate_cycles(2, &Target::AVX2));
        assert!(estimate_cycles(4, &Target::AVX2) < estimate_cycles(12, &Target::AVX2));
        let more_registers = Target { vector_registers: 32, ..Target::AVX2 };
        assert!(estimate_cycles(12, &more_registers) < estimate_cycles(12, &Target::AVX2));
    });
}

#[test]
fn tiling_reduces_the_traffic_of_a_transpose() {
    with_body("for i in 0..n, j in 0..n: B[j][i] = A[i][j]", |problem, body| {
        let estimate_cycles = |levels: &[(usize, i64)]| {
            let levels = levels.iter().map(|&(axis, stride)| LoopLevel { axis, stride }).collect_vec();
            let traffic = Traffic::new(body, &RegisterTile::default(), &levels, &[]);
            traffic.estimate_cycles_per_instance(&Packs::new(), problem.target)
        };
        assert!(estimate_cycles(&[(0, 32), (1, 32), (0, 1), (1, 1)]) < estimate_cycles(&[(0, 1), (1, 1)]));
    });
}

#[test]
fn the_original_is_vectorized_only_if_its_inner_loop_is_contiguous() {
    let estimate_cycles =
        |program| with_body(program, |problem, _| estimate_original(problem, &[FIRST_STATEMENT]).compute_cycles);
    let interchanged = "for i in 0..n, k in 0..n, j in 0..n: C[i][j] += A[i][k] * B[k][j]";
    assert!(4.0 * estimate_cycles(interchanged) < estimate_cycles(MATRIX_PRODUCT));
}

#[test]
fn the_original_vectorizes_a_small_constant_stride_but_not_a_gather() {
    let estimate_cycles =
        |program| with_body(program, |problem, _| estimate_original(problem, &[FIRST_STATEMENT]).compute_cycles);
    let contiguous = estimate_cycles("for i in 0..n, j in 0..n: A[i][j] += B[j]");
    assert!(estimate_cycles("for i in 0..n, j in 0..n: A[i][3 * j] += B[3 * j]") < 2.0 * contiguous);
    assert!(estimate_cycles("i64 K; for i in 0..n, j in 0..n: A[i][j] += B[K[j]]") > 2.0 * contiguous);
}
