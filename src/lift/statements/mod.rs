//! Builds a statement for each store, `memset`, `memcpy`, PHI copy, spilled value and live-out of a region.

mod buffer_rotation;
mod expressions;
pub mod merge_unswitched;
mod phi_coalesce;
mod phi_to_load;
mod queries;
pub mod values;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::base::op::{Binary, Cast};
use crate::base::{Op, PrimaryMap, Scalar, limits};
use crate::lift::LiftResult;
use crate::lift::assumptions::state::Assumptions;
use crate::lift::control::linear_cfg::{PathCondition, PointId, Position};
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::memory::{AccessKey, ElementRef, MemoryModel, ObjectStorage};
use crate::lift::region::legality::Errno;
use crate::lift::scev::recurrences::find_max_trip_count;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolicExpr};
use crate::lift::statements::phi_coalesce::PhiCongruenceClasses;
use crate::lift::statements::phi_to_load::StoredValues;
use crate::lift::statements::queries::{Lane, get_position, skip_trivial_phis};
use crate::lift::statements::values::{ValueBuilder, inert};
use crate::llvm::{IrType, IrValue, ValueKind};
use crate::scop::{self, AffineExpr, ArrayId, Condition, LoopId, Statement, Store, ValueId};

/// The maximum operand depth to which a value is classified as invariant or as derived from induction variables.
const MAX_OPERAND_DEPTH: usize = 24;

pub struct StatementBuilder<'a> {
    pub linear: &'a LinearRegion<'a>,
    pub assumptions: &'a Assumptions<'a>,
    pub memory: MemoryModel,
    stored_values: StoredValues<'a>,
    phi_classes: PhiCongruenceClasses<'a>,
    pub loops: PrimaryMap<LoopId, scop::Loop>,
    /// The temporary of each lane of a PHI.
    phi_temporaries: BTreeMap<IrValue, Vec<ArrayId>>,
    /// Values that are computed once, into a temporary, and never rematerialized.
    shared_values: BTreeSet<IrValue>,
    /// The parameters that occur in loop bounds.
    bound_parameters: BTreeSet<SymbolId>,
    /// Calls that some statement executes whenever the original does.
    emitted_calls: BTreeSet<IrValue>,
    /// The no-wrap preconditions of induction variables that are used as data, each with the point where it must hold.
    pub late_obligations: Vec<(PointId, Condition)>,
    /// The number of nodes requested for all bodies so far, before value numbering.
    node_count: usize,
    spill_temporaries: BTreeMap<IrValue, Vec<ArrayId>>,
    /// Spilled values that have no statement yet.
    pending_spills: Vec<IrValue>,
    /// True if the final value of `errno` depends on the order of the calls.
    is_errno_ordered: bool,
    invariant_cache: BTreeMap<IrValue, Option<SymbolId>>,
    is_induction_derived_cache: BTreeMap<IrValue, bool>,
    statements: Vec<(Position, Statement)>,
}

