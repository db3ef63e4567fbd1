// Batch normalization in training mode over a batch-by-feature activation matrix.
#include "harness.h"
#include <math.h>

KERNEL void batch_norm(const float *x, float *y, const float *gamma, const float *beta, float *running, int batch, int features) {
  for (int f = 0; f < features; f++) {
    float mean = 0, var = 0;
    for (int b = 0; b < batch; b++) mean += x[b * features + f];
    mean /= batch;
    for (int b = 0; b < batch; b++) {
      float d = x[b * features + f] - mean;
      var += d * d;
    }
    float inv = 1.0f / sqrtf(var / batch + 1e-5f);
    for (int b = 0; b < batch; b++) y[b * features + f] = gamma[f] * (x[b * features + f] - mean) * inv + beta[f];
    running[f] = 0.9f * running[f] + 0.1f * mean;
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 850);
  int batch = n / 2 + 1;
  float *x = new_floats(batch * n), *y = new_floats(batch * n);
  float *gamma = new_floats(n), *beta = new_floats(n), *running = new_floats(n);

  double start = now();
  for (int step = 0; step < 40; step++) batch_norm(x, y, gamma, beta, running, batch, n);
  double seconds = now() - start;

  digest(y, sizeof *y * batch * n);
  digest(running, sizeof *running * n);
  print_hash();
  print_seconds(seconds);
  free(x), free(y), free(gamma), free(beta), free(running);
}
