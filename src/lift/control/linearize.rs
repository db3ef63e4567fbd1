//! One pass over a region's blocks in reverse post-order, which builds the linear CFG and lists the memory accesses.

use crate::base::limits;
use crate::lift::assumptions::state::Assumptions;
use crate::lift::control::context::RegionContext;
use crate::lift::control::linear_cfg::{Edge, IncomingEdge, LinearCfg, LinearLoop, Literal, PathCondition, PointId};
use crate::lift::control::linear_region::{LinearRegion, MemoryAccess};
use crate::lift::control::unreachable::UnreachableBlocks;
use crate::lift::control::{branches, trip_count};
use crate::lift::region::cfg_summary::get_nesting_loop;
use crate::lift::scev::evaluator::Evaluator;
use crate::lift::scev::value_table::ValueTable;
use crate::lift::scev::{inductions, loads};
use crate::lift::{LiftError, LiftResult};
use crate::llvm::{BlockId, IrLoopId, IrValue, ValueKind};
use crate::scop::{AffineExpr, AssumptionKind, Condition, LoopId};

const IRREDUCIBLE_REASON: &str = "a jump leads into the middle of the loop";

/// Linearizes the region of `context`, and adds all that the result relies on to `assumptions`.
/// Neither a result nor an error is final if `assumptions.refinements` then needs a retry.
pub fn linearize_region<'a>(
    context: RegionContext<'a>,
    assumptions: &mut Assumptions<'a>,
) -> LiftResult<LinearRegion<'a>> {
    for &block in &context.region.blocks {
        let depth_check = limits::LIFTED_LOOP_DEPTH.check(context.get_loop_depth(block));
        depth_check.map_err(|refusal| LiftError { refusal, block: Some(block) })?;
    }
    let linearizer = Linearizer {
        context,
        unreachable: &UnreachableBlocks::new(context),
        assumptions,
        cfg: LinearCfg::default(),
        values: ValueTable::default(),
        accesses: Vec::new(),
        bypassed_blocks: Vec::new(),
        pending_edges: Vec::new(),
    };
    linearizer.visit_region()
}

struct Linearizer<'l, 'a> {
    context: RegionContext<'a>,
    unreachable: &'l UnreachableBlocks<'a>,
    assumptions: &'l mut Assumptions<'a>,
    cfg: LinearCfg,
    values: ValueTable,
    accesses: Vec<MemoryAccess>,
    bypassed_blocks: Vec<BlockId>,
    /// The edges whose target has not been visited yet.
    pending_edges: Vec<Edge>,
}

