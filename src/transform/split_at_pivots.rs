//! Index-set splitting. If an inner loop reads one element throughout and writes it in one iteration, as in all-pairs
//! shortest paths, only that iteration, the pivot, has dependences with the others. It becomes a separate statement.

use itertools::Itertools;

use crate::analysis::{Analyses, Preserved};
use crate::base::refusal::Result;
use crate::canonicalize::Rewriter;
use crate::scop::{Access, AffineExpr, Condition, Statement, StatementId};

pub fn split_at_pivots(rewriter: &mut Rewriter) -> Result<()> {
    let mut statements = Vec::new();
    for (id, traced) in rewriter.statements.keys().zip(rewriter.trace_statements()) {
        match find_interior_pivot(rewriter, id)? {
            Some(distance) => statements.extend(partition_by_sign(&distance).map(|part| traced.restrict_domain(part))),
            None => statements.push(traced),
        }
    }
    if statements.len() > rewriter.statements.len() {
        rewriter.apply("split_at_pivots", Preserved::Nothing, |scop| scop.replace_statements(statements));
    }
    Ok(())
}

/// Returns the distance to a pivot in the innermost loop of statement `id` that has instances before and after it.
fn find_interior_pivot(analyses: &Analyses, id: StatementId) -> Result<Option<AffineExpr>> {
    let statement = &analyses.statements[id];
    let Some(innermost) = statement.depth().checked_sub(1) else { return Ok(None) };
    for (_, distance) in find_pivot_reads(statement, innermost) {
        if takes_every_sign(analyses, id, &distance)? {
            return Ok(Some(distance));
        }
    }
    Ok(None)
}

fn partition_by_sign(distance: &AffineExpr) -> [Condition; 3] {
    [distance.clone().at_most(-1), distance.clone().equals(0), distance.clone().at_least(1)]
}

/// Returns true if statement `id` has instances in which `distance` is negative, zero and positive.
pub fn takes_every_sign(analyses: &Analyses, id: StatementId, distance: &AffineExpr) -> Result<bool> {
    for part in partition_by_sign(distance) {
        if analyses
            .get_parameter_space()
            .build_set(analyses.statements[id].depth(), &part)
            .is_disjoint(analyses.get_domain(id))?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Returns the reads that are invariant in the loop at `depth`, and whose element that loop overwrites. Each comes with
/// its distance: an expression that increases with the loop, and is zero in the iteration that writes the element.
pub fn find_pivot_reads(statement: &Statement, depth: usize) -> Vec<(&Access, AffineExpr)> {
    let Some(write) = statement.single_store().map(|store| &store.access) else { return Vec::new() };
    let reads = statement.body.reads().map(|(_, read)| read).filter(|read| read.array == write.array);
    let pivots = reads.filter_map(|read| {
        let subscripts = read.affine_subscripts().filter(|_| read.is_invariant_in(depth))?;
        let differences = write.affine_subscripts()?.into_iter().zip(subscripts).map(|(written, read)| written - read);
        let distance = differences.filter(|difference| *difference != AffineExpr::default()).exactly_one().ok()?;
        distance.slope(depth).filter(|slope| slope.abs() == 1).map(|slope| (read, distance * slope))
    });
    pivots.collect()
}
