//! Assembles the scop from the linearized region, its memory model and its proof obligations.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Refusal, limits};
use crate::lift::assumptions::control_reads::ControlReads;
use crate::lift::assumptions::hoisting::{
    HoistScheduler, Proof, list_array_symbols, list_assumption_symbols, list_body_symbols,
};
use crate::lift::assumptions::invariants::InvariantBuilder;
use crate::lift::assumptions::proofs::Prover;
use crate::lift::assumptions::state::{Assumptions, Obligation};
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::memory::MemoryModel;
use crate::lift::memory::alias::AliasChecker;
use crate::lift::scev::symbols::{SymbolId, SymbolicExpr, is_condition_within_limits, is_within_limits, is_zero};
use crate::lift::statements::StatementBuilder;
use crate::lift::statements::merge_unswitched::CloneMerger;
use crate::lift::{LiftResult, memory::local_arrays};
use crate::llvm::RegionInterface;
use crate::scop::{
    self, Access, Array, ArrayId, Assumption, AssumptionKind, Body, Condition, Node, Scop, Statement, Storage,
    Subscript,
};

/// Builds the scop and its interface. If a load or a call cannot be hoisted safely, fails and adds its symbol to
/// `unsafe_hoists`.
pub fn assemble<'a>(
    linear: &'a LinearRegion<'a>,
    assumed: &'a Assumptions<'a>,
    memory: MemoryModel,
    unsafe_hoists: &mut Vec<SymbolId>,
) -> LiftResult<(Scop, RegionInterface)> {
    limits::REGION_PHIS.check(linear.cfg.point_of_block.keys().flat_map(|&block| linear.code.phis(block)).count())?;
    let live_outs = linear.region.find_live_outs(linear.function)?;
    AliasChecker::new(linear, &memory).check_errno()?;
    let mut builder = StatementBuilder::new(linear, assumed, memory, &live_outs);
    let statements = builder.build_statements(&live_outs)?;
    let mut prover = Prover::new(&mut builder);
    let mut proofs = prove_obligations(&mut prover)?;
    let statements = refine_statements(&mut prover, statements, &mut proofs)?;

    let used = assumed.collect_hoisted_inputs(list_used_symbols(&prover.builder.memory, &statements, &proofs));
    let memory = &prover.builder.memory;
    let in_checks = proofs.iter().flat_map(|proof| list_assumption_symbols(memory, &proof.assumption)).collect();
    let written = statements.iter().flat_map(Statement::writes).map(|write| write.array).collect();
    let control_reads = ControlReads::new(linear, assumed, in_checks, written);
    let mut scheduler = HoistScheduler::new(&mut prover, &control_reads);
    scheduler.schedule_hoists(proofs, &used, unsafe_hoists)?;
    let HoistScheduler { mut invariants, mut assumptions, hoisted, .. } = scheduler;

    let arrays = collect_used_arrays(&prover.builder.memory, &statements, &assumptions);
    for check in control_reads.check_indirect_writes(&prover, &arrays, &assumptions, &hoisted)? {
        assumptions.push(Assumption::Unmodified(invariants.translate_write_check(&check)?));
    }
    assumptions.extend(AliasChecker::new(linear, &builder.memory).build_assumptions(assumed, &arrays, &hoisted));
    let mut scop = build_scop(&builder, &mut invariants, &arrays, statements, assumptions)?;
    scop.merge_statements();
    check_data_subscripts(&scop)?;
    Ok((scop, linear.region.build_interface(linear.function, &invariants.live_ins, &live_outs)))
}

/// Applies the steps that need the assumed parameter facts: unrolls buffer rotations, simplifies domains, merges
/// unswitched clones and privatizes local arrays. Adds the conditions of the last step to `proofs`.
fn refine_statements(
    prover: &mut Prover,
    statements: Vec<Statement>,
    proofs: &mut Vec<Proof>,
) -> LiftResult<Vec<Statement>> {
    let (linear, statements) = (prover.builder.linear, prover.builder.unroll_rotation(statements)?);
    let statements = simplify_domains(prover, statements)?;
    let statements = CloneMerger { linear, memory: &prover.builder.memory, facts: &prover.facts }.merge(statements)?;
    let context = prover.facts.get_context(statements.iter().map(|statement| &statement.domain));
    let initialization_condition = local_arrays::privatize_local_arrays(
        linear,
        &prover.builder.assumptions.facts,
        &mut prover.builder.memory,
        &statements,
        &context,
    )?;
    let assume = |conjunct: &Condition| Proof::from_condition(AssumptionKind::MainPath, conjunct.clone());
    proofs.extend(initialization_condition.conjuncts().iter().map(assume));
    Ok(statements)
}

