// Threads give the same bits, errno and exception flags as the original. Another rounding mode runs the original.
// RUN: env POLYLOOM_OPTIONS='threads;no-dispatch' OMP_NUM_THREADS=3 KMP_INHERIT_FP_CONTROL=false \
// RUN:   %same-bits clang -O2 -fopenmp %s -lm | FileCheck %s
// CHECK: remark: optimized {{.*}} threads
// CHECK: distances: calls=5 {{.*}} fast=4 {{.*}} float-mode=1
// RUN: env OMP_NUM_THREADS=1 %t | diff %t.expected -
// RUN: env OMP_NUM_THREADS=5 %t | diff %t.expected -

// The runtime names each thread that it starts, and the call inside a parallel region starts none.
// RUN: env OMP_NUM_THREADS=3,3 OMP_MAX_ACTIVE_LEVELS=2 OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT='level %%L of %%N' \
// RUN:   %t 2>&1 | FileCheck %s --check-prefix=TEAMS --implicit-check-not='level 2'
// TEAMS: level 1 of 3

// RUN: %clang -O2 -mllvm -polyloom-threads %s -o %t -lm 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: %t | diff %t.expected -
// MISSING: warning: polyloom: the option 'threads' needs the OpenMP runtime{{.*}} -fopenmp

#include "../../bench/cases/harness.h"
#include <errno.h>
#include <fenv.h>
#include <math.h>

KERNEL void distances(long n, double c[n][n], double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++)
      for (long k = 0; k < n; k++)
        c[i][j] = fmax(c[i][j], sqrt(a[i][k] * a[k][j]) * c[i][j] / 1.1);
}

SUPPORT void call(long n, void *c, void *a) {
  errno = EINTR;
  feclearexcept(FE_ALL_EXCEPT);
  distances(n, c, a);
  const int error = errno;
  printf("errno %d, overflow %d, rounding %d\n", error, fetestexcept(FE_OVERFLOW), fegetround());
}

int main(int argc, char **argv) {
  const long n = size_argument(argc, argv, 400);
  double *a = new_doubles(n * n), *c = new_doubles(2 * n * n);
  call(n, c, a);
  fesetround(FE_UPWARD);
  a[n * n - 1] = 1e300, a[n * n / 2] = -1;
  call(n, c, a);
  fesetround(FE_TONEAREST);
  call(n, c, a);
#pragma omp parallel for num_threads(2)
  for (int half = 0; half < 2; half++)
    distances(n, (void *)(c + half * n * n), (void *)a);
  digest(c, 2 * n * n * sizeof *c);
  print_hash();
}
