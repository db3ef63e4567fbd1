//! Lifts one region. An attempt linearizes it, models its memory and assembles the scop. Attempts repeat until one adds
//! no refinement.

use crate::base::panic::catch_panic;
use crate::base::refusal::Result;
use crate::base::{Options, Phase, Refusal, limits};
use crate::isl;
use crate::lift::assumptions::growth::GrowthDirections;
use crate::lift::assumptions::refinement::Refinements;
use crate::lift::assumptions::state::Assumptions;
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::PointId;
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::control::linearize::linearize_region;
use crate::lift::memory::MemoryModel;
use crate::lift::region::Region;
use crate::lift::region::cfg_summary::CfgSummary;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::symbols::{SymbolTable, SymbolicExpr};
use crate::lift::{LiftResult, assembly, scev};
use crate::llvm::{BlockId, FunctionView, IrLoopId, RegionInterface, ScalarEvolution, ValueKind};
use crate::scop::{Condition, Scop};

/// The isl budget of all attempts for one region.
const MAX_ISL_OPERATIONS: u64 = 300_000;
/// The number of the region's dominators whose branches are searched for unswitched clones.
const MAX_VISITED_DOMINATORS: usize = 12;

pub struct LiftedRegion {
    /// `None` if the region is itself an unswitched clone that runs only when its own assumptions fail.
    pub lifted: Option<(Scop, RegionInterface)>,
    /// The outermost loops of the region.
    pub loops: Vec<IrLoopId>,
    /// Sibling loops that run only for sizes or strides that the assumptions exclude.
    pub clones: Vec<IrLoopId>,
}

pub fn lift_region(
    function: &FunctionView,
    cfg_summary: &CfgSummary,
    scev: &ScalarEvolution,
    region: &Region,
    options: &Options,
) -> LiftResult<LiftedRegion> {
    let (symbols, mut refinements) = (&SymbolTable::new(function.pointer_type()), Refinements::default());
    let context = RegionContext { function, code: function.code(), cfg_summary, scev: Some(scev), region, symbols };
    let lifted = run_within_budget(|| retry_until_stable(|| attempt_lift(context, &mut refinements)))??;
    if options.validate || cfg!(debug_assertions) {
        // The cross-check has its own attempts, so that it cannot change the model.
        let cross_check = || retry_until_stable(|| attempt_cross_check(context, scev, &mut refinements))?;
        if let Err(bug @ Refusal::Bug(_)) = run_within_budget(cross_check) {
            return Err(bug.into());
        }
    }
    Ok(lifted)
}

fn run_within_budget<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(|| isl::with_session(|| isl::with_budget(Phase::Lifting, MAX_ISL_OPERATIONS, work)))
}

/// Calls `attempt` until it returns a result.
fn retry_until_stable<T>(mut attempt: impl FnMut() -> Option<T>) -> Result<T> {
    let mut attempt_count = 0;
    loop {
        attempt_count += 1;
        limits::LIFTING_ATTEMPTS.check(attempt_count)?;
        if let Some(result) = attempt() {
            return Ok(result);
        }
    }
}

/// Returns `None` if the attempt has added to `refinements`, and must be retried.
fn attempt_lift(context: RegionContext, refinements: &mut Refinements) -> Option<LiftResult<LiftedRegion>> {
    let mut assumptions = Assumptions::new(context.symbols, refinements);
    let analyzed = linearize_region(context, &mut assumptions)
        .and_then(|linear| Ok((MemoryModel::new(&linear, &mut assumptions)?, linear)));
    if assumptions.refinements.needs_retry() {
        return None;
    }
    let (memory, linear) = match analyzed {
        Ok(analyzed) => analyzed,
        Err(error) => return Some(Err(error)),
    };
    assumptions.validate_speculations(&GrowthDirections::new(&linear));
    if assumptions.refinements.needs_retry() {
        return None;
    }
    let mut unsafe_hoists = Vec::new();
    let lifted = assembly::assemble(&linear, &assumptions, memory, &mut unsafe_hoists);
    for symbol in unsafe_hoists {
        assumptions.refinements.mark_variant(symbol);
    }
    (!assumptions.refinements.needs_retry()).then(|| Ok(find_unswitched_clones(linear, assumptions, lifted?)))
}

