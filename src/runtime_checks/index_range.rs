//! Scans each index array for its minimum and maximum, which bound the spans of the arrays that it indexes.

use super::auxiliary::IndexRange;
use super::bounding_box::BoundingBox;
use super::emitter::Emitter;
use super::extrema::{Domain, Extrema};
use super::footprint::Footprint;
use super::instructions::update_variable;
use crate::base::Scalar;
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::kernel::{FallbackReason, MemoryOperand, Type};

/// The guard falls back if the absolute value of an element of an index array reaches this limit.
const MAX_INDEX_MAGNITUDE: i64 = 1 << 32;

/// Emits the scans of all index arrays, and binds the parameters that stand for their bounds.
pub fn scan_index_ranges(emitter: &mut Emitter, extrema: &mut Extrema) -> Result<()> {
    let ranges = emitter.auxiliary.index_ranges.clone();
    ranges.into_iter().try_for_each(|range| scan_index_range(emitter, extrema, range))
}

fn scan_index_range(emitter: &mut Emitter, extrema: &mut Extrema, range: IndexRange) -> Result<()> {
    let (scop, read) = (emitter.scop, range.read);
    let statement = &scop.statements[range.statement];
    let domain = Domain::new(statement.depth(), &statement.domain);
    let is_nonempty = emitter.emit_condition(&extrema.compute_nonempty_condition(&domain)?)?;
    let subscripts = read.affine_subscripts().unwrap_or_default();
    let footprint = Footprint { domain, subscripts, always_loads_row: true };
    let bounding_box = BoundingBox::emit(emitter, extrema, &[footprint], read.subscripts.len())?;
    let [upper_limit, lower_limit] =
        [MAX_INDEX_MAGNITUDE, -MAX_INDEX_MAGNITUDE].map(|limit| emitter.builder.index(limit));
    let [min, max] = [upper_limit, lower_limit].map(|initial| emitter.builder.create_variable(initial));
    emitter.emit_if(is_nonempty, |emitter| {
        emitter.emit_loop_nest(&bounding_box.bounds, |Emitter { builder, bindings, .. }, subscripts| {
            let address = bindings.emit_address(builder, scop, read.array, subscripts);
            let element = builder.load(Type::scalar(scop.arrays[read.array].element), MemoryOperand::unmasked(address));
            let element = builder.cast(range.extension, element, Scalar::INDEX);
            update_variable(builder, min, Binary::SMin, element);
            update_variable(builder, max, Binary::SMax, element);
            Ok(())
        })
    })?;
    let [min, max] = [min, max].map(|variable| emitter.builder.read_variable(variable));
    for (compare, bound, limit) in [(Compare::Sgt, min, lower_limit), (Compare::Slt, max, upper_limit)] {
        let is_within_limit = emitter.builder.compare(compare, bound, limit);
        emitter.builder.require(is_within_limit, FallbackReason::Overlap);
    }
    emitter.bind_parameters(&range.bounds, &[min, max], MAX_INDEX_MAGNITUDE as u128);
    Ok(())
}
