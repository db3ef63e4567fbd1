//! Runs guards in the interpreter, which faults on any read outside the memory that a test allocates.

use itertools::{Itertools, iproduct};

use super::{emit_guard, emit_profitability_check};
use crate::base::{Scalar, Target};
use crate::kernel::{Builder, FallbackReason, Kernel};
use crate::plan::{CostTerm, SizeTest};
use crate::scop::{
    AffineExpr, ArrayId, Assumption, AssumptionKind, Condition, Invariant, InvariantId, Scop, Source, Storage,
};
use crate::testing::{self, KernelOutcome, State, run_kernel};

fn add_invariant(scop: &mut Scop, ty: Scalar, source: Source) -> InvariantId {
    scop.invariants.push(Invariant { name: String::new(), ty, source })
}

fn find_array(scop: &Scop, name: &str) -> ArrayId {
    scop.arrays.keys().find(|&array| scop.arrays[array].name == name).unwrap()
}

fn build_guard(scop: &Scop) -> Kernel {
    build_guard_with_savings(scop, &[])
}

fn build_guard_with_savings(scop: &Scop, savings: &[CostTerm]) -> Kernel {
    let mut builder = Builder::default();
    let body = builder.build_block(|builder| drop(emit_guard(builder, scop, &Target::SSE2, savings).unwrap()));
    builder.finish(Vec::new(), body)
}

fn run_guard(kernel: &Kernel, state: &State, live_ins: &[i64]) -> KernelOutcome {
    let live_ins = live_ins.iter().map(|&value| (value as u64).into()).collect();
    run_kernel(kernel, &mut State { live_ins, ..state.clone() }, Some(0xa5)).unwrap()
}

fn passes(kernel: &Kernel, live_ins: &[i64]) -> bool {
    run_guard(kernel, &State::default(), live_ins) == KernelOutcome::Ran
}

/// Copies `values` into the memory of `state`, and returns their address.
fn allocate_array(state: &mut State, values: &[i64]) -> i64 {
    let address = state.memory.allocate(8 * values.len() as u64, 0);
    state.memory.write(address, &values.iter().flat_map(|value| value.to_le_bytes()).collect_vec()).unwrap();
    address as i64
}

/// Returns a copy of a vector into each row of a matrix. Its live-ins are `n`, `m`, the two strides of `A` in bytes,
/// and the addresses of `A` and `B`.
fn build_copy_scop() -> Scop {
    let mut scop = testing::scop("for i in 0..n, j in 0..m: A[i][j] = B[j + 1]");
    scop.invariants.push(Invariant { name: "A.stride1".to_owned(), ty: Scalar::INDEX, source: Source::LiveIn(0) });
    let ids = ["n", "m", "A.stride0", "A.stride1", "A.base", "B.base"]
        .map(|name| scop.invariants.keys().find(|&id| scop.invariants[id].name == name).unwrap());
    for (live_in, id) in ids.into_iter().enumerate() {
        scop.invariants[id].source = Source::LiveIn(live_in);
    }
    let ([_, _, row_stride, column_stride, base, _], matrix) = (ids, find_array(&scop, "A"));
    let strides = [row_stride, column_stride].map(AffineExpr::parameter).into();
    scop.arrays[matrix].storage = Storage::Strided { base, strides };
    scop
}

#[test]
fn strides_of_any_order_and_sign_pass_only_if_no_elements_share_a_byte() {
    let kernel = build_guard(&build_copy_scop());
    for (n, m, s, t) in iproduct!(0..4, 0..4, -8..=8, -8..=8) {
        let (s, t): (i64, i64) = (4 * s, 4 * t);
        let addresses = iproduct!(0..n, 0..m).map(|(i, j)| i * s + j * t).sorted();
        let are_distinct = addresses.tuple_windows().all(|(lower, upper)| upper - lower >= 8);
        let is_dense = [(8 * m, 8), (8, 8 * n)].contains(&(s.abs(), t.abs()));
        let passed = passes(&kernel, &[n, m, s, t, 1 << 20, 1 << 30]);
        assert!(if passed { are_distinct } else { !is_dense }, "{n}x{m}, strides {s} and {t}");
    }
}

