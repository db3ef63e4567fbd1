// A weighted kernel density estimate in two dimensions, with the Epanechnikov kernel.
#include "harness.h"

struct sample { double x, y, weight; };

KERNEL void estimate(const struct sample *samples, long count, double low, double spacing, long side,
                     double bandwidth, double *density) {
  for (long row = 0; row < side; row++)
    for (long col = 0; col < side; col++) {
      double x = low + col * spacing, y = low + row * spacing, sum = 0;
      for (long s = 0; s < count; s++) {
        double u = (x - samples[s].x) / bandwidth, v = (y - samples[s].y) / bandwidth;
        double r2 = u * u + v * v;
        if (r2 < 1) sum += samples[s].weight * (1 - r2);
      }
      density[row * side + col] = sum * 0.6366197723675814 / (count * bandwidth * bandwidth);
    }
}

int main(int argc, char **argv) {
  long n = size_argument(argc, argv, 128);
  long count = 15 * n;
  struct sample *samples = (struct sample *)new_doubles(3 * count);
  double *density = new_doubles(n * n);

  double start = now();
  estimate(samples, count, 0.6, 0.8 / n, n, 0.3, density);
  double seconds = now() - start;

  digest(density, n * n * sizeof *density);
  print_hash();
  print_seconds(seconds);
  free(samples), free(density);
}
