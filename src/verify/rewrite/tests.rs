//! The checker must reject wrong rewrites. Each test pairs a wrong rewrite with a right one that differs only in the fault.

use super::{CheckLevel, RewriteError, check_rewrite};
use crate::scop::{AffineExpr, ArrayId, Condition, Origin, Scop, TracedStatement, Witness};
use crate::testing::scop;

/// Checks the rewrite that `change` makes to the statements of `program`.
fn check_change(
    level: CheckLevel,
    program: &str,
    change: impl FnOnce(&mut Vec<TracedStatement>),
) -> Result<(), RewriteError> {
    let old = scop(program);
    let (mut new, mut statements) = (old.clone(), old.trace_statements());
    change(&mut statements);
    let witness = new.replace_statements(statements);
    check_rewrite(&old, &new, &witness, level)
}

/// Checks the rewrite of `old_program` into `new_program`. `origins` gives for each new statement the index of the old
/// one with the same iterators, or `None` for a copy. Arrays and invariants are matched by name.
fn check_programs(old_program: &str, new_program: &str, origins: &[Option<usize>]) -> Result<(), RewriteError> {
    // Parsing both as one program gives them the same tables.
    let (both, old_count) = (scop(&format!("{old_program}; {new_program}")), scop(old_program).statements.len());
    let select = |statements: &[_]| Scop { statements: statements.iter().cloned().collect(), ..both.clone() };
    let (old, new) = both.statements.values().as_slice().split_at(old_count);
    let (old, new) = (select(old), select(new));
    let traced = old.trace_statements();
    let origins = origins.iter().map(|origin| origin.map_or(Vec::new(), |index| traced[index].origins.clone()));
    check_rewrite(&old, &new, &Witness { origins: origins.collect() }, CheckLevel::Complete)
}

#[track_caller]
fn assert_rejected(result: Result<(), RewriteError>, expected: &str) {
    let message = result.expect_err("the rewrite is accepted").to_string();
    assert!(message.contains(expected), "{message}");
}

fn iterator(depth: usize) -> AffineExpr {
    AffineExpr::iterator(depth)
}

/// The fault of `test/fuzz/outer-loop-bounded-by-inner.c` and `band-condition-on-inner-iterators.c`: a constraint on an
/// inner iterator is read as a bound of an outer loop, which is then shifted by that inner iterator.
#[test]
fn a_shift_by_an_inner_iterator_is_rejected() {
    let program = "for i in 0..n, j in 0..n, k in 0..n { if k <= j + 2 and j <= k + 2: A[i] += B[j][k] }";
    let shift_by = |offset_depth| {
        check_change(CheckLevel::Quick, program, |statements| {
            statements[0] = statements[0].substitute_iterator(1, &(iterator(1) + iterator(offset_depth)));
        })
    };
    assert_eq!(shift_by(0), Ok(()));
    assert_rejected(shift_by(2), "S0 has another value in Read");
}

/// The fault of `test/fuzz/first-iteration-bounded-by-inner.c`: the first iteration of a loop is read from a constraint on
/// an inner iterator, so that the peeled iteration is merged at the wrong position, or in other instances.
#[test]
fn a_first_iteration_that_depends_on_an_inner_iterator_is_rejected() {
    let program = "for k in 0..n: A[k] = A[k] * 3 + B[0][k];
                   for j in 1..n, k in 0..n: A[k] = A[k] * 3 + B[j][k]";
    let merge_at = |peeled: AffineExpr| {
        check_change(CheckLevel::Quick, program, |statements| {
            let clone = statements.remove(0);
            let (merged, is_peeled) = (&mut statements[0], iterator(0).equals(peeled));
            let clone_domain = clone.statement.domain.shift_iterators(0, 1).and(is_peeled.clone());
            merged.statement.domain = merged.statement.domain.clone().or(clone_domain);
            merged.origins[0].condition = iterator(0).at_least(1);
            merged.origins.push(Origin { condition: is_peeled, iterators: vec![iterator(1)], ..clone.origins[0] });
        })
    };
    assert_eq!(merge_at(0.into()), Ok(()));
    assert_rejected(merge_at(-iterator(1)), "S0 has another value in Read");
    assert_rejected(merge_at(iterator(1)), "has no origin, or several");
}

#[test]
fn a_split_that_drops_or_repeats_an_instance_is_rejected() {
    let split_at = |last: i64, first: i64| {
        check_change(CheckLevel::Quick, "for i in 0..n: A[i] += 1", |statements| {
            let parts = [iterator(0).at_most(last), iterator(0).at_least(first)];
            *statements = parts.map(|part| statements[0].restrict_domain(part)).into();
        })
    };
    assert_eq!(split_at(4, 5), Ok(()));
    assert_rejected(split_at(4, 6), "do not each run exactly once");
    assert_rejected(split_at(5, 5), "do not each run exactly once");
}

