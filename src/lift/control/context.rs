//! The inputs that all attempts to lift one region share.

use crate::base::Scalar;
use crate::lift::LiftError;
use crate::lift::control::linear_cfg::{IncomingEdge, LinearCfg, PointId};
use crate::lift::region::Region;
use crate::lift::region::cfg_summary::CfgSummary;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolTable};
use crate::llvm::{BlockId, Code, FunctionView, IrValue, ScalarEvolution};
use crate::scop::AffineExpr;

/// A read-only view of a region and its function. Only `symbols` grows, and interning changes no existing symbol.
#[derive(Clone, Copy)]
pub struct RegionContext<'a> {
    pub function: &'a FunctionView,
    pub code: &'a Code,
    pub cfg_summary: &'a CfgSummary,
    /// `None` during the cross-check, in which the evaluator must not use LLVM's results.
    pub scev: Option<&'a ScalarEvolution<'a>>,
    pub region: &'a Region,
    pub symbols: &'a SymbolTable,
}

impl RegionContext<'_> {
    /// Returns an error with `reason`, located at `instruction`.
    pub fn refuse(&self, instruction: IrValue, reason: impl Into<String>) -> LiftError {
        LiftError::new(self.function, instruction, reason)
    }

    /// Returns an error with `reason`, located at the terminator of the block of `point`.
    pub fn refuse_at_point(&self, cfg: &LinearCfg, point: PointId, reason: impl Into<String>) -> LiftError {
        self.refuse(self.code.terminator(cfg.points[point].block), reason)
    }

    /// Returns the number of the region's loops that contain `block`.
    pub fn get_loop_depth(&self, block: BlockId) -> usize {
        self.function.enclosing_loops(block).take_while(|&ir_loop| Some(ir_loop) != self.region.parent_loop).count()
    }

    /// Returns the type of `value`, or its element type if it is a vector.
    pub fn get_scalar_type(&self, value: IrValue) -> Scalar {
        self.code[value].ty.element().unwrap_or(Scalar::INDEX)
    }

    /// Returns the value of `value` if it is an integer constant that fits 64 bits.
    pub fn get_small_constant(&self, value: IrValue) -> Option<i64> {
        i64::try_from(self.code.as_integer(value)?).ok()
    }

    /// Returns true if `value` is an instruction of the region.
    pub fn is_defined_in_region(&self, value: IrValue) -> bool {
        self.region.defines(self.function, value)
    }

    /// Returns true if `value` may be replaced by an expression over its operands.
    pub fn is_transparent(&self, value: IrValue) -> bool {
        self.is_defined_in_region(value) || self.region.can_use_operands_of(self.function, value)
    }

    fn get_defining_block(&self, value: IrValue) -> Option<BlockId> {
        self.code[value].block.filter(|&block| self.region.contains(block))
    }

    /// Returns the point of the region's instruction `value`, if `cfg` already contains its block.
    pub fn find_defining_point(&self, cfg: &LinearCfg, value: IrValue) -> Option<PointId> {
        cfg.point_of_block.get(&self.get_defining_block(value)?).copied()
    }

    /// Returns the operand of `phi` for `edge`. `None` denotes the value of `phi` itself on entry to the region.
    pub fn get_incoming_value(&self, phi: IrValue, edge: &IncomingEdge) -> Option<IrValue> {
        match edge.from {
            Some(from) => Some(self.code.get_incoming_value(phi, from)),
            None => self.region.get_entry_value(self.function, phi),
        }
    }

    /// Returns the operands of the header PHI `phi` for the entry edge and the backedge, if there is one of each.
    pub fn get_start_and_next(&self, phi: IrValue) -> Option<[IrValue; 2]> {
        let ir_loop = self.function.get_loop_with_header(self.code[phi].block?)?;
        let (backedges, entries): (Vec<_>, Vec<_>) =
            self.code.incoming(phi).partition(|&(from, _)| self.function.contains(ir_loop, from));
        let ([(_, start)], [(_, next)]) = (&entries[..], &backedges[..]) else { return None };
        Some([*start, *next])
    }

    /// Returns the symbol for the value that `value` has on entry to the region.
    pub fn get_entry_symbol(&self, value: IrValue) -> SymbolId {
        self.symbols.intern_invariant(SymbolKind::Input(value), self.get_scalar_type(value))
    }

    /// Returns the data symbol of `value`, or `None` if the region does not define `value`.
    pub fn get_data_symbol(&self, value: IrValue) -> Option<AffineExpr> {
        let depth = self.get_loop_depth(self.get_defining_block(value)?);
        Some(self.symbols.intern_data(value, self.get_scalar_type(value), depth))
    }
}
