// Full-search motion estimation: for each block of a frame, the offset with the least sum of absolute differences.
#include "harness.h"
#include <limits.h>

struct vector { short dx, dy; };

static unsigned block_difference(const uint8_t *a, const uint8_t *b, int stride, int block) {
  unsigned sum = 0;
  for (int y = 0; y < block; y++, a += stride, b += stride)
    for (int x = 0; x < block; x++) sum += abs(a[x] - b[x]);
  return sum;
}

KERNEL void search(const uint8_t *frame, const uint8_t *reference, int stride, int across, int down, int block,
                   int range, struct vector *motion) {
  for (int by = 0; by < down; by++)
    for (int bx = 0; bx < across; bx++) {
      int corner = (by * block + range) * stride + bx * block + range;
      unsigned best = UINT_MAX;
      for (int dy = -range; dy <= range; dy++)
        for (int dx = -range; dx <= range; dx++) {
          unsigned cost = block_difference(frame + corner, reference + corner + dy * stride + dx, stride, block);
          if (cost < best) {
            best = cost;
            motion[by * across + bx] = (struct vector){dx, dy};
          }
        }
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 240);
  int across = n / 5 + 1, down = n / 8 + 1, block = n / 16 + 1, range = n / 20 + 1;
  int stride = across * block + 2 * range;
  size_t pixels = (size_t)stride * (down * block + 2 * range);
  uint8_t *frame = new_bytes(pixels), *reference = new_bytes(pixels);
  struct vector *motion = new_bytes(across * down * sizeof *motion);

  double start = now();
  search(frame, reference, stride, across, down, block, range, motion);
  double seconds = now() - start;

  digest(motion, across * down * sizeof *motion);
  print_hash();
  print_seconds(seconds);
  free(frame), free(reference), free(motion);
}
