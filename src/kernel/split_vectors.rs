//! Splits vectors of 6, 12 or 24 lanes into equal pieces whose lane count is a power of two.
//!
//! LLVM splits a wide vector into registers only if its lane count is a power of two. It scalarizes any other
//! vector that is live across basic blocks, which would spill a register tile to the stack.

use itertools::Itertools;

use super::{Expression, Instruction, InstructionList, Kernel, MemoryOperand, Register, Type, Variable};
use crate::base::EntityRef;
use crate::base::op::{Binary, Compare, FastMath};
use crate::base::{Op, PrimaryMap};

/// Returns the type of each piece of a value of type `ty`. A vector with an odd lane count is not split.
fn get_piece_type(ty: Type) -> Type {
    if ty.lanes.is_multiple_of(2) { Type { lanes: 1 << ty.lanes.trailing_zeros(), ..ty } } else { ty }
}

/// Returns the ids of the pieces of each id in `types`, and adds them to `types`. The first piece keeps the original id.
fn create_pieces<I: EntityRef>(types: &mut PrimaryMap<I, Type>) -> PrimaryMap<I, Vec<I>> {
    let ids = types.keys();
    let pieces = |id| {
        let (ty, lane_count) = (get_piece_type(types[id]), types[id].lanes);
        types[id] = ty;
        [id].into_iter().chain((1..lane_count / ty.lanes).map(|_| types.push(ty))).collect()
    };
    ids.map(pieces).collect()
}

impl Kernel {
    /// Returns an equivalent kernel with split vectors. A value that needs no split keeps its register.
    #[must_use]
    pub fn split_vectors(mut self) -> Self {
        let (registers, variables) = (create_pieces(&mut self.registers), create_pieces(&mut self.variables));
        let mut splitter = Splitter { types: self.registers, registers, variables, block: InstructionList::new() };
        let [size_check, body] = [self.size_check, self.body].map(|block| splitter.split_block(block));
        Self { registers: splitter.types, variables: self.variables, size_check, body }
    }
}

struct Splitter {
    types: PrimaryMap<Register, Type>,
    /// The pieces of each original register.
    registers: PrimaryMap<Register, Vec<Register>>,
    /// The pieces of each original variable.
    variables: PrimaryMap<Variable, Vec<Variable>>,
    block: InstructionList,
}

impl Splitter {
    fn split_block(&mut self, block: InstructionList) -> InstructionList {
        let outer = std::mem::take(&mut self.block);
        block.into_iter().for_each(|instruction| self.split_instruction(instruction));
        std::mem::replace(&mut self.block, outer)
    }

    fn split_instruction(&mut self, mut instruction: Instruction) {
        let blocks = match &mut instruction {
            Instruction::Define(register, expression) => {
                for (piece_index, piece) in self.registers[*register].clone().into_iter().enumerate() {
                    let expression = self.split_expression(expression, self.types[piece], piece_index);
                    self.block.push(Instruction::Define(piece, expression));
                }
                return;
            }
            Instruction::Assign(variable, value) => {
                let pairs = self.variables[*variable].iter().zip(&self.registers[*value]);
                return self.block.extend(pairs.map(|(&variable, &value)| Instruction::Assign(variable, value)));
            }
            Instruction::Store { destination, value } => {
                for (piece_index, value) in self.registers[*value].clone().into_iter().enumerate() {
                    let destination = self.split_memory_operand(*destination, self.types[value], piece_index);
                    self.block.push(Instruction::Store { destination, value });
                }
                return;
            }
            Instruction::If { then, otherwise, .. } => vec![then, otherwise],
            Instruction::While { test, body, .. } => vec![test, body],
            Instruction::For { body, .. } => vec![body],
            _ => Vec::new(),
        };
        for block in blocks {
            *block = self.split_block(std::mem::take(block));
        }
        self.block.push(instruction);
    }

    fn define(&mut self, ty: Type, expression: Expression) -> Register {
        let register = self.types.push(ty);
        self.block.push(Instruction::Define(register, expression));
        register
    }

    fn define_index(&mut self, value: usize) -> Register {
        self.define(Type::INDEX, Expression::Constant(vec![value as u128]))
    }

