//! Builds kernels, with value numbering of pure expressions and folding of trivial arithmetic.

use std::collections::HashMap;

use super::{
    Expression, FallbackReason, Instruction, InstructionList, Kernel, LoopMode, MemoryOperand, Register, Type, Variable,
};
use crate::base::op::{Binary, Cast, Compare, FastMath};
use crate::base::{Op, Scalar};

#[derive(Default)]
pub struct Builder {
    kernel: Kernel,
    current_block: InstructionList,
    /// The pure expressions that are in scope at the insertion point.
    available_values: HashMap<(Type, Expression), Register>,
    /// The keys of `available_values`, in the order of their definitions.
    definitions: Vec<(Type, Expression)>,
    /// Registers whose lanes all hold these bits.
    constants: HashMap<Register, u128>,
    /// An estimate of the values that the back end adds when it scalarizes gathers and scatters.
    scalarization_overhead: usize,
}

impl Builder {
    pub fn finish(self, size_check: InstructionList, body: InstructionList) -> Kernel {
        Kernel { size_check, body, ..self.kernel }
    }

    /// Returns the size of the kernel so far: its registers plus the scalarization overhead.
    pub fn register_count(&self) -> usize {
        self.kernel.registers.len() + self.scalarization_overhead
    }

    /// Starts a nested block, which receives all instructions until [`Self::close_block`].
    pub fn open_block(&mut self) -> OpenBlock {
        OpenBlock { outer: std::mem::take(&mut self.current_block), definition_count: self.definitions.len() }
    }

    pub fn close_block(&mut self, block: OpenBlock) -> InstructionList {
        for key in self.definitions.drain(block.definition_count..) {
            self.available_values.remove(&key);
        }
        std::mem::replace(&mut self.current_block, block.outer)
    }

    /// Returns the instructions that `emit_body` adds, as a nested block.
    pub fn build_block(&mut self, emit_body: impl FnOnce(&mut Self)) -> InstructionList {
        let open = self.open_block();
        emit_body(self);
        self.close_block(open)
    }

    pub fn push(&mut self, instruction: Instruction) {
        if let Instruction::Define(value, Expression::Load(operand) | Expression::LoadInvariant(operand))
        | Instruction::Store { destination: operand, value } = &instruction
        {
            // No processor gathers narrow elements, so each lane becomes several instructions.
            let per_lane = if self.type_of(*value).scalar.bytes() < 4 { 8 } else { 1 };
            self.scalarization_overhead += per_lane * (self.type_of(operand.address).lanes - 1);
        }
        self.current_block.push(instruction);
    }

    pub fn type_of(&self, register: Register) -> Type {
        self.kernel.registers[register]
    }

    pub fn as_constant(&self, register: Register) -> Option<u128> {
        self.constants.get(&register).copied()
    }

    pub fn define(&mut self, ty: Type, expression: Expression) -> Register {
        let is_pure = !matches!(expression, Expression::Get(_) | Expression::Load(_) | Expression::Allocate(_))
            && !matches!(expression, Expression::AccumulateBenefit { .. })
            && !matches!(expression, Expression::Apply(Op::Call { sets_errno: true, .. }, _));
        let key = (ty, expression);
        if is_pure && let Some(&register) = self.available_values.get(&key) {
            return register;
        }
        let register = self.kernel.registers.push(ty);
        if is_pure {
            self.available_values.insert(key.clone(), register);
            self.definitions.push(key.clone());
        }
        self.push(Instruction::Define(register, key.1));
        register
    }

