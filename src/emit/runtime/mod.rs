//! Run-time support that is generated as IR, so that a program needs no Polyloom library.

pub mod counters;
pub mod cpu_features;
pub mod errno;
pub mod float_environment;
pub mod openmp;
pub mod profile;
pub mod scratch;
mod slots;
mod system;
