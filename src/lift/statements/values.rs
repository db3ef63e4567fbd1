//! Builds the body of one statement. A value is rematerialized where that is safe and adds no work. Otherwise it is
//! reloaded from an element that holds it, or spilled to a temporary.

pub mod inert;

use std::collections::BTreeMap;

use crate::base::op::{Binary, Cast, Compare, FastMath};
use crate::base::{Op, Refusal, Scalar, limits};
use crate::lift::control::linear_cfg::{Literal, PathCondition, PointId, Position};
use crate::lift::memory::ElementRef;
use crate::lift::scev::symbols::{SymbolId, SymbolKind};
use crate::lift::statements::StatementBuilder;
use crate::lift::statements::queries::{Lane, get_incoming_edges, get_position, is_merge_phi, skip_trivial_phis};
use crate::lift::{LiftError, LiftResult, region::legality};
use crate::llvm::{IrType, IrValue, ValueKind};
use crate::scop::{self, Access, AffineExpr, BodyBuilder, Condition, InstructionId, Node, Subscript, ValueId};

/// Operands deeper than this are spilled. The rest of [`limits::EXPRESSION_DEPTH`] is for those that cannot be.
const MAX_REMATERIALIZATION_DEPTH: usize = limits::EXPRESSION_DEPTH.max / 2;

pub struct ValueBuilder<'c, 'a> {
    pub(super) builder: &'c mut StatementBuilder<'a>,
    position: Position,
    pub numbering: BodyBuilder,
    /// True if the body is for a run-time check. It then has no temporaries, and reads only arrays that the region does
    /// not write.
    is_scan: bool,
    built_values: BTreeMap<Lane, ValueId>,
    operand_depth: usize,
}

impl<'c, 'a> ValueBuilder<'c, 'a> {
    pub fn new(builder: &'c mut StatementBuilder<'a>, position: Position, is_scan: bool) -> Self {
        Self {
            builder,
            position,
            numbering: BodyBuilder::default(),
            is_scan,
            built_values: BTreeMap::new(),
            operand_depth: 0,
        }
    }

    /// Adds `node` to the body, unless the body has an equal value.
    pub fn push(&mut self, ty: Scalar, node: Node) -> ValueId {
        self.builder.node_count += 1;
        self.numbering.push(ty, node)
    }

    pub fn ty(&self, value: ValueId) -> Scalar {
        self.numbering.body.values[value].ty
    }

    pub fn constant(&mut self, ty: Scalar, value: i128) -> ValueId {
        self.push(ty, Node::Constant(ty.wrap(value)))
    }

    pub fn binary(&mut self, binary: Binary, left: ValueId, right: ValueId) -> ValueId {
        self.push(self.ty(left), Node::Apply(Op::binary(binary), vec![left, right]))
    }

    pub fn compare(&mut self, compare: Compare, left: ValueId, right: ValueId) -> ValueId {
        self.push(Scalar::BOOL, Node::Apply(Op::compare(compare), vec![left, right]))
    }

    pub fn select(&mut self, condition: ValueId, first: ValueId, second: ValueId) -> ValueId {
        self.push(self.ty(first), Node::Apply(Op::Select(FastMath::NONE), vec![condition, first, second]))
    }

    pub fn cast(&mut self, cast: Cast, value: ValueId, ty: Scalar) -> ValueId {
        if self.ty(value) == ty { value } else { self.push(ty, Node::Apply(Op::Cast(cast), vec![value])) }
    }

    /// Converts `value` to `ty`: a sign extension or truncation between integers, and otherwise a reinterpretation of
    /// its bits.
    pub fn convert(&mut self, value: ValueId, ty: Scalar) -> ValueId {
        match (self.ty(value), ty) {
            (from, to) if from == to => value,
            (from @ Scalar::Pointer(_), _) => {
                let integer = self.cast(Cast::PtrToInt, value, from.as_integer());
                self.convert(integer, ty)
            }
            (_, Scalar::Pointer(_)) => {
                let integer = self.convert(value, ty.as_integer());
                self.cast(Cast::IntToPtr, integer, ty)
            }
            (Scalar::Int(from), Scalar::Int(to)) => {
                self.cast(if from < to { Cast::SExt } else { Cast::Trunc }, value, ty)
            }
            _ => self.cast(Cast::BitCast, value, ty),
        }
    }

