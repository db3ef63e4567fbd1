//! The boundary of a region: its entry and exit blocks, and the values that cross it.

pub mod cfg_summary;

pub mod legality;
pub mod pragmas;

use std::collections::BTreeSet;

use crate::base::{Refusal, limits};
use crate::lift::region::cfg_summary::{CfgSummary, get_nesting_loop};
use crate::lift::{LiftError, LiftResult};
use crate::llvm::{BlockId, FunctionView, IrLoopId, IrType, IrValue, RegionInterface, TerminatorKind, ValueKind};

/// The maximum number of instructions between a load and the region that are searched for a clobber.
const MAX_INSTRUCTIONS_SINCE_LOAD: usize = 400;

pub struct Region {
    /// The innermost loop that contains the region.
    pub parent_loop: Option<IrLoopId>,
    /// The region starts with this block's terminator. If it is `None`, the region starts on entry to `blocks[0]`,
    /// which is a loop header.
    pub entry_block: Option<BlockId>,
    pub exit_block: BlockId,
    /// Sorted by id. Excludes `entry_block` and `exit_block`.
    pub blocks: Vec<BlockId>,
}

impl Region {
    /// Returns the region that spans the consecutive `loops`.
    pub fn detect(function: &FunctionView, cfg_summary: &CfgSummary, loops: &[IrLoopId]) -> LiftResult<Self> {
        let (first, last) = (&function.loops[loops[0]], loops[loops.len() - 1]);
        let refuse = |block: BlockId, reason: &str| LiftError::new(function, function.code().terminator(block), reason);
        let exit_block = cfg_summary
            .get_exit_block(last)
            .ok_or_else(|| refuse(function.loops[last].header, "the loop never ends"))?;
        let dominates_all = |&dominator: &BlockId| {
            loops.iter().all(|&loop_id| function.dominates(dominator, function.loops[loop_id].header))
        };
        let top = function.dominators(first.header).find(dominates_all).unwrap_or(first.header);
        let entry_block = if top == first.header { find_preheader(function, loops[0]) } else { Some(top) };
        if entry_block.is_some_and(|entry_block| {
            function.blocks[entry_block].innermost_loop != first.parent
                || function.blocks[entry_block].terminator_kind != TerminatorKind::Jump
        }) {
            return Err(Refusal::Unprofitable("the loops have no common entry block".into()).into());
        }
        let blocks = collect_blocks(function, top, exit_block, first.parent, last);
        limits::REGION_BLOCKS.check(blocks.len())?;
        if function.blocks[exit_block].successors.iter().any(|&to| to != top && blocks.contains(&to)) {
            return Err(refuse(exit_block, "a jump leads into the middle of the loop"));
        }
        let instruction_count: usize = blocks.iter().map(|&block| function.code().instructions(block).len()).sum();
        limits::REGION_INSTRUCTIONS.check(instruction_count)?;
        let blocks = blocks.into_iter().filter(|&block| Some(block) != entry_block).collect();
        Ok(Self { parent_loop: first.parent, entry_block, exit_block, blocks })
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    pub fn defines(&self, function: &FunctionView, value: IrValue) -> bool {
        function.code()[value].block.is_some_and(|block| self.contains(block))
    }

    /// Returns the outermost loops of the region, including those on paths that are assumed unreachable.
    pub fn list_outermost_loops(&self, function: &FunctionView) -> impl Iterator<Item = IrLoopId> {
        let headed_loops = self.blocks.iter().filter_map(|&block| function.get_loop_with_header(block));
        headed_loops.filter(|&loop_id| function.loops[loop_id].parent == self.parent_loop)
    }

    /// Returns `entry_block`, or the first loop header if there is none.
    pub fn start(&self) -> BlockId {
        self.entry_block.unwrap_or(self.blocks[0])
    }

    /// Returns true if `value`, which is defined before the region, is in no loop that has ended. Only then may its
    /// operands replace it, because only then does another region that defines them keep them as live-outs.
    pub fn can_use_operands_of(&self, function: &FunctionView, value: IrValue) -> bool {
        let innermost = function.code()[value].block.and_then(|block| function.blocks[block].innermost_loop);
        innermost.is_none_or(|innermost| function.contains(innermost, self.start()))
    }

    /// Returns the unique value that `phi`, a PHI of the first header, receives from outside a region that has no
    /// `entry_block`.
    pub fn get_entry_value(&self, function: &FunctionView, phi: IrValue) -> Option<IrValue> {
        let mut outside =
            function.code().incoming(phi).filter(|&(from, _)| !self.contains(from)).map(|(_, value)| value);
        let first = outside.next()?;
        (outside.all(|other| other == first) && self.can_use_operands_of(function, first)).then_some(first)
    }

    /// Returns true if no instruction between `load` and the start of the region may modify the loaded memory.
    pub fn is_load_available(&self, function: &FunctionView, load: IrValue) -> bool {
        let code = function.code();
        if !code[load].block.is_some_and(|block| function.dominates(block, self.start())) {
            return false;
        }
        let before_header =
            function.blocks[self.blocks[0]].predecessors.iter().copied().filter(|&from| !self.contains(from));
        let mut pending = self.entry_block.map_or_else(|| before_header.collect(), |entry_block| vec![entry_block]);
        let (mut visited, mut instruction_count) = (BTreeSet::new(), 0);
        while let Some(block) = pending.pop() {
            if !visited.insert(block) {
                continue;
            }
            let mut intervening = code.instructions(block).iter().rev().take_while(|&&instruction| instruction != load);
            if intervening.any(|&instruction| {
                instruction_count += 1;
                instruction_count > MAX_INSTRUCTIONS_SINCE_LOAD || function.may_clobber(instruction, load)
            }) {
                return false;
            }
            if code[load].block != Some(block) {
                pending.extend(&function.blocks[block].predecessors);
            }
        }
        true
    }

    /// Returns the values for [`RegionInterface::live_outs`], including the operands that a later region may use to
    /// recompute one of them.
    pub fn find_live_outs(&self, function: &FunctionView) -> LiftResult<Vec<IrValue>> {
        let code = function.code();
        let dominates_exit = |value: IrValue| {
            code[value].block.is_some_and(|block| self.contains(block) && function.dominates(block, self.exit_block))
        };
        let is_used_later = |value: IrValue| {
            code[value].users.iter().any(|&user| match code[user].kind {
                ValueKind::Phi(_) => {
                    code.incoming(user).any(|(from, used)| used == value && self.follows(function, from))
                }
                _ => code[user].block.is_some_and(|block| self.follows(function, block)),
            })
        };
        let instructions = self.blocks.iter().flat_map(|&block| code.instructions(block)).copied();
        let mut live: BTreeSet<_> = instructions.filter(|&value| is_used_later(value)).collect();
        let is_outermost = |value: IrValue| {
            code[value].block.is_some_and(|block| function.blocks[block].innermost_loop == self.parent_loop)
        };
        let mut pending: Vec<_> = live.iter().copied().collect();
        if function.get_loop_with_header(self.exit_block).is_some() {
            let incoming = code.phis(self.exit_block).flat_map(|phi| code[phi].operands.iter().copied());
            pending.extend(incoming.filter(|&value| dominates_exit(value) && is_outermost(value)));
        }
        while let Some(value) = pending.pop() {
            live.insert(value);
            let is_pure = matches!(code[value].kind, ValueKind::Apply(..) | ValueKind::Address { .. });
            if is_pure && is_outermost(value) && code[value].ty.integer_bits().is_some() {
                let is_index =
                    |&&operand: &&IrValue| code[operand].ty.integer_bits().is_some() && dominates_exit(operand);
                pending.extend(code[value].operands.iter().filter(is_index).filter(|operand| !live.contains(operand)));
            }
        }
        let live: Vec<_> = code.phis(self.exit_block).chain(live).collect();
        match live.iter().find(|&&value| !matches!(code[value].ty, IrType::Scalar(_))) {
            Some(&value) => Err(LiftError::new(function, value, "a vector or a struct is still needed after the loop")),
            None => Ok(live),
        }
    }

    /// Returns true if `block` is reachable from `exit_block`.
    pub fn precedes(&self, function: &FunctionView, block: BlockId) -> bool {
        let (mut pending, mut visited) = (vec![block], BTreeSet::new());
        while let Some(block) = pending.pop() {
            pending.extend(function.blocks[block].predecessors.iter().filter(|&&from| visited.insert(from)));
        }
        block == self.exit_block || visited.contains(&self.exit_block)
    }

    /// Returns true if `block` is reachable from `exit_block` without re-entering the region.
    pub fn follows(&self, function: &FunctionView, block: BlockId) -> bool {
        let (mut pending, mut visited) = (vec![block], BTreeSet::new());
        while let Some(block) = pending.pop() {
            if self.contains(block) || !visited.insert(block) {
                continue;
            }
            if block == self.exit_block
                || (self.exit_block > self.start() && function.dominates(self.exit_block, block))
            {
                return true;
            }
            pending.extend(&function.blocks[block].predecessors);
        }
        false
    }

    pub fn build_interface(
        &self,
        function: &FunctionView,
        live_ins: &[IrValue],
        live_outs: &[IrValue],
    ) -> RegionInterface {
        let values = |values: &[IrValue]| values.iter().map(|&value| function.code()[value].raw).collect();
        RegionInterface {
            entry_block: function.blocks[self.start()].raw,
            needs_preheader: self.entry_block.is_none(),
            exit_block: function.blocks[self.exit_block].raw,
            blocks: self.blocks.iter().map(|&block| function.blocks[block].raw).collect(),
            live_ins: values(live_ins),
            live_outs: values(live_outs),
        }
    }
}

fn find_preheader(function: &FunctionView, loop_id: IrLoopId) -> Option<BlockId> {
    let entries = function.blocks[function.loops[loop_id].header].predecessors.iter();
    match entries.filter(|&&from| !function.contains(loop_id, from)).collect::<Vec<_>>()[..] {
        [&only]
            if function.blocks[only].successors.len() == 1
                && function.blocks[only].terminator_kind == TerminatorKind::Jump =>
        {
            Some(only)
        }
        _ => None,
    }
}

/// Returns the blocks in `level` that `top` dominates and that can reach the loop `last` or its paths to `exit_block`.
fn collect_blocks(
    function: &FunctionView,
    top: BlockId,
    exit_block: BlockId,
    level: Option<IrLoopId>,
    last: IrLoopId,
) -> BTreeSet<BlockId> {
    let is_inside = |block: BlockId| {
        block != exit_block
            && function.dominates(top, block)
            && level.is_none_or(|level| function.contains(level, block))
    };
    let header = function.loops[last].header;
    let is_exit_path = |&&from: &&BlockId| {
        let is_straight = function.blocks[from].innermost_loop == level && function.blocks[from].successors.len() == 1;
        from < exit_block && is_straight && function.dominates(header, from)
    };
    let has_indirect_exit = function.exits(last).any(|(_, to)| to != exit_block);
    let exit_paths = function.blocks[exit_block].predecessors.iter().filter(|_| has_indirect_exit).filter(is_exit_path);
    let mut pending: Vec<_> = function.loops[last].blocks.iter().chain(exit_paths).copied().collect();
    let mut blocks = BTreeSet::new();
    while let Some(block) = pending.pop() {
        if !is_inside(block) || !blocks.insert(block) {
            continue;
        }
        let predecessors = function.blocks[block].predecessors.iter().copied();
        let headed_loop = function.get_loop_with_header(block).filter(|_| get_nesting_loop(function, block) == level);
        pending.extend(
            predecessors
                .filter(|&from| block != top || headed_loop.is_some_and(|loop_id| function.contains(loop_id, from))),
        );
    }
    blocks
}
