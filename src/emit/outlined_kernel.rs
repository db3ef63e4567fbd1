//! The generated functions for one region, before they are spliced into the original function.

use super::builder::Function;
use super::functions::Functions;
use super::runtime::profile::Profile;
use crate::base::SourceLocation;
use crate::llvm::RegionInterface;

/// Generated functions that have no caller yet. Dropping this value deletes them from the module.
pub struct OutlinedKernel {
    pub(super) functions: Functions,
    pub(super) entry: Function,
    pub(super) interface: RegionInterface,
    pub(super) nest_location: SourceLocation,
    pub(super) profile: Option<Profile>,
}
