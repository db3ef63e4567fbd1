// A profitable nest, and a program that calls it with a large size, a small size and overlapping arrays.

void product(int n, double *c, const double *a, const double *b);

#ifndef ONLY_MAIN
__attribute__((noinline)) void product(int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}
#endif

#ifndef ONLY_KERNEL
#include "../../../bench/cases/harness.h"

int main(int argc, char **argv) {
  const int n = size_argument(argc, argv, 101);
  double *a = new_doubles(n * n), *b = new_doubles(n * n), *c = new_doubles(n * n);
  product(n, c, a, b);
  product(n / 100, c, a, b);
  digest(c, n * n * sizeof *c);
  for (int i = 0; i < n * n; i++)
    a[i] /= n;
  product(n, b, a, b);
  digest(b, n * n * sizeof *b);
  print_hash();
  free(a), free(b), free(c);
}
#endif