    /// Returns the id of `lane` of `value` in the body, and adds it if necessary.
    pub fn build_value(&mut self, (value, lane): Lane) -> LiftResult<ValueId> {
        let lane = (skip_trivial_phis(self.builder.linear, value), lane);
        if let Some(&id) = self.built_values.get(&lane) {
            return Ok(id);
        }
        limits::LIFTED_OPERATIONS.check(self.builder.node_count)?;
        limits::EXPRESSION_DEPTH.check(self.operand_depth)?;
        self.operand_depth += 1;
        let result = self.materialize_value(lane)?;
        self.operand_depth -= 1;
        self.built_values.insert(lane, result);
        Ok(result)
    }

    /// Chooses between rematerializing, reloading and spilling `value`.
    fn materialize_value(&mut self, (value, lane): Lane) -> LiftResult<ValueId> {
        let (linear, ty) = (self.builder.linear, self.builder.linear.get_scalar_type(value));
        match &linear.code[value].kind {
            ValueKind::Constant(lanes) => return Ok(self.push(ty, Node::Constant(lanes[lane]))),
            ValueKind::Undefined => return Ok(self.constant(ty, 0)),
            _ if let Some(symbol) = self.builder.get_invariant(value, 0) => return Ok(self.build_symbol(symbol)),
            ValueKind::Shuffle(_) if linear.get_defining_point(value).is_none() => {
                return self.compute_value((value, lane));
            }
            _ if linear.get_defining_point(value).is_none() => {
                return Err(linear.refuse_at(self.position.point, "a vector is computed before the loop"));
            }
            _ if self.is_scan => return self.compute_value((value, lane)),
            _ => {}
        }
        if self.can_rematerialize((value, lane))
            && (self.is_plain_read(value) || self.builder.is_induction_derived(value, 0))
        {
            return self.compute_value((value, lane));
        }
        if let Some(element_ref) = self.builder.find_stored_copy((value, lane), self.position) {
            return self.build_read(&element_ref, ty, None, None);
        }
        if self.can_rematerialize((value, lane)) && self.is_worth_rematerializing(value) {
            return self.compute_value((value, lane));
        }
        let temporary = self.builder.spill_value(value)[lane];
        self.read_temporary(temporary, ty, get_position(linear, (value, 0)).point)
    }

    /// Returns true if the inputs of `value` are still available at `self.position`.
    fn can_rematerialize(&mut self, (value, lane): Lane) -> bool {
        let StatementBuilder { linear, memory, stored_values, phi_classes, .. } = &*self.builder;
        let definition = get_position(linear, (value, 0));
        let start = Position::start(definition.point);
        if let Some(element_ref) = stored_values.phi_elements.get(&value) {
            return stored_values.is_unchanged(memory, element_ref, start, self.position);
        }
        if linear.code[value].kind == ValueKind::Load {
            return memory
                .elements
                .get(&(value, 0, lane))
                .is_none_or(|element_ref| stored_values.is_unchanged(memory, element_ref, definition, self.position));
        }
        if phi_classes.representatives.contains_key(&value) {
            return !phi_classes.is_overwritten(value, lane, start, self.position);
        }
        linear.cfg.encloses(definition.point, self.position.point) || self.builder.is_induction_derived(value, 0)
    }

    /// Returns true if computing `value` only reads an array element or a PHI's temporary.
    fn is_plain_read(&self, value: IrValue) -> bool {
        let linear = self.builder.linear;
        linear.code[value].kind == ValueKind::Load
            || (!get_incoming_edges(linear, value).is_empty() && !is_merge_phi(linear, value))
            || self.builder.stored_values.phi_elements.contains_key(&value)
    }

    fn is_worth_rematerializing(&self, value: IrValue) -> bool {
        let linear = self.builder.linear;
        let is_cheap = matches!(
            linear.code[value].kind,
            ValueKind::Shuffle(_)
                | ValueKind::Address { .. }
                | ValueKind::Apply(
                    Op::Cast(_) | Op::FNeg(_) | Op::Freeze | Op::Binary(Binary::Add | Binary::Sub, _),
                    _
                )
        );
        let is_deeper =
            linear.cfg.depth(self.position.point) > linear.cfg.depth(get_position(linear, (value, 0)).point);
        (is_cheap || !is_deeper)
            && !self.builder.shared_values.contains(&value)
            && self.operand_depth < MAX_REMATERIALIZATION_DEPTH
    }

