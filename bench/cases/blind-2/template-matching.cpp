// Normalized cross-correlation of a patch against every position of an image.
#include "harness.h"
#include <cmath>
#include <vector>

struct Image {
  int width, height;
  std::vector<float> pixels;
  float &at(int x, int y) { return pixels[y * width + x]; }
  float at(int x, int y) const { return pixels[y * width + x]; }
};

KERNEL void correlate(const Image &scene, const Image &patch, Image &score) {
  for (int y = 0; y < score.height; ++y)
    for (int x = 0; x < score.width; ++x) {
      float cross = 0, energy = 0;
      for (int v = 0; v < patch.height; ++v)
        for (int u = 0; u < patch.width; ++u) {
          float p = scene.at(x + u, y + v);
          cross += p * patch.at(u, v);
          energy += p * p;
        }
      score.at(x, y) = cross / std::sqrt(energy);
    }
}

template <typename T> static std::vector<T> random_vector(size_t count, double scale = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(scale * random_real());
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 410);
  int side = n / 28 + 2;
  auto image = [](int w, int h) { return Image{w, h, random_vector<float>(w * h)}; };
  Image scene = image(n + side + 4, n + side - 1), patch = image(side, side), score = image(n + 5, n);

  double start = now();
  correlate(scene, patch, score);
  double seconds = now() - start;

  digest(score.pixels.data(), score.pixels.size() * sizeof score.pixels[0]);
  print_hash();
  print_seconds(seconds);
}
