//! Evaluates operations on bit patterns. NaNs are canonicalized, and poison is a fixed value.

use std::collections::{BTreeSet, HashSet};
use std::hash::BuildHasher;

use super::ExecutionResult;
use crate::base::exceptions::InertOperands;
use crate::base::op::{Binary, Cast, Compare};
use crate::base::{Op, Scalar};

const POISON: u128 = 0x5555_5555_5555_5555_5555_5555_5555_5555;
const EDOM: i32 = 33;
const ERANGE: i32 = 34;

/// The side effects of operations.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub errno: i32,
    /// Each callee with its arguments, except for calls with the callee's safe operand.
    pub calls: BTreeSet<(String, Vec<u128>)>,
    /// Each operation that may raise a floating-point exception flag, with its operands, except for inert ones.
    pub float_operations: HashSet<(Op, Vec<u128>)>,
}

impl Effects {
    fn record_float_operation(&mut self, op: &Op, ty: Scalar, operands: &[(Scalar, u128)]) {
        let Some(&(operand_type, _)) = operands.first() else { return };
        if op.is_square_root() {
            // Vector code replaces the call by the instruction, and sets `errno` by a call with -1.
            if operands[0].1 == encode_float(ty, -1.0) {
                return;
            }
            if let Op::Call { flags, .. } = op {
                return self.record_float_operation(&Op::Intrinsic("sqrt".into(), *flags), ty, operands);
            }
        }
        let mut bits: Vec<_> = operands.iter().map(|&(_, bits)| bits).collect();
        let is_nan = |&bits: &u128| decode_float(operand_type, bits).is_nan();
        let is_inert = match op.get_inert_operands(ty, operand_type) {
            None => true,
            // A NaN test raises a flag only for a signaling NaN, as does the operation for whose `errno` it is emitted.
            _ if matches!(op, Op::Compare(Compare::FOrd | Compare::FUno, _)) => true,
            Some(InertOperands::OneNan | InertOperands::AllNan) => bits.iter().any(is_nan),
            // An operand that is the same in all lanes keeps its value, and raises a flag only as a NaN.
            Some(InertOperands::AllZero) => bits.contains(&0) && !(operand_type.is_float() && bits.iter().any(is_nan)),
        };
        if is_inert {
            return;
        }
        if let (Op::Intrinsic(..), [left, right, _]) = (op, &mut bits[..]) {
            // Lowering may move a negation from one factor of a multiply-add to the other.
            let sign = *left & 1 << (ty.bits() - 1);
            (*left, *right) = (*left ^ sign, *right ^ sign);
        }
        self.float_operations.insert((op.clone(), bits));
    }
}

pub fn truncate(ty: Scalar, bits: u128) -> u128 {
    bits & (u128::MAX >> (128 - ty.bits()))
}

