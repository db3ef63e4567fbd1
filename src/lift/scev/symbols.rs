//! Polynomials over iterators and symbols. Each is an [`AffineExpr`] whose parameters are symbols, and a product
//! is a symbol too. Equal definitions share one symbol.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use num_integer::gcd;

use crate::base::{Op, PrimaryMap, Scalar};
use crate::llvm::IrValue;
use crate::scop::{AffineExpr, Atom, COEFFICIENT_LIMIT, Condition, InvariantId, PARAMETER_LIMIT};

/// Until the model is complete, parameters are numbered as symbols.
pub type SymbolId = InvariantId;

/// Constants stay below this, so that no sum of two overflows.
pub const MAX_MAGNITUDE: i64 = 1 << 61;
/// An integer constant with a greater magnitude is a symbol.
pub const MAX_LITERAL: u64 = MAX_MAGNITUDE as u64 / 4 - 1;
/// A division by a greater constant is opaque.
pub const MAX_DIVISOR: i64 = (1 << 40) - 1;
const MAX_TERMS: usize = 24;
const MAX_FACTORS: usize = 6;
const MAX_ATOMS: usize = 96;

/// The definition of a symbol. The symbol of an integer or a pointer denotes its signed value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    /// A value from before the region.
    Input(IrValue),
    /// The content of this address on entry to the region.
    Loaded(AffineExpr),
    Constant(u128),
    /// An operation on invariants. Each operand is truncated to its type.
    Apply(Op, Vec<(Scalar, AffineExpr)>),
    /// An invariant expression that isl sees as one parameter, such as a quotient or a flag.
    Named(AffineExpr),
    /// Two or more factors, sorted.
    Product(Vec<Atom>),
    /// An opaque value that the region computes.
    Data(IrValue),
    /// A loop depth and pointers: iteration `i` of that loop uses pointer `i % len`.
    Rotating(usize, Vec<AffineExpr>),
}

pub struct SymbolInfo {
    pub kind: SymbolKind,
    pub ty: Scalar,
    pub variance: LoopVariance,
}

/// The loops and the data on which an expression depends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopVariance {
    /// Bit `depth` is set if it varies in the loop at that depth.
    loops: u32,
    pub depends_on_data: bool,
    /// The expression contains a symbol that is not invariant.
    is_opaque: bool,
}

impl LoopVariance {
    pub fn is_invariant(self) -> bool {
        self == Self::default()
    }

    /// Returns true if isl can represent the expression.
    pub fn is_affine(self) -> bool {
        !self.is_opaque
    }

    pub fn varies_from(self, depth: usize) -> bool {
        self.loops >> depth != 0
    }

    pub fn varies_at(self, depth: usize) -> bool {
        self.loops >> depth & 1 != 0
    }

    fn union(self, other: Self) -> Self {
        Self {
            loops: self.loops | other.loops,
            depends_on_data: self.depends_on_data || other.depends_on_data,
            is_opaque: self.is_opaque || other.is_opaque,
        }
    }
}

/// An [`AffineExpr`], a [`Condition`], or a structure that contains them.
pub trait SymbolicExpr {
    fn visit_leaves(&self, visitor: &mut dyn FnMut(&Atom));

    /// Returns the symbols that occur directly, without those in their definitions.
    fn symbols(&self) -> BTreeSet<SymbolId> {
        let mut symbols = BTreeSet::new();
        self.visit_leaves(&mut |atom| {
            if let Atom::Parameter(symbol) = atom {
                symbols.insert(*symbol);
            }
        });
        symbols
    }

    fn size(&self) -> usize {
        let mut count = 0;
        self.visit_leaves(&mut |_| count += 1);
        count
    }
}

impl SymbolicExpr for AffineExpr {
    fn visit_leaves(&self, visitor: &mut dyn FnMut(&Atom)) {
        self.visit_atoms(visitor);
    }
}

impl SymbolicExpr for Condition {
    fn visit_leaves(&self, visitor: &mut dyn FnMut(&Atom)) {
        self.visit_atoms(visitor);
    }
}

pub struct SymbolTable {
    /// The type of the target's addresses.
    pub pointer: Scalar,
    entries: RefCell<PrimaryMap<SymbolId, Rc<SymbolInfo>>>,
    ids: RefCell<HashMap<(SymbolKind, Scalar), SymbolId>>,
}

