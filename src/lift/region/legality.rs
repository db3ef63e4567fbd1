//! Decides for each instruction whether a scop can represent it.

use crate::base::op::{Cast, FastMath};
use crate::base::{Op, Scalar};
use crate::lift::LiftError;
use crate::llvm::{BlockId, Call, Code, FunctionView, IrLoopId, IrType, IrValue, ValueKind};

/// The library functions that can set `errno` only to `EDOM`, only to `ERANGE`, and to either.
const DOMAIN_ERRORS: &str = "sqrt acos asin acosh sin cos tan fmod remainder";
const RANGE_ERRORS: &str = "exp exp2 exp10 expm1 cosh sinh hypot fdim";
const OTHER_ERRORS: &str = "log log2 log10 log1p logb pow atan atan2 asinh atanh tanh cbrt erf tgamma";

/// The speculatable intrinsics whose operand types differ from their result type.
const CONVERSION_INTRINSICS: &str = "powi ldexp fptosi fptoui lround llround lrint llrint scmp ucmp";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errno {
    Domain,
    Range,
    Either,
}

/// Returns the values to which `call` may set `errno`, or `None` unless it is a math function that sets it.
pub fn get_errno_effect(call: &Call) -> Option<Errno> {
    let kinds = [(DOMAIN_ERRORS, Errno::Domain), (RANGE_ERRORS, Errno::Range), (OTHER_ERRORS, Errno::Either)];
    call.accesses_memory
        .then(|| kinds.into_iter().find(|(names, _)| is_listed_function(call, names)))?
        .map(|(_, errno)| errno)
}

fn is_listed_function(call: &Call, names: &str) -> bool {
    let stem = call.callee.as_str();
    call.is_library_function && names.split(' ').any(|name| stem == name || stem.strip_suffix('f') == Some(name))
}

/// Returns the operation for `call`, whose type is `result`, or the reason why it is unsupported.
pub fn translate_call(call: &Call, result: IrType) -> Result<Op, String> {
    let callee = &call.callee;
    let intrinsic = callee.strip_prefix("llvm.").and_then(|name| name.split('.').next());
    let is_math = [DOMAIN_ERRORS, RANGE_ERRORS, OTHER_ERRORS].into_iter().any(|names| is_listed_function(call, names));
    if callee.is_empty() {
        return Err("inline assembly or a call through a pointer may do anything; move it out of the loop".into());
    }
    if call.accesses_memory && !is_math {
        return Err(format!(
            "the call to '{callee}' may read or write memory; move it out of the loop, let it be inlined or declare it \
             __attribute__((const))"
        ));
    }
    let is_known = intrinsic.is_none_or(|name| CONVERSION_INTRINSICS.split(' ').any(|known| known == name));
    let shadows_builtin = !call.is_library_function && matches!(callee.as_str(), "sqrt" | "sqrtf");
    let returns = call.always_returns || is_math || (call.is_library_function && !call.accesses_memory);
    if !returns || !call.is_duplicable || !is_known || shadows_builtin || !matches!(result, IrType::Scalar(_)) {
        return Err(format!("the call to '{callee}' cannot be moved; take it out of the loop"));
    }
    // A library function returns a quiet NaN with no error and no exception flag, but `nnan` forbids that argument.
    let argument = match () {
        () if !call.flags.allows(FastMath::NO_NANS) => f32::NAN,
        () if callee.starts_with("atanh") => 0.5,
        () => 1.0,
    };
    let safe_operand = match result {
        _ if intrinsic.is_some() => Some(0),
        IrType::Scalar(Scalar::Float) if is_math => Some(argument.to_bits().into()),
        IrType::Scalar(Scalar::Double) if is_math => Some(f64::from(argument).to_bits()),
        _ => None,
    };
    Ok(Op::Call { callee: callee.clone(), sets_errno: call.accesses_memory, safe_operand, flags: call.flags })
}

/// Returns the reason why a scop cannot represent the instruction `value`, if there is one.
fn find_unsupported_reason(code: &Code, value: IrValue) -> Option<String> {
    let definition = &code[value];
    let has_unsupported_operand = definition.operands.iter().any(|&operand| code[operand].ty == IrType::Other);
    let is_byte_sized =
        |ty: IrType| ty.element().is_some_and(|element| element.bits() >= 8 && element.bits().is_power_of_two());
    let has_unsupported_type = match &definition.kind {
        ValueKind::Unsupported(reason) => return Some((*reason).into()),
        ValueKind::Alloca => {
            return Some("an array of variable size is declared inside the loop; declare it outside".into());
        }
        ValueKind::Call(call) => match translate_call(call, definition.ty) {
            Ok(_) => definition.operands.iter().any(|&operand| !matches!(code[operand].ty, IrType::Scalar(_))),
            Err(reason) => return Some(reason),
        },
        ValueKind::Hint | ValueKind::NoAliasScope | ValueKind::Lifetime { .. } => false,
        ValueKind::Branch | ValueKind::Switch(_) | ValueKind::Fill | ValueKind::Copy { .. } => has_unsupported_operand,
        ValueKind::Load => has_unsupported_operand || !is_byte_sized(definition.ty),
        ValueKind::Store => has_unsupported_operand || !is_byte_sized(code[definition.operands[0]].ty),
        ValueKind::Apply(Op::Cast(Cast::BitCast), _) => {
            has_unsupported_operand
                || definition.ty == IrType::Other
                || definition.ty.lanes() != code[definition.operands[0]].ty.lanes()
        }
        _ => has_unsupported_operand || definition.ty == IrType::Other,
    };
    has_unsupported_type.then(|| crate::llvm::UNSUPPORTED_TYPE.into())
}

/// Returns an error for the first instruction of `block` that a scop cannot represent.
pub fn find_unsupported_instruction(function: &FunctionView, block: BlockId) -> Option<LiftError> {
    let code = function.code();
    let refuse =
        |&value: &IrValue| find_unsupported_reason(code, value).map(|reason| LiftError::new(function, value, reason));
    code.instructions(block).iter().find_map(refuse)
}

/// Returns an error for an unsupported instruction that executes in every iteration of `loop_id` or of one of its inner
/// loops. Conditional ones can be assumed unreachable.
pub fn find_unconditional_unsupported(function: &FunctionView, loop_id: IrLoopId) -> Option<LiftError> {
    let is_unconditional = |&&block: &&BlockId| {
        let innermost = function.blocks[block].innermost_loop.unwrap_or(loop_id);
        function.latches(innermost).all(|latch| function.dominates(block, latch))
    };
    function.loops[loop_id]
        .blocks
        .iter()
        .filter(is_unconditional)
        .find_map(|&block| find_unsupported_instruction(function, block))
}
