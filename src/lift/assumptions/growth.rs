//! Which parameters increase a region's trip counts, and in which direction.

use std::collections::BTreeSet;

use crate::lift::control::linear_region::LinearRegion;
use crate::lift::scev::symbols::{SymbolId, SymbolTable};
use crate::scop::{AffineExpr, Atom, Condition};

pub struct GrowthDirections<'a> {
    symbols: &'a SymbolTable,
    /// Each symbol with the sign of a change that increases a trip count or the length of a fill or a copy.
    directions: BTreeSet<(SymbolId, i64)>,
}

impl<'a> GrowthDirections<'a> {
    pub fn new(linear: &LinearRegion<'a>) -> Self {
        let counts = linear.cfg.loops.values().filter_map(|linear_loop| linear_loop.backedge_taken_count.as_ref());
        let lengths = linear.accesses.iter().filter_map(|access| access.length.as_ref());
        Self::from_counts(linear.symbols, counts.chain(lengths))
    }

    pub fn from_counts<'c>(symbols: &'a SymbolTable, counts: impl IntoIterator<Item = &'c AffineExpr>) -> Self {
        Self { symbols, directions: counts.into_iter().flat_map(|count| list_directions(symbols, count, 1)).collect() }
    }

    /// Returns the symbols on which a count depends.
    pub fn list_symbols(&self) -> BTreeSet<SymbolId> {
        self.directions.iter().map(|&(symbol, _)| symbol).collect()
    }

    /// Returns true if the inequality `comparison` holds once the counts are large enough.
    pub fn holds_when_large(&self, comparison: &Condition) -> bool {
        self.follows_growth(comparison, 1)
    }

    /// Returns true if the inequality `comparison` holds only while the counts are small.
    pub fn holds_only_when_small(&self, comparison: &Condition) -> bool {
        self.follows_growth(comparison, -1) && !self.holds_when_large(comparison)
    }

    fn follows_growth(&self, comparison: &Condition, sign: i64) -> bool {
        let Condition::AtLeastZero(expr) = comparison else { return false };
        list_directions(self.symbols, expr, sign).iter().all(|direction| self.directions.contains(direction))
    }
}

/// Returns each symbol of `expr` with the sign of a change that increases `sign * expr`.
fn list_directions(symbols: &SymbolTable, expr: &AffineExpr, sign: i64) -> Vec<(SymbolId, i64)> {
    let list_for_term = |(atom, coefficient): (&Atom, i64)| {
        let sign = sign * coefficient.signum();
        match atom {
            Atom::Iterator(_) => Vec::new(),
            Atom::Parameter(_) => {
                let factors = symbols.factor_symbols(&AffineExpr::from(atom.clone()));
                factors.into_iter().map(|symbol| (symbol, sign)).collect()
            }
            Atom::Floor(dividend, _) => list_directions(symbols, dividend, sign),
            Atom::Min(left, right) | Atom::Max(left, right) | Atom::Select(_, left, right) => {
                [list_directions(symbols, left, sign), list_directions(symbols, right, sign)].concat()
            }
        }
    };
    expr.terms().flat_map(list_for_term).collect()
}