impl SymbolTable {
    pub fn new(pointer: Scalar) -> Self {
        Self { pointer, entries: RefCell::default(), ids: RefCell::default() }
    }

    pub fn get(&self, symbol: SymbolId) -> Rc<SymbolInfo> {
        self.entries.borrow()[symbol].clone()
    }

    fn intern(&self, kind: SymbolKind, ty: Scalar, variance: LoopVariance) -> SymbolId {
        let add = || self.entries.borrow_mut().push(Rc::new(SymbolInfo { kind: kind.clone(), ty, variance }));
        *self.ids.borrow_mut().entry((kind.clone(), ty)).or_insert_with(add)
    }

    /// Returns the symbol with this definition, if one has been created.
    pub fn find(&self, kind: SymbolKind, ty: Scalar) -> Option<SymbolId> {
        self.ids.borrow().get(&(kind, ty)).copied()
    }

    pub fn intern_invariant(&self, kind: SymbolKind, ty: Scalar) -> SymbolId {
        self.intern(kind, ty, LoopVariance::default())
    }

    /// Returns the symbol for the opaque `value`, which `depth` loops of the region contain.
    pub fn intern_data(&self, value: IrValue, ty: Scalar, depth: usize) -> AffineExpr {
        let variance = LoopVariance { loops: (1 << depth) - 1, depends_on_data: true, is_opaque: true };
        AffineExpr::parameter(self.intern(SymbolKind::Data(value), ty, variance))
    }

    pub fn intern_rotating(&self, depth: usize, pointers: Vec<AffineExpr>) -> AffineExpr {
        let variance = LoopVariance { loops: 1 << depth, depends_on_data: false, is_opaque: true };
        AffineExpr::parameter(self.intern(SymbolKind::Rotating(depth, pointers), self.pointer, variance))
    }

    pub fn intern_named(&self, expr: AffineExpr) -> AffineExpr {
        AffineExpr::parameter(self.intern_invariant(SymbolKind::Named(expr), Scalar::INDEX))
    }

    /// Returns a 64-bit parameter for the live-in with number `value`.
    #[cfg(test)]
    pub fn intern_test_input(&self, value: u32) -> AffineExpr {
        AffineExpr::parameter(self.intern_invariant(SymbolKind::Input(IrValue(value)), Scalar::INDEX))
    }

    pub fn get_variance(&self, expr: &impl SymbolicExpr) -> LoopVariance {
        let mut variance = LoopVariance::default();
        expr.visit_leaves(&mut |atom| {
            variance = variance.union(match atom {
                Atom::Parameter(symbol) => self.entries.borrow()[*symbol].variance,
                Atom::Iterator(depth) => LoopVariance { loops: 1 << depth, ..LoopVariance::default() },
                _ => LoopVariance::default(),
            });
        });
        variance
    }

    pub fn is_invariant(&self, expr: &impl SymbolicExpr) -> bool {
        self.get_variance(expr).is_invariant()
    }

    pub fn is_affine(&self, expr: &impl SymbolicExpr) -> bool {
        self.get_variance(expr).is_affine()
    }

    /// Returns true if `expr` may be an operand of a division, a minimum or a select.
    pub fn is_small_affine(&self, expr: &AffineExpr) -> bool {
        self.is_affine(expr) && is_within_limits(expr)
    }

    /// Returns the address of `symbol` if it is an invariant load.
    pub fn get_load_address(&self, symbol: SymbolId) -> Option<AffineExpr> {
        if let SymbolKind::Loaded(address) = &self.get(symbol).kind { Some(address.clone()) } else { None }
    }

    pub fn is_pointer(&self, atom: &Atom) -> bool {
        matches!(atom, Atom::Parameter(symbol) if self.get(*symbol).ty.is_pointer())
    }

    /// Returns the base pointer of `address`, and the offset from it.
    pub fn split_base(&self, address: &AffineExpr) -> Option<(SymbolId, AffineExpr)> {
        address.terms().find_map(|(atom, coefficient)| match atom {
            Atom::Parameter(base) if coefficient == 1 && self.is_pointer(atom) => {
                Some((*base, address.clone() - AffineExpr::parameter(*base)))
            }
            _ => None,
        })
    }

