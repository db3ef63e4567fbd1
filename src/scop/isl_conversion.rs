//! Converts [`AffineExpr`]s and [`Condition`]s to and from isl's functions and sets. The iterator at depth `d` is
//! dimension `d`, and the name of a parameter is its printed id.

use std::collections::BTreeSet;

use super::{AffineExpr, Assumption, Atom, Condition, InvariantId, Scop, collect_parameters};
use crate::base::Refusal;
use crate::base::refusal::Result;
use crate::isl::{Aff, AffTerms, BasicSet, Dim, Expression, Map, Operator, PwAff, Set, Space};

/// A sorted list of parameters. isl objects from one `ParameterSpace` need no alignment, which keeps isl fast.
#[derive(Clone)]
pub struct ParameterSpace {
    parameters: Vec<InvariantId>,
    space: Space,
}

impl ParameterSpace {
    pub fn new(parameters: impl IntoIterator<Item = InvariantId>) -> Self {
        let parameters: Vec<_> = parameters.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
        let names: Vec<_> = parameters.iter().map(ToString::to_string).collect();
        Self { space: Space::with_parameters(&names), parameters }
    }

    /// Returns the space of the parameters that `conditions` use.
    pub fn from_conditions<'a>(conditions: impl IntoIterator<Item = &'a Condition>) -> Self {
        Self::new(collect_parameters(|visitor| {
            conditions.into_iter().for_each(|condition| condition.visit_atoms(visitor))
        }))
    }

    /// Returns the space of the parameters that the domains and subscripts of `scop` use.
    pub fn from_scop(scop: &Scop) -> Self {
        Self::new(collect_parameters(|visitor| {
            for statement in scop.statements.values() {
                statement.domain.visit_atoms(visitor);
                statement.accesses().for_each(|access| access.visit_atoms(visitor));
            }
        }))
    }

    pub fn parameters(&self) -> &[InvariantId] {
        &self.parameters
    }

    /// Returns the part of the context of `scop` that is convex and uses only parameters of this space. The other
    /// constraints would slow isl down.
    pub fn build_context(&self, scop: &Scop) -> Set {
        let is_usable = |condition: &&Condition| {
            let parameters = collect_parameters(|visitor| condition.visit_atoms(visitor));
            let is_simple = |expr: &AffineExpr| expr.is_affine() && expr.constant().abs() <= super::COEFFICIENT_LIMIT;
            matches!(condition, Condition::AtLeastZero(expr) | Condition::Zero(expr) if is_simple(expr))
                && parameters.iter().all(|parameter| self.parameters.contains(parameter))
        };
        let assumed = scop.assumptions.iter().flat_map(|assumption| match assumption {
            Assumption::Condition(_, condition) => condition.conjuncts(),
            _ => &[],
        });
        self.build_set(0, &Condition::all(assumed.filter(is_usable).cloned())).params()
    }

    fn build_set_space(&self, dimensions: usize) -> Space {
        self.space.clone().set_from_params().add_dims(Dim::Out, dimensions)
    }

    fn get_parameter_index(&self, parameter: InvariantId) -> usize {
        self.parameters.binary_search(&parameter).expect("a parameter of this space")
    }

    /// `{ [i] : condition }`
    pub fn build_set(&self, dimensions: usize, condition: &Condition) -> Set {
        if let Condition::Any(parts) = condition {
            let parts = parts.iter().map(|part| self.build_set(dimensions, part));
            return parts.fold(Set::empty(self.build_set_space(dimensions)), Set::union);
        }
        let (mut equalities, mut inequalities, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for part in condition.conjuncts() {
            match part {
                Condition::Zero(expr) if expr.is_affine() => equalities.push(self.to_coefficients(dimensions, expr)),
                Condition::AtLeastZero(expr) if expr.is_affine() => {
                    inequalities.push(self.to_coefficients(dimensions, expr))
                }
                Condition::Zero(expr) => others.push(self.build_function(dimensions, expr).zero_set()),
                Condition::AtLeastZero(expr) => {
                    others.push(self.build_function(dimensions, expr).nonneg_set().coalesce())
                }
                Condition::All(_) | Condition::Any(_) => others.push(self.build_set(dimensions, part)),
            }
        }
        let convex = BasicSet::from_rows(self.build_set_space(dimensions), &equalities, &inequalities);
        others.into_iter().fold(convex.into(), Set::intersect)
    }

    fn to_coefficients(&self, dimensions: usize, expr: &AffineExpr) -> Vec<i64> {
        let mut coefficients = vec![0; dimensions + self.parameters.len()];
        for (atom, coefficient) in expr.terms() {
            match atom {
                Atom::Iterator(depth) => coefficients[..dimensions][*depth] = coefficient,
                Atom::Parameter(parameter) => {
                    coefficients[dimensions + self.get_parameter_index(*parameter)] = coefficient
                }
                _ => unreachable!("the expression is affine"),
            }
        }
        coefficients.push(expr.constant());
        coefficients
    }

    /// `{ [i] -> expr }`
    pub fn build_function(&self, dimensions: usize, expr: &AffineExpr) -> PwAff {
        let mut affine = Aff::zero_on_domain_space(self.build_set_space(dimensions)).with_constant(expr.constant());
        let mut others = Vec::new();
        let function = |expr| self.build_function(dimensions, expr);
        for (atom, coefficient) in expr.terms() {
            match atom {
                Atom::Iterator(depth) => affine = affine.with_coefficient(Dim::In, *depth, coefficient),
                Atom::Parameter(parameter) => {
                    affine = affine.with_coefficient(Dim::Param, self.get_parameter_index(*parameter), coefficient)
                }
                Atom::Floor(dividend, divisor) => {
                    others.push(function(dividend).scale_down(*divisor).floor().scale(coefficient))
                }
                Atom::Min(left, right) => others.push(function(left).min(function(right)).scale(coefficient)),
                Atom::Max(left, right) => others.push(function(left).max(function(right)).scale(coefficient)),
                Atom::Select(condition, left, right) => {
                    let true_domain = self.build_set(dimensions, condition);
                    let otherwise = function(right).intersect_domain(true_domain.clone().complement());
                    others.push(function(left).intersect_domain(true_domain).union_add(otherwise).scale(coefficient));
                }
            }
        }
        others.into_iter().fold(PwAff::from_aff(affine), PwAff::add)
    }

    /// `{ [i] -> [outputs] }`. An output that is `None` takes any value.
    pub fn build_map<'a>(&self, inputs: usize, outputs: impl IntoIterator<Item = Option<&'a AffineExpr>>) -> Map {
        let outputs: Vec<_> = outputs.into_iter().collect();
        let equations = outputs.iter().enumerate().filter_map(|(index, output)| {
            output.map(|output| AffineExpr::iterator(inputs + index).equals(output.clone()))
        });
        Map::from_pairs(self.build_set(inputs + outputs.len(), &Condition::all(equations)), inputs)
    }
}

