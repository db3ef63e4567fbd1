// One LSTM layer over a sequence: four gates from two matrix-vector products, then the cell's update.
#include "harness.h"
#include <math.h>

static float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

KERNEL void lstm(int steps, int width, int hidden, const float *x, const float *w, const float *u, const float *bias,
                 float *gates, float *cell, float *h) {
  for (int t = 0; t < steps; t++) {
    const float *previous = h + t * hidden;
    for (int g = 0; g < 4 * hidden; g++) {
      float sum = bias[g];
      for (int i = 0; i < width; i++) sum += w[g * width + i] * x[t * width + i];
      for (int j = 0; j < hidden; j++) sum += u[g * hidden + j] * previous[j];
      gates[g] = sum / (width + hidden);
    }
    for (int j = 0; j < hidden; j++) {
      cell[j] = sigmoid(gates[hidden + j]) * cell[j] + sigmoid(gates[j]) * tanhf(gates[2 * hidden + j]);
      h[(t + 1) * hidden + j] = sigmoid(gates[3 * hidden + j]) * tanhf(cell[j]);
    }
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 256);
  int steps = n + 44, width = n / 2 + 3;
  float *x = new_floats(steps * width), *w = new_floats(4 * n * width), *u = new_floats(4 * n * n);
  float *bias = new_floats(4 * n), *gates = new_floats(4 * n), *cell = new_floats(n), *h = new_floats((steps + 1) * n);

  double start = now();
  lstm(steps, width, n, x, w, u, bias, gates, cell, h);
  double seconds = now() - start;

  digest(h, (steps + 1) * n * sizeof *h);
  digest(cell, n * sizeof *cell);
  print_hash();
  print_seconds(seconds);
  free(x), free(w), free(u), free(bias), free(gates), free(cell), free(h);
}
