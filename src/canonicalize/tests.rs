use itertools::Itertools;

use super::{Rewriter, canonicalize};
use crate::scop::AffineExpr;
use crate::testing::{Experiment, scop};
use crate::verify::{CheckLevel, check_history};

/// Panics unless the checker accepts the history of `rewriter`, and the interpreter finds it equivalent to its input.
#[track_caller]
pub fn assert_equivalent(rewriter: &Rewriter) {
    assert_eq!(check_history(rewriter.history(), rewriter, CheckLevel::Complete), Ok(()), "{}", ***rewriter);
    for n in [0, 1, 5, 37] {
        Experiment::new(rewriter.get_scop_after(0), &[("n", n)], 3).unwrap().check_scop(rewriter).unwrap();
    }
}

/// `expected` lists each store's array: its name, a star if it is a temporary, and its rank.
#[track_caller]
pub fn assert_writes(rewriter: &Rewriter, expected: &str) {
    let writes = rewriter.statements.values().flat_map(|statement| statement.writes()).map(|write| {
        let array = &rewriter.arrays[write.array];
        format!("{}{}{}", array.name, if array.is_temporary() { "*" } else { "" }, write.subscripts.len())
    });
    assert_eq!(writes.format(" ").to_string(), expected, "{}", ***rewriter);
}

#[track_caller]
fn build_canonical(program: &str) -> Rewriter {
    let canonical = canonicalize(scop(program)).unwrap();
    assert_equivalent(&canonical);
    canonical
}

#[track_caller]
fn check_writes(program: &str, expected: &str) {
    assert_writes(&build_canonical(program), expected);
}

#[test]
fn a_zero_based_loop_is_shifted_to_its_subscript() {
    let canonical = build_canonical("for i in 0..n, j in 0..n - i - 1: A[i][i + j + 1] = B[i + j + 1]");
    let write = &canonical.statements.values().next().unwrap().stores[0].access;
    assert_eq!(write.affine_subscripts(), Some(vec![AffineExpr::iterator(0), AffineExpr::iterator(1)]));
}

#[test]
fn a_clamped_window_counts_from_its_unclamped_start() {
    let canonical = build_canonical("for i in 0..n, k in i - 2..i + 3 { if k >= 0 and k < n: A[i] += B[k] }");
    let (_, read) = canonical.statements.values().flat_map(|statement| statement.body.reads()).last().unwrap();
    assert_eq!(read.affine_subscripts(), Some(vec![AffineExpr::iterator(0) + AffineExpr::iterator(1) - 2]));
}

#[test]
fn a_scalar_is_forwarded_only_if_its_operands_are_unchanged() {
    check_writes("for i in 0..n { s = A[i] * 2; for j in 0..n: B[i][j] = s; C[i] = s }", "B2 C1");
    check_writes("for i in 0..n { s = A[i] * 2; A[i] = 0; C[i] = s }", "s*0 A1 C1");
}

#[test]
fn a_promoted_accumulator_is_demoted_to_its_element() {
    check_writes("for i in 0..n { s = A[i]; for k in 0..n: s += B[k]; A[i] = s }", "A1");
}

#[test]
fn an_accumulator_is_not_demoted_to_a_live_element() {
    check_writes("for i in 0..n { s = 0; for k in 0..n: s += B[k]; A[i] = s * A[i] }", "s*0 s*0 A1");
    check_writes("for i in 0..n { s = 0; for k in 0..n: s += A[k]; A[i] = s }", "s*0 s*0 A1");
}

#[test]
fn an_accumulator_is_not_demoted_to_a_conditionally_written_element() {
    check_writes("for i in 0..n { s = 0; for k in 0..n: s += B[k]; if i > 2: A[i] = s }", "s*0 s*0 A1");
}

#[test]
fn peeled_iterations_are_merged_into_their_loop() {
    check_writes(
        "for i in 0..n { A[i][0] = B[0]; A[i][1] = B[1]; for j in 0..n - 2: A[i][j + 2] = B[j + 2] }",
        "A2 A2 A2",
    );
    check_writes("for i in 0..n { A[i][0] = B[0]; A[i][1] = B[1]; for j in 0..n: A[i][j + 2] = B[j + 2] }", "A2");
    check_writes("for i in 0..n { A[i][0] = B[0]; C[i] = 1; for j in 0..n: A[i][j + 1] = B[j + 1] }", "C1 A2");
    let canonical = build_canonical("for i in 0..n { A[i] = 3 + B[i][0]; for j in 0..n: A[i] = A[i] + B[i][j + 1] }");
    assert_eq!(canonical.statements.values().map(|statement| statement.body.reads().count()).collect_vec(), [0, 2]);
}

#[test]
fn a_peeled_iteration_stays_if_it_differs_or_is_read_before_the_loop() {
    check_writes("for i in 0..n { A[i][0] = B[1]; for j in 0..n: A[i][j + 1] = B[j + 1] }", "A2 A2");
    check_writes("for i in 0..n { A[i][0] = B[0]; C[i] = A[i][0]; for j in 0..n: A[i][j + 1] = B[j + 1] }", "A2 C1 A2");
}
