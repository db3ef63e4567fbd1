//! Witnesses: how the statement instances of a rewritten scop relate to those of the scop before the rewrite.

use super::{AffineExpr, Atom, Condition, Scop, Statement, StatementId};
use crate::base::PrimaryMap;

/// A rewrite's claim about its result. `verify::check_rewrite` proves it or rejects the rewrite.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    /// For each new statement, origins whose conditions partition its domain. A statement without origins is a *copy*:
    /// it has no counterpart in the old scop, and only passes a value on to its readers.
    pub origins: PrimaryMap<StatementId, Vec<Origin>>,
}

/// Each new instance `i` that satisfies `condition` stores the same values as the old instance `statement[iterators(i)]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub statement: StatementId,
    pub condition: Condition,
    pub iterators: Vec<AffineExpr>,
}

/// A statement under construction by a rewrite, with its entry in [`Witness::origins`].
#[derive(Clone, Debug)]
pub struct TracedStatement {
    pub statement: Statement,
    pub origins: Vec<Origin>,
}

impl Witness {
    /// Returns the witness of a rewrite that keeps the statements of `scop` and their instances.
    pub fn identity(scop: &Scop) -> Self {
        Self { origins: scop.trace_statements().into_iter().map(|traced| traced.origins).collect() }
    }

    pub fn has_copies(&self) -> bool {
        self.origins.values().any(Vec::is_empty)
    }
}

impl TracedStatement {
    pub fn new_copy(statement: Statement) -> Self {
        Self { statement, origins: Vec::new() }
    }

    /// Applies [`AffineExpr::rewrite`] to the statement and to its origins.
    pub fn rewrite(&self, map_atom: &dyn Fn(&Atom) -> AffineExpr) -> Self {
        let rewrite_origin = |origin: &Origin| Origin {
            statement: origin.statement,
            condition: origin.condition.rewrite(map_atom),
            iterators: origin.iterators.iter().map(|expr| expr.rewrite(map_atom)).collect(),
        };
        Self { statement: self.statement.rewrite(map_atom), origins: self.origins.iter().map(rewrite_origin).collect() }
    }

    /// Replaces the iterator at `depth` by `value`.
    pub fn substitute_iterator(&self, depth: usize, value: &AffineExpr) -> Self {
        self.rewrite(&super::affine_expr::replace_iterator(depth, value))
    }

    /// Returns the part of the statement whose instances satisfy `condition`.
    pub fn restrict_domain(&self, condition: Condition) -> Self {
        let mut part = self.clone();
        part.statement.domain = part.statement.domain.and(condition);
        part
    }
}

/// One applied rewrite. Its result is the input of the next one, or the final scop.
#[derive(Clone)]
pub struct Rewrite {
    pub name: &'static str,
    pub input: Scop,
    pub witness: Witness,
}
