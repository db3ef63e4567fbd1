// Normalized LMS echo canceller: filter, error and weight update for each sample.
#include "harness.h"

KERNEL void cancel(float *weights, int taps, const float *far, const float *near, float *out, int samples, float mu) {
  for (int t = 0; t < samples; t++) {
    const float *x = far + t;
    float echo = 0, energy = 1e-3f;
    for (int k = 0; k < taps; k++) {
      echo += weights[k] * x[k];
      energy += x[k] * x[k];
    }
    out[t] = near[t] - echo;
    float step = mu * out[t] / energy;
    for (int k = 0; k < taps; k++) weights[k] += step * x[k];
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 440);
  int samples = 300 * n;
  float *weights = new_floats(n), *far = new_floats(samples + n), *near = new_floats(samples), *out = new_floats(samples);

  double start = now();
  cancel(weights, n, far, near, out, samples, 0.3f);
  double seconds = now() - start;

  digest(out, sizeof *out * samples);
  digest(weights, sizeof *weights * n);
  print_hash();
  print_seconds(seconds);
  free(weights), free(far), free(near), free(out);
}
