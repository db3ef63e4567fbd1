// One product function at lopsided shapes: tall, wide, with a short sum, and with a long one.
#include "harness.h"

KERNEL void multiply(int rows, int columns, int depth, const double *a, const double *b, double *c) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      double sum = 0.0;
      for (int k = 0; k < depth; k++) sum += a[i * depth + k] * b[k * columns + j];
      c[i * columns + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1500);
  int shapes[][3] = {{n, 1, n}, {n, 3, n}, {1, n, n}, {3, n, n}, {n, n, 1}, {n, n, 3}, {2, 2, n * n / 2 + 1}, {n * n / 3 + 1, 3, 3}};
  size_t cells = 3 * (size_t)n * n + 16;
  double *a = new_doubles(cells), *b = new_doubles(cells), *c = new_doubles(cells), seconds = 0;

  for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
    double start = now();
    multiply(shapes[shape][0], shapes[shape][1], shapes[shape][2], a, b, c);
    double spent = now() - start;
    printf("%d x %d x %d: %.6f\n", shapes[shape][0], shapes[shape][1], shapes[shape][2], spent);
    seconds += spent;
    digest(c, sizeof *c * shapes[shape][0] * shapes[shape][1]);
  }
  print_hash();
  print_seconds(seconds);
  free(a), free(b), free(c);
}
