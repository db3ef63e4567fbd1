//! Decodes LLVM instructions into [`Code`].
//!
//! SAFETY, for every block in this file: each reference comes from the valid function, and its class is checked before
//! each class-specific query.
//!
//! SAFETY, for every block in this file: each reference comes from the valid function, and is asked only what its
//! class, which was checked first, can answer.

use std::collections::HashMap;
use std::ffi::c_void;

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMTypeRef, LLVMValueRef};
use llvm_sys::{LLVMAtomicOrdering, LLVMIntPredicate, LLVMOpcode, LLVMRealPredicate, LLVMTypeKind};

use super::FunctionView;
use crate::base::op::{Binary, Cast, Compare, FastMath};
use crate::base::{Op, Scalar};
use crate::llvm::code::{BlockId, Call, Code, Definition, IrType, IrValue, PoisonFlags, ValueKind};
use crate::llvm::opcode::{get_constant_opcode, get_opcode, get_type_kind};
use crate::llvm::strings::get_value_name;

/// Mirrors `CallEffects` in plugin/analyses.cpp.
#[repr(C)]
#[derive(Default)]
struct CallEffects {
    always_returns: bool,
    accesses_memory: bool,
    is_library_function: bool,
    is_duplicable: bool,
}

unsafe extern "C" {
    fn polyloom_get_call_effects(analyses: *mut c_void, call: LLVMValueRef, effects: &mut CallEffects);
    fn polyloom_get_constant_bits(constant: LLVMValueRef, halves: &mut [u64; 2]);
    fn polyloom_visit_address_terms(
        function: LLVMValueRef,
        address: LLVMValueRef,
        offset: &mut i64,
        visit: unsafe extern "C" fn(*mut c_void, LLVMValueRef, i64),
        state: *mut c_void,
    ) -> bool;
}

/// The maximum number of lanes of a supported vector type. Each lane is lifted as separate statements.
const MAX_LANES: usize = 8;

/// The intrinsics that are lane-wise, cannot trap, and have operands of their result type.
const LANE_WISE_INTRINSICS: &str = "fmuladd fma sqrt fabs minnum maxnum minimum maximum minimumnum maximumnum \
    copysign floor ceil trunc rint nearbyint round roundeven exp exp2 exp10 log log2 log10 pow sin cos tan asin acos \
    atan atan2 sinh cosh tanh abs ctpop ctlz cttz bswap bitreverse fshl fshr sadd.sat uadd.sat ssub.sat usub.sat";

type Decoded = (ValueKind, Vec<LLVMValueRef>);

struct Decoder<'f> {
    function: &'f FunctionView,
    blocks: HashMap<LLVMBasicBlockRef, BlockId>,
    value_ids: HashMap<LLVMValueRef, IrValue>,
    code: Code,
}

pub(super) fn decode_function(function: &FunctionView) -> Code {
    let blocks = function.blocks.iter().map(|(block, info)| (info.raw, block)).collect();
    let mut decoder = Decoder { function, blocks, value_ids: HashMap::new(), code: Code::default() };
    for (block, info) in function.blocks.iter() {
        let non_null = |raw: LLVMValueRef| (!raw.is_null()).then_some(raw);
        let first = non_null(unsafe { LLVMGetFirstInstruction(info.raw) });
        let instructions = std::iter::successors(first, |&raw| non_null(unsafe { LLVMGetNextInstruction(raw) }));
        let instructions = instructions.map(|raw| decoder.intern_value(raw, Some(block))).collect();
        decoder.code.instructions.push(instructions);
    }
    // Decoding a value appends its new operands to `values`, so this loop also decodes those.
    let mut next = IrValue(0);
    while let Some(definition) = decoder.code.values.get(next) {
        let (kind, operands) = decoder.decode(definition);
        let operands: Vec<_> = operands.into_iter().map(|raw| decoder.intern_value(raw, None)).collect();
        operands.iter().for_each(|&operand| decoder.code.values[operand].users.push(next));
        (decoder.code.values[next].kind, decoder.code.values[next].operands) = (kind, operands);
        next.0 += 1;
    }
    decoder.code
}

