//! Unrolls a loop that rotates pointers or buffers, so that each copy of its body accesses fixed arrays.

use std::collections::BTreeMap;

use crate::base::Refusal;
use crate::lift::memory::ObjectStorage;
use crate::lift::statements::StatementBuilder;
use crate::lift::{LiftError, LiftResult};
use crate::scop::{Access, AffineExpr, Statement};

impl StatementBuilder<'_> {
    /// Unrolls each loop that rotates buffers by the period of its rotation.
    pub fn unroll_rotation(&mut self, statements: Vec<Statement>) -> LiftResult<Vec<Statement>> {
        let mut periods = BTreeMap::new();
        for statement in &statements {
            for (depth, period) in statement.accesses().filter_map(|access| self.get_rotation(access)) {
                let is_nested = statement
                    .loops
                    .iter()
                    .enumerate()
                    .any(|(other_depth, loop_id)| other_depth != depth && periods.contains_key(loop_id));
                if is_nested || *periods.entry(statement.loops[depth]).or_insert(period) != period {
                    return Err(refuse_rotation(statement));
                }
            }
        }

        for statement in &statements {
            if let Some((depth, period)) = find_modulo_rotation(statement) {
                let loop_id = statement.loops[depth];
                let mut loop_statements = statements.iter().filter(|other| other.loops.contains(&loop_id));
                if loop_statements.all(|other| other.loops.iter().all(|other| !periods.contains_key(other))) {
                    periods.insert(loop_id, period);
                }
            }
        }
        let find_rotating_loop = |statement: &Statement| {
            statement
                .loops
                .iter()
                .enumerate()
                .find_map(|(depth, loop_id)| Some((depth, *loop_id, *periods.get(loop_id)?)))
        };
        let mut unrolled = Vec::new();
        for group in statements.chunk_by(|first, second| find_rotating_loop(first) == find_rotating_loop(second)) {
            let Some((depth, _, period)) = find_rotating_loop(&group[0]) else {
                unrolled.extend_from_slice(group);
                continue;
            };
            for phase in 0..period {
                let mut cloned_loops = BTreeMap::new();
                for statement in group {
                    let mut copy = self.specialize_for_phase(statement, depth, period, phase)?;
                    for loop_id in copy.loops.iter_mut().skip(depth + 1).filter(|_| phase > 0) {
                        *loop_id = *cloned_loops
                            .entry(*loop_id)
                            .or_insert_with(|| self.loops.push(self.loops[*loop_id].clone()));
                    }
                    unrolled.push(copy);
                }
            }
        }
        Ok(unrolled)
    }

    /// Returns the loop depth and the period of the rotation, if `access` is to a rotating buffer.
    fn get_rotation(&self, access: &Access) -> Option<(usize, usize)> {
        match &self.memory.objects[access.array].storage {
            ObjectStorage::Rotating { depth, arrays } => Some((*depth, arrays.len())),
            _ => None,
        }
    }

    /// Returns `statement` for the iterations `period * i + phase` of the loop at `depth`.
    fn specialize_for_phase(
        &self,
        statement: &Statement,
        depth: usize,
        period: usize,
        phase: usize,
    ) -> LiftResult<Statement> {
        let mut iterators: Vec<_> = (0..statement.depth()).map(AffineExpr::iterator).collect();
        iterators[depth] = AffineExpr::iterator(depth) * period as i64 + phase as i64;
        let mut copy = statement.rewrite(&|atom| AffineExpr::from(atom.clone()).substitute(&iterators));
        for access in copy.accesses_mut() {
            let Some(rotation) = self.get_rotation(access) else { continue };
            let (arrays, element) = (self.memory.list_arrays(access.array), self.memory.objects[access.array].element);
            if rotation != (depth, period) || self.memory.objects[arrays[phase]].element != element {
                return Err(refuse_rotation(statement));
            }
            let start: usize = arrays[..phase].iter().map(|&array| self.memory.rank(array)).sum();
            access.subscripts = access.subscripts[start..][..self.memory.rank(arrays[phase])].to_vec();
            access.array = arrays[phase];
        }
        Ok(copy)
    }
}

fn refuse_rotation(statement: &Statement) -> LiftError {
    Refusal::unsupported("pointers are swapped in more than one way", &statement.location).into()
}

/// Returns the depth and the period of an outer loop whose induction variable only selects the buffer that `statement`
/// writes, as in `u[t % 2][i]`.
fn find_modulo_rotation(statement: &Statement) -> Option<(usize, usize)> {
    let subscripts = statement.primary_write().affine_subscripts()?;
    let is_periodic = |&(depth, period): &(usize, usize)| {
        let unrolled =
            |subscript: &AffineExpr| subscript.with_iterator(depth, &(AffineExpr::iterator(depth) * period as i64));
        subscripts.iter().any(|subscript| subscript.uses_iterator(depth))
            && !subscripts.iter().any(|subscript| unrolled(subscript).uses_iterator(depth))
    };
    itertools::iproduct!(0..statement.depth().saturating_sub(1), 2..=3).find(is_periodic)
}
