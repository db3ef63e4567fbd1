// Reciprocal-space structure factors of an Ewald sum over point charges.
#include "harness.h"
#include <math.h>

KERNEL void structure_factor(int waves, const double (*k)[3], int atoms, const double (*r)[3], const double *q, double *re, double *im) {
  for (int w = 0; w < waves; w++) {
    re[w] = im[w] = 0;
    for (int a = 0; a < atoms; a++) {
      double phase = k[w][0] * r[a][0] + k[w][1] * r[a][1] + k[w][2] * r[a][2];
      re[w] += q[a] * cos(phase);
      im[w] += q[a] * sin(phase);
    }
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1200);
  double *k = new_doubles(3 * n), *r = new_doubles(6 * n), *q = new_doubles(2 * n);
  double *re = new_doubles(n), *im = new_doubles(n);

  double start = now();
  structure_factor(n, (const double (*)[3])k, 2 * n, (const double (*)[3])r, q, re, im);
  double seconds = now() - start;

  digest(re, sizeof *re * n);
  digest(im, sizeof *im * n);
  print_hash();
  print_seconds(seconds);
  free(k), free(r), free(q), free(re), free(im);
}
