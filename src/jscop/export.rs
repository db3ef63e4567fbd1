//! Translates a scop to JSCoP.

use itertools::Itertools;

use super::notation::{self, format_array_name, format_parameter_name, format_statement_name, rename_parameters};
use super::{Access, Array, Region, Statement, hash_text, schedule};
use crate::analysis::Analyses;
use crate::base::SourceLocation;
use crate::base::refusal::Result;
use crate::isl::{Dim, Map};
use crate::report::SourceNames;
use crate::scop::{AffineExpr, ArrayId, Atom, Scop, StatementId, Storage};

const RELEASE_PREFIX: &str = concat!(env!("CARGO_PKG_VERSION"), ":");

pub fn export_region(scop: &Scop, name: &str) -> Result<Region> {
    let (analyses, names) = (Analyses::new(scop), SourceNames::new(scop));
    let parameters = analyses.get_parameter_space().parameters().iter().enumerate();
    let export_named_array = |id| Array { source: names.get_array_name(id).into(), ..export_array(&analyses, id) };
    Ok(Region {
        // Polly lists no scalars.
        arrays: scop.arrays.keys().filter(|&id| scop.rank(id) > 0).map(export_named_array).collect(),
        context: rename_parameters(Map::from_range(analyses.get_context().clone().from_params()))?
            .range()
            .params()
            .to_string(),
        fingerprint: Some(compute_fingerprint(scop)),
        location: format_location(scop),
        name: name.into(),
        parameters: parameters
            .map(|(index, &id)| format!("{}: {}", format_parameter_name(index), names.format_invariant(id)))
            .collect(),
        statements: scop.statements.keys().map(|id| export_statement(&analyses, &names, id)).collect::<Result<_>>()?,
    })
}

/// Hashes `scop` without its names and locations, so that editing a comment or renaming a variable keeps a file valid.
fn compute_fingerprint(scop: &Scop) -> String {
    let mut anonymous = Scop { name: String::new(), proven: Default::default(), ..scop.clone() };
    anonymous.invariants.values_mut().for_each(|invariant| invariant.name.clear());
    anonymous.arrays.values_mut().for_each(|array| array.name.clear());
    anonymous.loops.values_mut().for_each(|scop_loop| *scop_loop = Default::default());
    anonymous.statements.values_mut().for_each(|statement| statement.location = SourceLocation::default());
    format!("{RELEASE_PREFIX}{}", hash_text(&anonymous.to_string()))
}

/// Returns true if `given` shows that the region has changed since the export. The digest covers the whole model,
/// run-time checks included, so one from another release shows nothing.
pub fn is_stale_fingerprint(scop: &Scop, given: &str) -> bool {
    given.starts_with(RELEASE_PREFIX) && given != compute_fingerprint(scop)
}

fn format_location(scop: &Scop) -> Option<String> {
    let file = &scop.loops.values().next()?.location.file;
    let locations = scop
        .loops
        .values()
        .map(|scop_loop| &scop_loop.location)
        .chain(scop.statements.values().map(|statement| &statement.location));
    let (first, last) = locations
        .filter(|location| location.file == *file && location.line > 0)
        .map(|location| location.line)
        .minmax()
        .into_option()?;
    Some(format!("{file}:{first}-{last}"))
}

pub fn export_array(analyses: &Analyses, id: ArrayId) -> Array {
    let mut sizes = vec!["*".to_owned(); analyses.rank(id)];
    if let Storage::Strided { strides, .. } | Storage::PointerTable { strides, .. } = &analyses.arrays[id].storage {
        for (size, pair) in sizes.iter_mut().rev().zip(strides.windows(2).rev()) {
            format_dimension_size(analyses, &pair[0], &pair[1]).inspect(|formatted| size.clone_from(formatted));
        }
    }
    Array {
        name: format_array_name(id),
        sizes,
        source: String::new(),
        element: analyses.arrays[id].element.to_string(),
    }
}

/// Returns the ratio of the strides `outer` and `inner`, if it is a constant or a parameter of the file.
fn format_dimension_size(analyses: &Analyses, outer: &AffineExpr, inner: &AffineExpr) -> Option<String> {
    let inner = inner.as_constant().filter(|&bytes| bytes > 0)?;
    if let Some(outer) = outer.as_constant() {
        return (outer % inner == 0).then(|| (outer / inner).to_string());
    }
    let is_size = |&id| *outer == AffineExpr::from(Atom::Parameter(id)) * inner;
    analyses
        .get_parameter_space()
        .parameters()
        .iter()
        .position(is_size)
        .map(|index| format!("%{}", format_parameter_name(index)))
}

fn export_statement(analyses: &Analyses, names: &SourceNames, id: StatementId) -> Result<Statement> {
    let name = format_statement_name(id);
    let name_domain = |map: Map| rename_parameters(map.with_tuple_name(Dim::In, &name));
    let accesses = analyses.get_chains().find_statement_accesses(id).map(|link| {
        let access = link.resolve(analyses);
        let relation = name_domain(notation::build_access_relation(analyses, id, access))?
            .with_tuple_name(Dim::Out, &format_array_name(access.array));
        Ok(Access { kind: link.access.kind_name().into(), relation: relation.to_string() })
    });
    Ok(Statement {
        accesses: accesses.collect::<Result<_>>()?,
        domain: name_domain(Map::from_domain(notation::build_domain(analyses, id)))?.domain().to_string(),
        schedule: name_domain(schedule::build_original_schedule(analyses, id))?.to_string(),
        source: names.format_statement(id),
        name,
    })
}
