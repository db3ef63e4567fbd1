// The two-dimensional cosine transform of a grey image, by rows and then by columns, as perceptual hashes compute it.
#include "harness.h"

KERNEL void dct(const unsigned char *pixels, int pitch, int n, const float *cosines, float *rows, float *spectrum) {
  for (int y = 0; y < n; y++)
    for (int u = 0; u < n; u++) {
      float sum = 0;
      for (int x = 0; x < n; x++) sum += (pixels[y * pitch + x] - 128) * cosines[u * n + x];
      rows[y * n + u] = sum * (u == 0 ? 0.70710678f : 1.0f);
    }
  for (int u = 0; u < n; u++)
    for (int v = 0; v < n; v++) {
      float sum = 0;
      for (int y = 0; y < n; y++) sum += rows[y * n + u] * cosines[v * n + y];
      spectrum[v * n + u] = sum * (v == 0 ? 0.70710678f : 1.0f) * 2 / n;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 400);
  int pitch = (n + 31) & ~31;
  unsigned char *pixels = new_bytes(pitch * n);
  float *cosines = new_floats(n * n), *rows = new_floats(n * n), *spectrum = new_floats(n * n);

  double start = now();
  dct(pixels, pitch, n, cosines, rows, spectrum);
  double seconds = now() - start;

  digest(spectrum, n * n * sizeof *spectrum);
  print_hash();
  print_seconds(seconds);
  free(pixels), free(cosines), free(rows), free(spectrum);
}
