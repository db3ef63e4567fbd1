//! Undoes loop peeling. To remove a condition such as `k == 0`, LLVM clones the first iteration of an innermost loop
//! and runs the clone before the loop.

use itertools::Itertools;

use super::Rewriter;
use crate::analysis::tree_match::{NodeMatch, match_trees};
use crate::analysis::{Analyses, Preserved};
use crate::base::refusal::Result;
use crate::scop::{Access, AffineExpr, Body, Condition, LoopId, Node, Origin, Statement, TracedStatement, ValueId};

pub fn undo_peeling(rewriter: &mut Rewriter) -> Result<()> {
    for (loop_id, depth) in rewriter.list_loops_in_preorder() {
        while let Some(statements) = merge_peeled_iteration(rewriter, loop_id, depth)? {
            rewriter.apply("undo_peeling", Preserved::Nothing, |scop| scop.replace_statements(statements));
        }
    }
    Ok(())
}

/// Returns all statements with `loop_id` starting one iteration earlier, if each of its statements has a peeled clone.
fn merge_peeled_iteration(analyses: &Analyses, loop_id: LoopId, depth: usize) -> Result<Option<Vec<TracedStatement>>> {
    let original = analyses.statements.values().as_slice();
    let inside = analyses.list_statements_in(loop_id);
    let (start, iterator) = (inside[0].0 as usize, AffineExpr::iterator(depth));
    let Ok(first) = original[start].list_loop_bounds(depth).0.into_iter().exactly_one() else { return Ok(None) };
    let (is_peeled, is_later) = (iterator.clone().equals(first.clone() - 1), iterator.clone().at_least(first.clone()));
    let (mut preceding, mut clones) = ((0..start).rev(), Vec::new());
    let mut statements = analyses.trace_statements();
    for &id in inside.iter().rev() {
        let expected = analyses.statements[id].with_iterator(depth, &(first.clone() - 1));
        let mut candidates = preceding.by_ref().take_while(|&index| original[index].loops == expected.loops[..depth]);
        let clone = candidates.find_map(|index| Some((index, match_clone(&original[index], &expected)?.seed)));
        let Some((clone_index, seed)) = clone.filter(|_| expected.depth() == depth + 1) else { return Ok(None) };
        let peeled = analyses
            .get_parameter_space()
            .build_set(depth + 1, &original[clone_index].domain.clone().and(is_peeled.clone()));
        let merged = peeled.intersect_params(analyses.get_context().clone()).union(analyses.get_domain(id).clone());
        let domain = Condition::from_set(&merged.coalesce().gist_params(analyses.get_context().clone()))?;
        if matches!(domain, Condition::Any(_))
            || !analyses.get_domain(id).is_subset(&analyses.get_parameter_space().build_set(depth + 1, &is_later))?
        {
            return Ok(None);
        }
        clones.push((clone_index, seed));
        let clone_origin = Origin { condition: is_peeled.clone(), ..statements[clone_index].origins.remove(0) };
        let traced = &mut statements[id.0 as usize];
        traced.statement.domain = domain;
        traced.origins[0].condition = is_later.clone();
        traced.origins.push(clone_origin);
        if first.as_constant().is_some() {
            *traced = traced.substitute_iterator(depth, &(iterator.clone() - 1));
        }
    }
    // A statement that remains before the loop now runs ahead of the clones that preceded it.
    for (index, &(clone_index, _)) in (0..start).cartesian_product(&clones) {
        let is_removed = clones.contains(&(index, None));
        if index > clone_index && !is_removed && may_conflict(&original[index], &original[clone_index]) {
            return Ok(None);
        }
    }
    for (clone_index, seed) in clones {
        let Some(seed) = seed else {
            statements.remove(clone_index);
            continue;
        };
        let (initialization, mut body) = (&mut statements[clone_index].statement, Body::default());
        initialization.stores[0].value = body.values.push(initialization.body.values[seed].clone());
        initialization.body = body;
    }
    Ok(Some(statements))
}

/// Returns true if one statement writes an array that the other accesses.
fn may_conflict(first: &Statement, second: &Statement) -> bool {
    let accesses = |statement: &Statement, write: &Access| statement.accesses().any(|other| other.array == write.array);
    second.writes().any(|write| accesses(first, write)) || first.writes().any(|write| accesses(second, write))
}

struct CloneMatch {
    /// The invariant value that the clone uses where the loop reads its accumulator: a reduction's initial value.
    seed: Option<ValueId>,
}

/// Returns `None` unless `candidate`, a statement before a loop, is a clone of `expected`, a statement of the loop at
/// the peeled iteration.
fn match_clone(candidate: &Statement, expected: &Statement) -> Option<CloneMatch> {
    let (candidate_store, expected_store) = (candidate.single_store()?, expected.single_store()?);
    let mut seed = None;
    let match_nodes =
        |candidate_id, expected_node: &Node| match (&candidate.body.values[candidate_id].node, expected_node) {
            (Node::Constant(_) | Node::Invariant(_), Node::Read(read)) => NodeMatch::Decided(
                is_same_element(read, &expected_store.access) && *seed.get_or_insert(candidate_id) == candidate_id,
            ),
            (Node::Read(left), Node::Read(right)) => NodeMatch::Decided(is_same_element(left, right)),
            _ => NodeMatch::Structural,
        };
    let is_clone = !candidate.sets_errno()
        && !expected.sets_errno()
        && is_same_element(&candidate_store.access, &expected_store.access)
        && match_trees((&candidate.body, candidate_store.value), (&expected.body, expected_store.value), match_nodes);
    let may_read_seed = seed.is_some() && candidate.reads_array(candidate_store.access.array);
    (is_clone && !may_read_seed).then_some(CloneMatch { seed })
}

/// Returns true if both accesses are unconditional and have the same array and affine subscripts.
fn is_same_element(first: &Access, second: &Access) -> bool {
    [first, second].iter().all(|access| access.operands().next().is_none())
        && (first.array, &first.subscripts) == (second.array, &second.subscripts)
}
