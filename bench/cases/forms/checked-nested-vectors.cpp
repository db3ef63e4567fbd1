// A product over vector<vector<double>> with .at() on every access, bounded by each row's own size.
#include "harness.h"
#include <vector>

using Table = std::vector<std::vector<double>>;

KERNEL void multiply(Table &c, const Table &a, const Table &b) {
  for (size_t i = 0; i < c.size(); i++)
    for (size_t j = 0; j < c.at(i).size(); j++)
      for (size_t k = 0; k < a.at(i).size(); k++) c.at(i).at(j) += a.at(i).at(k) * b.at(k).at(j);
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
  multiply(c, a, b);
  double seconds = now() - start;

  for (const auto &row : c) digest(row.data(), n * sizeof(double));
  print_hash();
  print_seconds(seconds);
}
