// No operation of the source is invalid, so inactive lanes must raise no flag, and no SIGFPE once traps are enabled.
#define _GNU_SOURCE
#include "harness.h"
#include <fenv.h>

KERNEL void normalize(int n, int m, double *a) {
  for (int j = 0; j < m; j++) {
    double s = 0;
    for (int i = 0; i < n; i++) s += a[i * m + j];
    for (int i = 0; i < n; i++) a[i * m + j] /= s;
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 501), errors = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  double *a = new_doubles(n * n);
  feclearexcept(FE_ALL_EXCEPT);
  normalize(n, n, a);
  int flags = fetestexcept(errors);
  digest(&flags, sizeof flags);
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(errors);
  normalize(n, n, a);
  digest(a, 8 * n * n);
  print_hash();
}