fn decode_float(ty: Scalar, bits: u128) -> f64 {
    if ty == Scalar::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// Returns the bits of `value` rounded to `ty`. For `float`, the double rounding does not change the results of the
/// basic operations and the square root, because `double` has more than twice the precision.
pub fn encode_float(ty: Scalar, value: f64) -> u128 {
    let value = if value.is_nan() { f64::NAN } else { value };
    if ty == Scalar::Float { (value as f32).to_bits().into() } else { value.to_bits().into() }
}

pub fn apply(op: &Op, ty: Scalar, operands: &[(Scalar, u128)], effects: &mut Effects) -> ExecutionResult<u128> {
    let have_result_type = |operands: &[(Scalar, u128)]| operands.iter().all(|operand| operand.0 == ty);
    effects.record_float_operation(op, ty, operands);
    let bits = match (op, operands) {
        (Op::Binary(binary, _), &[(_, left), (_, right)]) if have_result_type(operands) => match ty.is_float() {
            true => apply_float_binary(*binary, decode_float(ty, left), decode_float(ty, right))
                .map(|value| encode_float(ty, value)),
            false => apply_integer_binary(*binary, ty, left, right)?,
        },
        (Op::Cast(kind), &[(from, bits)]) => apply_cast(*kind, from, ty, bits),
        (Op::Compare(kind, _), &[(operand_type, left), (right_type, right)])
            if operand_type == right_type && ty == Scalar::BOOL =>
        {
            apply_comparison(*kind, operand_type, left, right).map(u128::from)
        }
        (Op::FNeg(_), &[(_, bits)]) if have_result_type(operands) && ty.is_float() => {
            Some(encode_float(ty, -decode_float(ty, bits)))
        }
        (Op::Select(_) | Op::OpaqueSelect, &[(Scalar::BOOL, condition), (_, if_true), (_, if_false)])
            if have_result_type(&operands[1..]) =>
        {
            Some(if condition == 1 { if_true } else { if_false })
        }
        (Op::Freeze, &[(_, bits)]) if have_result_type(operands) => Some(bits),
        (Op::Offset, &[(Scalar::POINTER, pointer), (Scalar::INDEX, bytes)]) if ty.is_pointer() => Some(pointer + bytes),
        (Op::Intrinsic(name, _), _) => {
            let result = have_result_type(operands).then(|| apply_intrinsic(name, ty, operands)).flatten();
            result.or_else(|| Some(apply_uninterpreted(name, ty, operands)))
        }
        (Op::Call { callee, sets_errno, safe_operand, .. }, _) => {
            let arguments: Vec<_> = operands.iter().map(|operand| operand.1).collect();
            // A square root has no effect but `errno`, and vector code sets that by a call with a constant.
            let is_safe = arguments.iter().all(|&argument| Some(argument) == safe_operand.map(u128::from));
            if !is_safe && !op.is_square_root() {
                effects.calls.insert((callee.clone(), arguments));
            }
            apply_call(callee, ty, operands, sets_errno.then_some(&mut effects.errno))
                .or_else(|| Some(apply_uninterpreted(callee, ty, operands)))
        }
        _ => None,
    };
    bits.map(|bits| truncate(ty, bits)).ok_or_else(|| format!("{op:?} cannot produce {ty} from {operands:?}"))
}

/// Models a function whose definition is unknown by a hash of `name` and `operands`, which suffices to compare two
/// programs that both call it. A floating-point result lies in `[1, 2)`.
fn apply_uninterpreted(name: &str, ty: Scalar, operands: &[(Scalar, u128)]) -> u128 {
    let hash = fnv::FnvBuildHasher::default().hash_one((name, operands));
    if ty.is_float() { encode_float(ty, 1.0 + hash as f64 / u64::MAX as f64) } else { hash.into() }
}

fn apply_float_binary(binary: Binary, left: f64, right: f64) -> Option<f64> {
    Some(match binary {
        Binary::FAdd => left + right,
        Binary::FSub => left - right,
        Binary::FMul => left * right,
        Binary::FDiv => left / right,
        Binary::FRem => left % right,
        _ => return None,
    })
}

fn apply_integer_binary(binary: Binary, ty: Scalar, left: u128, right: u128) -> ExecutionResult<Option<u128>> {
    let (signed_left, signed_right) = (ty.sign_extend(left), ty.sign_extend(right));
    let overflows = matches!(binary, Binary::SDiv | Binary::SRem) && left == 1 << (ty.bits() - 1) && signed_right == -1;
    if binary.can_trap() && (right == 0 || overflows) {
        return Err(format!("{binary} of {signed_left} by {signed_right} traps"));
    }
    Ok(Some(match binary {
        Binary::Add => left.wrapping_add(right),
        Binary::Sub => left.wrapping_sub(right),
        Binary::Mul => left.wrapping_mul(right),
        Binary::SDiv => (signed_left / signed_right) as u128,
        Binary::SRem => (signed_left % signed_right) as u128,
        Binary::UDiv => left / right,
        Binary::URem => left % right,
        Binary::Shl | Binary::LShr | Binary::AShr if right >= ty.bits().into() => POISON,
        Binary::Shl => left << right,
        Binary::LShr => left >> right,
        Binary::AShr => (signed_left >> right) as u128,
        Binary::And => left & right,
        Binary::Or => left | right,
        Binary::Xor => left ^ right,
        Binary::SMin => signed_left.min(signed_right) as u128,
        Binary::SMax => signed_left.max(signed_right) as u128,
        Binary::UMin => left.min(right),
        Binary::UMax => left.max(right),
        Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv | Binary::FRem => return Ok(None),
    }))
}

fn apply_cast(kind: Cast, from: Scalar, to: Scalar, bits: u128) -> Option<u128> {
    use Scalar::{Double, Float, Int, Pointer};
    Some(match (kind, from, to) {
        (Cast::Trunc, Int(wide), Int(narrow)) | (Cast::ZExt, Int(narrow), Int(wide)) if narrow < wide => bits,
        (Cast::SExt, Int(narrow), Int(wide)) if narrow < wide => from.sign_extend(bits) as u128,
        (Cast::FpTrunc, Double, Float) | (Cast::FpExt, Float, Double) => encode_float(to, decode_float(from, bits)),
        (Cast::FpToSi, Float | Double, Int(_)) => decode_float(from, bits) as i128 as u128,
        (Cast::FpToUi, Float | Double, Int(_)) => decode_float(from, bits) as u128,
        (Cast::SiToFp, Int(_), Float) => (from.sign_extend(bits) as f32).to_bits().into(),
        (Cast::SiToFp, Int(_), Double) => (from.sign_extend(bits) as f64).to_bits().into(),
        (Cast::UiToFp, Int(_), Float) => (bits as f32).to_bits().into(),
        (Cast::UiToFp, Int(_), Double) => (bits as f64).to_bits().into(),
        (Cast::PtrToInt, Pointer(_), Int(_)) | (Cast::IntToPtr, Int(_), Pointer(_)) => bits,
        (Cast::BitCast, ..) if from.bits() == to.bits() => bits,
        _ => return None,
    })
}

fn apply_comparison(kind: Compare, ty: Scalar, left: u128, right: u128) -> Option<bool> {
    use Compare::*;
    let order = match (kind, ty.is_float()) {
        (Eq | Ne | Ult | Ule | Ugt | Uge, false) => Some(left.cmp(&right)),
        (Slt | Sle | Sgt | Sge, false) => Some(ty.sign_extend(left).cmp(&ty.sign_extend(right))),
        (_, true) if kind >= FOeq => decode_float(ty, left).partial_cmp(&decode_float(ty, right)),
        _ => return None,
    };
    let Some(order) = order else { return Some(matches!(kind, FUeq | FUne | FUlt | FUle | FUgt | FUge | FUno)) };
    Some(match kind {
        Eq | FOeq | FUeq => order.is_eq(),
        Ne | FOne | FUne => order.is_ne(),
        Slt | Ult | FOlt | FUlt => order.is_lt(),
        Sle | Ule | FOle | FUle => order.is_le(),
        Sgt | Ugt | FOgt | FUgt => order.is_gt(),
        Sge | Uge | FOge | FUge => order.is_ge(),
        FOrd => true,
        FUno => false,
    })
}

fn apply_intrinsic(name: &str, ty: Scalar, operands: &[(Scalar, u128)]) -> Option<u128> {
    if !ty.is_float() {
        return match name {
            "sadd.sat" | "smul.fix.sat" => {
                let (left, right, max) =
                    (ty.sign_extend(operands[0].1), ty.sign_extend(operands[1].1), i128::MAX >> (128 - ty.bits()));
                let exact = if name == "sadd.sat" { left.saturating_add(right) } else { left.saturating_mul(right) };
                Some(exact.clamp(-max - 1, max) as u128)
            }
            "abs" => Some(ty.sign_extend(operands[0].1).unsigned_abs()),
            "ctlz" => Some((operands[0].1.leading_zeros() + ty.bits() - 128).into()),
            _ => None,
        };
    }
    let floats: Vec<_> = operands.iter().map(|&(_, bits)| decode_float(ty, bits)).collect();
    let value = match (name, floats.as_slice()) {
        ("fmuladd" | "fma", &[a, b, c]) if ty == Scalar::Float => (a as f32).mul_add(b as f32, c as f32).into(),
        ("fmuladd" | "fma", &[a, b, c]) => a.mul_add(b, c),
        ("sqrt", &[x]) => x.sqrt(),
        ("fabs", &[x]) => x.abs(),
        ("floor", &[x]) => x.floor(),
        ("minnum", &[x, y]) => {
            if y < x || x.is_nan() {
                y
            } else {
                x
            }
        }
        ("maxnum", &[x, y]) => {
            if y > x || x.is_nan() {
                y
            } else {
                x
            }
        }
        _ => return None,
    };
    Some(encode_float(ty, value))
}

fn apply_call(callee: &str, ty: Scalar, operands: &[(Scalar, u128)], errno: Option<&mut i32>) -> Option<u128> {
    let &[(operand_type, bits)] = operands else { return None };
    let argument = decode_float(operand_type, bits);
    let result = match callee.trim_end_matches('f') {
        "sqrt" => argument.sqrt(),
        "log" => argument.ln(),
        "exp" => argument.exp(),
        _ => return None,
    };
    if let Some(errno) = errno.filter(|_| argument.is_finite() && !result.is_finite()) {
        *errno = if result.is_nan() { EDOM } else { ERANGE };
    }
    Some(encode_float(ty, result))
}
