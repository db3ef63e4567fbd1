//! Formats the types, constants, operations and source locations that scops and kernels share.

use std::fmt::{self, Display};

use itertools::Itertools;

use super::op::FastMath;
use super::{Op, Scalar, SourceLocation};

/// LLVM's names of the fast-math flags, indexed by bit number.
pub const FAST_MATH_FLAG_NAMES: [&str; 7] = ["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"];

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Pointer(64) => f.write_str("ptr"),
            Self::Pointer(bits) => write!(f, "ptr{bits}"),
        }
    }
}

pub fn quote_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Formats `bits` as a decimal number of type `ty`. Infinities and NaNs are formatted as hexadecimal bits.
pub fn format_constant(ty: Scalar, bits: u128) -> String {
    let (float, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    let unused = 128 - ty.bits();
    match ty {
        Scalar::Float if float.is_finite() => format!("{float:?}"),
        Scalar::Double if double.is_finite() => format!("{double:?}"),
        Scalar::Float | Scalar::Double => format!("{bits:#x}"),
        Scalar::BOOL => bits.to_string(),
        Scalar::Int(_) | Scalar::Pointer(_) => ((bits << unused) as i128 >> unused).to_string(),
    }
}

/// Formats `op` with its `operands` and flags, for example `fmul(v0, v1) contract`.
pub fn format_operation(op: &Op, operands: impl IntoIterator<Item = impl Display>) -> String {
    let (name, flags) = match op {
        Op::Binary(binary, flags) => (binary.to_string(), *flags),
        Op::Cast(cast) => (cast.to_string(), FastMath::NONE),
        Op::Compare(compare, flags) => (compare.to_string(), *flags),
        Op::FNeg(flags) => ("fneg".to_owned(), *flags),
        Op::Select(flags) => ("select".to_owned(), *flags),
        Op::OpaqueSelect => ("opaque_select".to_owned(), FastMath::NONE),
        Op::Freeze => ("freeze".to_owned(), FastMath::NONE),
        Op::Offset => ("offset".to_owned(), FastMath::NONE),
        Op::Intrinsic(name, flags) => (format!("llvm.{name}"), *flags),
        Op::Call { callee, flags, .. } => (format!("call {}", quote_string(callee)), *flags),
    };
    let mut words = vec![format!("{name}({})", operands.into_iter().format(", "))];
    let set_flags = FAST_MATH_FLAG_NAMES.iter().enumerate().filter(|(bit, _)| flags.allows(FastMath(1 << bit)));
    words.extend(set_flags.map(|(_, name)| name.to_string()));
    if let Op::Call { sets_errno, safe_operand, .. } = op {
        words.extend(sets_errno.then(|| "sets-errno".to_owned()));
        words.extend(safe_operand.map(|bits| format!("safe-operand {bits:#x}")));
    }
    words.join(" ")
}

/// Returns ` at "FILE":LINE:COLUMN`, or an empty string if `location` is unknown.
pub fn format_location_suffix(location: &SourceLocation) -> String {
    if *location == SourceLocation::default() {
        String::new()
    } else {
        format!(" at {}:{}:{}", quote_string(&location.file), location.line, location.column)
    }
}

/// Returns the type that prints as `name`, such as `i32` or `double`.
pub fn parse_scalar_type(name: &str) -> Option<Scalar> {
    match name {
        "float" => Some(Scalar::Float),
        "double" => Some(Scalar::Double),
        "ptr" => Some(Scalar::POINTER),
        "ptr32" => Some(Scalar::Pointer(32)),
        _ => name.strip_prefix('i')?.parse().ok().filter(|bits| (1..=128).contains(bits)).map(Scalar::Int),
    }
}
