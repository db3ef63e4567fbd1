// fmaxf may return either of -0 and +0, and LLVM vectorizes this reduction, which changes the order of the ties.
// flags: -march=x86-64
#include "harness.h"
#include <math.h>

KERNEL void max_plus(int n, const float *a, const float *b, float *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float s = -INFINITY;
      for (int k = 0; k < n; k++) s = fmaxf(a[i * n + k] + b[k * n + j], s);
      c[i * n + j] = s;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 200);
  float *a = new_floats(n * n), *c = new_floats(n * n);
  for (int i = 0; i < n * n; i++) a[i] = random_bits() & 256 ? 0.0f : -0.0f;
  max_plus(n, a, a, c);
  digest(c, n * n * sizeof *c);
  print_hash();
}
