#include "distances.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main() {
  const std::size_t count = 1000, dimensions = 200;
  std::vector<float> points(count * dimensions), result(count * count);
  std::generate(points.begin(), points.end(), drand48);
  distances(points.data(), count, dimensions, result.data());
  std::printf("largest squared distance: %.4f\n", *std::max_element(result.begin(), result.end()));
}
