// A negation that moves across a product changes the result when rounding is directed.
// flags: -march=x86-64
#include "harness.h"
#include <fenv.h>

KERNEL void update(int n, const float *a, const float *b, float *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float s = 0;
      for (int k = 0; k < n; k++) s -= a[i * n + k] * b[k * n + j];
      c[i * n + j] = s;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 200);
  float *a = new_floats(n * n), *b = new_floats(n * n), *c = new_floats(n * n);
  fesetround(FE_DOWNWARD);
  update(n, a, b, c);
  digest(c, n * n * sizeof *c);
  print_hash();
}
