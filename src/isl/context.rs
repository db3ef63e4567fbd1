//! The thread's isl context, and the limit on the number of its operations.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_long, c_ulong, c_void};

use crate::base::refusal::Result;
use crate::base::{Phase, Refusal};

/// A pointer to an isl object or context. A null object stands for a failed operation.
pub type Raw = *mut c_void;

// `call!` declares the `isl_val` functions again, with other spellings of the same types.
#[allow(clashing_extern_declarations)]
unsafe extern "C" {
    fn isl_ctx_alloc() -> Raw;
    fn isl_ctx_free(context: Raw);
    fn isl_ctx_set_max_operations(context: Raw, limit: c_ulong);
    fn isl_ctx_reset_operations(context: Raw);
    fn isl_ctx_reset_error(context: Raw);
    fn isl_ctx_last_error(context: Raw) -> c_int;
    fn isl_ctx_last_error_msg(context: Raw) -> *const c_char;
    fn isl_options_set_on_error(context: Raw, action: c_int) -> c_int;
    fn isl_val_int_from_si(context: Raw, value: c_long) -> Raw;
    fn isl_val_free(value: Raw) -> Raw;
}

const NO_ERROR: c_int = 0;
const CONTINUE_ON_ERROR: c_int = 1;

thread_local! {
    static CONTEXT: Cell<Raw> = const { Cell::new(std::ptr::null_mut()) };
    static PHASE: Cell<Phase> = const { Cell::new(Phase::Lifting) };
    /// An upper bound on every budget, with which a test can exhaust the budget at any operation.
    #[cfg(test)]
    pub static MAX_BUDGET: Cell<u64> = const { Cell::new(u64::MAX) };
}

fn create_context() -> Raw {
    // SAFETY: neither call has a precondition.
    unsafe {
        let context = isl_ctx_alloc();
        assert!(!context.is_null(), "isl is out of memory");
        isl_options_set_on_error(context, CONTINUE_ON_ERROR);
        context
    }
}

/// Returns the current context, which is never null. Outside [`with_session`], it lives as long as the thread.
pub(super) fn get_context() -> Raw {
    if CONTEXT.get().is_null() {
        CONTEXT.set(create_context());
    }
    CONTEXT.get()
}

/// Runs `operation` on a new context, so that its operation counts do not depend on earlier calls.
pub fn with_session<T>(operation: impl FnOnce() -> T) -> T {
    struct ContextGuard(Raw);
    impl Drop for ContextGuard {
        fn drop(&mut self) {
            // SAFETY: isl does not free a context to which an object still refers.
            unsafe { isl_ctx_free(CONTEXT.replace(self.0)) }
        }
    }
    let _guard = ContextGuard(CONTEXT.replace(create_context()));
    operation()
}

/// Runs `operation` with a limit of `max_operations` isl operations. Budgets do not nest: each one resets the count.
pub fn with_budget<T>(phase: Phase, max_operations: u64, operation: impl FnOnce() -> Result<T>) -> Result<T> {
    let set_limit = |max_operations| {
        // SAFETY: the context is valid.
        unsafe {
            isl_ctx_set_max_operations(get_context(), max_operations);
            isl_ctx_reset_operations(get_context());
            isl_ctx_reset_error(get_context());
        }
    };
    #[cfg(test)]
    let max_operations = max_operations.min(MAX_BUDGET.get());
    PHASE.set(phase);
    set_limit(max_operations as c_ulong);
    let result = operation();
    set_limit(0);
    result
}

/// Returns the refusal for the query that has just failed.
pub(super) fn get_last_error() -> Refusal {
    // SAFETY: the context is valid, and its message is null or a string literal.
    unsafe {
        // A later error can overwrite the quota error, so the budget is probed separately.
        let (code, message) = (isl_ctx_last_error(get_context()), isl_ctx_last_error_msg(get_context()));
        // If no error is recorded, the null object comes from an earlier, exhausted budget.
        if code == NO_ERROR || is_budget_exhausted() {
            return Refusal::OverBudget(PHASE.get());
        }
        let message = message.as_ref().map_or_else(Default::default, |text| CStr::from_ptr(text).to_string_lossy());
        Refusal::bug(format!("isl failed with code {code}: {message}"))
    }
}

/// Returns true if the context rejects another operation.
fn is_budget_exhausted() -> bool {
    // SAFETY: the context is valid, and `isl_val_free` accepts null.
    unsafe {
        let probe = isl_val_int_from_si(get_context(), 0);
        isl_val_free(probe);
        probe.is_null()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isl::Set;

    #[test]
    fn links_bundled_isl_instead_of_pollys() {
        unsafe extern "C" {
            safe fn isl_version() -> *const c_char;
        }
        // SAFETY: isl returns a string literal.
        let version = unsafe { CStr::from_ptr(isl_version()) }.to_string_lossy();
        // Polly's copy reports isl-0.25. The bundled one is built outside git, with the small-integer optimization.
        assert_eq!(version.trim(), "UNKNOWN-IMath-32");
    }

    #[test]
    fn context_is_usable_after_exhausted_budget() {
        let triangle = || Set::parse("[n] -> { [i, j] : 0 <= j < i < n }").lexmin().is_empty();
        with_session(|| {
            for operations in 1..60 {
                assert_eq!(
                    with_budget(Phase::Verifying, operations, triangle),
                    Err(Refusal::OverBudget(Phase::Verifying))
                );
            }
            assert_eq!(with_budget(Phase::Verifying, 100_000, triangle), Ok(false));
        });
    }

    #[test]
    fn failed_object_prints_and_propagates_error() {
        let failed = Set::parse("not a set");
        assert_eq!(failed.to_string(), "<failed>");
        assert!(matches!(failed.clone().union(failed).list_basic_sets(), Err(Refusal::Bug(_))));
    }
}
