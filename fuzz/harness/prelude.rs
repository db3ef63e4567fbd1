// Declarations for generated Rust kernels.
use std::mem::ManuallyDrop;
use std::ops::{Index, IndexMut};
use std::panic::{self, AssertUnwindSafe};

unsafe extern "C" {
    #[cold]
    safe fn record_event(code: i64);
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Triple<T> {
    x: T,
    y: T,
    z: T,
}

struct Matrix<T> {
    column_count: usize,
    values: Vec<T>,
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.values[row * self.column_count + column]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.values[row * self.column_count + column]
    }
}

/// `struct vector` of `harness.h`.
#[repr(C)]
struct RawVector {
    begin: *mut u8,
    end: *mut u8,
    capacity_end: *mut u8,
}

impl RawVector {
    /// Returns a `Vec` over the harness's buffer, which lies between guard pages. It must not be dropped or grown.
    #[inline(never)]
    unsafe fn to_vec<T>(&self) -> Vec<T> {
        let length = (self.end.addr() - self.begin.addr()) / size_of::<T>();
        unsafe { Vec::from_raw_parts(self.begin.cast(), length, length) }
    }

    /// Returns the result of `convert_row` for each element, which must be a `RawVector`.
    #[inline(never)]
    unsafe fn map_rows<T>(&self, convert_row: fn(&RawVector) -> T) -> Vec<T> {
        let raw_rows = ManuallyDrop::new(unsafe { self.to_vec::<RawVector>() });
        let mut rows = Vec::new();
        while rows.len() < raw_rows.len() {
            rows.push(convert_row(&raw_rows[rows.len()]));
        }
        rows
    }
}

/// Calls `body` and records its panic, if any. The message of a failed bounds check contains the index and the length.
#[inline(never)]
fn record_panic(body: &mut dyn FnMut() -> i64) -> i64 {
    panic::set_hook(Box::new(|info| {
        for &byte in info.payload_as_str().unwrap_or("").as_bytes() {
            record_event(byte.into());
        }
    }));
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or(-2)
}
