//! The control and status bits of the floating-point unit.
//!
//! The new code reorders operations and moves negations, so it needs rounding to nearest and no trap. These accesses
//! are in the entry function, where the call to a version keeps LLVM from moving its arithmetic across them.

use crate::base::Scalar;
use crate::base::op::{Binary, Cast, Compare};
use crate::emit::builder::{I32, IrBuilder, Value, get_call_result};
use crate::kernel::Type;

/// In x86's MXCSR: the exception masks and the rounding mode, their default, and the inexact flag.
const MXCSR_CONTROL: u32 = 0x7f80;
const MXCSR_DEFAULT: u32 = 0x1f80;
const MXCSR_INEXACT: u32 = 0x20;
/// In AArch64's FPCR: the trap enables and the rounding mode, all zero by default.
const FPCR_CONTROL: i64 = 0xc0_9f00;

/// The registers with the rounding mode, the treatment of subnormals and the exception flags, as they were read.
#[derive(Clone, Copy)]
pub enum FloatEnvironment {
    X86 { mxcsr: Value },
    AArch64 { fpcr: Value, fpsr: Value },
}

impl FloatEnvironment {
    pub fn emit_read(ir: &IrBuilder) -> Self {
        match read_float_registers(ir)[..] {
            [fpcr, fpsr] => Self::AArch64 { fpcr, fpsr },
            ref registers => Self::X86 { mxcsr: registers[0] },
        }
    }

    /// Emits an `i1` that is true if a trap is enabled or the rounding mode is not the default.
    pub fn emit_is_unusual(self, ir: &IrBuilder) -> Value {
        match self {
            Self::X86 { mxcsr } => ir.compare(
                Compare::Ne,
                ir.binary(Binary::And, mxcsr, ir.const_i32(MXCSR_CONTROL)),
                ir.const_i32(MXCSR_DEFAULT),
            ),
            Self::AArch64 { fpcr, .. } => ir.is_not_zero(ir.binary(Binary::And, fpcr, ir.const_i64(FPCR_CONTROL))),
        }
    }

    /// Clears the exception flags that were raised since the read.
    pub fn emit_restore(self, ir: &IrBuilder) {
        match self {
            Self::X86 { mxcsr } => write_float_registers(ir, &[mxcsr]),
            Self::AArch64 { fpcr, fpsr } => write_float_registers(ir, &[fpcr, fpsr]),
        }
    }

    /// Calls `fail_if` with an `i1` that is true if `llvm.fmuladd` fuses here. A link-time inliner may move a function
    /// that is compiled without FMA into one that has it, and only the original's loops move along.
    pub fn emit_fusion_probe(self, ir: &IrBuilder, fail_if: impl FnOnce(Value)) {
        let Self::X86 { mxcsr } = self else { return };
        // The square of 1 + 2^-12 is 1 + 2^-11 + 2^-24, which rounds to 1 + 2^-11. The top bits of MXCSR are zero, and
        // keep LLVM from folding or hoisting the probe.
        let (factor, rounded_square) = (1.0 + 2f32.powi(-12), 1.0 + 2f32.powi(-11));
        let factor =
            ir.binary(Binary::Or, ir.binary(Binary::LShr, mxcsr, ir.const_i32(18)), ir.const_i32(factor.to_bits()));
        let factor = ir.cast(Cast::BitCast, factor, Type::scalar(Scalar::Float));
        let addend = ir.const_lanes(Scalar::Float, &[(-rounded_square).to_bits().into()]);
        let error = get_call_result(ir.call_intrinsic("fmuladd", &[factor.get_type()], &[factor, factor, addend]));
        fail_if(ir.is_not_zero(ir.cast(Cast::BitCast, error, I32)));
        ir.emit_if(ir.is_zero(ir.binary(Binary::And, mxcsr, ir.const_i32(MXCSR_INEXACT))), || self.emit_restore(ir));
    }
}

/// Returns `[mxcsr]` on x86-64 and `[fpcr, fpsr]` on AArch64.
pub fn read_float_registers(ir: &IrBuilder) -> Vec<Value> {
    if ir.is_aarch64() {
        return ["aarch64.get.fpcr", "aarch64.get.fpsr"]
            .map(|name| get_call_result(ir.call_intrinsic(name, &[], &[])))
            .into();
    }
    let slot = ir.alloca(ir.get_type(I32));
    ir.call_intrinsic("x86.sse.stmxcsr", &[], &[slot]);
    vec![ir.load(ir.get_type(I32), slot)]
}

pub fn write_float_registers(ir: &IrBuilder, registers: &[Value]) {
    if let [control, status] = *registers {
        ir.call_intrinsic("aarch64.set.fpcr", &[], &[control]);
        ir.call_intrinsic("aarch64.set.fpsr", &[], &[status]);
    } else {
        let slot = ir.alloca(ir.get_type(I32));
        ir.store(slot, registers[0]);
        ir.call_intrinsic("x86.sse.ldmxcsr", &[], &[slot]);
    }
}
