//! The module on which the pass runs, and its functions.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_uint, c_void};

use inkwell::values::AsValueRef;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMMetadataRef, LLVMModuleRef, LLVMValueRef};
use llvm_sys::target::{LLVMGetModuleDataLayout, LLVMPointerSize};
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage};

use crate::base::SourceLocation;
use crate::llvm::strings::{get_value_name, read_counted_string, to_c_string};

unsafe extern "C" {
    fn polyloom_create_location(
        source: LLVMValueRef,
        owner: LLVMValueRef,
        file: *const c_char,
        line: c_uint,
        column: c_uint,
    ) -> LLVMMetadataRef;
    fn polyloom_emit_remark(
        function: LLVMValueRef,
        location: LLVMMetadataRef,
        passed: bool,
        name: *const c_char,
        message: *const c_char,
    );
    fn polyloom_invalidate(analyses: *mut c_void, function: LLVMValueRef, changed: bool);
    fn polyloom_can_assemble(module: LLVMModuleRef) -> bool;
    fn polyloom_emit_diagnostic(module: LLVMModuleRef, error: bool, message: *const c_char);
    fn polyloom_visit_features(
        module: LLVMModuleRef,
        processor: *const c_char,
        feature_flags: *const c_char,
        visit: unsafe extern "C" fn(*mut c_void, *const c_char),
        state: *mut c_void,
    );
}

/// A module that is valid while the pass runs. Only the entry point creates one.
#[derive(Clone, Copy)]
pub struct Module {
    raw: LLVMModuleRef,
    /// The host's `FunctionAnalysisManager`.
    analyses: *mut c_void,
}

/// A function with a body.
#[derive(Clone, Copy)]
pub struct Function {
    raw: LLVMValueRef,
    module: Module,
}

// SAFETY, for every block below: the module and the function are valid, and LLVM copies the strings that it keeps.
impl Module {
    /// # Safety
    /// `raw` and its `FunctionAnalysisManager`, `analyses`, stay valid while the result is in use.
    pub unsafe fn new(raw: LLVMModuleRef, analyses: *mut c_void) -> Self {
        Self { raw, analyses }
    }

    pub fn raw(self) -> LLVMModuleRef {
        self.raw
    }

    pub fn list_functions(self) -> Vec<Function> {
        let non_null = |function: LLVMValueRef| (!function.is_null()).then_some(function);
        unsafe {
            std::iter::successors(non_null(LLVMGetFirstFunction(self.raw)), |&raw| non_null(LLVMGetNextFunction(raw)))
                .filter(|&raw| LLVMIsDeclaration(raw) == 0)
                .map(|raw| Function { raw, module: self })
                .collect()
        }
    }

    pub fn triple(self) -> String {
        unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) }.to_string_lossy().into_owned()
    }

    pub fn pointer_bytes(self) -> u32 {
        unsafe { LLVMPointerSize(LLVMGetModuleDataLayout(self.raw)) }
    }

    pub fn has_flag(self, key: &str) -> bool {
        unsafe { !LLVMGetModuleFlag(self.raw, key.as_ptr().cast(), key.len()).is_null() }
    }

    /// Returns the value of the module flag `key`, which must be an integer if it exists.
    pub fn get_integer_flag(self, key: &str) -> Option<u64> {
        unsafe {
            let flag = LLVMGetModuleFlag(self.raw, key.as_ptr().cast(), key.len());
            let wrap = || LLVMMetadataAsValue(LLVMGetModuleContext(self.raw), flag);
            (!flag.is_null()).then(|| LLVMConstIntGetZExtValue(LLVMGetOperand(wrap(), 0)))
        }
    }

    /// Returns the compiler names and versions in `llvm.ident`.
    pub fn list_producers(self) -> Vec<String> {
        let name = c"llvm.ident".as_ptr();
        unsafe {
            let mut nodes = vec![std::ptr::null_mut(); LLVMGetNamedMetadataNumOperands(self.raw, name) as usize];
            LLVMGetNamedMetadataOperands(self.raw, name, nodes.as_mut_ptr());
            let read_string =
                |node| read_counted_string(|length: &mut c_uint| LLVMGetMDString(LLVMGetOperand(node, 0), length));
            nodes.into_iter().map(read_string).collect()
        }
    }

    /// Returns true if `name` is a global variable, or a function with a body.
    pub fn defines(self, name: &str) -> bool {
        let name = to_c_string(name);
        unsafe {
            let function = LLVMGetNamedFunction(self.raw, name.as_ptr());
            !LLVMGetNamedGlobal(self.raw, name.as_ptr()).is_null()
                || !function.is_null() && LLVMIsDeclaration(function) == 0
        }
    }

    /// Returns all features of `processor` after `feature_flags`, such as `+avx2,-fma`, are applied.
    pub fn list_features(self, processor: &str, feature_flags: &str) -> BTreeSet<String> {
        unsafe extern "C" fn collect(features: *mut c_void, name: *const c_char) {
            unsafe { (*features.cast::<BTreeSet<String>>()).insert(CStr::from_ptr(name).to_string_lossy().into()) };
        }
        let mut features = BTreeSet::new();
        let (processor, feature_flags) = (to_c_string(processor), to_c_string(feature_flags));
        unsafe {
            polyloom_visit_features(
                self.raw,
                processor.as_ptr(),
                feature_flags.as_ptr(),
                collect,
                (&raw mut features).cast(),
            )
        };
        features
    }

    pub fn can_assemble(self) -> bool {
        unsafe { polyloom_can_assemble(self.raw) }
    }

    /// Reports an error, which fails the compilation.
    pub fn emit_error(self, message: &str) {
        unsafe { polyloom_emit_diagnostic(self.raw, true, to_c_string(&format!("polyloom: {message}")).as_ptr()) }
    }

    pub fn emit_warning(self, message: &str) {
        unsafe { polyloom_emit_diagnostic(self.raw, false, to_c_string(&format!("polyloom: {message}")).as_ptr()) }
    }
}

