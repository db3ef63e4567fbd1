// A product of complex matrices, each a class over a vector, held in a struct through unique_ptr.
#include "harness.h"
#include <complex>
#include <memory>
#include <vector>

struct Matrix {
  size_t order;
  std::vector<std::complex<double>> cells;
  std::complex<double> &operator()(size_t row, size_t column) { return cells[row * order + column]; }
};
struct System {
  std::unique_ptr<Matrix> left, right, product;
};

KERNEL void multiply(System &system) {
  for (size_t i = 0; i < system.left->order; i++)
    for (size_t j = 0; j < system.right->order; j++)
      for (size_t k = 0; k < system.left->order; k++)
        (*system.product)(i, j) += (*system.left)(i, k) * (*system.right)(k, j);
}

SUPPORT std::unique_ptr<Matrix> random_matrix(size_t n) {
  auto matrix = std::make_unique<Matrix>(Matrix{n, std::vector<std::complex<double>>(n * n)});
  for (auto &cell : matrix->cells) cell = {random_real(), random_real()};
  return matrix;
}

int main(int argc, char **argv) {
  size_t n = size_argument(argc, argv, 350);
  System system{random_matrix(n), random_matrix(n), random_matrix(n)};

  double start = now();
  multiply(system);
  double seconds = now() - start;

  digest(system.product->cells.data(), n * n * sizeof(std::complex<double>));
  print_hash();
  print_seconds(seconds);
}
