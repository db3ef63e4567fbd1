// Dynamic time warping of two series within a band; std::min over a list, and bounds from std::min and std::max.
#include "harness.h"
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

using Table = std::vector<std::vector<float>>;

KERNEL float warp(const std::vector<float> &a, const std::vector<float> &b, int band, Table &cost) {
  const int n = a.size(), m = b.size();
  for (int i = 1; i <= n; ++i)
    for (int j = std::max(1, i - band); j <= std::min(m, i + band); ++j)
      cost[i][j] = std::fabs(a[i - 1] - b[j - 1]) + std::min({cost[i - 1][j], cost[i][j - 1], cost[i - 1][j - 1]});
  return cost[n][m];
}

SUPPORT std::vector<float> random_values(size_t count) {
  std::vector<float> values(count);
  for (auto &value : values) value = random_real();
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1400);
  std::vector<float> a = random_values(n), b = random_values(n + 3), distances;
  Table cost(n + 1, std::vector<float>(n + 4, std::numeric_limits<float>::infinity()));
  cost[0][0] = 0;

  double start = now();
  for (int widening = 0; widening < 40; ++widening) distances.push_back(warp(a, b, 3 + widening * n / 60, cost));
  double seconds = now() - start;

  digest(distances.data(), distances.size() * sizeof(float));
  for (const auto &row : cost) digest(row.data(), row.size() * sizeof(float));
  print_hash();
  print_seconds(seconds);
}
