//! Privatizes the local arrays that are neither live into nor live out of the region.

use std::collections::BTreeSet;

use crate::analysis::StatementList;
use crate::lift::LiftResult;
use crate::lift::assumptions::speculation::MAX_SPECULATED_SIZE;
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::idioms::rust::is_panic_path;
use crate::lift::memory::{MemoryModel, ObjectStorage};
use crate::lift::scev::facts::KnownFacts;
use crate::lift::scev::symbols::SymbolKind;
use crate::llvm::{IrValue, ValueKind};
use crate::scop::{Access, ArrayId, Condition, ParameterSpace, Statement};

/// Turns eligible `alloca`s into temporaries. Fails unless that includes each one with a lifetime marker in the region,
/// because the generated code must not access it. Returns the condition under which every read of a temporary follows a
/// write to its element.
pub fn privatize_local_arrays(
    linear: &LinearRegion,
    facts: &KnownFacts,
    memory: &mut MemoryModel,
    statements: &[Statement],
    context: &Condition,
) -> LiftResult<Condition> {
    let instructions = linear.cfg.point_of_block.keys().flat_map(|&block| linear.code.instructions(block)).copied();
    let markers: Vec<_> =
        instructions.filter(|&value| matches!(linear.code[value].kind, ValueKind::Lifetime { .. })).collect();
    let allocas: BTreeSet<_> = memory.objects.keys().filter_map(|array| find_alloca(linear, memory, array)).collect();
    let (mut privatized, mut assumed) = (BTreeSet::new(), Condition::TRUE);
    for alloca in allocas {
        let arrays: Vec<_> =
            memory.objects.keys().filter(|&array| find_alloca(linear, memory, array) == Some(alloca)).collect();
        let has_lifetime_marker = markers.iter().any(|&marker| linear.code[marker].operands.contains(&alloca));
        let is_eligible = is_private(linear, memory, alloca, has_lifetime_marker)
            && arrays.iter().all(|&array| {
                // An array that no statement writes was initialized before the region, and a side exit's check may read
                // it.
                statements.iter().any(|statement| statement.writes_array(array))
                    && memory.objects[array].field_group == memory.objects[arrays[0]].field_group
                    && is_injective(facts, memory, statements, array, context)
            });
        let initialization_condition = match is_eligible {
            true => Condition::all(
                arrays
                    .iter()
                    .map(|&array| compute_initialization_condition(statements, array, context))
                    .collect::<LiftResult<Vec<_>>>()?,
            ),
            false => Condition::FALSE,
        };
        let allows_large_sizes =
            |part: &Condition| matches!(part, Condition::AtLeastZero(index) if index.constant() >= MAX_SPECULATED_SIZE);
        if initialization_condition.is_true()
            || (has_lifetime_marker && initialization_condition.conjuncts().iter().all(allows_large_sizes))
        {
            assumed = assumed.and(initialization_condition);
            arrays.into_iter().for_each(|array| {
                memory.objects[array].storage = ObjectStorage::Temporary { rank: memory.rank(array) }
            });
            privatized.insert(alloca);
        }
    }
    match markers
        .into_iter()
        .find(|&marker| !linear.code[marker].operands.iter().all(|object| privatized.contains(object)))
    {
        Some(marker) => Err(linear
            .refuse(marker, "a local array or struct of the loop cannot be privatized; declare it before the nest")),
        None => Ok(assumed),
    }
}

fn find_alloca(linear: &LinearRegion, memory: &MemoryModel, array: ArrayId) -> Option<IrValue> {
    let ObjectStorage::Strided { base, .. } = &memory.objects[array].storage else { return None };
    match linear.symbols.get(linear.symbols.split_base(base)?.0).kind {
        SymbolKind::Input(value) if linear.code[value].kind == ValueKind::Alloca => Some(value),
        _ => None,
    }
}

/// Returns true if only the scop's statements can observe the values that the region stores in `alloca`.
fn is_private(linear: &LinearRegion, memory: &MemoryModel, alloca: IrValue, has_lifetime_marker: bool) -> bool {
    let (code, function) = (linear.code, linear.function);
    let (mut pending, mut visited) = (vec![alloca], BTreeSet::new());
    while let Some(pointer) = pending.pop() {
        for &user in &code[pointer].users {
            let is_modelled = |operand| {
                memory
                    .elements
                    .get(&(user, operand, 0))
                    .is_some_and(|element| find_alloca(linear, memory, element.array) == Some(alloca))
            };
            let cannot_observe_region = || {
                code[user].block.is_some_and(|block| {
                    linear.get_defining_point(user).is_none() && !linear.region.precedes(function, block)
                })
            };
            let mut operands =
                code[user].operands.iter().enumerate().filter(|operand| *operand.1 == pointer).map(|(index, _)| index);
            let is_private_use = match code[user].kind {
                _ if has_lifetime_marker && is_panic_path(linear, user) => true,
                ValueKind::Address { .. } | ValueKind::Phi(_) => {
                    pending.extend(visited.insert(user).then_some(user));
                    true
                }
                ValueKind::Lifetime { .. } | ValueKind::Apply(crate::base::Op::Compare(..), _) => true,
                ValueKind::Store if code[user].operands[0] == pointer => false,
                ValueKind::Load | ValueKind::Store | ValueKind::Fill | ValueKind::Copy { .. } => {
                    operands.all(is_modelled) || cannot_observe_region()
                }
                _ => false,
            };
            if !is_private_use {
                return false;
            }
        }
    }
    true
}

