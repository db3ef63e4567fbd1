//! The cost that a plan is compared with: the canonical scop in its original order, without the copies of any variant.

use itertools::Itertools;

use super::group::StatementGroup;
use crate::analysis::Analyses;
use crate::base::refusal::Result;
use crate::canonicalize::Rewriter;
use crate::cost::{DomainSummary, Estimate, Problem, estimate_original};
use crate::scop::{AffineExpr, StatementId};
use crate::transform::Variants;

/// The value of every parameter at which symbolic instance counts are compared.
const COMPARISON_SIZE: i64 = 1024;

/// Estimates the canonical scop of `variants`, at the nominal size of `problem`, which is that of `variant`.
///
/// Nominal instance counts come from bounding boxes and assumed trip counts, so strip-mining and splitting change them,
/// though the real count stays the same. Each loop body is therefore scaled to the count that it has in `variant`.
pub fn estimate_baseline(variants: &Variants, variant: &Rewriter, problem: &Problem) -> Result<Estimate> {
    let derived = variant.statements.keys().filter_map(|id| Some((variants.find_canonical_origin(variant, id)?, id)));
    let derived = derived.into_group_map();
    let analyses = Analyses::new(variants.get_canonical());
    let domains = analyses.statements.iter().map(|(id, statement)| match derived[&id][..] {
        [only] if variant.statements[only].domain == statement.domain => Ok(problem.domains[only].clone()),
        _ => DomainSummary::new(&analyses, id, Problem::get_nominal_extent(&analyses)),
    });
    let canonical = Problem { analyses: &analyses, domains: domains.collect::<Result<_>>()?, ..*problem };
    let estimate_body = |body: Vec<StatementId>| {
        let compute_ratio = |count: fn(&DomainSummary) -> f64| {
            derived[&body[0]].iter().map(|&id| count(&problem.domains[id])).sum::<f64>()
                / count(&canonical.domains[body[0]])
        };
        let (nominal_ratio, symbolic_ratio) =
            (compute_ratio(|domain| domain.instance_count), compute_ratio(count_instances));
        let mut estimate = estimate_original(&canonical, &body);
        estimate.cycles *= nominal_ratio;
        estimate.compute_cycles *= nominal_ratio;
        estimate.terms.iter_mut().for_each(|term| term.cycles *= symbolic_ratio);
        estimate
    };
    Ok(StatementGroup::without_dependences(&canonical).partition_into_bodies(&[]).into_iter().map(estimate_body).sum())
}

/// Evaluates the instance count that run-time cost terms use, with every parameter at [`COMPARISON_SIZE`].
fn count_instances(domain: &DomainSummary) -> f64 {
    let evaluate = |extent: &AffineExpr| extent.rewrite(&|_| COMPARISON_SIZE.into()).constant().max(1) as f64;
    domain.density * domain.extents.iter().map(|extent| evaluate(&extent.symbolic)).product::<f64>()
}
