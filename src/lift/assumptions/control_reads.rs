//! Protects the memory that controls the guard: the values from which it takes addresses, divisors and loop bounds.
//!
//! The guard reads that memory before the region has written anything, whereas the original may read it after a write.
//! So before the guard acts on such a value, it proves that the writes which come first in the original miss it.

use std::collections::{BTreeMap, BTreeSet};

use crate::lift::LiftResult;
use crate::lift::assumptions::proofs::Prover;
use crate::lift::assumptions::state::{Assumptions, Hoist};
use crate::lift::control::linear_region::{LinearRegion, MemoryAccess};
use crate::lift::memory::alias::{AliasChecker, Operand, list_hoisted_operands};
use crate::lift::memory::{ElementRef, MemoryModel};
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolicExpr, is_non_negative};
use crate::scop::{self, Access, AffineExpr, ArrayId, Assumption, AssumptionKind, Condition, InvariantId, WriteCheck};

pub struct ControlReads {
    /// The hoisted loads whose values control the guard.
    symbols: BTreeSet<SymbolId>,
    /// The arrays that the statements write.
    written: BTreeSet<ArrayId>,
}

/// The reason why the writes before a hoisted load or call cannot be checked in time.
pub enum UncheckedWrite {
    /// The write shares a loop with the hoisted instruction, which must therefore stay in the region.
    InSameNest,
    /// The write belongs to an earlier nest, so the region must be split.
    InEarlierNest,
}

/// One lane of a store, a fill or a copy, for one of the arrays that it may write.
struct Write<'l> {
    access: &'l MemoryAccess,
    array: ArrayId,
    subscripts: &'l [AffineExpr],
    /// Whether `array` is one of several buffers that the original rotates.
    is_rotating: bool,
}

impl ControlReads {
    /// `in_checks` holds the symbols that the run-time checks use.
    pub fn new(
        linear: &LinearRegion,
        assumptions: &Assumptions,
        in_checks: Vec<SymbolId>,
        written: BTreeSet<ArrayId>,
    ) -> Self {
        let in_addresses = linear.accesses.iter().flat_map(|access| access.address.symbols());
        let in_operands = assumptions.hoists.iter().flat_map(|hoist| {
            assumptions
                .collect_hoisted_inputs([hoist.symbol])
                .into_iter()
                .filter(move |&operand| operand != hoist.symbol)
        });
        let symbols = assumptions.collect_hoisted_inputs(
            linear.list_size_symbols().into_iter().chain(in_addresses).chain(in_checks).chain(in_operands),
        );
        Self { symbols, written }
    }

    /// Returns the checks that must pass before the guard executes the load or call with the occurrences `hoists`.
    /// `hoisted` holds the earlier ones, and `is_ready` tells whether the guard can compute some symbols by then.
    pub fn check_writes_before(
        &self,
        prover: &Prover,
        hoists: &[&Hoist],
        hoisted: &BTreeMap<SymbolId, InvariantId>,
        is_ready: impl Fn(&Assumption) -> bool,
    ) -> LiftResult<Result<Vec<WriteCheck>, UncheckedWrite>> {
        let (linear, memory) = (prover.builder.linear, &prover.builder.memory);
        let (cfg, loads) = (&linear.cfg, self.list_hoisted_loads(prover, hoisted));
        let is_certain = matches!(hoists, [only] if only.is_certain);
        let mut checks = Vec::new();
        for write in self.list_writes(linear, memory) {
            let (point, position) = (write.access.point, (write.access.point, write.access.instruction));
            let shared_depth = hoists.iter().map(|hoist| cfg.shared_depth(point, hoist.point)).max().unwrap_or(0);
            let is_earlier = |hoist: &&Hoist| position < (hoist.point, hoist.value);
            let is_dominated = |hoist: &&Hoist| !is_earlier(hoist) && cfg.dominates(hoist.point, point);
            let may_precede = hoists.iter().any(is_earlier) || (!is_certain && shared_depth > 0);
            let protected = select_modified(linear, memory, &write, &loads);
            if !may_precede || hoists.iter().any(is_dominated) || protected.is_empty() {
                continue;
            }
            // A certain load is executed in the first iteration of each loop around it.
            let first_iterations = if is_certain { shared_depth } else { 0 };
            let check = build_check(prover, &write, first_iterations, protected)?;
            // Several table entries would have to be visited in order with the checks of the nest that writes them.
            let table_rank = memory.list_with_pointer_tables(write.array).nth(1).map_or(0, |table| memory.rank(table));
            let is_single_entry =
                write.subscripts[..table_rank].iter().all(|subscript| subscript.depth() <= first_iterations);
            let is_bounded = is_single_entry && !(write.is_rotating && table_rank > 0);
            match check.filter(|check| is_bounded && is_ready(&Assumption::Unmodified(check.clone()))) {
                Some(check) => checks.push(check),
                None if shared_depth == 0 && linear.region.list_outermost_loops(linear.function).nth(1).is_some() => {
                    return Ok(Err(UncheckedWrite::InEarlierNest));
                }
                None => return Ok(Err(UncheckedWrite::InSameNest)),
            }
        }
        Ok(Ok(checks))
    }

