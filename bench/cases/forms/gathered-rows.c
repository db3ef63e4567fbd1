// A product whose left rows are picked by a list of indices.
#include "harness.h"

KERNEL void multiply(int n, double *c, const double *a, const int *picked, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[picked[i] * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 450);
  size_t cells = (size_t)n * n;
  double *a = new_doubles(cells), *b = new_doubles(cells), *c = new_doubles(cells);
  int *picked = new_ints(n, n);

  double start = now();
  multiply(n, c, a, picked, b);
  double seconds = now() - start;

  digest(c, cells * sizeof *c);
  print_hash();
  print_seconds(seconds);
}
