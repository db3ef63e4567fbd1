//! The blocks that the model assumes are never executed.

use std::collections::BTreeMap;

use crate::lift::LiftError;
use crate::lift::control::context::RegionContext;
use crate::lift::region::{Region, legality};
use crate::llvm::BlockId;

/// The blocks outside the region, those with an unsupported instruction, and those that lead only to such blocks.
pub struct UnreachableBlocks<'a> {
    region: &'a Region,
    /// For each such block of the region, why it cannot be modelled. `None` if it only leaves the region.
    diagnostics: BTreeMap<BlockId, Option<LiftError>>,
}

impl<'a> UnreachableBlocks<'a> {
    pub fn new(RegionContext { function, region, .. }: RegionContext<'a>) -> Self {
        let mut blocks = Self { region, diagnostics: BTreeMap::new() };
        for &block in region.blocks.iter().rev() {
            let successors = &function.blocks[block].successors;
            if let Some(error) = legality::find_unsupported_instruction(function, block) {
                blocks.diagnostics.insert(block, Some(error));
            } else if successors.iter().all(|&successor| blocks.contains(successor)) {
                let error = successors.iter().find_map(|&successor| blocks.get_diagnostic(successor)).cloned();
                blocks.diagnostics.insert(block, error);
            }
        }
        blocks
    }

    pub fn contains(&self, block: BlockId) -> bool {
        block != self.region.exit_block && (!self.region.contains(block) || self.diagnostics.contains_key(&block))
    }

    /// Returns the error for the unsupported instruction that `block` contains or leads to.
    pub fn get_diagnostic(&self, block: BlockId) -> Option<&LiftError> {
        self.diagnostics.get(&block)?.as_ref()
    }
}
