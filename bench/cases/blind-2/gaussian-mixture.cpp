// Expectation step of a Gaussian mixture with diagonal covariances.
#include "harness.h"
#include <algorithm>
#include <cmath>
#include <vector>

struct Component { std::vector<double> mean, precision; double log_weight; };

KERNEL void expectation(const std::vector<std::vector<double>> &points, const std::vector<Component> &mixture, std::vector<double> &shares) {
  const size_t count = mixture.size();
  for (size_t i = 0; i < points.size(); ++i) {
    double *share = &shares[i * count];
    for (size_t c = 0; c < count; ++c) {
      double distance = 0;
      for (size_t d = 0; d < points[i].size(); ++d) {
        double diff = points[i][d] - mixture[c].mean[d];
        distance += diff * diff * mixture[c].precision[d];
      }
      share[c] = mixture[c].log_weight - 0.5 * distance;
    }
    double top = *std::max_element(share, share + count), total = 0;
    for (size_t c = 0; c < count; ++c) total += share[c] = std::exp(share[c] - top);
    for (size_t c = 0; c < count; ++c) share[c] /= total;
  }
}

template <typename T> static std::vector<T> random_vector(size_t count, double scale = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(scale * random_real());
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 300);
  size_t dims = n / 8 + 2;
  std::vector<std::vector<double>> points;
  std::vector<Component> mixture;
  for (int i = 0; i < 100 * n; ++i) points.push_back(random_vector<double>(dims));
  for (int c = 0; c < n / 5 + 1; ++c) mixture.push_back({random_vector<double>(dims), random_vector<double>(dims), -random_real()});
  std::vector<double> shares(points.size() * mixture.size());

  double start = now();
  expectation(points, mixture, shares);
  double seconds = now() - start;

  digest(shares.data(), shares.size() * sizeof shares[0]);
  print_hash();
  print_seconds(seconds);
}
