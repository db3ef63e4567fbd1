//! Selects regions: first the longest sequences of consecutive loops, then their subsequences, then the inner loops.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::base::{Options, Refusal};
use crate::lift::model::{self, LiftedRegion};
use crate::lift::region::Region;
use crate::lift::region::cfg_summary::CfgSummary;
use crate::lift::{Candidate, CandidateLoops, LiftResult, region::legality, region::pragmas};
use crate::llvm::{BlockId, FunctionView, IrLoopId, ScalarEvolution};

/// The maximum number of nests in one region. Each failure retries the subsequences, so this bounds the work per loop.
const MAX_NESTS_PER_REGION: usize = 12;

pub struct Search<'f> {
    function: &'f FunctionView,
    options: &'f Options,
    cfg_summary: OnceCell<CfgSummary>,
    scev: ScalarEvolution<'f>,
    /// The loops that already have an outcome, or need none.
    resolved_loops: BTreeSet<IrLoopId>,
    /// The blocks and entry blocks of the regions lifted so far.
    lifted_blocks: BTreeSet<BlockId>,
    /// The loops whose bodies remain to be searched. `None` stands for the function body.
    pending_levels: Vec<Option<IrLoopId>>,
    candidates: Vec<Candidate>,
}

impl<'f> Search<'f> {
    pub fn new(function: &'f FunctionView, options: &'f Options) -> Self {
        let (resolved_loops, lifted_blocks) = Default::default();
        let scev = ScalarEvolution::new(function);
        Self {
            function,
            options,
            cfg_summary: OnceCell::new(),
            scev,
            resolved_loops,
            lifted_blocks,
            pending_levels: Vec::new(),
            candidates: Vec::new(),
        }
    }

    /// Queues the search of the direct children of `level`, or of the outermost loops if it is `None`.
    pub fn add_level(&mut self, level: Option<IrLoopId>) {
        self.pending_levels.push(level);
    }

    pub fn try_each_alone(&mut self, loops: &[IrLoopId]) {
        loops.iter().for_each(|&only| self.try_chain(&[only]));
    }

    pub fn finish(mut self) -> Vec<Candidate> {
        while let Some(level) = self.pending_levels.pop() {
            self.search_level(level);
        }
        self.candidates.sort_by_key(|candidate| candidate.parts.0[0]);
        // Clones of one loop are refused for the same reason.
        let mut seen = BTreeSet::new();
        self.candidates.retain(|candidate| {
            candidate.location.line == 0
                || candidate
                    .outcome
                    .as_ref()
                    .err()
                    .is_none_or(|refusal| seen.insert((candidate.location.clone(), refusal.to_string())))
        });
        self.candidates
    }

    fn get_cfg_summary(&self) -> &CfgSummary {
        self.cfg_summary.get_or_init(|| CfgSummary::new(self.function))
    }

    fn search_level(&mut self, level: Option<IrLoopId>) {
        let function = self.function;
        let outermost = || function.loops.keys().filter(|&loop_id| function.loops[loop_id].parent.is_none()).collect();
        let mut loops: Vec<_> = level.map_or_else(outermost, |level| function.loops[level].children.clone());
        let generated: Vec<_> =
            loops.extract_if(.., |&mut loop_id| function.loop_has_property(loop_id, c"polyloom.done")).collect();
        self.resolved_loops.extend(generated);
        if !self.is_candidate(&loops) {
            return loops.into_iter().for_each(|single| self.skip_single_loop(single));
        }
        loops.retain(|&loop_id| !self.get_cfg_summary().is_error_path(function, loop_id));
        loops.sort_by_key(|&loop_id| Reverse(self.get_cfg_summary().get_work_from(function, loop_id)));
        for first in loops {
            let next = |&loop_id: &IrLoopId| self.get_cfg_summary().summarize_after(function, loop_id).first_loop;
            let chain: Vec<_> = std::iter::successors(Some(first), next)
                .take_while(|loop_id| !self.resolved_loops.contains(loop_id))
                .collect();
            self.try_chain(&chain);
        }
    }

    /// Returns true if `loops` are worth lifting. This prefilter decodes no instruction.
    fn is_candidate(&self, loops: &[IrLoopId]) -> bool {
        loops.iter().any(|&loop_id| self.options.force || !self.function.loops[loop_id].children.is_empty())
    }

