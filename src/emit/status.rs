//! The status code that the entry and each version return.

use super::builder::{BasicBlock, IrBuilder, Value};
use crate::kernel::FallbackReason;

/// Returns zero for success, and otherwise the discriminant of `failure` plus one.
pub fn get_status_code(failure: Option<FallbackReason>) -> u32 {
    failure.map_or(0, |failure| failure as u32 + 1)
}

/// The block that returns from a function, and the stack slot from which it loads the status code.
#[derive(Clone, Copy)]
pub struct Exit {
    pub block: BasicBlock,
    pub status_slot: Value,
}

impl Exit {
    /// Terminates the current block by returning with `failure`.
    pub fn emit_failure(self, ir: &IrBuilder, failure: FallbackReason) {
        ir.store(self.status_slot, ir.const_i32(get_status_code(Some(failure))));
        ir.jump(self.block);
    }
}