impl Decoder<'_> {
    fn intern_value(&mut self, raw: LLVMValueRef, block: Option<BlockId>) -> IrValue {
        *self.value_ids.entry(raw).or_insert_with(|| {
            let (ty, kind) = (
                convert_type(unsafe { LLVMTypeOf(raw) }).with_pointer_type(self.function.pointer_type()),
                ValueKind::Opaque,
            );
            self.code.values.push(Definition { raw, ty, block, kind, operands: Vec::new(), users: Vec::new() })
        })
    }

    fn decode(&self, definition: &Definition) -> Decoded {
        let (raw, ty) = (definition.raw, definition.ty);
        if definition.block.is_some() {
            return self.decode_instruction(raw, ty);
        }
        match unsafe { get_constant_opcode(raw) } {
            Some(LLVMOpcode::LLVMGetElementPtr) if let Some(address) = self.decode_address(raw, ty) => return address,
            Some(LLVMOpcode::LLVMPtrToInt | LLVMOpcode::LLVMPtrToAddr) => {
                return (ValueKind::Apply(Op::Cast(Cast::PtrToInt), PoisonFlags::default()), list_operands(raw));
            }
            _ => {}
        }
        let kind = match ty {
            _ if unsafe { LLVMIsUndef(raw) } != 0 => Some(ValueKind::Undefined),
            IrType::Scalar(_) => get_constant_bits(raw).map(|bits| ValueKind::Constant(vec![bits])),
            IrType::Vector(_, lanes) if unsafe { LLVMIsConstant(raw) } != 0 => {
                let lane = |index| get_constant_bits(unsafe { LLVMGetAggregateElement(raw, index as u32) });
                (0..lanes).map(lane).collect::<Option<_>>().map(ValueKind::Constant)
            }
            _ => None,
        };
        (kind.unwrap_or(ValueKind::Opaque), Vec::new())
    }

    fn decode_instruction(&self, raw: LLVMValueRef, ty: IrType) -> Decoded {
        use LLVMOpcode::*;
        let operands = list_operands(raw);
        let unsupported = |reason| (ValueKind::Unsupported(reason), list_operands(raw));
        let Some(opcode) = (unsafe { get_opcode(raw) }) else { return unsupported(UNKNOWN_OPCODE) };
        let kind = match opcode {
            LLVMPHI => return self.decode_phi(raw),
            LLVMExtractValue => {
                return decode_overflow_result(raw, operands[0]).unwrap_or_else(|| unsupported(UNSUPPORTED_TYPE));
            }
            LLVMCall => return self.decode_call(raw, ty),
            LLVMGetElementPtr => return self.decode_address(raw, ty).unwrap_or_else(|| unsupported(UNSUPPORTED_TYPE)),
            LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector => {
                return decode_shuffle(raw, opcode, ty)
                    .unwrap_or_else(|| unsupported("a vector is indexed by a variable"));
            }
            LLVMLoad | LLVMStore if unsafe { LLVMGetVolatile(raw) } != 0 => ValueKind::Unsupported(VOLATILE_REASON),
            LLVMLoad | LLVMStore
                if unsafe { LLVMGetOrdering(raw) } != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic =>
            {
                ValueKind::Unsupported(ATOMIC_REASON)
            }
            LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence => ValueKind::Unsupported(ATOMIC_REASON),
            LLVMLoad => ValueKind::Load,
            LLVMStore => ValueKind::Store,
            LLVMAlloca => ValueKind::Alloca,
            LLVMUncondBr | LLVMCondBr => ValueKind::Branch,
            LLVMSwitch if convert_type(unsafe { LLVMTypeOf(operands[0]) }) != IrType::Other => {
                let case = |index| get_constant_bits(unsafe { LLVMGetSwitchCaseValue(raw, index) }).unwrap_or(0);
                return (
                    ValueKind::Switch((1..unsafe { LLVMGetNumSuccessors(raw) }).map(case).collect()),
                    vec![operands[0]],
                );
            }
            LLVMInvoke | LLVMLandingPad | LLVMResume => ValueKind::Unsupported("a call may throw an exception"),
            LLVMIndirectBr | LLVMCallBr => ValueKind::Unsupported("a jump has a computed target"),
            LLVMRet | LLVMUnreachable => ValueKind::Unsupported("the function ends"),
            _ => decode_operation(raw, opcode).map_or(ValueKind::Unsupported(UNSUPPORTED_TYPE), |op| {
                ValueKind::Apply(op, get_poison_flags(raw, opcode))
            }),
        };
        (kind, operands)
    }

    fn decode_phi(&self, raw: LLVMValueRef) -> Decoded {
        let incoming = (0..unsafe { LLVMCountIncoming(raw) }).filter_map(|index| unsafe {
            Some((*self.blocks.get(&LLVMGetIncomingBlock(raw, index))?, LLVMGetIncomingValue(raw, index)))
        });
        let (blocks, operands) = incoming.unzip();
        (ValueKind::Phi(blocks), operands)
    }

    fn decode_address(&self, raw: LLVMValueRef, ty: IrType) -> Option<Decoded> {
        unsafe extern "C" fn collect(terms: *mut c_void, index: LLVMValueRef, scale: i64) {
            unsafe { (*terms.cast::<Vec<(LLVMValueRef, i64)>>()).push((index, scale)) };
        }
        let (mut offset, mut terms) = (0, Vec::<(LLVMValueRef, i64)>::new());
        let is_supported = matches!(ty, IrType::Scalar(Scalar::Pointer(_)))
            && unsafe {
                polyloom_visit_address_terms(self.function.raw, raw, &mut offset, collect, (&raw mut terms).cast())
            };
        let operands = [unsafe { LLVMGetOperand(raw, 0) }].into_iter().chain(terms.iter().map(|term| term.0));
        is_supported.then(|| {
            (ValueKind::Address { offset, scales: terms.iter().map(|term| term.1).collect() }, operands.collect())
        })
    }

    fn decode_call(&self, raw: LLVMValueRef, ty: IrType) -> Decoded {
        let function = unsafe { LLVMIsAFunction(LLVMGetCalledValue(raw)) };
        let callee = if function.is_null() { String::new() } else { unsafe { get_value_name(function) } };
        if let Some(name) = callee.strip_prefix("llvm.")
            && let Some(decoded) = decode_intrinsic(raw, name, ty)
        {
            return decoded;
        }
        let mut effects = CallEffects::default();
        unsafe { polyloom_get_call_effects(self.function.analyses, raw, &mut effects) };
        let CallEffects { always_returns, accesses_memory, is_library_function, is_duplicable } = effects;
        let is_library_function = is_library_function && unsafe { LLVMIsDeclaration(function) } != 0;
        let call = Call {
            callee,
            flags: get_fast_math_flags(raw),
            always_returns,
            accesses_memory,
            is_library_function,
            is_duplicable,
        };
        let mut operands = list_operands(raw);
        operands.retain(|&operand| operand != function);
        (ValueKind::Call(call), operands)
    }
}

