//! Formats the parts of a scop in C-like syntax, with the source's names. Unlike the text form, this cannot be parsed.

use itertools::Itertools;

use crate::base::PrimaryMap;
use crate::base::op::{Binary, Op};
use crate::base::text::format_constant;
use crate::scop::{
    Access, AffineExpr, ArrayId, Condition, Invariant, InvariantId, Node, Scop, Source, StatementId, Storage,
    Subscript, ValueId,
};

/// Shared operands can double the length of an expression at each level, so a longer one is elided.
const MAX_EXPRESSION_LENGTH: usize = 240;

pub struct SourceNames<'s> {
    scop: &'s Scop,
    invariants: PrimaryMap<InvariantId, Expression>,
    arrays: PrimaryMap<ArrayId, String>,
}

#[derive(Clone)]
struct Expression {
    text: String,
    precedence: Precedence,
}

/// The precedence of the outermost operator of an expression.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Lowest,
    Sum,
    Product,
    Primary,
}

impl Expression {
    fn new(text: String, precedence: Precedence) -> Self {
        if text.len() > MAX_EXPRESSION_LENGTH { Self::from_primary("...".into()) } else { Self { text, precedence } }
    }

    fn from_primary(text: String) -> Self {
        Self { text, precedence: Precedence::Primary }
    }

    fn from_text(text: String) -> Self {
        let precedence = if text.contains(' ') { Precedence::Lowest } else { Precedence::Primary };
        Self::new(text, precedence)
    }

    fn parenthesize(&self, min_precedence: Precedence) -> String {
        if self.precedence < min_precedence { format!("({})", self.text) } else { self.text.clone() }
    }

    fn from_infix(left: &Self, operator: &str, right: &Self) -> Self {
        let (precedence, right_precedence) = match operator {
            "+" | "-" => (Precedence::Sum, Precedence::Product),
            "*" | "/" | "%" => (Precedence::Product, Precedence::Primary),
            _ => (Precedence::Lowest, Precedence::Sum),
        };
        Self::new(
            format!(
                "{} {operator} {}",
                left.parenthesize(precedence.max(Precedence::Sum)),
                right.parenthesize(right_precedence)
            ),
            precedence,
        )
    }

    /// Formats `op` applied to `operands`. Casts are omitted, since they are mostly implicit in the source.
    fn from_operation(op: &Op, operands: &[&Self]) -> Self {
        let format_call = |name: &str| {
            Self::new(
                format!("{name}({})", operands.iter().map(|operand| &operand.text).join(", ")),
                Precedence::Primary,
            )
        };
        match (op, operands) {
            (Op::Cast(_) | Op::Freeze, &[operand]) | (Op::OpaqueSelect, &[_, operand, _]) => operand.clone(),
            (Op::FNeg(_), [operand]) => {
                Self::new(format!("-{}", operand.parenthesize(Precedence::Primary)), Precedence::Product)
            }
            (Op::Offset, [pointer, bytes]) => Self::from_infix(pointer, "+", bytes),
            (Op::Binary(binary, _), [left, right]) => get_operator(*binary)
                .map_or_else(|| format_call(&binary.to_string()), |operator| Self::from_infix(left, operator, right)),
            (Op::Compare(compare, _), [left, right]) => {
                let name = compare.to_string();
                let operators = [("eq", "=="), ("ne", "!="), ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")];
                let operator = operators.iter().find(|(suffix, _)| name.ends_with(suffix));
                operator.map_or_else(|| format_call(&name), |(_, operator)| Self::from_infix(left, operator, right))
            }
            (Op::Select(_), [condition, if_true, if_false]) => {
                let (if_true, if_false) =
                    (if_true.parenthesize(Precedence::Sum), if_false.parenthesize(Precedence::Sum));
                Self::new(format!("{} ? {if_true} : {if_false}", condition.text), Precedence::Lowest)
            }
            (Op::Intrinsic(name, _), [left, right, addend]) if name == "fmuladd" || name == "fma" => {
                Self::from_infix(addend, "+", &Self::from_infix(left, "*", right))
            }
            (Op::Intrinsic(name, _) | Op::Call { callee: name, .. }, _) => format_call(name),
            _ => format_call("operation"),
        }
    }
}

fn get_operator(binary: Binary) -> Option<&'static str> {
    Some(match binary {
        Binary::Add | Binary::FAdd => "+",
        Binary::Sub | Binary::FSub => "-",
        Binary::Mul | Binary::FMul => "*",
        Binary::SDiv | Binary::UDiv | Binary::FDiv => "/",
        Binary::SRem | Binary::URem | Binary::FRem => "%",
        Binary::Shl => "<<",
        Binary::LShr | Binary::AShr => ">>",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax => return None,
    })
}

