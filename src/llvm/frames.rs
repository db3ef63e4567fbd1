//! The inlining stack of a debug location.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::path::{Path, PathBuf};

use llvm_sys::prelude::{LLVMMetadataRef, LLVMValueRef};

type CharPointer = *const c_char;

unsafe extern "C" {
    fn polyloom_visit_frames(
        function: LLVMValueRef,
        location: LLVMMetadataRef,
        visit: unsafe extern "C" fn(
            *mut c_void,
            CharPointer,
            CharPointer,
            CharPointer,
            CharPointer,
            CharPointer,
            c_uint,
        ),
        state: *mut c_void,
    );
}

/// A function, and the location in it of a loop or of the inlined call that contains the loop.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The qualified name, the source name and the symbol, as far as they are known. Never empty.
    pub names: Vec<String>,
    pub file: PathBuf,
    /// Zero without debug information.
    pub line: u32,
}

unsafe extern "C" fn push_frame(
    frames: *mut c_void,
    name: CharPointer,
    symbol: CharPointer,
    qualified: CharPointer,
    directory: CharPointer,
    file: CharPointer,
    line: c_uint,
) {
    // SAFETY: the shim passes C strings.
    let [name, symbol, qualified, directory, file] =
        [name, symbol, qualified, directory, file].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    let is_rust_hash = |suffix: &str| suffix.len() == 16 && suffix.chars().all(|c| c.is_ascii_hexdigit());
    let qualified =
        qualified.rsplit_once("::h").filter(|(_, suffix)| is_rust_hash(suffix)).map_or(&*qualified, |(path, _)| path);
    let names =
        [qualified, &name].into_iter().filter(|name| !name.is_empty()).chain([&*symbol]).map(String::from).collect();
    // SAFETY: `frames` is the vector of `list_frames`.
    unsafe { (*frames.cast::<Vec<Frame>>()).push(Frame { names, file: Path::new(&*directory).join(&*file), line }) };
}

/// Returns the frames of `location`, innermost first. If `location` is null, returns only that of `function`.
///
/// # Safety
/// `function` is valid, and `location` is null or one of its debug locations.
pub(super) unsafe fn list_frames(function: LLVMValueRef, location: LLVMMetadataRef) -> Vec<Frame> {
    let mut frames = Vec::new();
    // SAFETY: guaranteed by the caller.
    unsafe { polyloom_visit_frames(function, location, push_frame, (&raw mut frames).cast()) };
    frames
}
