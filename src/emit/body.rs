//! Translates a kernel's instructions and expressions into the body of one function.

use std::collections::HashMap;

use itertools::Itertools;

use super::builder::{IrBuilder, Value};
use super::captures::Captures;
use super::functions::VersionContext;
use super::loops::{emit_counted_loop, mark_loop_done};
use super::memory::{IrMemoryOperand, emit_memory_intrinsic};
use super::operations::emit_operation;
use super::runtime::scratch::ScratchAllocator;
use super::runtime::{counters, openmp};
use super::status::Exit;
use super::threads::emit_parallel_loop;
use super::vectors::{build_vector, extract_lane, reduce_mask, shuffle_lanes};
use crate::kernel::{
    Expression, FallbackReason, Instruction, InstructionList, LoopMode, MemoryOperand, Register, Type, Variable,
};

/// The number of loads from which [`has_many_addresses`] is true.
const MIN_STENCIL_LOADS: usize = 12;

/// The kind of function that is being emitted.
#[derive(Clone, Copy)]
enum Scope<'a> {
    /// The entry or a version, which can fail.
    Kernel(Exit),
    /// The outlined body of a parallel loop.
    Task(&'a Captures),
}

pub struct BodyEmitter<'a> {
    ir: &'a IrBuilder,
    context: VersionContext<'a>,
    live_ins: &'a [Value],
    live_out_slots: &'a [Value],
    scope: Scope<'a>,
    registers: HashMap<Register, Value>,
    variable_slots: HashMap<Variable, Value>,
}

impl<'a> BodyEmitter<'a> {
    pub fn new(
        ir: &'a IrBuilder,
        context: VersionContext<'a>,
        live_ins: &'a [Value],
        live_out_slots: &'a [Value],
        exit: Exit,
    ) -> Self {
        let (registers, variable_slots) = (HashMap::new(), HashMap::new());
        Self { ir, context, live_ins, live_out_slots, scope: Scope::Kernel(exit), registers, variable_slots }
    }

    pub fn emit_block(&mut self, block: &InstructionList) {
        block.iter().for_each(|instruction| self.emit_instruction(instruction));
    }

    fn emit_instruction(&mut self, instruction: &Instruction) {
        let (ir, VersionContext { functions, version, nest_location }) = (self.ir, self.context);
        match instruction {
            Instruction::Define(register, expression) => {
                let value = self.emit_expression(version.kernel.registers[*register], expression);
                self.registers.insert(*register, value);
            }
            Instruction::Assign(variable, value) => {
                ir.store(self.get_variable_slot(*variable), self.get_value(*value));
            }
            Instruction::Store { destination, value } => self
                .get_memory_operand(version.kernel.registers[*value], *destination)
                .emit_store(ir, self.get_value(*value)),
            Instruction::If { condition, then, otherwise } => self.emit_conditional(*condition, [then, otherwise]),
            Instruction::For { iterator, first, last, mode, body } => {
                self.emit_for(*iterator, [*first, *last].map(|bound| self.get_value(bound)), *mode, body)
            }
            Instruction::While { test, condition, body } => self.emit_while(test, *condition, body),
            Instruction::Copy { to, from, bytes } => {
                // The arrays are disjoint, so either function is correct.
                let name = if version.target.library_calls.memcpy { "memcpy" } else { "memmove" };
                emit_memory_intrinsic(ir, name, [*to, *from, *bytes].map(|operand| self.get_value(operand)))
            }
            Instruction::Fill { to, byte, bytes } => {
                emit_memory_intrinsic(ir, "memset", [*to, *byte, *bytes].map(|operand| self.get_value(operand)))
            }
            Instruction::Free(allocation) => self.get_scratch_allocator().emit_release(ir, self.get_value(*allocation)),
            Instruction::Fail(failure) => {
                let Scope::Kernel(exit) = self.scope else { panic!("a parallel loop fails with '{failure}'") };
                exit.emit_failure(ir, *failure);
                ir.switch_to_block(ir.append_block("unreachable"));
            }
            Instruction::Location(location) => {
                functions.set_debug_location(ir, if location.line == 0 { nest_location } else { location })
            }
        }
    }

