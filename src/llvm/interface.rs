//! The connection between a scop and the IR from which it was lifted.

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

/// A region runs from the terminator of `entry_block` until control reaches `exit_block` or takes a side exit.
/// The regions of one function share no block, but one region's `exit_block` may be the next one's `entry_block`.
#[derive(Clone, Debug)]
pub struct RegionInterface {
    /// Dominates `blocks`, and is not one of them unless `needs_preheader` is true.
    pub entry_block: LLVMBasicBlockRef,
    /// True if `entry_block` is the header of the first loop, which has no preheader. The actual entry is then a new
    /// block that receives all edges into the header from outside `blocks`. It is created after the preceding regions
    /// are spliced. A live-in that is a PHI of this header stands for its incoming value on those edges.
    pub needs_preheader: bool,
    /// May also have predecessors outside the region.
    pub exit_block: LLVMBasicBlockRef,
    pub blocks: Vec<LLVMBasicBlockRef>,
    /// The values that are available at the end of `entry_block`, indexed by
    /// [`Source::LiveIn`](crate::scop::Source::LiveIn).
    pub live_ins: Vec<LLVMValueRef>,
    /// The scalar values that are used from `exit_block` on, indexed by
    /// [`Source::LiveOut`](crate::scop::Source::LiveOut): every PHI of `exit_block`, which stands for its incoming
    /// value, and each instruction of `blocks` that has a later use.
    pub live_outs: Vec<LLVMValueRef>,
}
