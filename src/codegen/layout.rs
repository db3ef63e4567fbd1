//! The arrays and local buffers that the generated code accesses.

use std::collections::BTreeMap;

use crate::scop::{AffineExpr, ArrayId, Condition, ParameterSpace, Scop};

/// Only the construction of the loop tree changes a layout.
pub struct Layout {
    /// The original scop, with an additional temporary array for each packed buffer.
    pub scop: Scop,
    pub space: ParameterSpace,
    pub buffers: BTreeMap<ArrayId, Buffer>,
}

/// A box of scratch memory that holds a privatized array, or a packed part of an array.
pub struct Buffer {
    /// For each subscript, its value at the first element of the buffer.
    pub origins: Vec<AffineExpr>,
    pub extents: Vec<AffineExpr>,
    /// The indices of the subscripts, from the outermost to the contiguous one.
    pub subscript_order: Vec<usize>,
    /// The array from which it is packed. `None` for a privatized array.
    pub source: Option<ArrayId>,
    /// The contents live for one iteration of the first `depth` dimensions.
    pub depth: usize,
    pub is_per_thread: bool,
}

impl Layout {
    pub fn new(scop: &Scop) -> Self {
        Self { scop: scop.clone(), space: ParameterSpace::from_scop(scop), buffers: BTreeMap::new() }
    }

    pub fn is_buffer(&self, array: ArrayId) -> bool {
        self.buffers.contains_key(&array)
    }
}

impl Buffer {
    /// Translates `subscripts` of the array to subscripts of the buffer.
    pub fn translate_subscripts(&self, subscripts: &[AffineExpr]) -> Vec<AffineExpr> {
        subscripts.iter().zip(&self.origins).map(|(subscript, origin)| subscript.clone() - origin.clone()).collect()
    }

    /// Returns the condition that the translated `subscripts` are in bounds.
    pub fn build_bounds_condition(&self, subscripts: &[AffineExpr]) -> Condition {
        let is_in_bounds = |(subscript, extent): (&AffineExpr, &AffineExpr)| {
            subscript.clone().at_least(0).and((subscript.clone() + 1).at_most(extent.clone()))
        };
        Condition::all(subscripts.iter().zip(&self.extents).map(is_in_bounds))
    }
}
