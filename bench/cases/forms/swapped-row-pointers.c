// Powers of a matrix over row pointers, which swap after each product.
#include "harness.h"

KERNEL double **power(int steps, int n, double **now, double **next, double **factor) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        next[i][j] = 0;
        for (int k = 0; k < n; k++) next[i][j] += now[i][k] * factor[k][j];
      }
    double **old = now;
    now = next, next = old;
  }
  return now;
}

SUPPORT double **new_rows(int n) {
  double **rows = malloc((n + 1) * sizeof *rows);
  for (int i = 0; i < n; i++) rows[i] = new_doubles(n);
  return rows;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 320);
  double **first = new_rows(n), **second = new_rows(n), **factor = new_rows(n);

  double start = now();
  double **result = power(3, n, first, second, factor);
  double seconds = now() - start;

  for (int i = 0; i < n; i++) digest(result[i], n * sizeof(double));
  print_hash();
  print_seconds(seconds);
}