fn list_used_symbols(memory: &MemoryModel, statements: &[Statement], proofs: &[Proof]) -> Vec<SymbolId> {
    let list_symbols = |statement: &Statement| {
        let direct = statement.domain.symbols().into_iter().chain(statement.writes().flat_map(|write| write.symbols()));
        let array_symbols = statement.writes().flat_map(|write| list_array_symbols(memory, write.array));
        direct.chain(list_body_symbols(memory, &statement.body)).chain(array_symbols).collect::<Vec<_>>()
    };
    statements
        .iter()
        .flat_map(list_symbols)
        .chain(proofs.iter().flat_map(|proof| list_assumption_symbols(memory, &proof.assumption)))
        .collect()
}

fn prove_obligations(prover: &mut Prover) -> LiftResult<Vec<Proof>> {
    let (linear, assumed) = (prover.builder.linear, prover.builder.assumptions);
    let definitions = assumed.refinements.list_used_definitions();
    let mut proofs: Vec<_> =
        definitions.map(|(difference, kind)| Proof::from_condition(kind, is_zero(difference))).collect();
    let (mut obligations, mut order) = (assumed.obligations.clone(), 0);
    // No hoisted load depends on the obligations from this index on, so they may use all assumed parameter facts.
    let first_independent = assumed
        .hoists
        .iter()
        .map(|hoist| if hoist.is_certain { hoist.obligation_count } else { obligations.len() })
        .max()
        .unwrap_or(0);
    obligations[first_independent..].sort_by_key(|obligation| !linear.symbols.is_invariant(&obligation.condition));
    // Building a scan may use induction variables, which adds obligations.
    loop {
        for (point, condition) in std::mem::take(&mut prover.builder.late_obligations) {
            obligations.extend(
                condition
                    .conjuncts()
                    .iter()
                    .map(|conjunct| Obligation::new(AssumptionKind::NoWrap, point, conjunct.clone())),
            );
        }
        let Some(obligation) = obligations.get(order).cloned() else { break };
        let assumptions = prover.prove(&obligation, 0)?;
        proofs.extend(assumptions.into_iter().map(|assumption| Proof {
            obligation: Some(obligation.clone()),
            order,
            assumption,
        }));
        order += 1;
    }
    match obligations.last() {
        Some(last) if prover.facts.are_contradictory()? => Err(prover.build_unsatisfiable_error(
            obligations.iter().rfind(|obligation| obligation.kind != AssumptionKind::MainPath).unwrap_or(last),
        )),
        _ => Ok(proofs),
    }
}

/// Simplifies the domain of each statement, and drops the statements whose domain is empty.
fn simplify_domains(prover: &Prover, statements: Vec<Statement>) -> LiftResult<Vec<Statement>> {
    let (mut domains, mut kept) = (BTreeMap::new(), Vec::new());
    for statement in statements {
        let key = (statement.depth(), statement.domain.clone());
        if !domains.contains_key(&key) {
            let is_box =
                matches!(&key.1, Condition::All(parts) if parts.len() == 2 * key.0 && parts.iter().all(is_unit_bound));
            domains.insert(
                key.clone(),
                if is_box && key.0 > 0 { key.1.clone() } else { prover.facts.simplify_domain(key.0, &key.1)? },
            );
        }
        let mut subscripts =
            statement.accesses().flat_map(|access| &access.subscripts).filter_map(Subscript::as_affine);
        if !is_condition_within_limits(&domains[&key]) || !subscripts.all(is_within_limits) {
            return Err(Refusal::unsupported(
                "a bound or a subscript has a very large constant or factor",
                &statement.location,
            )
            .into());
        }
        drop(subscripts);
        kept.extend(
            (domains[&key] != Condition::FALSE).then(|| Statement { domain: domains[&key].clone(), ..statement }),
        );
    }
    Ok(kept)
}

fn is_unit_bound(condition: &Condition) -> bool {
    let is_unit =
        |(atom, coefficient): (&scop::Atom, i64)| coefficient.abs() == 1 || matches!(atom, scop::Atom::Parameter(_));
    matches!(condition, Condition::AtLeastZero(expr) if expr.is_affine() && expr.terms().all(is_unit))
}

fn collect_used_arrays(
    memory: &MemoryModel,
    statements: &[Statement],
    assumptions: &[Assumption],
) -> BTreeSet<ArrayId> {
    let scanned = assumptions
        .iter()
        .filter_map(|assumption| if let Assumption::Scan { body, .. } = assumption { Some(body) } else { None });
    let accesses =
        statements.iter().flat_map(Statement::accesses).chain(scanned.flat_map(Body::reads).map(|(_, read)| read));
    accesses.flat_map(|access| memory.list_with_pointer_tables(access.array)).collect()
}

