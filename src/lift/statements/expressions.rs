//! Translates symbolic expressions to values of a body. Unlike the parameters of a bound or a subscript, their
//! parameters may have any magnitude.

use crate::base::op::{Binary, Compare};
use crate::base::{Op, Scalar};
use crate::lift::LiftResult;
use crate::lift::scev::symbols::{
    SymbolKind, SymbolicExpr, as_symbol, is_condition_within_limits, is_within_limits, select_rotation_phase,
};
use crate::lift::statements::values::ValueBuilder;
use crate::scop::{AffineExpr, Atom, Condition, Node, ValueId};

const WIDE_INTEGER: Scalar = Scalar::Int(128);

impl ValueBuilder<'_, '_> {
    /// Evaluates `expr` modulo the width of `ty`, which is an integer or a pointer type.
    pub fn build_wrapped_expr(&mut self, expr: &AffineExpr, ty: Scalar) -> LiftResult<ValueId> {
        let symbols = self.builder.linear.symbols;
        if !ty.is_pointer() {
            let value = self.build_expr(expr, if ty.bits() > 64 { WIDE_INTEGER } else { Scalar::INDEX })?;
            return Ok(self.convert(value, ty));
        }
        let pointer_select =
            expr.terms().find(|&(atom, coefficient)| coefficient == 1 && matches!(atom, Atom::Select(..)));
        let base = symbols
            .split_base(expr)
            .map(|(base, _)| Atom::Parameter(base))
            .or_else(|| pointer_select.map(|(atom, _)| atom.clone()));
        let Some(base) = base else {
            let address = self.build_expr(expr, Scalar::INDEX)?;
            return Ok(self.convert(address, ty));
        };
        let (pointer, offset) = (self.build_atom(&base, ty)?, expr.clone() - AffineExpr::from(base));
        if offset == AffineExpr::default() {
            return Ok(pointer);
        }
        let offset = self.build_expr(&offset, Scalar::INDEX)?;
        Ok(self.push(ty, Node::Apply(Op::Offset, vec![pointer, offset])))
    }

    /// Evaluates `expr` in `ty`, an integer type of 64 or 128 bits.
    pub fn build_expr(&mut self, expr: &AffineExpr, ty: Scalar) -> LiftResult<ValueId> {
        let (mut affine_part, mut sum) = (AffineExpr::default(), None);
        for (atom, coefficient) in expr.terms() {
            let term = AffineExpr::from(atom.clone()) * coefficient;
            if ty == Scalar::INDEX && self.cannot_overflow(&term) && is_within_limits(&term) {
                affine_part = affine_part + term;
                continue;
            }
            let (value, factor) =
                (self.build_atom(atom, ty)?, (coefficient != 1).then(|| self.constant(ty, coefficient.into())));
            let term = factor.map_or(value, |factor| self.binary(Binary::Mul, value, factor));
            sum = Some(sum.map_or(term, |sum| self.binary(Binary::Add, sum, term)));
        }
        let mut constant = expr.constant();
        if affine_part != AffineExpr::default() {
            let with_constant = affine_part.clone() + constant;
            let index = if is_within_limits(&with_constant) {
                constant = 0;
                with_constant
            } else {
                affine_part
            };
            let index = self.push(ty, Node::Affine(index));
            sum = Some(sum.map_or(index, |sum| self.binary(Binary::Add, sum, index)));
        }
        match sum {
            Some(sum) if constant == 0 => Ok(sum),
            _ => {
                let constant = self.constant(ty, constant.into());
                Ok(sum.map_or(constant, |sum| self.binary(Binary::Add, sum, constant)))
            }
        }
    }

    /// Returns true if `expr` is affine and each parameter has at most 32 bits or occurs in a loop bound, whose
    /// parameters the guard limits.
    fn cannot_overflow(&self, expr: &impl SymbolicExpr) -> bool {
        let symbols = self.builder.linear.symbols;
        let is_bounded =
            |symbol| symbols.get(symbol).ty.bits() <= 32 || self.builder.bound_parameters.contains(&symbol);
        symbols.is_affine(expr) && expr.symbols().into_iter().all(is_bounded)
    }

    fn build_atom(&mut self, atom: &Atom, ty: Scalar) -> LiftResult<ValueId> {
        let (symbols, index) = (self.builder.linear.symbols, AffineExpr::from(atom.clone()));
        let entry = as_symbol(&index).map(|symbol| (symbol, symbols.get(symbol)));
        let value = match (atom, entry.as_ref().map(|(symbol, entry)| (*symbol, &entry.kind))) {
            (_, Some((_, SymbolKind::Data(value)))) => self.build_value((*value, 0))?,
            (_, Some((_, SymbolKind::Rotating(depth, phases)))) => {
                self.build_wrapped_expr(&select_rotation_phase(phases, &AffineExpr::iterator(*depth)), symbols.pointer)?
            }
            (_, Some((_, SymbolKind::Product(factors)))) => {
                let factors: Vec<_> =
                    factors.iter().map(|factor| self.build_atom(factor, ty)).collect::<LiftResult<_>>()?;
                factors[1..].iter().fold(factors[0], |product, &factor| self.binary(Binary::Mul, product, factor))
            }
            (_, Some((symbol, _))) => self.build_symbol(symbol),
            (Atom::Select(condition, first, second), _) if !self.cannot_overflow(&index) => {
                let (condition, first, second) = (
                    self.build_condition(condition)?,
                    self.build_wrapped_expr(first, ty)?,
                    self.build_wrapped_expr(second, ty)?,
                );
                self.select(condition, first, second)
            }
            _ => self.push(Scalar::INDEX, Node::Affine(index)),
        };
        Ok(self.convert(value, ty))
    }

    /// Evaluates `condition` to an `i1` without overflow.
    pub fn build_condition(&mut self, condition: &Condition) -> LiftResult<ValueId> {
        let (parts, join) = match condition {
            _ if self.cannot_overflow(condition) && is_condition_within_limits(condition) => {
                return Ok(self.push(Scalar::BOOL, Node::Condition(condition.clone())));
            }
            Condition::All(parts) => (parts, Binary::And),
            Condition::Any(parts) => (parts, Binary::Or),
            Condition::AtLeastZero(index) | Condition::Zero(index) => {
                let (value, zero) = (self.build_expr(index, WIDE_INTEGER)?, self.constant(WIDE_INTEGER, 0));
                return Ok(self.compare(
                    if matches!(condition, Condition::Zero(_)) { Compare::Eq } else { Compare::Sge },
                    value,
                    zero,
                ));
            }
        };
        let parts: Vec<_> = parts.iter().map(|part| self.build_condition(part)).collect::<LiftResult<_>>()?;
        Ok(parts[1..].iter().fold(parts[0], |result, &part| self.binary(join, result, part)))
    }
}