    /// Computes `lane` of `value` from its operands or, for a load or a PHI, from the element that it reads.
    pub fn compute_value(&mut self, (value, lane): Lane) -> LiftResult<ValueId> {
        let linear = self.builder.linear;
        let (definition, ty) = (&linear.code[value], linear.get_scalar_type(value));
        let defining_point = linear.get_defining_point(value).unwrap_or(PointId(0));
        if self.is_scan && !linear.cfg.encloses(defining_point, self.position.point) {
            return Err(self.refuse_scan(value));
        }
        if let Some(reason) = linear.function.find_unpredictable_rounding(value) {
            return Err(linear.refuse(value, reason));
        }
        match &definition.kind {
            ValueKind::Phi(_) => self.build_phi((value, lane), defining_point),
            ValueKind::Load => {
                let (element_ref, predicate) =
                    (self.builder.get_element((value, 0, lane))?, self.build_predicate(defining_point)?);
                self.build_read(&element_ref, ty, predicate, Some(value))
            }
            ValueKind::Shuffle(mask) => {
                let width = linear.code[definition.operands[0]].ty.lanes();
                self.build_value((definition.operands[mask[lane] / width], mask[lane] % width))
            }
            ValueKind::Address { offset, scales } => {
                let mut sum = self.constant(Scalar::INDEX, (*offset).into());
                for (&operand, &scale) in definition.operands[1..].iter().zip(scales) {
                    let index = self.build_value((operand, 0))?;
                    let (index, scale) =
                        (self.convert(index, Scalar::INDEX), self.constant(Scalar::INDEX, scale.into()));
                    let product = self.binary(Binary::Mul, index, scale);
                    sum = self.binary(Binary::Add, sum, product);
                }
                let base = self.build_value((definition.operands[0], 0))?;
                Ok(self.push(ty, Node::Apply(Op::Offset, vec![base, sum])))
            }
            &ValueKind::Overflows { operation, signed } => {
                let (extend, wide) = (if signed { Cast::SExt } else { Cast::ZExt }, Scalar::Int(128));
                let operands =
                    [self.build_value((definition.operands[0], 0))?, self.build_value((definition.operands[1], 0))?];
                let [left, right] = operands.map(|operand| self.cast(extend, operand, wide));
                let (exact, wrapped) =
                    (self.binary(operation, left, right), self.binary(operation, operands[0], operands[1]));
                let wrapped = self.cast(extend, wrapped, wide);
                Ok(self.compare(Compare::Ne, exact, wrapped))
            }
            ValueKind::Apply(op, _) => self.build_operation(op.clone(), (value, lane), defining_point),
            ValueKind::Call(call) if !(self.is_scan && call.accesses_memory) => {
                let op =
                    legality::translate_call(call, definition.ty).map_err(|reason| linear.refuse(value, reason))?;
                self.builder.emitted_calls.extend((defining_point == self.position.point).then_some(value));
                self.build_operation(op, (value, lane), defining_point)
            }
            _ => Err(self.refuse_scan(value)),
        }
    }

    /// Returns the error for `value`, which a run-time check needs but cannot compute before the region.
    fn refuse_scan(&self, value: IrValue) -> LiftError {
        let reason = "whether the loop is left early depends on what it computes; check that before or after the nest";
        self.builder.linear.refuse(value, reason)
    }