impl<'s> SourceNames<'s> {
    pub fn new(scop: &'s Scop) -> Self {
        let mut names = Self { scop, invariants: PrimaryMap::default(), arrays: PrimaryMap::default() };
        for (id, invariant) in scop.invariants.iter() {
            let expression = names.format_definition(id, invariant);
            names.invariants.push(expression);
        }
        for (id, array) in scop.arrays.iter() {
            let name = match (&array.storage, array.name.as_str()) {
                (Storage::Strided { base, .. }, "") if !scop.invariants[*base].name.is_empty() => {
                    scop.invariants[*base].name.clone()
                }
                (_, "") => id.to_string(),
                (_, name) => name.into(),
            };
            // Fields of one struct, and the copies of a temporary, may share a name.
            let is_taken = names.arrays.values().any(|other| *other == name);
            names.arrays.push(if is_taken { format!("{name}#{}", id.0) } else { name });
        }
        names
    }

    fn format_definition(&self, id: InvariantId, invariant: &Invariant) -> Expression {
        match &invariant.source {
            _ if !invariant.name.is_empty() => Expression::from_primary(invariant.name.clone()),
            Source::Constant(bits) => Expression::from_primary(format_constant(invariant.ty, *bits)),
            Source::Affine(expr) => Expression::from_text(self.substitute_names(&expr.to_string(), None)),
            Source::Apply { op, operands, .. } => {
                Expression::from_operation(op, &operands.iter().map(|&operand| &self.invariants[operand]).collect_vec())
            }
            Source::Load { address, .. } => Expression::new(
                format!("*{}", self.invariants[*address].parenthesize(Precedence::Primary)),
                Precedence::Product,
            ),
            Source::LiveIn(_) | Source::LiveOut(_) => Expression::from_primary(id.to_string()),
        }
    }

    pub fn format_invariant(&self, id: InvariantId) -> String {
        self.invariants[id].parenthesize(Precedence::Primary)
    }

    pub fn get_array_name(&self, id: ArrayId) -> &str {
        &self.arrays[id]
    }

    pub fn get_iterator_name(&self, statement: StatementId, depth: usize) -> String {
        let name = &self.scop.loops[self.scop.statements[statement].loops[depth]].name;
        if name.is_empty() { format!("i{depth}") } else { name.clone() }
    }

    /// Formats `expr` with the iterator names of `statement`. If that is `None`, iterators keep their ids.
    pub fn format_affine(&self, expr: &AffineExpr, statement: Option<StatementId>) -> String {
        self.substitute_names(&expr.to_string(), statement)
    }

    pub fn format_condition(&self, condition: &Condition, statement: Option<StatementId>) -> String {
        self.substitute_names(&condition.to_string(), statement)
    }

    /// Replaces the ids in `text`, the text form of an affine expression or a condition, by source names.
    fn substitute_names(&self, text: &str, statement: Option<StatementId>) -> String {
        let find_name = |word: &str| match (word.split_at_checked(1)?, statement) {
            (("p", number), _) => Some(self.format_invariant(InvariantId(number.parse().ok()?))),
            (("i", number), Some(statement)) => Some(self.get_iterator_name(statement, number.parse().ok()?)),
            _ => None,
        };
        let words = text.chars().chunk_by(char::is_ascii_alphanumeric);
        words
            .into_iter()
            .map(|(_, word)| String::from_iter(word))
            .map(|word| find_name(&word).unwrap_or(word))
            .collect()
    }

    /// Formats a statement as assignments, such as `C[i][j] = C[i][j] + A[i][k] * B[k][j]`.
    pub fn format_statement(&self, id: StatementId) -> String {
        let statement = &self.scop.statements[id];
        let mut expressions = PrimaryMap::<ValueId, Expression>::default();
        for value in statement.body.values.values() {
            let expression = match &value.node {
                Node::Constant(bits) => Expression::from_primary(format_constant(value.ty, *bits)),
                Node::Invariant(invariant) => self.invariants[*invariant].clone(),
                Node::Affine(expr) => Expression::from_text(self.format_affine(expr, Some(id))),
                Node::Condition(condition) => Expression::from_text(self.format_condition(condition, Some(id))),
                Node::Read(access) => {
                    Expression::new(self.format_access(access, id, &expressions), Precedence::Primary)
                }
                Node::Apply(op, operands) => {
                    Expression::from_operation(op, &operands.iter().map(|&operand| &expressions[operand]).collect_vec())
                }
            };
            expressions.push(expression);
        }
        let stores = statement.stores.iter().map(|store| {
            let condition = store
                .access
                .predicate
                .map(|condition| format!("if {}: ", expressions[condition].text))
                .unwrap_or_default();
            format!(
                "{condition}{} = {}",
                self.format_access(&store.access, id, &expressions),
                expressions[store.value].text
            )
        });
        stores.format("; ").to_string()
    }

    fn format_access(
        &self,
        access: &Access,
        statement: StatementId,
        expressions: &PrimaryMap<ValueId, Expression>,
    ) -> String {
        let subscripts = access.subscripts.iter().map(|subscript| match subscript {
            Subscript::Affine(expr) => format!("[{}]", self.format_affine(expr, Some(statement))),
            Subscript::Data(value) => format!("[{}]", expressions[*value].text),
        });
        format!("{}{}", self.get_array_name(access.array), subscripts.format(""))
    }
}
