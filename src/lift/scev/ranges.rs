//! The ranges of live-ins at the region's entry. No other fact may remove a run-time check.
//!
//! A branch, an `llvm.assume`, a flag or a `!range` within the region holds only where the original executes it, and
//! the guard runs before all of them. So a load that the guard repeats or hoists has no range.

use std::collections::BTreeSet;

use crate::lift::assumptions::state::Assumptions;
use crate::lift::control::context::RegionContext;
use crate::lift::scev::facts::KnownFacts;
use crate::lift::scev::symbols::{SymbolId, SymbolKind};
use crate::llvm::IrValue;
use crate::scop::Condition;

/// Asks LLVM for the range of each symbol when a condition first names it.
pub struct EntryRanges<'a> {
    context: RegionContext<'a>,
    assumptions: &'a Assumptions<'a>,
    /// Contains only LLVM's ranges, and no assumption of the model.
    facts: KnownFacts<'a>,
    queried: BTreeSet<SymbolId>,
}

impl<'a> EntryRanges<'a> {
    pub fn new(context: RegionContext<'a>, assumptions: &'a Assumptions<'a>) -> Self {
        Self { context, assumptions, facts: KnownFacts::new(context.symbols), queried: BTreeSet::new() }
    }

    /// Returns true if `condition`, over invariant symbols, holds whenever control reaches the region.
    pub fn proves(&mut self, condition: &Condition) -> bool {
        for symbol in self.context.symbols.factor_symbols(condition) {
            if self.queried.insert(symbol)
                && let Some([min, max]) = self.find_live_in(symbol).and_then(|value| self.query_range(value))
            {
                self.facts.restrict(symbol, (min.into(), max.into()));
            }
        }
        self.facts.simplify(condition).is_true()
    }

    /// Returns the value from before the region that the guard reads for `symbol`.
    fn find_live_in(&self, symbol: SymbolId) -> Option<IrValue> {
        let Self { context, assumptions, .. } = self;
        let value = match context.symbols.get(symbol).kind {
            SymbolKind::Input(value) => value,
            SymbolKind::Loaded(_) if assumptions.hoists.iter().all(|hoist| hoist.symbol != symbol) => {
                *assumptions.refinements.available_loads.get(&symbol)?
            }
            _ => return None,
        };
        (!context.is_defined_in_region(value)).then_some(value)
    }

    fn query_range(&self, value: IrValue) -> Option<[i64; 2]> {
        let (scev, function, region) = (self.context.scev?, self.context.function, self.context.region);
        let first_loop = region.list_outermost_loops(function).next()?;
        let header = function.loops[first_loop].header;
        let block = region.entry_block.or(function.blocks[header].dominator)?;
        let guarded = scev.get_range(value, block, Some(first_loop))?;
        if region.entry_block.is_none_or(|entry_block| function.blocks[entry_block].successors == [header]) {
            return Some(guarded);
        }
        // Some guards of `first_loop` lie within the region. A bound counts only if it follows without them.
        let unguarded = scev.get_range(value, block, None)?;
        Some([0, 1].map(|end| {
            let is_valid = guarded[end] == unguarded[end] || scev.is_bounded(value, block, guarded[end], end == 1);
            if is_valid { guarded[end] } else { unguarded[end] }
        }))
    }
}
