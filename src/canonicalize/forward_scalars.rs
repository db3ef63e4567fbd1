//! Forward substitution: moves the computation of a scalar into the statements that read it. They then need no buffer
//! between them and may be scheduled apart. If they stay together, value numbering still computes the scalar once.

use itertools::Itertools;

use super::Rewriter;
use crate::analysis::{Analyses, Preserved};
use crate::base::Op;
use crate::base::refusal::Result;
use crate::isl::Dim;
use crate::scop::{ArrayId, BodyBuilder, Node, Statement, StatementId};

/// The maximum number of values in a reader's body after substitution.
const MAX_BODY_SIZE: usize = 96;
/// The maximum number of values in a definition that is substituted into a deeper loop.
const MAX_INVARIANT_SIZE: usize = 8;

pub fn forward_scalars(rewriter: &mut Rewriter) -> Result<()> {
    for scalar in rewriter.arrays.keys() {
        let Some(writer) = find_forwardable_writer(rewriter, scalar)? else { continue };
        rewriter.apply("forward_scalars", Preserved::Nothing, |scop| {
            let mut statements = scop.trace_statements();
            let definition = statements.remove(writer.0 as usize).statement;
            for reader in statements.iter_mut().filter(|traced| traced.statement.reads_array(scalar)) {
                reader.statement = substitute_definition(&reader.statement, &definition);
            }
            scop.replace_statements(statements)
        });
    }
    Ok(())
}

/// Returns the only writer of `scalar`, if each reader follows it in the same iteration and would compute the same value.
fn find_forwardable_writer(analyses: &Analyses, scalar: ArrayId) -> Result<Option<StatementId>> {
    let writers = analyses.statements.iter().filter(|(_, statement)| statement.writes_array(scalar));
    let (Some((id, writer)), true) =
        (writers.exactly_one().ok(), analyses.arrays[scalar].is_temporary() && analyses.rank(scalar) == 0)
    else {
        return Ok(None);
    };
    let Some(store) = writer.single_store() else { return Ok(None) };
    let is_in_same_loops = |other: &StatementId| analyses.shared_depth(id, *other) == writer.depth();
    let readers =
        analyses.statements.keys().filter(|&other| analyses.statements[other].reads_array(scalar)).collect_vec();
    // For a single reader in the same loops, only the statements between the two can overwrite an operand.
    let may_intervene = |other: &StatementId| match readers[..] {
        [only] if analyses.statements[only].loops == writer.loops => id < *other && *other < only,
        _ => is_in_same_loops(other),
    };
    let mut intervening_writes =
        analyses.statements.keys().filter(may_intervene).flat_map(|other| analyses.statements[other].writes());
    let are_operands_unchanged =
        intervening_writes.all(|write| !writer.reads_array(write.array)) && !writer.reads_array(scalar);
    // A square root sets `errno` to the same value from a reader that has the writer's instances.
    let has_same_instances = |other: &StatementId| {
        (&analyses.statements[*other].loops, &analyses.statements[*other].domain) == (&writer.loops, &writer.domain)
    };
    let is_recomputable = writer.body.values.values().all(|value| match &value.node {
        Node::Apply(op @ Op::Call { .. }, _) => {
            op.is_square_root() && !writer.is_errno_ordered && readers.iter().any(has_same_instances)
        }
        Node::Apply(op, _) => op.is_speculatable(),
        _ => true,
    });
    if !are_operands_unchanged || !is_recomputable || !store.access.is_must_write() {
        return Ok(None);
    }
    // After a loop interchange, the definition would be evaluated in every iteration of a deeper reader.
    let is_expensive =
        writer.body.values.len() > MAX_INVARIANT_SIZE || writer.body.reads().any(|(_, read)| read.predicate.is_some());
    for reader_id in readers {
        let reader = &analyses.statements[reader_id];
        if reader_id <= id
            || !is_in_same_loops(&reader_id)
            || substitute_definition(reader, writer).body.values.len() > MAX_BODY_SIZE
            || (reader.depth() > writer.depth() && is_expensive)
        {
            return Ok(None);
        }
        let iterations = analyses.get_domain(reader_id).clone().project_out(
            Dim::Out,
            writer.depth(),
            reader.depth() - writer.depth(),
        );
        if !iterations.is_subset(analyses.get_domain(id))? {
            return Ok(None);
        }
    }
    Ok(Some(id))
}

/// Returns `reader` with the computation of `definition`, which has a single store, in place of each read of its scalar.
fn substitute_definition(reader: &Statement, definition: &Statement) -> Statement {
    let (mut builder, store) = (BodyBuilder::default(), &definition.stores[0]);
    let defined_value = builder.append(&definition.body, |_| None)[store.value];
    let new_ids = builder.append(&reader.body, |read| (read.array == store.access.array).then_some(defined_value));
    let stores = reader.stores.iter().map(|store| store.renumbered(&|old| new_ids[old])).collect();
    Statement { body: builder.body, stores, ..reader.clone() }
}
