use itertools::Itertools;

use super::{merge_shared_values, reduce_statement_count};
use crate::testing::{Experiment, generate_program, scop};

/// Merges `program` down to `max_statements`, checks the results, and compares the arrays that each statement writes.
#[track_caller]
fn check_merge(program: &str, max_statements: usize, expected: &str) {
    let original = scop(program);
    let mut merged = original.clone();
    merge_shared_values(&mut merged);
    reduce_statement_count(&mut merged, max_statements);
    Experiment::new(&original, &[("n", 7)], 1).unwrap().check_scop(&merged).unwrap();
    let mut statements = merged
        .statements
        .values()
        .map(|statement| statement.writes().map(|write| &merged.arrays[write.array].name).join(","));
    assert_eq!(statements.join(" "), expected, "{merged}");
}

#[test]
fn a_scop_within_the_limit_is_unchanged() {
    check_merge("for i in 0..n { A[i] = 1; B[i] = 2 }", 2, "A B");
}

#[test]
fn statements_that_share_a_division_are_merged_unless_distribution_may_pay() {
    let check_uses = |uses: &str, expected| {
        check_merge(
            &format!("i32 A, B, C, s; for i in 0..n, j in 0..n {{ s = 99 / (C[i][j] & 7 | 1); {uses} }}"),
            64,
            expected,
        );
    };
    check_uses("A[i][j] = s; B[i][j] = s + 1; C[i][j] = 0", "A,B C");
    check_uses("A[i][j] = s; B[i][j + 1] = B[i][j] * s", "s A B");
    check_uses("A[i][j] = s; B[0][j] += s", "s A B");
}

#[test]
fn stored_values_are_forwarded_and_dead_stores_removed() {
    check_merge("for i in 0..n { s = C[i] / 3; A[i] = s; A[i] += s; B[i] = A[i] * s }", 1, "A,B");
}

#[test]
fn a_recurrence_stays_apart_unless_the_limit_needs_it() {
    let program = "for i in 0..n { A[2 * i] = C[i]; A[2 * i + 1] = C[i] * 2; B[i + 1] = B[i] + C[i] }";
    check_merge(program, 2, "A,A B");
    check_merge(program, 1, "A,A,B");
}

#[test]
fn a_read_does_not_move_before_a_store_that_may_write_its_element() {
    check_merge("for i in 0..n, j in 0..n { A[i] = C[j]; B[j] = A[j] }", 1, "A B");
    check_merge("for i in 0..n { if C[i] > 0: A[i] = 1; B[i] = A[i] }", 1, "A B");
    check_merge("i64 K; for i in 0..n { A[K[i] & 3] = 1; B[i] = A[2] }", 1, "A B");
    check_merge("for i in 0..n { A[i] = C[i]; B[i] = A[i + 1] }", 1, "A,B");
}

#[test]
fn a_may_write_does_not_kill_an_earlier_store() {
    check_merge("for i in 0..n { A[i] = 1; if C[i] > 0: A[i] = 2 }", 1, "A,A");
}

#[test]
fn different_domains_and_ordered_calls_stay_apart() {
    check_merge("for i in 0..n { A[i] = 1; if i > 2: B[i] = 2 }", 1, "A B");
    check_merge("for i in 0..n { A[i] = log(C[i]); B[i] = exp(C[i]) }", 1, "A B");
}

#[test]
fn merging_random_programs_keeps_their_results() {
    let mut merged_count = 0;
    for seed in 0..300 {
        let text = generate_program(seed);
        let (original, mut merged) = (scop(&text), scop(&text));
        reduce_statement_count(&mut merged, 0);
        if merged.statements.len() < original.statements.len() {
            merged_count += 1;
            let experiment = Experiment::new(&original, &[("n", 4), ("m", 3)], seed).unwrap();
            assert_eq!(experiment.check_scop(&merged), Ok(()), "{text}");
        }
    }
    assert!(merged_count > 20, "only {merged_count} programs had statements to merge");
}
