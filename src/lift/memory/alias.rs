//! Determines which pairs of arrays need a run-time overlap check.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::base::Scalar;
use crate::lift::LiftResult;
use crate::lift::assumptions::state::Assumptions;
use crate::lift::control::linear_cfg::PathCondition;
use crate::lift::control::linear_region::{LinearRegion, MemoryAccess};
use crate::lift::memory::MemoryModel;
use crate::lift::scev::symbols::{SymbolId, SymbolKind};
use crate::llvm::{AliasMetadata, IrValue, ValueKind};
use crate::scop::{self, ArrayId, Assumption, InvariantId};

/// Two arrays with more pairs of accesses than this get a run-time check without any alias query.
const MAX_ALIAS_QUERIES: usize = 64;

/// An instruction and the index of its address operand.
pub type Operand = (IrValue, usize);

pub struct AliasChecker<'a> {
    linear: &'a LinearRegion<'a>,
    memory: &'a MemoryModel,
    /// True if the region declares no `noalias` scope, so that scope metadata is valid across iterations.
    are_scopes_valid: bool,
}

/// Returns the loads of the region that the hoisted load `symbol` replaces.
pub fn list_hoisted_operands(assumptions: &Assumptions, symbol: SymbolId) -> Vec<Operand> {
    assumptions.hoists.iter().filter(|hoist| hoist.symbol == symbol).map(|hoist| (hoist.value, 0)).collect()
}

impl<'a> AliasChecker<'a> {
    pub fn new(linear: &'a LinearRegion<'a>, memory: &'a MemoryModel) -> Self {
        let mut instructions = linear.region.blocks.iter().flat_map(|&block| linear.code.instructions(block));
        Self {
            linear,
            memory,
            are_scopes_valid: !instructions.any(|&value| linear.code[value].kind == ValueKind::NoAliasScope),
        }
    }

    pub fn list_operands(&self, array: ArrayId, only_writes: bool) -> Vec<Operand> {
        let accesses = self.memory.objects[array].accesses.iter().map(|&index| &self.linear.accesses[index]);
        accesses
            .filter(|access| access.is_write || !only_writes)
            .map(|access| (access.instruction, access.operand))
            .collect()
    }

    fn may_alias(&self, writes: &[Operand], others: &[Operand]) -> bool {
        let metadata = AliasMetadata { scopes: self.are_scopes_valid, types: false };
        writes.len() * others.len() > MAX_ALIAS_QUERIES
            || writes
                .iter()
                .cartesian_product(others)
                .any(|(&write, &other)| self.linear.function.may_alias(write, other, metadata))
    }

    /// Returns true if `load` may read a value that `write` has stored.
    ///
    /// Type-based tags count here if the two scalar types differ, because reading a stored value as another type is
    /// undefined. The result only orders the guard's work: the overlap check of the two accesses remains.
    pub fn may_modify(&self, write: &MemoryAccess, load: Operand) -> bool {
        let (stored, loaded) = (self.linear.get_accessed_type(write).element(), self.linear.code[load.0].ty.element());
        let types = stored.zip(loaded).is_some_and(|(stored, loaded)| stored != loaded);
        self.linear.function.may_alias(
            (write.instruction, write.operand),
            load,
            AliasMetadata { scopes: self.are_scopes_valid, types },
        )
    }

    /// Returns the no-overlap assumptions for `arrays` and for the loads in `hoisted`.
    pub fn build_assumptions(
        &self,
        assumed: &Assumptions,
        arrays: &BTreeSet<ArrayId>,
        hoisted: &BTreeMap<SymbolId, InvariantId>,
    ) -> Vec<Assumption> {
        let (linear, objects) = (self.linear, &self.memory.objects);
        let in_memory: Vec<_> = arrays.iter().copied().filter(|&array| objects[array].is_in_memory()).collect();
        let written: Vec<_> =
            in_memory.iter().copied().filter(|&array| self.memory.is_written(linear, array)).collect();
        let mut assumptions: Vec<_> = written
            .iter()
            .filter(|&&array| self.memory.rank(array) > 0)
            .map(|&array| Assumption::Distinct(array))
            .collect();
        // Alias analysis separates rotating pointers within one iteration only, which proves nothing about the arrays.
        let is_rotating = |array: ArrayId| {
            objects.keys().any(|object| object != array && self.memory.list_arrays(object).contains(&array))
        };
        for [&first, &second] in in_memory.iter().array_combinations() {
            let clobbers = |writer, other| {
                self.may_alias(&self.list_operands(writer, true), &self.list_operands(other, false))
                    || (written.contains(&writer) && is_rotating(writer) && is_rotating(other))
            };
            if objects[first].field_group != objects[second].field_group
                && (clobbers(first, second) || clobbers(second, first))
            {
                assumptions.push(Assumption::Disjoint(scop::MemoryRef::Array(first), scop::MemoryRef::Array(second)));
            }
        }
        for (&symbol, &invariant) in
            hoisted.iter().filter(|(symbol, _)| matches!(linear.symbols.get(**symbol).kind, SymbolKind::Loaded(_)))
        {
            let loads = list_hoisted_operands(assumed, symbol);
            let aliasing_arrays =
                written.iter().filter(|&&array| self.may_alias(&self.list_operands(array, true), &loads));
            assumptions.extend(aliasing_arrays.map(|&array| {
                Assumption::Disjoint(scop::MemoryRef::HoistedLoad(invariant), scop::MemoryRef::Array(array))
            }));
        }
        assumptions
    }

    /// Fails if an access may be to `errno` while a call can set it. The scop assumes that no array overlaps `errno`.
    pub fn check_errno(&self) -> LiftResult<()> {
        let linear = self.linear;
        let Some((call, _)) = linear.list_errno_calls().next() else { return Ok(()) };
        // `errno` is a separate object, so no other element is accessed at a constant offset from its address.
        let has_adjacent_access = |access: &MemoryAccess| {
            let loaded =
                linear.values.earlier_loads.values().filter_map(|&symbol| linear.symbols.get_load_address(symbol));
            let unconditional = linear
                .accesses
                .iter()
                .filter(|other| linear.cfg.points[other.point].path_condition == PathCondition::ALWAYS);
            let mut addresses = unconditional.map(|other| other.address.clone()).chain(loaded);
            addresses.any(|address| (address - access.address.clone()).as_constant().is_some_and(|offset| offset >= 4))
        };
        let may_be_errno = |access: &&MemoryAccess| {
            let base = crate::lift::scev::symbols::as_symbol(&access.address).map(|base| linear.symbols.get(base));
            let is_identified_object =
                |value: IrValue| linear.code[value].kind == ValueKind::Alloca || linear.function.is_global(value);
            linear.get_accessed_type(access).element().is_none_or(|element| element == Scalar::Int(32))
                && access.length.as_ref().is_none_or(|length| length.as_constant().is_some_and(|length| length <= 4))
                && base
                    .is_some_and(|base| !matches!(base.kind, SymbolKind::Input(value) if is_identified_object(value)))
                && !linear.function.is_member_access(access.instruction)
                && !has_adjacent_access(access)
                && (linear.code[access.instruction].kind != ValueKind::Load
                    || linear.function.may_clobber(call, access.instruction))
        };
        match linear.accesses.iter().find(may_be_errno) {
            Some(access) => {
                let reason = "this may be 'errno', which a math function in the loop sets; keep the value in a local \
                              variable or use -fno-math-errno";
                Err(linear.refuse(access.instruction, reason))
            }
            None => Ok(()),
        }
    }
}
