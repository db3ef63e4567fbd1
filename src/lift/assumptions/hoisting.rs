//! Orders the guard's loads, calls and checks. A hoisted load runs only after the checks that precede it in the
//! original.

use std::collections::{BTreeMap, BTreeSet};

use crate::lift::assumptions::control_reads::{ControlReads, UncheckedWrite};
use crate::lift::assumptions::invariants::InvariantBuilder;
use crate::lift::assumptions::proofs::Prover;
use crate::lift::assumptions::state::{Hoist, Obligation};
use crate::lift::control::linear_cfg::PointId;
use crate::lift::memory::{MemoryModel, ObjectStorage};
use crate::lift::scev::facts::KnownFacts;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolicExpr};
use crate::lift::{LiftError, LiftResult};
use crate::llvm::{IrValue, ValueKind};
use crate::scop::{ArrayId, Assumption, AssumptionKind, Body, Condition, InvariantId, Node, WriteCheck};

/// One of the assumptions that imply `obligation`.
pub struct Proof {
    pub obligation: Option<Obligation>,
    /// The index of `obligation` among all obligations.
    pub order: usize,
    pub assumption: Assumption,
}

impl Proof {
    /// Returns the proof of a `condition` that belongs to no obligation, so no hoisted load has to wait for it.
    pub fn from_condition(kind: AssumptionKind, condition: Condition) -> Self {
        Self { obligation: None, order: 0, assumption: Assumption::Condition(kind, condition) }
    }
}

pub struct HoistScheduler<'p, 'c, 'a> {
    pub prover: &'p mut Prover<'c, 'a>,
    control_reads: &'p ControlReads,
    pub invariants: InvariantBuilder<'a>,
    pub assumptions: Vec<Assumption>,
    /// The loads and calls that have been hoisted so far.
    pub hoisted: BTreeMap<SymbolId, InvariantId>,
}

pub fn list_array_symbols(memory: &MemoryModel, array: ArrayId) -> Vec<SymbolId> {
    let list_symbols = |array: ArrayId| match &memory.objects[array].storage {
        ObjectStorage::Strided { base: start, strides }
        | ObjectStorage::PointerTable { offset: start, strides, .. } => {
            strides.iter().chain([start]).flat_map(SymbolicExpr::symbols).collect()
        }
        _ => Vec::new(),
    };
    memory.list_with_pointer_tables(array).flat_map(list_symbols).collect()
}

pub fn list_body_symbols(memory: &MemoryModel, body: &Body) -> Vec<SymbolId> {
    let data = body
        .values
        .values()
        .filter_map(|value| if let Node::Invariant(symbol) = value.node { Some(symbol) } else { None });
    data.chain(body.symbols())
        .chain(body.reads().flat_map(|(_, read)| list_array_symbols(memory, read.array)))
        .collect()
}

pub fn list_assumption_symbols(memory: &MemoryModel, assumption: &Assumption) -> Vec<SymbolId> {
    match assumption {
        Assumption::Condition(_, condition) => Vec::from_iter(condition.symbols()),
        Assumption::NonNegative { domain, products, constant, .. } => {
            let product_symbols =
                products.iter().flat_map(|(factor, index)| index.symbols().into_iter().chain([*factor]));
            product_symbols.chain(domain.symbols()).chain(constant.symbols()).collect()
        }
        Assumption::Scan { domain, body, .. } => {
            list_body_symbols(memory, body).into_iter().chain(domain.symbols()).collect()
        }
        Assumption::Unmodified(WriteCheck { domain, write, .. }) => {
            list_array_symbols(memory, write.array).into_iter().chain(domain.symbols()).chain(write.symbols()).collect()
        }
        Assumption::Distinct(_) | Assumption::Disjoint(..) => Vec::new(),
    }
}

impl<'p, 'c, 'a> HoistScheduler<'p, 'c, 'a> {
    pub fn new(prover: &'p mut Prover<'c, 'a>, control_reads: &'p ControlReads) -> Self {
        Self {
            invariants: InvariantBuilder::new(prover.builder.linear, prover.builder.assumptions),
            prover,
            control_reads,
            assumptions: Vec::new(),
            hoisted: BTreeMap::new(),
        }
    }

