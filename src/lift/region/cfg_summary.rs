//! Summarizes a function's CFG: the estimated work on each path, and the paths that lead only to an error.

use crate::base::PrimaryMap;
use crate::llvm::{BlockId, FunctionView, IrLoopId, TerminatorKind};

pub struct CfgSummary {
    /// True for a block from which no path returns, unless an exception is caught.
    noreturn: PrimaryMap<BlockId, bool>,
    paths: PrimaryMap<BlockId, PathSummary>,
    exit_blocks: PrimaryMap<IrLoopId, Option<BlockId>>,
}

/// The path with the maximum work from a block to the end of the enclosing loop body or function. A header stands for
/// its whole loop.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PathSummary {
    pub work: u64,
    pub first_loop: Option<IrLoopId>,
}

/// The number of consecutive loops whose work equals that of one loop nested a level deeper.
const NESTING_WEIGHT: u64 = 8;

impl CfgSummary {
    pub fn new(function: &FunctionView) -> Self {
        let paths = function.blocks.keys().map(|_| PathSummary::default()).collect();
        let mut summary = Self { noreturn: find_noreturn_blocks(function), paths, exit_blocks: PrimaryMap::default() };
        summary.exit_blocks =
            function.loops.keys().map(|loop_id| summary.choose_exit_block(function, loop_id)).collect();
        for block in function.blocks.keys().rev() {
            let enclosing_loop = function.blocks[block].innermost_loop;
            let outgoing = function.blocks[block]
                .successors
                .iter()
                .map(|&to| summary.summarize_edge(function, enclosing_loop, block, to));
            let longest = outgoing.rev().max_by_key(|path| path.work).unwrap_or_default();
            summary.paths[block] = match function.get_loop_with_header(block) {
                None => longest,
                Some(headed_loop) => {
                    let work = longest.work.saturating_mul(NESTING_WEIGHT).saturating_add(1);
                    PathSummary {
                        work: work.saturating_add(summary.summarize_after(function, headed_loop).work),
                        first_loop: Some(headed_loop),
                    }
                }
            };
        }
        summary
    }

    /// Returns the summary of the path that starts with the edge `from` -> `to`, within one iteration of `level`.
    pub fn summarize_edge(
        &self,
        function: &FunctionView,
        level: Option<IrLoopId>,
        from: BlockId,
        to: BlockId,
    ) -> PathSummary {
        if to > from && get_nesting_loop(function, to) == level { self.paths[to] } else { PathSummary::default() }
    }

    /// Returns the summary of the path from the exit block of `loop_id`.
    pub fn summarize_after(&self, function: &FunctionView, loop_id: IrLoopId) -> PathSummary {
        let info = &function.loops[loop_id];
        self.exit_blocks[loop_id]
            .map_or_else(PathSummary::default, |to| self.summarize_edge(function, info.parent, info.header, to))
    }

    pub fn get_work_from(&self, function: &FunctionView, loop_id: IrLoopId) -> u64 {
        self.paths[function.loops[loop_id].header].work
    }

    /// Returns the block at which control continues after the normal exit of `loop_id`.
    pub fn get_exit_block(&self, loop_id: IrLoopId) -> Option<BlockId> {
        self.exit_blocks[loop_id]
    }

    pub fn is_noreturn(&self, block: BlockId) -> bool {
        self.noreturn[block]
    }

    /// Returns true if `loop_id` is entered only by leaving another loop on a path that cannot return.
    pub fn is_error_path(&self, function: &FunctionView, loop_id: IrLoopId) -> bool {
        let header = function.loops[loop_id].header;
        let branch = function.dominators(header).find(|&dominator| !self.noreturn[dominator]);
        branch
            .and_then(|branch| function.blocks[branch].innermost_loop)
            .is_some_and(|exited_loop| !function.contains(exited_loop, header))
    }

    fn choose_exit_block(&self, function: &FunctionView, loop_id: IrLoopId) -> Option<BlockId> {
        let header = function.loops[loop_id].header;
        let is_latch = |block: BlockId| function.blocks[block].successors.contains(&header);
        let exits: Vec<_> = function.exits(loop_id).collect();
        let &(_, normal_exit) = exits.iter().min_by_key(|&&(from, to)| (self.noreturn[to], !is_latch(from), from))?;
        // A `break` often passes through its own block before it joins the normal exit path.
        let follow_jumps = |start: BlockId| {
            let next = move |&block: &BlockId| match function.blocks[block].successors[..] {
                [next] if next > block && function.get_loop_with_header(block).is_none() => Some(next),
                _ => None,
            };
            std::iter::successors(Some(start), next).take(3)
        };
        let joins_all = |&join_block: &BlockId| {
            exits.iter().all(|&(_, to)| self.noreturn[to] || follow_jumps(to).any(|block| block == join_block))
        };
        follow_jumps(normal_exit).find(joins_all).or(Some(normal_exit))
    }
}

/// Returns the innermost loop whose body contains `block`. A header counts as outside its own loop.
pub fn get_nesting_loop(function: &FunctionView, block: BlockId) -> Option<IrLoopId> {
    function
        .get_loop_with_header(block)
        .map_or(function.blocks[block].innermost_loop, |headed_loop| function.loops[headed_loop].parent)
}

fn find_noreturn_blocks(function: &FunctionView) -> PrimaryMap<BlockId, bool> {
    let blocks = &function.blocks;
    let mut noreturn: PrimaryMap<_, _> = blocks.keys().map(|_| true).collect();
    let mut pending: Vec<_> =
        blocks.keys().filter(|&block| blocks[block].terminator_kind == TerminatorKind::Return).collect();
    while let Some(block) = pending.pop() {
        if std::mem::replace(&mut noreturn[block], false) {
            let unwinds = |from: BlockId| {
                blocks[from].terminator_kind == TerminatorKind::Invoke && blocks[from].successors[0] != block
            };
            pending.extend(blocks[block].predecessors.iter().filter(|&&from| !unwinds(from)));
        }
    }
    noreturn
}
