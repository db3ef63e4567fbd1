// The new code raises the exception flags that the original raises, and no others. Each kernel prints its flags.
// DEFINE: %{check} = %same-bits clang -O2 -I%cases %s -lm
// RUN: %{check} | FileCheck %s
// RUN: env POLYLOOM_OPTIONS='force;no-dispatch' %{check} | FileCheck %s --check-prefixes=CHECK,FORCED
// RUN: %if avx2 %{ env POLYLOOM_OPTIONS=force %{check} -march=haswell -fno-math-errno | FileCheck %s --check-prefixes=CHECK,FORCED %}
// RUN: %if aarch64 %{ env POLYLOOM_OPTIONS=force RUNNER=qemu-aarch64 %{check} -ffp-contract=off \
// RUN:   --target=aarch64-linux-gnu -fuse-ld=lld -static | FileCheck %s --check-prefixes=CHECK,FORCED %}
#include "harness.h"
#include <fenv.h>
#include <math.h>

// The third call rounds upward.
// CHECK-DAG: multiply: calls=3 {{.*}} fast=2 {{.*}} float-mode=1
KERNEL void multiply(int n, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

// FORCED-DAG: sum_quotients: calls=1 {{.*}} fast=1
KERNEL void sum_quotients(int n, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += sqrt(a[i * n + k] - 0.25) / b[k * n + j];
}

// FORCED-DAG: divide_nonzero: calls=1 {{.*}} fast=1
KERNEL void divide_nonzero(int n, const double *a, const double *b, double *c) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      if (b[i * n + j] != 0) c[i * n + j] = a[i * n + j] / b[i * n + j] + log(b[i * n + j]);
}

// FORCED-DAG: count_reciprocals: calls=1 {{.*}} fast=1
KERNEL void count_reciprocals(int n, const double *a, int *counts) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) counts[j] += (int)(4 / a[i * n + j]) + (1 / a[i * n + j] < 0.75);
}

SUPPORT void print_flags(const char *name) {
  printf("%s %x\n", name, fetestexcept(FE_ALL_EXCEPT));
  feclearexcept(FE_ALL_EXCEPT);
}

SUPPORT double *new_filled(int count, double value) {
  double *data = new_doubles(count);
  for (int i = 0; i < count; i++) data[i] = value;
  return data;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 101);
  double *a = new_doubles(n * n), *b = new_doubles(n * n), *c = new_doubles(n * n), *sparse = new_doubles(n * n);
  double *twos = new_filled(n * n, 2), *infinities = new_filled(n * n, INFINITY);
  int *counts = new_ints(n, 10);
  sparse[0] = sparse[n + 1] = sparse[n * n - 1] = 0;
  feclearexcept(FE_ALL_EXCEPT);
  multiply(n, twos, twos, c);
  print_flags("exact");
  multiply(n, infinities, infinities, c);
  print_flags("infinite");
  fesetround(FE_UPWARD);
  multiply(n, a, b, c);
  fesetround(FE_TONEAREST);
  print_flags("upward");
  sum_quotients(n, a, b, c);
  print_flags("triangle");
  divide_nonzero(n, a, sparse, c);
  print_flags("branch");
  count_reciprocals(n, a, counts);
  print_flags("conversion");
  digest(c, n * n * sizeof *c);
  digest(counts, n * sizeof *counts);
  print_hash();
}