    /// Applies `op` to the operands of `value`. Where the original does not execute a division, a call or a
    /// floating-point operation, the operands are replaced by safe ones.
    fn build_operation(&mut self, op: Op, (value, lane): Lane, defining_point: PointId) -> LiftResult<ValueId> {
        let linear = self.builder.linear;
        let get_operand_lane =
            |operand: IrValue| (operand, if matches!(linear.code[operand].ty, IrType::Vector(..)) { lane } else { 0 });
        let mut operands: Vec<_> = linear.code[value]
            .operands
            .iter()
            .map(|&operand| self.build_value(get_operand_lane(operand)))
            .collect::<LiftResult<_>>()?;
        let (first_masked, safe_operand) = match &op {
            Op::Binary(binary, _) if binary.can_trap() => (1, Some(1)),
            Op::Call { safe_operand, .. } => (0, *safe_operand),
            _ => (usize::MAX, None),
        };
        if first_masked != usize::MAX
            && let Some(predicate) = self.build_predicate(defining_point)?
        {
            let safe_operand =
                safe_operand.ok_or_else(|| linear.refuse(value, "whether a function is called depends on data"))?;
            for operand in &mut operands[first_masked..] {
                let safe_operand = self.constant(self.ty(*operand), safe_operand.into());
                let select = if matches!(op, Op::Call { .. }) { Op::OpaqueSelect } else { Op::Select(FastMath::NONE) };
                *operand = self.push(self.ty(*operand), Node::Apply(select, vec![predicate, *operand, safe_operand]));
            }
        }
        if let Some(inert) =
            operands.first().and_then(|&first| op.get_inert_operands(linear.get_scalar_type(value), self.ty(first)))
            && let Some(predicate) = self.build_predicate(defining_point)?
        {
            inert::mask_operands(self, value, &mut operands, predicate, inert);
        }
        Ok(self.push(linear.get_scalar_type(value), Node::Apply(op, operands)))
    }

    fn build_phi(&mut self, (phi, lane): Lane, defining_point: PointId) -> LiftResult<ValueId> {
        let (linear, ty) = (self.builder.linear, self.builder.linear.get_scalar_type(phi));
        if let Some(induction) = linear.values.inductions.get(&phi) {
            self.builder.late_obligations.push((defining_point, induction.precondition.clone()));
            let expr = linear
                .cfg
                .evaluate_at_exit(linear.symbols, &induction.expr, defining_point, self.position.point)
                .ok_or_else(|| {
                    let reason = "the final value of an induction variable is too complex";
                    Refusal::unsupported(reason, &linear.function.get_location(phi))
                })?;
            return self.build_wrapped_expr(&expr, ty);
        }
        if let Some(element_ref) = self.builder.stored_values.phi_elements.get(&phi).cloned() {
            let predicate = self.build_predicate(defining_point)?;
            return self.build_read(&element_ref, ty, predicate, None);
        }
        if !is_merge_phi(linear, phi) {
            let temporary = self
                .builder
                .phi_temporaries
                .get(&phi)
                .filter(|_| !self.is_scan)
                .ok_or_else(|| self.refuse_scan(phi))?[lane];
            return self.read_temporary(temporary, ty, defining_point);
        }
        let mut result = None;
        for edge in get_incoming_edges(linear, phi).iter().rev() {
            let value = self.build_value((linear.get_incoming_value(phi, edge).unwrap_or(phi), lane))?;
            let taken = match result {
                Some(_) => self.build_path_condition(
                    &linear.cfg.points[edge.point]
                        .path_condition
                        .relative_to(&linear.cfg.points[defining_point].path_condition),
                )?,
                None => None,
            };
            result = Some(taken.zip(result).map_or(value, |(taken, otherwise)| self.select(taken, value, otherwise)));
        }
        Ok(result.expect("a merge PHI has an incoming edge"))
    }

    /// Returns the conjuncts of the domain of `point` that the domain of this statement does not imply.
    fn get_residual_domain(&self, point: PointId) -> Condition {
        let cfg = &self.builder.linear.cfg;
        let path_condition = &cfg.points[cfg.get_enclosing_entry(point, self.position.point)].path_condition;
        if cfg.dominates(point, self.position.point) {
            Condition::TRUE
        } else {
            path_condition.relative_to(&cfg.points[self.position.point].path_condition).domain
        }
    }

    /// Returns an `i1` that is true if the original executes `point`, or `None` if it does whenever this statement
    /// runs.
    pub fn build_predicate(&mut self, point: PointId) -> LiftResult<Option<ValueId>> {
        let cfg = &self.builder.linear.cfg;
        let predicate =
            cfg.points[cfg.get_enclosing_entry(point, self.position.point)].path_condition.predicate.clone();
        self.build_path_condition(&PathCondition { domain: self.get_residual_domain(point), predicate })
    }