/// Linearizes the region without `scev`, and compares the result with `scev`. Returns `None` if it must be retried.
fn attempt_cross_check(
    context: RegionContext,
    scev: &ScalarEvolution,
    refinements: &mut Refinements,
) -> Option<Result<()>> {
    let mut assumptions = Assumptions::new(context.symbols, refinements);
    let linear = linearize_region(RegionContext { scev: None, ..context }, &mut assumptions);
    (!assumptions.refinements.needs_retry()).then(|| {
        let Ok(LinearRegion { context, cfg, mut values, .. }) = linear else { return Ok(()) };
        scev::validate(&mut Evaluator::new(context, &cfg, &mut values, &mut assumptions), scev)
    })
}

/// Completes `lifted` with the clones that unswitching has left behind the branches on sizes and strides, both in the
/// region and in its dominators.
fn find_unswitched_clones(
    linear: LinearRegion,
    mut assumptions: Assumptions,
    lifted: (Scop, RegionInterface),
) -> LiftedRegion {
    let size_symbols = GrowthDirections::new(&linear).list_symbols();
    let LinearRegion { context, cfg, mut values, bypassed_blocks, .. } = linear;
    let RegionContext { function, code, region, .. } = context;
    let outermost = cfg.loops.values().filter(|linear_loop| cfg.depth(linear_loop.entry) == 0);
    let loops = outermost.map(|linear_loop| linear_loop.source).collect();
    let list_dominated_siblings = |dominator: BlockId| {
        let siblings = function.loops.iter().filter(|(_, ir_loop)| ir_loop.parent == region.parent_loop);
        siblings.filter(move |(_, ir_loop)| function.dominates(dominator, ir_loop.header)).map(|(id, _)| id)
    };
    let is_entered_only_from = |block: BlockId, is_allowed: &dyn Fn(BlockId) -> bool| {
        function.blocks[block].predecessors.iter().all(|&from| is_allowed(from) || function.dominates(block, from))
    };
    let is_in_region = |block: BlockId| region.contains(block) || region.entry_block == Some(block);
    let clone_entries = bypassed_blocks.into_iter().filter(|&block| is_entered_only_from(block, &is_in_region));
    let clones = clone_entries.flat_map(list_dominated_siblings).collect();
    let mut result = LiftedRegion { lifted: Some(lifted), loops, clones };

    assumptions.disable_speculation();
    let mut evaluator = Evaluator::new(context, &cfg, &mut values, &mut assumptions);
    for dominator in function.dominators(region.start()).skip(1).take(MAX_VISITED_DOMINATORS) {
        let (branch, block) = (&code[code.terminator(dominator)], &function.blocks[dominator]);
        if branch.kind != ValueKind::Branch || block.successors.len() != 2 || block.innermost_loop != region.parent_loop
        {
            continue;
        }
        let is_exclusive = |successor: BlockId| is_entered_only_from(successor, &|from| from == dominator);
        let leads_to_region =
            |&successor: &BlockId| is_exclusive(successor) && function.dominates(successor, region.start());
        let Some(taken_index) = block.successors.iter().position(leads_to_region) else { continue };
        let (taken, not_taken) = (block.successors[taken_index], block.successors[1 - taken_index]);
        let condition = evaluator.evaluate_condition(branch.operands[0], PointId(0)).condition;
        let condition = if taken_index == 0 { condition } else { !condition };
        let simplified = evaluator.assumptions.facts.simplify(&condition);
        if simplified == Condition::FALSE {
            result.lifted = None;
            result.clones.extend(list_dominated_siblings(taken));
        } else if simplified.is_true() && is_exclusive(not_taken) && condition.symbols().is_subset(&size_symbols) {
            result.clones.extend(list_dominated_siblings(not_taken));
        }
    }
    result
}
