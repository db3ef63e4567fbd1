// Pearson's correlation between all pairs of genes; rows in nested vectors, and the standard algorithms.
#include "harness.h"
#include <cmath>
#include <numeric>
#include <vector>

using Matrix = std::vector<std::vector<double>>;

KERNEL void correlate(Matrix &expression, Matrix &correlation) {
  for (auto &gene : expression) {
    const double mean = std::accumulate(gene.begin(), gene.end(), 0.0) / gene.size();
    for (double &level : gene) level -= mean;
    const double norm = std::sqrt(std::inner_product(gene.begin(), gene.end(), gene.begin(), 0.0));
    for (double &level : gene) level /= norm;
  }
  for (size_t a = 0; a < expression.size(); ++a)
    for (size_t b = a; b < expression.size(); ++b)
      correlation[a][b] = correlation[b][a] =
          std::inner_product(expression[a].begin(), expression[a].end(), expression[b].begin(), 0.0);
}

SUPPORT std::vector<double> random_values(size_t count) {
  std::vector<double> values(count);
  for (auto &value : values) value = random_real();
  return values;
}

int main(int argc, char **argv) {
  size_t n = size_argument(argc, argv, 900);
  Matrix expression, correlation(n, std::vector<double>(n));
  for (size_t gene = 0; gene < n; ++gene) expression.push_back(random_values(n / 3 + 2));

  double start = now();
  correlate(expression, correlation);
  double seconds = now() - start;

  for (const auto &row : correlation) digest(row.data(), n * sizeof(double));
  print_hash();
  print_seconds(seconds);
}
