use super::{Variants, transform};
use crate::base::Target;
use crate::canonicalize::canonicalize;
use crate::canonicalize::tests::{assert_equivalent, assert_writes};
use crate::testing::scop;

const EDIT_DISTANCE: &str = "for i in 1..n { A[0] = 1; for j in 1..n: A[j] = A[j] * A[j - 1] + B[i] }";
const SERIAL_SUM: &str = "out e; e = 0; for i in 0..n, j in 0..i: e += Q[i] * Q[j] * X[i] * X[j]";

fn build_variants(program: &str, target: &Target) -> Variants {
    transform(canonicalize(scop(program)).unwrap(), target).unwrap()
}

/// See [`assert_writes`]. `expected` is for the full variant.
#[track_caller]
fn check_writes(program: &str, expected: &str) {
    let variants = build_variants(program, &Target::AVX2);
    assert_equivalent(variants.get_full());
    assert_writes(variants.get_full(), expected);
}

#[test]
fn a_reused_array_is_privatized_and_its_last_value_copied_out() {
    check_writes("for i in 0..n { for j in 0..n: T[j] = A[i][j]; for j in 0..n: A[i][j] = T[n - 1 - j] }", "T*2 T1 A2");
}

#[test]
fn a_loop_carried_value_is_not_privatized() {
    check_writes("s = 0; for i in 0..n { A[i] = s; s = B[i] }", "s*0 A1 s*0");
    check_writes("for i in 0..n { for j in 0..i: T[j] = A[i][j]; for j in 0..n: A[i][j] = T[j] }", "T1 A2");
}

#[test]
fn a_loop_is_split_at_its_pivot() {
    check_writes("for k in 0..n, j in 0..n: A[j] = A[j] * A[k]", "A1 A1 A1");
    check_writes("for k in 0..n, j in k + 1..n: A[j] = A[j] * A[k]", "A1");
}

#[test]
fn a_rolling_buffer_gets_a_version_for_each_iteration_of_a_block() {
    let program =
        "for i in 0..n { R[0] = 1; for j in 1..n: R[j] = A[j - 1] + A[j] * R[j - 1]; for j in 0..n: A[j] = R[j] }";
    check_writes(program, "A*3 R*3 R*3 A*3 R1 A1");
    check_writes("for i in 1..n, j in 1..n: A[j] = A[j] * A[j - 1] + B[i]", "A1");
    check_writes("for i in 1..n { A[0] = 1; for j in 1..n: A[j] = A[j] * A[j - 1] + B[i] }", "A*3 A*3 A*3 A1");
}

#[test]
fn rows_outside_a_block_read_copies_of_its_pivot_rows() {
    check_writes("for k in 0..n, i in 0..n, j in 0..n: A[i][j] = A[i][j] + A[k][j]", "A*3 A2 A2 A*3 A2");
}

#[test]
fn a_may_write_does_not_initialize_a_private_element() {
    check_writes("for i in 0..n { if A[i] > 0.0: T[0] = A[i]; B[i] = T[0] }", "T1 B1");
    check_writes("s = 0; for i in 0..n { if A[i] > 0.0: s = A[i]; B[i] = s }", "s*0 s*0 B1");
    check_writes("for i in 0..n { s = 0; if A[i] > 0.0: s = A[i]; B[i] = s }", "s*1 s*1 B1");
    check_writes("for i in 0..n { if A[i] > 0.0: s = A[i]; s = B[i]; B[i] = 1; C[i] = s }", "s*1 s*1 B1 C1");
}

#[test]
fn the_copy_free_variant_privatizes_only_what_is_dead_after_the_loop() {
    let program =
        "for i in 0..n { s = B[i]; B[i] = 0; for j in 0..n: T[j] = A[i][j]; for j in 0..n: A[i][j] = T[j] * s }";
    let variants = build_variants(program, &Target::AVX2);
    assert_eq!(variants.get_canonical(), &scop(program));
    assert_writes(variants.get_full(), "s*1 B1 T*2 T1 A2");
    let copy_free = variants.get_copy_free().unwrap().unwrap();
    assert_equivalent(copy_free);
    assert_writes(copy_free, "s*1 B1 T1 A2");
}

#[test]
fn a_variant_without_copies_has_no_alternative() {
    let variants = build_variants("for i in 0..n { s = A[i]; A[i] = 0; B[i] = s }", &Target::AVX2);
    assert_writes(variants.get_full(), "s*1 A1 B1");
    assert!(variants.get_copy_free().unwrap().is_none());
}

#[test]
fn the_target_sets_the_block_size_and_the_threshold_for_terms() {
    let narrow = Target { max_wavefront_lanes: 4, operations_per_add_latency: 3, ..Target::AVX2 };
    let variants = build_variants(EDIT_DISTANCE, &narrow);
    assert_equivalent(variants.get_full());
    let domain = variants.get_full().statements.values().nth(1).unwrap().domain.to_string();
    assert!(domain.contains("4*i0 <= i1 <= 4*i0 + 3"), "{domain}");
    check_writes(SERIAL_SUM, "e0 e0");
    let variants = build_variants(SERIAL_SUM, &narrow);
    assert_equivalent(variants.get_full());
    assert_writes(variants.get_full(), "e0 *2 e0");
}

#[test]
fn a_data_dependent_store_does_not_initialize_a_private_array() {
    let program = "i64 K; temporary T; for j in 0..4: T[j] = 0;
                   for i in 0..n { T[4] = 1; T[K[i] & 3] = A[i]; for j in 0..4: B[i][j] = T[j] }";
    check_writes(program, "T*1 T*1 T*1 B2");
}
