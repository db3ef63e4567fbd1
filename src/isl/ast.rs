//! isl's AST builder, which produces compact expressions for functions of parameters.

use std::ffi::c_int;

use super::context::get_last_error;
use super::object::{Context, Val};
use super::{PwAff, Set};
use crate::base::refusal::Result;

object!(Build, "isl_ast_build");
object!(RawExpression, "isl_ast_expr");
object!(Name, "isl_id");

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expression {
    Integer(i64),
    Name(String),
    Apply(Operator, Vec<Expression>),
}

/// The variants are in the order of `isl_ast_expr_op_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum Operator {
    And,
    AndThen,
    Or,
    OrElse,
    Max,
    Min,
    Minus,
    Add,
    Sub,
    Mul,
    ExactQuotient,
    FloorQuotient,
    PositiveQuotient,
    PositiveRemainder,
    ZeroRemainder,
    Conditional,
    Select,
    Eq,
    Le,
    Lt,
    Ge,
    Gt,
}

impl Expression {
    /// Returns an expression that equals `function`, a function of parameters, on its domain within `context`.
    pub fn from_pw_aff(function: PwAff, context: Set) -> Result<Self> {
        call!("isl_options_set_ast_build_detect_min_max", (Context, Context), (1, usize) -> c_int);
        let build = call!("isl_ast_build_from_context", (context, Set) -> Build);
        Self::from_raw_expression(
            &call!("isl_ast_build_expr_from_pw_aff", (&build, &Build), (function, PwAff) -> RawExpression),
        )
    }

    fn from_raw_expression(raw: &RawExpression) -> Result<Self> {
        const OPERATION: usize = 0;
        const NAME: usize = 1;
        match call!("isl_ast_expr_get_type", (raw, &RawExpression) -> Result<usize>)? {
            OPERATION => {
                let code = call!("isl_ast_expr_op_get_type", (raw, &RawExpression) -> Result<usize>)?;
                let operands =
                    (0..call!("isl_ast_expr_op_get_n_arg", (raw, &RawExpression) -> Result<usize>)?).map(|index| {
                        Self::from_raw_expression(
                            &call!("isl_ast_expr_op_get_arg", (raw, &RawExpression), (index, usize) -> RawExpression),
                        )
                    });
                Ok(Self::Apply(Operator::from_repr(code).ok_or_else(get_last_error)?, operands.collect::<Result<_>>()?))
            }
            NAME => {
                let name = call!("isl_ast_expr_id_get_id", (raw, &RawExpression) -> Name);
                call!("isl_id_get_name", (&name, &Name) -> Option<String>).map(Self::Name).ok_or_else(get_last_error)
            }
            _ => call!("isl_ast_expr_int_get_val", (raw, &RawExpression) -> Val).to_integer().map(Self::Integer),
        }
    }
}
