//! Exact dependences: the pairs of instances whose order matters.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{Analyses, Link, Reduction, ReductionOp};
use crate::base::refusal::Result;
use crate::isl::{Dim, Map, Set};
use crate::scop::{AccessId, AffineExpr, ArrayId, Condition, InstructionId, StatementId, Subscript};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DependenceKind {
    Flow,
    Anti,
    Output,
}

#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: StatementId,
    pub sink: StatementId,
    pub kind: DependenceKind,
    /// `None` between calls that set `errno`.
    pub array: Option<ArrayId>,
    /// True if the source and the sink update one accumulator in a way that may be reordered, but not run concurrently.
    pub is_reduction: bool,
    /// `{ source[i] -> sink[j] }`, without tuple names. Never empty.
    pub relation: Map,
    /// The pairs of instructions, source first, whose accesses contribute to `relation`.
    pub instructions: BTreeSet<(InstructionId, InstructionId)>,
}

impl Dependence {
    pub(super) fn is_equal(&self, other: &Self) -> Result<bool> {
        let get_key = |dependence: &Self| {
            (dependence.source, dependence.sink, dependence.kind, dependence.array, dependence.is_reduction)
        };
        Ok(get_key(self) == get_key(other) && self.relation.is_equal(&other.relation)?)
    }
}

/// Shifts the iterators of `expr`, an expression of the sink, past those of the source, as in [`Map::into_pairs`].
pub fn shift_to_sink(expr: &AffineExpr, source_depth: usize) -> AffineExpr {
    expr.shift_iterators(0, source_depth)
}

/// The accesses of one statement that have equal subscripts, and so select one element in each instance.
/// Data-dependent subscripts are equal only if they are the same value.
#[derive(Default)]
struct AccessGroup<'c> {
    reads: Vec<&'c Link>,
    writes: Vec<&'c Link>,
    /// Set if the group consists of the read and the write of a reorderable reduction.
    reduction_op: Option<ReductionOp>,
}

fn group_accesses<'a>(
    analyses: &'a Analyses,
    array: ArrayId,
) -> BTreeMap<(StatementId, &'a [Subscript]), AccessGroup<'a>> {
    let mut groups = BTreeMap::<_, AccessGroup>::new();
    for link in analyses.get_chains().find_array_accesses(array) {
        let group = groups.entry((link.statement, link.resolve(analyses).subscripts.as_slice())).or_default();
        let AccessId::Write(store_index) = link.access else {
            group.reads.push(link);
            continue;
        };
        group.writes.push(link);
        let reduction = Reduction::find(&analyses.statements[link.statement], store_index);
        group.reduction_op = reduction.filter(|reduction| reduction.is_reorderable).map(|reduction| reduction.op);
    }
    groups
}

pub(super) fn compute_array_dependences(analyses: &Analyses, array: ArrayId) -> Result<Vec<Dependence>> {
    let groups = group_accesses(analyses, array);
    let mut dependences = BTreeMap::<_, Dependence>::new();
    // Pairs of accesses at the same offset from each other share a relation, which is computed and added only once.
    let (mut relations, mut added) = (BTreeMap::new(), BTreeSet::new());
    for ((&(source, from), first), (&(sink, to), second)) in groups.iter().cartesian_product(&groups) {
        if first.writes.is_empty() && second.writes.is_empty() {
            continue;
        }
        let depth = analyses.statements[source].depth();
        let same_element = from
            .iter()
            .zip(to)
            .filter_map(|(from, to)| Some(shift_to_sink(to.as_affine()?, depth).equals(from.as_affine()?.clone())));
        let same_element = Condition::all(same_element);
        let relation = match relations.entry((source, sink, same_element.clone())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(build_ordered_pairs(analyses, source, sink, same_element.clone())?),
        };
        let Some(relation) = relation else { continue };
        let reduction = first.reduction_op.is_some() && first.reduction_op == second.reduction_op;
        let kinds = [
            (DependenceKind::Flow, &first.writes, &second.reads),
            (DependenceKind::Anti, &first.reads, &second.writes),
            (DependenceKind::Output, &first.writes, &second.writes),
        ];
        for (kind, sources, sinks) in
            kinds.into_iter().filter(|(_, sources, sinks)| !sources.is_empty() && !sinks.is_empty())
        {
            let key = (source, sink, kind, reduction);
            let is_new = added.insert((key, same_element.clone()));
            let dependence = dependences
                .entry(key)
                .and_modify(|dependence| {
                    if is_new {
                        dependence.relation = relation.clone().union(dependence.relation.clone());
                    }
                })
                .or_insert_with(|| {
                    let (relation, instructions) = (relation.clone(), BTreeSet::new());
                    Dependence {
                        source,
                        sink,
                        kind,
                        array: Some(array),
                        is_reduction: reduction,
                        relation,
                        instructions,
                    }
                });
            let pairs = sources.iter().cartesian_product(sinks);
            dependence.instructions.extend(pairs.filter_map(|(source, sink)| source.instruction.zip(sink.instruction)));
        }
    }
    Ok(dependences.into_values().collect())
}

pub(super) fn compute_errno_dependences(analyses: &Analyses) -> Result<Vec<Dependence>> {
    let calls = analyses.statements.keys().filter(|&id| analyses.statements[id].is_errno_ordered).collect_vec();
    let mut dependences = Vec::new();
    for (&source, &sink) in calls.iter().cartesian_product(&calls) {
        if let Some(relation) = build_ordered_pairs(analyses, source, sink, Condition::TRUE)? {
            let (kind, instructions) = (DependenceKind::Output, BTreeSet::new());
            dependences.push(Dependence {
                source,
                sink,
                kind,
                array: None,
                is_reduction: false,
                relation,
                instructions,
            });
        }
    }
    Ok(dependences)
}

/// Returns the pairs of instances that satisfy `condition` and in which `source` runs before `sink`, if there are any.
fn build_ordered_pairs(
    analyses: &Analyses,
    source: StatementId,
    sink: StatementId,
    condition: Condition,
) -> Result<Option<Map>> {
    let shared_depth = analyses.shared_depth(source, sink);
    if condition == Condition::FALSE || (shared_depth == 0 && source >= sink) {
        return Ok(None);
    }
    let depth = analyses.statements[source].depth();
    let candidate_pairs: Set =
        analyses.get_parameter_space().build_set(depth + analyses.statements[sink].depth(), &condition);
    let mut same_iteration =
        Map::from_domain_and_range(analyses.get_domain(source).clone(), analyses.get_domain(sink).clone())
            .intersect(Map::from_pairs(candidate_pairs, depth));
    let mut levels = Vec::new();
    for level in 0..shared_depth {
        levels.push(same_iteration.clone().order_lt(Dim::In, level, Dim::Out, level));
        same_iteration = same_iteration.equate(Dim::In, level, Dim::Out, level);
    }
    levels.extend((source < sink).then_some(same_iteration));
    let mut union: Option<Map> = None;
    for level in levels {
        if !level.is_empty()? {
            union = Some(union.into_iter().fold(level, Map::union));
        }
    }
    Ok(union)
}
