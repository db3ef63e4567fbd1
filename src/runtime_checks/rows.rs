//! Emits the spans of single rows of an array that is reached through a pointer table.

use itertools::Itertools;

use super::bounding_box::BoundingBox;
use super::emitter::Emitter;
use super::extrema::Extrema;
use super::footprint::{Footprint, list_footprints};
use super::span::{CheckedSpan, emit_box_span};
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation};
use crate::kernel::{Builder, Register};
use crate::scop::{ArrayId, Condition, InvariantId};

/// The rows of one array that some footprints reach.
pub struct RowSet {
    array: ArrayId,
    /// The bounds of the rows' subscripts in the pointer table.
    pub bounding_box: BoundingBox,
    /// The auxiliary parameters that stand for the subscripts of one row in `footprints` and `is_accessed`.
    parameters: Vec<InvariantId>,
    /// The footprints within that row.
    footprints: Vec<Footprint>,
    is_accessed: Condition,
}

impl RowSet {
    /// Emits the bounding box of the rows of `array` that `footprints` reach. Refuses if the guard would have to load
    /// a row pointer that the original may not load.
    pub fn emit(
        emitter: &mut Emitter,
        extrema: &mut Extrema,
        array: ArrayId,
        footprints: &[Footprint],
    ) -> Result<Self> {
        let scop = emitter.scop;
        let table = scop.arrays[array].get_pointer_table();
        let table = table.ok_or_else(|| Refusal::bug(format!("{array} has no pointer table")))?;
        let parameters = emitter.auxiliary.row_subscripts[..scop.rank(table)].to_vec();
        let restrict = |footprints: &[Footprint]| {
            footprints.iter().map(|footprint| footprint.restrict_to_row(&parameters)).collect_vec()
        };
        let row_footprints = restrict(footprints);
        let is_accessed = compute_any_nonempty(extrema, &row_footprints)?;
        if !row_footprints.iter().all(|footprint| footprint.always_loads_row) {
            let table_footprints = restrict(&list_footprints(scop, &emitter.auxiliary, table)?);
            require_unconditional_loads(extrema, &table_footprints, &row_footprints)?;
        }
        let bounding_box = BoundingBox::emit(emitter, extrema, footprints, parameters.len())?;
        Ok(Self { array, bounding_box, parameters, footprints: row_footprints, is_accessed })
    }

    /// Emits code that, if the set contains the row with the subscripts `row`, computes the span of its accessed part
    /// and runs the instructions of `emit_use`.
    pub fn emit_row_span(
        &self,
        emitter: &mut Emitter,
        extrema: &mut Extrema,
        row: &[Register],
        check_distinct: bool,
        emit_use: impl FnOnce(&mut Builder, CheckedSpan),
    ) -> Result<()> {
        let (scop, array) = (emitter.scop, &emitter.scop.arrays[self.array]);
        emitter.bind_parameters(&self.parameters, row, self.bounding_box.magnitude);
        let is_accessed = emitter.emit_condition(&self.is_accessed)?;
        emitter.emit_if(is_accessed, |emitter| {
            let bounding_box = BoundingBox::emit(emitter, extrema, &self.footprints, array.get_strides().len())?;
            let subscripts = row.iter().copied().chain(bounding_box.list_minima()).collect_vec();
            let origin = emitter.bindings.emit_address(emitter.builder, scop, self.array, &subscripts);
            let span = emit_box_span(emitter, array, &bounding_box, origin, check_distinct)?;
            emit_use(emitter.builder, span);
            Ok(())
        })?;
        emitter.bindings.invariants.retain(|id, _| !self.parameters.contains(id));
        Ok(())
    }
}

/// Returns the condition under which one of `footprints` has an element.
fn compute_any_nonempty<'f>(
    extrema: &mut Extrema,
    footprints: impl IntoIterator<Item = &'f Footprint>,
) -> Result<Condition> {
    let conditions = footprints.into_iter().map(|footprint| extrema.compute_nonempty_condition(&footprint.domain));
    Ok(Condition::any(conditions.collect::<Result<Vec<_>>>()?))
}

/// Refuses unless, whenever one of `row_footprints` may load the row pointer, one of `table_footprints` always does.
fn require_unconditional_loads(
    extrema: &mut Extrema,
    table_footprints: &[Footprint],
    row_footprints: &[Footprint],
) -> Result<()> {
    let must_load =
        compute_any_nonempty(extrema, table_footprints.iter().filter(|footprint| footprint.always_loads_row))?;
    let may_load =
        compute_any_nonempty(extrema, row_footprints.iter().filter(|footprint| !footprint.always_loads_row))?;
    if extrema.prove_implication(may_load, must_load)? {
        return Ok(());
    }
    let reason = "it uses some row pointers only under a condition on data, so they cannot be checked for overlap \
                  beforehand; a flat array would help";
    Err(Refusal::unsupported(reason, &SourceLocation::default()))
}
