//! Quasi-affine expressions and conditions over loop iterators and parameters, as plain data. They denote mathematical
//! integers; the guard keeps the parameters small enough for the values to fit 64 bits.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Mul, Neg, Not, Sub};

use super::InvariantId;

/// A constant plus a linear combination of atoms. No coefficient is zero, so equal expressions compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AffineExpr {
    terms: BTreeMap<Atom, i64>,
    constant: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// The iterator of the enclosing loop at this depth; the outermost is 0.
    Iterator(usize),
    /// An invariant of type `i64`, read as signed.
    Parameter(InvariantId),
    /// Floor division by a constant greater than 1.
    Floor(Box<AffineExpr>, i64),
    Min(Box<AffineExpr>, Box<AffineExpr>),
    Max(Box<AffineExpr>, Box<AffineExpr>),
    Select(Box<Condition>, Box<AffineExpr>, Box<AffineExpr>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    AtLeastZero(AffineExpr),
    Zero(AffineExpr),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl AffineExpr {
    pub fn iterator(depth: usize) -> Self {
        Atom::Iterator(depth).into()
    }

    pub fn parameter(invariant: InvariantId) -> Self {
        Atom::Parameter(invariant).into()
    }

    pub fn constant(&self) -> i64 {
        self.constant
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Atom, i64)> + Clone {
        self.terms.iter().map(|(atom, &coefficient)| (atom, coefficient))
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Returns the coefficient of the iterator at `depth`, ignoring its uses inside other atoms.
    pub fn coefficient(&self, depth: usize) -> i64 {
        self.terms.get(&Atom::Iterator(depth)).copied().unwrap_or(0)
    }

    /// Returns true if every atom is an iterator or a parameter.
    pub fn is_affine(&self) -> bool {
        self.terms.keys().all(|atom| matches!(atom, Atom::Iterator(_) | Atom::Parameter(_)))
    }

    /// Returns the change for one step of the iterator at `depth`, or `None` if that is not constant.
    pub fn slope(&self, depth: usize) -> Option<i64> {
        let rest = self.clone() - Self::iterator(depth) * self.coefficient(depth);
        (!rest.uses_iterator(depth)).then(|| self.coefficient(depth))
    }

    pub fn uses_iterator(&self, depth: usize) -> bool {
        let mut found = false;
        self.visit_atoms(&mut |atom| found |= *atom == Atom::Iterator(depth));
        found
    }

    /// Calls `visitor` on each iterator and parameter, including those inside other atoms.
    pub fn visit_atoms(&self, visitor: &mut dyn FnMut(&Atom)) {
        for atom in self.terms.keys() {
            match atom {
                Atom::Iterator(_) | Atom::Parameter(_) => visitor(atom),
                Atom::Floor(dividend, _) => dividend.visit_atoms(visitor),
                Atom::Min(left, right) | Atom::Max(left, right) => {
                    left.visit_atoms(visitor);
                    right.visit_atoms(visitor);
                }
                Atom::Select(condition, left, right) => {
                    condition.visit_atoms(visitor);
                    left.visit_atoms(visitor);
                    right.visit_atoms(visitor);
                }
            }
        }
    }

    /// Replaces each iterator and parameter by the result of `map_atom`, and folds constants.
    pub fn rewrite(&self, map_atom: &dyn Fn(&Atom) -> AffineExpr) -> Self {
        self.terms().fold(Self::from(self.constant), |sum, (atom, coefficient)| {
            let term = match atom {
                Atom::Iterator(_) | Atom::Parameter(_) => map_atom(atom),
                Atom::Floor(dividend, divisor) => dividend.rewrite(map_atom).floor(*divisor),
                Atom::Min(left, right) => left.rewrite(map_atom).min_with(right.rewrite(map_atom)),
                Atom::Max(left, right) => left.rewrite(map_atom).max_with(right.rewrite(map_atom)),
                Atom::Select(condition, left, right) => {
                    Self::select(condition.rewrite(map_atom), left.rewrite(map_atom), right.rewrite(map_atom))
                }
            };
            sum + term * coefficient
        })
    }

    /// Replaces the iterator at each depth `d` by `iterators[d]`.
    pub fn substitute(&self, iterators: &[AffineExpr]) -> Self {
        self.rewrite(&substitute_iterators(iterators))
    }

    /// Replaces the iterator at `depth` by `value`.
    pub fn with_iterator(&self, depth: usize, value: &AffineExpr) -> Self {
        self.rewrite(&replace_iterator(depth, value))
    }

    /// Adds `distance` to the depth of each iterator whose depth is at least `first`.
    pub fn shift_iterators(&self, first: usize, distance: usize) -> Self {
        self.rewrite(&shift_iterators(first, distance))
    }

    /// Returns the depth of the innermost iterator plus 1, or 0 if there is no iterator.
    pub fn depth(&self) -> usize {
        let mut loop_count = 0;
        self.visit_atoms(&mut |atom| {
            if let Atom::Iterator(depth) = atom {
                loop_count = loop_count.max(depth + 1);
            }
        });
        loop_count
    }

    /// Divides by `divisor`, which must be positive, and rounds down.
    pub fn floor(self, divisor: i64) -> Self {
        let (divisible, remainder): (BTreeMap<_, _>, BTreeMap<_, _>) =
            self.terms.into_iter().partition(|(_, coefficient)| coefficient % divisor == 0);
        let terms = divisible.into_iter().map(|(atom, coefficient)| (atom, coefficient / divisor)).collect();
        if remainder.is_empty() {
            return Self { terms, constant: self.constant.div_euclid(divisor) };
        }
        let dividend = Self { terms: remainder, constant: self.constant };
        Self { terms, constant: 0 } + Self::from(Atom::Floor(Box::new(dividend), divisor))
    }

    pub fn ceiling(self, divisor: i64) -> Self {
        (self + (divisor - 1)).floor(divisor)
    }

    /// Returns the remainder of [`Self::floor`], which is never negative.
    pub fn modulo(self, divisor: i64) -> Self {
        self.clone() - self.floor(divisor) * divisor
    }

    pub fn min_with(self, other: Self) -> Self {
        match (self.clone() - other.clone()).as_constant() {
            Some(difference) => other + difference.min(0),
            None => Atom::Min(Box::new(self), Box::new(other)).into(),
        }
    }

    pub fn max_with(self, other: Self) -> Self {
        match (self.clone() - other.clone()).as_constant() {
            Some(difference) => other + difference.max(0),
            None => Atom::Max(Box::new(self), Box::new(other)).into(),
        }
    }

    pub fn select(condition: Condition, if_true: Self, if_false: Self) -> Self {
        match condition.as_constant() {
            Some(true) => if_true,
            Some(false) => if_false,
            None if if_true == if_false => if_true,
            None => Atom::Select(Box::new(condition), Box::new(if_true), Box::new(if_false)).into(),
        }
    }

    pub fn at_least(self, other: impl Into<Self>) -> Condition {
        let difference = self - other.into();
        difference.as_constant().map_or(Condition::AtLeastZero(difference), |difference| (difference >= 0).into())
    }

    pub fn at_most(self, other: impl Into<Self>) -> Condition {
        other.into().at_least(self)
    }

    pub fn equals(self, other: impl Into<Self>) -> Condition {
        let difference = self - other.into();
        difference.as_constant().map_or(Condition::Zero(difference), |difference| (difference == 0).into())
    }
}

/// Returns the parameters among the atoms that `visit` passes to its visitor.
pub fn collect_parameters(visit: impl FnOnce(&mut dyn FnMut(&Atom))) -> BTreeSet<InvariantId> {
    let mut parameters = BTreeSet::new();
    visit(&mut |atom| {
        if let Atom::Parameter(parameter) = atom {
            parameters.insert(*parameter);
        }
    });
    parameters
}

fn substitute_iterators(iterators: &[AffineExpr]) -> impl Fn(&Atom) -> AffineExpr {
    |atom| match atom {
        Atom::Iterator(depth) => iterators[*depth].clone(),
        _ => atom.clone().into(),
    }
}

fn shift_iterators(first: usize, distance: usize) -> impl Fn(&Atom) -> AffineExpr {
    move |atom| match atom {
        Atom::Iterator(depth) if *depth >= first => AffineExpr::iterator(depth + distance),
        _ => atom.clone().into(),
    }
}

pub(super) fn replace_iterator(depth: usize, value: &AffineExpr) -> impl Fn(&Atom) -> AffineExpr {
    move |atom| if *atom == Atom::Iterator(depth) { value.clone() } else { atom.clone().into() }
}

impl From<i64> for AffineExpr {
    fn from(constant: i64) -> Self {
        Self { terms: BTreeMap::new(), constant }
    }
}

impl From<Atom> for AffineExpr {
    fn from(atom: Atom) -> Self {
        Self { terms: BTreeMap::from([(atom, 1)]), constant: 0 }
    }
}

impl<Other: Into<AffineExpr>> Add<Other> for AffineExpr {
    type Output = Self;
    fn add(mut self, other: Other) -> Self {
        let other: Self = other.into();
        self.constant = self.constant.strict_add(other.constant);
        for (atom, coefficient) in other.terms {
            let sum = self.terms.entry(atom).or_insert(0);
            *sum = sum.strict_add(coefficient);
        }
        self.terms.retain(|_, coefficient| *coefficient != 0);
        self
    }
}

impl<Other: Into<AffineExpr>> Sub<Other> for AffineExpr {
    type Output = Self;
    fn sub(self, other: Other) -> Self {
        self.add(other.into().neg())
    }
}

impl Mul<i64> for AffineExpr {
    type Output = Self;
    fn mul(mut self, factor: i64) -> Self {
        self.constant = self.constant.strict_mul(factor);
        self.terms.retain(|_, coefficient| {
            *coefficient = coefficient.strict_mul(factor);
            factor != 0
        });
        self
    }
}

impl Neg for AffineExpr {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1
    }
}

impl std::iter::Sum for AffineExpr {
    fn sum<Terms: Iterator<Item = Self>>(terms: Terms) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

impl Condition {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, true)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, false)
    }

    /// Returns the flattened conjunction or disjunction of `parts`, without constants and duplicates.
    fn join(parts: impl IntoIterator<Item = Self>, is_conjunction: bool) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match (part, is_conjunction) {
                (Self::All(inner), true) | (Self::Any(inner), false) => flat.extend(inner),
                (part, _) if part.as_constant().is_some() => return part,
                (part, _) => flat.push(part),
            }
        }
        flat.sort();
        flat.dedup();
        match (flat.len(), is_conjunction) {
            (1, _) => flat.remove(0),
            (_, true) => Self::All(flat),
            (_, false) => Self::Any(flat),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Self::All(parts) if parts.is_empty() => Some(true),
            Self::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        self.as_constant() == Some(true)
    }

    /// Returns true if [`AffineExpr::is_affine`] is true of all expressions in the condition.
    pub fn is_affine(&self) -> bool {
        match self {
            Self::AtLeastZero(expr) | Self::Zero(expr) => expr.is_affine(),
            Self::All(parts) | Self::Any(parts) => parts.iter().all(Self::is_affine),
        }
    }

    /// Returns the operands of a conjunction, and any other condition itself.
    pub fn conjuncts(&self) -> &[Self] {
        match self {
            Self::All(parts) => parts,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn disjuncts(&self) -> &[Self] {
        if let Self::Any(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub fn uses_iterator(&self, depth: usize) -> bool {
        let mut found = false;
        self.visit_atoms(&mut |atom| found |= *atom == Atom::Iterator(depth));
        found
    }

    /// See [`AffineExpr::visit`].
    pub fn visit_atoms(&self, visitor: &mut dyn FnMut(&Atom)) {
        match self {
            Self::AtLeastZero(expr) | Self::Zero(expr) => expr.visit_atoms(visitor),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.visit_atoms(visitor)),
        }
    }

    /// See [`AffineExpr::rewrite`].
    pub fn rewrite(&self, map_atom: &dyn Fn(&Atom) -> AffineExpr) -> Self {
        match self {
            Self::AtLeastZero(expr) => expr.rewrite(map_atom).at_least(0),
            Self::Zero(expr) => expr.rewrite(map_atom).equals(0),
            Self::All(parts) => Self::all(parts.iter().map(|part| part.rewrite(map_atom))),
            Self::Any(parts) => Self::any(parts.iter().map(|part| part.rewrite(map_atom))),
        }
    }

    /// See [`AffineExpr::substitute`].
    pub fn substitute(&self, iterators: &[AffineExpr]) -> Self {
        self.rewrite(&substitute_iterators(iterators))
    }

    /// See [`AffineExpr::shifted`].
    pub fn shift_iterators(&self, first: usize, distance: usize) -> Self {
        self.rewrite(&shift_iterators(first, distance))
    }

    /// Returns the lower and the upper bounds that the conjuncts put on the iterator at `depth`.
    pub fn list_iterator_bounds(&self, depth: usize) -> (Vec<AffineExpr>, Vec<AffineExpr>) {
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        for expr in self.list_inequalities() {
            let Some(slope) = expr.slope(depth) else { continue };
            let rest = expr - AffineExpr::iterator(depth) * slope;
            match slope {
                0 => {}
                1.. => lower.push((-rest).ceiling(slope)),
                _ => upper.push(rest.floor(-slope)),
            }
        }
        (lower, upper)
    }

    /// Returns expressions that are non-negative wherever the condition is true: one for each conjunct that is an
    /// inequality, and two for each equation.
    pub fn list_inequalities(&self) -> Vec<AffineExpr> {
        let inequalities = self.conjuncts().iter().flat_map(|part| match part {
            Self::AtLeastZero(expr) => vec![expr.clone()],
            Self::Zero(expr) => vec![expr.clone(), -expr.clone()],
            Self::All(_) | Self::Any(_) => Vec::new(),
        });
        inequalities.collect()
    }

    /// See [`AffineExpr::with_iterator`].
    pub fn with_iterator(&self, depth: usize, value: &AffineExpr) -> Self {
        self.rewrite(&replace_iterator(depth, value))
    }
}

impl From<bool> for Condition {
    fn from(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }
}

impl Not for Condition {
    type Output = Self;
    fn not(self) -> Self {
        match self {
            Self::AtLeastZero(expr) => expr.at_most(-1),
            Self::Zero(expr) => expr.clone().at_most(-1).or(expr.at_least(1)),
            Self::All(parts) => Self::any(parts.into_iter().map(Not::not)),
            Self::Any(parts) => Self::all(parts.into_iter().map(Not::not)),
        }
    }
}
