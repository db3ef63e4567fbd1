//! Sets and relations in isl's notation, with Polly's naming scheme. No name comes from debug information, so that a
//! file is valid for builds with and without it.

use super::{JscopError, require};
use crate::analysis::Analyses;
use crate::base::Refusal;
use crate::base::refusal::Result;
use crate::isl::{Dim, Map, Set};
use crate::scop::{Access, AffineExpr, ArrayId, Atom, COEFFICIENT_LIMIT, Condition, StatementId, Subscript};

/// Limits on one set or relation, because isl's parser recurses and counts no operations.
const MAX_TEXT_BYTES: usize = 8192;
const MAX_NESTING_DEPTH: usize = 32;
const MAX_DIMENSIONS: usize = 64;

pub fn format_statement_name(statement: StatementId) -> String {
    format!("Stmt{}", statement.0)
}

pub fn format_array_name(array: ArrayId) -> String {
    format!("MemRef{}", array.0)
}

pub fn format_parameter_name(position: usize) -> String {
    format!("p_{position}")
}

/// Returns `{ [i] }`, the domain of statement `id` without the assumptions on parameters.
pub fn build_domain(analyses: &Analyses, id: StatementId) -> Set {
    let statement = &analyses.statements[id];
    analyses.get_parameter_space().build_set(statement.depth(), &statement.domain).coalesce()
}

/// Returns `{ [i] -> [subscripts] }` for `access`. A data-dependent subscript is unconstrained.
pub fn build_access_relation(analyses: &Analyses, statement: StatementId, access: &Access) -> Map {
    analyses
        .get_parameter_space()
        .build_map(analyses.statements[statement].depth(), access.subscripts.iter().map(Subscript::as_affine))
}

/// Renames the parameters of `map` from their ids in the parameter space to their names in the file.
pub fn rename_parameters(map: Map) -> Result<Map> {
    Ok((0..map.dim(Dim::Param)?).fold(map, |map, dim| map.with_parameter_name(dim, &format_parameter_name(dim))))
}

/// Parses `text` as a set, and returns it as a relation with a zero-dimensional domain.
pub fn parse_set(analyses: &Analyses, text: &str) -> Result<Map, JscopError> {
    parse_map(analyses, text, |text| Map::from_range(Set::parse(text)))
}

/// Parses `text` as a relation from `statement`. Returns `{ [i] -> [outputs] }` and the tuple name of its range.
pub fn parse_relation(
    analyses: &Analyses,
    statement: StatementId,
    text: &str,
) -> Result<(Map, Option<String>), JscopError> {
    let map = parse_map(analyses, text, Map::parse)?;
    let (name, depth) = (format_statement_name(statement), analyses.statements[statement].depth());
    let has_expected_domain = map.get_tuple_name(Dim::In).as_ref() == Some(&name) && map.dim(Dim::In)? == depth;
    require(has_expected_domain, || format!("it must start from {name}, which has {depth} dimensions"))?;
    let range = map.get_tuple_name(Dim::Out);
    Ok((Map::from_pairs(map.into_pairs(), depth), range))
}

fn parse_map(analyses: &Analyses, text: &str, parse_text: impl FnOnce(&str) -> Map) -> Result<Map, JscopError> {
    require(text.len() <= MAX_TEXT_BYTES, || format!("it is over the limit of {MAX_TEXT_BYTES} bytes"))?;
    let mut depths = text.chars().scan(0_usize, |depth, c| {
        *depth = (*depth + usize::from("([".contains(c))).saturating_sub(usize::from(")]".contains(c)));
        Some(*depth)
    });
    require(depths.all(|depth| depth <= MAX_NESTING_DEPTH), || format!("it nests more than {MAX_NESTING_DEPTH} deep"))?;
    require(!text.contains('^'), || "powers cannot be used; write the number out".into())?;
    let build_syntax_error = || JscopError(format!("'{}' is not valid here in isl's notation", text.escape_debug()));
    if text.trim_end().find('}') != Some(text.trim_end().len().saturating_sub(1)) {
        return Err(build_syntax_error());
    }
    let mut map = parse_text(text);
    let parameter_count = map
        .dim(Dim::Param)
        .map_err(|refusal| if let Refusal::Bug(_) = refusal { build_syntax_error() } else { refusal.into() })?;
    require(map.dim(Dim::Out)? <= MAX_DIMENSIONS, || format!("it has more than {MAX_DIMENSIONS} dimensions"))?;
    let parameters = analyses.get_parameter_space().parameters();
    for dim in 0..parameter_count {
        let name = map.get_dim_name(Dim::Param, dim).unwrap_or_default();
        let position = (0..parameters.len()).find(|&position| format_parameter_name(position) == name);
        let position = position.ok_or_else(|| JscopError(format!("the region has no parameter '{name}'")))?;
        map = map.with_parameter_name(dim, &parameters[position].to_string());
    }
    Ok(map.align_params(analyses.get_context().get_space()))
}

/// Returns the outputs of `relation` as expressions. Fails unless it maps each instance of `statement` to exactly one
/// value.
pub fn extract_affine_outputs(
    analyses: &Analyses,
    statement: StatementId,
    relation: Map,
) -> Result<Vec<AffineExpr>, JscopError> {
    let (domain, name) = (analyses.get_domain(statement), format_statement_name(statement));
    require(domain.is_subset(&relation.clone().domain())?, || format!("it leaves out instances of {name}"))?;
    // If the unrestricted relation is single-valued, its expressions are kept as they were written.
    let relation = if relation.is_single_valued()? { relation } else { relation.intersect_domain(domain.clone()) };
    require(relation.is_single_valued()?, || format!("it gives an instance of {name} more than one value"))?;
    let outputs = relation.into_functions()?.iter().map(AffineExpr::from_pw_aff).collect::<Result<Vec<_>>>()?;
    require(outputs.iter().all(is_within_limits), || {
        format!("a number in it is over the limit of {COEFFICIENT_LIMIT}")
    })?;
    Ok(outputs)
}

/// Returns true if all constants of `expr` are small enough for generated code to evaluate it without overflow.
fn is_within_limits(expr: &AffineExpr) -> bool {
    let is_small = |number: i64| (-COEFFICIENT_LIMIT..=COEFFICIENT_LIMIT).contains(&number);
    let is_valid_term = |(atom, coefficient): (&Atom, i64)| match atom {
        Atom::Iterator(_) | Atom::Parameter(_) => is_small(coefficient),
        Atom::Floor(dividend, divisor) => is_small(coefficient) && is_small(*divisor) && is_within_limits(dividend),
        Atom::Min(left, right) | Atom::Max(left, right) => {
            is_small(coefficient) && is_within_limits(left) && is_within_limits(right)
        }
        Atom::Select(condition, left, right) => {
            is_small(coefficient)
                && is_condition_within_limits(condition)
                && is_within_limits(left)
                && is_within_limits(right)
        }
    };
    is_small(expr.constant()) && expr.terms().all(is_valid_term)
}

fn is_condition_within_limits(condition: &Condition) -> bool {
    match condition {
        Condition::AtLeastZero(expr) | Condition::Zero(expr) => is_within_limits(expr),
        Condition::All(parts) | Condition::Any(parts) => parts.iter().all(is_condition_within_limits),
    }
}
