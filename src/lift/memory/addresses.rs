//! The base pointers of addresses, and the loops that a fill or a copy becomes.

use std::collections::BTreeSet;

use num_integer::gcd;

use crate::base::op::Cast;
use crate::base::{Op, Scalar};
use crate::lift::assumptions::growth::GrowthDirections;
use crate::lift::assumptions::state::{Assumptions, Obligation};
use crate::lift::control::linear_region::{LinearRegion, MemoryAccess};
use crate::lift::memory::delinearize::Delinearizer;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolicExpr, add, coefficient_gcd, is_non_negative};
use crate::llvm::{IrType, IrValue, ValueKind};
use crate::scop::{AffineExpr, AssumptionKind, Atom};

/// The number of pointer loads that are followed from an address.
const MAX_INDIRECTION_DEPTH: usize = 8;
/// The number of loops that a fill or a copy may become.
const MAX_BULK_RANK: usize = 4;
/// A constant stride of fewer elements is more likely that of a struct than that of a row.
const MIN_CONSTANT_ROW_LENGTH: i64 = 17;

impl LinearRegion<'_> {
    /// Returns the parameters of the domains, the trip counts and the lengths of fills and copies.
    pub fn list_size_symbols(&self) -> BTreeSet<SymbolId> {
        let in_domains = self.cfg.points.values().flat_map(|point| point.path_condition.domain.symbols());
        in_domains.chain(GrowthDirections::new(self).list_symbols()).collect()
    }

    /// Returns the type that `access` loads or stores, or [`IrType::Other`] for a fill or a copy.
    pub fn get_accessed_type(&self, access: &MemoryAccess) -> IrType {
        let definition = &self.code[access.instruction];
        if definition.kind == ValueKind::Store { self.code[definition.operands[0]].ty } else { definition.ty }
    }

    fn get_base_rotation(&self, address: &AffineExpr) -> Option<(usize, Vec<AffineExpr>)> {
        match &self.symbols.get(self.symbols.split_base(address)?.0).kind {
            SymbolKind::Rotating(depth, pointers) => Some((*depth, pointers.clone())),
            _ => None,
        }
    }

    /// Returns the loop depth and the pointers of a rotation, if the base of `address` rotates or is loaded from a
    /// table that does.
    pub fn find_rotation(&self, address: &AffineExpr) -> Option<(usize, Vec<AffineExpr>)> {
        self.list_indirections(address).find_map(|address| self.get_base_rotation(address))
    }

    /// Returns `address`, then the address from which its base pointer is loaded, and so on.
    fn list_indirections<'s>(&'s self, address: &'s AffineExpr) -> impl Iterator<Item = &'s AffineExpr> {
        let get_table_address = |address: &&AffineExpr| {
            let SymbolKind::Data(load) = self.symbols.get(self.symbols.split_base(address)?.0).kind else {
                return None;
            };
            self.accesses.iter().find(|access| access.instruction == load).map(|access| &access.address)
        };
        std::iter::successors(Some(address), get_table_address).take(MAX_INDIRECTION_DEPTH)
    }

    /// If `phi` holds the result of a load in the previous iteration, which is GVN's form of `rows[i - 1]`, returns
    /// that load and the depth of the loop.
    pub fn find_previous_iteration_load(&self, phi: IrValue) -> Option<(IrValue, usize)> {
        let [start, load] = self.get_start_and_next(phi)?;
        let find_address = |load: IrValue| {
            let access = self.accesses.iter().find(|access| access.instruction == load && access.length.is_none());
            (access.map(|access| access.address.clone()))
                .or_else(|| self.symbols.get_load_address(*self.values.earlier_loads.get(&load)?))
        };
        let depth = self.cfg.depth(self.get_defining_point(phi)?) - 1;
        let is_in_same_loop = self.cfg.depth(self.get_defining_point(load)?) == depth + 1;
        let address = find_address(load).filter(|address| self.symbols.is_affine(address))?;
        let start_address = find_address(start)?;
        (is_in_same_loop && self.symbols.substitute_iterator(&address, depth, &(-1).into())? == start_address)
            .then_some((load, depth))
    }

    /// Returns the base pointer and the offset of `address`, for each rotation phase.
    pub fn list_bases(&self, address: &AffineExpr) -> Option<Vec<(SymbolId, AffineExpr)>> {
        let (base, offset) = self.symbols.split_base(address).or_else(|| self.split_integer_base(address))?;
        let atoms = offset.terms().map(|(atom, _)| AffineExpr::from(atom.clone()));
        let variant_part: AffineExpr = atoms.filter(|atom| !self.symbols.is_invariant(atom)).sum();
        let is_pointer = |symbol| self.symbols.is_pointer(&Atom::Parameter(symbol));
        if self.symbols.factor_symbols(&variant_part).into_iter().any(is_pointer) {
            return None;
        }
        let Some((_, pointers)) = self.get_base_rotation(address) else { return Some(vec![(base, offset)]) };
        pointers.iter().map(|pointer| self.symbols.split_base(&add(pointer, &offset)?)).collect()
    }

    /// Splits an `address` that is converted from an integer, or selected among invariant pointers.
    fn split_integer_base(&self, address: &AffineExpr) -> Option<(SymbolId, AffineExpr)> {
        let unit_terms = address.terms().filter(|&(_, coefficient)| coefficient == 1);
        let (invariant, variant): (Vec<_>, Vec<_>) = unit_terms
            .map(|(atom, _)| AffineExpr::from(atom.clone()))
            .partition(|term| self.symbols.is_invariant(term));
        let base = (invariant.into_iter().next())
            .or_else(|| variant.iter().all(|term| self.symbols.is_affine(term)).then(AffineExpr::default))?;
        let kind = SymbolKind::Apply(Op::Cast(Cast::IntToPtr), vec![(Scalar::INDEX, base.clone())]);
        Some((self.symbols.intern_invariant(kind, self.symbols.pointer), address.clone() - base))
    }

    /// Returns the first pointer in the chain of loads that leads to `address`, and the number of those loads.
    fn find_root_pointer(&self, address: &AffineExpr) -> Option<(SymbolId, usize)> {
        let (load_count, root) = self.list_indirections(address).enumerate().last()?;
        Some((self.list_bases(root)?[0].0, load_count))
    }
}

