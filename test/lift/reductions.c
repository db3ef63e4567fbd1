// RUN: clang -O2 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -S -emit-llvm %s -o %t.ll
// RUN: %opt -passes='print<polyloom-scops>' -disable-output %t.ll 2>&1 | FileCheck %s

// CHECK-LABEL: scop "exact"
// CHECK: is a reduction: add, in order
void exact(long n, double *restrict sum, const double *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) sum[i] += a[i * n + j];
}

// CHECK-LABEL: scop "free_to_reorder"
// CHECK: is a reduction: mul, in any order
void free_to_reorder(long n, double *restrict product, const double *a) {
#pragma clang fp reassociate(on)
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) product[i] *= a[i * n + j];
}

// CHECK-LABEL: scop "integers"
// CHECK-DAG: is a reduction: max, in any order
// CHECK-DAG: is a reduction: xor, in any order
void integers(long n, int *restrict top, int *restrict parity, const int *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      top[i] = a[i * n + j] > top[i] ? a[i * n + j] : top[i];
      parity[i] ^= a[i * n + j];
    }
}

// CHECK-LABEL: scop "recurrence"
// CHECK-NOT: is a reduction
void recurrence(long n, int *restrict state, const int *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) state[i] = state[i] * 31 + a[i * n + j];
}

// CHECK-LABEL: scop "copy_rows"
// CHECK: # I{{[0-9]+}}: read in S0, write in S0
void copy_rows(long n, long pitch, int *restrict to, const int *from) {
  for (long i = 0; i < n; i++) __builtin_memcpy(to + i * pitch, from + i * n, n * sizeof *to);
}
