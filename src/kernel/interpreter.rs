//! Runs a kernel, and checks its types, the scope of its registers and its use of memory.

use std::rc::Rc;

use super::{Expression, FallbackReason, Instruction, Kernel, LoopMode, MemoryOperand, Register, Type, Variable};
use crate::base::machine::ExecutionResult;
use crate::base::machine::arithmetic::{apply, truncate};
use crate::base::machine::memory::{AddressSpace, State};
use crate::base::{Op, PrimaryMap, Scalar};

const THREAD_COUNT: i64 = 3;
const MAX_INSTRUCTIONS: u64 = 500_000_000;
const MAX_SCRATCH_BYTES: u128 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelOutcome {
    Ran,
    FellBack(FallbackReason),
}

enum Interruption {
    Fail(FallbackReason),
    Fault(String),
}

impl From<String> for Interruption {
    fn from(fault: String) -> Self {
        Self::Fault(fault)
    }
}

type Lanes = Rc<[u128]>;

struct Interpreter<'a> {
    kernel: &'a Kernel,
    state: &'a mut State,
    registers: PrimaryMap<Register, Option<Lanes>>,
    variables: PrimaryMap<Variable, Option<Lanes>>,
    scratch_filler: Option<u8>,
    thread: i64,
    instruction_count: u64,
}

/// Scratch memory is initialized with `scratch_filler`. If that is `None`, every allocation fails.
pub fn run_kernel(kernel: &Kernel, state: &mut State, scratch_filler: Option<u8>) -> ExecutionResult<KernelOutcome> {
    let (writes, errno) = (state.memory.write_count, state.effects.errno);
    let registers = kernel.registers.values().map(|_| None).collect();
    let variables = kernel.variables.values().map(|_| None).collect();
    let mut interpreter =
        Interpreter { kernel, state, registers, variables, scratch_filler, thread: 0, instruction_count: 0 };
    match interpreter.run_block(&kernel.size_check).and_then(|()| interpreter.run_block(&kernel.body)) {
        Err(Interruption::Fault(fault)) => Err(fault),
        _ if state.memory.has_live_scratch() => Err("leaks scratch memory".to_owned()),
        Ok(()) => Ok(KernelOutcome::Ran),
        Err(Interruption::Fail(reason)) if (state.memory.write_count, state.effects.errno) == (writes, errno) => {
            Ok(KernelOutcome::FellBack(reason))
        }
        Err(Interruption::Fail(reason)) => Err(format!("fails with '{reason}' after a write")),
    }
}

fn check_type(actual: Type, expected: Type) -> ExecutionResult<()> {
    if actual == expected { Ok(()) } else { Err(format!("has {actual} in place of {expected}")) }
}

