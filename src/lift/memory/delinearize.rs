//! Recovers the dimensions of an array from the byte offsets of its accesses.
//!
//! For any choice of strides, the sum of subscripts times strides equals the original offset. A poor choice only makes
//! the guard's check for distinct elements fail.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use num_integer::gcd;

use crate::lift::idioms::fortran::get_stride_field_order;
use crate::lift::scev::symbols::{
    SymbolId, SymbolKind, SymbolTable, SymbolicExpr, add, as_symbol, coefficient_gcd, scale, subtract,
};
use crate::scop::{AffineExpr, Atom};

/// A constant stride of at least this many elements is accepted as a dimension even if the bounds do not prove that the
/// inner subscript fits.
const MIN_UNPROVEN_ROW_LENGTH: i64 = 32;
/// The value that is substituted for every parameter in order to compare candidate strides.
const SAMPLE_PARAMETER_VALUE: i64 = 1000;
const MAX_SYMBOLIC_DIMENSIONS: usize = 8;

/// The byte offset and size of one access, and the bounds of its loops.
#[derive(Clone)]
pub struct AccessPattern {
    pub offset: AffineExpr,
    pub bytes: i64,
    /// The last value of each iterator.
    pub backedge_taken_counts: Vec<AffineExpr>,
}

pub struct Dimension {
    pub stride: AffineExpr,
    /// One subscript for each access pattern.
    pub subscripts: Vec<AffineExpr>,
}

pub struct ArrayLayout {
    /// The loop-invariant byte offset that all accesses share.
    pub shift: AffineExpr,
    /// Ordered from outermost to innermost. The last stride is a constant.
    pub dimensions: Vec<Dimension>,
    /// For each access pattern, the byte offset of its field within the last stride.
    pub fields: Vec<i64>,
    /// A symbolic stride that probably equals the element size, and the value that makes it so.
    pub unit_stride: Option<(SymbolId, i64)>,
}

pub struct Delinearizer<'a> {
    pub symbols: &'a SymbolTable,
    pub multipliers: &'a BTreeSet<AffineExpr>,
    /// The symbols that occur in loop bounds and conditions.
    pub sizes: &'a BTreeSet<SymbolId>,
}