#[test]
fn spans_may_be_adjacent_but_not_overlap() {
    let kernel = build_guard(&build_copy_scop());
    // A covers bytes 952 to 1023, backwards by rows, and B covers 8 to 31 bytes past its base.
    for base in 900..1040 {
        assert_eq!(passes(&kernel, &[3, 3, -24, 8, 1000, base]), base + 32 <= 952 || base + 8 >= 1024, "{base}");
    }
    assert!(passes(&kernel, &[0, 3, 24, 8, 1000, 1000]));
}

#[test]
fn a_span_whose_length_overflows_fails() {
    let kernel = build_guard(&build_copy_scop());
    assert_eq!(
        run_guard(&kernel, &State::default(), &[(1 << 32) + 1, 1, 1 << 32, 8, 1000, 2000]),
        KernelOutcome::FellBack(FallbackReason::Overlap)
    );
    assert_eq!(
        run_guard(&kernel, &State::default(), &[i64::MAX, 1, 8, 8, 1000, 8]),
        KernelOutcome::FellBack(FallbackReason::Wrap)
    );
}

/// Returns a triangular nest over two pointer tables. Its live-ins are `n` and the addresses of the tables of `A`
/// and `B`. It assumes `Distinct(B)`, which needs no check because `B` is only read.
fn build_triangle_scop() -> Scop {
    let mut scop = testing::scop("rows A, B; for i in 0..n, j in 0..=i: A[i][j] = B[i][0]");
    scop.assumptions.push(Assumption::Distinct(find_array(&scop, "B")));
    scop
}

#[test]
fn rows_pass_exactly_if_no_written_one_overlaps_another() {
    let (kernel, mut random, mut passed) = (build_guard(&build_triangle_scop()), fastrand::Rng::with_seed(7), 0);
    for _ in 0..300 {
        let n = random.i64(1..9);
        let [written, read] = [(); 2].map(|()| (0..n).map(|_| 8 * random.i64(1..14 * n * n / 3)).collect_vec());
        let mut state = State::default();
        let live_ins = [n, allocate_array(&mut state, &written), allocate_array(&mut state, &read)];
        let addresses = written.iter().zip(1..).flat_map(|(row, length)| (0..length).map(move |j| row + 8 * j));
        let are_disjoint = addresses.chain(read.iter().copied().unique()).all_unique();
        assert_eq!(run_guard(&kernel, &state, &live_ins) == KernelOutcome::Ran, are_disjoint, "{written:?} {read:?}");
        passed += usize::from(are_disjoint);
    }
    assert!((60..240).contains(&passed), "{passed}");
}

#[test]
fn only_unordered_rows_need_scratch_and_an_empty_nest_reads_no_table() {
    let kernel = build_guard(&build_triangle_scop());
    for (rows, outcome) in
        [([8, 16, 32], KernelOutcome::Ran), ([48, 8, 24], KernelOutcome::FellBack(FallbackReason::NoMemory))]
    {
        let mut state = State::default();
        state.live_ins = [3, allocate_array(&mut state, &rows), allocate_array(&mut state, &[800; 3])]
            .map(|value| value as u128)
            .into();
        assert_eq!(run_kernel(&kernel, &mut state, None), Ok(outcome));
    }
    assert!(passes(&kernel, &[0, 0, 0]));
}

#[test]
fn rows_are_sorted_only_if_that_costs_less_than_is_saved() {
    let mut state = State::default();
    let live_ins = [3, allocate_array(&mut state, &[48, 8, 24]), allocate_array(&mut state, &[800; 3])];
    for (cycles, outcome) in [(50.0, KernelOutcome::FellBack(FallbackReason::TooSmall)), (5000.0, KernelOutcome::Ran)] {
        let kernel = build_guard_with_savings(&build_triangle_scop(), &[CostTerm { cycles, factors: Vec::new() }]);
        assert_eq!(run_guard(&kernel, &state, &live_ins), outcome);
    }
}

