//! The functions that an outlined kernel adds to the module: their attributes, verification and removal.

use std::cell::RefCell;

use inkwell::GlobalVisibility;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Linkage;
use inkwell::types::FunctionType;
use inkwell::values::{AsValueRef, GlobalValue, UnnamedAddress};
use itertools::Itertools;
use llvm_sys::comdat::{LLVMGetComdat, LLVMSetComdat};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMConsumeError, LLVMErrorRef};
use llvm_sys::prelude::{LLVMComdatRef, LLVMValueRef};
use llvm_sys::transforms::pass_builder::*;

use super::builder::{Function, IrBuilder};
use super::version::Version;
use crate::base::refusal::Result;
use crate::base::target::LibraryCalls;
use crate::base::{Refusal, SourceLocation};
use crate::llvm::host;

unsafe extern "C" {
    fn polyloom_add_subprogram(generated: LLVMValueRef, original: LLVMValueRef);
}

/// The string attribute of each generated function. Its value is the function's role.
pub const MARK: &str = "polyloom";

/// The enum attributes that control code generation and state nothing about a function's behavior.
const INHERITED: &[&str] = &[
    "denormal_fpenv",
    "disable_sanitizer_instrumentation",
    "fn_ret_thunk_extern",
    "nocf_check",
    "nooutline",
    "noprofile",
    "noredzone",
    "nosanitize_coverage",
    "null_pointer_is_valid",
    "safestack",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memory",
    "sanitize_memtag",
    "sanitize_thread",
    "shadowcallstack",
    "speculative_load_hardening",
    "ssp",
    "sspreq",
    "sspstrong",
    "uwtable",
    "vscale_range",
];

/// String attributes that apply only to the original function.
const NOT_INHERITED: &[&str] =
    &["alloc-family", "instrument-function-entry-inlined", "instrument-function-exit-inlined", "use-sample-profile"];

/// Inherited attributes that a function must not have if other modules call it too.
const NOT_SHARED: &[&str] = &[
    "function-instrument",
    "implicit-section-name",
    "safestack",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memtag",
    "split-stack",
    "ssp",
    "sspreq",
    "sspstrong",
    "tune-cpu",
];

/// The rest of the host's pipeline runs SROA and LICM only at its end, and no CSE, so these passes run here.
const CLEAN_UP: &std::ffi::CStr = c"sroa,early-cse,loop-mssa(licm),early-cse";

/// The functions generated for one nest. Dropping it deletes those that [`Self::keep_all_but`] has not kept.
pub struct Functions {
    pub original: host::Function,
    generated: RefCell<Vec<Function>>,
}

impl Functions {
    pub fn new(original: host::Function) -> Self {
        Self { original, generated: RefCell::default() }
    }

    /// Adds a function with the original's code generation attributes, and returns a builder at its entry.
    pub fn start_function(
        &self,
        name: &str,
        role: &str,
        signature: FunctionType<'static>,
        nest_location: &SourceLocation,
    ) -> IrBuilder {
        let ir = IrBuilder::new(self.original.module());
        let function = ir.module.add_function(name, signature, Some(Linkage::Internal));
        self.generated.borrow_mut().push(function);
        function.as_global_value().set_unnamed_address(UnnamedAddress::Global);
        let original = unsafe { Function::new(self.original.raw()) }.expect("a function");
        let inherited =
            original.attributes(AttributeLoc::Function).into_iter().filter(|attribute| is_inherited(*attribute));
        let added = [
            ir.create_attribute("nounwind"),
            ir.create_attribute("noinline"),
            ir.context.create_string_attribute(MARK, role),
        ];
        inherited.chain(added).for_each(|attribute| function.add_attribute(AttributeLoc::Function, attribute));
        unsafe { polyloom_add_subprogram(function.as_value_ref(), self.original.raw()) };
        ir.builder.position_at_end(ir.context.append_basic_block(function, "entry"));
        self.set_debug_location(&ir, nest_location);
        ir
    }