impl Delinearizer<'_> {
    /// Returns a layout that fits all `patterns`. With `limit_to_element`, the last stride is at most the element size.
    pub fn delinearize(&self, patterns: &[AccessPattern], limit_to_element: bool) -> Option<ArrayLayout> {
        let (mut remainders, mut dimensions) = (patterns.to_vec(), Vec::new());
        while let Some(stride) = self.find_symbolic_stride(&remainders) {
            let parts: Vec<_> =
                remainders.iter().map(|pattern| self.divide(&pattern.offset, &stride)).collect::<Option<_>>()?;
            dimensions.push(split_dimension(&mut remainders, stride, parts));
            if dimensions.len() > MAX_SYMBOLIC_DIMENSIONS {
                return None;
            }
        }
        let bytes = patterns.iter().map(|pattern| pattern.bytes).max()?;
        dimensions.sort_by_key(|dimension| Reverse(self.get_order_key(dimension, bytes)));
        let unit_stride = dimensions.last().and_then(|last| self.find_unit_stride(last, &remainders, dimensions.len()));
        while let Some((stride, parts)) = self.find_constant_stride(&remainders, bytes) {
            dimensions.push(split_dimension(&mut remainders, stride.into(), parts));
        }
        dimensions.push(Dimension {
            stride: 1.into(),
            subscripts: remainders.into_iter().map(|pattern| pattern.offset).collect(),
        });
        let mut shift = AffineExpr::default();
        for dimension in &mut dimensions {
            shift = add(
                &shift,
                &self.symbols.multiply(&self.extract_common_terms(&mut dimension.subscripts), &dimension.stride)?,
            )?;
        }
        let offsets = dimensions.pop()?.subscripts;
        let inner_gcd = offsets.iter().fold(0, |divisor, offset| gcd(divisor, coefficient_gcd(offset)));
        let outer_gcd = dimensions.iter().fold(0, |divisor, dimension| {
            gcd(gcd(divisor, coefficient_gcd(&dimension.stride)), dimension.stride.constant())
        });
        let is_uniform = patterns.iter().all(|pattern| pattern.bytes == bytes);
        let unit = match gcd(inner_gcd, outer_gcd) {
            0 => bytes,
            unit if limit_to_element || (inner_gcd == 0 && is_uniform) => gcd(unit, bytes),
            unit => unit,
        };
        let fields = offsets.iter().map(|offset| offset.constant().rem_euclid(unit)).collect();
        dimensions.push(Dimension {
            stride: unit.into(),
            subscripts: offsets.into_iter().map(|offset| offset.floor(unit)).collect(),
        });
        Some(ArrayLayout { shift, dimensions, fields, unit_stride })
    }

    /// Returns the index of a pattern whose last subscript spans many rows, as in a flat loop over a whole matrix.
    pub fn find_overrun(&self, layout: &ArrayLayout, patterns: &[AccessPattern]) -> Option<usize> {
        let sampled = |offset: AffineExpr, pattern: &AccessPattern| {
            self.compute_range(&AccessPattern { offset, ..pattern.clone() }, Some(SAMPLE_PARAMETER_VALUE))
        };
        let overruns = |index: usize, (outer, inner): (&Dimension, &Dimension)| {
            let extent = self.symbols.multiply(&inner.subscripts[index], &inner.stride)?;
            let ((min, max), (row_stride, _)) =
                (sampled(extent, &patterns[index])?, sampled(outer.stride.clone(), &patterns[index])?);
            Some(outer.stride.as_constant().is_none() && (max - min) / 100 > row_stride.abs())
        };
        let last_two = || layout.dimensions.iter().tuple_windows().last();
        (0..patterns.len()).find(|&index| last_two().is_some_and(|pair| overruns(index, pair) == Some(true)))
    }

    /// Returns the loop-invariant coefficient of each varying factor of `offset`.
    pub fn list_coefficients(&self, offset: &AffineExpr) -> Vec<AffineExpr> {
        let terms = self.symbols.monomials(offset).into_iter().filter_map(|(factors, coefficient)| {
            let (invariant, varying): (Vec<_>, Vec<_>) =
                factors.into_iter().partition(|factor| self.is_invariant_factor(factor));
            (!varying.is_empty()).then(|| (varying, self.symbols.monomial(invariant) * coefficient))
        });
        let by_factor = terms.sorted().chunk_by(|(varying, _)| varying.clone());
        by_factor.into_iter().map(|(_, terms)| terms.map(|(_, coefficient)| coefficient).sum()).collect()
    }

    fn is_invariant_factor(&self, factor: &Atom) -> bool {
        self.symbols.is_invariant(&AffineExpr::from(factor.clone()))
    }

    /// Returns the factors and the coefficient of the term of `polynomial` that has the highest degree.
    fn get_leading_term(&self, polynomial: &AffineExpr) -> (Vec<Atom>, i64) {
        let terms = self.symbols.monomials(polynomial).into_iter();
        terms.max_by_key(|(factors, _)| (factors.len(), factors.clone())).unwrap_or_default()
    }

    /// Returns `polynomial` divided by the gcd of its coefficients, and negated if they are all negative.
    fn get_primitive_part(&self, polynomial: &AffineExpr) -> AffineExpr {
        let is_negative = polynomial.terms().all(|(_, coefficient)| coefficient < 0);
        polynomial.clone().floor(gcd(coefficient_gcd(polynomial), polynomial.constant()).max(1))
            * if is_negative { -1 } else { 1 }
    }

    /// Returns the quotient and the remainder of the polynomial division of `dividend` by `stride`.
    pub fn divide(&self, dividend: &AffineExpr, stride: &AffineExpr) -> Option<(AffineExpr, AffineExpr)> {
        let (lead, lead_coefficient) = self.get_leading_term(stride);
        let (mut quotient, mut remainder) = (AffineExpr::default(), dividend.clone());
        for _ in 0..4 {
            let part = self.symbols.monomials(&remainder).into_iter().filter_map(|(factors, coefficient)| {
                let others = remove_factors(factors, &lead).filter(|_| coefficient % lead_coefficient == 0)?;
                Some(self.symbols.monomial(others) * (coefficient / lead_coefficient))
            });
            let part: AffineExpr = part.sum();
            if part == AffineExpr::default() {
                break;
            }
            (quotient, remainder) =
                (add(&quotient, &part)?, subtract(&remainder, &self.symbols.multiply(&part, stride)?)?);
        }
        Some((quotient, remainder))
    }

    /// Returns the outermost symbolic stride. Prefers candidates that leave affine remainders, then those within which
    /// the remainders fit, then those by which the program multiplies.
    fn find_symbolic_stride(&self, patterns: &[AccessPattern]) -> Option<AffineExpr> {
        let coefficients: BTreeSet<_> =
            patterns.iter().flat_map(|pattern| self.list_coefficients(&pattern.offset)).collect();
        let lead = coefficients
            .iter()
            .map(|coefficient| self.get_leading_term(coefficient).0)
            .max_by_key(|lead| (lead.len(), lead.clone()))
            .unwrap_or_default();
        if lead.is_empty() {
            return self.find_unrolled_stride(patterns);
        }
        let terms = patterns.iter().flat_map(|pattern| self.symbols.monomials(&pattern.offset));
        let coefficient = terms
            .filter(|(factors, _)| remove_factors(factors.clone(), &lead).is_some())
            .fold(0, |common, term| gcd(common, term.1));
        let explicit: BTreeSet<_> =
            self.multipliers.iter().map(|multiplier| self.get_primitive_part(multiplier)).collect();
        let lead_monomial = self.symbols.monomial(lead.clone());
        let shapes: BTreeSet<_> = coefficients
            .iter()
            .map(|coefficient| self.get_primitive_part(coefficient))
            .chain(explicit.iter().cloned())
            .chain([lead_monomial])
            .collect();
        let candidates = shapes.into_iter().filter_map(|shape| {
            let (shape_lead, shape_coefficient) = self.get_leading_term(&shape);
            let stride = scale(&shape, coefficient / shape_coefficient.max(1).max(-shape_coefficient))
                .filter(|_| shape_lead == lead && coefficient % shape_coefficient == 0)?;
            let remainders: Vec<_> = patterns
                .iter()
                .map(|pattern| {
                    Some(AccessPattern { offset: self.divide(&pattern.offset, &stride)?.1, ..pattern.clone() })
                })
                .collect::<Option<_>>()?;
            let length = self.compute_range(
                &AccessPattern { offset: stride.clone(), bytes: 0, backedge_taken_counts: Vec::new() },
                Some(SAMPLE_PARAMETER_VALUE),
            );
            let overflows = self
                .compute_span(&remainders, Some(SAMPLE_PARAMETER_VALUE))
                .zip(length)
                .is_some_and(|(span, (length, _))| span > length.abs() + length.abs() / 8);
            let non_affine_count = remainders
                .iter()
                .map(|pattern| {
                    pattern
                        .offset
                        .terms()
                        .filter(|(atom, _)| !self.symbols.is_affine(&AffineExpr::from((*atom).clone())))
                        .count()
                })
                .sum::<usize>();
            Some(((non_affine_count, overflows, !explicit.contains(&shape), shape.terms().count()), stride))
        });
        candidates.min().map(|(_, stride)| stride)
    }

    /// Returns a symbolic byte stride whose subscripts are all constants, as after the full unrolling of a short loop.
    fn find_unrolled_stride(&self, patterns: &[AccessPattern]) -> Option<AffineExpr> {
        let get_coefficient = |pattern: &AccessPattern, atom: &Atom| {
            pattern.offset.terms().find(|term| term.0 == atom).map_or(0, |term| term.1)
        };
        let mut atoms = patterns.iter().flat_map(|pattern| pattern.offset.terms()).map(|(atom, _)| atom);
        atoms.find_map(|atom| {
            let symbol = as_symbol(&atom.clone().into()).filter(|symbol| !self.sizes.contains(symbol))?;
            let magnitudes = patterns.iter().map(|pattern| get_coefficient(pattern, atom));
            let coefficient = magnitudes.clone().fold(0, gcd);
            let counts_bytes = match self.symbols.get(symbol).kind {
                SymbolKind::Input(_) | SymbolKind::Loaded(_) => coefficient % patterns[0].bytes != 0,
                SymbolKind::Named(_) => coefficient == patterns[0].bytes,
                _ => false,
            };
            (counts_bytes && !magnitudes.into_iter().all_equal()).then(|| AffineExpr::parameter(symbol) * coefficient)
        })
    }

    /// Returns the key by which symbolic strides are ordered: by field if they are loaded, or else by loop depth.
    fn get_order_key(&self, dimension: &Dimension, bytes: i64) -> (usize, i64) {
        let (lead, coefficient) = self.get_leading_term(&dimension.stride);
        let symbol = as_symbol(&self.symbols.monomial(lead.clone()));
        let position = symbol.and_then(|symbol| get_stride_field_order(self.symbols, symbol, coefficient < bytes));
        let position = position.unwrap_or_else(|| {
            let uses = |depth| dimension.subscripts.iter().any(|subscript| subscript.uses_iterator(depth));
            -((0..32).rfind(|&depth| uses(depth)).unwrap_or(0) as i64)
        });
        (lead.len(), position)
    }

    /// Returns the symbol in the stride of `last` and its value, if that stride is probably the element size.
    fn find_unit_stride(&self, last: &Dimension, remainders: &[AccessPattern], rank: usize) -> Option<(SymbolId, i64)> {
        let ends: Vec<_> = remainders
            .iter()
            .map(|pattern| pattern.offset.as_constant().map(|start| (start, start + pattern.bytes)))
            .collect::<Option<_>>()?;
        let bytes = ends.iter().map(|end| end.1).max()? - ends.iter().map(|end| end.0).min()?;
        let coefficient = coefficient_gcd(&last.stride);
        let symbol = as_symbol(&last.stride.clone().floor(coefficient))
            .filter(|symbol| last.stride.constant() == 0 && !self.sizes.contains(symbol))?;
        let is_innermost = remainders
            .iter()
            .zip(&last.subscripts)
            .any(|(pattern, subscript)| subscript.uses_iterator(pattern.backedge_taken_counts.len().saturating_sub(1)));
        let is_product = matches!(self.symbols.get(symbol).kind, SymbolKind::Product(_));
        (!is_product && bytes % coefficient == 0 && bytes <= 16 && (rank > 1 || is_innermost))
            .then_some((symbol, bytes / coefficient))
    }

    /// Returns the largest constant stride for which both quotients and remainders vary and the remainders fit within
    /// the stride, with the quotient and the remainder of each pattern.
    fn find_constant_stride(
        &self,
        patterns: &[AccessPattern],
        bytes: i64,
    ) -> Option<(i64, Vec<(AffineExpr, AffineExpr)>)> {
        let coefficients = patterns.iter().flat_map(|pattern| self.list_coefficients(&pattern.offset));
        let magnitudes: BTreeSet<_> =
            coefficients.filter_map(|coefficient| coefficient.as_constant()).map(i64::abs).collect();
        let largest = *magnitudes.last()?;
        let explicit = self
            .multipliers
            .iter()
            .filter_map(AffineExpr::as_constant)
            .flat_map(|factor| [factor.abs(), factor.abs().saturating_mul(bytes)]);
        let explicit = explicit.filter(|&stride| stride >= largest / 8 && stride <= largest + 4 * bytes).sorted().rev();
        explicit.chain([largest]).filter(|&stride| stride > bytes).find_map(|stride| {
            let slack = if stride >= MIN_UNPROVEN_ROW_LENGTH * bytes { 4 * bytes } else { 0 };
            let is_near = |&coefficient: &i64| {
                coefficient <= stride / 2
                    || (coefficient - divide_to_nearest(coefficient, stride) * stride).abs() <= slack
            };
            let parts: Vec<_> = patterns.iter().map(|pattern| self.divide_by_constant(pattern, stride)).collect();
            let remainders: Vec<_> = patterns
                .iter()
                .zip(&parts)
                .map(|(pattern, part)| AccessPattern { offset: part.1.clone(), ..pattern.clone() })
                .collect();
            let fits = self.compute_span(&remainders, None).map_or(slack > 0, |span| span <= stride);
            let varies = |index: &AffineExpr| !self.symbols.is_invariant(index);
            let is_split = parts.iter().any(|part| varies(&part.0)) && parts.iter().any(|part| varies(&part.1));
            (magnitudes.iter().all(is_near) && fits && is_split).then_some((stride, parts))
        })
    }

    fn divide_by_constant(&self, pattern: &AccessPattern, stride: i64) -> (AffineExpr, AffineExpr) {
        let terms = pattern
            .offset
            .terms()
            .map(|(atom, coefficient)| AffineExpr::from(atom.clone()) * divide_to_nearest(coefficient, stride));
        let quotient: AffineExpr = terms.sum();
        let remainder = pattern.offset.clone() - quotient.clone() * stride;
        let middle = match self.compute_range(&AccessPattern { offset: remainder.clone(), ..pattern.clone() }, None) {
            Some((min, max)) => min.midpoint(max),
            None if remainder.terms().all(|(_, coefficient)| coefficient < 0) => remainder.constant(),
            // The inner subscript may start slightly below zero.
            None => remainder.constant() + stride / 8,
        };
        let rows = middle.div_euclid(stride);
        (quotient + rows, remainder - rows * stride)
    }

    /// Returns the number of bytes from the lowest to the highest that `patterns` access.
    fn compute_span(&self, patterns: &[AccessPattern], sample: Option<i64>) -> Option<i64> {
        let ranges: Vec<_> = patterns
            .iter()
            .map(|pattern| self.compute_range(pattern, sample).map(|(min, max)| (min, max + pattern.bytes)))
            .collect::<Option<_>>()?;
        Some(
            ranges.iter().map(|compute_range| compute_range.1).max()?
                - ranges.iter().map(|compute_range| compute_range.0).min()?,
        )
    }

    /// Returns the minimum and the maximum offset of `pattern`, if they are constants once each parameter is replaced
    /// by `sample`.
    fn compute_range(&self, pattern: &AccessPattern, sample: Option<i64>) -> Option<(i64, i64)> {
        let substitute_sample = |expr: &AffineExpr| {
            self.symbols
                .replace(expr, &|atom| sample.filter(|_| matches!(atom, Atom::Parameter(_))).map(AffineExpr::from))
        };
        let evaluate_extreme = |sign: i64| {
            let extreme = pattern.backedge_taken_counts.iter().enumerate().rev().try_fold(
                substitute_sample(&pattern.offset)?,
                |expr, (depth, last)| {
                    let iteration = if expr.slope(depth)? * sign > 0 { substitute_sample(last)? } else { 0.into() };
                    self.symbols.substitute_iterator(&expr, depth, &iteration)
                },
            );
            extreme?.as_constant()
        };
        evaluate_extreme(-1).zip(evaluate_extreme(1))
    }

    /// Removes and returns the invariant terms that all `subscripts` share, except those that may cancel against a loop
    /// bound.
    fn extract_common_terms(&self, subscripts: &mut [AffineExpr]) -> AffineExpr {
        let is_common = |&(atom, coefficient): &(&Atom, i64)| {
            self.is_invariant_factor(atom)
                && !AffineExpr::from(atom.clone()).symbols().is_subset(self.sizes)
                && subscripts.iter().all(|subscript| subscript.terms().contains(&(atom, coefficient)))
        };
        let common: AffineExpr = subscripts[0]
            .terms()
            .filter(is_common)
            .map(|(atom, coefficient)| AffineExpr::from(atom.clone()) * coefficient)
            .sum();
        subscripts.iter_mut().for_each(|subscript| *subscript = subscript.clone() - common.clone());
        common
    }
}

/// Returns the dimension with `stride` and the quotients in `parts`, and replaces the offsets in `remainders` by the
/// remainders in `parts`.
fn split_dimension(
    remainders: &mut [AccessPattern],
    stride: AffineExpr,
    parts: Vec<(AffineExpr, AffineExpr)>,
) -> Dimension {
    let quotients = remainders.iter_mut().zip(parts).map(|(pattern, (quotient, remainder))| {
        pattern.offset = remainder;
        quotient
    });
    Dimension { stride, subscripts: quotients.collect() }
}

/// Returns `coefficient / stride` rounded to the nearest integer, with ties toward zero.
fn divide_to_nearest(coefficient: i64, stride: i64) -> i64 {
    coefficient.signum() * ((coefficient.abs() + (stride - 1) / 2) / stride)
}

/// Returns `factors` without `removed`, or `None` if one of `removed` is missing.
fn remove_factors(mut factors: Vec<Atom>, removed: &[Atom]) -> Option<Vec<Atom>> {
    for factor in removed {
        factors.remove(factors.iter().position(|candidate| candidate == factor)?);
    }
    Some(factors)
}
