// Monte Carlo profit and loss of a portfolio: shocks correlated by a Cholesky factor, then priced by delta and gamma.
#include "harness.h"
#include <vector>

struct Position {
  double delta, gamma, volatility;
};

KERNEL std::vector<double> simulate(const std::vector<Position> &book, const std::vector<double> &factor,
                                    const std::vector<double> &shocks) {
  const size_t assets = book.size(), scenarios = shocks.size() / assets;
  std::vector<double> profit(scenarios);
  for (size_t s = 0; s < scenarios; ++s)
    for (size_t i = 0; i < assets; ++i) {
      double correlated = 0.0;
      for (size_t j = 0; j <= i; ++j) correlated += factor[i * assets + j] * shocks[s * assets + j];
      const double move = book[i].volatility * correlated;
      profit[s] += book[i].delta * move + 0.5 * book[i].gamma * move * move;
    }
  return profit;
}

SUPPORT std::vector<double> random_values(size_t count) {
  std::vector<double> values(count);
  for (auto &value : values) value = random_real();
  return values;
}

SUPPORT std::vector<Position> random_book(size_t count) {
  std::vector<Position> book(count);
  for (auto &position : book) position = {random_real() - 1.0, random_real() - 1.0, 0.02 * random_real()};
  return book;
}

int main(int argc, char **argv) {
  size_t n = size_argument(argc, argv, 250);
  std::vector<Position> book = random_book(n);
  std::vector<double> factor = random_values(n * n), shocks = random_values(20 * n * n);

  double start = now();
  std::vector<double> profit = simulate(book, factor, shocks);
  double seconds = now() - start;

  digest(profit.data(), profit.size() * sizeof(double));
  print_hash();
  print_seconds(seconds);
}