impl Function {
    pub fn raw(self) -> LLVMValueRef {
        self.raw
    }

    pub fn analyses(self) -> *mut c_void {
        self.module.analyses
    }

    pub fn module(self) -> Module {
        self.module
    }

    /// Invalidates all analyses if `changed`, and otherwise those whose caches the pass may have influenced.
    pub fn invalidate(self, changed: bool) {
        unsafe { polyloom_invalidate(self.module.analyses, self.raw, changed) }
    }

    /// Returns false for an `available_externally` body, which exists only to be inlined.
    pub fn is_emitted(self) -> bool {
        unsafe { LLVMGetLinkage(self.raw) != LLVMLinkage::LLVMAvailableExternallyLinkage }
    }

    pub fn name(self) -> String {
        unsafe { get_value_name(self.raw) }
    }

    /// Returns true if the function has the enum attribute `attribute`, such as `optnone`.
    pub fn has_attribute(self, attribute: &str) -> bool {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(attribute.as_ptr().cast(), attribute.len());
            !LLVMGetEnumAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, kind).is_null()
        }
    }

    /// Returns the value of the string attribute `key`, such as `target-cpu`.
    pub fn get_string_attribute(self, key: &str) -> Option<String> {
        unsafe {
            let (start, length) = (key.as_ptr().cast(), key.len() as c_uint);
            let attribute = LLVMGetStringAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, start, length);
            (!attribute.is_null())
                .then(|| read_counted_string(|length: &mut c_uint| LLVMGetStringAttributeValue(attribute, length)))
        }
    }

    /// Returns true if the function calls the intrinsic `name` (`memcpy`, `memmove` or `memset`) with a variable
    /// length. The back end compiles that to a library call, whereas it may expand a constant length inline.
    pub fn calls_memory_function(self, name: &str) -> bool {
        let name = format!("llvm.{name}");
        unsafe {
            let intrinsic_id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            let function = inkwell::values::FunctionValue::new(self.raw).expect("a function");
            let mut instructions = function.get_basic_block_iter().flat_map(|block| block.get_instructions());
            instructions.any(|instruction| {
                let call = LLVMIsAMemIntrinsic(instruction.as_value_ref());
                !call.is_null()
                    && LLVMGetIntrinsicID(LLVMGetCalledValue(call)) == intrinsic_id
                    && LLVMIsConstant(LLVMGetOperand(call, 2)) == 0
            })
        }
    }

    /// Adds the string attribute `key`, and returns true if it was absent.
    pub fn add_marker(self, key: &str) -> bool {
        let is_new = self.get_string_attribute(key).is_none();
        unsafe { LLVMAddTargetDependentFunctionAttr(self.raw, to_c_string(key).as_ptr(), c"".as_ptr()) };
        is_new
    }

    /// Returns the debug location for `location` in the scope of `owner`, or null without debug info.
    ///
    /// # Safety
    /// `owner` is this function, or one generated from it.
    pub unsafe fn create_debug_location(self, location: &SourceLocation, owner: LLVMValueRef) -> LLVMMetadataRef {
        unsafe {
            polyloom_create_location(
                self.raw,
                owner,
                to_c_string(&location.file).as_ptr(),
                location.line,
                location.column,
            )
        }
    }

    /// Emits a passed or a missed remark. `name` identifies its kind in optimization records.
    pub fn emit_remark(self, passed: bool, name: &CStr, location: &SourceLocation, message: &str) {
        unsafe {
            let debug_location =
                if location.line == 0 { std::ptr::null_mut() } else { self.create_debug_location(location, self.raw) };
            polyloom_emit_remark(self.raw, debug_location, passed, name.as_ptr(), to_c_string(message).as_ptr());
        }
    }
}