    /// Returns a constant with `bits` in each lane, truncated to the width of `ty.scalar`.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Register {
        let bits = bits & (u128::MAX >> (128 - ty.scalar.bits()));
        let register = self.define(ty, Expression::Constant(vec![bits; ty.lanes]));
        self.constants.insert(register, bits);
        register
    }

    pub fn index(&mut self, value: i64) -> Register {
        self.constant(Type::INDEX, value as u128)
    }

    /// Returns `register` if it already has `lanes` lanes, and otherwise its splat.
    pub fn broadcast(&mut self, register: Register, lanes: usize) -> Register {
        let ty = self.type_of(register);
        match self.as_constant(register) {
            _ if ty.lanes == lanes => register,
            Some(bits) => self.constant(Type { lanes, ..ty }, bits),
            None => self.define(Type { lanes, ..ty }, Expression::Splat(register)),
        }
    }

    /// Applies `op`, whose result has elements of type `scalar`. If any operand is a vector, the others are broadcast.
    pub fn apply(&mut self, scalar: Scalar, op: Op, operands: &[Register]) -> Register {
        let lanes = operands.iter().map(|&operand| self.type_of(operand).lanes).max().unwrap_or(1);
        let operands = operands.iter().map(|&operand| self.broadcast(operand, lanes)).collect();
        self.define(Type { scalar, lanes }, Expression::Apply(op, operands))
    }

    pub fn binary(&mut self, binary: Binary, left: Register, right: Register) -> Register {
        let scalar = self.type_of(left).scalar;
        let lanes = self.type_of(left).lanes.max(self.type_of(right).lanes);
        let ones = u128::MAX >> (128 - scalar.bits());
        let folded = match (binary, self.as_constant(left), self.as_constant(right)) {
            (Binary::Add, Some(a), Some(b)) => self.constant(Type::scalar(scalar), a.wrapping_add(b)),
            (Binary::Mul, Some(a), Some(b)) => self.constant(Type::scalar(scalar), a.wrapping_mul(b)),
            (Binary::Add | Binary::Sub | Binary::Or, _, Some(0))
            | (Binary::Mul, _, Some(1))
            | (Binary::Mul | Binary::And, Some(0), _) => left,
            (Binary::Add | Binary::Or, Some(0), _)
            | (Binary::Mul, Some(1), _)
            | (Binary::Mul | Binary::And, _, Some(0)) => right,
            (Binary::And, _, Some(bits)) if bits == ones => left,
            (Binary::And, Some(bits), _) if bits == ones => right,
            _ => self.apply(scalar, Op::binary(binary), &[left, right]),
        };
        self.broadcast(folded, lanes)
    }

    pub fn compare(&mut self, compare: Compare, left: Register, right: Register) -> Register {
        self.apply(Scalar::BOOL, Op::compare(compare), &[left, right])
    }

    pub fn not(&mut self, condition: Register) -> Register {
        let all_ones = self.constant(Type::BOOL, 1);
        self.binary(Binary::Xor, condition, all_ones)
    }

    pub fn cast(&mut self, cast: Cast, value: Register, to: Scalar) -> Register {
        if self.type_of(value).scalar == to { value } else { self.apply(to, Op::Cast(cast), &[value]) }
    }

    pub fn select(&mut self, condition: Register, if_true: Register, if_false: Register) -> Register {
        self.apply(self.type_of(if_true).scalar, Op::Select(FastMath::NONE), &[condition, if_true, if_false])
    }

    pub fn offset(&mut self, pointer: Register, bytes: Register) -> Register {
        if self.as_constant(bytes) == Some(0) && self.type_of(bytes).lanes == 1 {
            return pointer;
        }
        self.apply(Scalar::POINTER, Op::Offset, &[pointer, bytes])
    }

    pub fn load(&mut self, ty: Type, operand: MemoryOperand) -> Register {
        self.define(ty, Expression::Load(operand))
    }

    pub fn store(&mut self, operand: MemoryOperand, value: Register) {
        self.push(Instruction::Store { destination: operand, value });
    }

    /// Creates a variable and assigns `value` to it.
    pub fn create_variable(&mut self, value: Register) -> Variable {
        let variable = self.declare_variable(self.type_of(value));
        self.assign(variable, value);
        variable
    }

    /// Creates an unassigned variable.
    pub fn declare_variable(&mut self, ty: Type) -> Variable {
        self.kernel.variables.push(ty)
    }

    pub fn assign(&mut self, variable: Variable, value: Register) {
        self.push(Instruction::Assign(variable, value));
    }

    pub fn read_variable(&mut self, variable: Variable) -> Register {
        self.define(self.kernel.variables[variable], Expression::Get(variable))
    }

    /// Creates a register to serve as the `iterator` of an [`Instruction::For`].
    pub fn create_iterator(&mut self) -> Register {
        self.kernel.registers.push(Type::INDEX)
    }

    pub fn emit_if(&mut self, condition: Register, emit_body: impl FnOnce(&mut Self)) {
        let then = self.build_block(emit_body);
        self.push(Instruction::If { condition, then, otherwise: InstructionList::new() });
    }

    pub fn emit_for(&mut self, first: Register, last: Register, emit_body: impl FnOnce(&mut Self, Register)) {
        let iterator = self.create_iterator();
        let body = self.build_block(|builder| emit_body(builder, iterator));
        self.push(Instruction::For { iterator, first, last, mode: LoopMode::Serial, body });
    }

    /// Emits a fallback to the original code, for `reason`, if `condition` is false.
    pub fn require(&mut self, condition: Register, reason: FallbackReason) {
        if self.as_constant(condition) != Some(1) {
            self.push(Instruction::If {
                condition,
                then: InstructionList::new(),
                otherwise: vec![Instruction::Fail(reason)],
            });
        }
    }
}

/// The state that [`Builder::close_block`] needs to return to the enclosing block.
#[must_use]
pub struct OpenBlock {
    outer: InstructionList,
    definition_count: usize,
}