impl<'a> StatementBuilder<'a> {
    pub fn new(
        linear: &'a LinearRegion<'a>,
        assumptions: &'a Assumptions<'a>,
        mut memory: MemoryModel,
        live_outs: &[IrValue],
    ) -> Self {
        let stored_values = StoredValues::new(linear, &assumptions.facts, &memory);
        let errno_calls: Vec<_> = linear.list_errno_calls().collect();
        let exit_edges = &linear.cfg.incoming_edges[&linear.region.exit_block];
        let live_out_values =
            live_outs.iter().flat_map(|&value| match linear.code[value].block == Some(linear.region.exit_block) {
                true => exit_edges.iter().filter_map(|edge| linear.get_incoming_value(value, edge)).collect(),
                false => vec![value],
            });
        let branch_conditions =
            exit_edges.iter().flat_map(|edge| linear.cfg.points[edge.point].path_condition.list_tested_values());
        let write_instructions =
            linear.accesses.iter().filter(|access| access.is_write).map(|access| access.instruction);
        let roots: Vec<_> = write_instructions
            .chain(errno_calls.iter().map(|call| call.0))
            .chain(live_out_values)
            .chain(branch_conditions)
            .collect();
        let phi_classes = PhiCongruenceClasses::new(linear, &memory, &stored_values, &roots);
        let mut phi_temporaries = BTreeMap::new();
        for (&phi, representative) in &phi_classes.representatives {
            let lanes = phi_temporaries
                .get(representative)
                .cloned()
                .unwrap_or_else(|| allocate_temporaries(linear, &mut memory, phi));
            phi_temporaries.insert(phi, lanes);
        }
        let is_errno_ordered = !errno_calls.iter().map(|call| call.1).all_equal()
            || errno_calls.iter().any(|call| call.1 == Errno::Either);
        let mut shared_values = phi_classes.find_shared_values(&stored_values, &memory);
        shared_values.extend(errno_calls.iter().filter(|_| is_errno_ordered).map(|call| call.0));
        let loops = linear.cfg.loops.iter().map(|(loop_id, linear_loop)| scop::Loop {
            name: find_induction_variable_name(linear, loop_id),
            location: linear.function.get_loop_location(linear_loop.source),
            count_source: linear_loop.count_source,
            max_trip_count: linear.scev.and_then(|scev| find_max_trip_count(scev, linear_loop.source)),
            is_block_loop: false,
        });
        Self {
            linear,
            assumptions,
            memory,
            stored_values,
            phi_classes,
            loops: loops.collect(),
            phi_temporaries,
            shared_values,
            bound_parameters: linear
                .cfg
                .loops
                .keys()
                .flat_map(|loop_id| linear.cfg.get_backedge_taken_count(loop_id).symbols())
                .collect(),
            emitted_calls: BTreeSet::new(),
            late_obligations: Vec::new(),
            node_count: 0,
            spill_temporaries: BTreeMap::new(),
            pending_spills: Vec::new(),
            is_errno_ordered,
            invariant_cache: BTreeMap::new(),
            is_induction_derived_cache: BTreeMap::new(),
            statements: Vec::new(),
        }
    }

    /// Returns the statements in program order. Their domains are not simplified yet.
    pub fn build_statements(&mut self, live_outs: &[IrValue]) -> LiftResult<Vec<Statement>> {
        let linear = self.linear;
        for access in linear.accesses.iter().filter(|access| access.is_write) {
            if access.length.is_some() {
                self.add_bulk_operation(access.instruction)?
            } else {
                self.add_store(access.instruction)?
            }
        }
        for index in 0..self.phi_classes.copies.len() {
            self.add_phi_copy(index)?;
        }
        for (index, &value) in live_outs.iter().enumerate() {
            self.add_live_out(index, value)?;
        }
        self.add_pending_spills()?;
        // A call must set `errno` even if its result is unused.
        for (call, _) in linear.list_errno_calls().collect::<Vec<_>>().into_iter().rev() {
            if !self.emitted_calls.contains(&call) {
                self.spill_value(call);
                self.add_pending_spills()?;
            }
        }
        self.statements.sort_by_key(|(position, _)| *position);
        let mut statements: Vec<Statement> = Vec::new();
        for (_, statement) in std::mem::take(&mut self.statements) {
            match statements.last_mut().filter(|last| self.is_duplicate_initialization(last, &statement)) {
                Some(last) => last.domain = last.domain.clone().or(statement.domain),
                None => statements.push(statement),
            }
        }
        Ok(statements)
    }

    /// Returns true if `first` and `second` store the same value to the same scalar, as the copies of a PHI's initial
    /// value on the edges into and around a loop do.
    fn is_duplicate_initialization(&self, first: &Statement, second: &Statement) -> bool {
        let Some(array) = first.single_store().map(|store| store.access.array) else { return false };
        matches!(self.memory.objects[array].storage, ObjectStorage::Temporary { rank: 0 } | ObjectStorage::LiveOut(_))
            && (&first.loops, &first.body, &first.stores) == (&second.loops, &second.body, &second.stores)
            && !first.is_errno_ordered
            && !first.reads_array(array)
    }

