// Parallel-beam CT backprojection with linear interpolation between detector bins.
#include "harness.h"
#include <math.h>

KERNEL void backproject(float *image, int size, const float *sinogram, int views, int bins) {
  for (int v = 0; v < views; v++) {
    float angle = 3.14159265f * v / views, c = cosf(angle), s = sinf(angle);
    const float *line = sinogram + v * bins;
    for (int y = 0; y < size; y++)
      for (int x = 0; x < size; x++) {
        float t = (x - size / 2) * c + (y - size / 2) * s + bins / 2;
        int bin = (int)t;
        if (bin >= 0 && bin < bins - 1) image[y * size + x] += line[bin] + (t - bin) * (line[bin + 1] - line[bin]);
      }
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 330);
  int bins = n + n / 4 + 2;
  float *image = new_floats(n * n), *sinogram = new_floats(n * bins);

  double start = now();
  backproject(image, n, sinogram, n, bins);
  double seconds = now() - start;

  digest(image, sizeof *image * n * n);
  print_hash();
  print_seconds(seconds);
  free(image), free(sinogram);
}
