//! Reads opcodes and type kinds from any supported LLVM.
//!
//! llvm-sys describes one LLVM version, and a host of another version returns values that its enums lack. So these
//! functions read integers, and return `None` for an unknown one. `clippy.toml` disallows the llvm-sys equivalents.

use std::ffi::c_uint;

use llvm_sys::LLVMOpcode::{self, *};
use llvm_sys::LLVMTypeKind::{self, *};
use llvm_sys::core::{LLVMGetNumSuccessors, LLVMIsAConstantExpr};
use llvm_sys::prelude::{LLVMTypeRef, LLVMValueRef};

unsafe extern "C" {
    fn LLVMGetInstructionOpcode(value: LLVMValueRef) -> c_uint;
    fn LLVMGetConstOpcode(expression: LLVMValueRef) -> c_uint;
    fn LLVMGetTypeKind(ty: LLVMTypeRef) -> c_uint;
}

/// `LLVMBr`, which LLVM 23 split into `LLVMUncondBr` and `LLVMCondBr`.
const LLVM_22_BRANCH: c_uint = 2;

#[rustfmt::skip]
const OPCODES: &[LLVMOpcode] = &[
    LLVMRet, LLVMUncondBr, LLVMCondBr, LLVMSwitch, LLVMIndirectBr, LLVMInvoke, LLVMUnreachable, LLVMCallBr, LLVMFNeg,
    LLVMAdd, LLVMFAdd, LLVMSub, LLVMFSub, LLVMMul, LLVMFMul, LLVMUDiv, LLVMSDiv, LLVMFDiv, LLVMURem, LLVMSRem, LLVMFRem,
    LLVMShl, LLVMLShr, LLVMAShr, LLVMAnd, LLVMOr, LLVMXor, LLVMAlloca, LLVMLoad, LLVMStore, LLVMGetElementPtr,
    LLVMTrunc, LLVMZExt, LLVMSExt, LLVMFPToUI, LLVMFPToSI, LLVMUIToFP, LLVMSIToFP, LLVMFPTrunc, LLVMFPExt, LLVMPtrToInt,
    LLVMPtrToAddr, LLVMIntToPtr, LLVMBitCast, LLVMAddrSpaceCast, LLVMICmp, LLVMFCmp, LLVMPHI, LLVMCall, LLVMSelect,
    LLVMVAArg, LLVMExtractElement, LLVMInsertElement, LLVMShuffleVector, LLVMExtractValue, LLVMInsertValue, LLVMFreeze,
    LLVMFence, LLVMAtomicCmpXchg, LLVMAtomicRMW, LLVMResume, LLVMLandingPad, LLVMCleanupRet, LLVMCatchRet, LLVMCatchPad,
    LLVMCleanupPad, LLVMCatchSwitch,
];

#[rustfmt::skip]
const TYPE_KINDS: &[LLVMTypeKind] = &[
    LLVMVoidTypeKind, LLVMHalfTypeKind, LLVMBFloatTypeKind, LLVMFloatTypeKind, LLVMDoubleTypeKind, LLVMX86_FP80TypeKind,
    LLVMFP128TypeKind, LLVMIntegerTypeKind, LLVMPointerTypeKind, LLVMStructTypeKind, LLVMArrayTypeKind,
    LLVMVectorTypeKind, LLVMScalableVectorTypeKind,
];

fn find_opcode(code: c_uint) -> Option<LLVMOpcode> {
    OPCODES.iter().copied().find(|&opcode| opcode as c_uint == code)
}

/// Returns `None` if `value` is not an instruction, or if its opcode is unknown.
///
/// # Safety
/// `value` is valid.
pub unsafe fn get_opcode(value: LLVMValueRef) -> Option<LLVMOpcode> {
    // SAFETY: LLVM returns 0 for a value that is not an instruction, and a branch has successors.
    match unsafe { LLVMGetInstructionOpcode(value) } {
        LLVM_22_BRANCH if unsafe { LLVMGetNumSuccessors(value) } == 1 => Some(LLVMUncondBr),
        LLVM_22_BRANCH => Some(LLVMCondBr),
        code => find_opcode(code),
    }
}

/// Returns `None` if `value` is not a constant expression, or if its opcode is unknown.
///
/// # Safety
/// `value` is valid.
pub(super) unsafe fn get_constant_opcode(value: LLVMValueRef) -> Option<LLVMOpcode> {
    // SAFETY: the class of `value` is checked first.
    unsafe { (!LLVMIsAConstantExpr(value).is_null()).then(|| LLVMGetConstOpcode(value)).and_then(find_opcode) }
}

/// Returns `None` for a kind that `TYPE_KINDS` does not list, such as a token or LLVM 23's byte type.
///
/// # Safety
/// `ty` is valid.
pub unsafe fn get_type_kind(ty: LLVMTypeRef) -> Option<LLVMTypeKind> {
    // SAFETY: guaranteed by the caller.
    let code = unsafe { LLVMGetTypeKind(ty) };
    TYPE_KINDS.iter().copied().find(|&kind| kind as c_uint == code)
}