    fn get_element(&self, key: AccessKey) -> LiftResult<ElementRef> {
        let reason =
            "a pointer that is used here changes within the nest; use subscripts on a pointer that stays the same";
        self.memory.elements.get(&key).cloned().ok_or_else(|| self.linear.refuse(key.0, reason))
    }

    /// Fails unless all subscripts of `target`, which `store` writes, are affine.
    fn check_affine_store(&self, store: IrValue, target: &ElementRef) -> LiftResult<()> {
        let variances = || target.subscripts.iter().map(|subscript| self.linear.symbols.get_variance(subscript));
        if variances().all(|variance| variance.is_affine()) {
            return Ok(());
        }
        let depends_on_data = variances().any(|variance| variance.depends_on_data);
        let problem = if depends_on_data { "has a data-dependent index" } else { "has a non-affine index" };
        let array = match self.memory.objects[target.array].name.as_str() {
            "" => "an array".to_owned(),
            name => format!("'{name}'"),
        };
        Err(self.linear.refuse(store, format!("a store to {array} {problem}")))
    }

    /// Adds a statement at `position` that stores to `target`. `build` returns the stored value and its predicate.
    /// `origin` is the instruction that gives the source location.
    fn add_statement(
        &mut self,
        position: Position,
        origin: IrValue,
        target: &ElementRef,
        build: impl FnOnce(&mut ValueBuilder) -> LiftResult<(ValueId, Option<ValueId>)>,
    ) -> LiftResult<&mut Statement> {
        let (linear, element) = (self.linear, self.memory.objects[target.array].element);
        self.check_affine_store(origin, target)?;
        limits::LIFTED_STATEMENTS.check(self.statements.len() + 1)?;
        let is_memory_access =
            self.memory.objects[target.array].field_group.is_some() || self.memory.list_arrays(target.array).len() > 1;
        let mut builder = ValueBuilder::new(self, position, false);
        let (value, predicate) = build(&mut builder)?;
        let (value, access) = (
            builder.convert(value, element),
            builder.build_access(target, predicate, is_memory_access.then_some(origin))?,
        );
        let body = builder.numbering.body;
        let is_errno_ordered = self.is_errno_ordered && body.sets_errno();
        let (loops, domain) = (linear.cfg.points[position.point].loops.clone(), linear.cfg.domain(position.point));
        let statement = Statement {
            location: linear.function.get_location(origin),
            loops,
            domain,
            body,
            stores: vec![Store { access, value }],
            is_errno_ordered,
            role: Default::default(),
        };
        Ok(&mut self.statements.push_mut((position, statement)).1)
    }

    fn add_store(&mut self, store: IrValue) -> LiftResult<()> {
        let value = self.linear.code[store].operands[0];
        for lane in 0..self.linear.code[value].ty.lanes() {
            let (position, target) = (get_position(self.linear, (store, lane)), self.get_element((store, 1, lane))?);
            self.add_statement(position, store, &target, |builder| {
                Ok((builder.build_value((value, lane))?, builder.build_predicate(position.point)?))
            })?;
        }
        Ok(())
    }