    fn emit_expression(&mut self, ty: Type, expression: &Expression) -> Value {
        let (ir, VersionContext { functions, version, .. }) = (self.ir, self.context);
        match expression {
            Expression::Constant(lanes) => ir.const_lanes(ty.scalar, lanes),
            // The original may never use a value that is poison, but the guard and the masks branch on it.
            Expression::LiveIn(index) => ir.freeze(self.import(self.live_ins[*index])),
            Expression::LiveOut(index) => self.import(self.live_out_slots[*index]),
            Expression::Apply(op, registers) => {
                let operand_type = registers.first().map_or(ty, |&first| version.kernel.registers[first]).scalar;
                let operands = registers.iter().map(|&operand| self.get_value(operand)).collect_vec();
                emit_operation(ir, version, op, (ty, operand_type), &operands)
            }
            Expression::Get(variable) => ir.load(ir.get_type(ty), self.get_variable_slot(*variable)),
            Expression::Load(operand) => self.get_memory_operand(ty, *operand).emit_load(ir, false),
            Expression::LoadInvariant(operand) => self.get_memory_operand(ty, *operand).emit_load(ir, true),
            Expression::Splat(value) => {
                let first_lane = build_vector(ir, ty, [self.get_value(*value)]);
                shuffle_lanes(ir, first_lane, first_lane, &vec![0; ty.lanes])
            }
            Expression::Shuffle(first, second, indices) => {
                shuffle_lanes(ir, self.get_value(*first), self.get_value(*second), indices)
            }
            Expression::Extract { vector, lane } => extract_lane(ir, self.get_value(*vector), self.get_value(*lane)),
            Expression::Assemble(lanes) => build_vector(ir, ty, lanes.iter().map(|&lane| self.get_value(lane))),
            Expression::Any(mask) => reduce_mask(ir, "or", self.get_value(*mask)),
            Expression::Every(mask) => reduce_mask(ir, "and", self.get_value(*mask)),
            Expression::Allocate(bytes) => self.get_scratch_allocator().emit_claim(ir, self.get_value(*bytes)),
            Expression::AccumulateBenefit { amount, goal } => {
                counters::emit_accumulate(ir, self.get_value(*amount), self.get_value(*goal))
            }
            Expression::ThreadCount => openmp::emit_thread_count(ir, functions.original.module()),
            Expression::ThreadNumber => match self.scope {
                Scope::Kernel(_) => ir.const_i64(0),
                Scope::Task(captures) => captures.thread_number,
            },
        }
    }

    fn emit_for(&mut self, iterator: Register, [first, last]: [Value; 2], mode: LoopMode, body: &InstructionList) {
        let ir = self.ir;
        if let (LoopMode::Parallel(is_large), Scope::Kernel(_)) = (mode, self.scope) {
            let is_large = self.get_value(is_large);
            return emit_parallel_loop(ir, self.context, [first, last], is_large, |ir, captures, induction| {
                let (registers, variable_slots) = (self.registers.clone(), HashMap::new());
                let mut task = BodyEmitter { ir, scope: Scope::Task(captures), registers, variable_slots, ..*self };
                task.emit_iteration(iterator, induction, body)
            });
        }
        emit_counted_loop(ir, first, last, |induction| {
            self.emit_iteration(
                iterator,
                if has_many_addresses(body) { ir.emit_opaque_copy(induction) } else { induction },
                body,
            )
        })
    }

    fn emit_iteration(&mut self, iterator: Register, induction: Value, body: &InstructionList) {
        self.registers.insert(iterator, induction);
        self.emit_block(body);
    }

