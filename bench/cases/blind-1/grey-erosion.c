// Erodes an 8-bit image with a rectangle: each pixel becomes the least of its window. Images are structs with a stride.
#include "harness.h"

typedef struct { int width, height, stride; uint8_t *data; } Image;

KERNEL void erode(const Image *source, Image *target, int radius) {
  for (int y = radius; y < source->height - radius; y++)
    for (int x = radius; x < source->width - radius; x++) {
      uint8_t least = 255;
      for (int dy = -radius; dy <= radius; dy++) {
        const uint8_t *row = source->data + (y + dy) * source->stride;
        for (int dx = -radius; dx <= radius; dx++)
          if (row[x + dx] < least) least = row[x + dx];
      }
      target->data[y * target->stride + x] = least;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1080);
  int radius = n / 400 + 1, width = n * 16 / 9 + 2 * radius, height = n + 2 * radius, stride = width + 5;
  Image source = {width, height, stride, new_bytes(stride * height)};
  Image target = {width, height, stride, new_bytes(stride * height)};

  double start = now();
  erode(&source, &target, radius);
  double seconds = now() - start;

  digest(target.data, stride * height);
  print_hash();
  print_seconds(seconds);
  free(source.data), free(target.data);
}