/// Returns true if different subscripts of `array` provably denote different elements. The guard does not check this
/// for a temporary.
fn is_injective(
    facts: &KnownFacts,
    memory: &MemoryModel,
    statements: &[Statement],
    array: ArrayId,
    context: &Condition,
) -> bool {
    let ObjectStorage::Strided { strides, .. } = &memory.objects[array].storage else { return false };
    let is_in_bounds = |statement: &Statement, access: &Access| {
        let inner = strides.windows(2).zip(&access.subscripts[strides.len().min(1)..]).map(|(pair, subscript)| {
            let (subscript, step) = (subscript.as_affine()?, pair[1].as_constant()?);
            Some(subscript.clone().at_least(0).and((subscript.clone() * step + step).at_most(pair[0].clone())))
        });
        let in_bounds = inner.collect::<Option<Vec<_>>>().map(Condition::all);
        in_bounds.is_some_and(|in_bounds| {
            facts.proves(statement.depth(), &statement.domain.clone().and(context.clone()), &in_bounds) == Ok(true)
        })
    };
    statements.iter().all(|statement| {
        statement.accesses().filter(|access| access.array == array).all(|access| is_in_bounds(statement, access))
    })
}

/// Returns the parameter values for which each read of `array` follows a must-write to its element.
fn compute_initialization_condition(
    statements: &[Statement],
    array: ArrayId,
    context: &Condition,
) -> LiftResult<Condition> {
    let accesses_array = |statement: &&Statement| statement.accesses().any(|access| access.array == array);
    let mut reads = statements.iter().flat_map(|statement| statement.body.reads());
    if reads.any(|(_, read)| read.array == array && read.affine_subscripts().is_none()) {
        return Ok(Condition::FALSE);
    }
    let accesses = statements.iter().flat_map(Statement::accesses).filter(|access| access.array == array);
    let subscripts: Vec<_> =
        accesses.filter_map(Access::affine_subscripts).flatten().map(|index| index.at_least(0)).collect();
    let universe = ParameterSpace::from_conditions(
        statements.iter().filter(accesses_array).map(|statement| &statement.domain).chain(&subscripts).chain([context]),
    );
    let get_domain = &|index: usize| {
        let statement = &statements[index];
        universe.build_set(statement.depth(), &statement.domain.clone().and(context.clone()))
    };
    let list = StatementList { universe: &universe, statements, get_domain };
    let known = universe.build_set(0, context).params();
    let mut failing = universe.build_set(0, &Condition::FALSE).params();
    for (index, reader) in statements.iter().enumerate() {
        for (_, read) in reader.body.reads().filter(|(_, read)| read.array == array) {
            failing = failing.union(list.find_uninitialized_reads(index, read, 0).params());
        }
    }
    Ok(if failing.is_empty()? { Condition::TRUE } else { !Condition::from_set(&failing.coalesce().gist(known))? })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::scop;

    /// Returns the initialization condition of the array `T`, which `initialization` writes and a later loop reads.
    fn check_initialization(initialization: &str) -> Condition {
        let scop = scop(&format!("i64 K; {initialization}; for i in 0..8: A[i] = T[i]"));
        let array = scop.arrays.keys().find(|&array| scop.arrays[array].name == "T").unwrap();
        let statements: Vec<_> = scop.statements.into();
        compute_initialization_condition(&statements, array, &Condition::TRUE).unwrap_or_else(|_| panic!("isl failed"))
    }

    #[test]
    fn only_a_must_write_initializes_a_local_array() {
        assert_eq!(check_initialization("for i in 0..8: T[i] = 1"), Condition::TRUE);
        assert_eq!(check_initialization("for i in 0..8: T[K[i]] = 1"), Condition::FALSE);
        assert_eq!(check_initialization("for i in 0..8: if B[i] > 0: T[i] = 1"), Condition::FALSE);
        assert_eq!(check_initialization("for i in 0..8 { T[i] = 0; T[K[i]] = 1 }"), Condition::TRUE);
    }
}
