//! A scop, with the rewrites that derived it from the lifted one.

use std::ops::Deref;

use crate::analysis::{Analyses, Preserved};
use crate::base::Phase;
use crate::base::refusal::Result;
use crate::isl;
use crate::scop::{Rewrite, Scop, Witness};

const OPERATIONS_PER_PASS: u64 = 1_500_000;

/// The scop changes only through [`Self::apply`], which records a witness for the verifier.
pub struct Rewriter {
    analyses: Analyses<'static>,
    history: Vec<Rewrite>,
}

impl Rewriter {
    pub fn new(scop: Scop) -> Result<Self> {
        let analyses = isl::with_budget(Phase::Normalizing, OPERATIONS_PER_PASS, || Ok(Analyses::from_owned(scop)))?;
        Ok(Self { analyses, history: Vec::new() })
    }

    /// Runs `pass` with its own budget. A debug build then compares the cached analyses with fresh ones.
    pub fn run_pass(&mut self, pass: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        isl::with_budget(Phase::Normalizing, OPERATIONS_PER_PASS, || pass(self))?;
        if cfg!(debug_assertions) { self.analyses.check_cache() } else { Ok(()) }
    }

    /// Changes the scop with `rewrite`, which must keep the analyses in `preserved` valid.
    pub fn apply(&mut self, name: &'static str, preserved: Preserved, rewrite: impl FnOnce(&mut Scop) -> Witness) {
        self.analyses.edit(preserved, |scop| {
            let input = scop.clone();
            let witness = rewrite(scop);
            self.history.push(Rewrite { name, input, witness });
        });
    }

    pub fn history(&self) -> &[Rewrite] {
        &self.history
    }

    /// Returns the scop as it was after the first `rewrite_count` rewrites.
    pub fn get_scop_after(&self, rewrite_count: usize) -> &Scop {
        self.history.get(rewrite_count).map_or(&self.analyses, |rewrite| &rewrite.input)
    }

    /// Returns a rewriter that has applied only the first `rewrite_count` rewrites.
    pub fn fork_after(&self, rewrite_count: usize) -> Result<Self> {
        let fork = Self::new(self.get_scop_after(rewrite_count).clone())?;
        Ok(Self { history: self.history[..rewrite_count].to_vec(), ..fork })
    }
}

impl Deref for Rewriter {
    type Target = Analyses<'static>;
    fn deref(&self) -> &Self::Target {
        &self.analyses
    }
}
