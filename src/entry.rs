//! The entry points that the host compiler calls. No panic unwinds out of them.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Once;

use llvm_sys::prelude::LLVMModuleRef;

use crate::base::Options;
use crate::base::options::OPTION_SPECS;
use crate::base::panic::{catch_panic, record_panics};
use crate::driver;
use crate::llvm::host::{self, Module};
use crate::llvm::to_c_string;

unsafe extern "C" {
    fn polyloom_register(builder: *mut c_void);
    fn polyloom_add_flag(name: *const c_char, help: *const c_char);
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn get_plugin_info() -> PluginInfo {
    static INITIALIZATION: Once = Once::new();
    INITIALIZATION.call_once(|| {
        host::select_shim();
        record_panics();
        host::init_logging();
        for option in OPTION_SPECS {
            // SAFETY: both are C strings, which the shim copies.
            unsafe { polyloom_add_flag(to_c_string(option.name).as_ptr(), to_c_string(option.help).as_ptr()) }
        }
    });
    PluginInfo {
        api_version: 2,
        name: c"polyloom".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: polyloom_register,
        before_code_generation: std::ptr::null(),
    }
}

/// Returns whether the module may have changed.
///
/// # Safety
/// The module and its `FunctionAnalysisManager` are valid, and the options are C strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn polyloom_run(
    raw: LLVMModuleRef,
    analyses: *mut c_void,
    flags: *const c_char,
    parameters: *const c_char,
    print: bool,
) -> bool {
    // SAFETY: guaranteed by the caller.
    let module = unsafe { Module::new(raw, analyses) };
    // SAFETY: guaranteed by the caller.
    let [flags, parameters] = [flags, parameters].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    let options = Options::from_environment()
        .and_then(|mut options| options.apply(&flags).and_then(|()| options.apply(&parameters)).map(|()| options));
    let Ok(options) = options.inspect_err(|error| module.emit_error(&error.to_string())) else { return false };
    let run = || {
        if print {
            driver::print_scops(module, &options);
        }
        Ok(!print && driver::optimize_module(module, &options))
    };
    catch_panic(run).unwrap_or_else(|bug| {
        module.emit_warning(&bug.to_string());
        true
    })
}
