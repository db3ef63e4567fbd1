//! Random programs go through every stage between lifting and emitting, and must compute the same after each.
//! `POLYLOOM_SEEDS=0..5000 cargo test properties` tries more of them.

use std::ops::Range;
use std::panic::catch_unwind;

use fastrand::Rng;

use super::{ExecutionResult, Experiment, KernelOutcome, generate_program, scop};
use crate::base::{Options, Refusal, Target};
use crate::canonicalize::canonicalize;
use crate::codegen::lower;
use crate::isl;
use crate::plan::{LocalBuffer, LoopKind, Plan, ScheduleNode};
use crate::schedule::{Scheduled, schedule};
use crate::scop::{AffineExpr, Scop, Statement, Subscript};
use crate::transform::{Variants, transform};
use crate::verify::{CheckLevel, PlanError, check_history, check_rewrite, verify};

/// The reason why the check of one seed did not pass.
enum EarlyExit {
    Skipped,
    Failed(String),
}

impl From<Refusal> for EarlyExit {
    fn from(refusal: Refusal) -> Self {
        if matches!(refusal, Refusal::Bug(_)) { Self::Failed(refusal.to_string()) } else { Self::Skipped }
    }
}

fn with_stage<T>(stage: &str, result: ExecutionResult<T>) -> Result<T, EarlyExit> {
    result.map_err(|error| EarlyExit::Failed(format!("{stage}: {error}")))
}

