//! Builds single instructions, on scalars and vectors alike. A misuse of the builder is a bug, and panics.
//!
//! SAFETY, for every block in this directory: inkwell's handles are valid, and so are the raw ones that come from them.

use std::ffi::CStr;
use std::mem::ManuallyDrop;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::Builder;
use inkwell::context::ContextRef;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::{Linkage, Module};
use inkwell::types::{AsTypeRef, BasicType, BasicTypeEnum, FunctionType};
use inkwell::values::{AsValueRef, BasicValue, BasicValueEnum, CallSiteValue, FunctionValue};
use inkwell::{AddressSpace, AtomicOrdering, AtomicRMWBinOp};
use itertools::Itertools;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMMetadataRef, LLVMValueRef};
use llvm_sys::{LLVMIntPredicate, LLVMOpcode, LLVMRealPredicate};

use crate::base::Scalar;
use crate::base::Target;
use crate::base::op::{Binary, Cast, Compare};
use crate::kernel::Type;
use crate::llvm::host;

pub type Value = BasicValueEnum<'static>;
pub type Function = FunctionValue<'static>;
pub type BasicBlock = inkwell::basic_block::BasicBlock<'static>;

pub const I32: Type = Type::scalar(Scalar::Int(32));
pub const UNNAMED: &CStr = c"";

pub struct IrBuilder {
    pub context: ContextRef<'static>,
    /// Owned by the host, so it must not be disposed of.
    pub module: ManuallyDrop<Module<'static>>,
    pub builder: Builder<'static>,
    can_assemble: bool,
}

/// Unwraps a result of inkwell's builder.
pub fn expect_built<T>(result: Result<T, inkwell::builder::BuilderError>) -> T {
    result.expect("the builder has a position and valid operands")
}

pub fn count_lanes(value: Value) -> usize {
    if value.is_vector_value() { value.into_vector_value().get_type().get_size() as usize } else { 1 }
}

impl IrBuilder {
    pub fn new(module: host::Module) -> Self {
        let can_assemble = module.can_assemble();
        let module = ManuallyDrop::new(unsafe { Module::new(module.raw()) });
        let context = module.get_context();
        Self { builder: context.create_builder(), context, module, can_assemble }
    }

    /// Returns a copy of the integer `value` that later passes cannot analyze, or `value` if there is no assembler.
    pub fn emit_opaque_copy(&self, value: Value) -> Value {
        if !self.can_assemble {
            return value;
        }
        let signature = self.get_signature(Some(value.get_type()), &[value], false);
        let code = self.context.create_inline_asm(signature, String::new(), "=r,0".into(), false, false, None, false);
        let call = expect_built(self.builder.build_indirect_call(signature, code, &[value.into()], ""));
        ["memory", "nounwind", "willreturn"]
            .iter()
            .for_each(|name| call.add_attribute(AttributeLoc::Function, self.create_attribute(name)));
        get_call_result(call)
    }