    /// Returns the expression for piece `piece_index` of `original`. `ty` is the type of that piece.
    fn split_expression(&mut self, original: &Expression, ty: Type, piece_index: usize) -> Expression {
        let lanes = piece_index * ty.lanes..(piece_index + 1) * ty.lanes;
        match original {
            Expression::Constant(bits) => Expression::Constant(bits[lanes].into()),
            Expression::Assemble(scalars) => Expression::Assemble(scalars[lanes].into()),
            Expression::Apply(op, operands) => Expression::Apply(
                op.clone(),
                operands.iter().map(|&operand| self.registers[operand][piece_index]).collect(),
            ),
            Expression::Get(variable) => Expression::Get(self.variables[*variable][piece_index]),
            Expression::Load(source) => Expression::Load(self.split_memory_operand(*source, ty, piece_index)),
            Expression::LoadInvariant(source) => {
                Expression::LoadInvariant(self.split_memory_operand(*source, ty, piece_index))
            }
            Expression::Shuffle(first, second, indices) => self.split_shuffle([*first, *second], &indices[lanes], ty),
            Expression::Extract { vector, lane } => self.split_extract(*vector, *lane, ty),
            Expression::Any(mask) => Expression::Any(self.reduce_pieces(Binary::Or, *mask)),
            Expression::Every(mask) => Expression::Every(self.reduce_pieces(Binary::And, *mask)),
            _ => original.clone(),
        }
    }

    fn split_memory_operand(&mut self, original: MemoryOperand, ty: Type, piece_index: usize) -> MemoryOperand {
        let mask = original.mask.map(|mask| self.registers[mask][piece_index]);
        if let Some(&address) = self.registers[original.address].get(piece_index) {
            return MemoryOperand { address, mask, ..original };
        }
        let bytes = piece_index * ty.lanes * ty.scalar.bytes() as usize;
        let offset = self.define_index(bytes);
        let address = self.define(Type::POINTER, Expression::Apply(Op::Offset, vec![original.address, offset]));
        MemoryOperand { address, mask, align: original.align.min(1 << bytes.trailing_zeros()) }
    }

    /// Combines the pieces of `mask` with `binary`.
    fn reduce_pieces(&mut self, binary: Binary, mask: Register) -> Register {
        let ty = self.types[mask];
        let reduced = self.registers[mask]
            .clone()
            .into_iter()
            .reduce(|left, right| self.define(ty, Expression::Apply(Op::binary(binary), vec![left, right])));
        reduced.unwrap_or(mask)
    }

    fn split_extract(&mut self, vector: Register, lane: Register, ty: Type) -> Expression {
        let (pieces, width) = (self.registers[vector].clone(), self.types[vector].lanes);
        if pieces.len() == 1 {
            return Expression::Extract { vector, lane };
        }
        let low_bits = self.define_index(width - 1);
        let piece_lane = self.define(Type::INDEX, Expression::Apply(Op::binary(Binary::And), vec![lane, low_bits]));
        let first = Expression::Extract { vector, lane: piece_lane };
        pieces.into_iter().enumerate().skip(1).fold(first, |earlier, (piece_index, vector)| {
            let start = self.define_index(piece_index * width);
            let is_in_piece = self.define(Type::BOOL, Expression::Apply(Op::compare(Compare::Uge), vec![lane, start]));
            let choices =
                [Expression::Extract { vector, lane: piece_lane }, earlier].map(|choice| self.define(ty, choice));
            Expression::Apply(Op::Select(FastMath::NONE), vec![is_in_piece, choices[0], choices[1]])
        })
    }

