//! Scalar types and their operations, with LLVM's semantics. Scops and kernels share them.

use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    /// An integer of this many bits, at most 128.
    Int(u8),
    Float,
    Double,
    /// A pointer of this many bits. Widths other than 64 occur in scops, but never in kernels.
    Pointer(u8),
}

impl Scalar {
    pub const BOOL: Self = Self::Int(1);
    pub const INDEX: Self = Self::Int(64);
    pub const POINTER: Self = Self::Pointer(64);

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Pointer(bits) => bits.into(),
            Self::Float => 32,
            Self::Double => 64,
        }
    }

    pub fn bytes(self) -> i64 {
        self.bits().div_ceil(8).into()
    }

    /// Returns `bits` sign-extended from the width of this type.
    pub fn sign_extend(self, bits: u128) -> i128 {
        let unused_bits = 128 - self.bits();
        (bits << unused_bits).cast_signed() >> unused_bits
    }

    /// Returns `value` truncated to the width of this type.
    pub fn wrap(self, value: i128) -> u128 {
        value.cast_unsigned() & (u128::MAX >> (128 - self.bits()))
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    /// Returns the integer type of the same width.
    pub fn as_integer(self) -> Self {
        Self::Int(self.bits() as u8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }
}

/// Integer operations wrap. No-wrap flags are dropped, because inactive lanes compute on arbitrary values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    SDiv,
    UDiv,
    SRem,
    URem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
}

impl Binary {
    /// Returns true for integer division and remainder, which trap for some divisors.
    pub fn can_trap(self) -> bool {
        matches!(self, Self::SDiv | Self::UDiv | Self::SRem | Self::URem)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
#[allow(clippy::enum_variant_names, reason = "the names are LLVM's")]
pub enum Cast {
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToSi,
    FpToUi,
    SiToFp,
    UiToFp,
    PtrToInt,
    IntToPtr,
    BitCast,
}

/// A comparison predicate. The `F` variants compare floating-point values, the others integers or pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Compare {
    Eq,
    Ne,
    Slt,
    Sle,
    Sgt,
    Sge,
    Ult,
    Ule,
    Ugt,
    Uge,
    FOeq,
    FOne,
    FOlt,
    FOle,
    FOgt,
    FOge,
    FOrd,
    FUeq,
    FUne,
    FUlt,
    FUle,
    FUgt,
    FUge,
    FUno,
}

/// LLVM's fast-math flags, with the encoding of its C API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FastMath(pub u8);

impl FastMath {
    pub const NONE: Self = Self(0);
    pub const REASSOCIATE: Self = Self(1);
    pub const NO_NANS: Self = Self(2);
    pub const NO_SIGNED_ZEROS: Self = Self(8);
    pub const CONTRACT: Self = Self(32);

    #[must_use]
    pub fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }

    pub fn allows(self, flags: Self) -> bool {
        self.0 & flags.0 == flags.0
    }
}

/// An operation that has no memory effect except on `errno`. Its result type is stored separately.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    Binary(Binary, FastMath),
    Cast(Cast),
    Compare(Compare, FastMath),
    FNeg(FastMath),
    /// Operands: condition, if true, if false.
    Select(FastMath),
    /// A select whose last operand is a constant, and which LLVM cannot fold away. See [`super::exceptions`].
    OpaqueSelect,
    Freeze,
    /// Operands: a pointer and an `i64` count of bytes.
    Offset,
    /// A lane-wise intrinsic that cannot trap, named without `llvm.` and type suffixes: `fmuladd`, `sqrt`, `abs`. Its
    /// operands have the result type. Poison flag operands, such as that of `abs`, are omitted and emitted as false.
    Intrinsic(String, FastMath),
    /// A call to a function that reads no memory and writes at most `errno`. It executes once per lane, either with
    /// arguments that the original passes or with `safe_operand` for every argument.
    Call {
        callee: String,
        sets_errno: bool,
        safe_operand: Option<u64>,
        flags: FastMath,
    },
}

impl Op {
    pub fn binary(binary: Binary) -> Self {
        Self::Binary(binary, FastMath::NONE)
    }

    /// Returns true for `llvm.sqrt` and the C library's `sqrt` and `sqrtf`, which differ only in setting `errno`.
    pub fn is_square_root(&self) -> bool {
        matches!(self, Self::Intrinsic(name, _) | Self::Call { callee: name, .. } if name == "sqrt" || name == "sqrtf")
    }

    /// Returns true for `minnum` and `maxnum` without fast-math flags, which may return either of -0 and +0.
    /// In a scop they return their first operand then.
    pub fn depends_on_zero_order(&self) -> bool {
        let relaxations = [FastMath::NO_SIGNED_ZEROS, FastMath::NO_NANS, FastMath::REASSOCIATE];
        matches!(self, Self::Intrinsic(name, flags)
            if (name == "minnum" || name == "maxnum") && !relaxations.into_iter().any(|flag| flags.allows(flag)))
    }

    /// Returns true for an integer division or remainder.
    pub fn can_trap(&self) -> bool {
        matches!(self, Self::Binary(binary, _) if binary.can_trap())
    }

    pub fn sets_errno(&self) -> bool {
        matches!(self, Self::Call { sets_errno: true, .. })
    }

    /// Returns true if the operation neither traps nor calls a function, so that it may execute speculatively.
    pub fn is_speculatable(&self) -> bool {
        !self.can_trap() && !matches!(self, Self::Call { .. })
    }

    pub fn compare(compare: Compare) -> Self {
        Self::Compare(compare, FastMath::NONE)
    }
}