fn parse_parameter(name: &str) -> Result<AffineExpr> {
    let number = name.strip_prefix('p').and_then(|number| number.parse().ok());
    number
        .map(|number| AffineExpr::parameter(InvariantId(number)))
        .ok_or_else(|| Refusal::bug(format!("no parameter '{name}'")))
}

impl AffineExpr {
    /// Converts `aff`, rounding down if it has a denominator.
    pub fn from_aff(aff: &Aff) -> Result<Self> {
        Self::from_terms(&aff.extract_terms()?)
    }

    fn from_terms(terms: &AffTerms) -> Result<Self> {
        let mut sum =
            terms.inputs.iter().map(|&(depth, coefficient)| Self::iterator(depth) * coefficient).sum::<Self>();
        for (name, coefficient) in &terms.parameters {
            sum = sum + parse_parameter(name)? * *coefficient;
        }
        for (floor, coefficient) in &terms.floors {
            sum = sum + Self::from_terms(floor)? * *coefficient;
        }
        Ok((sum + terms.constant).floor(terms.denominator))
    }

    /// Returns an expression that equals `function` on its domain, and is arbitrary elsewhere.
    pub fn from_pw_aff(function: &PwAff) -> Result<Self> {
        let mut pieces = function.list_pieces()?;
        let Some((_, last)) = pieces.pop() else { return Ok(Self::default()) };
        pieces.into_iter().try_fold(Self::from_aff(&last)?, |otherwise, (domain, aff)| {
            let true_domain = Condition::from_set(&domain.gist(function.clone().domain()))?;
            Ok(Self::select(true_domain, Self::from_aff(&aff)?, otherwise))
        })
    }

    /// Like [`Self::from_pw_aff`] for a function of parameters alone, but yields minima and maxima instead of selects.
    pub fn from_parametric(function: PwAff, context: Set) -> Result<Self> {
        if function.n_piece()? == 0 {
            return Ok(Self::default());
        }
        Self::from_expression(&Expression::from_pw_aff(function, context)?)
    }

