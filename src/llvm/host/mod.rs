//! The host compiler: its LLVM version, its module and functions, its diagnostics and its time traces.

mod module;
mod platform;
mod trace;
mod version;

pub use module::{Function, Module};
pub use trace::{init_logging, trace_phase};
pub use version::{LLVM_VERSIONS, is_llvm_supported, list_llvm_versions, select_shim};