    /// Adds the statements of a `memset`, `memcpy` or `memmove`. An overlapping move goes through a buffer.
    fn add_bulk_operation(&mut self, instruction: IrValue) -> LiftResult<()> {
        let (linear, target) = (self.linear, self.get_element((instruction, 0, 0))?);
        let (element, lengths) = self.memory.bulk_shapes[&instruction].clone();
        let ValueKind::Copy { may_overlap } = linear.code[instruction].kind else {
            return self.add_loop_statement(instruction, &target, &lengths, |builder, _| {
                let byte = builder.build_value((linear.code[instruction].operands[1], 0))?;
                Ok(build_byte_splat(builder, byte, element))
            });
        };
        let mut source = self.get_element((instruction, 1, 0))?;
        let list_field_groups = |operand: &ElementRef| {
            self.memory
                .list_arrays(operand.array)
                .into_iter()
                .map(|array| self.memory.objects[array].field_group)
                .collect_vec()
        };
        if may_overlap && list_field_groups(&source).iter().any(|group| list_field_groups(&target).contains(group)) {
            let depth = linear.cfg.depth(get_position(linear, (instruction, 0)).point);
            let subscripts = (depth..depth + lengths.len()).map(AffineExpr::iterator).collect();
            let buffer =
                ElementRef { array: self.memory.add_temporary(String::new(), element, lengths.len()), subscripts };
            self.add_loop_statement(instruction, &buffer, &lengths, |builder, predicate| {
                builder.build_read(&source, element, predicate, Some(instruction))
            })?;
            source = buffer;
        }
        let is_source_in_memory =
            self.memory.objects[source.array].storage != ObjectStorage::Temporary { rank: lengths.len() };
        self.add_loop_statement(instruction, &target, &lengths, |builder, predicate| {
            builder.build_read(&source, element, predicate, is_source_in_memory.then_some(instruction))
        })
    }

    /// Adds a statement that stores to `target` within one new loop for each of `lengths`. `build` receives the
    /// predicate and returns the stored value.
    fn add_loop_statement(
        &mut self,
        origin: IrValue,
        target: &ElementRef,
        lengths: &[AffineExpr],
        build: impl FnOnce(&mut ValueBuilder, Option<ValueId>) -> LiftResult<ValueId>,
    ) -> LiftResult<()> {
        let (position, location) = (get_position(self.linear, (origin, 0)), self.linear.function.get_location(origin));
        let loops: Vec<_> = lengths.iter().map(|_| self.loops.push(scop::Loop::new_synthetic(&location))).collect();
        let emitted_calls = self.emitted_calls.clone();
        // The operands are read in every iteration of the new loops, so they must not be reloaded from `target`.
        let statement =
            self.add_statement(Position { step: position.step + 1, ..position }, origin, target, |builder| {
                let predicate = builder.build_predicate(position.point)?;
                Ok((build(builder, predicate)?, predicate))
            })?;
        for (loop_id, length) in loops.into_iter().zip(lengths) {
            let iterator = AffineExpr::iterator(statement.depth());
            statement.domain = Condition::all([
                statement.domain.clone(),
                iterator.clone().at_least(0),
                iterator.at_most(length.clone() - 1),
            ]);
            statement.loops.push(loop_id);
        }
        // The new loops may be empty, so a call in them is not certain to execute.
        self.emitted_calls = emitted_calls;
        Ok(())
    }

    /// Adds a statement for each lane of the PHI copy at `index`, unless coalescing has made the copy redundant.
    fn add_phi_copy(&mut self, index: usize) -> LiftResult<()> {
        let (linear, copy) = (self.linear, &self.phi_classes.copies[index]);
        let (phi, value, position, is_conditional) =
            (copy.phi, copy.value, copy.position, self.phi_classes.is_conditional(copy));
        if self.phi_classes.is_redundant(copy) {
            return Ok(());
        }
        let origin = value.filter(|&value| linear.get_defining_point(value).is_some()).unwrap_or(phi);
        for (lane, array) in self.phi_temporaries[&phi].clone().into_iter().enumerate() {
            self.add_statement(
                Position { step: position.step + lane as u32, ..position },
                origin,
                &ElementRef { array, subscripts: Vec::new() },
                |builder| {
                    let value = match value {
                        Some(value) => builder.build_value((value, lane))?,
                        None if matches!(linear.code[phi].ty, IrType::Scalar(_)) => {
                            builder.build_symbol(linear.get_entry_symbol(phi))
                        }
                        None => return Err(linear.refuse(phi, "a vector is computed before the loop")),
                    };
                    let phi_condition = &linear.cfg.points[get_position(linear, (phi, 0)).point].path_condition;
                    let edge_condition = PathCondition {
                        domain: Condition::TRUE,
                        ..linear.cfg.points[position.point].path_condition.relative_to(phi_condition)
                    };
                    Ok((value, if is_conditional { builder.build_path_condition(&edge_condition)? } else { None }))
                },
            )?;
        }
        Ok(())
    }

