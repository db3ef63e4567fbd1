// Full-batch gradient descent for logistic regression with weight decay.
#include "harness.h"
#include <math.h>
#include <string.h>

typedef struct { int rows, cols; double *x; int *label; } Dataset;

KERNEL void train(const Dataset *d, double *w, double *grad, int epochs, double rate) {
  while (epochs--) {
    memset(grad, 0, d->cols * sizeof *grad);
    for (int i = 0; i < d->rows; i++) {
      const double *row = d->x + (size_t)i * d->cols;
      double z = 0;
      for (int j = 0; j < d->cols; j++) z += w[j] * row[j];
      double error = 1 / (1 + exp(-z)) - d->label[i];
      for (int j = 0; j < d->cols; j++) grad[j] += error * row[j];
    }
    for (int j = 0; j < d->cols; j++) w[j] -= rate * (grad[j] / d->rows + 0.01 * w[j]);
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 170);
  Dataset d = {20 * n, n, new_doubles(20 * n * n), new_ints(20 * n, 2)};
  double *w = new_doubles(n), *grad = new_doubles(n);
  for (int j = 0; j < n; j++) w[j] = (w[j] - 1) / n;

  double start = now();
  train(&d, w, grad, 100, 0.01);
  double seconds = now() - start;

  digest(w, sizeof *w * n);
  print_hash();
  print_seconds(seconds);
  free(d.x), free(d.label), free(w), free(grad);
}
