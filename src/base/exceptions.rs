//! Which operations can raise floating-point exception flags, and which operands make them raise none.
//!
//! The new code evaluates operations in inactive lanes, and in the arms of data-dependent branches that the original
//! does not take. There [`Op::OpaqueSelect`] replaces their operands with inert ones.

use super::op::{Binary, Cast, Compare, FastMath};
use super::{Op, Scalar};

/// Intrinsics that return a NaN, and raise nothing, if any operand is a quiet NaN.
const NAN_PROPAGATING: &str = "fmuladd fma sqrt floor ceil trunc rint nearbyint roundeven exp exp2 exp10 log log2 \
    log10 sin cos tan asin acos atan atan2 sinh cosh tanh";
/// Intrinsics whose x86 instructions signal on a quiet NaN.
const NAN_SIGNALING: &str = "minnum maxnum minimum maximum minimumnum maximumnum round";

/// The operands with which an operation raises no exception flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InertOperands {
    /// At least one operand is a quiet NaN. The result is then one too, which makes its users inert at no cost.
    OneNan,
    AllNan,
    AllZero,
}

impl InertOperands {
    /// Returns the bits of an inert operand of type `ty`. All bits set is a quiet NaN, which a bitwise OR produces.
    pub fn get_bits(self, ty: Scalar) -> u128 {
        if self == Self::AllZero { 0 } else { ty.wrap(-1) }
    }
}

impl Op {
    /// Returns `None` if the operation raises no flag, or if its fast-math flags waive them. `operand` is the type of
    /// its first operand. For [`Op::Call`], see its `safe_operand`.
    pub fn get_inert_operands(&self, result: Scalar, operand: Scalar) -> Option<InertOperands> {
        let is_listed = |names: &str, name: &str| names.split(' ').any(|listed| listed == name);
        let significand_bits = if result == Scalar::Float { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        match self {
            Self::Cast(Cast::SiToFp | Cast::UiToFp) if operand.bits() > significand_bits => {
                Some(InertOperands::AllZero)
            }
            _ if !operand.is_float() => None,
            Self::Binary(_, flags) | Self::Compare(_, flags) | Self::Intrinsic(_, flags)
                if flags.allows(FastMath::NO_NANS) || flags.allows(FastMath::REASSOCIATE) =>
            {
                None
            }
            Self::Binary(Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv | Binary::FRem, _)
            | Self::Cast(Cast::FpExt | Cast::FpTrunc) => Some(InertOperands::OneNan),
            Self::Compare(Compare::FOeq | Compare::FUne | Compare::FOrd | Compare::FUno, _) => {
                Some(InertOperands::AllNan)
            }
            Self::Compare(..) | Self::Cast(Cast::FpToSi | Cast::FpToUi) => Some(InertOperands::AllZero),
            Self::Intrinsic(name, _) if is_listed(NAN_PROPAGATING, name) => Some(InertOperands::OneNan),
            Self::Intrinsic(name, _) if is_listed(NAN_SIGNALING, name) => Some(InertOperands::AllZero),
            Self::Intrinsic(name, _) if name == "pow" => Some(InertOperands::AllNan),
            _ => None,
        }
    }
}
