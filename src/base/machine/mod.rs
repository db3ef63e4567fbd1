//! The abstract machine on which the interpreters of scops, plans and kernels run.

pub mod arithmetic;
pub mod memory;

/// The error describes the invalid operation that the interpreted program performed.
pub type ExecutionResult<T> = Result<T, String>;
