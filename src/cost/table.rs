//! The constants of the cost model; the costs of single operations are in `op_cost.rs`. They approximate a recent x86
//! or Arm core, and all targets share them. They are hand-tuned estimates, not the output of a calibration.

// Nominal sizes. Trip counts are unknown at compile time, so schedules are compared at these values.

/// The element count of an array, chosen to exceed L2.
pub const NOMINAL_ELEMENT_COUNT: f64 = 2e6;
/// The trip count of a time loop: an outermost loop whose induction variable is in no subscript.
pub const NOMINAL_TIME_STEPS: f64 = 100.0;
/// The extent of each dimension of a sliding window, such as a convolution kernel.
pub const NOMINAL_WINDOW_EXTENT: f64 = 6.0;
/// The fraction of its nominal value that an unknown extent is assumed to have when padding is estimated.
pub const PADDED_EXTENT_FRACTION: f64 = 0.3;
/// The lower bound on an unknown extent when padding and partial tiles are estimated.
pub const MIN_UNKNOWN_EXTENT: f64 = 100.0;
/// A bound is triangular only if it relates two loops whose nominal extents exceed this.
pub const MIN_TRIANGULAR_EXTENT: f64 = 64.0;
/// A statement is cold if another has more than this many times its instances.
pub const COLD_STATEMENT_RATIO: f64 = 50.0;
/// A statement is hotter than an earlier one only if it has more than this many times its instances.
pub const HOTTER_STATEMENT_RATIO: f64 = 1.05;

// Loads and stores that hit L1.

/// One scalar, broadcast or aligned vector load.
pub const LOAD_CYCLES: f64 = 0.5;
/// The cost of a store beyond that of the corresponding load.
pub const STORE_EXTRA_CYCLES: f64 = 0.5;
/// An unaligned vector load costs one more cycle per this many bytes, because it may span two cache lines.
pub const UNALIGNED_BYTES_PER_CYCLE: f64 = 128.0;
/// One of the vector loads that feed an in-register transpose.
pub const TRANSPOSE_LOAD_CYCLES: f64 = 0.7;
/// One vector in one of the log2(unroll factor) shuffle stages of an in-register transpose.
pub const TRANSPOSE_STAGE_CYCLES: f64 = 0.4;
/// One lane of a non-contiguous access in a group that is only read.
pub const GATHER_LANE_CYCLES: f64 = 1.2;
/// One lane of a non-contiguous access in a group that is written.
pub const SCATTER_LANE_CYCLES: f64 = 4.0;
/// One lane of a non-contiguous access in a group that is written and irregular.
pub const IRREGULAR_SCATTER_LANE_CYCLES: f64 = 6.0;
/// The test, in each copy, of whether any lane needs a predicated lane-invariant element.
pub const MASK_TEST_CYCLES: f64 = 2.0;
/// The cost of a predicated vector store beyond a plain one, on a target without mask registers.
pub const MASKED_STORE_CYCLES: f64 = 6.0;
/// The shuffle that derives a vector from the vector at the adjacent address.
pub const SHIFT_SHUFFLE_CYCLES: f64 = 0.35;
/// The weight of a store that is sunk out of the innermost loop, relative to a hoisted load.
pub const SUNK_STORE_WEIGHT: f64 = 2.0;
/// The factor on a store that targets a new cache line in each iteration.
pub const STRIDED_STORE_FACTOR: f64 = 2.5;
/// Packing one vector, excluding its lanes. The cost is amortized over the reuses of the vector.
pub const PACK_VECTOR_CYCLES: f64 = 2.0;
/// Packing one vector for the first time, excluding its lanes. The run-time size test uses it.
pub const FIRST_PACK_VECTOR_CYCLES: f64 = 6.0;
/// Packing one lane.
pub const PACK_LANE_CYCLES: f64 = 0.5;

// The pipeline.

/// Entering and leaving an innermost loop.
pub const LOOP_ENTRY_CYCLES: f64 = 25.0;
/// The increment and the branch of one iteration.
pub const LOOP_BRANCH_CYCLES: f64 = 0.3;
/// The sum of arithmetic, load and store cycles that the core can issue in one cycle.
pub const ISSUE_PARALLELISM: f64 = 2.2;
/// The fraction of the load and store cycles that does not overlap with the bottleneck.
pub const EXPOSED_ACCESS_FRACTION: f64 = 0.15;
/// The fraction of the smaller of compute and memory cycles that does not overlap with the larger.
pub const NON_OVERLAPPED_FRACTION: f64 = 0.3;
/// The latency of the shuffle that passes each value of a wavefront to the next lane.
pub const WAVEFRONT_SHUFFLE_LATENCY: f64 = 5.0;
/// The number of iterations whose recurrences across the copies overlap in out-of-order execution.
pub const OVERLAPPED_RECURRENCE_COUNT: f64 = 3.5;
/// The number of iterations of a small loop body that fit in the out-of-order window.
pub const OUT_OF_ORDER_ITERATIONS: i64 = 40;
/// A statement in a scalarized partial tile, which passes its result through memory.
pub const SCALARIZED_STATEMENT_CYCLES: f64 = 5.0;
/// The cost of each operation in a scalarized partial tile beyond its reciprocal throughput.
pub const SCALARIZED_OPERATION_CYCLES: f64 = 0.3;
/// One copy of a partial tile that executes with masks.
pub const MASKED_COPY_CYCLES: f64 = 15.0;

