//! Converts strings to and from the representations of LLVM's C API.

use std::ffi::{CString, c_char};

use llvm_sys::core::LLVMGetValueName2;
use llvm_sys::prelude::LLVMValueRef;

/// Returns `text` up to its first NUL.
pub fn to_c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies the string that `get_string` returns. Its argument receives the length in bytes.
///
/// # Safety
/// `get_string` must return null, or a pointer to that many bytes.
pub unsafe fn read_counted_string<Length: Default + TryInto<usize>>(
    get_string: impl FnOnce(&mut Length) -> *const c_char,
) -> String {
    let mut length = Length::default();
    let start = get_string(&mut length);
    let length = length.try_into().unwrap_or(0);
    // SAFETY: guaranteed by the caller.
    let bytes = if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), length) } };
    String::from_utf8_lossy(bytes).into_owned()
}

/// # Safety
/// `value` is valid.
pub unsafe fn get_value_name(value: LLVMValueRef) -> String {
    // SAFETY: LLVM returns the name and its length.
    unsafe { read_counted_string(|length: &mut usize| LLVMGetValueName2(value, length)) }
}