    /// Hoists the loads and calls in `used`, and translates the assumptions of all `proofs`. If one cannot be hoisted
    /// safely, fails and adds its symbol to `unsafe_hoists`.
    pub fn schedule_hoists(
        &mut self,
        mut proofs: Vec<Proof>,
        used: &BTreeSet<SymbolId>,
        unsafe_hoists: &mut Vec<SymbolId>,
    ) -> LiftResult<()> {
        let mut order: Vec<_> = used.iter().map(|&symbol| (self.list_occurrences(symbol), symbol)).collect();
        // Loads that are available before the region come first, then the others in program order.
        order.sort_by_key(|(hoists, symbol)| {
            hoists.last().filter(|_| !self.is_available(*symbol)).map(|hoist| (hoist.point, hoist.value))
        });
        for (hoists, symbol) in order {
            let mut mark_unsafe = |error| {
                unsafe_hoists.push(symbol);
                error
            };
            let (mut condition, mut checks) = (Condition::TRUE, Vec::new());
            if !self.is_unconditional(symbol, &hoists).map_err(&mut mark_unsafe)? {
                condition = self.assume_preceding_checks(&hoists, &mut proofs).map_err(&mut mark_unsafe)?;
                let is_ready = |check: &_| self.is_ready(list_assumption_symbols(&self.prover.builder.memory, check));
                checks = match self.control_reads.check_writes_before(self.prover, &hoists, &self.hoisted, is_ready)? {
                    Ok(checks) => checks,
                    Err(UncheckedWrite::InEarlierNest) => return Err(self.refuse(&hoists)),
                    Err(UncheckedWrite::InSameNest) => return Err(mark_unsafe(self.refuse(&hoists))),
                };
            }
            for check in &mut checks {
                // The invariants that locate the write must precede the load.
                let memory = &self.prover.builder.memory;
                for array in memory.list_with_pointer_tables(check.write.array) {
                    self.invariants.translate_storage(&memory.objects[array].storage)?;
                }
                *check = self.invariants.translate_write_check(check)?;
            }
            let invariant = self.invariants.hoist(symbol, &condition)?;
            let checks = checks.into_iter().map(|check| WriteCheck { before: Some(invariant), ..check });
            self.assumptions.extend(checks.map(Assumption::Unmodified));
            self.hoisted.insert(symbol, invariant);
        }

        proofs.into_iter().try_for_each(|proof| self.assume(&proof.assumption))
    }

