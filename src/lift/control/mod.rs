//! Linearizes a region's control flow: program points, path conditions and trip counts.

mod branches;
pub mod context;
pub mod linear_cfg;
pub mod linear_region;
pub mod linearize;
mod trip_count;
mod unreachable;