    /// Returns the symbols of `expr`, with the factors of each product in place of the product.
    pub fn factor_symbols(&self, expr: &impl SymbolicExpr) -> BTreeSet<SymbolId> {
        let factors = expr.symbols().into_iter().flat_map(|symbol| self.factors(&Atom::Parameter(symbol)));
        factors.flat_map(|factor| AffineExpr::from(factor).symbols()).collect()
    }

    /// Returns the opaque values of the region on which `expr` depends.
    pub fn list_data_values(&self, expr: &impl SymbolicExpr) -> Vec<IrValue> {
        let value = |symbol| if let SymbolKind::Data(value) = self.get(symbol).kind { Some(value) } else { None };
        self.factor_symbols(expr).into_iter().filter_map(value).collect()
    }

    pub fn factors(&self, atom: &Atom) -> Vec<Atom> {
        match atom {
            Atom::Parameter(symbol) if let SymbolKind::Product(factors) = &self.get(*symbol).kind => factors.clone(),
            _ => vec![atom.clone()],
        }
    }

    /// Returns the factors and the coefficient of each term of `expr`. The constant comes last, with no factor.
    pub fn monomials(&self, expr: &AffineExpr) -> Vec<(Vec<Atom>, i64)> {
        let constant = (expr.constant() != 0).then(|| (Vec::new(), expr.constant()));
        expr.terms().map(|(atom, coefficient)| (self.factors(atom), coefficient)).chain(constant).collect()
    }

    pub fn monomial(&self, mut factors: Vec<Atom>) -> AffineExpr {
        factors.sort();
        match factors.len() {
            0 => 1.into(),
            1 => factors.remove(0).into(),
            _ => {
                let mapped = factors.iter().map(|factor| self.get_variance(&AffineExpr::from(factor.clone())));
                let mut variance = mapped.fold(LoopVariance::default(), LoopVariance::union);
                variance.is_opaque = !variance.is_invariant();
                AffineExpr::parameter(self.intern(SymbolKind::Product(factors), Scalar::INDEX, variance))
            }
        }
    }

    /// Returns the expanded product. Like the substitutions below, it returns `None` if the result is too large.
    pub fn multiply(&self, left: &AffineExpr, right: &AffineExpr) -> Option<AffineExpr> {
        if let Some(factor) = left.as_constant() {
            return scale(right, factor);
        }
        if let Some(factor) = right.as_constant() {
            return scale(left, factor);
        }
        let mut product = AffineExpr::default();
        for ((first, coefficient), (second, other_coefficient)) in
            itertools::iproduct!(self.monomials(left), self.monomials(right))
        {
            let factors = Some([first, second].concat()).filter(|factors| factors.len() <= MAX_FACTORS)?;
            product = add(&product, &scale(&self.monomial(factors), coefficient.checked_mul(other_coefficient)?)?)?;
        }
        Some(product)
    }

    /// Replaces each iterator and symbol of `expr` for which `replace_leaf` returns an expression, also in products.
    pub fn replace(&self, expr: &AffineExpr, replace_leaf: &dyn Fn(&Atom) -> Option<AffineExpr>) -> Option<AffineExpr> {
        expr.terms().try_fold(expr.constant().into(), |sum, (atom, coefficient)| {
            add(&sum, &scale(&self.replace_atom(atom, replace_leaf)?, coefficient)?)
        })
    }

    fn replace_atom(&self, atom: &Atom, replace_leaf: &dyn Fn(&Atom) -> Option<AffineExpr>) -> Option<AffineExpr> {
        let inner = |expr| self.replace(expr, replace_leaf);
        Some(match atom {
            Atom::Parameter(symbol) if let SymbolKind::Product(factors) = &self.get(*symbol).kind => {
                let multiply = |product, factor| self.multiply(&product, &self.replace_atom(factor, replace_leaf)?);
                factors.iter().try_fold(1.into(), multiply)?
            }
            Atom::Iterator(_) | Atom::Parameter(_) => replace_leaf(atom).unwrap_or_else(|| atom.clone().into()),
            Atom::Floor(dividend, divisor) => inner(dividend)?.floor(*divisor),
            Atom::Min(left, right) => inner(left)?.min_with(inner(right)?),
            Atom::Max(left, right) => inner(left)?.max_with(inner(right)?),
            Atom::Select(condition, left, right) => AffineExpr::select(
                map_exprs(condition, &|expr| self.replace(expr, replace_leaf))?,
                inner(left)?,
                inner(right)?,
            ),
        })
    }