pub const UNSUPPORTED_TYPE: &str = "a value has an unsupported type, such as 'long double', a struct or a wide vector";
const UNKNOWN_OPCODE: &str = "an instruction has an opcode that this version of Polyloom does not know";
const VOLATILE_REASON: &str = "a volatile access must not be reordered";
const ATOMIC_REASON: &str = "an atomic operation must not be reordered";

fn decode_intrinsic(raw: LLVMValueRef, name: &str, ty: IrType) -> Option<Decoded> {
    let has_stem = |stem: &str| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let mut operands = list_operands(raw);
    operands.pop();
    let min_max = ["smin", "smax", "umin", "umax"].into_iter().find(|stem| has_stem(stem));
    let kind = if let Some(stem) = min_max {
        ValueKind::Apply(Op::binary(stem.parse().ok()?), PoisonFlags::default())
    } else if let Some(stem) = LANE_WISE_INTRINSICS.split(' ').find(|stem| has_stem(stem)) {
        operands.retain(|&operand| convert_type(unsafe { LLVMTypeOf(operand) }) == ty);
        ValueKind::Apply(Op::Intrinsic(stem.into(), get_fast_math_flags(raw)), PoisonFlags::default())
    } else if ["memset.p0", "memcpy.p0.p0", "memmove.p0.p0"].into_iter().any(has_stem) {
        match operands.pop().and_then(get_constant_bits) {
            Some(0) if has_stem("memset") => ValueKind::Fill,
            Some(0) => ValueKind::Copy { may_overlap: has_stem("memmove") },
            _ => ValueKind::Unsupported(VOLATILE_REASON),
        }
    } else if has_stem("expect") {
        operands.truncate(1);
        ValueKind::Apply(Op::Freeze, PoisonFlags::default())
    } else if has_stem("lifetime") {
        ValueKind::Lifetime { starts: has_stem("lifetime.start") }
    } else if has_stem("experimental.noalias.scope.decl") {
        ValueKind::NoAliasScope
    } else if ["assume", "donothing", "invariant.start", "invariant.end", "prefetch", "var.annotation", "pseudoprobe"]
        .into_iter()
        .any(has_stem)
        || name.contains(".with.overflow.")
    {
        ValueKind::Hint
    } else {
        return None;
    };
    Some((kind, operands))
}

