// The interface of generated drivers, which are written in C for kernels of every language.
//
// A driver first executes the kernel's control flow to compute the extents of its arrays. If that takes too many
// iterations or a subscript is out of range, the trial restarts with new sizes. So a kernel receives only valid input.
#pragma once
#include "kernel.h"

typedef _Complex double complex_double;

struct shape {
  long extent[MAX_RANK];
};

// The layout of `std::vector` in libstdc++ and libc++. `prelude.rs` converts it to a `Vec`.
struct vector {
  char *begin, *end, *capacity_end;
};

// The layout of `Tensor` in `prelude.hpp`.
struct tensor {
  ulong pitches[MAX_RANK - 1];
  struct vector values;
};

// TOTALS, COUNTS and END_MARKERS are the `int` columns of a table. A count is zero only after a nonzero end marker.
enum content { BYTES, FLOATS, DOUBLES, POINTERS, TOTALS, COUNTS, END_MARKERS };
enum aliasing { NO_ALIAS, MAY_ALIAS };
enum access { READ_WRITE, READ_ONLY };

// The unusual condition that a trial injects.
enum injection {
  NO_INJECTION,
  OVERLAP,
  ERROR_EXIT,
  SHORT_PITCH,
  UNUSUAL_STRIDE,
  SPECIAL_VALUES,
  SIGNED_ZEROS,
  DIRECTED_ROUNDING,
  INJECTION_COUNT
};

// Three builds of one kernel. Either `unoptimized` or `plain` may be null.
struct program {
  void (*run_driver)(void);
  void *unoptimized, *plain, *transformed;
};

void begin_trial(ulong seed);
int is_injected(enum injection injection);
long draw_size(void);
ulong draw_origin(void);
long draw_divisor(void);

// Returns `high` unless the trial injects ERROR_EXIT, and then `middle` or `low`.
#define DRAW_LIMIT(low, middle, high) (!is_injected(ERROR_EXIT) ? (high) : draw_below(3) ? (middle) : (low))

// Returns a random number in [0, `bound`).
long draw_below(long bound);

// Returns the distance between rows of `extent` elements. It is below `extent` only if `may_be_short`.
long draw_pitch(long extent, int may_be_short);

// Returns the length for the bounds checks of an array of `length` elements. ERROR_EXIT may shorten it.
long draw_checked_length(long length);

// Restarts the trial with new sizes unless `condition` holds.
void require(int condition);
void count_iteration(void);
void record_access(struct shape *shape, long first, long second, long third, long fourth);

void *create_array(enum content content, long count, long element_bytes, enum aliasing aliasing, enum access access);
void *create_row_pointers(enum content content, const long *extents, int rank, long element_bytes, enum access access);

// Returns vectors nested `rank` deep. If `is_checked`, ERROR_EXIT may shorten some of them.
struct vector *create_vectors(enum content content, const long *extents, int rank, long element_bytes,
                              enum aliasing aliasing, enum access access, int is_checked);

// Copies `bytes` bytes at `descriptor` to a buffer between guard pages.
void *create_descriptor(const void *descriptor, long bytes, enum access access);

// Returns storage for `count` elements inside the buffer of `dead_array`, or in a new buffer if they do not fit.
void *reuse_array(void *dead_array, long count, long element_bytes);
void register_global(enum content content, void *global, long bytes);

// Declares that a pointer argument need not be valid unless the kernel dereferences it, as in C. Under ERROR_EXIT, a
// buffer that the unoptimized kernel does not access is then inaccessible to the other builds.
void allow_dangling_pointers(void);

// Each returns the next build to call. `finish_call` compares or restores memory, and returns null after the last.
void *begin_calls(int compares_errno);
void *finish_call(void);
extern void *abort_target[5];

#ifdef __NO_MATH_ERRNO__
#define HAS_ERRNO 0
#else
#define HAS_ERRNO 1
#endif

// Calls each build of the kernel, whose type is `signature`, on the same memory.
#define COMPARE(...)                                                                                                   \
  for (signature *volatile build = begin_calls(HAS_ERRNO); build; build = finish_call())                               \
    if (!__builtin_setjmp(abort_target))                                                                               \
  record_event(build(__VA_ARGS__))