    /// Returns the first occurrence of `symbol` if the original always executes it, and otherwise all occurrences.
    fn list_occurrences(&self, symbol: SymbolId) -> Vec<&'a Hoist> {
        let mut hoists: Vec<_> =
            self.prover.builder.assumptions.hoists.iter().filter(|hoist| hoist.symbol == symbol).collect();
        if hoists.first().is_some_and(|first| first.is_certain) {
            hoists.truncate(1);
        }
        hoists
    }

    /// Returns true if all loads and calls on which `symbols` depend are already hoisted.
    fn is_ready(&self, symbols: impl IntoIterator<Item = SymbolId>) -> bool {
        self.prover
            .builder
            .assumptions
            .collect_hoisted_inputs(symbols)
            .iter()
            .all(|input| self.hoisted.contains_key(input))
    }

    fn assume(&mut self, assumption: &Assumption) -> LiftResult<()> {
        let assumption = self.invariants.translate_assumption(assumption)?;
        self.assumptions.push(assumption);
        Ok(())
    }

    fn refuse(&self, hoists: &[&Hoist]) -> LiftError {
        let point = hoists.first().map_or(PointId(0), |hoist| hoist.point);
        self.prover.builder.linear.refuse_at(point, "a value that the loops need cannot be loaded before them")
    }

    /// Returns true if the load `symbol` is always safe at the region entry. Fails if an operand is not hoisted yet.
    fn is_unconditional(&self, symbol: SymbolId, hoists: &[&Hoist]) -> LiftResult<bool> {
        let linear = self.prover.builder.linear;
        let mut inputs = self.prover.builder.assumptions.collect_hoisted_inputs([symbol]);
        inputs.remove(&symbol);
        let (Some(last), true) = (hoists.last(), self.is_ready(inputs)) else { return Err(self.refuse(hoists)) };
        let has_input_base = self
            .find_constant_offset_base(symbol)
            .is_some_and(|base| matches!(linear.symbols.get(base).kind, SymbolKind::Input(_)));
        Ok(self.is_available(symbol)
            || (has_input_base && last.replaces && linear.function.is_dereferenceable(last.value)))
    }

    /// Assumes those of `proofs` that must be checked before the load or call with the occurrences `hoists`, and
    /// removes them. Returns the condition under which the guard executes it.
    fn assume_preceding_checks(&mut self, hoists: &[&Hoist], proofs: &mut Vec<Proof>) -> LiftResult<Condition> {
        let (linear, error) = (self.prover.builder.linear, self.refuse(hoists));
        let refuse = || error.clone();
        let last = hoists.last().ok_or_else(refuse)?;
        let is_certain = hoists.len() == 1 && last.is_certain;
        if hoists.iter().any(|hoist| linear.cfg.is_predicated(hoist.point)) {
            return Err(refuse());
        }
        let mut deferred = Vec::new();
        for proof in std::mem::take(proofs) {
            // A check later in the loop body still comes first if the load may be skipped in the first iteration.
            let precedes = proof.obligation.as_ref().is_some_and(|obligation| {
                let follows = |hoist: &&Hoist| {
                    proof.order >= hoist.obligation_count && linear.cfg.dominates(hoist.point, obligation.point)
                };
                !hoists.iter().any(follows)
                    && (proof.order < last.obligation_count
                        || (!is_certain && linear.cfg.shared_depth(obligation.point, last.point) > 0))
            });
            let is_scan = matches!(proof.assumption, Assumption::Scan { .. });
            if !is_scan && self.is_ready(list_assumption_symbols(&self.prover.builder.memory, &proof.assumption)) {
                self.assume(&proof.assumption)?;
                continue;
            }
            // A main-path scan, such as one for rows of equal length, cannot prevent the load in the first iteration.
            let is_trivial = |obligation: &Obligation| {
                is_scan
                    && is_certain
                    && obligation.kind == AssumptionKind::MainPath
                    && linear.cfg.encloses(obligation.point, last.point)
            };
            if let Some(obligation) = proof.obligation.as_ref().filter(|obligation| precedes && !is_trivial(obligation))
            {
                if is_scan || !is_certain {
                    return Err(refuse());
                }
                self.assume_first_iteration(obligation, linear.cfg.shared_depth(obligation.point, last.point))?
                    .then_some(())
                    .ok_or_else(refuse)?;
            }
            deferred.push(proof);
        }
        *proofs = deferred;
        let facts = KnownFacts::new(linear.symbols);
        let project_domain = |hoist: &&Hoist| {
            facts.project_onto_parameters(linear.cfg.depth(hoist.point), &linear.cfg.domain(hoist.point))
        };
        // A load that precedes the region has the same symbol, and its uses are not confined to the domains of `hoists`.
        let precedes_region = self.prover.builder.assumptions.refinements.available_loads.contains_key(&last.symbol);
        let condition = if is_certain || precedes_region {
            Condition::TRUE
        } else {
            Condition::any(hoists.iter().map(project_domain).collect::<Result<Vec<_>, _>>()?)
        };
        if self.is_ready(condition.symbols()) { Ok(condition) } else { Err(refuse()) }
    }

    /// Returns the base pointer of the load `symbol` if its offset is a constant, so that its address depends on no
    /// assumption.
    fn find_constant_offset_base(&self, symbol: SymbolId) -> Option<SymbolId> {
        let linear = self.prover.builder.linear;
        let SymbolKind::Loaded(address) = &linear.symbols.get(symbol).kind else { return None };
        let assumptions = self.prover.builder.assumptions;
        let mut loads = assumptions
            .hoists
            .iter()
            .filter(|hoist| hoist.symbol == symbol)
            .map(|hoist| hoist.value)
            .chain(assumptions.refinements.available_loads.get(&symbol).copied());
        let has_subscript = |load: IrValue| {
            let pointer = &linear.code[linear.code[load].operands[0]];
            matches!(&pointer.kind, ValueKind::Address { scales, .. } if !scales.is_empty())
        };
        let (base, offset) = linear.symbols.split_base(address)?;
        (offset.as_constant().is_some() && !loads.any(has_subscript)).then_some(base)
    }

    /// Returns true if the original executes the load `symbol` before the region.
    fn is_available(&self, symbol: SymbolId) -> bool {
        self.prover.builder.assumptions.refinements.available_loads.contains_key(&symbol)
            && self.find_constant_offset_base(symbol).is_some()
    }

    /// Assumes `obligation` for the first iteration of the outermost `depth` loops, whose bounds may not be loaded yet.
    /// Returns false if that check also depends on a later load.
    fn assume_first_iteration(&mut self, obligation: &Obligation, depth: usize) -> LiftResult<bool> {
        let fresh = KnownFacts::new(self.prover.builder.linear.symbols);
        let known = std::mem::replace(&mut self.prover.facts, fresh);
        let assumptions = self.prover.prove(obligation, depth);
        self.prover.facts = known;
        for assumption in assumptions? {
            if !self.is_ready(list_assumption_symbols(&self.prover.builder.memory, &assumption)) {
                return Ok(false);
            }
            self.assume(&assumption)?;
        }
        Ok(true)
    }
}
