//! Turns the expressions of one statement into its body.

use super::infix::{Infix, InfixKind};
use super::scanner::ParseResult;
use super::{Context, Predicate, ScopBuilder};
use crate::base::machine::arithmetic::encode_float;
use crate::base::op::{Binary, Cast, Compare, FastMath};
use crate::base::{Op, Scalar, SourceLocation};

use crate::base::text::parse_scalar_type;

use crate::scop::{Access, ArrayId, Body, Condition, Node, Source, Statement, Store, Subscript, Value, ValueId};

pub struct StatementBuilder<'a, 't> {
    builder: &'a mut ScopBuilder,
    context: &'a Context<'t>,
    body: Body,
    predicate: Option<ValueId>,
}

impl<'a, 't> StatementBuilder<'a, 't> {
    pub fn new(builder: &'a mut ScopBuilder, context: &'a Context<'t>) -> ParseResult<Self> {
        let mut values = Self { builder, context, body: Body::default(), predicate: None };
        for (predicate, expected) in &context.predicates {
            let mut condition = match predicate {
                Predicate::Computed(infix) => values.build_value(infix, Scalar::BOOL)?,
                Predicate::Stored(flag) => values.push(Scalar::BOOL, Node::Read(Access::new(*flag, []))),
            };
            if !expected {
                let all_ones = values.push(Scalar::BOOL, Node::Constant(1));
                condition = values.apply(Scalar::BOOL, Op::binary(Binary::Xor), [condition, all_ones]);
            }
            let conjunction =
                values.predicate.map(|outer| values.apply(Scalar::BOOL, Op::binary(Binary::And), [outer, condition]));
            values.predicate = conjunction.or(Some(condition));
        }
        Ok(values)
    }

    pub fn finish(self, stores: Vec<Store>) -> Statement {
        let Self { context, body, .. } = self;
        let is_errno_ordered = body.values.values().any(|value| matches!(value.node, Node::Apply(Op::Call { .. }, _)));
        let (loops, domain) = (context.loops.clone(), Condition::all(context.conditions.clone()));
        Statement {
            location: SourceLocation::default(),
            loops,
            domain,
            body,
            stores,
            is_errno_ordered,
            role: Default::default(),
        }
    }

    fn push(&mut self, ty: Scalar, node: Node) -> ValueId {
        let value = Value { ty, node };
        let existing = self.body.values.iter().find(|(_, existing)| **existing == value).map(|(id, _)| id);
        existing.unwrap_or_else(|| self.body.values.push(value))
    }

    fn apply(&mut self, ty: Scalar, op: Op, operands: impl Into<Vec<ValueId>>) -> ValueId {
        self.push(ty, Node::Apply(op, operands.into()))
    }

    /// Returns `value` where the predicate of the statement is true, and otherwise 1, because its reads then yield
    /// arbitrary values.
    fn select_one_if_inactive(&mut self, value: ValueId, ty: Scalar) -> ValueId {
        let Some(predicate) = self.predicate else { return value };
        let one = self.push(ty, Node::Constant(if ty.is_float() { encode_float(ty, 1.0) } else { 1 }));
        self.apply(ty, Op::Select(FastMath::NONE), [predicate, value, one])
    }

    pub fn build_access(&mut self, array: ArrayId, subscripts: &[Infix]) -> ParseResult<Access> {
        let subscript = |infix: &Infix| {
            self.builder.declare_parameters(infix, self.context);
            let affine = self.builder.to_affine(infix, self.context).map(Subscript::Affine);
            affine.or_else(|_| self.build_value(infix, Scalar::INDEX).map(Subscript::Data))
        };
        let subscripts = subscripts.iter().map(subscript).collect::<ParseResult<_>>()?;
        Ok(Access { array, subscripts, predicate: self.predicate, instruction: None })
    }

    /// Returns the type of `infix`, or `None` if it has only numbers, whose type comes from the context.
    fn infer_type(&self, infix: &Infix) -> Option<Scalar> {
        match &infix.kind {
            InfixKind::Number(_) => None,
            InfixKind::Name(name, _) if self.builder.find_affine_atom(name, self.context).is_some() => {
                Some(Scalar::INDEX)
            }
            InfixKind::Name(name, _) => Some(self.builder.get_type(name)),
            InfixKind::Negative(operand) => self.infer_type(operand),
            InfixKind::Call(name, operands) => parse_scalar_type(name).or_else(|| self.infer_common_type(operands)),
            InfixKind::Chain(_, rest) if matches!(rest[0].0, "and" | "or") || parse_comparison(rest[0].0).is_some() => {
                Some(Scalar::BOOL)
            }
            InfixKind::Chain(first, rest) => {
                self.infer_common_type(rest.iter().map(|(_, operand)| operand).chain([&**first]))
            }
        }
    }