/// Returns the element type and the loop lengths of the fill or copy `bulk`. They follow the other accesses to its
/// arrays, with one loop for each dimension that it spans. Requires several lengths to be non-negative.
pub fn infer_bulk_shape(
    linear: &LinearRegion,
    assumptions: &mut Assumptions,
    sizes: &BTreeSet<SymbolId>,
    bulk: &MemoryAccess,
) -> (Scalar, Vec<AffineExpr>) {
    let (symbols, byte_length) = (linear.symbols, bulk.length.clone().unwrap_or_default());
    let operands: Vec<_> = linear.accesses.iter().filter(|access| access.instruction == bulk.instruction).collect();
    let is_related = |access: &&MemoryAccess| {
        access.length.is_none()
            && operands
                .iter()
                .any(|operand| linear.find_root_pointer(&operand.address) == linear.find_root_pointer(&access.address))
    };
    let related: Vec<_> = linear.accesses.iter().filter(is_related).collect();
    let is_multiple =
        |bytes: &AffineExpr, element: Scalar| gcd(coefficient_gcd(bytes), bytes.constant()) % element.bytes() == 0;
    let related_types = related.iter().filter_map(|access| linear.get_accessed_type(access).element());
    let element = (related_types.chain([64, 32].map(Scalar::Int)))
        .find(|&element| is_multiple(&byte_length, element))
        .unwrap_or(Scalar::Int(8));
    let delinearizer = Delinearizer { symbols, multipliers: &linear.values.multipliers, sizes };
    let strides: BTreeSet<_> =
        related.iter().flat_map(|access| delinearizer.list_coefficients(&access.address)).collect();
    let mut lengths = vec![byte_length.floor(element.bytes())];
    while lengths.len() < MAX_BULK_RANK {
        let splits = strides.iter().filter(|stride| is_multiple(stride, element)).filter_map(|stride| {
            let row_length = Some(stride.clone().floor(element.bytes()))
                .filter(|length| length.as_constant().is_none_or(|length| length >= MIN_CONSTANT_ROW_LENGTH))?;
            let (row_count, remainder) = delinearizer.divide(lengths.last()?, &row_length)?;
            let is_positive = row_count.terms().all(|(_, coefficient)| coefficient > 0);
            (remainder == AffineExpr::default() && row_count != 1.into() && is_positive)
                .then_some([row_count, row_length])
        });
        let simplest =
            splits.min_by_key(|[row_count, _]| (symbols.factor_symbols(row_count).len(), row_count.constant()));
        let Some(split) = simplest else { break };
        lengths.splice(lengths.len() - 1.., split);
    }
    if lengths.len() > 1 {
        let branch_conditions = linear.values.list_branch_conditions(linear.context, &linear.cfg, bulk.point);
        for length in &lengths {
            let obligation = Obligation::new(AssumptionKind::MainPath, bulk.point, is_non_negative(length.clone()));
            assumptions.require_condition(&linear.cfg, &branch_conditions, obligation);
        }
    }
    (element, lengths)
}

/// Returns the source name of `symbol`, or of the member from which it is loaded, or else an empty string.
pub fn get_symbol_name(linear: &LinearRegion, assumptions: &Assumptions, symbol: SymbolId) -> String {
    let value = match linear.symbols.get(symbol).kind {
        SymbolKind::Input(value) => Some(value),
        _ => (assumptions.hoists.iter().find(|hoist| hoist.symbol == symbol).map(|hoist| hoist.value))
            .or_else(|| assumptions.refinements.available_loads.get(&symbol).copied()),
    };
    let load = value.filter(|&value| linear.code[value].kind == ValueKind::Load);
    let candidates = value.into_iter().chain(load.map(|load| linear.code[load].operands[0]));
    candidates.map(|value| linear.function.get_source_name(value)).find(|name| !name.is_empty()).unwrap_or_default()
}
