// Householder QR factorization of a tall row-major design matrix, in place.
#include "harness.h"
#include <math.h>

#define A(i, j) a[(size_t)(i) * cols + (j)]

KERNEL void qr(double *a, int rows, int cols, double *diagonal) {
  int i, j, k;
  for (k = 0; k < cols; k++) {
    double norm = 0;
    for (i = k; i < rows; i++) norm += A(i, k) * A(i, k);
    norm = copysign(sqrt(norm), A(k, k));
    if (norm != 0) {
      for (i = k; i < rows; i++) A(i, k) /= norm;
      A(k, k) += 1;
      for (j = k + 1; j < cols; j++) {
        double s = 0;
        for (i = k; i < rows; i++) s += A(i, k) * A(i, j);
        s = -s / A(k, k);
        for (i = k; i < rows; i++) A(i, j) += s * A(i, k);
      }
    }
    diagonal[k] = -norm;
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 350);
  double *a = new_doubles(2 * n * n), *diagonal = new_doubles(n);

  double start = now();
  qr(a, 2 * n, n, diagonal);
  double seconds = now() - start;

  digest(a, sizeof *a * 2 * n * n);
  digest(diagonal, sizeof *diagonal * n);
  print_hash();
  print_seconds(seconds);
  free(a), free(diagonal);
}