    fn infer_common_type<'i>(&self, operands: impl IntoIterator<Item = &'i Infix<'i>>) -> Option<Scalar> {
        operands.into_iter().filter_map(|operand| self.infer_type(operand)).max()
    }

    pub fn build_value(&mut self, infix: &Infix, expected: Scalar) -> ParseResult<ValueId> {
        let ty = self.infer_type(infix).unwrap_or(expected);
        let value = self.build_uncast_value(infix, ty)?;
        let cast = match (ty, expected) {
            _ if ty == expected => return Ok(value),
            (Scalar::BOOL, Scalar::Int(_)) => Cast::ZExt,
            (Scalar::Int(_), Scalar::Int(_)) => {
                if ty < expected {
                    Cast::SExt
                } else {
                    Cast::Trunc
                }
            }
            (Scalar::Int(_), _) => Cast::SiToFp,
            (_, Scalar::Int(_)) => Cast::FpToSi,
            _ => {
                if ty < expected {
                    Cast::FpExt
                } else {
                    Cast::FpTrunc
                }
            }
        };
        Ok(self.apply(expected, Op::Cast(cast), [value]))
    }

    fn build_uncast_value(&mut self, infix: &Infix, ty: Scalar) -> ParseResult<ValueId> {
        if let (Ok(expr), Scalar::INDEX) = (self.builder.to_affine(infix, self.context), ty) {
            return Ok(self.push(
                ty,
                expr.as_constant().map_or(Node::Affine(expr), |value| Node::Constant(value as u64 as u128)),
            ));
        }
        if let Ok(condition) = self.builder.to_condition(infix, self.context) {
            return Ok(self.push(ty, Node::Condition(condition)));
        }
        match &infix.kind {
            InfixKind::Number(numeral) => match parse_constant(ty, numeral) {
                Some(bits) => Ok(self.push(ty, Node::Constant(bits))),
                None => infix.position.fail_expected(&format!("a constant of type {ty}")),
            },
            InfixKind::Name(name, subscripts) => self.build_name(name, subscripts, ty),
            InfixKind::Negative(operand) => {
                let operand = self.build_value(operand, ty)?;
                if ty.is_float() {
                    return Ok(self.apply(ty, Op::FNeg(FastMath::NONE), [operand]));
                }
                let zero = self.push(ty, Node::Constant(0));
                Ok(self.apply(ty, Op::binary(Binary::Sub), [zero, operand]))
            }
            InfixKind::Call(name, operands) => {
                self.build_call(name, operands, ty)?.map_or_else(|| infix.position.fail_expected("a function"), Ok)
            }
            InfixKind::Chain(first, rest) => self.build_chain(first, rest, ty),
        }
    }

    fn build_name(&mut self, name: &str, subscripts: &[Infix], ty: Scalar) -> ParseResult<ValueId> {
        let is_result = self.builder.attributes.contains(&("out", name.to_owned()));
        let node = if subscripts.is_empty() && self.builder.find_array(name).is_none() && !is_result {
            Node::Invariant(self.builder.get_or_add_invariant(name, ty, Source::LiveIn))
        } else {
            let array = self.builder.get_or_add_array(name, subscripts.len());
            Node::Read(self.build_access(array, subscripts)?)
        };
        let value = self.push(ty, node);
        // As in a lifted scop, no floating-point operation receives the arbitrary result of a read whose predicate is
        // false.
        Ok(if ty.is_float() { self.select_one_if_inactive(value, ty) } else { value })
    }

    fn build_chain(&mut self, first: &Infix, rest: &[(&str, Infix)], ty: Scalar) -> ParseResult<ValueId> {
        if let [(operator, second)] = rest
            && let Some((integer, float)) = parse_comparison(operator)
        {
            let operand_type = self.infer_common_type([first, second]).unwrap_or(Scalar::Double);
            let operands = [self.build_value(first, operand_type)?, self.build_value(second, operand_type)?];
            return Ok(self.apply(ty, Op::compare(if operand_type.is_float() { float } else { integer }), operands));
        }
        rest.iter().try_fold(self.build_value(first, ty)?, |left, (operator, operand)| {
            let Some(binary) = parse_binary(operator, ty) else {
                return operand.position.fail(format!("no '{operator}' for {ty}"));
            };
            let right = self.build_value(operand, ty)?;
            let right = if binary.can_trap() { self.select_one_if_inactive(right, ty) } else { right };
            Ok(self.apply(ty, Op::binary(binary), [left, right]))
        })
    }

    fn build_call(&mut self, name: &str, operands: &[Infix], ty: Scalar) -> ParseResult<Option<ValueId>> {
        let get_operand_type = |index| if name == "select" && index == 0 { Scalar::BOOL } else { ty };
        let operands =
            operands.iter().enumerate().map(|(index, operand)| self.build_value(operand, get_operand_type(index)));
        let mut operands = operands.collect::<ParseResult<Vec<_>>>()?;
        let intrinsic = |name: &str| Op::Intrinsic(name.to_owned(), FastMath::NONE);
        let op = match (name, ty.is_float(), operands.len()) {
            (_, _, 1) if parse_scalar_type(name).is_some() => return Ok(Some(operands[0])),
            ("select", _, 3) => Op::Select(FastMath::NONE),
            ("min", false, 2) => Op::binary(Binary::SMin),
            ("max", false, 2) => Op::binary(Binary::SMax),
            ("min" | "max", true, 2) => intrinsic(&format!("{name}num")),
            ("abs", true, 1) => intrinsic("fabs"),
            ("abs", false, 1) | ("sqrt", true, 1) => intrinsic(name),
            ("fma", true, 3) => intrinsic("fmuladd"),
            ("log" | "exp", true, 1) => {
                let safe_operand = Some(encode_float(ty, 1.0) as u64);
                operands[0] = self.select_one_if_inactive(operands[0], ty);
                Op::Call { callee: name.to_owned(), sets_errno: true, safe_operand, flags: FastMath::NONE }
            }
            _ => return Ok(None),
        };
        Ok(Some(self.apply(ty, op, operands)))
    }
}

