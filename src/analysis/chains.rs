//! The linked chain of accesses that each instruction of the original owns. Dependence analysis, the alias checks
//! and JSCoP enumerate accesses by walking these chains.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::scop::{Access, AccessId, ArrayId, InstructionId, Node, Scop, StatementId};

/// A `memcpy` owns a read and a write, and a load one read for each statement that uses it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct AccessChains {
    /// The index in `links` at which each chain starts. Accesses that model registers share the chain `None`.
    heads: BTreeMap<Option<InstructionId>, usize>,
    links: Vec<Link>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Link {
    pub instruction: Option<InstructionId>,
    pub statement: StatementId,
    pub access: AccessId,
    pub array: ArrayId,
    next: Option<usize>,
}

impl Link {
    /// Returns the access. `scop` must be the one that the chains were built from.
    pub fn resolve<'s>(&self, scop: &'s Scop) -> &'s Access {
        let statement = &scop.statements[self.statement];
        match self.access {
            AccessId::Write(index) => &statement.stores[index].access,
            AccessId::Read(value) => match &statement.body.values[value].node {
                Node::Read(access) => access,
                _ => unreachable!("the chains are out of date: {value} of {} is not a read", self.statement),
            },
        }
    }
}

impl AccessChains {
    pub fn new(scop: &Scop) -> Self {
        let mut chains = Self::default();
        for (statement, definition) in scop.statements.iter().rev() {
            for (access, &Access { instruction, array, .. }) in
                definition.indexed_accesses().collect_vec().into_iter().rev()
            {
                let next = chains.heads.insert(instruction, chains.links.len());
                chains.links.push(Link { instruction, statement, access, array, next });
            }
        }
        chains
    }

    /// Returns the instructions that own a chain.
    pub fn instructions(&self) -> impl Iterator<Item = InstructionId> {
        self.heads.keys().copied().flatten()
    }

    /// Walks the chain of `instruction`, in textual order.
    pub fn walk_chain(&self, instruction: Option<InstructionId>) -> impl Iterator<Item = &Link> {
        let get_link = |index: Option<usize>| index.map(|index| &self.links[index]);
        std::iter::successors(get_link(self.heads.get(&instruction).copied()), move |previous| get_link(previous.next))
    }

    /// Walks all chains, and so visits each access of the scop once.
    pub fn walk_all(&self) -> impl Iterator<Item = &Link> {
        self.heads.keys().flat_map(|&instruction| self.walk_chain(instruction))
    }

    /// Returns the accesses to `array`, in no particular order.
    pub fn find_array_accesses(&self, array: ArrayId) -> impl Iterator<Item = &Link> {
        self.walk_all().filter(move |link| link.array == array)
    }

    /// Returns the accesses of `statement`, in execution order.
    pub fn find_statement_accesses(&self, statement: StatementId) -> impl Iterator<Item = &Link> {
        self.walk_all().filter(move |link| link.statement == statement).sorted_by_key(|link| link.access)
    }
}