impl<'a> Linearizer<'_, 'a> {
    fn visit_region(mut self) -> LiftResult<LinearRegion<'a>> {
        let region = self.context.region;
        let start = self.cfg.add_point(region.start(), &[], PathCondition::ALWAYS, &[]);
        match region.entry_block {
            Some(entry_block) => self.visit_terminator(entry_block, start)?,
            None => self.pending_edges.push(Edge {
                from: None,
                to: region.start(),
                source: start,
                path_condition: PathCondition::ALWAYS,
            }),
        }
        self.visit_loop_body(region.parent_loop, &region.blocks, &[])?;
        self.cfg.end = self.join_incoming_edges(region.exit_block, &[])?;
        let Self { context, cfg, values, accesses, bypassed_blocks, pending_edges, .. } = self;
        match (cfg.end, pending_edges.first()) {
            (_, Some(edge)) => Err(context.refuse_at_point(&cfg, edge.source, IRREDUCIBLE_REASON)),
            (None, _) => Err(context.refuse_at_point(&cfg, start, "the loop never ends in the ordinary way")),
            _ => Ok(LinearRegion { context, cfg, values, accesses, bypassed_blocks }),
        }
    }

    fn borrow_evaluator(&mut self) -> Evaluator<'_, 'a> {
        Evaluator::new(self.context, &self.cfg, &mut self.values, self.assumptions)
    }

    /// Visits those of `blocks` that lie directly in `ir_loop`, and its child loops. `loops` enclose them.
    fn visit_loop_body(&mut self, ir_loop: Option<IrLoopId>, blocks: &[BlockId], loops: &[LoopId]) -> LiftResult<()> {
        let function = self.context.function;
        for &block in blocks.iter().filter(|&&block| get_nesting_loop(function, block) == ir_loop) {
            let Some(point) = self.join_incoming_edges(block, loops)? else { continue };
            match function.get_loop_with_header(block) {
                Some(child) => self.visit_loop(child, point)?,
                None => self.visit_block(block, point)?,
            }
        }
        Ok(())
    }

    /// Adds the point at which the pending edges into `block` join. Returns `None` if there is no such edge.
    fn join_incoming_edges(&mut self, block: BlockId, loops: &[LoopId]) -> LiftResult<Option<PointId>> {
        let edges: Vec<_> = self.pending_edges.extract_if(.., |edge| edge.to == block).collect();
        if edges.is_empty() {
            return Ok(None);
        }
        let sources: Vec<_> = edges.iter().map(|edge| edge.source).collect();
        let dominator = self.cfg.common_dominator(&sources, loops);
        let mut path_condition = self.cfg.points[dominator].path_condition.clone();
        let is_post_dominator = !self.pending_edges.iter().any(|edge| self.cfg.reaches(dominator, edge.source));
        if !is_post_dominator {
            path_condition = self.join_path_conditions(&edges, path_condition, loops.len())?;
        }
        let incoming =
            edges.iter().map(|edge| IncomingEdge { from: edge.from, point: edge.source, is_backedge: false });
        self.cfg.incoming_edges.insert(block, incoming.collect());
        Ok(Some(self.cfg.add_point(block, loops, path_condition, &sources)))
    }

    /// Returns the disjunction of the path conditions of `edges`, each of which implies `dominating`.
    fn join_path_conditions(
        &self,
        edges: &[Edge],
        dominating: PathCondition,
        depth: usize,
    ) -> LiftResult<PathCondition> {
        let alternatives: Vec<_> = edges.iter().map(|edge| edge.path_condition.relative_to(&dominating)).collect();
        let union = Condition::any(alternatives.iter().map(|alternative| alternative.domain.clone()));
        let domain = self.assumptions.facts.simplify_in_context(depth, &union, &dominating.domain)?;
        let mut predicate = edges[0].path_condition.predicate.clone();
        if edges.iter().any(|edge| edge.path_condition.predicate != predicate) {
            predicate = dominating.predicate;
            predicate.push(Literal::Any(alternatives));
        }
        let joined = PathCondition { domain: domain.and(dominating.domain), predicate };
        limits::PREDICATE_LITERALS.check(joined.list_tested_values().len())?;
        Ok(joined)
    }

    fn visit_block(&mut self, block: BlockId, point: PointId) -> LiftResult<()> {
        if let Some(error) = self.unreachable.get_diagnostic(block) {
            return Err(error.clone());
        }
        self.cfg.enter_block(block, point);
        let code = self.context.code;
        for &instruction in code.instructions(block) {
            match code[instruction].kind {
                ValueKind::Load => {
                    self.record_access(instruction, 0, false, None);
                    loads::evaluate_invariant_load(&mut self.borrow_evaluator(), instruction, point);
                }
                ValueKind::Store => self.record_access(instruction, 1, true, None),
                ValueKind::Fill | ValueKind::Copy { .. } => self.record_bulk_accesses(instruction)?,
                _ => {}
            }
        }
        self.visit_terminator(block, point)
    }

    fn visit_terminator(&mut self, block: BlockId, point: PointId) -> LiftResult<()> {
        let unreachable = self.unreachable;
        let outgoing = branches::evaluate_terminator(&mut self.borrow_evaluator(), unreachable, block, point)?;
        self.bypassed_blocks.extend(outgoing.bypassed_blocks);
        let loops = self.cfg.points[point].loops.clone();
        for edge in outgoing.edges {
            self.add_pending_edge(edge, &loops);
        }
        Ok(())
    }

    fn record_access(&mut self, instruction: IrValue, operand: usize, is_write: bool, length: Option<AffineExpr>) {
        let (point, pointer) = (self.cfg.get_current_point(), self.context.code[instruction].operands[operand]);
        let mut evaluator = self.borrow_evaluator();
        let address = evaluator.evaluate_value(pointer, point);
        evaluator.require_condition(AssumptionKind::NoWrap, point, &address.precondition, None);
        self.accesses.push(MemoryAccess { instruction, operand, point, address: address.expr, length, is_write });
    }

    /// Records the destination of the fill or copy `instruction`, and the source of a copy.
    fn record_bulk_accesses(&mut self, instruction: IrValue) -> LiftResult<()> {
        let (context, point) = (self.context, self.cfg.get_current_point());
        let mut evaluator = self.borrow_evaluator();
        let length = evaluator
            .evaluate_unsigned(context.code[instruction].operands[2], point)
            .filter(|length| context.symbols.is_affine(&length.expr))
            .ok_or_else(|| context.refuse(instruction, "the length of a copy or a fill depends on data"))?;
        evaluator.require_condition(AssumptionKind::NoWrap, point, &length.precondition, None);
        self.record_access(instruction, 0, true, Some(length.expr.clone()));
        if context.code[instruction].kind != ValueKind::Fill {
            self.record_access(instruction, 1, false, Some(length.expr));
        }
        Ok(())
    }

    /// Visits the loop `source`, whose entry edges join at `entry`, and makes its exit edges pending.
    fn visit_loop(&mut self, source: IrLoopId, entry: PointId) -> LiftResult<()> {
        let function = self.context.function;
        let ir_loop = &function.loops[source];
        let loop_id = self.cfg.loops.push(LinearLoop::new(source, entry));
        let outer_loops = self.cfg.points[entry].loops.clone();
        let entry_condition = self.cfg.points[entry].path_condition.clone();
        let loops = [outer_loops.as_slice(), &[loop_id]].concat();
        let header = self.cfg.add_point(ir_loop.header, &loops, entry_condition.clone(), &[entry]);
        let outer_edges = std::mem::take(&mut self.pending_edges);
        let outer_speculation_count = self.assumptions.count_speculations();
        self.cfg.enter_block(ir_loop.header, header);
        inductions::find_inductions(&mut self.borrow_evaluator(), loop_id, header);
        self.visit_block(ir_loop.header, header)?;
        self.visit_loop_body(Some(source), &ir_loop.blocks, &loops)?;

        let loop_edges = std::mem::replace(&mut self.pending_edges, outer_edges);
        let (backedges, exits): (Vec<_>, Vec<_>) = loop_edges.into_iter().partition(|edge| edge.to == ir_loop.header);
        if let Some(edge) = exits.iter().find(|edge| function.contains(source, edge.to)) {
            return Err(self.context.refuse_at_point(&self.cfg, edge.source, IRREDUCIBLE_REASON));
        }
        match &exits[..] {
            [] => self.assumptions.reject_speculations(outer_speculation_count),
            [exit] => self.cfg.loops[loop_id].sole_exiting_block = exit.from,
            _ => {}
        }
        inductions::verify_inductions(&mut self.borrow_evaluator(), loop_id, header, &backedges)?;
        self.record_backedges(ir_loop.header, &loops, &backedges);
        let (count, count_source) =
            trip_count::compute_backedge_taken_count(&mut self.borrow_evaluator(), loop_id, header, &exits)?;
        self.cfg.loops[loop_id].backedge_taken_count = Some(count);
        self.cfg.loops[loop_id].count_source = Some(count_source);
        for exit in &exits {
            let path_condition = if exits.len() == 1 {
                entry_condition.clone()
            } else {
                trip_count::compute_exit_condition(self.context, &self.cfg, &self.assumptions.facts, loop_id, exit)?
            };
            self.add_pending_edge(Edge { path_condition, ..exit.clone() }, &outer_loops);
        }
        Ok(())
    }

    /// Adds `backedges` to the incoming edges of `header`. The PHI copies of a single latch precede its exit branch, so
    /// that the last iteration does not differ from the others.
    fn record_backedges(&mut self, header: BlockId, loops: &[LoopId], backedges: &[Edge]) {
        for edge in backedges {
            let latch = &self.cfg.points[edge.source];
            let point = if backedges.len() == 1 && latch.path_condition.predicate == edge.path_condition.predicate {
                edge.source
            } else {
                self.cfg.add_point(latch.block, loops, edge.path_condition.clone(), &[edge.source])
            };
            let incoming = IncomingEdge { from: edge.from, point, is_backedge: true };
            self.cfg.incoming_edges.entry(header).or_default().push(incoming);
        }
    }

    /// Makes `edge` pending within `loops`. It gets a point of its own if its source has other loops, or if it stays
    /// in the loop body under another path condition.
    fn add_pending_edge(&mut self, mut edge: Edge, loops: &[LoopId]) {
        let (function, source) = (self.context.function, &self.cfg.points[edge.source]);
        let stays_in_body = loops.last().is_none_or(|&loop_id| {
            let ir_loop = self.cfg.loops[loop_id].source;
            function.contains(ir_loop, edge.to) && edge.to != function.loops[ir_loop].header
        });
        if source.loops != loops || (stays_in_body && source.path_condition != edge.path_condition) {
            edge.source = self.cfg.add_point(source.block, loops, edge.path_condition.clone(), &[edge.source]);
        }
        if edge.path_condition.domain != Condition::FALSE {
            self.pending_edges.push(edge);
        }
    }
}