#[test]
fn only_an_empty_statement_or_a_self_copy_may_be_removed() {
    let remove_first = |program| check_change(CheckLevel::Complete, program, |statements| _ = statements.remove(0));
    assert_eq!(remove_first("for i in 0..n { if i > n: A[i] = 1; B[i] = A[i] }"), Ok(()));
    assert_eq!(remove_first("for i in 0..n { A[i] = A[i]; B[i] = A[i] }"), Ok(()));
    assert_rejected(remove_first("for i in 0..n { A[i] = A[i + 1]; B[i] = A[i] }"), "another value");
    assert_rejected(remove_first("for i in 0..n { A[i] = 1; B[i] = 2 }"), "the final contents of A0 differ");
}

#[test]
fn a_changed_operation_constant_or_subscript_is_rejected() {
    let old = "for i in 0..n: A[i] = B[i] * 2 + C[i]";
    let check = |value| check_programs(old, &format!("for i in 0..n: A[i] = {value}"), &[Some(0)]);
    assert_eq!(check("B[i] * 2 + C[i]"), Ok(()));
    for value in ["B[i] * 2 - C[i]", "B[i] * 3 + C[i]", "B[i + 1] * 2 + C[i]", "C[i] * 2 + B[i]"] {
        assert_rejected(check(value), "another value");
    }
}

#[test]
fn forwarding_past_a_write_of_an_operand_is_rejected() {
    let check = |written: &str| {
        let old = format!("for i in 0..n {{ s = A[i] * 2; {written} = 0; C[i] = s }}");
        check_programs(&old, &format!("for i in 0..n {{ {written} = 0; C[i] = A[i] * 2 }}"), &[Some(1), Some(2)])
    };
    assert_eq!(check("A[i + 1]"), Ok(()));
    assert_rejected(check("A[i]"), "S1 has another value");
}

#[test]
fn privatizing_a_loop_carried_value_is_rejected() {
    let check = |read: &str| {
        let old = format!("for i in 0..n {{ T[1] = A[i]; B[i] = {read}; T[0] = A[i] }}");
        let private_read = read.replace("T[", "P[i][");
        let new = format!(
            "for i in 0..n {{ P[i][1] = A[i]; B[i] = {private_read}; P[i][0] = A[i]; T[0] = P[i][0]; T[1] = P[i][1] }}"
        );
        check_programs(&format!("temporary P; {old}"), &new, &[Some(0), Some(1), Some(2), None, None])
    };
    assert_eq!(check("T[1]"), Ok(()));
    assert_rejected(check("T[0]"), "S1 has another value in Read");
}

#[test]
fn a_copy_out_of_the_wrong_iteration_is_rejected() {
    let check = |iteration: &str| {
        let new = format!("for i in 0..n {{ P[i] = A[i]; if i == {iteration}: T[0] = P[i] }}");
        check_programs("temporary P; for i in 0..n { T[0] = A[i] }", &new, &[Some(0), None])
    };
    assert_eq!(check("n - 1"), Ok(()));
    assert_eq!(check("0"), Err(RewriteError::DifferentResult(ArrayId(0))));
}

#[test]
fn a_copy_to_an_element_that_the_original_does_not_write_is_rejected() {
    let new = "P[0] = A[n]; for i in 0..n { A[i] = 1 }; A[n] = P[0]";
    let result = check_programs("temporary P; for i in 0..n { A[i] = 1 }", new, &[None, Some(0), None]);
    assert_rejected(result, "the final contents of A0 differ");
}

#[test]
fn a_may_write_must_retain_the_same_value() {
    let check = |first_value: &str| {
        let body =
            |scalar: &str| format!("if {first_value}: {scalar} = 0; if A[i] > 0.0: {scalar} = A[i]; B[i] = {scalar}");
        let old = format!("temporary P; for i in 0..n {{ {} }}", body("s"));
        check_programs(&old, &format!("for i in 0..n {{ {} }}", body("P[i]")), &[Some(0), Some(1), Some(2)])
    };
    assert_eq!(check("i >= 0"), Ok(()));
    assert_rejected(check("i == 0"), "S1 has another value in Write");
}

#[test]
fn a_data_dependent_read_sees_every_element() {
    let swap = |program| check_change(CheckLevel::Quick, program, |statements| statements.swap(0, 1));
    assert_eq!(swap("i64 K; for i in 0..n { A[i] = 1; B[i] = C[K[i] & 7] }"), Ok(()));
    assert_rejected(swap("i64 K; for i in 0..n { A[i] = 1; B[i] = A[K[i] & 7] }"), "another value in Read");
}

#[test]
fn calls_that_set_errno_keep_their_order() {
    let swap = |program| check_change(CheckLevel::Quick, program, |statements| statements.swap(0, 1));
    assert_eq!(swap("for i in 0..n { A[i] = log(C[i]); B[i] = C[i] }"), Ok(()));
    assert_rejected(swap("for i in 0..n { A[i] = log(C[i]); B[i] = exp(C[i]) }"), "are reordered");
}

#[test]
fn a_recurrence_through_copies_is_rejected() {
    let program = "for i in 0..n: A[i + 1] = A[i]";
    assert_rejected(
        check_change(CheckLevel::Complete, program, |statements| statements[0].origins.clear()),
        "final contents",
    );
    let never = |statements: &mut Vec<TracedStatement>| statements[0].origins[0].condition = Condition::FALSE;
    assert_rejected(check_change(CheckLevel::Quick, program, never), "has no origin");
}