    /// As [`Self::start_function`], for a function that all modules share. It therefore uses only
    /// the baseline instruction set, and has no instrumentation or inherited attribute that needs a library.
    pub fn start_shared(
        &self,
        name: &str,
        role: &str,
        signature: FunctionType<'static>,
        nest_location: &SourceLocation,
    ) -> IrBuilder {
        let ir = self.start_function(name, role, signature, nest_location);
        let function = ir.get_function();
        share_across_modules(&ir, function.as_global_value());
        for name in NOT_SHARED {
            function.remove_string_attribute(AttributeLoc::Function, name);
            function.remove_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id(name));
        }
        let features = self.original.get_string_attribute("target-features").unwrap_or_default();
        let reserved_registers = features.split(',').filter(|feature| feature.starts_with("+reserve-"));
        let (processor, inline_atomics) =
            if ir.is_aarch64() { ("generic", Some("-outline-atomics")) } else { ("x86-64", None) };
        ir.set_function_attribute("target-cpu", processor);
        ir.set_function_attribute("target-features", &reserved_registers.chain(inline_atomics).join(","));
        for name in ["noprofile", "nosanitize_coverage"] {
            function.add_attribute(AttributeLoc::Function, ir.create_attribute(name));
        }
        ir
    }

    /// As [`Self::start_function`], for a function with a version's vector code.
    fn start_version(
        &self,
        role: &str,
        signature: FunctionType<'static>,
        nest_location: &SourceLocation,
        version: &Version,
    ) -> IrBuilder {
        let extension = version.extension.map(|extension| format!(".{extension:?}").to_lowercase()).unwrap_or_default();
        let name = format!("{}.polyloom.{role}{extension}", self.original.name().trim_start_matches('\u{1}'));
        let ir = self.start_function(&name, &format!("{role}{extension}"), signature, nest_location);
        self.copy_placement(ir.get_function());
        let set = |key: &str, value: &str| ir.set_function_attribute(key, value);
        // Link-time optimization would otherwise turn loops into calls that the original does not make.
        let LibraryCalls { memcpy, memmove, memset } = version.target.library_calls;
        for (name, _) in [("memcpy", memcpy), ("memmove", memmove), ("memset", memset)].iter().filter(|call| !call.1) {
            set(&format!("no-builtin-{name}"), "");
        }
        let bits = (version.target.vector_bytes * 8).to_string();
        set("min-legal-vector-width", &bits);
        set("prefer-vector-width", &bits);
        if let Some(extension) = version.extension {
            let added = extension.list_features().iter().map(|feature| format!("+{feature}"));
            let original_features =
                self.original.get_string_attribute("target-features").filter(|features| !features.is_empty());
            set("target-features", &original_features.into_iter().chain(added).collect::<Vec<_>>().join(","));
        }
        ir
    }

    /// Puts `function` in the section and the comdat of the original, so that the linker keeps or discards both.
    fn copy_placement(&self, function: Function) {
        let raw = function.as_value_ref();
        unsafe {
            let section = LLVMGetSection(self.original.raw());
            if !section.is_null() {
                LLVMSetSection(raw, section);
            }
            LLVMSetComdat(raw, get_joinable_comdat(self.original));
        }
    }

    /// Sets the debug location of the instructions that `ir` emits next to `location`.
    pub fn set_debug_location(&self, ir: &IrBuilder, location: &SourceLocation) {
        unsafe {
            LLVMSetCurrentDebugLocation2(
                ir.builder.as_mut_ptr(),
                self.original.create_debug_location(location, ir.get_function().as_value_ref()),
            )
        }
    }

    /// Verifies each function, and runs [`CLEAN_UP`] on it.
    pub fn verify_and_simplify(&self) -> Result<()> {
        for &function in self.generated.borrow().iter() {
            if !function.verify(tracing::enabled!(tracing::Level::DEBUG)) {
                tracing::debug!("{function}");
                return Err(Refusal::bug("the new code is not valid IR"));
            }
            let error: LLVMErrorRef = unsafe {
                let options = LLVMCreatePassBuilderOptions();
                let error =
                    LLVMRunPassesOnFunction(function.as_value_ref(), CLEAN_UP.as_ptr(), std::ptr::null_mut(), options);
                LLVMDisposePassBuilderOptions(options);
                error
            };
            if !error.is_null() {
                unsafe { LLVMConsumeError(error) };
                return Err(Refusal::bug("LLVM cannot parse the clean-up pipeline"));
            }
        }
        Ok(())
    }

    /// Returns the function `name`, if it was started here.
    pub fn find_started(&self, name: &str) -> Option<Function> {
        self.generated.borrow().iter().copied().find(|function| function.get_name().to_bytes() == name.as_bytes())
    }

    /// Leaves the functions in the module, except `inlined`, which is deleted.
    pub fn keep_all_but(self, inlined: Option<Function>) {
        self.generated.borrow_mut().retain(|&function| Some(function) == inlined);
    }
}

/// What is needed to emit the functions of one version.
#[derive(Clone, Copy)]
pub struct VersionContext<'a> {
    pub functions: &'a Functions,
    pub version: &'a Version,
    /// The source location of the nest.
    pub nest_location: &'a SourceLocation,
}

impl VersionContext<'_> {
    pub fn start_function(self, role: &str, signature: FunctionType<'static>) -> IrBuilder {
        self.functions.start_version(role, signature, self.nest_location, self.version)
    }
}

impl Drop for Functions {
    fn drop(&mut self) {
        for function in self.generated.take() {
            unsafe {
                let raw = function.as_value_ref();
                LLVMReplaceAllUsesWith(raw, LLVMGetPoison(LLVMTypeOf(raw)));
                function.delete();
            }
        }
    }
}

/// Gives `global` hidden `linkonce_odr` linkage and its own comdat: one copy for each executable or shared library.
pub fn share_across_modules(ir: &IrBuilder, global: GlobalValue<'static>) {
    global.set_linkage(Linkage::LinkOnceODR);
    global.set_visibility(GlobalVisibility::Hidden);
    global.set_comdat(ir.module.get_or_insert_comdat(&global.get_name().to_string_lossy()));
}

/// Returns the comdat of `original`, or null if it has none or must stay inlinable. Link-time optimization, for which
/// clang sets the module flag `EnableSplitLTOUnit`, may inline it, and removes unused kernels without a comdat.
fn get_joinable_comdat(original: host::Function) -> LLVMComdatRef {
    if original.has_attribute("alwaysinline") || original.module().has_flag("EnableSplitLTOUnit") {
        std::ptr::null_mut()
    } else {
        unsafe { LLVMGetComdat(original.raw()) }
    }
}

/// Marks `original` `noinline` if its kernels are in its comdat. A copy that a later pipeline inlined elsewhere
/// would refer to their local symbols, which the linker may discard.
pub fn prevent_inlining_out_of_comdat(original: host::Function) {
    if !get_joinable_comdat(original).is_null() {
        let function = unsafe { Function::new(original.raw()) }.expect("a function");
        function.add_attribute(AttributeLoc::Function, IrBuilder::new(original.module()).create_attribute("noinline"));
    }
}

fn is_inherited(attribute: Attribute) -> bool {
    if attribute.is_string() {
        return !NOT_INHERITED.iter().any(|name| name.as_bytes() == attribute.get_string_kind_id().to_bytes());
    }
    INHERITED.iter().any(|name| Attribute::get_named_enum_kind_id(name) == attribute.get_enum_kind_id())
}
