//! Converts a panic to a refusal, so that a bug in the plugin never fails a build.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use super::Refusal;
use super::refusal::Result;

thread_local! {
    /// The message and location of the latest panic on this thread.
    static PANIC_MESSAGE: Cell<String> = const { Cell::new(String::new()) };
}

/// Keeps the message of each panic for [`catch_panic`] instead of printing it. The plugin has its own copy of the
/// standard library, so this does not replace the panic hook of a host that is written in Rust.
pub fn record_panics() {
    panic::set_hook(Box::new(|panic| PANIC_MESSAGE.set(panic.to_string().replace('\n', " "))));
}

/// Runs `operation`, and returns [`Refusal::Bug`] if it panics.
pub fn catch_panic<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|_| Err(Refusal::Bug(PANIC_MESSAGE.take())))
}
