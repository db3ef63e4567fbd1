//! A recurrence that keeps only one or two rows of its table, as edit distance does, overwrites each element as soon as
//! it has been read, so no two outer iterations can overlap. This pass strip-mines the outer loop and gives each
//! iteration of a block its own version of the row, which permits a wavefront. The row is copied in before each block
//! and copied out after it.

use itertools::Itertools;

use super::privatize::LoopScope;
use super::strip_mine::{add_block_loop, build_copy, clone_loop, is_in_block, strip_mine};
use crate::analysis::{Analyses, DependenceKind, Preserved};
use crate::base::refusal::Result;
use crate::canonicalize::Rewriter;
use crate::isl::{Dim, Set};
use crate::scop::{
    Access, AccessId, AffineExpr, Array, ArrayId, Condition, Scop, StatementId, Storage, Subscript, Witness,
};

/// A one-dimensional array that each iteration of the outer loop overwrites.
struct RollingBuffer {
    array: ArrayId,
    /// `{ [enclosing iterators, iteration, element] }`
    written: Set,
    /// For each access to a written element, how many iterations earlier its value is written: 0 or 1.
    ages: Vec<(StatementId, AccessId, i64)>,
}

/// The outer loop in blocks of `size` iterations.
struct Blocking {
    size: i64,
    /// The iteration that precedes the first one of the current block.
    previous_iteration: AffineExpr,
    last_iteration: AffineExpr,
}

/// `block_size` is the number of outer iterations that a wavefront can run at once.
pub fn expand_rolling_buffers(rewriter: &mut Rewriter, block_size: i64) -> Result<()> {
    for (loop_id, depth) in rewriter.list_loops_in_preorder().into_iter().rev() {
        let scope = LoopScope::new(rewriter, loop_id, depth);
        if scope.statements.iter().map(|&id| rewriter.statements[id].depth()).max() != Some(depth + 2) {
            continue;
        }
        let Some(buffers) = find_rolling_buffers(rewriter, &scope)? else { continue };
        let (lower, upper) = Condition::from_set(&buffers[0].project_iterations(depth))?.list_iterator_bounds(depth);
        let (Some(first), Some(last)) =
            (lower.into_iter().exactly_one().ok(), upper.into_iter().reduce(AffineExpr::min_with))
        else {
            continue;
        };
        let block_start = AffineExpr::iterator(depth) * block_size;
        let blocking = Blocking {
            size: block_size,
            previous_iteration: first.max_with(block_start.clone()) - 1,
            last_iteration: last.min_with(block_start + (block_size - 1)),
        };
        let in_block = rewriter
            .get_parameter_space()
            .build_set(depth + 3, &is_in_block(AffineExpr::iterator(depth + 1), depth, block_size));
        let mut copy_domains = Vec::new();
        for buffer in &buffers {
            let written = buffer.written.clone().insert_dims(Dim::Out, depth, 1).intersect(in_block.clone());
            copy_domains.push(Condition::from_set(&written.project_out(Dim::Out, depth + 1, 1).coalesce())?);
        }
        rewriter.apply("expand_rolling_buffer", Preserved::Nothing, |scop| {
            expand_buffers(scop, &scope, buffers.iter().zip(copy_domains), &blocking)
        });
    }
    Ok(())
}

/// Returns `None` unless the inner loop has a recurrence, every array that the outer loop reuses is a rolling buffer,
/// and one of them passes values to the next outer iteration.
fn find_rolling_buffers(analyses: &Analyses, scope: &LoopScope) -> Result<Option<Vec<RollingBuffer>>> {
    let writes = || scope.statements.iter().flat_map(|&id| analyses.statements[id].writes());
    let is_reused = |write: &&Access| write.subscripts.len() == 1 && write.is_invariant_in(scope.depth);
    let arrays = writes().filter(is_reused).map(|write| write.array).unique().collect_vec();
    if arrays.is_empty()
        || writes().any(|write| arrays.contains(&write.array) && (!write.is_must_write() || !is_reused(&write)))
        || !has_inner_recurrence(analyses, scope)?
    {
        return Ok(None);
    }
    let buffers = arrays.into_iter().map(|array| RollingBuffer::analyze(analyses, scope, array));
    let Some(buffers) = buffers.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
    if !buffers.iter().any(RollingBuffer::is_read_by_next_iteration) {
        return Ok(None);
    }
    let expected_iterations = buffers[0].project_iterations(scope.depth);
    for buffer in &buffers {
        let iterations = buffer.project_iterations(scope.depth);
        if iterations.n_basic_set()? != 1
            || !iterations.is_equal(&expected_iterations)?
            || !Condition::from_set(&iterations)?.is_affine()
        {
            return Ok(None);
        }
    }
    Ok(Some(buffers))
}

