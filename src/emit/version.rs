//! One version of a region's kernel: the input of IR emission.

use crate::base::Target;
use crate::base::platform::Extension;
use crate::kernel::Kernel;

/// The kernel of a nest for one instruction set.
pub struct Version {
    /// `None` for the instruction set of the original function.
    pub extension: Option<Extension>,
    pub target: Target,
    pub kernel: Kernel,
}
