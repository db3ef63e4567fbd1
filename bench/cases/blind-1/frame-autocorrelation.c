// Windows each frame of a recording and takes its autocorrelation, as a linear-prediction coder does.
#include "harness.h"

KERNEL void autocorrelate(const float *samples, int frames, int hop, const float *window, int length, int order,
                          float *windowed, double *correlation) {
  for (int f = 0; f < frames; f++) {
    const float *frame = samples + f * hop;
    for (int i = 0; i < length; i++) windowed[i] = frame[i] * window[i];
    for (int lag = 0; lag <= order; lag++) {
      double sum = 0.0;
      for (int i = lag; i < length; i++) sum += (double)windowed[i] * windowed[i - lag];
      *correlation++ = sum;
    }
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1024);
  int frames = 3 * n, hop = n / 2 + 1, order = n / 32;
  float *samples = new_floats((size_t)frames * hop + n), *window = new_floats(n), *windowed = new_floats(n);
  double *correlation = new_doubles((size_t)frames * (order + 1));

  double start = now();
  autocorrelate(samples, frames, hop, window, n, order, windowed, correlation);
  double seconds = now() - start;

  digest(correlation, (size_t)frames * (order + 1) * sizeof *correlation);
  print_hash();
  print_seconds(seconds);
  free(samples), free(window), free(windowed), free(correlation);
}
