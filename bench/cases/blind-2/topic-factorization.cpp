// Multiplicative update of the topic weights in a non-negative matrix factorization.
#include "harness.h"
#include <vector>

class Matrix {
  size_t rows_, cols_;
public:
  std::vector<double> values;
  Matrix(size_t rows, size_t cols, std::vector<double> v) : rows_(rows), cols_(cols), values(v) {}
  size_t rows() const { return rows_; }
  size_t cols() const { return cols_; }
  double &operator()(size_t i, size_t j) { return values[i * cols_ + j]; }
  double operator()(size_t i, size_t j) const { return values[i * cols_ + j]; }
};

KERNEL void update(const Matrix &counts, const Matrix &model, const Matrix &w, Matrix &h) {
  for (size_t k = 0; k < h.rows(); ++k)
    for (size_t j = 0; j < h.cols(); ++j) {
      double above = 0, below = 1e-12;
      for (size_t i = 0; i < w.rows(); ++i) {
        above += w(i, k) * counts(i, j);
        below += w(i, k) * model(i, j);
      }
      h(k, j) *= above / below;
    }
}

template <typename T> static std::vector<T> random_vector(size_t count, double scale = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(scale * random_real());
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 700);
  auto matrix = [](size_t r, size_t c) { return Matrix(r, c, random_vector<double>(r * c)); };
  Matrix counts = matrix(n, n + 11), model = matrix(n, n + 11), w = matrix(n, n / 16 + 1), h = matrix(n / 16 + 1, n + 11);

  double start = now();
  update(counts, model, w, h);
  double seconds = now() - start;

  digest(h.values.data(), h.values.size() * sizeof h.values[0]);
  print_hash();
  print_seconds(seconds);
}
