//! Macros that declare isl's object types and functions. An argument by value is `__isl_take`, and one by reference is
//! `__isl_keep`.

use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_void};

use super::context::{Raw, get_context, get_last_error};
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation};

/// Converts a Rust value to an argument of an isl function.
pub trait Argument {
    type Raw;
    fn into_raw(self) -> Self::Raw;
}

/// Converts the result of an isl function to a Rust value.
pub trait Returned {
    type Raw;
    /// # Safety
    /// The caller must own `raw` if it is a non-null object or an allocated string.
    unsafe fn from_raw(raw: Self::Raw) -> Self;
}

macro_rules! object {
    ($(#[$doc:meta])* $vis:vis $name:ident, $prefix:literal) => {
        $(#[$doc])*
        $vis struct $name($crate::isl::context::Raw);

        const _: () = {
            use $crate::isl::context::Raw;
            use $crate::isl::object::{Argument, Returned};

            impl Argument for $name {
                type Raw = Raw;
                fn into_raw(self) -> Raw {
                    std::mem::ManuallyDrop::new(self).0
                }
            }

            impl Argument for &$name {
                type Raw = Raw;
                fn into_raw(self) -> Raw {
                    self.0
                }
            }

            impl Returned for $name {
                type Raw = Raw;
                unsafe fn from_raw(raw: Raw) -> Self {
                    Self(raw)
                }
            }

            impl Clone for $name {
                fn clone(&self) -> Self {
                    call!(concat!($prefix, "_copy"), (self, &$name) -> $name)
                }
            }

            impl Drop for $name {
                fn drop(&mut self) {
                    std::mem::forget(call!(concat!($prefix, "_free"), (&*self, &$name) -> $name));
                }
            }
        };
    };
}

/// Implements `Display` and `Debug` with isl's notation.
macro_rules! printable {
    ($name:ident, $prefix:literal) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let text = call!(concat!($prefix, "_to_str"), (self, &$name) -> $crate::base::refusal::Result<String>);
                f.write_str(text.as_deref().unwrap_or("<failed>"))
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

/// Calls the isl function `$symbol`, given each argument with its type, and the result type.
macro_rules! call {
    ($symbol:expr, $(($value:expr, $ty:ty)),* -> $result:ty) => {{
        #[allow(clashing_extern_declarations)]
        unsafe extern "C" {
            #[link_name = $symbol]
            fn isl_function($(_: <$ty as $crate::isl::object::Argument>::Raw),*)
                -> <$result as $crate::isl::object::Returned>::Raw;
        }
        // SAFETY: the types encode the ownership annotations of isl's headers, and isl accepts null objects.
        unsafe {
            <$result as $crate::isl::object::Returned>::from_raw(isl_function(
                $(<$ty as $crate::isl::object::Argument>::into_raw($value)),*
            ))
        }
    }};
}

/// Declares methods that have their isl names without `$prefix`. `take` consumes `self`, `keep` borrows it, and `new`
/// has none.
macro_rules! methods {
    ($name:ident, $prefix:literal; $($mode:ident $method:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {
        impl $name {
            $(methods!(@$mode $name, $prefix, $method($($argument: $ty),*) -> $result);)*
        }
    };
    (@take $name:ident, $prefix:literal, $method:ident($($argument:ident: $ty:ty),*) -> $result:ty) => {
        #[must_use]
        #[allow(clippy::wrong_self_convention, reason = "the names are isl's")]
        pub fn $method(self, $($argument: $ty),*) -> $result {
            call!(concat!($prefix, "_", stringify!($method)), (self, $name) $(, ($argument, $ty))* -> $result)
        }
    };
    (@keep $name:ident, $prefix:literal, $method:ident($($argument:ident: $ty:ty),*) -> $result:ty) => {
        pub fn $method(&self, $($argument: $ty),*) -> $result {
            call!(concat!($prefix, "_", stringify!($method)), (self, &$name) $(, ($argument, $ty))* -> $result)
        }
    };
    (@new $name:ident, $prefix:literal, $method:ident($($argument:ident: $ty:ty),*) -> $result:ty) => {
        pub fn $method($($argument: $ty),*) -> $result {
            call!(concat!($prefix, "_", stringify!($method)), $(($argument, $ty)),* -> $result)
        }
    };
}

/// Returns the elements of the isl list that `$getter` returns for `$owner`.
macro_rules! list {
    ($getter:literal, $owner:expr, $owner_type:ty, $prefix:literal, $element:ty) => {{
        object!(List, $prefix);
        let list = call!($getter, ($owner, $owner_type) -> List);
        let size = call!(concat!($prefix, "_size"), (&list, &List) -> $crate::base::refusal::Result<usize>);
        size.map(|size| {
            (0..size).map(|index| call!(concat!($prefix, "_get_at"), (&list, &List), (index, usize) -> $element)).collect::<Vec<_>>()
        })
    }};
}

/// The argument that passes the thread's context.
pub struct Context;

impl Argument for Context {
    type Raw = Raw;
    fn into_raw(self) -> Raw {
        get_context()
    }
}

impl Argument for usize {
    type Raw = c_uint;
    fn into_raw(self) -> c_uint {
        self as c_uint
    }
}

impl Argument for c_long {
    type Raw = c_long;
    fn into_raw(self) -> c_long {
        self
    }
}

impl Argument for &CStr {
    type Raw = *const c_char;
    fn into_raw(self) -> *const c_char {
        self.as_ptr()
    }
}

/// A status or an enumerator, negative on failure.
impl Returned for c_int {
    type Raw = c_int;
    unsafe fn from_raw(raw: c_int) -> Self {
        raw
    }
}

impl Returned for c_long {
    type Raw = c_long;
    unsafe fn from_raw(raw: c_long) -> Self {
        raw
    }
}

impl Returned for Result<bool> {
    type Raw = c_int;
    unsafe fn from_raw(raw: c_int) -> Self {
        if raw < 0 { Err(get_last_error()) } else { Ok(raw != 0) }
    }
}

impl Returned for Result<usize> {
    type Raw = c_int;
    unsafe fn from_raw(raw: c_int) -> Self {
        usize::try_from(raw).map_err(|_| get_last_error())
    }
}

/// A string that isl still owns.
impl Returned for Option<String> {
    type Raw = *const c_char;
    unsafe fn from_raw(raw: *const c_char) -> Self {
        // SAFETY: not null, so a C string.
        (!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned())
    }
}

/// A string whose ownership isl transfers to the caller.
impl Returned for Result<String> {
    type Raw = *mut c_char;
    unsafe fn from_raw(raw: *mut c_char) -> Self {
        unsafe extern "C" {
            fn free(pointer: *mut c_void);
        }
        // SAFETY: null or a C string from `malloc`.
        unsafe {
            let text = Option::<String>::from_raw(raw);
            free(raw.cast());
            text.ok_or_else(get_last_error)
        }
    }
}

object!(
    /// An arbitrary-precision rational number.
    pub Val,
    "isl_val"
);
methods! { Val, "isl_val";
    keep is_int() -> Result<bool>;
    keep abs_eq(other: &Val) -> Result<bool>;
    take mul(other: Val) -> Val;
}

impl From<i64> for Val {
    fn from(value: i64) -> Self {
        call!("isl_val_int_from_si", (Context, Context), (value, c_long) -> Val)
    }
}

impl Val {
    pub fn to_integer(&self) -> Result<i64> {
        if self.is_int()? {
            let low = call!("isl_val_get_num_si", (self, &Val) -> c_long);
            if self.abs_eq(&low.into())? {
                return Ok(low);
            }
        }
        Err(Refusal::unsupported("a bound or subscript needs more than 64 bits", &SourceLocation::default()))
    }
}