    /// Adds the statements that store `value`, the live-out at `index`, on each exit of the region.
    fn add_live_out(&mut self, index: usize, value: IrValue) -> LiftResult<()> {
        let (linear, exit_block) = (self.linear, self.linear.region.exit_block);
        let (name, element) = (linear.function.get_source_name(value), linear.get_scalar_type(value));
        let array = self.memory.add_live_out(name, element, index);
        let exit_values: Vec<_> = if linear.code[value].block == Some(exit_block) {
            linear.cfg.incoming_edges[&exit_block]
                .iter()
                .filter_map(|edge| Some((edge.point, linear.get_incoming_value(value, edge)?)))
                .collect()
        } else {
            Vec::from_iter(linear.cfg.end.map(|end| (end, value)))
        };
        for (point, exit_value) in exit_values {
            let target = ElementRef { array, subscripts: Vec::new() };
            self.add_statement(Position::last(point), value, &target, |builder| {
                Ok((builder.build_value((exit_value, 0))?, builder.build_predicate(point)?))
            })?;
        }
        Ok(())
    }

    /// Returns the temporaries that hold the lanes of `value` after its definition. The first call allocates them and
    /// adds `value` to `pending_spills`.
    fn spill_value(&mut self, value: IrValue) -> &[ArrayId] {
        self.spill_temporaries.entry(value).or_insert_with(|| {
            self.pending_spills.push(value);
            allocate_temporaries(self.linear, &mut self.memory, value)
        })
    }

    fn add_pending_spills(&mut self) -> LiftResult<()> {
        while let Some(value) = self.pending_spills.pop() {
            for (lane, array) in self.spill_temporaries[&value].clone().into_iter().enumerate() {
                let target = ElementRef { array, subscripts: Vec::new() };
                self.add_statement(get_position(self.linear, (value, lane)), value, &target, |builder| {
                    Ok((builder.compute_value((value, lane))?, None))
                })?;
            }
        }
        Ok(())
    }

    /// Returns an array element or a PHI's temporary that still holds `lane` of `value` at `position`.
    fn find_stored_copy(&self, (value, lane): Lane, position: Position) -> Option<ElementRef> {
        let stored = self
            .stored_values
            .find_stored_copy(&self.memory, (value, lane), position)
            .filter(|element| element.subscripts.iter().all(|subscript| self.linear.symbols.is_affine(subscript)));
        let find_phi_holder = || {
            self.phi_classes
                .list_backedge_copies(value, position)
                .find(|&(phi, copied_at)| !self.phi_classes.is_overwritten(phi, lane, copied_at, position))
        };
        stored.cloned().or_else(|| {
            find_phi_holder()
                .map(|(phi, _)| ElementRef { array: self.phi_temporaries[&phi][lane], subscripts: Vec::new() })
        })
    }

