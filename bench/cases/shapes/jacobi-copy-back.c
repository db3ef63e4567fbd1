// Jacobi sweeps that copy the new grid back over the old one, with the top edge set anew in each step.
#include "harness.h"

KERNEL void relax(int steps, int n, const double *edge, double *u, double *next) {
  for (int t = 0; t < steps; t++) {
    for (int j = 0; j < n; j++) u[j] = edge[t];
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        next[i * n + j] = 0.25 * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) u[i * n + j] = next[i * n + j];
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1300), steps = 80;
  double *u = new_doubles((size_t)n * n), *next = new_doubles((size_t)n * n), *edge = new_doubles(steps);

  double start = now();
  relax(steps, n, edge, u, next);
  double seconds = now() - start;

  digest(u, sizeof *u * n * n);
  digest(next, sizeof *next * n * n);
  print_hash();
  print_seconds(seconds);
  free(u), free(next), free(edge);
}