#[test]
fn a_bounds_check_is_evaluated_at_its_minimum_without_overflow() {
    let mut scop = Scop::default();
    let [n, width, length] = [0, 1, 2].map(|live_in| add_invariant(&mut scop, Scalar::INDEX, Source::LiveIn(live_in)));
    let [i, j] = [0, 1].map(AffineExpr::iterator);
    let bounds = [(i.clone(), AffineExpr::parameter(n)), (j.clone(), i.clone())];
    scop.assumptions.push(Assumption::NonNegative {
        kind: AssumptionKind::NoExit,
        depth: 2,
        domain: Condition::all(
            bounds.map(|(iterator, end)| iterator.clone().at_least(0).and(iterator.at_most(end - 1))),
        ),
        products: vec![(width, -i)],
        constant: AffineExpr::parameter(length) - j - 1,
    });
    let kernel = build_guard(&scop);
    for (n, width, length) in iproduct!(0..6, [0, 1, 5, 1 << 62, i64::MAX], [0, 1, 22, 23, 24, i64::MAX, i64::MIN]) {
        let is_in_bounds = (0..n).all(|i| (0..i).all(|j| i128::from(width) * i + j < length.into()));
        assert_eq!(passes(&kernel, &[n as i64, width, length]), is_in_bounds, "{n} {width} {length}");
    }
}

/// Returns a scop with the invariants `count`, `header`, `n = *header`, `other` and `m = *other`, and an assumption
/// that must be checked before each of the two loads.
fn build_load_chain_scop() -> Scop {
    let mut scop = Scop::default();
    let count = AffineExpr::parameter(add_invariant(&mut scop, Scalar::INDEX, Source::LiveIn(0)));
    let [n, _] = [1, 2].map(|live_in| {
        let address = add_invariant(&mut scop, Scalar::POINTER, Source::LiveIn(live_in));
        add_invariant(&mut scop, Scalar::INDEX, Source::Load { address, condition: Condition::TRUE })
    });
    scop.assumptions = vec![
        Assumption::Condition(AssumptionKind::NoExit, count.clone().at_least(1)),
        Assumption::Condition(AssumptionKind::NoWrap, (AffineExpr::parameter(n) + count).at_most(i64::MAX)),
    ];
    scop
}

#[test]
fn a_hoisted_load_runs_only_after_the_checks_that_precede_it() {
    let (kernel, mut state) = (build_guard(&build_load_chain_scop()), State::default());
    let (small, large) = (allocate_array(&mut state, &[5]), allocate_array(&mut state, &[i64::MAX]));
    assert_eq!(run_guard(&kernel, &state, &[0, 0, 0]), KernelOutcome::FellBack(FallbackReason::SideExit));
    assert_eq!(run_guard(&kernel, &state, &[1, large, 0]), KernelOutcome::FellBack(FallbackReason::Wrap));
    assert_eq!(run_guard(&kernel, &state, &[1, small, small]), KernelOutcome::Ran);
}

#[test]
fn the_size_test_loads_only_what_it_needs_and_only_once_that_is_safe() {
    let (count, n) = (AffineExpr::parameter(InvariantId(0)), AffineExpr::parameter(InvariantId(2)));
    let savings =
        vec![CostTerm { cycles: 0.5, factors: vec![n.clone(), n] }, CostTerm { cycles: -50.0, factors: Vec::new() }];
    let (test, mut builder) =
        (SizeTest { min_size: count.at_most(100), savings, ..SizeTest::ALWAYS }, Builder::default());
    let block =
        builder.build_block(|builder| emit_profitability_check(builder, &build_load_chain_scop(), &test, 0.0).unwrap());
    let (kernel, mut state) = (builder.finish(block, Vec::new()), State::default());
    assert_eq!(run_guard(&kernel, &state, &[101, 0, 0]), KernelOutcome::FellBack(FallbackReason::TooSmall));
    assert_eq!(run_guard(&kernel, &state, &[0, 0, 0]), KernelOutcome::FellBack(FallbackReason::SideExit));
    for (n, is_profitable) in [(-50, false), (10, false), (11, true), (i64::MAX, true)] {
        let header = allocate_array(&mut state, &[n]);
        assert_eq!(run_guard(&kernel, &state, &[1, header, 0]) == KernelOutcome::Ran, is_profitable, "{n}");
    }
}

#[test]
fn the_refusal_of_too_many_overlap_checks_names_the_count_and_the_limit() {
    let stores = (0..30).map(|index| format!("A{index}[i] = 1;")).join(" ");
    let scop = testing::scop(&format!("for i in 0..n {{ {stores} }}"));
    let refusal = emit_guard(&mut Builder::default(), &scop, &Target::SSE2, &[]).unwrap_err();
    let expected = "it has 435 pairs of arrays that might overlap, and the limit is 400; declare the arrays 'restrict'";
    assert_eq!(refusal.to_string(), expected);
}