// Register pressure. Spill costs are per register and iteration.

/// The vector registers that are reserved for short-lived operands.
pub const RESERVED_VECTOR_REGISTERS: i64 = 2;
/// The general-purpose registers that are available for pointers.
pub const ADDRESS_REGISTERS: f64 = 9.0;
/// Spilling an accumulator, or a value that several copies share.
pub const ACCUMULATOR_SPILL_CYCLES: f64 = 0.7;
/// Reloading a transposed or loop-invariant vector.
pub const VECTOR_RELOAD_CYCLES: f64 = 0.3;
/// Reloading a pointer.
pub const POINTER_RELOAD_CYCLES: f64 = 0.2;

// The caches.

/// The size of a cache line.
pub const CACHE_LINE_BYTES: i64 = 64;
/// The fraction of a cache that a working set can fill without evictions.
pub const USABLE_CACHE_FRACTION: f64 = 0.8;
/// Transferring a prefetched line from L2.
pub const L2_LINE_CYCLES: f64 = 1.5;
/// Transferring a prefetched line from L3 or main memory.
pub const MEMORY_LINE_CYCLES: f64 = 4.5;
/// The part of the first transfer of a line into a cache tile that does not overlap with computation.
pub const COLD_MISS_LINE_CYCLES: f64 = 3.0;
/// The factor on the traffic of a line that must be written back.
pub const WRITE_BACK_FACTOR: f64 = 1.5;
/// The number of sequential address streams that the hardware prefetcher tracks.
pub const PREFETCH_STREAM_COUNT: f64 = 40.0;
/// The startup cost of the prefetcher on each contiguous range, in line transfers.
pub const PREFETCH_STARTUP_LINES: f64 = 4.0;
/// The data size up to which the original loops are not memory-bound, as a multiple of the size of L2.
pub const LAST_LEVEL_CACHE_TO_L2_RATIO: f64 = 4.0;
/// The factor on the memory cycles of a cold statement, which needs its own pass once it is distributed.
pub const EXTRA_PASS_FACTOR: f64 = 2.0;
/// The factor on the cold misses of a skewed time tile, which reloads data that adjacent tiles have accessed.
pub const SKEWED_TILE_MISS_FACTOR: f64 = 2.0;
/// The assumed change of a non-affine or data-dependent subscript per iteration, in elements.
pub const IRREGULAR_SLOPE: i64 = 3;
/// The assumed value of an innermost stride that is not a constant.
pub const UNKNOWN_STRIDE_BYTES: i64 = 1 << 12;

// The original loops, as LLVM compiles them.

/// The interleave count of LLVM's loop vectorizer.
pub const ORIGINAL_INTERLEAVE_COUNT: i64 = 2;
/// The largest stride, in elements, that LLVM's loop vectorizer loads as whole vectors and shuffles.
pub const MAX_INTERLEAVE_FACTOR: i64 = 8;
/// The shuffles that separate or merge one vector of an interleaved access.
pub const INTERLEAVE_SHUFFLE_CYCLES: f64 = 0.5;
/// The factor on a scalarized operation: the original saves fewer registers around a call and extracts no lanes.
pub const ORIGINAL_CALL_FACTOR: f64 = 0.6;
/// The divisor of the loop-entry and partial-tile costs, since the original loops have simpler bounds.
pub const ORIGINAL_OVERHEAD_DIVISOR: f64 = 8.0;
/// The executed fraction of an inner loop that a data-dependent branch can skip entirely.
pub const SKIPPED_LOOP_FRACTION: f64 = 0.02;
/// The executed fraction of a scalar loop whose iterations a data-dependent branch can skip.
pub const SKIPPED_ITERATION_FRACTION: f64 = 0.3;
/// The factor on a vectorized loop over 8-bit or 16-bit integers, for which instructions combine several operations.
pub const NARROW_INTEGER_FRACTION: f64 = 0.3;

// The run-time checks.

/// The fixed cost of the kernel call, the run-time checks and the allocation of scratch memory.
pub const KERNEL_CALL_CYCLES: f64 = 1000.0;
/// Checking one entry of a pointer table.
pub const POINTER_CHECK_CYCLES: f64 = 25.0;
/// One iteration of a scan over data, excluding the operations in its body.
pub const SCAN_ITERATION_CYCLES: f64 = 1.0;
/// One operation in the body of a scan.
pub const SCAN_OPERATION_CYCLES: f64 = 0.3;
