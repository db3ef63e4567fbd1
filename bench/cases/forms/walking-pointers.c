// A product with no subscripts: pointers step along rows and columns, and the sum counts down.
#include "harness.h"

KERNEL void multiply(int n, double *c, const double *a, const double *b) {
  for (const double *end = a + (size_t)n * n; a != end; a += n)
    for (int j = 0; j < n; j++) {
      const double *left = a, *right = b + j;
      double sum = 0;
      for (int k = n; k--; right += n) sum += *left++ * *right;
      *c++ = sum;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 450);
  size_t cells = (size_t)n * n;
  double *a = new_doubles(cells), *b = new_doubles(cells), *c = new_doubles(cells);

  double start = now();
  multiply(n, c, a, b);
  double seconds = now() - start;

  digest(c, cells * sizeof *c);
  print_hash();
  print_seconds(seconds);
}