    fn from_expression(expression: &Expression) -> Result<Self> {
        let (operator, operands) = match expression {
            Expression::Integer(value) => return Ok((*value).into()),
            Expression::Name(name) => return parse_parameter(name),
            Expression::Apply(operator, operands) => (operator, operands),
        };
        let operand = |index: usize| Self::from_expression(&operands[index]);
        let constant =
            |index| operand(index)?.as_constant().ok_or_else(|| Refusal::bug("isl's expression is not affine"));
        let fold = |combine: fn(Self, Self) -> Self| {
            (1..operands.len()).try_fold(operand(0)?, |result, index| Ok(combine(result, operand(index)?)))
        };
        Ok(match operator {
            Operator::Max => fold(Self::max_with)?,
            Operator::Min => fold(Self::min_with)?,
            Operator::Minus => -operand(0)?,
            Operator::Add => operand(0)? + operand(1)?,
            Operator::Sub => operand(0)? - operand(1)?,
            Operator::Mul => match constant(0) {
                Ok(factor) => operand(1)? * factor,
                Err(_) => operand(0)? * constant(1)?,
            },
            Operator::ExactQuotient | Operator::FloorQuotient | Operator::PositiveQuotient => {
                operand(0)?.floor(constant(1)?)
            }
            Operator::PositiveRemainder | Operator::ZeroRemainder => operand(0)?.modulo(constant(1)?),
            Operator::Conditional | Operator::Select => {
                Self::select(Condition::from_expression(&operands[0])?, operand(1)?, operand(2)?)
            }
            _ => Self::select(Condition::from_expression(expression)?, 1.into(), 0.into()),
        })
    }
}

impl Condition {
    /// Converts `set` to disjunctive normal form.
    pub fn from_set(set: &Set) -> Result<Self> {
        let mut alternatives = Vec::new();
        for convex in set.clone().compute_divs().list_basic_sets()? {
            let mut parts = Vec::new();
            for constraint in convex.list_constraints()? {
                if !constraint.is_div_constraint()? {
                    let expr = AffineExpr::from_aff(&constraint.get_aff())?;
                    parts.push(if constraint.is_equality()? { expr.equals(0) } else { expr.at_least(0) });
                }
            }
            alternatives.push(Self::all(parts));
        }
        Ok(Self::any(alternatives))
    }

    fn from_expression(expression: &Expression) -> Result<Self> {
        let Expression::Apply(operator, operands) = expression else {
            return Ok(!AffineExpr::from_expression(expression)?.equals(0));
        };
        let parts = || operands.iter().map(Self::from_expression).collect::<Result<Vec<_>>>();
        let compute_difference =
            || Ok(AffineExpr::from_expression(&operands[0])? - AffineExpr::from_expression(&operands[1])?);
        Ok(match operator {
            Operator::And | Operator::AndThen => Self::all(parts()?),
            Operator::Or | Operator::OrElse => Self::any(parts()?),
            Operator::Eq => compute_difference()?.equals(0),
            Operator::Le => compute_difference()?.at_most(0),
            Operator::Lt => compute_difference()?.at_most(-1),
            Operator::Ge => compute_difference()?.at_least(0),
            Operator::Gt => compute_difference()?.at_least(1),
            _ => !AffineExpr::from_expression(expression)?.equals(0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_parameter() -> AffineExpr {
        AffineExpr::parameter(InvariantId(3))
    }

    #[test]
    fn a_condition_round_trips_through_isl() {
        let (i, j) = (AffineExpr::iterator(0), AffineExpr::iterator(1));
        let even = (i.clone() + j.clone()).modulo(2).equals(0);
        let condition =
            Condition::all([i.clone().at_least(-5_000_000_000), j.at_most(build_parameter().min_with(i * 3)), even]);
        let space = ParameterSpace::from_conditions([&condition]);
        let set = space.build_set(2, &condition);
        let expected = "[p3] -> { [i, j] : i >= -5000000000 and j <= p3 and j <= 3i and (i + j) mod 2 = 0 }";
        assert_eq!(set.is_equal(&Set::parse(expected)), Ok(true));
        assert_eq!(space.build_set(2, &Condition::from_set(&set).unwrap()).is_equal(&set), Ok(true));
    }

    #[test]
    fn a_piecewise_bound_becomes_a_minimum() {
        let set = Set::parse("[p3] -> { [i] : 0 <= i <= p3 and i <= 10 }");
        let bound = AffineExpr::from_parametric(set.clone().dim_max(0), set.params()).unwrap();
        assert_eq!([4, 40].map(|value| bound.rewrite(&|_| value.into())), [4.into(), 10.into()]);
        assert!(matches!(bound.terms().next(), Some((Atom::Min(..), 1))), "{bound:?}");
    }
}