/// Returns true if a loop directly inside `scope` carries a flow dependence through elements that vary with that loop.
fn has_inner_recurrence(analyses: &Analyses, scope: &LoopScope) -> Result<bool> {
    let inner = LoopScope { depth: scope.depth + 1, statements: scope.statements.clone() };
    for flow in
        analyses.get_dependences()?.into_iter().filter(|each| each.kind == DependenceKind::Flow && !each.is_reduction)
    {
        let is_backward = flow.source >= flow.sink && analyses.shared_depth(flow.source, flow.sink) == scope.depth + 2;
        let writes = analyses.statements[flow.source].writes().filter(|write| Some(write.array) == flow.array);
        let varies =
            writes.filter_map(Access::affine_subscripts).flatten().any(|index| index.uses_iterator(inner.depth));
        if is_backward && varies && inner.carries_dependence(flow)? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl RollingBuffer {
    /// Returns `None` unless each iteration writes the same elements of `array`, and each read has one age.
    fn analyze(analyses: &Analyses, scope: &LoopScope, array: ArrayId) -> Result<Option<Self>> {
        let iterators = (0..=scope.depth).map(AffineExpr::iterator).collect_vec();
        let compute_elements = |id: StatementId, access: &Access| {
            let outputs = iterators.iter().map(Some).chain(access.subscripts.iter().map(Subscript::as_affine));
            analyses
                .get_domain(id)
                .clone()
                .apply(analyses.get_parameter_space().build_map(analyses.statements[id].depth(), outputs))
        };
        let accesses = scope.statements.iter().flat_map(|&id| {
            analyses.statements[id].indexed_accesses().map(move |(access_id, access)| (id, access_id, access))
        });
        let (writes, reads): (Vec<_>, Vec<_>) =
            accesses.filter(|(.., access)| access.array == array).partition(|(_, access_id, _)| access_id.is_write());
        let written = writes.iter().map(|&(id, _, write)| compute_elements(id, write)).reduce(Set::union);
        let Some(written) = written.map(Set::coalesce) else { return Ok(None) };
        let iterations = written.clone().eliminate(Dim::Out, scope.depth + 1, 1);
        let ever_written = written.clone().eliminate(Dim::Out, scope.depth, 1);
        if !ever_written.clone().intersect(iterations).is_subset(&written)? {
            return Ok(None);
        }
        let mut ages = writes.into_iter().map(|(id, access_id, _)| (id, access_id, 0)).collect_vec();
        for (id, access_id, read) in reads {
            let elements = compute_elements(id, read);
            if elements.is_disjoint(&ever_written)? {
                continue;
            }
            let upward_exposed = analyses.find_uninitialized_reads(id, read, scope.depth + 1);
            let reads_previous_iteration = read.affine_subscripts().is_some()
                && upward_exposed.is_equal(analyses.get_domain(id))?
                && elements.is_subset(&written)?;
            if !reads_previous_iteration && !upward_exposed.is_empty()? {
                return Ok(None);
            }
            ages.push((id, access_id, reads_previous_iteration.into()));
        }
        Ok(Some(Self { array, written, ages }))
    }

    /// Returns `{ [enclosing iterators, iteration] }`: the iterations of the loop at `depth` that write the buffer.
    fn project_iterations(&self, depth: usize) -> Set {
        self.written.clone().project_out(Dim::Out, depth + 1, 1).coalesce()
    }

    fn is_read_by_next_iteration(&self) -> bool {
        self.ages.iter().any(|&(.., age)| age > 0)
    }
}

/// Each of `buffers` comes with the domain of its copy statements, `{ [enclosing iterators, block, element] }`.
fn expand_buffers<'b>(
    scop: &mut Scop,
    scope: &LoopScope,
    buffers: impl Iterator<Item = (&'b RollingBuffer, Condition)>,
    blocking: &Blocking,
) -> Witness {
    let (depth, mut statements) = (scope.depth, scop.trace_statements());
    let first_index = scope.statements[0].0 as usize;
    let neighbor = statements[first_index].statement.clone();
    let block_loop = add_block_loop(scop, neighbor.loops[depth]);
    let (mut copies_in, mut copies_out) = (Vec::new(), Vec::new());
    for (buffer, copy_domain) in buffers {
        let storage = Storage::Temporary { rank: 2 };
        let versions = scop.arrays.push(Array { storage, ..scop.arrays[buffer.array].clone() });
        for &(id, access_id, age) in &buffer.ages {
            let statement = &mut statements[id.0 as usize].statement;
            let access_ids = statement.indexed_accesses().map(|(other_id, _)| other_id).collect_vec();
            for (access, _) in statement.accesses_mut().zip(access_ids).filter(|(_, other_id)| *other_id == access_id) {
                access.array = versions;
                access.subscripts.insert(0, Subscript::Affine(AffineExpr::iterator(depth) - age));
            }
        }
        let element = AffineExpr::iterator(depth + 1);
        let original = Access::new(buffer.array, [element.clone()]);
        let access_version = |iteration: &AffineExpr| Access::new(versions, [iteration.clone(), element.clone()]);
        let mut build_transfer = |from, to| {
            let loops = [&neighbor.loops[..depth], &[block_loop, clone_loop(scop, neighbor.loops[depth])]].concat();
            build_copy(scop, &neighbor, loops, copy_domain.clone(), from, to)
        };
        if buffer.is_read_by_next_iteration() {
            copies_in.push(build_transfer(original.clone(), access_version(&blocking.previous_iteration)));
        }
        copies_out.push(build_transfer(access_version(&blocking.last_iteration), original));
    }
    let range = first_index..first_index + scope.statements.len();
    let blocked = statements[range.clone()].iter().map(|traced| strip_mine(traced, depth, block_loop, blocking.size));
    let replacement = itertools::chain!(copies_in, blocked, copies_out).collect_vec();
    statements.splice(range, replacement);
    scop.replace_statements(statements)
}