    /// Returns the symbol of `value` if it is invariant in the region and the guard can compute it speculatively.
    /// `depth` counts the recursive calls.
    fn get_invariant(&mut self, value: IrValue, depth: usize) -> Option<SymbolId> {
        let (linear, value) = (self.linear, skip_trivial_phis(self.linear, value));
        let IrType::Scalar(ty) = linear.code[value].ty else { return None };
        if let Some(&cached) = self.invariant_cache.get(&value) {
            return cached;
        }
        let symbol = match &linear.code[value].kind {
            ValueKind::Constant(bits) => Some(linear.symbols.intern_invariant(SymbolKind::Constant(bits[0]), ty)),
            _ if linear.get_defining_point(value).is_none() => {
                Some(linear.symbols.intern_invariant(SymbolKind::Input(value), ty))
            }
            ValueKind::Load => self.memory.hoisted.get(&value).copied(),
            _ if linear.function.find_unpredictable_rounding(value).is_some() => None,
            _ if inert::may_raise_under_predicate(linear, value) => None,
            ValueKind::Apply(op, _) if depth < MAX_OPERAND_DEPTH && !op.can_trap() => {
                let operand = |&operand: &IrValue| {
                    Some((
                        linear.get_scalar_type(operand),
                        AffineExpr::parameter(self.get_invariant(operand, depth + 1)?),
                    ))
                };
                let operands: Option<_> = linear.code[value].operands.iter().map(operand).collect();
                operands.map(|operands| linear.symbols.intern_invariant(SymbolKind::Apply(op.clone(), operands), ty))
            }
            _ => None,
        };
        self.invariant_cache.insert(value, symbol);
        symbol
    }

    /// Returns true if `value` is a sum of induction variables and invariants, which can be recomputed anywhere, even
    /// after its loop. `depth` counts the recursive calls.
    fn is_induction_derived(&mut self, value: IrValue, depth: usize) -> bool {
        let (linear, value) = (self.linear, skip_trivial_phis(self.linear, value));
        if let Some(&cached) = self.is_induction_derived_cache.get(&value) {
            return cached;
        }
        let is_derived = match &linear.code[value].kind {
            _ if self.get_invariant(value, 0).is_some() => true,
            ValueKind::Phi(_) => linear
                .values
                .inductions
                .get(&value)
                .is_some_and(|induction| !linear.symbols.get_variance(&induction.expr).depends_on_data),
            ValueKind::Address { .. }
            | ValueKind::Apply(
                Op::Binary(Binary::Add | Binary::Sub | Binary::Shl, _)
                | Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt),
                _,
            ) => {
                depth < MAX_OPERAND_DEPTH
                    && linear.get_defining_point(value).is_some()
                    && linear.code[value].operands.iter().all(|&operand| self.is_induction_derived(operand, depth + 1))
            }
            _ => false,
        };
        self.is_induction_derived_cache.insert(value, is_derived);
        is_derived
    }
}

/// Adds a scalar temporary to `memory` for each lane of `value`.
fn allocate_temporaries(linear: &LinearRegion, memory: &mut MemoryModel, value: IrValue) -> Vec<ArrayId> {
    (0..linear.code[value].ty.lanes())
        .map(|_| memory.add_temporary(linear.function.get_source_name(value), linear.get_scalar_type(value), 0))
        .collect()
}

/// Returns a value with the size of `element` in which each byte equals `byte`.
fn build_byte_splat(builder: &mut ValueBuilder, byte: ValueId, element: Scalar) -> ValueId {
    let ones = u128::MAX / 0xff;
    if let scop::Node::Constant(byte) = builder.numbering.body.values[byte].node {
        return builder.constant(element, (byte * ones).cast_signed());
    }
    let integer = element.as_integer();
    let (byte, ones) = (builder.cast(Cast::ZExt, byte, integer), builder.constant(integer, ones.cast_signed()));
    builder.binary(Binary::Mul, byte, ones)
}

/// Returns the source name of the first named induction variable of `loop_id`, or an empty string.
fn find_induction_variable_name(linear: &LinearRegion, loop_id: LoopId) -> String {
    let header = linear.function.loops[linear.cfg.loops[loop_id].source].header;
    let inductions = linear.code.phis(header).filter(|phi| linear.values.inductions.contains_key(phi));
    inductions.map(|phi| linear.function.get_source_name(phi)).find(|name| !name.is_empty()).unwrap_or_default()
}
