// fmax and fmin return the plain build's zero, or the nest is left.
// DEFINE: %{check} = env POLYLOOM_OPTIONS=force %same-bits clang -O2 -I%cases -Rpass-missed=polyloom %s -lm
// RUN: %{check} | FileCheck %s
// RUN: %if avx2 %{ %{check} -march=haswell | FileCheck %s %}
#include "harness.h"
#include <math.h>

// CHECK-DAG: combine: calls=1 {{.*}} fast=1
KERNEL void combine(int n, const float *a, const float *b, float *c) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      c[i * n + j] = fmaxf(a[i * n + j], b[i * n + j]) * fminf(c[i * n + j], 0) * fmaxf(b[j], (float)(i - 7));
}

// A magnitude is never -0, so the order of the reduction does not matter.
// CHECK-DAG: find_norms: calls=1 {{.*}} fast=1
KERNEL void find_norms(int n, const float *a, float *norms) {
  for (int i = 0; i < n; i++) {
    float norm = 0;
    for (int j = 0; j < n; j++) norm = fmaxf(norm, fabsf(a[i * n + j]));
    norms[i] = norm;
  }
}

KERNEL void find_maxima(int n, const float *a, float *maxima) {
  for (int i = 0; i < n; i++) {
    float maximum = -INFINITY;
    // CHECK-DAG: zero-sign.c:[[@LINE+1]]:{{.*}} loop left as it is: {{.*}} build with -fno-signed-zeros
    for (int j = 0; j < n; j++) maximum = fmaxf(maximum, a[i * n + j]);
    maxima[i] = maximum;
  }
}

SUPPORT float *new_zeros(int count) {
  float *data = new_floats(count);
  for (int i = 0; i < count; i++) data[i] = random_bits() & 256 ? 0.0f : -0.0f;
  return data;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 77);
  float *a = new_zeros(n * n), *b = new_zeros(n * n), *c = new_zeros(n * n);
  combine(n, a, b, c);
  digest(c, n * n * sizeof *c);
  find_norms(n, a, c);
  find_maxima(n, a, c + n);
  digest(c, 2 * n * sizeof *c);
  print_hash();
}
