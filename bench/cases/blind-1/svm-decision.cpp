// The decision function of a support vector machine with a Gaussian kernel, as a method of its model.
#include "harness.h"
#include <cmath>
#include <vector>

struct Model {
  size_t features;
  std::vector<double> support, coefficients;
  double gamma, intercept;

  double kernel(const double *a, const double *b) const {
    double distance = 0;
    for (size_t f = 0; f < features; ++f) {
      const double difference = a[f] - b[f];
      distance += difference * difference;
    }
    return std::exp(-gamma * distance);
  }

  KERNEL void decide(const std::vector<double> &queries, std::vector<double> &scores) const {
    for (size_t q = 0; q < scores.size(); ++q) {
      double score = intercept;
      for (size_t s = 0; s < coefficients.size(); ++s)
        score += coefficients[s] * kernel(&queries[q * features], &support[s * features]);
      scores[q] = score;
    }
  }
};

SUPPORT std::vector<double> random_values(size_t count) {
  std::vector<double> values(count);
  for (auto &value : values) value = random_real();
  return values;
}

int main(int argc, char **argv) {
  size_t n = size_argument(argc, argv, 1000);
  size_t features = n / 8 + 3;
  Model model{features, random_values(n * features), random_values(n), 1.0 / features, -0.5};
  std::vector<double> queries = random_values((n + 9) * features), scores(n + 9);

  double start = now();
  model.decide(queries, scores);
  double seconds = now() - start;

  digest(scores.data(), scores.size() * sizeof(double));
  print_hash();
  print_seconds(seconds);
}
