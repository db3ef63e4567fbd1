//! Imports changed access relations. A change is valid if each read still sees the same write or the same initial
//! element, and each element of the program's memory keeps its last writer.

use std::collections::BTreeMap;

use super::notation::{self, format_array_name};
use super::{JscopError, Region, export, require};
use crate::analysis::Analyses;
use crate::base::Refusal;
use crate::base::refusal::Result;
use crate::base::text::parse_scalar_type;
use crate::isl::{Dim, Map};
use crate::scop::{Access, Array, ArrayId, Scop, StatementId, Storage, Witness};
use crate::verify::{CheckLevel, RewriteError, check_rewrite};

/// Returns the scop of `analyses` with the access relations of `region`.
pub fn import_accesses(analyses: &Analyses, region: &Region) -> Result<Scop, JscopError> {
    let mut scop = Scop::clone(analyses);
    let arrays = declare_arrays(analyses, region, &mut scop)?;
    for (id, given) in analyses.statements.keys().zip(&region.statements) {
        let (actual_count, expected_count) = (given.accesses.len(), analyses.statements[id].accesses().count());
        require(actual_count == expected_count, || {
            format!("statements[{}] has {actual_count} accesses, but must have {expected_count}", id.0)
        })?;
        let mut statement = scop.statements[id].clone();
        let kinds = analyses.get_chains().find_statement_accesses(id).map(|link| link.access.kind_name());
        for (index, (kind, access, given)) in
            itertools::izip!(kinds, statement.accesses_mut(), &given.accesses).enumerate()
        {
            let new = require(given.kind.trim().eq_ignore_ascii_case(kind), || format!("its kind must be '{kind}'"))
                .and_then(|()| parse_changed_access(analyses, &scop, &arrays, (id, access), &given.relation));
            if let Some(new) = new.map_err(|error| error.with_context(format_json_path(id, index)))? {
                *access = new;
            }
        }
        scop.statements[id] = statement;
    }
    check_same_values(analyses, &scop)?;
    Ok(scop)
}

fn format_json_path(statement: StatementId, access: usize) -> String {
    format!("statements[{}].accesses[{access}]", statement.0)
}

/// Returns all arrays by name. Those that only `region` declares are added to `scop` as temporaries, whose sizes follow
/// from their accesses.
fn declare_arrays(
    analyses: &Analyses,
    region: &Region,
    scop: &mut Scop,
) -> Result<BTreeMap<String, ArrayId>, JscopError> {
    let mut arrays: BTreeMap<_, _> = scop.arrays.keys().map(|id| (format_array_name(id), id)).collect();
    for (index, given) in region.arrays.iter().enumerate() {
        let build_error = |text: String| JscopError(format!("arrays[{index}]: {text}"));
        if let Some(&id) = arrays.get(&given.name) {
            let expected = analyses.arrays.get(id).map(|_| export::export_array(analyses, id));
            let expected = expected.ok_or_else(|| build_error(format!("{} is declared twice", given.name)))?;
            if expected != *given {
                return Err(build_error(format!(
                    "{} must keep the type '{}' and the sizes {:?}",
                    expected.name, expected.element, expected.sizes
                )));
            }
            continue;
        }
        let element = parse_scalar_type(&given.element)
            .ok_or_else(|| build_error(format!("there is no type '{}'", given.element)))?;
        let storage = Storage::Temporary { rank: given.sizes.len() };
        arrays.insert(given.name.clone(), scop.arrays.push(Array { name: given.name.clone(), element, storage }));
    }
    Ok(arrays)
}

/// Returns the access that the relation `text` describes, or `None` if it equals `old`.
fn parse_changed_access(
    analyses: &Analyses,
    scop: &Scop,
    arrays: &BTreeMap<String, ArrayId>,
    (statement, old): (StatementId, &Access),
    text: &str,
) -> Result<Option<Access>, JscopError> {
    let (relation, name) = notation::parse_relation(analyses, statement, text)?;
    let name = name.unwrap_or_default();
    let &array = arrays.get(&name).ok_or_else(|| JscopError(format!("no array '{name}' is declared")))?;
    let rank = scop.rank(array);
    require(relation.dim(Dim::Out)? == rank, || format!("{name} has {rank} dimensions"))?;
    let restrict_to_domain = |relation: Map| relation.intersect_domain(analyses.get_domain(statement).clone());
    if array == old.array
        && restrict_to_domain(relation.clone())
            .is_equal(&restrict_to_domain(notation::build_access_relation(analyses, statement, old)))?
    {
        return Ok(None);
    }
    let element = scop.arrays[old.array].element;
    require(scop.arrays[array].element == element, || format!("{name} must hold values of type {element}"))?;
    require(old.operands().next().is_none(), || "it depends on data, so it cannot be changed".into())?;
    Ok(Some(Access::new(array, notation::extract_affine_outputs(analyses, statement, relation)?)))
}

fn check_same_values(old: &Scop, new: &Scop) -> Result<(), JscopError> {
    check_rewrite(old, new, &Witness::identity(old), CheckLevel::Complete).map_err(|error| match error {
        RewriteError::DifferentValue { statement, access } => {
            let index = new.statements[statement].indexed_accesses().take_while(|(id, _)| *id != access).count();
            let effect = if access.is_write() { "this write would leave" } else { "this read would get" };
            JscopError(format!(
                "{}: with the changed accesses, {effect} other values",
                format_json_path(statement, index)
            ))
        }
        RewriteError::DifferentResult(array) => JscopError(format!(
            "with the changed accesses, the region would leave other values in {}",
            format_array_name(array)
        )),
        RewriteError::Refused(refusal) => refusal.into(),
        RewriteError::InvalidWitness(_) | RewriteError::ReorderedCalls(..) => Refusal::bug(error.to_string()).into(),
    })
}