    /// Returns element piece of a shuffle of `operands`. Shuffles two source pieces at a time, and blends the results.
    fn split_shuffle(&mut self, operands: [Register; 2], indices: &[u32], ty: Type) -> Expression {
        let pieces = operands.map(|operand| self.registers[operand].clone()).concat();
        let width = self.types[operands[0]].lanes as u32;
        let source = |index: u32| pieces[(index / width) as usize];
        let sources = indices.iter().map(|&index| source(index)).unique().collect_vec();
        let shuffle_pair = |pair: &[Register]| {
            let remap = |&index: &u32| index % width + if source(index) == pair[0] { 0 } else { width };
            Expression::Shuffle(pair[0], pair[pair.len() - 1], indices.iter().map(remap).collect())
        };
        sources.chunks(2).skip(1).fold(shuffle_pair(&sources[..sources.len().min(2)]), |earlier, pair| {
            let [earlier, later] = [earlier, shuffle_pair(pair)].map(|part| self.define(ty, part));
            let blend = indices
                .iter()
                .zip(0..)
                .map(|(&index, lane)| lane + if pair.contains(&source(index)) { ty.lanes as u32 } else { 0 });
            Expression::Shuffle(earlier, later, blend.collect())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Scalar;
    use crate::base::machine::memory::State;
    use crate::base::op::Cast;
    use crate::kernel::Builder;
    use crate::kernel::interpreter::{KernelOutcome, run_kernel};

    const MEMORY_BYTES: u64 = 512;

    /// Builds a kernel that applies each kind of vector expression to the memory at live-in 0.
    fn build_sample_kernel(lanes: usize, result_lanes: usize, random: &mut fastrand::Rng) -> Kernel {
        let (mut builder, ty) = (Builder::default(), Type::vector(Scalar::Int(16), lanes));
        let body = builder.build_block(|builder| {
            let start = builder.define(Type::POINTER, Expression::LiveIn(0));
            let first = builder.load(ty, MemoryOperand::unmasked(start));
            let offsets = (0..lanes).map(|_| random.u128(0..100)).collect();
            let offsets = builder.define(Type::vector(Scalar::INDEX, lanes), Expression::Constant(offsets));
            let (scattered, limit) = (builder.offset(start, offsets), builder.constant(ty, random.u128(..1 << 13)));
            let mask = builder.compare(Compare::Ult, first, limit);
            let second = builder.load(ty, MemoryOperand { address: scattered, mask: Some(mask), align: 1 });
            let variable = builder.create_variable(second);
            let (second, lane) = (builder.read_variable(variable), builder.index(random.i64(0..lanes as i64)));
            let indices = (0..result_lanes).map(|_| random.u32(..2 * lanes as u32)).collect();
            let shuffled =
                builder.define(Type { lanes: result_lanes, ..ty }, Expression::Shuffle(first, second, indices));
            let element = builder.define(Type::scalar(ty.scalar), Expression::Extract { vector: first, lane });
            let (inverse_mask, sum) = (builder.not(mask), builder.binary(Binary::Add, shuffled, element));
            let flags =
                [Expression::Any(mask), Expression::Every(inverse_mask)].map(|flag| builder.define(Type::BOOL, flag));
            let flags = flags.map(|flag| builder.cast(Cast::ZExt, flag, ty.scalar));
            let flags = builder.define(ty, Expression::Assemble(flags.into_iter().cycle().take(lanes).collect()));
            for (offset, value, mask) in [(200, sum, None), (400, flags, Some(inverse_mask))] {
                let offset = builder.index(offset);
                let address = builder.offset(start, offset);
                builder.store(MemoryOperand { address, mask, align: 1 }, value);
            }
        });
        builder.finish(InstructionList::new(), body)
    }

    fn run_with_seed(kernel: &Kernel, seed: u64) -> Vec<u8> {
        let (mut state, mut random) = (<State>::default(), fastrand::Rng::with_seed(seed));
        let start = state.memory.allocate(MEMORY_BYTES, 0);
        state.memory.write(start, &(0..MEMORY_BYTES).map(|_| random.u8(..)).collect_vec()).unwrap();
        state.live_ins = vec![start.into()];
        assert_eq!(run_kernel(kernel, &mut state, None), Ok(KernelOutcome::Ran));
        state.memory.read(start, MEMORY_BYTES).unwrap().into()
    }

    #[test]
    fn split_kernel_has_power_of_two_lane_counts_and_equal_results() {
        let lane_counts = [4, 6, 12, 16, 24, 40];
        for (seed, (lanes, result_lanes)) in (0..200).zip(itertools::iproduct!(lane_counts, lane_counts).cycle()) {
            let original = build_sample_kernel(lanes, result_lanes, &mut fastrand::Rng::with_seed(seed));
            let split = original.clone().split_vectors();
            assert!(split.registers.values().chain(split.variables.values()).all(|ty| ty.lanes.is_power_of_two()));
            assert_eq!(run_with_seed(&split, seed), run_with_seed(&original, seed), "{original}");
        }
    }
}
