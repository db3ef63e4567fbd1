// Three image stages: a blur across, a blur down, and a sharpened image made of the blur and the original.
#include "harness.h"

KERNEL void sharpen(int height, int width, const float *image, float *across, float *blur, float *sharp) {
  for (int y = 0; y < height; y++)
    for (int x = 1; x < width - 1; x++)
      across[y * width + x] = image[y * width + x - 1] + 2 * image[y * width + x] + image[y * width + x + 1];
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++)
      blur[y * width + x] = across[(y - 1) * width + x] + 2 * across[y * width + x] + across[(y + 1) * width + x];
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) sharp[y * width + x] = 2 * image[y * width + x] - 0.0625f * blur[y * width + x];
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 3000), width = n + 7;
  size_t pixels = (size_t)n * width;
  float *image = new_floats(pixels), *across = new_floats(pixels), *blur = new_floats(pixels), *sharp = new_floats(pixels);

  double start = now();
  for (int frame = 0; frame < 8; frame++) sharpen(n, width, image, across, blur, sharp);
  double seconds = now() - start;

  digest(sharp, sizeof *sharp * pixels);
  print_hash();
  print_seconds(seconds);
  free(image), free(across), free(blur), free(sharp);
}
