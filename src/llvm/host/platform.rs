//! Derives the [`Platform`] from the attributes of a function and the flags of its module.

use super::module::{Function, Module};
use crate::base::platform::Platform;
use crate::base::refusal::Result;
use crate::base::target::LibraryCalls;
use crate::base::{Refusal, SourceLocation};
use crate::llvm::function::FunctionView;
use crate::llvm::selection::FloatTarget;

/// The launcher sets this variable if it links the OpenMP runtime for a language that has no `-fopenmp`.
const OPENMP_VARIABLE: &str = "POLYLOOM_OPENMP";

/// Values of the module flag `Code Model`.
const TINY_CODE_MODEL: u64 = 0;
const KERNEL_CODE_MODEL: u64 = 2;

const SME_STATE_REASON: &str = "the function has SME state, which a call to new code would have to save";

/// The function attributes that rule out any transformation, each with the reason for the remark.
const UNSUPPORTED_ATTRIBUTES: [(&str, &str); 18] = [
    (
        "strictfp",
        "the function keeps the order of floating-point exceptions; build without -frounding-math, -ftrapping-math or FENV_ACCESS",
    ),
    ("noimplicitfloat", "the build forbids vector instructions that the source does not ask for"),
    ("sanitize_thread", "ThreadSanitizer must see the accesses as the source makes them"),
    ("sanitize_memory", "MemorySanitizer must see the accesses as the source makes them"),
    ("aarch64_pstate_sm_enabled", "the function runs in streaming mode, which has only scalable vectors"),
    ("aarch64_pstate_sm_compatible", "the function may run in streaming mode, which has only scalable vectors"),
    ("aarch64_pstate_sm_body", "the function runs in streaming mode, which has only scalable vectors"),
    ("aarch64_za_state_agnostic", SME_STATE_REASON),
    ("aarch64_new_za", SME_STATE_REASON),
    ("aarch64_in_za", SME_STATE_REASON),
    ("aarch64_out_za", SME_STATE_REASON),
    ("aarch64_inout_za", SME_STATE_REASON),
    ("aarch64_preserves_za", SME_STATE_REASON),
    ("aarch64_new_zt0", SME_STATE_REASON),
    ("aarch64_in_zt0", SME_STATE_REASON),
    ("aarch64_out_zt0", SME_STATE_REASON),
    ("aarch64_inout_zt0", SME_STATE_REASON),
    ("aarch64_preserves_zt0", SME_STATE_REASON),
];

impl Function {
    /// Returns true if the function is a candidate for optimization. Other functions get no remarks.
    pub fn is_optimized_for_speed(self) -> bool {
        !["optnone", "optsize", "minsize", "presplitcoroutine"].iter().any(|attribute| self.has_attribute(attribute))
            && self.is_emitted()
    }

    /// Returns a read-only view for lifting, which must be dropped before the function changes.
    pub fn get_view(self) -> FunctionView {
        let float_target = self.get_platform().map(|platform| FloatTarget::new(&platform)).unwrap_or_default();
        // SAFETY: the function has a body, and its analysis manager is valid while the pass runs.
        unsafe { FunctionView::new(self.raw(), self.analyses(), float_target) }
    }

    pub fn get_platform(self) -> Result<Platform> {
        if let Some((_, reason)) = UNSUPPORTED_ATTRIBUTES
            .iter()
            .find(|(name, _)| self.has_attribute(name) || self.get_string_attribute(name).is_some())
        {
            return Err(Refusal::unsupported(*reason, &SourceLocation::default()));
        }
        let [processor, tuning, feature_flags] =
            ["target-cpu", "tune-cpu", "target-features"].map(|key| self.get_string_attribute(key).unwrap_or_default());
        let calls = |name| self.calls_memory_function(name) && !self.module().defines(name);
        let code_model = self.module().get_integer_flag("Code Model");
        Ok(Platform {
            triple: self.module().triple(),
            has_narrow_pointers: self.module().pointer_bytes() < 8,
            features: self.module().list_features(&processor, &feature_flags),
            preferred_vector_bits: self.get_string_attribute("prefer-vector-width").and_then(|bits| bits.parse().ok()),
            has_library: self.get_string_attribute("no-builtins").is_none()
                && !self.module().defines("__errno_location"),
            library_calls: LibraryCalls { memcpy: calls("memcpy"), memmove: calls("memmove"), memset: calls("memset") },
            has_restricted_code_model: matches!(code_model, Some(TINY_CODE_MODEL | KERNEL_CODE_MODEL)),
            has_assembler: self.module().can_assemble(),
            processor,
            tuning,
            feature_flags,
        })
    }
}

impl Module {
    /// Returns true if the program will be linked with the OpenMP runtime.
    pub fn has_openmp(self) -> bool {
        self.has_flag("openmp") || std::env::var_os(OPENMP_VARIABLE).is_some_and(|value| value == "1")
    }

    /// Returns true if [`Self::has_openmp`] may be wrong: flang sets the same module flag for `-fopenmp-simd`, which
    /// links no runtime.
    pub fn may_lack_openmp_runtime(self) -> bool {
        self.list_producers().iter().any(|producer| producer.contains("flang"))
    }

    /// Returns true if the module is position-independent code that is not known to be part of an executable.
    pub fn may_be_shared_library(self) -> bool {
        self.has_flag("PIC Level") && !self.has_flag("PIE Level")
    }
}