/// Asserts that `property` fails for no seed, and that it passes, rather than skips, more than `min_pass_ratio` of
/// them.
fn check_property(
    default_seeds: Range<u64>,
    min_pass_ratio: f64,
    property: fn(&Scop, &mut Rng) -> Result<(), EarlyExit>,
) {
    let seeds = std::env::var("POLYLOOM_SEEDS").map_or(default_seeds, |range| {
        let (start, end) = range.split_once("..").expect("a range such as 0..5000");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let (mut passed, mut failed) = (0, Vec::new());
    for seed in seeds.clone() {
        let program = generate_program(seed);
        isl::MAX_BUDGET.set(u64::MAX);
        match catch_unwind(|| isl::with_session(|| property(&scop(&program), &mut Rng::with_seed(!seed)))) {
            Ok(Ok(())) => passed += 1,
            Ok(Err(EarlyExit::Skipped)) => {}
            error => {
                let message =
                    if let Ok(Err(EarlyExit::Failed(message))) = error { message } else { "a panic".to_owned() };
                println!("seed {seed}: {message}\n{program}\n");
                failed.push(seed);
            }
        }
    }
    assert_eq!(failed, [0; 0], "these seeds fail");
    assert!(
        f64::from(passed) > min_pass_ratio * seeds.clone().count() as f64,
        "only {passed} of {seeds:?} were not skipped"
    );
}

fn generate_configuration(rng: &mut Rng) -> (Target, Options) {
    let target = rng.choice([Target::SSE2, Target::AVX2, Target::AVX512]).unwrap();
    let tile = rng.choice([None, None, Some(1), Some(2), Some(3), Some(8)]).unwrap();
    let target = if rng.bool() { Target { l1_bytes: 1 << 10, l2_bytes: 4 << 10, ..target } } else { target };
    (target, Options { force: true, threads: rng.u8(..4) == 0, tile, ..Options::default() })
}

fn create_experiment(scop: &Scop, sizes: [i64; 2], rng: &mut Rng) -> Result<Experiment, EarlyExit> {
    with_stage("the scop", Experiment::new(scop, &[("n", sizes[0]), ("m", sizes[1])], rng.u64(..)))
}

fn build_variants(original: &Scop, target: &Target) -> Result<Variants, Refusal> {
    transform(canonicalize(original.clone())?, target)
}

fn check_stages_agree(original: &Scop, rng: &mut Rng) -> Result<(), EarlyExit> {
    let (target, options) = generate_configuration(rng);
    let variants = build_variants(original, &target)?;
    let Scheduled { variant, plan, .. } = schedule(&variants, &target, &options)?;
    let kernel = lower(&verify(variant, plan.clone()).map_err(PlanError::into_refusal)?, &target)?;
    let mut has_run = false;
    for sizes in [[0..3, 0..3], [1..9, 1..9], [9..20, 2..6], [2..6, 17..36]] {
        let sizes = sizes.map(|range| rng.i64(range));
        let experiment = create_experiment(original, sizes, rng)?;
        let configuration = format!("with n, m = {sizes:?} and vectors of {} bytes", target.vector_bytes);
        with_stage(&format!("the variant, {configuration}"), experiment.check_scop(variant))?;
        with_stage(&format!("the plan, {configuration}\n{plan}"), experiment.check_plan(variant, &plan))?;
        has_run |= with_stage(&format!("the kernel, {configuration}\n{plan}"), experiment.check_kernel(&kernel))?
            == KernelOutcome::Ran;
    }
    if has_run { Ok(()) } else { Err(EarlyExit::Skipped) }
}

#[test]
fn scop_plan_and_kernel_agree() {
    check_property(0..120, 0.6, check_stages_agree);
}

fn check_rewrites_are_accepted(original: &Scop, rng: &mut Rng) -> Result<(), EarlyExit> {
    let variants = build_variants(original, &Target::AVX2)?;
    let experiment = create_experiment(original, [rng.i64(1..9), rng.i64(1..9)], rng)?;
    for variant in std::iter::once(variants.get_full()).chain(variants.get_copy_free()?) {
        check_history(variant.history(), variant, CheckLevel::Quick)?;
        check_history(variant.history(), variant, CheckLevel::Complete)?;
        with_stage("the variant", experiment.check_scop(variant))?;
    }
    if variants.get_full().history().is_empty() { Err(EarlyExit::Skipped) } else { Ok(()) }
}

#[test]
fn the_checker_accepts_each_rewrite_of_a_random_program() {
    check_property(3000..3040, 0.3, check_rewrites_are_accepted);
}

/// Changes one subscript of the result of a rewrite. Skips a seed unless that changes what the scop computes.
fn check_mutated_rewrite_is_rejected(original: &Scop, rng: &mut Rng) -> Result<(), EarlyExit> {
    let variants = build_variants(original, &Target::AVX2)?;
    let experiment = create_experiment(original, [rng.i64(4..8), rng.i64(4..8)], rng)?;
    let mut result = Err(EarlyExit::Skipped);
    for (index, rewrite) in variants.get_full().history().iter().enumerate() {
        let mut mutated = variants.get_full().get_scop_after(index + 1).clone();
        let accesses = mutated.statements.values_mut().flat_map(Statement::accesses_mut);
        let subscripts: Vec<_> = accesses.flat_map(|access| &mut access.subscripts).collect();
        let Some(Subscript::Affine(subscript)) = rng.choice(subscripts) else { continue };
        *subscript = if rng.bool() { subscript.clone() - 1 } else { AffineExpr::default() };
        if experiment.check_scop(&mutated).is_err_and(|error| !error.contains("outside scratch memory")) {
            if check_rewrite(&rewrite.input, &mutated, &rewrite.witness, CheckLevel::Complete).is_ok() {
                return Err(EarlyExit::Failed(format!("this result of {} is accepted:\n{mutated}", rewrite.name)));
            }
            result = Ok(());
        }
    }
    result
}

#[test]
fn the_checker_rejects_each_mutated_rewrite_that_computes_something_else() {
    check_property(4000..4060, 0.15, check_mutated_rewrite_is_rejected);
}

/// Checks that each stage refuses or takes a cheaper path, at whatever point it exhausts its isl budget.
fn check_budget_exhaustion(original: &Scop, rng: &mut Rng) -> Result<(), EarlyExit> {
    fn with_budget<T>(rng: &mut Rng, stage: impl Fn() -> Result<T, Refusal>) -> Result<T, EarlyExit> {
        for _ in 0..4 {
            isl::MAX_BUDGET.set(2f64.powf(4.0 + 13.0 * rng.f64()) as u64);
            let result = stage();
            isl::MAX_BUDGET.set(u64::MAX);
            if !matches!(result, Err(Refusal::OverBudget(_))) {
                return Ok(result?);
            }
        }
        Ok(stage()?)
    }
    let (target, options) = generate_configuration(rng);
    let variants = with_budget(rng, || build_variants(original, &target))?;
    let Scheduled { variant, plan, .. } = with_budget(rng, || schedule(&variants, &target, &options))?;
    with_budget(rng, || check_history(variant.history(), variant, CheckLevel::Complete))?;
    let verified = with_budget(rng, || verify(variant, plan.clone()).map_err(PlanError::into_refusal))?;
    let kernel = with_budget(rng, || lower(&verified, &target))?;
    let experiment = create_experiment(original, [rng.i64(1..12), rng.i64(1..12)], rng)?;
    with_stage("the kernel", experiment.check_kernel(&kernel)).map(drop)
}

#[test]
fn a_budget_may_run_out_anywhere() {
    check_property(2000..2100, 0.5, check_budget_exhaustion);
}

/// Applies one random mutation to `node` or to one of its descendants. `depth` is the number of loops around `node`.
fn mutate_node(node: &mut ScheduleNode, depth: usize, rng: &mut Rng) {
    let inner_depth = depth + usize::from(matches!(node, ScheduleNode::Loop(..)));
    let children = node.children_mut();
    if !children.is_empty() && rng.u8(..3) > 0 {
        return mutate_node(&mut children[rng.usize(..children.len())], inner_depth, rng);
    }
    match (node, rng.u8(..4)) {
        (ScheduleNode::Seq(children), 0) => drop(children.pop()),
        (ScheduleNode::Seq(children), 1) => children.extend(children.first().cloned()),
        (ScheduleNode::Seq(children), _) => children.reverse(),
        (ScheduleNode::Loop(kind @ LoopKind::Serial, ..), 0) => *kind = LoopKind::Parallel,
        (ScheduleNode::Loop(LoopKind::Unrolled(count) | LoopKind::Vector(count), ..), 0) => {
            *count = (*count - 1).max(1)
        }
        (ScheduleNode::Loop(_, _, body), 1) => body.for_each_statement(&mut |statement| {
            let last = statement.schedule.len() - 1;
            statement.schedule.swap(depth, last);
        }),
        (ScheduleNode::Loop(_, _, body), _) => {
            body.for_each_statement(&mut |statement| statement.schedule[depth] = -statement.schedule[depth].clone())
        }
        (ScheduleNode::Buffer(buffer, body), _) => sink_buffer(&buffer.clone(), body),
        (ScheduleNode::Statement(statement), 0) if depth > 0 => {
            statement.filter = statement.filter.clone().and(statement.schedule[0].clone().at_least(1))
        }
        (ScheduleNode::Statement(statement), mutation) => {
            if let Some(coordinate) = statement.schedule.get_mut(rng.usize(..depth.max(1))) {
                *coordinate = if mutation == 1 { AffineExpr::default() } else { coordinate.clone() + rng.i64(-2..=2) };
            }
        }
    }
}

/// Allocates `buffer` again inside the first loop of `node`, so that its values are lost between iterations.
fn sink_buffer(buffer: &LocalBuffer, node: &mut ScheduleNode) {
    match node {
        ScheduleNode::Loop(_, _, body) => **body = ScheduleNode::Buffer(buffer.clone(), body.clone()),
        _ => node.children_mut().iter_mut().take(1).for_each(|child| sink_buffer(buffer, child)),
    }
}

/// Skips a seed unless some mutation changes the result.
fn check_mutated_plan_is_rejected(original: &Scop, rng: &mut Rng) -> Result<(), EarlyExit> {
    let (target, options) = generate_configuration(rng);
    let variants = build_variants(original, &target)?;
    let Scheduled { variant, plan, .. } = schedule(&variants, &target, &options)?;
    let plan = if rng.bool() { plan } else { Plan::original(variant) };
    let experiment = create_experiment(original, [rng.i64(4..8), rng.i64(4..8)], rng)?;
    let mut result = Err(EarlyExit::Skipped);
    for _ in 0..4 {
        let mut mutated = plan.clone();
        mutate_node(&mut mutated.root, 0, rng);
        if let Err(error) = experiment.check_plan(variant, &mutated) {
            match verify(variant, mutated.clone()) {
                Ok(_) => return Err(EarlyExit::Failed(format!("this plan is accepted, but {error}\n{mutated}"))),
                Err(PlanError::Refused(refusal)) => return Err(refusal.into()),
                Err(_) => result = Ok(()),
            }
        }
    }
    result
}

#[test]
fn verify_rejects_each_mutated_plan_that_computes_something_else() {
    check_property(1000..1120, 0.6, check_mutated_plan_is_rejected);
}