    /// Returns the checks for writes through pointer tables. They run among the scans, because the guard must read the
    /// tables to locate those writes. All other writes are checked before the first scan.
    pub fn check_indirect_writes(
        &self,
        prover: &Prover,
        arrays: &BTreeSet<ArrayId>,
        assumptions: &[Assumption],
        hoisted: &BTreeMap<SymbolId, InvariantId>,
    ) -> LiftResult<Vec<WriteCheck>> {
        let (linear, memory) = (prover.builder.linear, &prover.builder.memory);
        let has_pointer_table = |array| memory.list_with_pointer_tables(array).nth(1).is_some();
        let with_loads =
            |array| (scop::MemoryRef::Array(array), AliasChecker::new(linear, memory).list_operands(array, false));
        let mut reads = self.list_hoisted_loads(prover, hoisted);
        reads.extend(list_control_arrays(memory, arrays, assumptions).into_iter().map(with_loads));
        let mut checks = Vec::new();
        for write in self.list_writes(linear, memory) {
            let mut protected = select_modified(linear, memory, &write, &reads);
            let refuse = || {
                let reason = "this write might change data that a run-time check has to read through row pointers \
                              before the nest; flat arrays would help";
                linear.refuse(write.access.instruction, reason)
            };
            if protected.iter().any(|&read| matches!(read, scop::MemoryRef::Array(array) if has_pointer_table(array))) {
                return Err(refuse());
            }
            if protected.is_empty() || !has_pointer_table(write.array) {
                continue;
            }
            // A write to its own table could redirect a later write.
            let root_table = memory.list_with_pointer_tables(write.array).last().map(with_loads);
            protected.extend(select_modified(linear, memory, &write, root_table.as_slice()));
            let check = build_check(prover, &write, 0, protected)?.filter(|_| !write.is_rotating).ok_or_else(refuse)?;
            checks.push(WriteCheck { position: linear.cfg.get_position(write.access.point), ..check });
        }
        Ok(checks)
    }

    /// Returns the hoisted loads that control the guard, each with its instructions in the region.
    fn list_hoisted_loads(
        &self,
        prover: &Prover,
        hoisted: &BTreeMap<SymbolId, InvariantId>,
    ) -> Vec<(scop::MemoryRef, Vec<Operand>)> {
        let is_control_load = |symbol: &SymbolId| {
            self.symbols.contains(symbol)
                && matches!(prover.builder.linear.symbols.get(*symbol).kind, SymbolKind::Loaded(_))
        };
        let loads = hoisted.iter().filter(|(symbol, _)| is_control_load(symbol));
        loads
            .map(|(&symbol, &invariant)| {
                (scop::MemoryRef::HoistedLoad(invariant), list_hoisted_operands(prover.builder.assumptions, symbol))
            })
            .collect()
    }

