//! Translates JSCoP to a scop and a plan, and validates everything in the file.

use itertools::Itertools;

use super::notation::{self, format_array_name, format_statement_name};
use super::{JscopError, MAX_ISL_OPERATIONS, Region, Statement, accesses, export, require, schedule};
use crate::analysis::Analyses;
use crate::base::{Phase, PrimaryMap};
use crate::isl::{self, Dim};
use crate::plan::Plan;
use crate::report::SourceNames;
use crate::scop::{AffineExpr, Assumption, AssumptionKind, Condition, Scop, StatementId};
use crate::verify::{PlanError, Violation, verify};

pub fn import_region(scop: &Scop, region: &Region) -> Result<(Scop, Plan), JscopError> {
    let is_current = region.fingerprint.as_ref().is_none_or(|given| !export::is_stale_fingerprint(scop, given));
    require(is_current, || "the source or the flags have changed since it was exported; export it again".into())?;
    let (actual_count, expected_count) = (region.statements.len(), scop.statements.len());
    require(actual_count == expected_count, || {
        format!("it has {actual_count} statements, but the region has {expected_count}")
    })?;
    let (scop, times) = isl::with_budget(Phase::Verifying, MAX_ISL_OPERATIONS, || Ok(translate_region(scop, region)))??;
    let plan = schedule::build_plan(&scop, &times);
    match verify(&scop, plan.clone()).map(drop) {
        Ok(()) => Ok((scop, plan)),
        Err(PlanError::DependenceViolation(violation)) => {
            Err(JscopError(format!("the schedule is illegal: {}", describe_violation(&scop, &violation))))
        }
        Err(PlanError::Malformed(reason)) => Err(JscopError(format!("the schedule is illegal: {reason}"))),
        Err(PlanError::Refused(refusal)) => Err(refusal.into()),
    }
}

fn translate_region(
    scop: &Scop,
    region: &Region,
) -> Result<(Scop, PrimaryMap<StatementId, Vec<AffineExpr>>), JscopError> {
    let mut narrowed = scop.clone();
    narrowed
        .assumptions
        .extend(import_context(&Analyses::new(scop), &region.context).map_err(|error| error.with_context("context"))?);
    let analyses = Analyses::new(&narrowed);
    let times = scop.statements.keys().zip(&region.statements).map(|(id, statement)| {
        import_time_vector(&analyses, id, statement)
            .map_err(|error| JscopError(format!("statements[{}].{error}", id.0)))
    });
    let times = times.collect::<Result<_, _>>()?;
    Ok((accesses::import_accesses(&analyses, region)?, times))
}

/// Returns the assumption that the guard must check if the context `text` is narrower than that of `analyses`.
fn import_context(analyses: &Analyses, text: &str) -> Result<Option<Assumption>, JscopError> {
    let given = notation::parse_set(analyses, text)?;
    require(given.dim(Dim::Out)? == 0, || "it must be a set of parameters".into())?;
    let given = given.range().params();
    require(!given.is_disjoint(analyses.get_context())?, || "it excludes all valid values of the parameters".into())?;
    let condition = Condition::from_set(&given.gist(analyses.get_context().clone()))?;
    Ok((!condition.is_true()).then_some(Assumption::Condition(AssumptionKind::MainPath, condition)))
}

fn import_time_vector(
    analyses: &Analyses,
    id: StatementId,
    statement: &Statement,
) -> Result<Vec<AffineExpr>, JscopError> {
    let name = format_statement_name(id);
    require(statement.name == name, || format!("name: it must be {name}; keep the statements in their order"))?;
    let check_domain = || {
        let (given, expected) = (notation::parse_set(analyses, &statement.domain)?.range(), analyses.get_domain(id));
        let given = given.reset_tuple_id().intersect_params(analyses.get_context().clone());
        let is_same = given.dim(Dim::Out)? == expected.dim(Dim::Out)? && given.is_equal(expected)?;
        require(is_same, || "it is not the domain that the source has; export the file again".into())
    };
    check_domain().map_err(|error| error.with_context("domain"))?;
    let schedule = notation::parse_relation(analyses, id, &statement.schedule);
    schedule
        .and_then(|(relation, _)| notation::extract_affine_outputs(analyses, id, relation))
        .map_err(|error| error.with_context("schedule"))
}

fn describe_violation(scop: &Scop, violation: &Violation) -> String {
    let array = violation.array.map_or("errno".into(), |array| {
        format!("{} ('{}')", format_array_name(array), SourceNames::new(scop).get_array_name(array))
    });
    let format_instance = |id, point: &[i64]| format!("{}[{}]", format_statement_name(id), point.iter().join(", "));
    let (source, sink) = (
        format_instance(violation.source, &violation.source_instance),
        format_instance(violation.sink, &violation.sink_instance),
    );
    format!("it breaks the {} dependence on {array}, by which {source} must run before {sink}", violation.kind)
}
