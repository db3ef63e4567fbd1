use super::{PlanError, verify};
use crate::analysis::DependenceKind;
use crate::plan::{BufferKind, LocalBuffer, LoopKind, LoopRole, Plan, ScheduleNode, SizeTest, StatementNode};
use crate::scop::{AffineExpr, ArrayId, Condition, StatementId};
use crate::testing::scop;

const SERIAL: LoopKind = LoopKind::Serial;

fn i() -> AffineExpr {
    AffineExpr::iterator(0)
}

fn j() -> AffineExpr {
    AffineExpr::iterator(1)
}

fn build_nest(statement: u32, filter: Condition, loops: &[(LoopKind, AffineExpr)]) -> ScheduleNode {
    let leaf = StatementNode {
        statement: StatementId(statement),
        filter,
        schedule: loops.iter().map(|(_, coordinate)| coordinate.clone()).collect(),
    };
    loops.iter().rev().fold(ScheduleNode::Statement(leaf), |body, (kind, _)| {
        ScheduleNode::Loop(*kind, LoopRole::Point, Box::new(body))
    })
}

fn verify_tree(program: &str, root: ScheduleNode) -> Result<(), PlanError> {
    verify(&scop(program), Plan { root, size_test: SizeTest::ALWAYS }).map(drop)
}

fn find_violation(program: &str, loops: &[(LoopKind, AffineExpr)]) -> Option<DependenceKind> {
    match verify_tree(program, build_nest(0, Condition::TRUE, loops)) {
        Ok(()) => None,
        Err(PlanError::DependenceViolation(violation)) => Some(violation.kind),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn interchange_is_rejected_when_it_reverses_a_dependence() {
    let interchanged = [(SERIAL, j()), (SERIAL, i())];
    assert_eq!(
        find_violation("for i in 1..n, j in 0..n: A[i][j] = A[i - 1][j + 1]", &interchanged),
        Some(DependenceKind::Flow)
    );
    assert_eq!(find_violation("for i in 1..n, j in 1..n: A[i][j] = A[i - 1][j - 1]", &interchanged), None);
}

#[test]
fn tiles_need_a_skew() {
    let tiled = |column: AffineExpr| {
        [(SERIAL, i().floor(8)), (SERIAL, column.clone().floor(8)), (SERIAL, i()), (SERIAL, column)]
    };
    let program = "for i in 1..n, j in 0..n: A[i][j] = A[i - 1][j + 1]";
    assert_eq!(find_violation(program, &tiled(j())), Some(DependenceKind::Flow));
    assert_eq!(find_violation(program, &tiled(i() + j())), None);
}

#[test]
fn the_vector_width_may_not_exceed_a_dependence_distance() {
    let lanes = |count| [(SERIAL, i().floor(count)), (LoopKind::Vector(count), i().modulo(count))];
    assert_eq!(find_violation("for i in 0..n: A[i + 4] = A[i]", &lanes(4)), None);
    assert_eq!(find_violation("for i in 0..n: A[i + 4] = A[i]", &lanes(5)), Some(DependenceKind::Flow));
}

#[test]
fn only_an_integer_sum_may_be_reversed_and_no_sum_parallelized() {
    assert_eq!(find_violation("i32 A, B; for i in 0..n: A[0] += B[i]", &[(SERIAL, -i())]), None);
    assert_eq!(find_violation("for i in 0..n: A[0] += B[i]", &[(SERIAL, -i())]), Some(DependenceKind::Flow));
    assert_eq!(
        find_violation("i32 A, B; for i in 0..n: A[0] += B[i]", &[(LoopKind::Parallel, i())]),
        Some(DependenceKind::Flow)
    );
}

#[test]
fn each_instance_runs_exactly_once() {
    let verify_split = |split_point| {
        let parts = [i().at_most(4), i().at_least(split_point)].map(|filter| build_nest(0, filter, &[(SERIAL, i())]));
        verify_tree("for i in 0..n: A[i] = 1", ScheduleNode::Seq(parts.into()))
            .map_err(|rejection| rejection.to_string())
    };
    assert_eq!(verify_split(5), Ok(()));
    assert_eq!(verify_split(4), Err("an instance of S0 runs twice".into()));
    assert_eq!(verify_split(6), Err("an instance of S0 never runs".into()));
}

#[test]
fn a_private_buffer_must_outlive_its_values() {
    let program = "temporary T; for i in 0..n { T[i] = A[i]; if i > 0: A[i] = T[i - 1] }";
    let leaves = (0..2).map(|id| {
        ScheduleNode::Statement(StatementNode {
            statement: StatementId(id),
            filter: Condition::TRUE,
            schedule: vec![i()],
        })
    });
    let temporary: ArrayId = scop(program).statements[StatementId(0)].stores[0].access.array;
    let private = |body| {
        ScheduleNode::Buffer(
            LocalBuffer { array: temporary, layout: vec![0], kind: BufferKind::Private },
            Box::new(body),
        )
    };
    let serial = |body| ScheduleNode::Loop(SERIAL, LoopRole::Point, Box::new(body));
    assert_eq!(verify_tree(program, private(serial(ScheduleNode::sequence(leaves.clone())))), Ok(()));
    assert!(matches!(
        verify_tree(program, serial(private(ScheduleNode::sequence(leaves)))),
        Err(PlanError::DependenceViolation(_))
    ));
}
