//! The checks that keep the parameters within [`PARAMETER_LIMIT`], so that no loop bound or subscript overflows.

use std::collections::BTreeSet;

use super::emitter::Emitter;
use super::instructions::emit_true;
use crate::base::op::Compare;
use crate::kernel::Register;
use crate::scop::{
    AffineExpr, ArrayId, Assumption, Atom, Body, InvariantId, Node, PARAMETER_LIMIT, Scop, WriteCheck,
    collect_parameters,
};

/// Returns the parameters of all loop bounds, subscripts, conditions and strides.
pub fn collect_limited_parameters(scop: &Scop) -> BTreeSet<InvariantId> {
    collect_parameters(|visitor| {
        for statement in scop.statements.values() {
            statement.domain.visit_atoms(visitor);
            visit_limited_atoms(scop, &statement.body, visitor);
            for write in statement.writes() {
                write.visit_atoms(visitor);
                visit_strides(scop, write.array, visitor);
            }
        }
        for assumption in &scop.assumptions {
            match assumption {
                Assumption::NonNegative { domain, products, .. } => {
                    domain.visit_atoms(visitor);
                    products.iter().for_each(|(_, expr)| expr.visit_atoms(visitor));
                }
                Assumption::Scan { domain, body, .. } => {
                    domain.visit_atoms(visitor);
                    visit_limited_atoms(scop, body, visitor);
                }
                Assumption::Unmodified(check) => visit_write_check(scop, check, visitor),
                _ => {}
            }
        }
    })
}

/// Visits the atoms of `body` and the strides of its reads. It skips the values that are plain sums of iterators and
/// parameters, because those are correct even if they wrap.
fn visit_limited_atoms(scop: &Scop, body: &Body, visitor: &mut dyn FnMut(&Atom)) {
    let nodes = body.values.values().map(|value| &value.node);
    let may_wrap = |node: &Node| matches!(node, Node::Affine(expr) if expr.is_affine());
    nodes.filter(|node| !may_wrap(node)).for_each(|node| node.visit_atoms(visitor));
    body.reads().for_each(|(_, read)| visit_strides(scop, read.array, visitor));
}

/// Visits the atoms of the domain, the subscripts and the strides of the write of `check`.
pub fn visit_write_check(scop: &Scop, check: &WriteCheck, visitor: &mut dyn FnMut(&Atom)) {
    check.domain.visit_atoms(visitor);
    check.write.visit_atoms(visitor);
    visit_strides(scop, check.write.array, visitor);
}

fn visit_strides(scop: &Scop, array: ArrayId, visitor: &mut dyn FnMut(&Atom)) {
    let strides = scop.list_array_and_tables(array).flat_map(|array| scop.arrays[array].get_strides());
    strides.for_each(|stride| stride.visit_atoms(visitor));
}

/// Emits an `i1` that is true if parameter `id` lies within [`PARAMETER_LIMIT`] of zero, and records that magnitude.
pub fn emit_parameter_limit_check(emitter: &mut Emitter, id: InvariantId) -> Register {
    let parameter = AffineExpr::parameter(id);
    if emitter.magnitudes.bound_expr(&parameter) <= PARAMETER_LIMIT as u128 {
        return emit_true(emitter.builder);
    }
    emitter.magnitudes.insert(id, PARAMETER_LIMIT as u128);
    let biased = emitter.bindings.emit_expr(emitter.builder, &(parameter + PARAMETER_LIMIT));
    let width = emitter.builder.index(2 * PARAMETER_LIMIT);
    emitter.builder.compare(Compare::Ule, biased, width)
}
