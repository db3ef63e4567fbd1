// Cosine similarity of queries to a table of embeddings, with std::inner_product.
#include "harness.h"
#include <cmath>
#include <numeric>
#include <vector>

KERNEL void similarities(const std::vector<float> &queries, const std::vector<float> &table, const std::vector<float> &norms, size_t dim, std::vector<float> &scores) {
  auto out = scores.begin();
  for (auto q = queries.begin(); q != queries.end(); q += dim) {
    float length = std::sqrt(std::inner_product(q, q + dim, q, 0.0f));
    for (size_t i = 0; i < norms.size(); ++i)
      *out++ = std::inner_product(q, q + dim, table.begin() + i * dim, 0.0f) / (length * norms[i]);
  }
}

template <typename T> static std::vector<T> random_vector(size_t count, double scale = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(scale * random_real());
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 320);
  size_t count = n / 4 + 1;
  auto queries = random_vector<float>(count * n), table = random_vector<float>(8 * n * n), norms = random_vector<float>(8 * n);
  std::vector<float> scores(count * norms.size());

  double start = now();
  similarities(queries, table, norms, n, scores);
  double seconds = now() - start;

  digest(scores.data(), scores.size() * sizeof scores[0]);
  print_hash();
  print_seconds(seconds);
}
