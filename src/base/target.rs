//! The properties of the target that scheduling and code generation depend on.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub vector_bytes: i64,
    pub vector_registers: i64,
    pub fused_multiply_add: bool,
    /// Whether LLVM's vectorizer splits the multiply-adds of an ordered reduction, in some of the iterations.
    pub unfuses_sums: bool,
    /// The minimum and maximum instructions treat -0 and +0 as equal, and return an operand by its position.
    pub has_positional_min_max: bool,
    /// Whether a masked load or store costs about as much as an unmasked one.
    pub has_cheap_masks: bool,
    /// The size of the widest vector that supports x86's multiply-add of 16-bit pairs, or zero.
    pub pair_product_bytes: i64,
    /// The maximum number of outer-loop iterations that one wavefront executes in vector lanes.
    pub max_wavefront_lanes: i64,
    /// The approximate number of independent operations that complete within the latency of one floating-point
    /// addition.
    pub operations_per_add_latency: usize,
    pub l1_bytes: i64,
    pub l2_bytes: i64,
    /// Whether the code runs as a Linux process, so that it may use system calls, threads and run-time dispatch.
    pub is_hosted: bool,
    /// Whether the code model allows the static pool of scratch memory.
    pub has_scratch_memory: bool,
    pub library_calls: LibraryCalls,
}

/// The library functions that the original function calls, and that the new code may therefore call too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LibraryCalls {
    pub memcpy: bool,
    pub memmove: bool,
    pub memset: bool,
}

impl Target {
    pub const SSE2: Self = Self {
        vector_bytes: 16,
        vector_registers: 16,
        fused_multiply_add: false,
        unfuses_sums: false,
        has_positional_min_max: true,
        has_cheap_masks: false,
        pair_product_bytes: 16,
        max_wavefront_lanes: 16,
        operations_per_add_latency: 10,
        l1_bytes: 32 << 10,
        l2_bytes: 512 << 10,
        is_hosted: true,
        has_scratch_memory: true,
        library_calls: LibraryCalls { memcpy: true, memmove: true, memset: true },
    };
    pub const NEON: Self = Self {
        pair_product_bytes: 0,
        vector_registers: 32,
        fused_multiply_add: true,
        unfuses_sums: true,
        has_positional_min_max: false,
        ..Self::SSE2
    };
    pub const AVX2: Self = Self { vector_bytes: 32, pair_product_bytes: 32, fused_multiply_add: true, ..Self::SSE2 };
    pub const AVX512: Self = Self {
        vector_bytes: 64,
        pair_product_bytes: 64,
        vector_registers: 32,
        has_cheap_masks: true,
        l2_bytes: 1 << 20,
        ..Self::AVX2
    };

    /// Returns true if a vector fills a cache line. An unaligned load then spans two lines, and a shuffle is cheaper.
    pub fn prefers_shuffles_to_loads(&self) -> bool {
        self.vector_bytes == 64
    }
}
