//! Emits affine expressions and structured control flow, and tracks the register that holds each iterator.

use super::iterators::{FIRST_LOOP_DIM, LANE_DIM, UNROLL_DIM};
use crate::base::refusal::Result;
use crate::base::{Scalar, limits};
use crate::kernel::{Builder, Expression, Instruction, InstructionList, LoopMode, Register, Type};
use crate::runtime_checks::Bindings;
use crate::scop::{AffineExpr, ArrayId, Condition, InvariantId, Scop};

/// The first and the last iteration of a loop, as `i64`s.
#[derive(Clone, Copy)]
pub struct IterationRange {
    pub first: Register,
    pub last: Register,
}

pub struct Emitter<'b> {
    pub builder: &'b mut Builder,
    bindings: Bindings,
}

impl<'b> Emitter<'b> {
    /// Starts outside all loops, with the invariants of `bindings`. The unroll index and the lane are bound to zero.
    pub fn new(builder: &'b mut Builder, mut bindings: Bindings) -> Self {
        bindings.iterators = vec![builder.index(0); FIRST_LOOP_DIM];
        Self { builder, bindings }
    }

    /// Returns the number of bound dimensions, which is also the dimension of a loop that is emitted next.
    pub fn depth(&self) -> usize {
        self.bindings.iterators.len()
    }

    pub fn get_invariant(&self, invariant: InvariantId) -> Register {
        self.bindings.invariants[&invariant]
    }

    pub fn get_innermost_iterator(&self) -> Register {
        self.bindings.iterators[self.depth() - 1]
    }

    /// Returns the builder and the bindings, for the functions of [`crate::runtime_checks`] that take both.
    pub fn split_borrow(&mut self) -> (&mut Builder, &Bindings) {
        (self.builder, &self.bindings)
    }

    pub fn emit_affine(&mut self, expr: &AffineExpr) -> Register {
        self.bindings.emit_expr(self.builder, expr)
    }

    pub fn emit_subscripts(&mut self, subscripts: &[AffineExpr]) -> Vec<Register> {
        subscripts.iter().map(|subscript| self.emit_affine(subscript)).collect()
    }

    pub fn emit_range(&mut self, first: &AffineExpr, last: &AffineExpr) -> IterationRange {
        IterationRange { first: self.emit_affine(first), last: self.emit_affine(last) }
    }

    /// Emits the range `0..count`.
    pub fn emit_constant_range(&mut self, count: i64) -> IterationRange {
        IterationRange { first: self.builder.index(0), last: self.builder.index(count - 1) }
    }

    pub fn emit_condition(&mut self, condition: &Condition) -> Register {
        self.bindings.emit_condition(self.builder, condition)
    }

    /// Emits the address of `array[subscripts]`, which must not be a local buffer.
    pub fn emit_array_address(
        &mut self,
        scop: &Scop,
        array: ArrayId,
        subscripts: &[Register],
        mask: Option<Register>,
    ) -> Register {
        self.bindings.emit_masked_address(self.builder, scop, array, subscripts, mask)
    }

    /// Emits the vector `<0, 1, ..., lane_count - 1>`.
    pub fn emit_lane_indices(&mut self, scalar: Scalar, lane_count: i64) -> Register {
        let ty = Type::vector(scalar, lane_count as usize);
        self.builder.define(ty, Expression::Constant((0..lane_count as u128).collect()))
    }

    /// Calls `emit` with the unroll index bound to `unroll_index`.
    pub fn with_unroll_index<T>(&mut self, unroll_index: Register, emit: impl FnOnce(&mut Self) -> T) -> T {
        self.with_rebound_dim(UNROLL_DIM, unroll_index, emit)
    }

    /// Calls `emit` with the lane bound to `lane`.
    pub fn with_lane<T>(&mut self, lane: Register, emit: impl FnOnce(&mut Self) -> T) -> T {
        self.with_rebound_dim(LANE_DIM, lane, emit)
    }

