//! Selects the invariant loads that the guard executes in place of the region.

use std::collections::BTreeMap;

use crate::lift::assumptions::state::{Assumptions, Hoist};
use crate::lift::control::linear_region::{LinearRegion, MemoryAccess};
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolTable, subtract};
use crate::llvm::{AliasMetadata, IrValue};
use crate::scop::{AffineExpr, Atom};

/// Returns the loads that their symbols replace. Marks as variant each load that the region probably overwrites.
pub fn select_hoisted_loads(linear: &LinearRegion, assumptions: &mut Assumptions) -> BTreeMap<IrValue, SymbolId> {
    let mut hoisted = BTreeMap::new();
    for &Hoist { symbol, value: load, is_certain, replaces, .. } in &assumptions.hoists {
        let SymbolKind::Loaded(address) = &linear.symbols.get(symbol).kind else { continue };
        if is_probably_overwritten(linear, load, address) {
            assumptions.refinements.mark_variant(symbol);
        } else if replaces
            && (is_certain || linear.values.exprs.contains_key(&load) || linear.function.is_dereferenceable(load))
        {
            hoisted.insert(load, symbol);
        }
    }
    hoisted
}

/// Returns true if a store through the base pointer of `address` is likely to overwrite what `load` reads there.
/// This is only a prediction: the guard checks each hoisted load for overlap.
fn is_probably_overwritten(linear: &LinearRegion, load: IrValue, address: &AffineExpr) -> bool {
    let byte_count = linear.get_scalar_type(load).bytes();
    let list_bases = |address: &AffineExpr| {
        linear.list_bases(address).into_iter().flatten().map(|(base, _)| base).collect::<Vec<_>>()
    };
    let shares_base =
        |access: &&MemoryAccess| list_bases(&access.address).iter().any(|base| list_bases(address).contains(base));
    let may_overwrite = |access: &MemoryAccess| {
        let trusted = AliasMetadata { scopes: false, types: true };
        access.is_write
            && linear.get_accessed_type(access).element().is_none_or(|element| element.bytes() == byte_count)
            && linear.function.may_alias((load, 0), (access.instruction, access.operand), trusted)
    };
    // For example the length of a vector, where `load` reads its capacity.
    let is_other_field = |access: &MemoryAccess| {
        let ty = linear.get_accessed_type(access);
        let distance = subtract(&access.address, address).and_then(|distance| distance.as_constant());
        ty.element().zip(distance).is_some_and(|(element, distance)| {
            distance >= byte_count || distance + element.bytes() * ty.lanes() as i64 <= 0
        })
    };
    let is_independent = |access: &MemoryAccess| {
        (!access.is_write && linear.symbols.is_invariant(&access.address))
            || is_other_field(access)
            || ascends_past(linear.symbols, &access.address, address, byte_count)
    };
    let list_related = || linear.accesses.iter().filter(shares_base);
    list_related().any(may_overwrite) && !list_related().all(is_independent)
}

/// Returns true if `address` starts after the `byte_count` bytes at `field` and increases with the iterators, as for
/// an array that follows its length in a struct.
fn ascends_past(symbols: &SymbolTable, address: &AffineExpr, field: &AffineExpr, byte_count: i64) -> bool {
    let is_increasing = |(atom, coefficient): (&Atom, i64)| {
        coefficient > 0 && symbols.factors(atom).iter().any(|factor| matches!(factor, Atom::Iterator(_)))
    };
    subtract(address, field).is_some_and(|distance| {
        distance.constant() >= byte_count && distance.terms().next().is_some() && distance.terms().all(is_increasing)
    })
}