    fn list_writes<'l>(&self, linear: &'l LinearRegion, memory: &'l MemoryModel) -> Vec<Write<'l>> {
        let mut writes = Vec::new();
        for access in linear.accesses.iter().filter(|access| access.is_write) {
            let lanes = (access.instruction, access.operand, 0)..=(access.instruction, access.operand, usize::MAX);
            for (_, ElementRef { array: object, subscripts }) in memory.elements.range(lanes) {
                let mut remaining = subscripts.as_slice();
                for array in memory.list_arrays(*object) {
                    let subscripts = remaining.split_off(..memory.rank(array)).unwrap_or_default();
                    writes.push(Write { access, array, subscripts, is_rotating: array != *object });
                }
            }
        }
        writes.retain(|write| self.written.contains(&write.array) && memory.objects[write.array].is_in_memory());
        writes
    }
}

/// Returns the arrays whose elements the guard uses as addresses, or to decide whether it continues to read.
fn list_control_arrays(
    memory: &MemoryModel,
    used: &BTreeSet<ArrayId>,
    assumptions: &[Assumption],
) -> BTreeSet<ArrayId> {
    // To locate the entries of an array's pointer table, the guard dereferences all of the outer tables.
    let mut arrays: BTreeSet<_> =
        used.iter().flat_map(|&array| memory.list_with_pointer_tables(array).skip(2)).collect();
    for assumption in assumptions {
        let Assumption::Scan { kind, body, .. } = assumption else { continue };
        for (value, read) in body.reads() {
            // The magnitude of a complex factor selects a repair routine, and never an exit.
            let is_data = *kind == AssumptionKind::MainPath && body.values[value].ty.is_float();
            arrays.extend(memory.list_with_pointer_tables(read.array).skip(usize::from(is_data)));
        }
    }
    arrays
}

/// Returns those of `reads` whose value `write` may change if it is executed first.
fn select_modified(
    linear: &LinearRegion,
    memory: &MemoryModel,
    write: &Write,
    reads: &[(scop::MemoryRef, Vec<Operand>)],
) -> Vec<scop::MemoryRef> {
    let alias_checker = AliasChecker::new(linear, memory);
    let field_group = memory.objects[write.array].field_group;
    let is_sibling_field =
        |read| matches!(read, scop::MemoryRef::Array(array) if memory.objects[array].field_group == field_group);
    let is_modified = |loads: &[Operand]| loads.iter().any(|&load| alias_checker.may_modify(write.access, load));
    reads.iter().filter(|(read, loads)| !is_sibling_field(*read) && is_modified(loads)).map(|(read, _)| *read).collect()
}

/// Returns the check of `write` in the first iteration of its outermost `first_iterations` loops, and in all
/// iterations of the others. Returns `None` if a subscript depends on data.
fn build_check(
    prover: &Prover,
    write: &Write,
    first_iterations: usize,
    protected: Vec<scop::MemoryRef>,
) -> LiftResult<Option<WriteCheck>> {
    let (linear, point) = (prover.builder.linear, write.access.point);
    if !write.subscripts.iter().all(|subscript| linear.symbols.is_affine(subscript)) {
        return Ok(None);
    }
    let (mut domain, mut depth) = (prover.build_domain(point, first_iterations)?, linear.cfg.depth(point));
    for length in prover.builder.memory.bulk_shapes.get(&write.access.instruction).into_iter().flat_map(|bulk| &bulk.1)
    {
        let iterator = AffineExpr::iterator(depth);
        domain = Condition::all([domain, iterator.clone().at_least(0), is_non_negative(length.clone() - iterator - 1)]);
        depth += 1;
    }
    let write = Access::new(write.array, write.subscripts.iter().cloned());
    Ok(Some(WriteCheck { before: None, position: Vec::new(), depth, domain, write, protected }))
}