    /// Calls `emit` with the lane bound to the vector of all lane indices.
    pub fn with_all_lanes<T>(&mut self, lane_count: i64, emit: impl FnOnce(&mut Self) -> T) -> T {
        let lanes = self.emit_lane_indices(Scalar::INDEX, lane_count);
        self.with_lane(lanes, emit)
    }

    /// Calls `emit` with one more loop dimension, which is bound to `iteration`.
    pub fn with_iteration<T>(&mut self, iteration: Register, emit: impl FnOnce(&mut Self) -> T) -> T {
        self.bindings.iterators.push(iteration);
        let result = emit(self);
        self.bindings.iterators.pop();
        result
    }

    fn with_rebound_dim<T>(&mut self, dim: usize, value: Register, emit: impl FnOnce(&mut Self) -> T) -> T {
        let previous = std::mem::replace(&mut self.bindings.iterators[dim], value);
        let result = emit(self);
        self.bindings.iterators[dim] = previous;
        result
    }

    /// Returns the instructions that `emit` adds, as a nested block. Fails if the kernel is already too large.
    pub fn build_block(&mut self, emit: impl FnOnce(&mut Self) -> Result<()>) -> Result<InstructionList> {
        limits::KERNEL_VALUES.check(self.builder.register_count())?;
        let block = self.builder.open_block();
        emit(self)?;
        Ok(self.builder.close_block(block))
    }

    /// Returns a new iterator, and the block that `emit` builds with one more loop dimension bound to it.
    pub fn build_loop_body(
        &mut self,
        emit: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<(Register, InstructionList)> {
        let iterator = self.builder.create_iterator();
        Ok((iterator, self.with_iteration(iterator, |emitter| emitter.build_block(emit))?))
    }

    /// Emits a loop that adds a dimension to the iteration space.
    pub fn emit_loop(
        &mut self,
        IterationRange { first, last }: IterationRange,
        mode: LoopMode,
        emit_body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (iterator, body) = self.build_loop_body(emit_body)?;
        self.builder.push(Instruction::For { iterator, first, last, mode, body });
        Ok(())
    }

    /// Emits a serial loop that adds no dimension to the iteration space. `emit_body` receives its iterator.
    pub fn emit_auxiliary_loop(
        &mut self,
        IterationRange { first, last }: IterationRange,
        emit_body: impl FnOnce(&mut Self, Register) -> Result<()>,
    ) -> Result<()> {
        let iterator = self.builder.create_iterator();
        let body = self.build_block(|emitter| emit_body(emitter, iterator))?;
        self.builder.push(Instruction::For { iterator, first, last, mode: LoopMode::Serial, body });
        Ok(())
    }

    /// Emits code that runs only if `condition` holds. A constant condition needs no branch.
    pub fn emit_guarded(&mut self, condition: &Condition, emit: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match condition.as_constant() {
            Some(true) => emit(self),
            Some(false) => Ok(()),
            None => {
                let condition = self.emit_condition(condition);
                self.emit_if(condition, emit)
            }
        }
    }

    pub fn emit_if(&mut self, condition: Register, emit_then: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let then = self.build_block(emit_then)?;
        self.builder.push(Instruction::If { condition, then, otherwise: InstructionList::new() });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oversized_kernel_is_refused_with_the_limit() {
        let mut builder = Builder::default();
        let mut emitter = Emitter::new(&mut builder, Bindings::default());
        for constant in 0..limits::KERNEL_VALUES.max as i64 {
            emitter.builder.index(constant);
        }
        assert_eq!(emitter.build_block(|_| Ok(())), Ok(Vec::new()));
        emitter.builder.index(-1);
        let refusal = emitter.build_block(|_| Ok(())).unwrap_err();
        assert_eq!(refusal.to_string(), "it has 30001 values in its optimized code, and the limit is 30000");
    }
}
