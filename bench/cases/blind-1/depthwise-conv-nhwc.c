// A depthwise convolution with zero padding and a clamped activation, channels last, as in mobile inference runtimes.
#include "harness.h"

KERNEL void depthwise(const float *input, int height, int width, int channels, const float *filter, int size,
                      const float *bias, float ceiling, float *output) {
  int pad = size / 2;
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x)
      for (int c = 0; c < channels; ++c) {
        float total = 0.0f;
        for (int fy = 0; fy < size; ++fy)
          for (int fx = 0; fx < size; ++fx) {
            int in_y = y - pad + fy, in_x = x - pad + fx;
            if (in_x >= 0 && in_x < width && in_y >= 0 && in_y < height)
              total += input[(in_y * width + in_x) * channels + c] * filter[(fy * size + fx) * channels + c];
          }
        total += bias[c];
        output[(y * width + x) * channels + c] = total < 0.0f ? 0.0f : total > ceiling ? ceiling : total;
      }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 112);
  int channels = 2 * n + 16, size = n / 100 * 2 + 3;
  size_t cells = (size_t)n * (n + 2) * channels;
  float *input = new_floats(cells), *output = new_floats(cells);
  float *filter = new_floats(size * size * channels), *bias = new_floats(channels);

  double start = now();
  depthwise(input, n, n + 2, channels, filter, size, bias, 1.1f * size * size, output);
  double seconds = now() - start;

  digest(output, cells * sizeof *output);
  print_hash();
  print_seconds(seconds);
  free(input), free(output), free(filter), free(bias);
}
