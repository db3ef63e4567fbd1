//! Distributes the expensive terms out of a reduction that spans a whole nest. The additions must keep their order, but
//! the terms can be computed in vector lanes beforehand.

use itertools::Itertools;

use crate::analysis::Preserved;
use crate::base::Op;
use crate::base::op::Binary;
use crate::base::refusal::Result;
use crate::canonicalize::Rewriter;
use crate::scop::{
    Access, AffineExpr, Array, Body, Node, Scop, Statement, StatementRole, Storage, Store, TracedStatement, ValueId,
};

/// A term with fewer than `min_operation_count` operations stays, since the reduction's latency hides it.
pub fn distribute_reductions(rewriter: &mut Rewriter, min_operation_count: usize) -> Result<()> {
    let terms = rewriter.statements.iter().map(|(id, statement)| {
        let is_reorderable = rewriter.get_reductions()[id].is_some_and(|reduction| reduction.is_reorderable);
        if is_reorderable { Vec::new() } else { find_expensive_terms(statement, min_operation_count) }
    });
    let terms = terms.collect_vec();
    if !terms.iter().all(Vec::is_empty) {
        rewriter.apply("distribute_reductions", Preserved::Nothing, |scop| {
            let reductions = scop.trace_statements().into_iter().zip(terms);
            let statements = reductions.flat_map(|(traced, terms)| extract_terms(scop, traced, &terms)).collect_vec();
            scop.replace_statements(statements)
        });
    }
    Ok(())
}

/// Returns the expensive values that are combined with the accumulator of `statement` and do not depend on it.
fn find_expensive_terms(statement: &Statement, min_operation_count: usize) -> Vec<ValueId> {
    let Some(store) = statement.single_store() else { return Vec::new() };
    if statement.is_errno_ordered || !statement.reduces_whole_nest() {
        return Vec::new();
    }
    let values = &statement.body.values;
    let mut uses_accumulator: Vec<bool> = Vec::new();
    for value in values.values() {
        let is_accumulator = matches!(&value.node, Node::Read(read) if read.array == store.access.array);
        let operands = value.node.operands();
        uses_accumulator.push(is_accumulator || operands.iter().any(|operand| uses_accumulator[operand.0 as usize]));
    }
    let chain = values.values().zip(&uses_accumulator).filter(|(_, is_on_chain)| **is_on_chain);
    let terms = chain.flat_map(|(value, _)| value.node.operands()).filter(|term| !uses_accumulator[term.0 as usize]);
    terms.unique().filter(|&term| is_expensive(&statement.body.extract_slice(&[term]).0, min_operation_count)).collect()
}

fn is_expensive(term: &Body, min_operation_count: usize) -> bool {
    let operations =
        term.values.values().filter_map(|value| if let Node::Apply(op, _) = &value.node { Some(op) } else { None });
    let has_long_latency = |op: &Op| op.is_square_root() || matches!(op, Op::Binary(Binary::FDiv, _));
    operations.clone().any(has_long_latency) || operations.count() >= min_operation_count
}

/// Returns a statement for each of `terms` that stores it to a new temporary, followed by the rest of the reduction.
fn extract_terms(scop: &mut Scop, traced: TracedStatement, terms: &[ValueId]) -> Vec<TracedStatement> {
    if terms.is_empty() {
        return vec![traced];
    }
    let TracedStatement { statement: original, origins } = traced;
    let (mut rest, mut statements) = (original.body.clone(), Vec::new());
    for &term in terms {
        let (element, storage) = (original.body.values[term].ty, Storage::Temporary { rank: original.depth() });
        let array = scop.arrays.push(Array { name: String::new(), element, storage });
        let access = Access::new(array, (0..original.depth()).map(AffineExpr::iterator));
        let (body, new_ids) = original.body.extract_slice(&[term]);
        let stores = vec![Store { access: access.clone(), value: new_ids[&term] }];
        statements.push(TracedStatement::new_copy(Statement {
            body,
            stores,
            role: StatementRole::ReductionTerm,
            ..original.clone()
        }));
        rest.values[term].node = Node::Read(access);
    }
    // A call whose only use is to set `errno` stays with the reduction.
    let extracted = original.body.extract_slice(terms).1;
    let effects = rest.find_errno_calls().filter(|id| !extracted.contains_key(id));
    let roots = effects.chain(original.stores.iter().flat_map(Store::operands)).collect_vec();
    let (body, new_ids) = rest.extract_slice(&roots);
    let stores = original.stores.iter().map(|store| store.renumbered(&|old| new_ids[&old])).collect();
    statements.push(TracedStatement { statement: Statement { body, stores, ..original }, origins });
    statements
}
