//! A function's control flow: its blocks, their dominators, and its loops.

mod decode;
mod preview;
mod queries;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ffi::c_void;

use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

pub use decode::UNSUPPORTED_TYPE;
use preview::Unpredictable;
pub use queries::AliasMetadata;

use super::code::{BlockId, Code};
use super::opcode::get_opcode;
use super::selection::{FloatTarget, Selection};
use crate::base::PrimaryMap;
use crate::define_id;

unsafe extern "C" {
    fn polyloom_get_immediate_dominator(analyses: *mut c_void, block: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
    fn polyloom_get_loop_header(analyses: *mut c_void, block: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
    fn polyloom_get_parent_loop_header(analyses: *mut c_void, header: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
}

define_id!(
    /// A natural loop. Loops are numbered in the order of their headers.
    IrLoopId,
    "loop"
);

pub struct FunctionView {
    pub(super) raw: LLVMValueRef,
    pub(super) analyses: *mut c_void,
    pub blocks: PrimaryMap<BlockId, BlockInfo>,
    pub loops: PrimaryMap<IrLoopId, LoopInfo>,
    code: OnceCell<Code>,
    float_target: FloatTarget,
    unpredictable: OnceCell<Unpredictable>,
    disables_all_unrolling: OnceCell<bool>,
}

pub struct BlockInfo {
    pub raw: LLVMBasicBlockRef,
    pub terminator_kind: TerminatorKind,
    /// In the terminator's order, including duplicates.
    pub successors: Vec<BlockId>,
    pub predecessors: Vec<BlockId>,
    pub dominator: Option<BlockId>,
    /// The innermost loop that contains the block.
    pub innermost_loop: Option<IrLoopId>,
}

/// The effect of a block's terminator on control flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TerminatorKind {
    /// A branch or a switch.
    Jump,
    Return,
    /// A call that continues at the first successor unless it throws.
    Invoke,
    /// `unreachable`, or an exception that leaves the function.
    Stop,
    Other,
}

pub struct LoopInfo {
    pub header: BlockId,
    pub parent: Option<IrLoopId>,
    pub children: Vec<IrLoopId>,
    /// Sorted by id, including the blocks of inner loops.
    pub blocks: Vec<BlockId>,
}

impl FunctionView {
    /// # Safety
    /// `function` has a body, `analyses` is its module's `FunctionAnalysisManager` and is up to date, and the
    /// function does not change while the result is in use.
    pub unsafe fn new(function: LLVMValueRef, analyses: *mut c_void, float_target: FloatTarget) -> Self {
        let mut view = Self {
            raw: function,
            analyses,
            blocks: PrimaryMap::default(),
            loops: PrimaryMap::default(),
            code: OnceCell::new(),
            float_target,
            unpredictable: OnceCell::new(),
            disables_all_unrolling: OnceCell::new(),
        };
        // SAFETY: guaranteed by the caller.
        unsafe { view.read_blocks() };
        view
    }

    unsafe fn read_blocks(&mut self) {
        // SAFETY, throughout: the blocks are those of the valid function.
        let order = unsafe { compute_reverse_postorder(LLVMGetEntryBasicBlock(self.raw)) };
        let block_ids: HashMap<_, _> = order.iter().copied().zip((0..).map(BlockId)).collect();
        for &raw in &order {
            let block = self.blocks.push(BlockInfo {
                raw,
                terminator_kind: unsafe { get_terminator_kind(raw) },
                successors: unsafe { list_successors(raw) }.iter().map(|successor| block_ids[successor]).collect(),
                predecessors: Vec::new(),
                dominator: block_ids.get(&unsafe { polyloom_get_immediate_dominator(self.analyses, raw) }).copied(),
                innermost_loop: None,
            });
            let find_loop =
                |view: &Self, header| block_ids.get(&header).and_then(|&header| view.blocks[header].innermost_loop);
            let header = unsafe { polyloom_get_loop_header(self.analyses, raw) };
            self.blocks[block].innermost_loop = if header == raw {
                let parent = find_loop(self, unsafe { polyloom_get_parent_loop_header(self.analyses, raw) });
                let loop_id =
                    self.loops.push(LoopInfo { header: block, parent, children: Vec::new(), blocks: Vec::new() });
                parent.into_iter().for_each(|parent| self.loops[parent].children.push(loop_id));
                Some(loop_id)
            } else {
                find_loop(self, header)
            };
        }
        for block in self.blocks.keys() {
            for successor in self.blocks[block].successors.clone() {
                if self.blocks[successor].predecessors.last() != Some(&block) {
                    self.blocks[successor].predecessors.push(block);
                }
            }
            for enclosing in self.enclosing_loops(block).collect::<Vec<_>>() {
                self.loops[enclosing].blocks.push(block);
            }
        }
    }

    /// Returns the instructions, which are decoded on first use. Floating-point operations appear as instruction
    /// selection will emit them: see [`Selection::rewrite`].
    pub fn code(&self) -> &Code {
        self.code.get_or_init(|| {
            let mut code = decode::decode_function(self);
            Selection::predict(&code, self.float_target).rewrite(&mut code);
            code
        })
    }

    /// Returns the loops that contain `block`, innermost first.
    pub fn enclosing_loops(&self, block: BlockId) -> impl Iterator<Item = IrLoopId> {
        std::iter::successors(self.blocks[block].innermost_loop, |&inner| self.loops[inner].parent)
    }

    pub fn contains(&self, outer: IrLoopId, block: BlockId) -> bool {
        self.loops[outer].blocks.binary_search(&block).is_ok()
    }

    /// Returns `block`, followed by its ancestors in the dominator tree.
    pub fn dominators(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(block), |&child| self.blocks[child].dominator)
    }

    pub fn dominates(&self, dominator: BlockId, dominated: BlockId) -> bool {
        self.dominators(dominated).find(|&block| block <= dominator) == Some(dominator)
    }

    /// Returns the loop whose header is `block`.
    pub fn get_loop_with_header(&self, block: BlockId) -> Option<IrLoopId> {
        self.blocks[block].innermost_loop.filter(|&loop_id| self.loops[loop_id].header == block)
    }

    pub fn latches(&self, loop_id: IrLoopId) -> impl Iterator<Item = BlockId> {
        self.blocks[self.loops[loop_id].header]
            .predecessors
            .iter()
            .copied()
            .filter(move |&from| self.contains(loop_id, from))
    }

    /// Returns the exit edges of `loop_id`.
    pub fn exits(&self, loop_id: IrLoopId) -> impl Iterator<Item = (BlockId, BlockId)> {
        let edges = |&from: &BlockId| self.blocks[from].successors.iter().map(move |&to| (from, to));
        self.loops[loop_id].blocks.iter().flat_map(edges).filter(move |&(_, to)| !self.contains(loop_id, to))
    }
}

unsafe fn list_successors(block: LLVMBasicBlockRef) -> Vec<LLVMBasicBlockRef> {
    // SAFETY: a valid block has a terminator.
    unsafe {
        let terminator = LLVMGetBasicBlockTerminator(block);
        (0..LLVMGetNumSuccessors(terminator)).map(|index| LLVMGetSuccessor(terminator, index)).collect()
    }
}

unsafe fn get_terminator_kind(block: LLVMBasicBlockRef) -> TerminatorKind {
    // SAFETY: a valid block has a terminator.
    match unsafe { get_opcode(LLVMGetBasicBlockTerminator(block)) } {
        Some(LLVMOpcode::LLVMUncondBr | LLVMOpcode::LLVMCondBr | LLVMOpcode::LLVMSwitch) => TerminatorKind::Jump,
        Some(LLVMOpcode::LLVMRet) => TerminatorKind::Return,
        Some(LLVMOpcode::LLVMInvoke) => TerminatorKind::Invoke,
        Some(LLVMOpcode::LLVMUnreachable | LLVMOpcode::LLVMResume) => TerminatorKind::Stop,
        _ => TerminatorKind::Other,
    }
}

/// Returns the blocks that are reachable from `entry`. Successors that cannot reach each other keep their order.
unsafe fn compute_reverse_postorder(entry: LLVMBasicBlockRef) -> Vec<LLVMBasicBlockRef> {
    let (mut order, mut visited) = (Vec::new(), HashSet::from([entry]));
    // SAFETY, for both calls: the successors of valid blocks are valid.
    let mut stack = vec![(entry, unsafe { list_successors(entry) })];
    while let Some((block, remaining)) = stack.last_mut() {
        match remaining.pop() {
            Some(next) if visited.insert(next) => stack.push((next, unsafe { list_successors(next) })),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
