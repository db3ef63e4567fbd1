// Bilateral filter of an 8-bit image with tabulated space and range weights.
#include "harness.h"

KERNEL void bilateral(const uint8_t *src, uint8_t *dst, int w, int h, int r, const float *space, const float *range) {
  for (int y = r; y < h - r; y++)
    for (int x = r; x < w - r; x++) {
      int centre = src[y * w + x], k = 0;
      float sum = 0, norm = 0;
      for (int dy = -r; dy <= r; dy++)
        for (int dx = -r; dx <= r; dx++) {
          int p = src[(y + dy) * w + x + dx];
          float weight = space[k++] * range[abs(p - centre)];
          sum += weight * p;
          norm += weight;
        }
      dst[y * w + x] = (uint8_t)(sum / norm + 0.5f);
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 680);
  int r = n / 200 + 1, w = n + 9, h = n + 2;
  uint8_t *src = new_bytes(w * h), *dst = new_bytes(w * h);
  float *space = new_floats((2 * r + 1) * (2 * r + 1)), *range = new_floats(256);

  double start = now();
  bilateral(src, dst, w, h, r, space, range);
  double seconds = now() - start;

  digest(dst, w * h);
  print_hash();
  print_seconds(seconds);
  free(src), free(dst), free(space), free(range);
}
