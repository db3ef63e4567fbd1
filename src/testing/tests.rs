//! Tests that the interpreters compute the right values and detect wrong plans and kernels.

use super::*;
use crate::base::Scalar;
use crate::base::machine::memory::AddressSpace;
use crate::kernel::{Builder, Expression, FallbackReason, Instruction, Kernel, MemoryOperand, Register, Type};
use crate::plan::{LoopKind, LoopRole, Plan, ScheduleNode};
use crate::scop::Scop;
use crate::scop::interpreter::run_scop;
use crate::verify::inputs;

fn check_plan(scop: &Scop, mutate: impl FnOnce(&mut ScheduleNode)) -> ExecutionResult<()> {
    let mut plan = Plan::original(scop);
    mutate(&mut plan.root);
    Experiment::new(scop, &[("n", 6)], 0)?.check_plan(scop, &plan)
}

fn with_kind(kind: LoopKind) -> impl FnOnce(&mut ScheduleNode) {
    move |node| *node = ScheduleNode::Loop(kind, LoopRole::Point, Box::new(node.children()[0].clone()))
}

#[test]
fn a_scop_computes_what_its_text_says() {
    let scop = scop(
        "i32 s, total; out total; total = 0;
         for i in 0..n { s = 1; for j in 0..=i: s *= 2; if s > 4 { total += s } else { total -= 100 } }",
    );
    let mut state = inputs::generate_inputs(&scop, &[("n", 5)], 0).unwrap();
    run_scop(&scop, &mut state).unwrap();
    assert_eq!(
        state.memory.load(state.live_outs[0] as u64, Scalar::Int(32)),
        Ok((8 + 16 + 32 - 200_i32) as u32 as u128)
    );
}

#[test]
fn lanes_read_before_they_write_and_parallel_iterations_are_unordered() {
    let (flow, anti) = (scop("for i in 0..n: A[i + 1] = A[i] * 3"), scop("for i in 0..n: A[i] = A[i + 1] * 3"));
    assert_eq!(check_plan(&anti, with_kind(LoopKind::Vector(8))), Ok(()));
    assert!(check_plan(&flow, with_kind(LoopKind::Vector(8))).unwrap_err().contains("other bits"));
    assert!(check_plan(&anti, with_kind(LoopKind::Parallel)).unwrap_err().contains("other bits"));
    assert!(check_plan(&anti, with_kind(LoopKind::Vector(4))).unwrap_err().contains("falls in iteration 4"));
}

#[test]
fn a_plan_runs_each_instance_once_and_keeps_no_private_value() {
    let sum = scop("for i in 0..n { if i == 0: s = 0; s += A[i]; B[i] = s }");
    let duplicate = |node: &mut ScheduleNode| *node = ScheduleNode::Seq(vec![node.clone(), node.clone()]);
    assert!(check_plan(&sum, duplicate).unwrap_err().contains("runs 2 times"));
    let sink_buffer = |node: &mut ScheduleNode| {
        let ScheduleNode::Buffer(buffer, body) = node.clone() else { panic!("{node}") };
        *node = ScheduleNode::Loop(
            LoopKind::Serial,
            LoopRole::Point,
            Box::new(ScheduleNode::Buffer(buffer, Box::new(body.children()[0].clone()))),
        );
    };
    assert!(check_plan(&sum, sink_buffer).unwrap_err().contains("holds no value"));
}

/// Returns a kernel for `A[i] = B[i]` that loads `lane_count` elements and stores the first `active_count`. `finish`
/// appends further instructions.
fn build_copy_kernel(lane_count: usize, active_count: usize, finish: impl FnOnce(&mut Builder, Register)) -> Kernel {
    let mut builder = Builder::default();
    let body = builder.build_block(|builder| {
        let [destination, source] = [0, 1].map(|index| builder.define(Type::POINTER, Expression::LiveIn(index)));
        let mask = Expression::Constant((0..lane_count).map(|lane| (lane < active_count).into()).collect());
        let mask = builder.define(Type::vector(Scalar::BOOL, lane_count), mask);
        let value = builder.load(Type::vector(Scalar::Double, lane_count), MemoryOperand::unmasked(source));
        builder.store(MemoryOperand { mask: Some(mask), ..MemoryOperand::unmasked(destination) }, value);
        let size = builder.index(64);
        finish(builder, size);
    });
    builder.finish(Vec::new(), body)
}

#[test]
fn a_kernel_must_write_the_same_bytes_and_read_the_same_pages_as_the_original() {
    let copy = scop("for i in 0..3: A[i] = B[i]");
    let find_first_error = |kernel: Kernel| {
        (0..8)
            .find_map(|seed| Experiment::new(&copy, &[], seed).unwrap().check_kernel(&kernel).err())
            .unwrap_or_default()
    };
    assert_eq!(
        Experiment::new(&copy, &[], 0).unwrap().check_kernel(&build_copy_kernel(3, 3, |_, _| {})),
        Ok(KernelOutcome::Ran)
    );
    assert!(find_first_error(build_copy_kernel(3, 2, |_, _| {})).contains("other bits"));
    assert!(find_first_error(build_copy_kernel(4, 3, |_, _| {})).contains("the original's pages"));
    let leak = |builder: &mut Builder, size| _ = builder.define(Type::POINTER, Expression::Allocate(size));
    let fall_back = |builder: &mut Builder, _| builder.push(Instruction::Fail(FallbackReason::Wrap));
    assert!(find_first_error(build_copy_kernel(3, 3, fall_back)).contains("after a write"));
    let mut state = inputs::generate_inputs(&copy, &[], 0).unwrap();
    assert_eq!(run_kernel(&build_copy_kernel(3, 3, leak), &mut state, Some(0)), Err("leaks scratch memory".to_owned()));
    assert!(state.memory.store(state.live_ins[1] as u64, Scalar::Double, 0).is_err());
}

#[test]
fn random_scops_and_their_original_plans_compute_the_same_results() {
    for seed in 0..200 {
        let text = generate_program(seed);
        let scop = scop(&text);
        let experiment = Experiment::new(&scop, &[("n", 4), ("m", 3)], seed);
        assert_eq!(
            experiment.and_then(|experiment| experiment.check_plan(&scop, &Plan::original(&scop))),
            Ok(()),
            "{text}"
        );
    }
}

#[test]
fn a_statement_reads_first_and_then_stores_in_order() {
    let scop = scop("i32 a, b, c; out a, b, c; a = 1; b = 2; a, b, c, c = b, a, 3, a + 10");
    let mut state = inputs::generate_inputs(&scop, &[], 0).unwrap();
    run_scop(&scop, &mut state).unwrap();
    let results = state.live_outs.clone().into_iter().map(|address| state.memory.load(address as u64, Scalar::Int(32)));
    assert_eq!(results.collect::<Result<Vec<_>, _>>(), Ok(vec![2, 1, 11]));
}

#[test]
fn a_data_dependent_store_is_interpreted_but_neither_scheduled_nor_lowered() {
    use crate::base::{Refusal, Target};

    let histogram = scop("i8 K; i32 H; for i in 0..n, j in 0..n: H[K[i][j]] += 1");
    assert_eq!(check_plan(&histogram, |_| {}), Ok(()));
    let verified = crate::verify::verify(&histogram, Plan::original(&histogram)).unwrap();
    let results = [
        crate::schedule::check_limits(&histogram, &Target::AVX2),
        crate::codegen::lower(&verified, &Target::AVX2).map(drop),
    ];
    for result in results {
        assert!(
            matches!(&result, Err(Refusal::Unsupported { reason, .. }) if reason.contains("data-dependent")),
            "{result:?}"
        );
    }
}