/// Decodes `raw`, which extracts the result or the flag of `call`, an intrinsic such as `llvm.umul.with.overflow`.
fn decode_overflow_result(raw: LLVMValueRef, call: LLVMValueRef) -> Option<Decoded> {
    let callee = (!unsafe { LLVMIsAIntrinsicInst(call) }.is_null())
        .then(|| unsafe { get_value_name(LLVMGetCalledValue(call)) })?;
    let (stem, _) = callee.strip_prefix("llvm.")?.split_once(".with.overflow.")?;
    let (operation, operands) = (stem[1..].parse().ok()?, list_operands(call)[..2].to_vec());
    let kind = match unsafe { *LLVMGetIndices(raw) } {
        0 => ValueKind::Apply(Op::binary(operation), PoisonFlags::default()),
        _ => ValueKind::Overflows { operation, signed: stem.starts_with('s') },
    };
    matches!(convert_type(unsafe { LLVMTypeOf(operands[0]) }), IrType::Scalar(Scalar::Int(..=64)))
        .then_some((kind, operands))
}

fn decode_shuffle(raw: LLVMValueRef, opcode: LLVMOpcode, ty: IrType) -> Option<Decoded> {
    let mut operands = list_operands(raw);
    let width = convert_type(unsafe { LLVMTypeOf(operands[0]) }).lanes();
    let mask = if opcode == LLVMOpcode::LLVMShuffleVector {
        (0..ty.lanes()).map(|index| unsafe { LLVMGetMaskValue(raw, index as u32) }.max(0) as usize).collect()
    } else {
        let position = get_constant_bits(operands.pop()?).filter(|&position| position < width as u128)? as usize;
        let inserted = (0..width).map(|lane| if lane == position { width } else { lane });
        if opcode == LLVMOpcode::LLVMInsertElement { inserted.collect() } else { vec![position] }
    };
    Some((ValueKind::Shuffle(mask), operands))
}

fn decode_operation(raw: LLVMValueRef, opcode: LLVMOpcode) -> Option<Op> {
    use LLVMOpcode::*;
    let flags = get_fast_math_flags(raw);
    let binary = |binary| Op::Binary(binary, flags);
    Some(match opcode {
        LLVMAdd => binary(Binary::Add),
        LLVMSub => binary(Binary::Sub),
        LLVMMul => binary(Binary::Mul),
        LLVMSDiv => binary(Binary::SDiv),
        LLVMUDiv => binary(Binary::UDiv),
        LLVMSRem => binary(Binary::SRem),
        LLVMURem => binary(Binary::URem),
        LLVMShl => binary(Binary::Shl),
        LLVMLShr => binary(Binary::LShr),
        LLVMAShr => binary(Binary::AShr),
        LLVMAnd => binary(Binary::And),
        LLVMOr => binary(Binary::Or),
        LLVMXor => binary(Binary::Xor),
        LLVMFAdd => binary(Binary::FAdd),
        LLVMFSub => binary(Binary::FSub),
        LLVMFMul => binary(Binary::FMul),
        LLVMFDiv => binary(Binary::FDiv),
        LLVMFRem => binary(Binary::FRem),
        LLVMTrunc => Op::Cast(Cast::Trunc),
        LLVMZExt => Op::Cast(Cast::ZExt),
        LLVMSExt => Op::Cast(Cast::SExt),
        LLVMFPTrunc => Op::Cast(Cast::FpTrunc),
        LLVMFPExt => Op::Cast(Cast::FpExt),
        LLVMFPToSI => Op::Cast(Cast::FpToSi),
        LLVMFPToUI => Op::Cast(Cast::FpToUi),
        LLVMSIToFP => Op::Cast(Cast::SiToFp),
        LLVMUIToFP => Op::Cast(Cast::UiToFp),
        // `ptrtoaddr` differs only in that it does not capture the provenance of the pointer.
        LLVMPtrToInt | LLVMPtrToAddr => Op::Cast(Cast::PtrToInt),
        LLVMIntToPtr => Op::Cast(Cast::IntToPtr),
        LLVMBitCast => Op::Cast(Cast::BitCast),
        LLVMFNeg => Op::FNeg(flags),
        LLVMSelect => Op::Select(flags),
        LLVMFreeze => Op::Freeze,
        LLVMICmp => Op::compare(convert_integer_predicate(unsafe { LLVMGetICmpPredicate(raw) })),
        LLVMFCmp => Op::Compare(convert_float_predicate(unsafe { LLVMGetFCmpPredicate(raw) })?, flags),
        _ => return None,
    })
}