    fn try_chain(&mut self, chain: &[IrLoopId]) {
        let mut pending: Vec<_> = chain.chunks(MAX_NESTS_PER_REGION).rev().collect();
        while let Some(sequence) = pending.pop() {
            if let Some(index) = sequence.iter().position(|loop_id| self.resolved_loops.contains(loop_id)) {
                pending.extend([&sequence[index + 1..], &sequence[..index]]);
            } else if !self.is_candidate(sequence) {
                sequence.iter().for_each(|&single| self.skip_single_loop(single));
            } else if let Err(error) = self.try_sequence(sequence, chain) {
                match sequence {
                    [only] => self.refuse(*only, error.refusal),
                    _ => pending.extend(self.split_sequence(sequence, error.block).into_iter().rev()),
                }
            }
        }
    }

    fn try_sequence(&mut self, sequence: &[IrLoopId], chain: &[IrLoopId]) -> LiftResult<()> {
        let function = self.function;
        if !function.has_supported_layout() {
            return Err(Refusal::Unprofitable(
                "only little-endian targets with pointers of 32 or 64 bits can be modelled".into(),
            )
            .into());
        }
        let find_error = |&loop_id: &IrLoopId| {
            pragmas::find_opt_out(function, loop_id, self.options)
                .or_else(|| legality::find_unconditional_unsupported(function, loop_id))
        };
        if let Some(error) = sequence.iter().find_map(find_error) {
            return Err(error);
        }
        let region = Region::detect(function, self.get_cfg_summary(), sequence)?;
        let is_foreign = |loop_id: &IrLoopId| {
            self.resolved_loops.contains(loop_id) || (chain.contains(loop_id) && !sequence.contains(loop_id))
        };
        if region.list_outermost_loops(function).any(|loop_id| is_foreign(&loop_id))
            || region.blocks.iter().chain(&region.entry_block).any(|block| self.lifted_blocks.contains(block))
        {
            return Err(Refusal::Unprofitable("its region overlaps that of another loop".into()).into());
        }
        let LiftedRegion { lifted, loops, clones } =
            model::lift_region(function, self.get_cfg_summary(), &self.scev, &region, self.options)?;
        self.resolved_loops.extend(region.list_outermost_loops(function).chain(clones));
        if let Some(lifted) = lifted {
            self.lifted_blocks.extend(region.blocks.iter().chain(&region.entry_block));
            self.candidates.push(Candidate {
                location: function.get_loop_location(loops[0]),
                outcome: Ok(lifted),
                parts: CandidateLoops(loops),
            });
        }
        Ok(())
    }

    /// Splits `sequence` around the loop that contains `failed_block`. If no loop contains it, splits at its position,
    /// and if it is `None`, in the middle.
    fn split_sequence<'r>(&self, sequence: &'r [IrLoopId], failed_block: Option<BlockId>) -> Vec<&'r [IrLoopId]> {
        let containing = failed_block.and_then(|failed_block| {
            sequence.iter().position(|&loop_id| self.function.contains(loop_id, failed_block))
        });
        if let Some(containing) = containing {
            return vec![&sequence[..containing], &sequence[containing..=containing], &sequence[containing + 1..]];
        }
        let split_index = failed_block.map_or(sequence.len() / 2, |failed_block| {
            sequence.partition_point(|&loop_id| self.function.loops[loop_id].header < failed_block)
        });
        let (first, second) = sequence.split_at(split_index.clamp(1, sequence.len() - 1));
        vec![first, second]
    }

    fn refuse(&mut self, loop_id: IrLoopId, refusal: Refusal) {
        self.resolved_loops.insert(loop_id);
        self.candidates.push(Candidate {
            location: self.function.get_loop_location(loop_id),
            outcome: Err(refusal),
            parts: CandidateLoops(vec![loop_id]),
        });
        if !pragmas::applies_to_inner_loops(self.function, loop_id, self.options) {
            self.add_level(Some(loop_id));
        }
    }

    /// Marks `loop_id`, which has no inner loop, as resolved. It gets a remark only if it is outermost, because
    /// otherwise the remark on the enclosing loop covers it.
    fn skip_single_loop(&mut self, loop_id: IrLoopId) {
        if self.function.loops[loop_id].parent.is_none() {
            self.refuse(loop_id, Refusal::Unprofitable("a single loop is left to LLVM's own vectorizer".into()));
        }
        self.resolved_loops.insert(loop_id);
    }
}
