//! The evaluator's results for the values of one lifting attempt.

use std::collections::{BTreeMap, BTreeSet};

use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::{LinearCfg, Literal, PointId};
use crate::lift::scev::predicated::{PredicatedCondition, PredicatedExpr};
use crate::lift::scev::symbols::{SymbolId, SymbolTable};
use crate::llvm::IrValue;
use crate::scop::AffineExpr;

#[derive(Default)]
pub struct ValueTable {
    /// The expression of each evaluated value, at the point that defines it.
    pub exprs: BTreeMap<IrValue, PredicatedExpr>,
    /// The same for each evaluated `i1`. `None` if it is opaque.
    pub conditions: BTreeMap<IrValue, Option<PredicatedCondition>>,
    /// The header PHIs that have an expression.
    pub inductions: BTreeMap<IrValue, PredicatedExpr>,
    /// The keys of `inductions` that LLVM has proved to be add-recurrences. The others are speculative.
    pub add_recurrences: BTreeSet<IrValue>,
    /// The loads before the region that it uses, and whose values are still in memory at its entry.
    pub earlier_loads: BTreeMap<IrValue, SymbolId>,
    /// The invariants by which the program multiplies variant values. Delinearization tries them as row lengths.
    pub multipliers: BTreeSet<AffineExpr>,
}

impl ValueTable {
    /// Adds `factor` to the multipliers, if it is invariant and `multiplicand` is not.
    pub fn record_multiplier(&mut self, symbols: &SymbolTable, multiplicand: &AffineExpr, factor: &AffineExpr) {
        if symbols.is_invariant(factor) && !symbols.is_invariant(multiplicand) {
            self.multipliers.insert(factor.clone());
        }
    }

    /// Returns the conditions in the predicate of `point` that do not depend on data.
    pub fn list_branch_conditions(
        &self,
        context: RegionContext,
        cfg: &LinearCfg,
        point: PointId,
    ) -> Vec<PredicatedCondition> {
        let get_condition = |literal: &Literal| {
            let Literal::Is { value, bits: 1, is_equal } = *literal else { return None };
            let branch = self.conditions.get(&value)?.as_ref()?;
            let is_usable = cfg.encloses(context.find_defining_point(cfg, value)?, point)
                && !context.symbols.get_variance(&branch.condition).depends_on_data
                && !context.symbols.get_variance(&branch.precondition).depends_on_data;
            is_usable.then(|| if is_equal { branch.clone() } else { branch.clone().negate() })
        };
        cfg.points[point].path_condition.predicate.iter().filter_map(get_condition).collect()
    }
}