fn convert_integer_predicate(predicate: LLVMIntPredicate) -> Compare {
    use LLVMIntPredicate::*;
    match predicate {
        LLVMIntEQ => Compare::Eq,
        LLVMIntNE => Compare::Ne,
        LLVMIntUGT => Compare::Ugt,
        LLVMIntUGE => Compare::Uge,
        LLVMIntULT => Compare::Ult,
        LLVMIntULE => Compare::Ule,
        LLVMIntSGT => Compare::Sgt,
        LLVMIntSGE => Compare::Sge,
        LLVMIntSLT => Compare::Slt,
        LLVMIntSLE => Compare::Sle,
    }
}

fn convert_float_predicate(predicate: LLVMRealPredicate) -> Option<Compare> {
    use LLVMRealPredicate::*;
    Some(match predicate {
        LLVMRealOEQ => Compare::FOeq,
        LLVMRealOGT => Compare::FOgt,
        LLVMRealOGE => Compare::FOge,
        LLVMRealOLT => Compare::FOlt,
        LLVMRealOLE => Compare::FOle,
        LLVMRealONE => Compare::FOne,
        LLVMRealORD => Compare::FOrd,
        LLVMRealUNO => Compare::FUno,
        LLVMRealUEQ => Compare::FUeq,
        LLVMRealUGT => Compare::FUgt,
        LLVMRealUGE => Compare::FUge,
        LLVMRealULT => Compare::FUlt,
        LLVMRealULE => Compare::FUle,
        LLVMRealUNE => Compare::FUne,
        LLVMRealPredicateFalse | LLVMRealPredicateTrue => return None,
    })
}

fn get_poison_flags(raw: LLVMValueRef, opcode: LLVMOpcode) -> PoisonFlags {
    use LLVMOpcode::*;
    unsafe {
        PoisonFlags {
            no_signed_wrap: matches!(opcode, LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMTrunc) && LLVMGetNSW(raw) != 0,
            exact: matches!(opcode, LLVMSDiv | LLVMUDiv | LLVMAShr | LLVMLShr) && LLVMGetExact(raw) != 0,
            as_signed: (opcode == LLVMZExt && LLVMGetNNeg(raw) != 0)
                || (opcode == LLVMICmp && LLVMGetICmpSameSign(raw) != 0),
            disjoint: opcode == LLVMOr && LLVMGetIsDisjoint(raw) != 0,
        }
    }
}

fn get_fast_math_flags(raw: LLVMValueRef) -> FastMath {
    unsafe { FastMath(if LLVMCanValueUseFastMathFlags(raw) != 0 { LLVMGetFastMathFlags(raw) as u8 } else { 0 }) }
}

/// Returns the operands of `raw`, except for basic blocks.
fn list_operands(raw: LLVMValueRef) -> Vec<LLVMValueRef> {
    unsafe {
        let operands = (0..LLVMGetNumOperands(raw) as u32).map(|index| LLVMGetOperand(raw, index));
        operands.filter(|&operand| LLVMValueIsBasicBlock(operand) == 0).collect()
    }
}

/// Returns the bits of `raw` if it is a scalar constant.
fn get_constant_bits(raw: LLVMValueRef) -> Option<u128> {
    unsafe {
        if raw.is_null() || !matches!(convert_type(LLVMTypeOf(raw)), IrType::Scalar(_)) {
            return None;
        }
        if LLVMIsAConstantInt(raw).is_null() && LLVMIsAConstantFP(raw).is_null() {
            return (LLVMIsUndef(raw) != 0 || !LLVMIsAConstantPointerNull(raw).is_null()).then_some(0);
        }
        let mut halves = [0; 2];
        polyloom_get_constant_bits(raw, &mut halves);
        Some(u128::from(halves[1]) << 64 | u128::from(halves[0]))
    }
}

fn convert_type(ty: LLVMTypeRef) -> IrType {
    use LLVMTypeKind::*;
    unsafe {
        match get_type_kind(ty) {
            Some(LLVMFloatTypeKind) => IrType::Scalar(Scalar::Float),
            Some(LLVMDoubleTypeKind) => IrType::Scalar(Scalar::Double),
            Some(LLVMPointerTypeKind) if LLVMGetPointerAddressSpace(ty) == 0 => IrType::Scalar(Scalar::POINTER),
            Some(LLVMIntegerTypeKind) if LLVMGetIntTypeWidth(ty) <= 128 => {
                IrType::Scalar(Scalar::Int(LLVMGetIntTypeWidth(ty) as u8))
            }
            Some(LLVMVectorTypeKind) => match (convert_type(LLVMGetElementType(ty)), LLVMGetVectorSize(ty) as usize) {
                (IrType::Scalar(element), lanes @ ..=MAX_LANES) => IrType::Vector(element, lanes),
                _ => IrType::Other,
            },
            _ => IrType::Other,
        }
    }
}
