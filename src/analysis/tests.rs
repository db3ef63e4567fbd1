use itertools::Itertools;

use super::{Analyses, DependenceKind, Preserved, Reduction, ReductionOp};
use crate::base::Refusal;
use crate::isl::Map;
use crate::scop::{AffineExpr, ArrayId, InstructionId, StatementId, Subscript};
use crate::testing::scop;

#[track_caller]
fn check_dependences(program: &str, expected: &[(DependenceKind, &str)]) {
    let scop = scop(program);
    let analyses = Analyses::new(&scop);
    let actual = analyses.get_dependences().unwrap();
    assert_eq!(actual.len(), expected.len(), "{actual:?}");
    for (dependence, (kind, relation)) in actual.iter().zip(expected) {
        assert_eq!(dependence.kind, *kind);
        assert_eq!(dependence.relation.is_equal(&Map::parse(relation)), Ok(true), "{dependence:?}");
    }
}

#[track_caller]
fn check_reduction(program: &str, expected: Option<(ReductionOp, bool)>) {
    let scop = scop(program);
    let actual = Analyses::new(&scop).get_reductions()[StatementId(0)];
    assert_eq!(actual.map(|reduction| (reduction.op, reduction.is_reorderable)), expected);
}

#[test]
fn a_shifted_read_depends_on_exactly_one_write() {
    let relation = "{ [i, j] -> [i + 1, j - 1] : 1 <= i < 8 and 1 <= j < 9 }";
    check_dependences("for i in 1..9, j in 0..9: A[i][j] = A[i - 1][j + 1]", &[(DependenceKind::Flow, relation)]);
}

#[test]
fn even_writes_and_odd_reads_are_independent() {
    check_dependences("for i in 0..n: A[2 * i] = A[2 * i + 1]", &[]);
}

#[test]
fn a_data_dependent_subscript_may_select_any_element() {
    let later = "{ [i] -> [j] : 0 <= i < j < 9 }";
    check_dependences(
        "i64 K; for i in 0..9: A[i] = A[K[i]]",
        &[(DependenceKind::Flow, later), (DependenceKind::Anti, later)],
    );
}

#[test]
fn integer_reductions_may_be_reordered() {
    for (update, op) in
        [("A[0] - B[i]", ReductionOp::Add), ("max(B[i], A[0])", ReductionOp::Max), ("A[0] ^ B[i]", ReductionOp::Xor)]
    {
        check_reduction(&format!("i32 A, B; for i in 0..n: A[0] = {update}"), Some((op, true)));
    }
}

#[test]
fn a_floating_point_sum_keeps_its_order() {
    check_reduction("for i in 0..n: A[0] = fma(B[i], B[i], A[0])", Some((ReductionOp::Add, false)));
}

#[test]
fn an_accumulator_with_another_use_is_not_a_reduction() {
    for update in ["B[i] - A[0]", "A[0] + A[0] * B[i]", "(A[0] + B[i]) * B[i]", "A[0]"] {
        check_reduction(&format!("i32 A, B; for i in 0..n: A[0] = {update}"), None);
    }
}

#[test]
fn a_copy_owns_its_read_and_then_its_write() {
    let mut scop = scop("for i in 0..n { A[i] = 1; B[i] = C[i] }");
    scop.statements[StatementId(1)].accesses_mut().for_each(|access| access.instruction = Some(InstructionId(77)));
    let analyses = Analyses::new(&scop);
    let chain =
        analyses.get_chains().walk_chain(Some(InstructionId(77))).map(|link| (link.statement, !link.access.is_write()));
    assert_eq!(chain.collect_vec(), [(StatementId(1), true), (StatementId(1), false)]);
}

#[test]
fn a_wrong_preserved_set_is_detected() {
    let edit = |preserved| {
        let mut analyses = Analyses::from_owned(scop("for i in 1..9: A[i] = A[i - 1]"));
        assert_eq!(analyses.get_dependences().unwrap().len(), 1);
        let disjoint_subscript = Subscript::Affine(AffineExpr::iterator(0) + 100);
        analyses.edit(preserved, |scop| {
            scop.statements[StatementId(0)].stores[0].access.subscripts[0] = disjoint_subscript
        });
        analyses.check_cache().map(|()| analyses.get_dependences().unwrap().len())
    };
    assert_eq!(edit(Preserved::Nothing), Ok(0));
    assert_eq!(edit(Preserved::AllBut(&[ArrayId(0)])), Ok(0));
    assert!(matches!(edit(Preserved::AllBut(&[])), Err(Refusal::Bug(_))));
}

/// Returns the sorted kinds of the dependences that forbid reordering.
fn find_ordering_dependences(program: &str) -> Vec<DependenceKind> {
    let scop = scop(program);
    let analyses = Analyses::new(&scop);
    let ordering = analyses.get_dependences().unwrap().into_iter().filter(|dependence| !dependence.is_reduction);
    ordering.map(|dependence| dependence.kind).sorted().collect()
}

#[test]
fn a_histogram_update_may_be_reordered() {
    assert_eq!(find_ordering_dependences("i32 H, W; i64 K; for i in 0..n: H[K[i]] += W[i]"), []);
}

#[test]
fn a_second_data_dependent_read_is_not_the_accumulator() {
    let program = "i32 H; i64 K, L; for i in 0..n: H[K[i]] += H[L[i]]";
    assert_eq!(find_ordering_dependences(program), [DependenceKind::Flow, DependenceKind::Anti]);
}

#[test]
fn each_store_of_a_statement_has_dependences() {
    let output = "{ [i] -> [i + 2] : 0 <= i < 7 }";
    check_dependences("for i in 0..9: A[i], B[i], B[i + 2] = 1, 2, 3", &[(DependenceKind::Output, output)]);
}

#[test]
fn each_store_of_a_statement_may_be_a_reduction() {
    let find_ops = |assignment: &str| {
        let scop = scop(&format!("i32 A, B, C; for i in 0..n: {assignment}"));
        [0, 1].map(|index| Reduction::find(&scop.statements[StatementId(0)], index).map(|reduction| reduction.op))
    };
    let (add, max) = (Some(ReductionOp::Add), Some(ReductionOp::Max));
    assert_eq!(find_ops("A[0], B[0] = A[0] + C[i], max(B[0], C[i])"), [add, max]);
    // A prefix sum, an exposed old value, and an overwritten accumulator.
    assert_eq!(find_ops("A[0], B[i] = A[0] + C[i], A[0] + C[i]"), [None, None]);
    assert_eq!(find_ops("A[0], B[i] = A[0] + C[i], A[0]"), [None, None]);
    assert_eq!(find_ops("A[0], A[0] = A[0] + C[i], 7"), [None, None]);
}

#[test]
fn only_an_unconditional_affine_write_is_a_must_write() {
    let scop = scop("i64 K; for i in 0..n { A[i] = 1; A[K[i]] = 2; if B[i] > 0: A[i] = 3 }");
    let writes = scop.statements.values().flat_map(|statement| statement.writes());
    assert_eq!(writes.map(|write| write.is_must_write()).collect_vec(), [true, false, false]);
}
