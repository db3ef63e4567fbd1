//! Emits affine arithmetic that cannot overflow, in the narrowest type that holds it, and the control flow around it.

use super::auxiliary::AuxiliaryParameters;
use super::bindings::Bindings;
use super::magnitudes::{MAX_I64_MAGNITUDE, MAX_NARROW_MAGNITUDE, MAX_WIDE_MAGNITUDE, Magnitudes};
use crate::base::op::Cast;
use crate::base::refusal::Result;
use crate::base::{Refusal, Scalar, SourceLocation};
use crate::kernel::{Builder, Instruction, InstructionList, LoopMode, Register};
use crate::scop::{AffineExpr, Condition, InvariantId, Scop};

pub const WIDE: Scalar = Scalar::Int(128);

/// A [`Builder`], with the register and the magnitude of each parameter of `scop` that is computed so far.
pub struct Emitter<'a> {
    pub builder: &'a mut Builder,
    pub scop: &'a Scop,
    pub auxiliary: AuxiliaryParameters<'a>,
    pub bindings: Bindings,
    pub magnitudes: Magnitudes,
}

fn refuse_magnitude(max_magnitude: u128) -> Refusal {
    let reason = format!(
        "its bounds or subscripts have factors too large to check for overflow: a value may exceed 2^{}",
        max_magnitude.ilog2()
    );
    Refusal::unsupported(reason, &SourceLocation::default())
}

impl<'a> Emitter<'a> {
    pub fn new(builder: &'a mut Builder, scop: &'a Scop) -> Self {
        let auxiliary = AuxiliaryParameters::new(scop);
        Self { builder, scop, auxiliary, bindings: Bindings::default(), magnitudes: Magnitudes::default() }
    }

    /// Binds each of the auxiliary parameters `ids` to its entry in `values`, which lie within `magnitude` of zero.
    pub fn bind_parameters(&mut self, ids: &[InvariantId], values: &[Register], magnitude: u128) {
        for (&id, &value) in ids.iter().zip(values) {
            self.bindings.invariants.insert(id, value);
            self.magnitudes.insert(id, magnitude);
        }
    }

    /// Emits `condition` as an `i1`.
    pub fn emit_condition(&mut self, condition: &Condition) -> Result<Register> {
        let scalar = match self.magnitudes.bound_condition(condition) {
            ..MAX_I64_MAGNITUDE => Scalar::INDEX,
            MAX_I64_MAGNITUDE..MAX_WIDE_MAGNITUDE => WIDE,
            _ => return Err(refuse_magnitude(MAX_WIDE_MAGNITUDE)),
        };
        Ok(self.bindings.emit_condition_as(self.builder, scalar, condition))
    }

    /// Emits `expr` as an `i64` within [`MAX_NARROW_MAGNITUDE`].
    pub fn emit_narrow(&mut self, expr: &AffineExpr) -> Result<Register> {
        if self.magnitudes.bound_expr(expr) > MAX_NARROW_MAGNITUDE {
            return Err(refuse_magnitude(MAX_NARROW_MAGNITUDE));
        }
        Ok(self.bindings.emit_expr(self.builder, expr))
    }

    /// Emits `expr` as an `i128` within [`MAX_WIDE_MAGNITUDE`].
    pub fn emit_wide(&mut self, expr: &AffineExpr) -> Result<Register> {
        match self.magnitudes.bound_expr(expr) {
            ..MAX_NARROW_MAGNITUDE => self.emit_narrow(expr).map(|value| self.builder.cast(Cast::SExt, value, WIDE)),
            MAX_NARROW_MAGNITUDE..MAX_WIDE_MAGNITUDE => Ok(self.bindings.emit_expr_as(self.builder, WIDE, expr)),
            _ => Err(refuse_magnitude(MAX_WIDE_MAGNITUDE)),
        }
    }

    /// Returns the instructions that `emit_body` emits, as a block of their own.
    pub fn build_block(&mut self, emit_body: impl FnOnce(&mut Self) -> Result<()>) -> Result<InstructionList> {
        let open = self.builder.open_block();
        let result = emit_body(self);
        let block = self.builder.close_block(open);
        result.map(|()| block)
    }

    pub fn emit_if(&mut self, condition: Register, emit_body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let then = self.build_block(emit_body)?;
        self.builder.push(Instruction::If { condition, then, otherwise: InstructionList::new() });
        Ok(())
    }

    /// Emits one loop for each pair of inclusive `bounds`, outermost first. `emit_body` receives their iterators.
    pub fn emit_loop_nest(
        &mut self,
        bounds: &[(Register, Register)],
        emit_body: impl FnOnce(&mut Self, &[Register]) -> Result<()>,
    ) -> Result<()> {
        let iterators: Vec<_> = bounds.iter().map(|_| self.builder.create_iterator()).collect();
        let innermost = self.build_block(|emitter| emit_body(emitter, &iterators))?;
        let nest = iterators.iter().zip(bounds).rev().fold(innermost, |body, (&iterator, &(first, last))| {
            vec![Instruction::For { iterator, first, last, mode: LoopMode::Serial, body }]
        });
        nest.into_iter().for_each(|instruction| self.builder.push(instruction));
        Ok(())
    }
}
