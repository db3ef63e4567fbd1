//! Matches the LLVM version of the host against the versions that this build has a shim for.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicU32, Ordering};

/// The major versions that this build has a shim for, such as `22, 23`.
pub const LLVM_VERSIONS: &str = env!("POLYLOOM_LLVM_VERSIONS");

/// Selects the shim that the `polyloom_*` functions jump to. See `build/shim.rs`.
#[unsafe(export_name = "polyloom_host_llvm_major")]
static HOST_LLVM_MAJOR: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<unsafe extern "C" fn(&mut u32, &mut u32, &mut u32)>;
}

/// Returns the major versions of [`LLVM_VERSIONS`], oldest first.
pub fn list_llvm_versions() -> impl Iterator<Item = u32> {
    LLVM_VERSIONS.split(", ").flat_map(str::parse)
}

pub fn is_llvm_supported(major: u32) -> bool {
    list_llvm_versions().any(|supported| supported == major)
}

/// Returns `None` before LLVM 16, which added `LLVMGetVersion`.
fn query_host_version() -> Option<[u32; 3]> {
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: a null handle searches the whole process, and the signature of the function has never changed.
    unsafe { dlsym(std::ptr::null_mut(), c"LLVMGetVersion".as_ptr())?(&mut major, &mut minor, &mut patch) };
    Some([major, minor, patch])
}

/// Must precede every call to the shim. Exits the process if there is no shim for the host: an older host reserves
/// too little space for the result of `llvmGetPassPluginInfo`, so even returning is unsafe.
pub fn select_shim() {
    let version = match query_host_version() {
        Some([major, ..]) if is_llvm_supported(major) => return HOST_LLVM_MAJOR.store(major, Ordering::Relaxed),
        Some([major, minor, patch]) => format!("{major}.{minor}.{patch}"),
        None => "15 or older".into(),
    };
    eprintln!(
        "polyloom: error: this compiler has LLVM {version}, but the plugin is for LLVM {LLVM_VERSIONS}; \
         use a compiler with such an LLVM, or install a Polyloom that was built for this one"
    );
    std::process::exit(1);
}
