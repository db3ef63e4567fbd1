//! Converts an infix expression to an affine expression or an affine condition.

use super::infix::{COMPARISONS, Infix, InfixKind};
use super::scanner::ParseResult;
use crate::scop::{AffineExpr, Condition};

/// Returns the iterator or parameter that a name stands for.
pub type Scope<'s> = &'s dyn Fn(&str) -> Option<AffineExpr>;

impl Infix<'_> {
    pub fn to_affine(&self, scope: Scope) -> ParseResult<AffineExpr> {
        match &self.kind {
            InfixKind::Number(numeral) => {
                numeral.parse::<i64>().map(AffineExpr::from).or_else(|_| self.position.fail_expected("an integer"))
            }
            InfixKind::Name(name, subscripts) => match scope(name) {
                Some(expr) if subscripts.is_empty() => Ok(expr),
                _ => {
                    self.position.fail_expected("an iterator of an enclosing loop or an earlier invariant of type i64")
                }
            },
            InfixKind::Negative(operand) => Ok(-operand.to_affine(scope)?),
            InfixKind::Call(function, arguments) => match (*function, &arguments[..]) {
                ("floor", [quotient]) => quotient.to_affine(scope),
                ("min", [left, right]) => Ok(left.to_affine(scope)?.min_with(right.to_affine(scope)?)),
                ("max", [left, right]) => Ok(left.to_affine(scope)?.max_with(right.to_affine(scope)?)),
                ("select", [condition, left, right]) => Ok(AffineExpr::select(
                    condition.to_condition(scope)?,
                    left.to_affine(scope)?,
                    right.to_affine(scope)?,
                )),
                _ => self.position.fail_expected("floor(x / 2), min(x, y), max(x, y) or select(condition, x, y)"),
            },
            InfixKind::Chain(first, rest) => {
                rest.iter().try_fold(first.to_affine(scope)?, |left, (operator, right)| {
                    self.combine(left, operator, right.to_affine(scope)?)
                })
            }
        }
    }

    fn combine(&self, left: AffineExpr, operator: &str, right: AffineExpr) -> ParseResult<AffineExpr> {
        match (operator, left.as_constant(), right.as_constant()) {
            ("+", ..) => Ok(left + right),
            ("-", ..) => Ok(left - right),
            ("*", Some(factor), _) => Ok(right * factor),
            ("*", _, Some(factor)) => Ok(left * factor),
            ("/", _, Some(divisor @ 1..)) => Ok(left.floor(divisor)),
            ("%", _, Some(divisor @ 1..)) => Ok(left.modulo(divisor)),
            _ => self.position.fail(format!("'{operator}' is not affine with these operands")),
        }
    }

    pub fn to_condition(&self, scope: Scope) -> ParseResult<Condition> {
        let InfixKind::Chain(first, rest) = &self.kind else { return self.position.fail_expected("a condition") };
        let operands = std::iter::once(&**first).chain(rest.iter().map(|(_, operand)| operand));
        let parse_parts =
            || operands.clone().map(|operand| operand.to_condition(scope)).collect::<ParseResult<Vec<_>>>();
        match rest[0].0 {
            "and" => Ok(Condition::all(parse_parts()?)),
            "or" => Ok(Condition::any(parse_parts()?)),
            operator if COMPARISONS.contains(&operator) => {
                let exprs = operands.map(|operand| operand.to_affine(scope)).collect::<ParseResult<Vec<_>>>()?;
                let links = exprs.array_windows().zip(rest);
                Ok(Condition::all(
                    links.map(|([left, right], (operator, _))| compare_to_zero(left.clone() - right.clone(), operator)),
                ))
            }
            _ => self.position.fail_expected("a condition"),
        }
    }
}

fn compare_to_zero(difference: AffineExpr, operator: &str) -> Condition {
    match operator {
        ">=" => difference.at_least(0),
        ">" => difference.at_least(1),
        "<=" => difference.at_most(0),
        "<" => difference.at_most(-1),
        "==" => difference.equals(0),
        _ => difference.clone().at_least(1).or(difference.at_most(-1)),
    }
}
