// Winner-takes-all stereo disparity from sums of absolute differences over a square window.
#include "harness.h"
#include <climits>
#include <cstdlib>
#include <vector>

template <int Radius>
KERNEL void disparity(const uint8_t *left, const uint8_t *right, int width, int height, int range, uint8_t *map) {
  for (int y = Radius; y < height - Radius; ++y)
    for (int x = Radius + range; x < width - Radius; ++x) {
      int lowest = INT_MAX, winner = 0;
      for (int d = 0; d < range; ++d) {
        int cost = 0;
        for (int v = -Radius; v <= Radius; ++v)
          for (int u = -Radius; u <= Radius; ++u)
            cost += std::abs(left[(y + v) * width + x + u] - right[(y + v) * width + x + u - d]);
        if (cost < lowest) lowest = cost, winner = d;
      }
      map[y * width + x] = static_cast<uint8_t>(winner);
    }
}

template <typename T> static std::vector<T> random_vector(size_t count, double scale = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(scale * random_real());
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 540);
  int width = n + 10, height = n + 5;
  auto left = random_vector<uint8_t>(width * height, 170), right = random_vector<uint8_t>(width * height, 170);
  std::vector<uint8_t> map(left.size());

  double start = now();
  disparity<2>(left.data(), right.data(), width, height, n / 8 + 2, map.data());
  double seconds = now() - start;

  digest(map.data(), map.size() * sizeof map[0]);
  print_hash();
  print_seconds(seconds);
}
