//! Idioms of flang: the strides and extents in array descriptors.

use crate::base::op::Binary;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolTable, SymbolicExpr};
use crate::llvm::IrValue;
use crate::scop::{AffineExpr, Condition};

/// The size of the largest intrinsic element type, `complex(8)`.
const MAX_ELEMENT_BYTES: i64 = 16;

/// Returns true if dividing `dividend` by `divisor` with `binary` looks like the conversion of a byte offset, computed
/// from a descriptor's strides, to elements. flang omits the `exact` flag on that shift.
pub fn is_descriptor_stride_shift(symbols: &SymbolTable, binary: Binary, dividend: &AffineExpr, divisor: i64) -> bool {
    binary == Binary::AShr && divisor <= MAX_ELEMENT_BYTES && !symbols.is_affine(dividend)
}

/// Returns a key that increases with the likely magnitude of `stride`, if it is loaded from a field. Descriptors hold
/// byte strides, smallest first, whereas C structs hold element strides, smallest last.
pub fn get_stride_field_order(symbols: &SymbolTable, stride: SymbolId, is_in_bytes: bool) -> Option<i64> {
    // A byte stride may already have been defined as a multiple of a quotient.
    let (field, is_in_bytes) = match &symbols.get(stride).kind {
        SymbolKind::Named(quotient) => (*quotient.symbols().first()?, true),
        _ => (stride, is_in_bytes),
    };
    let offset = symbols.get_load_address(field)?.constant();
    Some(if is_in_bytes { offset } else { -offset })
}

/// Speculates on `condition` if it is that of a live-in `value`, which is used as an integer. `ubound` adds in such a
/// flag for whether an extent is zero.
pub fn fold_empty_extent_check(evaluator: &mut Evaluator, value: IrValue, condition: Condition) -> Condition {
    if evaluator.context.is_defined_in_region(value) {
        condition
    } else {
        evaluator.speculate_condition(&condition, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Scalar;

    #[test]
    fn only_a_shifted_product_with_a_stride_is_a_descriptor_offset() {
        let (symbols, iterator) = (SymbolTable::new(Scalar::POINTER), AffineExpr::iterator(0));
        let byte_offset = symbols.multiply(&iterator, &symbols.intern_test_input(0)).unwrap();
        assert!(is_descriptor_stride_shift(&symbols, Binary::AShr, &byte_offset, 8));
        assert!(!is_descriptor_stride_shift(&symbols, Binary::AShr, &iterator, 8));
        assert!(!is_descriptor_stride_shift(&symbols, Binary::SDiv, &byte_offset, 8));
    }

    #[test]
    fn byte_strides_and_element_strides_have_opposite_field_orders() {
        let symbols = SymbolTable::new(Scalar::POINTER);
        let get_order = |offset: i64, is_in_bytes| {
            let field = SymbolKind::Loaded(symbols.intern_test_input(0) + offset);
            get_stride_field_order(&symbols, symbols.intern_invariant(field, Scalar::INDEX), is_in_bytes).unwrap()
        };
        assert!(get_order(40, true) < get_order(64, true));
        assert!(get_order(40, false) > get_order(64, false));
    }
}
