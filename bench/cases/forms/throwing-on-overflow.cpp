// A product over nested vectors that throws at a result that is too large. The second call throws halfway.
#include "harness.h"
#include <stdexcept>
#include <vector>

using Table = std::vector<std::vector<double>>;

KERNEL void accumulate(Table &c, const Table &a, const Table &b) {
  for (size_t i = 0; i < a.size(); i++)
    for (size_t j = 0; j < b.size(); j++) {
      for (size_t k = 0; k < b.size(); k++) c[i][j] += a[i][k] * b[k][j];
      if (c[i][j] > 1e100) throw std::overflow_error("too large");
    }
}

SUPPORT Table random_table(size_t n) {
  Table table(n, std::vector<double>(n));
  for (auto &row : table)
    for (double &cell : row) cell = random_real();
  return table;
}

int main(int argc, char **argv) {
  size_t n = size_argument(argc, argv, 450);
  Table a = random_table(n), b = random_table(n), c = random_table(n);

  double start = now();
  accumulate(c, a, b);
  double seconds = now() - start;

  try {
    if (n > 0) a[n / 2][0] = 1e200;
    accumulate(c, a, b);
  } catch (const std::overflow_error &) {
    digest(&n, sizeof n);
  }
  for (const auto &row : c) digest(row.data(), n * sizeof(double));
  print_hash();
  print_seconds(seconds);
}
