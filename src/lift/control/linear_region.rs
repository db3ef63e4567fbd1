//! The result of linearization, which the memory model, the statements and the run-time checks read.

use std::ops::Deref;

use crate::lift::LiftError;
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::{LinearCfg, PointId};
use crate::lift::region::legality::{Errno, get_errno_effect};
use crate::lift::scev::value_table::ValueTable;
use crate::llvm::{BlockId, IrValue, ValueKind};
use crate::scop::AffineExpr;

/// The address operand of a load, a store, a fill or a copy.
#[derive(Clone)]
pub struct MemoryAccess {
    pub instruction: IrValue,
    pub operand: usize,
    pub point: PointId,
    pub address: AffineExpr,
    /// The length in bytes of a fill or a copy.
    pub length: Option<AffineExpr>,
    pub is_write: bool,
}

/// A region with its linear CFG and its evaluated values. It dereferences to its [`RegionContext`].
pub struct LinearRegion<'a> {
    pub context: RegionContext<'a>,
    pub cfg: LinearCfg,
    pub values: ValueTable,
    /// In program order.
    pub accesses: Vec<MemoryAccess>,
    /// The targets of branches outside all loops that are taken only for sizes that the assumptions exclude.
    pub bypassed_blocks: Vec<BlockId>,
}

impl<'a> Deref for LinearRegion<'a> {
    type Target = RegionContext<'a>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

impl LinearRegion<'_> {
    /// Returns an error with `reason`, located at the terminator of the block of `point`.
    pub fn refuse_at(&self, point: PointId, reason: impl Into<String>) -> LiftError {
        self.refuse_at_point(&self.cfg, point, reason)
    }

    /// Returns the point of `value`, or `None` if it is a live-in or its block is assumed unreachable.
    pub fn get_defining_point(&self, value: IrValue) -> Option<PointId> {
        self.find_defining_point(&self.cfg, value)
    }

    /// Returns each reachable call that may set `errno`, with the value that it may store.
    pub fn list_errno_calls(&self) -> impl Iterator<Item = (IrValue, Errno)> {
        let instructions = self.cfg.point_of_block.keys().flat_map(|&block| self.code.instructions(block));
        instructions.filter_map(|&value| {
            let ValueKind::Call(call) = &self.code[value].kind else { return None };
            Some((value, get_errno_effect(call)?))
        })
    }
}
