// A product of a 16-bit and an 8-bit matrix with 32-bit sums.
#include "harness.h"

KERNEL void multiply(int n, const int16_t *a, const int8_t *b, int32_t *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      int32_t sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 640);
  int16_t *a = new_bytes(sizeof *a * n * n);
  int8_t *b = new_bytes((size_t)n * n);
  int32_t *c = new_ints((size_t)n * n, 1);

  double start = now();
  multiply(n, a, b, c);
  double seconds = now() - start;

  digest(c, sizeof *c * n * n);
  print_hash();
  print_seconds(seconds);
  free(a), free(b), free(c);
}
