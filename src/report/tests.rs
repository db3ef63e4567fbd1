use super::*;
use crate::plan::{LoopKind, LoopRole, ScheduleNode, StatementNode};
use crate::scop::{AffineExpr, Condition, StatementId};
use crate::testing::scop;

const STENCIL: &str = "for i in 1..n, j in 1..=i: A[i][j] = (A[i-1][j] + A[i][j-1]) * w - B[j]";

fn build_tiled_plan(scop: &Scop, size: i64) -> Plan {
    let [i, j] = [0, 1].map(AffineExpr::iterator);
    let schedule = vec![i.clone().floor(size), j.clone().floor(size), i.modulo(size), j];
    let leaf = ScheduleNode::Statement(StatementNode { statement: StatementId(0), filter: Condition::TRUE, schedule });
    Plan::serial(
        scop,
        (0..4).fold(leaf, |body, _| ScheduleNode::Loop(LoopKind::Serial, LoopRole::Point, Box::new(body))),
    )
}

#[test]
fn pseudocode_uses_source_names() {
    let scop = scop(STENCIL);
    let model = build_model(&scop, Some(&build_tiled_plan(&scop, 4)));
    let body = "S0: A[i][j] = (A[i - 1][j] + A[i][j - 1]) * w - B[j]";
    assert_eq!(model.loops_before, format!("for 1 <= i < n\n  for 1 <= j <= i\n    {body}\n"));
    let loops = "for tiles of 4 along i\n  for tiles of 4 along j\n    for i mod 4\n      for j\n";
    assert_eq!(model.loops_after, Some(format!("{loops}        {body}\n")));
    assert!(model.guard.contains(&"'A' does not overlap 'B'".into()), "{:?}", model.guard);
}

#[test]
fn a_dependence_has_its_distances() {
    let model = build_model(&scop("for t in 0..n, i in 2..n: A[i] = A[i - 2]"), None);
    let distances =
        model.dependences.iter().map(|dependence| format!("{} {}", dependence.kind, dependence.distance)).collect_vec();
    assert_eq!(distances, ["flow t: 0 or more, i: 2", "anti t: 1 or more, i: -2", "output t: 1 or more, i: 0"]);
}

#[test]
fn a_plot_shows_the_domain_the_tiles_and_the_dependences() {
    let scop = scop(STENCIL);
    let [detail] = &build_model(&scop, Some(&build_tiled_plan(&scop, 4))).plots[..] else {
        panic!("expected one plot")
    };
    assert_eq!(detail.tiles[2][..4], [Some(0), Some(0), Some(0), None]);
    assert_eq!(detail.tiles[3][..5], [Some(1), Some(1), Some(1), Some(2), None]);
    assert!(detail.arrows.contains(&[1, 1, 2, 1]) && detail.arrows.contains(&[2, 0, 2, 1]), "{:?}", detail.arrows);
    assert_eq!(
        build_model(&scop, Some(&build_tiled_plan(&scop, 480))).plots[0].tiles[39].iter().flatten().dedup().count(),
        2
    );
}

#[test]
fn shared_operands_do_not_cause_exponential_output() {
    let mut scop = scop("for i in 0..n: A[i] = A[i] + A[i]");
    let statement = &mut scop.statements[StatementId(0)];
    for _ in 0..200 {
        let mut value = statement.body.values[statement.stores[0].value].clone();
        let crate::scop::Node::Apply(_, operands) = &mut value.node else { panic!("expected an addition") };
        operands.fill(statement.stores[0].value);
        statement.stores[0].value = statement.body.values.push(value);
    }
    assert!(build_model(&scop, None).statements[0].text.len() < 300);
}
