//! A scop's text, followed by comments on its reductions, on the instructions that own several accesses, and on the
//! dependences of those that copy memory.

use std::fmt;

use itertools::Itertools;

use super::{Analyses, Dependence, Reduction};
use crate::scop::InstructionId;

impl fmt::Display for Analyses<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", **self)?;
        for (id, statement) in self.statements.iter() {
            for reduction in (0..statement.stores.len()).filter_map(|index| Reduction::find(statement, index)) {
                let order = if reduction.is_reorderable { "in any order" } else { "in order" };
                writeln!(f, "# {id} is a reduction: {}, {order}", reduction.op)?;
            }
        }
        for instruction in self.get_chains().instructions() {
            let links = self.get_chains().walk_chain(Some(instruction)).collect_vec();
            if links.len() > 1 {
                let accesses = links.iter().map(|link| format!("{} in {}", link.access.kind_name(), link.statement));
                writeln!(f, "# {instruction}: {}", accesses.format(", "))?;
            }
            if !links.iter().map(|link| link.access.is_write()).all_equal() {
                write_dependences(f, self, instruction)?;
            }
        }
        Ok(())
    }
}

/// Writes a line for each dependence that starts or ends in the chain of `instruction`.
fn write_dependences(f: &mut fmt::Formatter<'_>, analyses: &Analyses, instruction: InstructionId) -> fmt::Result {
    for array in analyses.get_chains().walk_chain(Some(instruction)).map(|link| link.array).unique() {
        let dependences = match analyses.get_array_dependences(array) {
            Ok(dependences) => dependences,
            Err(refusal) => return writeln!(f, "#   dependences on {array} unknown: {refusal}"),
        };
        for Dependence { source, sink, kind, relation, instructions, .. } in dependences {
            for (from, to) in instructions.iter().filter(|&&(from, to)| from == instruction || to == instruction) {
                writeln!(f, "#   {kind} dependence on {array} from {from} in {source} to {to} in {sink}: {relation}")?;
            }
        }
    }
    Ok(())
}