    /// Returns the value of `expr` in `iteration` of the loop at `depth`. Data symbols are not replaced.
    pub fn substitute_iterator(&self, expr: &AffineExpr, depth: usize, iteration: &AffineExpr) -> Option<AffineExpr> {
        self.replace(expr, &|atom| match atom {
            Atom::Iterator(loop_depth) if *loop_depth == depth => Some(iteration.clone()),
            Atom::Parameter(symbol) => match &self.get(*symbol).kind {
                SymbolKind::Rotating(loop_depth, pointers) if *loop_depth == depth => {
                    Some(select_rotation_phase(pointers, iteration))
                }
                _ => None,
            },
            _ => None,
        })
    }

    pub fn substitute_in_condition(
        &self,
        condition: &Condition,
        depth: usize,
        iteration: &AffineExpr,
    ) -> Option<Condition> {
        map_exprs(condition, &|expr| self.substitute_iterator(expr, depth, iteration))
    }

    /// Returns `condition` with the outermost `loop_count` iterators set to zero.
    pub fn evaluate_at_first_iteration(&self, condition: &Condition, loop_count: usize) -> Option<Condition> {
        (0..loop_count)
            .try_fold(condition.clone(), |condition, depth| self.substitute_in_condition(&condition, depth, &0.into()))
    }

    /// Returns the difference of `expr` between consecutive iterations of the loop at `depth`, if that is fixed.
    pub fn get_step(&self, expr: &AffineExpr, depth: usize) -> Option<AffineExpr> {
        let step = subtract(&self.substitute_iterator(expr, depth, &(AffineExpr::iterator(depth) + 1))?, expr)?;
        let is_opaque_variant = |symbol| {
            !matches!(self.get(symbol).kind, SymbolKind::Product(_)) && self.get(symbol).variance.varies_at(depth)
        };
        (!self.get_variance(&step).varies_at(depth) && !self.factor_symbols(expr).into_iter().any(is_opaque_variant))
            .then_some(step)
    }
}

/// Returns `pointers[iteration % pointers.len()]` as nested selects.
pub fn select_rotation_phase(pointers: &[AffineExpr], iteration: &AffineExpr) -> AffineExpr {
    let phase = iteration.clone().modulo(pointers.len() as i64);
    let choose = |otherwise, (index, value): (usize, &AffineExpr)| {
        AffineExpr::select(phase.clone().equals(index as i64), value.clone(), otherwise)
    };
    pointers.iter().enumerate().skip(1).fold(pointers[0].clone(), choose)
}

/// Applies `transform` to the expression of each comparison in `condition`.
pub fn map_exprs(condition: &Condition, transform: &dyn Fn(&AffineExpr) -> Option<AffineExpr>) -> Option<Condition> {
    let mapped = |parts: &[Condition]| parts.iter().map(|part| map_exprs(part, transform)).collect::<Option<Vec<_>>>();
    Some(match condition {
        Condition::AtLeastZero(expr) => is_non_negative(transform(expr)?),
        Condition::Zero(expr) => is_zero(transform(expr)?),
        Condition::All(parts) => Condition::all(mapped(parts)?),
        Condition::Any(parts) => Condition::any(mapped(parts)?),
    })
}

/// Applies `transform` to each comparison in `condition`.
pub fn map_comparisons(condition: &Condition, transform: &mut dyn FnMut(&Condition) -> Condition) -> Condition {
    match condition {
        Condition::All(parts) => Condition::all(parts.iter().map(|part| map_comparisons(part, transform))),
        Condition::Any(parts) => Condition::any(parts.iter().map(|part| map_comparisons(part, transform))),
        _ => transform(condition),
    }
}

/// Returns the greatest common divisor of the coefficients of `expr`, or zero for a constant.
pub fn coefficient_gcd(expr: &AffineExpr) -> i64 {
    expr.terms().fold(0, |divisor, (_, coefficient)| gcd(divisor, coefficient))
}