/// Returns the integer and the floating-point predicate for `operator`.
fn parse_comparison(operator: &str) -> Option<(Compare, Compare)> {
    Some(match operator {
        "==" => (Compare::Eq, Compare::FOeq),
        "!=" => (Compare::Ne, Compare::FUne),
        "<" => (Compare::Slt, Compare::FOlt),
        "<=" => (Compare::Sle, Compare::FOle),
        ">" => (Compare::Sgt, Compare::FOgt),
        ">=" => (Compare::Sge, Compare::FOge),
        _ => return None,
    })
}

fn parse_binary(operator: &str, ty: Scalar) -> Option<Binary> {
    Some(match (operator, ty.is_float()) {
        ("+", true) => Binary::FAdd,
        ("-", true) => Binary::FSub,
        ("*", true) => Binary::FMul,
        ("/", true) => Binary::FDiv,
        ("+", false) => Binary::Add,
        ("-", false) => Binary::Sub,
        ("*", false) => Binary::Mul,
        ("/", false) => Binary::SDiv,
        ("%", false) => Binary::SRem,
        ("&" | "and", false) => Binary::And,
        ("|" | "or", false) => Binary::Or,
        ("^", false) => Binary::Xor,
        ("<<", false) => Binary::Shl,
        (">>", false) => Binary::AShr,
        _ => return None,
    })
}

/// Returns the bits of `numeral`, a decimal or hexadecimal number without a sign, or `None` if `ty` cannot hold it.
fn parse_constant(ty: Scalar, numeral: &str) -> Option<u128> {
    let bits = match (numeral.strip_prefix("0x"), ty) {
        (Some(digits), _) => u128::from_str_radix(digits, 16).ok()?,
        (None, Scalar::Float) => numeral.parse::<f32>().ok()?.to_bits().into(),
        (None, Scalar::Double) => numeral.parse::<f64>().ok()?.to_bits().into(),
        (None, _) => numeral.parse().ok()?,
    };
    (bits <= u128::MAX >> (128 - ty.bits())).then_some(bits)
}
