// Declarations for generated C and C++ kernels. It includes no header, to keep compile times short.
#pragma once

typedef signed char schar;
typedef unsigned char uchar;
typedef unsigned long ulong;

enum { FIXED_EXTENT = 96, LOCAL_LENGTH = 160, LOCAL_EXTENT = 40, MAX_RANK = 4 };

#define FOR_EACH_TYPE(X) X(double) X(float) X(long) X(int) X(unsigned) X(short) X(schar) X(uchar)

// clang-format off
#define DECLARE(T)                                                                                                     \
  struct triple_##T { T x, y, z; };                                                                                    \
  struct __attribute__((packed)) packed_##T { char tag; T y; };                                                        \
  struct view_##T { int pitch[MAX_RANK]; T *data; };                                                                   \
  struct view_table_##T { long unused; struct view_##T *views[3]; };                                                   \
  extern T global0_##T[FIXED_EXTENT][FIXED_EXTENT], global1_##T[FIXED_EXTENT][FIXED_EXTENT];
// clang-format on
FOR_EACH_TYPE(DECLARE)

struct sizes {
  int n, m, p;
};

// The array traversed by loops whose induction variable is a pointer.
extern const int pointer_range[1 << 18];

// Returns to the driver with `longjmp`.
__attribute__((noreturn)) void abort_kernel(void);

// Appends `code` to the event sequence that all builds of a kernel must agree on.
__attribute__((cold)) void record_event(long code);
