//! Prints affine expressions and conditions. Bounds are printed as ranges, such as `0 <= j <= i`.

use std::fmt::{self, Display};

use itertools::Itertools;

use super::names::Names;
use super::wide_expr::WideExpr;
use crate::scop::{AffineExpr, Atom, Condition};

/// An inequality or an equation, solved for its innermost term.
struct Bound {
    pivot: (Atom, i128),
    is_lower: bool,
    limit: WideExpr,
}

impl Bound {
    fn new(expr: &AffineExpr) -> Option<Self> {
        let mut rest = WideExpr::from(expr);
        let get_rank = |(atom, coefficient): &(&Atom, i64)| match atom {
            Atom::Iterator(depth) => (2 + depth, false),
            _ => (usize::from(matches!(atom, Atom::Parameter(_))), *coefficient < 0),
        };
        let (atom, _) = expr.terms().max_by_key(get_rank)?;
        let coefficient = rest.terms.remove(atom)?;
        Some(Self {
            pivot: (atom.clone(), coefficient.abs()),
            is_lower: coefficient > 0,
            limit: rest.scale(-coefficient.signum()),
        })
    }

    /// Returns the limit to print, and whether it is exclusive: `i < n` is preferred to `i <= n - 1`.
    fn get_printed_limit(&self) -> (WideExpr, bool) {
        let step = if self.is_lower { -1 } else { 1 };
        let is_strict = !self.limit.terms.is_empty() && self.limit.constant.signum() == -step;
        (self.limit.clone().add_multiple(is_strict.into(), step.into()), is_strict)
    }
}

impl Names {
    pub fn format_expr(&self, expr: &AffineExpr) -> String {
        self.format_sum(&expr.into())
    }

    fn format_sum(&self, sum: &WideExpr) -> String {
        let terms =
            sum.terms.iter().map(|(atom, &coefficient)| (coefficient < 0, self.format_term(atom, coefficient.abs())));
        let constant =
            (sum.constant != 0 || sum.terms.is_empty()).then(|| (sum.constant < 0, sum.constant.abs().to_string()));
        let add_sign = |(index, (is_negative, term)): (usize, (bool, String))| match (index, is_negative) {
            (0, false) => term,
            (0, true) => format!("-{term}"),
            (_, false) => format!(" + {term}"),
            (_, true) => format!(" - {term}"),
        };
        terms.sorted_by_key(|(is_negative, _)| *is_negative).chain(constant).enumerate().map(add_sign).collect()
    }

    fn format_term(&self, atom: &Atom, coefficient: i128) -> String {
        if coefficient == 1 { self.format_atom(atom) } else { format!("{coefficient}*{}", self.format_atom(atom)) }
    }

    fn format_atom(&self, atom: &Atom) -> String {
        match atom {
            Atom::Iterator(depth) => self.format_iterator(*depth),
            Atom::Parameter(invariant) => self.format_invariant(*invariant),
            Atom::Floor(dividend, divisor) if dividend.constant() == 0 && dividend.terms().count() == 1 => {
                format!("floor({}/{divisor})", self.format_expr(dividend))
            }
            Atom::Floor(dividend, divisor) => format!("floor(({})/{divisor})", self.format_expr(dividend)),
            Atom::Min(left, right) => format!("min({}, {})", self.format_expr(left), self.format_expr(right)),
            Atom::Max(left, right) => format!("max({}, {})", self.format_expr(left), self.format_expr(right)),
            Atom::Select(condition, left, right) => {
                format!(
                    "select({}, {}, {})",
                    self.format_condition(condition),
                    self.format_expr(left),
                    self.format_expr(right)
                )
            }
        }
    }

    pub fn format_condition(&self, condition: &Condition) -> String {
        match (condition, condition.as_constant()) {
            (_, Some(value)) => value.to_string(),
            (Condition::Any(parts), _) => parts.iter().map(|part| self.format_condition(part)).join(" or "),
            _ => self.format_conjunction(condition.conjuncts()),
        }
    }

    fn format_conjunction(&self, parts: &[Condition]) -> String {
        let (mut bounds, mut others) = (Vec::new(), Vec::new());
        for part in parts {
            match part {
                Condition::AtLeastZero(expr) | Condition::Zero(expr) if expr.as_constant().is_some() => {
                    others.push(part.rewrite(&|atom| atom.clone().into()).is_true().to_string());
                }
                Condition::AtLeastZero(expr) => bounds.extend(Bound::new(expr)),
                Condition::Zero(expr) => others.extend(Bound::new(expr).map(|bound| self.format_equation(&bound))),
                Condition::All(_) | Condition::Any(_) => others.push(format!("({})", self.format_condition(part))),
            }
        }
        bounds.sort_by(|left, right| left.pivot.cmp(&right.pivot));
        let ranges = bounds.chunk_by(|left, right| left.pivot == right.pivot).flat_map(|group| {
            let (lower, upper): (Vec<_>, Vec<_>) = group.iter().partition(|bound| bound.is_lower);
            let pivot = self.format_term(&group[0].pivot.0, group[0].pivot.1);
            lower.into_iter().zip_longest(upper).map(move |pair| self.format_range(&pivot, pair.left_and_right()))
        });
        ranges.chain(others).join(" and ")
    }

    /// Formats `bound` as an equation, with the pivot on the left if its coefficient is positive.
    fn format_equation(&self, bound: &Bound) -> String {
        let (pivot, limit) = (self.format_term(&bound.pivot.0, bound.pivot.1), self.format_sum(&bound.limit));
        if bound.is_lower { format!("{pivot} == {limit}") } else { format!("{limit} == {pivot}") }
    }

    fn format_range(&self, pivot: &str, (lower, upper): (Option<&Bound>, Option<&Bound>)) -> String {
        let format_bound = |bound: &Bound| {
            let (limit, is_strict) = bound.get_printed_limit();
            (self.format_sum(&limit), if is_strict { "" } else { "=" })
        };
        let upper_text = upper.map(format_bound).map(|(limit, equal)| format!(" <{equal} {limit}")).unwrap_or_default();
        match lower.map(format_bound) {
            Some((limit, equal)) if upper.is_some() => format!("{limit} <{equal} {pivot}{upper_text}"),
            Some((limit, equal)) => format!("{pivot} >{equal} {limit}"),
            None => format!("{pivot}{upper_text}"),
        }
    }
}

impl Display for AffineExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Names::default().format_expr(self))
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Names::default().format_condition(self))
    }
}