impl Interpreter<'_> {
    fn run_block(&mut self, block: &[Instruction]) -> Result<(), Interruption> {
        self.run_instructions(block)?;
        self.end_scope(block);
        Ok(())
    }

    /// Runs `block` and leaves its registers in scope.
    fn run_instructions(&mut self, block: &[Instruction]) -> Result<(), Interruption> {
        self.instruction_count += block.len() as u64 + 1;
        if self.instruction_count > MAX_INSTRUCTIONS {
            return Err("does not end".to_owned().into());
        }
        block.iter().try_for_each(|instruction| self.run_instruction(instruction))
    }

    fn end_scope(&mut self, block: &[Instruction]) {
        for instruction in block {
            if let Instruction::Define(register, _) = instruction {
                self.registers[*register] = None;
            }
        }
    }

    fn read_typed(&self, register: Register, ty: Type) -> ExecutionResult<Lanes> {
        check_type(self.kernel.registers[register], ty).map_err(|error| format!("{register} {error}"))?;
        self.registers[register].clone().ok_or_else(|| format!("{register} is not visible"))
    }

    fn read_register(&self, register: Register) -> ExecutionResult<Lanes> {
        self.read_typed(register, self.kernel.registers[register])
    }

    fn read_scalar(&self, register: Register, scalar: Scalar) -> ExecutionResult<u128> {
        Ok(self.read_typed(register, Type::scalar(scalar))?[0])
    }

    fn read_pointer(&self, register: Register) -> ExecutionResult<u64> {
        Ok(self.read_scalar(register, Scalar::POINTER)? as u64)
    }

    fn run_instruction(&mut self, instruction: &Instruction) -> Result<(), Interruption> {
        match instruction {
            Instruction::Define(register, expression) => {
                let ty = self.kernel.registers[*register];
                let lanes = self.evaluate(ty, expression).map_err(|error| format!("defining {register}: {error}"))?;
                check_type(Type { lanes: lanes.len(), ..ty }, ty).map_err(|error| format!("{register} {error}"))?;
                self.registers[*register] = Some(lanes);
            }
            Instruction::Assign(variable, value) => {
                self.variables[*variable] = Some(self.read_typed(*value, self.kernel.variables[*variable])?);
            }
            Instruction::Store { destination, value } => {
                self.store(destination, *value)
                    .map_err(|error| format!("storing {value} to {destination}: {error}"))?;
            }
            Instruction::If { condition, then, otherwise } => {
                self.run_block(if self.read_scalar(*condition, Scalar::BOOL)? == 1 { then } else { otherwise })?;
            }
            Instruction::For { iterator, first, last, mode, body } => {
                let iterations =
                    self.read_scalar(*first, Scalar::INDEX)? as i64..=self.read_scalar(*last, Scalar::INDEX)? as i64;
                match mode {
                    LoopMode::Parallel(_) => iterations
                        .rev()
                        .try_for_each(|iteration| self.run_parallel_iteration(*iterator, iteration, body))?,
                    _ => iterations
                        .into_iter()
                        .try_for_each(|iteration| self.run_iteration(*iterator, iteration, body))?,
                }
            }
            Instruction::While { test, condition, body } => {
                while self.run_instructions(test).and_then(|()| Ok(self.read_scalar(*condition, Scalar::BOOL)?))? == 1 {
                    self.run_block(body)?;
                }
                self.end_scope(test);
            }
            Instruction::Copy { to, from, bytes } => {
                let (to, from, size) =
                    (self.read_pointer(*to)?, self.read_pointer(*from)?, self.read_scalar(*bytes, Scalar::INDEX)?);
                if size > 0 {
                    let bytes = self.state.memory.read(from, size as u64)?.to_vec();
                    self.state.memory.write(to, &bytes)?;
                }
            }
            Instruction::Fill { to, byte, bytes } => {
                let (to, byte) = (self.read_pointer(*to)?, self.read_scalar(*byte, Scalar::Int(8))? as u8);
                let size = self.read_scalar(*bytes, Scalar::INDEX)? as u64;
                (0..size).try_for_each(|offset| self.state.memory.write(to + offset, &[byte]))?;
            }
            Instruction::Free(pointer) => match self.read_pointer(*pointer)? {
                0 => {}
                address => self.state.memory.free(address)?,
            },
            Instruction::Fail(reason) => return Err(Interruption::Fail(*reason)),
            Instruction::Location(_) => {}
        }
        Ok(())
    }

    fn run_iteration(&mut self, iterator: Register, iteration: i64, body: &[Instruction]) -> Result<(), Interruption> {
        self.registers[iterator] = Some([truncate(Scalar::INDEX, iteration as u128)].into());
        self.run_block(body)?;
        self.registers[iterator] = None;
        Ok(())
    }

    /// Runs an iteration of a parallel loop, in which no outer variable is visible.
    fn run_parallel_iteration(
        &mut self,
        iterator: Register,
        iteration: i64,
        body: &[Instruction],
    ) -> Result<(), Interruption> {
        let unassigned = self.variables.values().map(|_| None).collect();
        let variables = std::mem::replace(&mut self.variables, unassigned);
        let thread = std::mem::replace(&mut self.thread, iteration.rem_euclid(THREAD_COUNT));
        self.run_iteration(iterator, iteration, body)?;
        (self.variables, self.thread) = (variables, thread);
        Ok(())
    }

    /// Returns each lane's address, or `None` for an inactive lane.
    fn compute_addresses(&self, operand: &MemoryOperand, ty: Type) -> ExecutionResult<Vec<Option<u64>>> {
        let is_contiguous = self.kernel.registers[operand.address].lanes == 1;
        let pointers =
            self.read_typed(operand.address, Type::vector(Scalar::POINTER, if is_contiguous { 1 } else { ty.lanes }))?;
        let mask = operand.mask.map(|mask| self.read_typed(mask, Type::vector(Scalar::BOOL, ty.lanes))).transpose()?;
        let address = |lane: usize| {
            let (pointer, element_offset) = if is_contiguous { (pointers[0], lane) } else { (pointers[lane], 0) };
            match mask.as_ref().is_none_or(|mask| mask[lane] == 1) {
                true if pointer % u128::from(operand.align) != 0 => Err(format!("{pointer:#x} is not aligned")),
                is_active => Ok(is_active
                    .then_some((pointer as u64).wrapping_add(element_offset as u64 * ty.scalar.bytes() as u64))),
            }
        };
        (0..ty.lanes).map(address).collect()
    }

    fn store(&mut self, operand: &MemoryOperand, value: Register) -> ExecutionResult<()> {
        let (ty, lanes) = (self.kernel.registers[value], self.read_register(value)?);
        let mut stores = self.compute_addresses(operand, ty)?.into_iter().zip(lanes.iter());
        stores.try_for_each(|(address, &bits)| {
            address.map_or(Ok(()), |address| self.state.memory.store(address, ty.scalar, bits))
        })
    }

    fn apply(&mut self, ty: Type, op: &Op, operands: &[Register]) -> ExecutionResult<Lanes> {
        let mut operand_values = Vec::with_capacity(operands.len());
        for &operand in operands {
            let scalar = self.kernel.registers[operand].scalar;
            operand_values.push((scalar, self.read_typed(operand, Type { scalar, ..ty })?));
        }
        let mut arguments = Vec::with_capacity(operands.len());
        let lane = |lane: usize| {
            arguments.clear();
            arguments.extend(operand_values.iter().map(|(scalar, lanes)| (*scalar, lanes[lane])));
            apply(op, ty.scalar, &arguments, &mut self.state.effects)
        };
        (0..ty.lanes).map(lane).collect()
    }

    fn evaluate(&mut self, ty: Type, expression: &Expression) -> ExecutionResult<Lanes> {
        let make_scalar = |scalar, bits: u128| check_type(Type::scalar(scalar), ty).map(|()| Lanes::from([bits]));
        let get_vector =
            |register: Register, scalar| self.read_typed(register, Type { scalar, ..self.kernel.registers[register] });
        let get_lane = |lanes: &[u128], index: u128| {
            lanes.get(index as usize).copied().ok_or_else(|| format!("has no lane {index}"))
        };
        match expression {
            Expression::Constant(lanes) => Ok(lanes.as_slice().into()),
            Expression::LiveIn(index) => make_scalar(ty.scalar, self.state.live_ins[*index]),
            Expression::LiveOut(index) => make_scalar(Scalar::POINTER, self.state.live_outs[*index]),
            Expression::Apply(op, operands) => self.apply(ty, op, operands),
            Expression::Get(variable) => {
                check_type(self.kernel.variables[*variable], ty)?;
                self.variables[*variable].clone().ok_or_else(|| format!("{variable} holds no value"))
            }
            Expression::Load(operand) | Expression::LoadInvariant(operand) => {
                (self.compute_addresses(operand, ty)?.into_iter())
                    .map(|address| address.map_or(Ok(0), |address| self.state.memory.load(address, ty.scalar)))
                    .collect()
            }
            Expression::Splat(value) => Ok(vec![self.read_scalar(*value, ty.scalar)?; ty.lanes].into()),
            Expression::Shuffle(left, right, indices) => {
                let concatenated =
                    [get_vector(*left, ty.scalar)?, self.read_typed(*right, self.kernel.registers[*left])?].concat();
                indices.iter().map(|&index| get_lane(&concatenated, index.into())).collect()
            }
            Expression::Extract { vector: source, lane: index } => make_scalar(
                ty.scalar,
                get_lane(&get_vector(*source, ty.scalar)?, self.read_scalar(*index, Scalar::INDEX)?)?,
            ),
            Expression::Assemble(scalars) => {
                scalars.iter().map(|&scalar| self.read_scalar(scalar, ty.scalar)).collect()
            }
            Expression::Any(mask) => make_scalar(Scalar::BOOL, get_vector(*mask, Scalar::BOOL)?.contains(&1).into()),
            Expression::Every(mask) => {
                make_scalar(Scalar::BOOL, (!get_vector(*mask, Scalar::BOOL)?.contains(&0)).into())
            }
            Expression::Allocate(_) if self.state.memory.has_live_scratch() => {
                Err("allocates scratch memory while it holds some".to_owned())
            }
            Expression::Allocate(bytes) => {
                let size = self.read_scalar(*bytes, Scalar::INDEX)?;
                let filler = self.scratch_filler.filter(|_| size <= MAX_SCRATCH_BYTES);
                make_scalar(
                    Scalar::POINTER,
                    filler.map_or(0, |filler| self.state.memory.allocate_scratch(size as u64, filler)).into(),
                )
            }
            Expression::ThreadCount => make_scalar(Scalar::INDEX, THREAD_COUNT as u128),
            Expression::ThreadNumber => make_scalar(Scalar::INDEX, self.thread as u128),
            // Models the steady state, in which the accumulated benefit has reached its goal.
            Expression::AccumulateBenefit { amount, goal } => self
                .read_scalar(*amount, Scalar::INDEX)
                .and(self.read_scalar(*goal, Scalar::INDEX))
                .and(make_scalar(Scalar::BOOL, 1)),
        }
    }
}