    /// Returns `path_condition` as an `i1`, or `None` if it is always true.
    pub fn build_path_condition(&mut self, path_condition: &PathCondition) -> LiftResult<Option<ValueId>> {
        let mut conjunction = (!path_condition.domain.is_true())
            .then(|| self.push(Scalar::BOOL, Node::Condition(path_condition.domain.clone())));
        for literal in &path_condition.predicate {
            let is_true = self.build_literal(literal)?;
            // A literal may be poison where an earlier one is false, so this is a select and not an `and`.
            conjunction = Some(conjunction.map_or(is_true, |earlier| {
                let false_value = self.constant(Scalar::BOOL, 0);
                self.select(earlier, is_true, false_value)
            }));
        }
        Ok(conjunction)
    }

    fn build_literal(&mut self, literal: &Literal) -> LiftResult<ValueId> {
        match literal {
            &Literal::Is { value, bits, is_equal } => {
                let value = self.build_value((value, 0))?;
                if self.ty(value) == Scalar::BOOL && bits == 1 && is_equal {
                    return Ok(value);
                }
                let bits = self.push(self.ty(value), Node::Constant(bits));
                Ok(self.compare(if is_equal { Compare::Eq } else { Compare::Ne }, value, bits))
            }
            Literal::Any(alternatives) => {
                let mut disjunction = None;
                for alternative in alternatives {
                    let taken =
                        self.build_path_condition(alternative)?.unwrap_or_else(|| self.constant(Scalar::BOOL, 1));
                    disjunction = Some(disjunction.map_or(taken, |earlier| self.binary(Binary::Or, earlier, taken)));
                }
                Ok(disjunction.unwrap_or_else(|| self.constant(Scalar::BOOL, 0)))
            }
        }
    }

    fn read_temporary(&mut self, array: scop::ArrayId, ty: Scalar, write_point: PointId) -> LiftResult<ValueId> {
        let predicate = self.build_path_condition(&PathCondition {
            domain: self.get_residual_domain(write_point),
            predicate: Vec::new(),
        })?;
        self.build_read(&ElementRef { array, subscripts: Vec::new() }, ty, predicate, None)
    }

    /// Reads `element_ref` where `predicate` is true, and converts the result to `ty`.
    pub fn build_read(
        &mut self,
        element_ref: &ElementRef,
        ty: Scalar,
        predicate: Option<ValueId>,
        instruction: Option<IrValue>,
    ) -> LiftResult<ValueId> {
        let StatementBuilder { linear, memory, .. } = &*self.builder;
        if self.is_scan
            && (memory.is_written(linear, element_ref.array) || memory.list_arrays(element_ref.array).len() > 1)
        {
            return Err(self.refuse_scan(
                instruction.unwrap_or_else(|| linear.code.terminator(linear.cfg.points[self.position.point].block)),
            ));
        }
        let element = memory.objects[element_ref.array].element;
        let access = self.build_access(element_ref, predicate, instruction)?;
        let read = self.push(element, Node::Read(access));
        Ok(self.convert(read, ty))
    }

    pub fn build_access(
        &mut self,
        element_ref: &ElementRef,
        predicate: Option<ValueId>,
        instruction: Option<IrValue>,
    ) -> LiftResult<Access> {
        let symbols = self.builder.linear.symbols;
        let subscript = |index: &AffineExpr| {
            Ok(if symbols.is_affine(index) {
                Subscript::Affine(index.clone())
            } else {
                Subscript::Data(self.build_expr(index, Scalar::INDEX)?)
            })
        };
        let subscripts = element_ref.subscripts.iter().map(subscript).collect::<LiftResult<_>>()?;
        Ok(Access {
            array: element_ref.array,
            subscripts,
            predicate,
            instruction: instruction.map(|value| InstructionId(value.0)),
        })
    }

    pub fn build_symbol(&mut self, symbol: SymbolId) -> ValueId {
        let entry = self.builder.linear.symbols.get(symbol);
        self.push(
            entry.ty,
            if let SymbolKind::Constant(bits) = entry.kind { Node::Constant(bits) } else { Node::Invariant(symbol) },
        )
    }
}
