//! Replaces a scalar accumulator by the array element that receives its result, if no other access to that element
//! intervenes. This undoes LLVM's promotion of memory to registers, and saves the plan a buffer.

use itertools::Itertools;

use super::{Rewriter, remove_statements};
use crate::analysis::{Analyses, Preserved};
use crate::base::refusal::Result;
use crate::isl::Dim;
use crate::scop::{Access, AffineExpr, ArrayId, Condition, Statement, StatementId, Subscript, Witness};

pub fn demote_accumulators(rewriter: &mut Rewriter) -> Result<()> {
    for scalar in rewriter.arrays.keys() {
        let Some(element) = find_destination(rewriter, scalar)? else { continue };
        rewriter.apply("demote_accumulators", Preserved::Nothing, |scop| {
            let accesses = scop.statements.values_mut().flat_map(Statement::accesses_mut);
            for access in accesses.filter(|access| access.array == scalar) {
                (access.array, access.subscripts) = (element.array, element.subscripts.clone());
            }
            Witness::identity(scop)
        });
        let no_ops = rewriter.statements.keys().filter(|&id| rewriter.statements[id].is_self_copy()).collect_vec();
        remove_statements(rewriter, "remove_self_copies", &no_ops);
    }
    Ok(())
}

/// Returns the write of the last statement that uses `scalar`, if its element can replace `scalar`.
fn find_destination(analyses: &Analyses, scalar: ArrayId) -> Result<Option<Access>> {
    let uses_scalar = |id: &StatementId| analyses.statements[*id].accesses().any(|access| access.array == scalar);
    let users = analyses.statements.keys().filter(uses_scalar).collect_vec();
    let (&[first, .., last], true) =
        (users.as_slice(), analyses.arrays[scalar].is_temporary() && analyses.rank(scalar) == 0)
    else {
        return Ok(None);
    };
    let Some(store) = analyses.statements[last].single_store() else { return Ok(None) };
    let (element, depth) = (&store.access, analyses.statements[last].depth());
    let array = &analyses.arrays[element.array];
    // A reduction over several loops is never tiled along them, so it is faster in a register throughout.
    let writers = users.iter().map(|&id| &analyses.statements[id]).filter(|statement| statement.writes_array(scalar));
    let reduces_over_one_loop = writers.map(Statement::depth).max() == Some(depth + 1);
    let can_hold_scalar =
        !array.is_temporary() && array.element == analyses.arrays[scalar].element && element.is_must_write();
    let is_local_to_iteration = depth > 0
        && analyses.statements[first].depth() == depth
        && users.iter().all(|&id| analyses.shared_depth(id, last) == depth);
    // An element that several iterations write would add dependences that a privatized scalar does not have.
    if !reduces_over_one_loop
        || !can_hold_scalar
        || !is_local_to_iteration
        || element.is_invariant_in(depth - 1)
        || !analyses.is_written_before_read(&users, scalar, depth)?
    {
        return Ok(None);
    }
    for &id in &users {
        let inner_depth = analyses.statements[id].depth() - depth;
        if !analyses
            .get_domain(id)
            .clone()
            .project_out(Dim::Out, depth, inner_depth)
            .is_subset(analyses.get_domain(last))?
        {
            return Ok(None);
        }
    }
    // Between the first write of the scalar and the final store, nothing else may access the element.
    for (id, statement) in analyses.statements.iter().filter(|(id, _)| (first..=last).contains(id)) {
        let reads = statement.body.reads().map(|(_, read)| (read, id != first));
        for (access, intervenes) in reads.chain(statement.writes().map(|write| (write, id != last))) {
            if access.array == element.array && intervenes && may_access_element(analyses, id, access, element)? {
                return Ok(None);
            }
        }
    }
    Ok(Some(element.clone()))
}

/// Returns true if, in some instance of statement `id`, `access` may select the same element as `element`.
fn may_access_element(analyses: &Analyses, id: StatementId, access: &Access, element: &Access) -> Result<bool> {
    let pairs =
        access.subscripts.iter().map(Subscript::as_affine).zip(element.subscripts.iter().map(Subscript::as_affine));
    let equations = pairs.filter_map(|(left, right)| Some(AffineExpr::equals(left?.clone(), right?.clone())));
    let instances =
        analyses.get_parameter_space().build_set(analyses.statements[id].depth(), &Condition::all(equations));
    Ok(!instances.is_disjoint(analyses.get_domain(id))?)
}
