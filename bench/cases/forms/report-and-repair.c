// A product that reports and replaces each result that is not finite. The second call meets one.
#include "harness.h"
#include <math.h>

SUPPORT void report(int row, int column) { digest(&row, sizeof row), digest(&column, sizeof column); }

KERNEL void multiply(int rows, int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      if (!isfinite(sum)) {
        report(i, j);
        sum = 0;
      }
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 450);
  size_t cells = (size_t)n * n;
  double *a = new_doubles(cells), *b = new_doubles(cells), *c = new_doubles(cells);

  double start = now();
  multiply(n, n, c, a, b);
  double seconds = now() - start;

  digest(c, cells * sizeof *c);
  if (n > 0) a[n / 2 * n] = INFINITY;
  multiply(n, n, c, a, b);
  digest(c, cells * sizeof *c);
  print_hash();
  print_seconds(seconds);
}