    fn emit_conditional(&mut self, condition: Register, arms: [&InstructionList; 2]) {
        let (ir, condition) = (self.ir, self.get_value(condition));
        let merge_block = ir.append_block("after");
        let arm_blocks = arms.map(|arm| if arm.is_empty() { merge_block } else { ir.append_block("then") });
        let branch = ir.branch(condition, arm_blocks[0], arm_blocks[1]);
        // A taken branch is measurable only in a small call, so the path to the original is the fall-through.
        if matches!(arms[1][..], [Instruction::Fail(FallbackReason::TooSmall)]) {
            ir.set_branch_weights(branch, [1, 16]);
        } else if arms.iter().all(|arm| !arm.is_empty()) {
            // The second arm is the slow version of the first, and must not take its registers.
            ir.set_branch_weights(branch, [32, 1]);
        }
        for (arm, block) in arms.into_iter().zip(arm_blocks).filter(|(arm, _)| !arm.is_empty()) {
            ir.switch_to_block(block);
            let is_isolated = block == arm_blocks[0] && !arms[1].is_empty() && is_accumulating_tile(arm);
            if is_isolated {
                ir.clobber_vector_registers(&self.context.version.target);
            }
            self.emit_block(arm);
            ir.jump(merge_block);
        }
        ir.switch_to_block(merge_block);
    }

    /// `header` computes `condition` before each iteration.
    fn emit_while(&mut self, header: &InstructionList, condition: Register, body: &InstructionList) {
        let ir = self.ir;
        let (header_block, body_block, exit_block) =
            (ir.append_block("while"), ir.append_block("body"), ir.append_block("done"));
        ir.jump(header_block);
        ir.switch_to_block(header_block);
        self.emit_block(header);
        ir.branch(self.get_value(condition), body_block, exit_block);
        ir.switch_to_block(body_block);
        self.emit_block(body);
        mark_loop_done(ir, ir.jump(header_block));
        ir.switch_to_block(exit_block);
    }

    fn get_value(&self, register: Register) -> Value {
        self.import(self.registers[&register])
    }

    /// Makes `value` available in the current function. A task captures it if necessary.
    fn import(&self, value: Value) -> Value {
        match self.scope {
            Scope::Kernel(_) => value,
            Scope::Task(captures) => captures.import(value),
        }
    }

    fn get_variable_slot(&mut self, variable: Variable) -> Value {
        let (ir, ty) = (self.ir, self.context.version.kernel.variables[variable]);
        *self.variable_slots.entry(variable).or_insert_with(|| ir.alloca(ir.get_type(ty)))
    }

    fn get_memory_operand(&self, ty: Type, operand: MemoryOperand) -> IrMemoryOperand {
        let (address, mask) = (self.get_value(operand.address), operand.mask.map(|mask| self.get_value(mask)));
        IrMemoryOperand::new(self.ir, ty, address, mask, operand.align)
    }

    fn get_scratch_allocator(&self) -> ScratchAllocator<'a> {
        ScratchAllocator::new(self.context.functions, self.context.nest_location, self.context.version.target.is_hosted)
    }
}

/// Returns true if `body` is an innermost loop with a store and as many loads as a stencil. LLVM's strength reduction
/// takes long on such a loop and finds nothing faster, so the induction variable is made opaque.
fn has_many_addresses(body: &InstructionList) -> bool {
    let is_load = |instruction: &&Instruction| matches!(instruction, Instruction::Define(_, Expression::Load(_)));
    body.iter().filter(is_load).count() >= MIN_STENCIL_LOADS
        && body.iter().any(|instruction| matches!(instruction, Instruction::Store { .. }))
        && !body.iter().any(|instruction| matches!(instruction, Instruction::For { .. }))
}

/// Returns true if `block` loads accumulators, updates them in a loop and stores them, and so needs all registers.
fn is_accumulating_tile(block: &InstructionList) -> bool {
    block.iter().any(|instruction| matches!(instruction, Instruction::For { .. }))
        && block.iter().any(|instruction| matches!(instruction, Instruction::Store { .. }))
}