/// Returns `expr >= 0` in lowest terms, so that equivalent comparisons are equal.
pub fn is_non_negative(expr: AffineExpr) -> Condition {
    let divisor = coefficient_gcd(&expr).max(1);
    expr.floor(divisor).at_least(0)
}

/// Returns `expr == 0` in lowest terms, with a positive first coefficient.
pub fn is_zero(expr: AffineExpr) -> Condition {
    let divisor = coefficient_gcd(&expr).max(1);
    if expr.constant() % divisor != 0 {
        return Condition::FALSE;
    }
    let sign = expr.terms().next().map_or(1, |(_, coefficient)| coefficient.signum());
    (expr.floor(divisor) * sign).equals(0)
}

fn get_magnitude(expr: &AffineExpr) -> i64 {
    expr.terms().map(|(_, coefficient)| coefficient.abs()).fold(expr.constant().abs(), i64::max)
}

fn check_size(expr: AffineExpr) -> Option<AffineExpr> {
    (get_magnitude(&expr) < MAX_MAGNITUDE && expr.terms().count() <= MAX_TERMS && expr.size() <= MAX_ATOMS)
        .then_some(expr)
}

pub fn add(left: &AffineExpr, right: &AffineExpr) -> Option<AffineExpr> {
    check_size(left.clone() + right.clone())
}

pub fn subtract(left: &AffineExpr, right: &AffineExpr) -> Option<AffineExpr> {
    check_size(left.clone() - right.clone())
}

pub fn scale(expr: &AffineExpr, factor: i64) -> Option<AffineExpr> {
    get_magnitude(expr).checked_mul(factor.checked_abs()?).filter(|&product| product < MAX_MAGNITUDE)?;
    Some(expr.clone() * factor)
}

/// Returns true if the coefficients and constants of `expr` are small enough for a domain or a subscript.
pub fn is_within_limits(expr: &AffineExpr) -> bool {
    expr.constant().abs() <= PARAMETER_LIMIT
        && expr.terms().all(|(atom, coefficient)| {
            coefficient.abs() <= COEFFICIENT_LIMIT
                && match atom {
                    Atom::Iterator(_) | Atom::Parameter(_) => true,
                    Atom::Floor(dividend, _) => is_within_limits(dividend),
                    Atom::Min(left, right) | Atom::Max(left, right) => {
                        is_within_limits(left) && is_within_limits(right)
                    }
                    Atom::Select(condition, left, right) => {
                        is_condition_within_limits(condition) && is_within_limits(left) && is_within_limits(right)
                    }
                }
        })
}

pub fn is_condition_within_limits(condition: &Condition) -> bool {
    match condition {
        Condition::AtLeastZero(expr) | Condition::Zero(expr) => is_within_limits(expr),
        Condition::All(parts) | Condition::Any(parts) => parts.iter().all(is_condition_within_limits),
    }
}

/// Returns the symbol, if `expr` is exactly one symbol.
pub fn as_symbol(expr: &AffineExpr) -> Option<SymbolId> {
    match expr.terms().collect::<Vec<_>>()[..] {
        [(Atom::Parameter(symbol), 1)] if expr.constant() == 0 => Some(*symbol),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_expand_and_iterators_within_them_are_replaced() {
        let symbols = SymbolTable::new(Scalar::POINTER);
        let n = symbols.intern_test_input(0);
        let i = AffineExpr::iterator(0);
        let row = symbols.multiply(&(i.clone() - 1), &(n.clone() + 1)).unwrap();
        assert_eq!(symbols.substitute_iterator(&row, 0, &3.into()), Some(n.clone() * 2 + 2));
        assert_eq!(symbols.get_step(&row, 0), Some(n + 1));
        assert_eq!(symbols.get_step(&symbols.multiply(&i, &i).unwrap(), 0), None);
        assert!(!symbols.is_affine(&row));
    }

    #[test]
    fn arithmetic_that_would_overflow_has_no_result() {
        let large = AffineExpr::iterator(0) * (1 << 40);
        assert_eq!(scale(&large, 1 << 30), None);
        assert_eq!(SymbolTable::new(Scalar::POINTER).substitute_iterator(&large, 0, &(1 << 30).into()), None);
    }
}