/// Builds the scop, with consecutive ids for the invariants, arrays and loops in use.
fn build_scop(
    builder: &StatementBuilder,
    invariants: &mut InvariantBuilder,
    arrays: &BTreeSet<ArrayId>,
    statements: Vec<Statement>,
    assumptions: Vec<Assumption>,
) -> LiftResult<Scop> {
    let mut scop = Scop { name: builder.linear.function.name(), ..Scop::default() };
    let new_ids: BTreeMap<_, _> = arrays.iter().copied().zip((0..).map(ArrayId)).collect();
    let renumber = |body: &mut Body| {
        for value in body.values.values_mut() {
            if let Node::Read(access) = &mut value.node {
                access.array = new_ids[&access.array];
            }
        }
    };
    for object in arrays.iter().map(|&array| &builder.memory.objects[array]) {
        let mut storage = invariants.translate_storage(&object.storage)?;
        if let Storage::PointerTable { table, .. } = &mut storage {
            *table = new_ids[table];
        }
        scop.arrays.push(Array { name: object.name.clone(), element: object.element, storage });
    }
    let mut loops = BTreeMap::new();
    for statement in statements {
        let statement_loops = statement
            .loops
            .iter()
            .map(|&loop_id| *loops.entry(loop_id).or_insert_with(|| scop.loops.push(builder.loops[loop_id].clone())))
            .collect();
        let (domain, mut body) =
            (invariants.translate_condition(&statement.domain)?, invariants.translate_body(&statement.body)?);
        renumber(&mut body);
        let mut stores = statement.stores;
        for store in &mut stores {
            store.access =
                Access { array: new_ids[&store.access.array], ..invariants.translate_access(&store.access)? };
        }
        scop.statements.push(Statement { loops: statement_loops, domain, body, stores, ..statement });
    }
    let renumber_memory = |memory| {
        if let scop::MemoryRef::Array(array) = memory { scop::MemoryRef::Array(new_ids[&array]) } else { memory }
    };
    for mut assumption in std::mem::take(&mut invariants.assumptions).into_iter().chain(assumptions) {
        match &mut assumption {
            Assumption::Scan { body, .. } => renumber(body),
            Assumption::Distinct(array) => *array = new_ids[array],
            Assumption::Unmodified(check) => {
                check.write.array = new_ids[&check.write.array];
                check.protected.iter_mut().for_each(|protected| *protected = renumber_memory(*protected));
            }
            Assumption::Disjoint(first, second) => {
                (*first, *second) = (renumber_memory(*first), renumber_memory(*second))
            }
            Assumption::Condition(..) | Assumption::NonNegative { .. } => {}
        }
        add_unless_implied(&mut scop.assumptions, assumption);
    }
    scop.assumptions.sort_by_key(|assumption| !matches!(assumption, Assumption::Condition(..)));
    scop.set_proven(&invariants.proven);
    scop.invariants = std::mem::take(&mut invariants.invariants);
    Ok(scop)
}

/// Adds `new` to `assumptions`. Of two bounds that differ only in the constant, keeps the stronger.
fn add_unless_implied(assumptions: &mut Vec<Assumption>, new: Assumption) {
    let split_bound = |assumption: &Assumption| match assumption {
        Assumption::Condition(_, Condition::AtLeastZero(expr)) => {
            Some((None, expr.clone() - expr.constant(), expr.constant()))
        }
        Assumption::NonNegative { domain, products, constant, .. } => Some((
            Some((domain.clone(), products.clone())),
            constant.clone() - constant.constant(),
            constant.constant(),
        )),
        _ => None,
    };
    let new_bound = split_bound(&new);
    for known in assumptions.iter_mut() {
        match (&new_bound, split_bound(known)) {
            (Some(new_bound), Some(known_bound))
                if (&new_bound.0, &new_bound.1) == (&known_bound.0, &known_bound.1) =>
            {
                if new_bound.2 < known_bound.2 {
                    *known = new;
                }
                return;
            }
            _ if *known == new => return,
            _ => {}
        }
    }
    assumptions.push(new);
}

/// Fails if an overlap check needs the range of a data-dependent subscript that has none.
fn check_data_subscripts(scop: &Scop) -> LiftResult<()> {
    for statement in scop.statements.values() {
        let reads = statement.body.reads().map(|(_, read)| read).filter(|read| scop.needs_span(read.array));
        let mut data =
            reads.flat_map(Access::data_subscripts).map(|value| statement.body.split_data_subscript(value).data);
        if data.any(|data| scop.find_data_range(statement, data).is_none()) {
            return Err(scop::refuse_unbounded_subscript(&statement.location).into());
        }
    }
    Ok(())
}