    pub fn get_type(&self, ty: Type) -> BasicTypeEnum<'static> {
        let context = self.context.raw();
        unsafe {
            let scalar = match ty.scalar {
                Scalar::Int(bits) => LLVMIntTypeInContext(context, bits.into()),
                Scalar::Float => LLVMFloatTypeInContext(context),
                Scalar::Double => LLVMDoubleTypeInContext(context),
                Scalar::Pointer(_) => self.context.ptr_type(AddressSpace::default()).as_type_ref(),
            };
            BasicTypeEnum::new(if ty.lanes == 1 { scalar } else { LLVMVectorType(scalar, ty.lanes as u32) })
        }
    }

    /// Calls LLVM's C API, for instructions that inkwell offers separately for each operand type.
    pub fn build_raw(&self, build: impl FnOnce(LLVMBuilderRef) -> LLVMValueRef) -> Value {
        unsafe { Value::new(build(self.builder.as_mut_ptr())) }
    }

    pub fn const_lanes(&self, scalar: Scalar, lanes: &[u128]) -> Value {
        let integer = self.get_type(Type::scalar(Scalar::Int(scalar.bits() as u8))).into_int_type();
        let lane = |&bits: &u128| {
            let bits = integer.const_int_arbitrary_precision(&[bits as u64, (bits >> 64) as u64]).into();
            let cast = if scalar.is_pointer() { Cast::IntToPtr } else { Cast::BitCast };
            self.cast(cast, bits, Type::scalar(scalar)).as_value_ref()
        };
        match &mut lanes.iter().map(lane).collect_vec()[..] {
            [only] => self.build_raw(|_| *only),
            all => self.build_raw(|_| unsafe { LLVMConstVector(all.as_mut_ptr(), all.len() as u32) }),
        }
    }

    pub fn const_i64(&self, value: i64) -> Value {
        self.context.i64_type().const_int(value as u64, true).into()
    }

    pub fn const_i32(&self, value: u32) -> Value {
        self.context.i32_type().const_int(value.into(), false).into()
    }

    pub fn add_string(&self, text: &str) -> Value {
        expect_built(self.builder.build_global_string_ptr(text, "polyloom.text")).as_pointer_value().into()
    }

    /// Adds a private global variable that is initialized to `value`, and returns its address.
    pub fn add_global(&self, value: Value, name: &str) -> Value {
        let global = self.module.add_global(value.get_type(), None, name);
        global.set_initializer(&value);
        global.set_linkage(Linkage::Private);
        global.set_alignment(8);
        global.as_pointer_value().into()
    }

    /// Extracts each field of the struct `value`.
    pub fn extract_fields(&self, value: Value) -> Vec<Value> {
        let value = value.into_struct_value();
        (0..value.get_type().count_fields())
            .map(|index| expect_built(self.builder.build_extract_value(value, index, "")))
            .collect()
    }

    pub fn binary(&self, binary: Binary, left: Value, right: Value) -> Value {
        use LLVMOpcode::*;
        let opcode = match binary {
            Binary::Add => LLVMAdd,
            Binary::Sub => LLVMSub,
            Binary::Mul => LLVMMul,
            Binary::SDiv => LLVMSDiv,
            Binary::UDiv => LLVMUDiv,
            Binary::SRem => LLVMSRem,
            Binary::URem => LLVMURem,
            Binary::Shl => LLVMShl,
            Binary::LShr => LLVMLShr,
            Binary::AShr => LLVMAShr,
            Binary::And => LLVMAnd,
            Binary::Or => LLVMOr,
            Binary::Xor => LLVMXor,
            Binary::FAdd => LLVMFAdd,
            Binary::FSub => LLVMFSub,
            Binary::FMul => LLVMFMul,
            Binary::FDiv => LLVMFDiv,
            Binary::FRem => LLVMFRem,
            Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax => {
                return get_call_result(self.call_intrinsic(&binary.to_string(), &[left.get_type()], &[left, right]));
            }
        };
        expect_built(self.builder.build_binop(opcode.into(), left, right, ""))
    }

    pub fn cast(&self, cast: Cast, value: Value, to: Type) -> Value {
        use LLVMOpcode::*;
        let opcode = match cast {
            Cast::Trunc => LLVMTrunc,
            Cast::ZExt => LLVMZExt,
            Cast::SExt => LLVMSExt,
            Cast::FpTrunc => LLVMFPTrunc,
            Cast::FpExt => LLVMFPExt,
            Cast::FpToSi => LLVMFPToSI,
            Cast::FpToUi => LLVMFPToUI,
            Cast::SiToFp => LLVMSIToFP,
            Cast::UiToFp => LLVMUIToFP,
            Cast::PtrToInt => LLVMPtrToInt,
            Cast::IntToPtr => LLVMIntToPtr,
            Cast::BitCast => LLVMBitCast,
        };
        expect_built(self.builder.build_cast(opcode.into(), value, self.get_type(to), ""))
    }

    pub fn compare(&self, compare: Compare, left: Value, right: Value) -> Value {
        use {LLVMIntPredicate::*, LLVMRealPredicate::*};
        let (left, right, name) = (left.as_value_ref(), right.as_value_ref(), UNNAMED.as_ptr());
        let compare_integers =
            |predicate| self.build_raw(|builder| unsafe { LLVMBuildICmp(builder, predicate, left, right, name) });
        let compare_floats =
            |predicate| self.build_raw(|builder| unsafe { LLVMBuildFCmp(builder, predicate, left, right, name) });
        match compare {
            Compare::Eq => compare_integers(LLVMIntEQ),
            Compare::Ne => compare_integers(LLVMIntNE),
            Compare::Slt => compare_integers(LLVMIntSLT),
            Compare::Sle => compare_integers(LLVMIntSLE),
            Compare::Sgt => compare_integers(LLVMIntSGT),
            Compare::Sge => compare_integers(LLVMIntSGE),
            Compare::Ult => compare_integers(LLVMIntULT),
            Compare::Ule => compare_integers(LLVMIntULE),
            Compare::Ugt => compare_integers(LLVMIntUGT),
            Compare::Uge => compare_integers(LLVMIntUGE),
            Compare::FOeq => compare_floats(LLVMRealOEQ),
            Compare::FOne => compare_floats(LLVMRealONE),
            Compare::FOlt => compare_floats(LLVMRealOLT),
            Compare::FOle => compare_floats(LLVMRealOLE),
            Compare::FOgt => compare_floats(LLVMRealOGT),
            Compare::FOge => compare_floats(LLVMRealOGE),
            Compare::FOrd => compare_floats(LLVMRealORD),
            Compare::FUeq => compare_floats(LLVMRealUEQ),
            Compare::FUne => compare_floats(LLVMRealUNE),
            Compare::FUlt => compare_floats(LLVMRealULT),
            Compare::FUle => compare_floats(LLVMRealULE),
            Compare::FUgt => compare_floats(LLVMRealUGT),
            Compare::FUge => compare_floats(LLVMRealUGE),
            Compare::FUno => compare_floats(LLVMRealUNO),
        }
    }

    pub fn is_zero(&self, value: Value) -> Value {
        self.compare(Compare::Eq, value, value.get_type().const_zero())
    }

    pub fn is_not_zero(&self, value: Value) -> Value {
        self.compare(Compare::Ne, value, value.get_type().const_zero())
    }

    pub fn select(&self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let [condition, if_true, if_false] = [condition, if_true, if_false].map(|value| value.as_value_ref());
        self.build_raw(|builder| unsafe { LLVMBuildSelect(builder, condition, if_true, if_false, UNNAMED.as_ptr()) })
    }

    pub fn freeze(&self, value: Value) -> Value {
        self.build_raw(|builder| unsafe { LLVMBuildFreeze(builder, value.as_value_ref(), UNNAMED.as_ptr()) })
    }

    pub fn offset_pointer(&self, pointer: Value, bytes: Value) -> Value {
        let (byte, pointer, mut bytes) =
            (self.context.i8_type().as_type_ref(), pointer.as_value_ref(), bytes.as_value_ref());
        self.build_raw(|builder| unsafe { LLVMBuildGEP2(builder, byte, pointer, &mut bytes, 1, UNNAMED.as_ptr()) })
    }

    pub fn load(&self, ty: BasicTypeEnum<'static>, address: Value) -> Value {
        expect_built(self.builder.build_load(ty, address.into_pointer_value(), ""))
    }

    pub fn store(&self, address: Value, value: Value) -> LLVMValueRef {
        expect_built(self.builder.build_store(address.into_pointer_value(), value)).as_value_ref()
    }

    /// Emits a monotonic `atomicrmw`, and returns the old value.
    pub fn atomic_rmw(&self, op: AtomicRMWBinOp, address: Value, value: Value) -> Value {
        let (address, value) = (address.into_pointer_value(), value.into_int_value());
        expect_built(self.builder.build_atomicrmw(op, address, value, AtomicOrdering::Monotonic)).into()
    }

    /// Emits a load with monotonic ordering.
    pub fn load_atomic(&self, ty: BasicTypeEnum<'static>, address: Value) -> Value {
        let value = self.load(ty, address);
        unsafe { LLVMSetOrdering(value.as_value_ref(), AtomicOrdering::Monotonic.into()) };
        value
    }

    pub fn store_atomic(&self, address: Value, value: Value, ordering: AtomicOrdering) {
        unsafe { LLVMSetOrdering(self.store(address, value), ordering.into()) };
    }

    /// Emits a `cmpxchg` with acquire ordering. Returns an `i1` that is true if `new` replaced `expected`.
    pub fn compare_and_swap(&self, address: Value, expected: Value, new: Value) -> Value {
        let (on_success, on_failure) = (AtomicOrdering::Acquire, AtomicOrdering::Monotonic);
        let pair = expect_built(self.builder.build_cmpxchg(
            address.into_pointer_value(),
            expected,
            new,
            on_success,
            on_failure,
        ));
        expect_built(self.builder.build_extract_value(pair, 1, ""))
    }

    /// Makes the register allocator spill all live vectors here, and not in the loop that follows. Only targets with
    /// 16 vector registers, which are x86's, need that.
    pub fn clobber_vector_registers(&self, target: &Target) {
        if self.can_assemble && target.vector_registers == 16 {
            let clobbers = (0..16).map(|register| format!("~{{xmm{register}}}")).join(",");
            self.call_assembly("", &format!("=r,{clobbers}"), self.get_type(Type::INDEX), &[]);
        }
    }

    /// Emits inline assembly that has side effects.
    pub fn call_assembly(
        &self,
        code: &str,
        constraints: &str,
        result_type: BasicTypeEnum<'static>,
        inputs: &[Value],
    ) -> CallSiteValue<'static> {
        let signature = self.get_signature(Some(result_type), inputs, false);
        let code = self.context.create_inline_asm(signature, code.into(), constraints.into(), true, false, None, false);
        let inputs = inputs.iter().map(|&input| input.into()).collect_vec();
        expect_built(self.builder.build_indirect_call(signature, code, &inputs, ""))
    }

    /// Returns the metadata `!{!"name"}`, or `!{!"name", value}`.
    pub fn create_property(&self, name: &str, value: Option<Value>) -> LLVMMetadataRef {
        unsafe {
            let name = LLVMMDStringInContext2(self.context.raw(), name.as_ptr().cast(), name.len());
            let value = value.map(|value| LLVMValueAsMetadata(value.as_value_ref()));
            self.create_metadata_node([name].into_iter().chain(value).collect())
        }
    }

    pub fn create_metadata_node(&self, mut operands: Vec<LLVMMetadataRef>) -> LLVMMetadataRef {
        unsafe { LLVMMDNodeInContext2(self.context.raw(), operands.as_mut_ptr(), operands.len()) }
    }

    pub fn is_aarch64(&self) -> bool {
        self.module.get_triple().as_str().to_bytes().starts_with(b"a")
    }

    /// Emits an `alloca` in the function's entry block.
    pub fn alloca(&self, ty: BasicTypeEnum<'static>) -> Value {
        let (builder, entry) =
            (self.context.create_builder(), self.get_function().get_first_basic_block().expect("a body"));
        match entry.get_first_instruction() {
            Some(first) => builder.position_before(&first),
            None => builder.position_at_end(entry),
        }
        builder.unset_current_debug_location();
        let slot = expect_built(builder.build_alloca(ty, ""));
        // No access to it can overflow, and a stack protector would add a reference to `__stack_chk_fail`.
        let exempt = self.context.metadata_node(&[self.const_i32(0).into()]);
        unsafe {
            LLVMSetMetadata(slot.as_value_ref(), self.context.get_kind_id("stack-protector"), exempt.as_value_ref())
        };
        slot.into()
    }

    pub fn call(&self, callee: Function, arguments: &[Value]) -> CallSiteValue<'static> {
        let call = expect_built(self.builder.build_call(
            callee,
            &arguments.iter().map(|&value| value.into()).collect_vec(),
            "",
        ));
        call.set_call_convention(callee.get_call_conventions());
        call
    }

    /// Calls `llvm.<name>`, overloaded on `types`. Trailing flags that `arguments` omits are false.
    pub fn call_intrinsic(
        &self,
        name: &str,
        types: &[BasicTypeEnum<'static>],
        arguments: &[Value],
    ) -> CallSiteValue<'static> {
        let intrinsic =
            Intrinsic::find(&format!("llvm.{name}")).and_then(|found| found.get_declaration(&self.module, types));
        let callee = intrinsic.unwrap_or_else(|| panic!("LLVM has no intrinsic '{name}'"));
        let flags = callee.get_param_iter().skip(arguments.len()).map(|flag| flag.get_type().const_zero());
        self.call(callee, &arguments.iter().copied().chain(flags).collect_vec())
    }

    pub fn get_signature(
        &self,
        return_type: Option<BasicTypeEnum<'static>>,
        arguments: &[Value],
        variadic: bool,
    ) -> FunctionType<'static> {
        let types = arguments.iter().map(|argument| argument.get_type().into()).collect_vec();
        return_type
            .map_or_else(|| self.context.void_type().fn_type(&types, variadic), |ty| ty.fn_type(&types, variadic))
    }

    /// Calls the C function `name`, which does not unwind, and declares it if necessary.
    pub fn call_library(
        &self,
        name: &str,
        return_type: Option<Type>,
        arguments: &[Value],
        variadic_arguments: &[Value],
    ) -> CallSiteValue<'static> {
        let signature =
            self.get_signature(return_type.map(|ty| self.get_type(ty)), arguments, !variadic_arguments.is_empty());
        let callee = self.module.get_function(name).unwrap_or_else(|| self.module.add_function(name, signature, None));
        let arguments = arguments.iter().chain(variadic_arguments).map(|&value| value.into()).collect_vec();
        let callee = callee.as_global_value().as_pointer_value();
        let call = expect_built(self.builder.build_indirect_call(signature, callee, &arguments, ""));
        call.add_attribute(AttributeLoc::Function, self.create_attribute("nounwind"));
        call
    }

    pub fn create_attribute(&self, name: &str) -> Attribute {
        self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0)
    }

    /// Sets a string attribute of the current function.
    pub fn set_function_attribute(&self, key: &str, value: &str) {
        self.get_function().add_attribute(AttributeLoc::Function, self.context.create_string_attribute(key, value));
    }

    pub fn get_current_block(&self) -> BasicBlock {
        self.builder.get_insert_block().expect("the builder has a position")
    }

    pub fn get_function(&self) -> Function {
        self.get_current_block().get_parent().expect("the block is in a function")
    }

    pub fn append_block(&self, name: &str) -> BasicBlock {
        self.context.append_basic_block(self.get_function(), name)
    }

    /// Continues in `block`, which is moved after the current block so that the IR reads in order.
    pub fn switch_to_block(&self, block: BasicBlock) {
        let _ = block.move_after(self.get_current_block());
        self.builder.position_at_end(block);
    }

    pub fn jump(&self, to: BasicBlock) -> LLVMValueRef {
        expect_built(self.builder.build_unconditional_branch(to)).as_value_ref()
    }

    pub fn branch(&self, condition: Value, if_true: BasicBlock, if_false: BasicBlock) -> LLVMValueRef {
        expect_built(self.builder.build_conditional_branch(condition.into_int_value(), if_true, if_false))
            .as_value_ref()
    }

    /// Sets the relative probabilities of the successors of `branch`.
    pub fn set_branch_weights(&self, branch: LLVMValueRef, weights: [u64; 2]) {
        let [taken, not_taken] = weights.map(|weight| self.context.i32_type().const_int(weight, false).into());
        let node =
            self.context.metadata_node(&[self.context.metadata_string("branch_weights").into(), taken, not_taken]);
        unsafe { llvm_sys::core::LLVMSetMetadata(branch, self.context.get_kind_id("prof"), node.as_value_ref()) };
    }

    pub fn emit_if(&self, condition: Value, emit_then: impl FnOnce()) {
        let (then, after) = (self.append_block("then"), self.append_block("after"));
        self.branch(condition, then, after);
        self.switch_to_block(then);
        emit_then();
        self.jump(after);
        self.switch_to_block(after);
    }

    /// Returns the result of `emit_then` if `condition` is true, and `otherwise` if not.
    pub fn emit_if_value(&self, condition: Value, otherwise: Value, emit_then: impl FnOnce() -> Value) -> Value {
        let mut incoming = vec![(otherwise, self.get_current_block())];
        self.emit_if(condition, || incoming.push((emit_then(), self.get_current_block())));
        let phi = expect_built(self.builder.build_phi(otherwise.get_type(), ""));
        incoming.iter().for_each(|(value, block)| phi.add_incoming(&[(value as &dyn BasicValue, *block)]));
        phi.as_basic_value()
    }

    /// Emits a return of `value`, and continues in an unreachable block.
    pub fn emit_early_return(&self, value: Value) {
        self.emit_return(Some(value));
        self.switch_to_block(self.append_block("unreachable"));
    }

    pub fn emit_return(&self, value: Option<Value>) {
        expect_built(self.builder.build_return(value.as_ref().map(|value| value as &dyn BasicValue)));
    }
}

pub fn get_call_result(call: CallSiteValue<'static>) -> Value {
    call.try_as_basic_value().expect_basic("the callee returns a value")
}
