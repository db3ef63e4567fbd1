//! The syntax tree of an infix expression, and its parser.

use super::scanner::{ParseResult, Scanner};

/// The operators, lowest precedence first. An operator precedes those of its level that are its prefixes.
const PRECEDENCE_LEVELS: [&[&str]; 9] =
    [&["or"], &["and"], COMPARISONS, &["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];
pub const COMPARISONS: &[&str] = &["<=", ">=", "==", "!=", "<", ">"];

#[derive(Clone)]
pub struct Infix<'t> {
    /// The start of the expression, for error messages.
    pub position: Scanner<'t>,
    pub kind: InfixKind<'t>,
}

#[derive(Clone)]
pub enum InfixKind<'t> {
    Number(&'t str),
    /// An identifier with zero or more subscripts.
    Name(&'t str, Vec<Infix<'t>>),
    Call(&'t str, Vec<Infix<'t>>),
    Negative(Box<Infix<'t>>),
    /// The first operand, followed by one or more operators of equal precedence with their right operands.
    Chain(Box<Infix<'t>>, Vec<(&'static str, Infix<'t>)>),
}

impl<'t> Infix<'t> {
    pub fn parse(scanner: &mut Scanner<'t>) -> ParseResult<Self> {
        Self::parse_chain(scanner, 0)
    }

    fn parse_chain(scanner: &mut Scanner<'t>, level: usize) -> ParseResult<Self> {
        let Some(operators) = PRECEDENCE_LEVELS.get(level) else { return Self::parse_operand(scanner) };
        let first = Self::parse_chain(scanner, level + 1)?;
        let mut rest = Vec::new();
        while let Some(&operator) = operators.iter().find(|operator| scanner.consume(operator)) {
            rest.push((operator, Self::parse_chain(scanner, level + 1)?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            Self { position: first.position, kind: InfixKind::Chain(Box::new(first), rest) }
        })
    }

    /// Parses a number, a name, a call, a negation or a parenthesized expression.
    pub fn parse_operand(scanner: &mut Scanner<'t>) -> ParseResult<Self> {
        let position = *scanner;

        let kind = if scanner.consume("(") {
            let enclosed = Self::parse(scanner)?;
            scanner.expect(")")?;
            enclosed.kind
        } else if scanner.consume("-") {
            InfixKind::Negative(Box::new(Self::parse_operand(scanner)?))
        } else if let Some(numeral) = scanner.parse_numeral() {
            InfixKind::Number(numeral)
        } else {
            let name = scanner.parse_word("an expression", Some)?;
            match scanner.consume("(") {
                true => InfixKind::Call(name, scanner.parse_list(")", Self::parse)?),
                false => InfixKind::Name(name, scanner.parse_bracketed(Self::parse)?),
            }
        };
        Ok(Self { position, kind })
    }
}
