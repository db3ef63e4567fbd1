// A product that sums into one scratch row, which memset clears and memcpy moves to the result.
#include "harness.h"
#include <string.h>

KERNEL void multiply(int n, double *c, const double *a, const double *b, double *row) {
  for (int i = 0; i < n; i++) {
    memset(row, 0, n * sizeof *row);
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) row[j] += a[i * n + k] * b[k * n + j];
    memcpy(c + i * n, row, n * sizeof *row);
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 450);
  size_t cells = (size_t)n * n;
  double *a = new_doubles(cells), *b = new_doubles(cells), *c = new_doubles(cells);
  double *row = new_doubles(n);

  double start = now();
  multiply(n, c, a, b, row);
  double seconds = now() - start;

  digest(c, cells * sizeof *c);
  print_hash();
  print_seconds(seconds);
}
