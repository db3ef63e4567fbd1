//! The elements that the accesses to an array may reach, as plain data.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::auxiliary::AuxiliaryParameters;
use super::extrema::Domain;
use crate::analysis::AccessChains;
use crate::base::SourceLocation;
use crate::base::refusal::Result;
use crate::scop::{
    Access, AffineExpr, ArrayId, Assumption, Body, Condition, DataRange, InvariantId, MemoryRef, Scop, Subscript,
    ValueId, collect_parameters, refuse_unbounded_subscript,
};

/// The elements that one access may reach: the values of `subscripts` over `domain`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Footprint {
    pub domain: Domain,
    pub subscripts: Vec<AffineExpr>,
    /// Whether the original loads the row pointer that `subscripts` select at every point of `domain`.
    pub always_loads_row: bool,
}

impl Footprint {
    /// Returns the footprint of `access` in an array of rank `rank`, which is its own array or a pointer table of it.
    /// Each data-dependent subscript adds a dimension to `domain`, whose bounds `get_range` must supply.
    fn from_access(
        access: &Access,
        rank: usize,
        mut domain: Domain,
        body: &Body,
        get_range: impl Fn(ValueId) -> Option<[AffineExpr; 2]>,
    ) -> Option<Self> {
        let mut always_loads_row = access.predicate.is_none_or(|predicate| body.depends_only_on_data(predicate));
        let mut subscripts = Vec::new();
        for subscript in &access.subscripts[..rank] {
            subscripts.push(match subscript {
                Subscript::Affine(expr) => expr.clone(),
                Subscript::Data(value) => {
                    let (split, data) = (body.split_data_subscript(*value), AffineExpr::iterator(domain.depth));
                    let [min, max] = get_range(split.data)?;
                    let is_in_range = data.clone().at_least(min).and(data.clone().at_most(max));
                    domain = Domain { depth: domain.depth + 1, condition: domain.condition.and(is_in_range) };
                    always_loads_row = false;
                    split.affine + data * split.coefficient
                }
            });
        }
        Some(Self { domain, subscripts, always_loads_row })
    }

    /// Returns the part in the row whose subscripts are the parameters `row`, with the subscripts within that row.
    pub fn restrict_to_row(&self, row: &[InvariantId]) -> Self {
        let equations =
            self.subscripts.iter().zip(row).map(|(expr, &id)| AffineExpr::parameter(id).equals(expr.clone()));
        let domain = Domain { condition: Condition::all(equations).and(self.domain.condition.clone()), ..self.domain };
        Self { domain, subscripts: self.subscripts[row.len()..].to_vec(), ..*self }
    }
}

/// Returns the footprints in `array` of all statements and scans, including their loads of row pointers from it.
pub fn list_footprints(scop: &Scop, auxiliary: &AuxiliaryParameters, array: ArrayId) -> Result<Vec<Footprint>> {
    let uses_array = |access: &Access| scop.list_array_and_tables(access.array).contains(&array);
    let (rank, mut footprints) = (scop.rank(array), BTreeSet::new());
    for link in AccessChains::new(scop).walk_all().filter(|link| uses_array(link.resolve(scop))) {
        let statement = &scop.statements[link.statement];
        let get_range = |data| match scop.find_data_range(statement, data)? {
            DataRange::Between(min, max) => Some([min, max].map(AffineExpr::from)),
            DataRange::IndexArray(read, _) => Some(auxiliary.find_index_bounds(read)?.map(AffineExpr::parameter)),
        };
        let domain = Domain::new(statement.depth(), &statement.domain);
        let footprint = Footprint::from_access(link.resolve(scop), rank, domain, &statement.body, get_range);
        footprints.insert(footprint.ok_or_else(|| refuse_unbounded_subscript(&statement.location))?);
    }
    for assumption in &scop.assumptions {
        let Assumption::Scan { depth, domain, body, .. } = assumption else { continue };
        // A scan runs before the range of any index array is known, so only a narrow type can bound its data.
        let get_range = |data| match body.find_narrow_range(data, 16)? {
            DataRange::Between(min, max) => Some([min, max].map(AffineExpr::from)),
            DataRange::IndexArray(..) => None,
        };
        for (_, read) in body.reads().filter(|(_, read)| uses_array(read)) {
            let footprint = Footprint::from_access(read, rank, Domain::new(*depth, domain), body, get_range);
            footprints.insert(footprint.ok_or_else(|| refuse_unbounded_subscript(&SourceLocation::default()))?);
        }
    }
    Ok(footprints.into_iter().collect())
}

/// Returns true if the span of `memory` depends on the minimum and maximum of an index array.
pub fn needs_index_range(scop: &Scop, auxiliary: &AuxiliaryParameters, memory: MemoryRef) -> bool {
    let MemoryRef::Array(array) = memory else { return false };
    let uses_range = |footprint: &Footprint| {
        let parameters = collect_parameters(|visitor| footprint.domain.condition.visit_atoms(visitor));
        parameters.into_iter().any(|id| auxiliary.is_index_bound(id))
    };
    list_footprints(scop, auxiliary, array).is_ok_and(|footprints| footprints.iter().any(uses_range))
}
