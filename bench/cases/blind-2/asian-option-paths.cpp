// Monte Carlo payoffs of an arithmetic Asian call from stored shocks, with an Euler step.
#include "harness.h"
#include <algorithm>
#include <cmath>
#include <vector>

struct Market { double spot, rate, volatility, dt; };

KERNEL void payoffs(const Market &m, double strike, const std::vector<double> &shocks, int steps, std::vector<double> &value) {
  for (size_t path = 0; path < value.size(); ++path) {
    double s = m.spot, sum = 0;
    for (int t = 0; t < steps; ++t) {
      s += s * (m.rate * m.dt + m.volatility * std::sqrt(m.dt) * shocks[path * steps + t]);
      sum += s;
    }
    value[path] += std::max(sum / steps - strike, 0.0);
  }
}

template <typename T> static std::vector<T> random_vector(size_t count, double scale = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(scale * random_real());
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 252);
  auto shocks = random_vector<double>(20 * n * n, 3.46);
  for (double &z : shocks) z -= 3.46;
  std::vector<double> value(20 * n);

  double start = now();
  for (int bump = 0; bump < 30; ++bump) payoffs({90.0 + bump, 0.03, 0.2, 1.0 / n}, 100, shocks, n, value);
  double seconds = now() - start;

  digest(value.data(), value.size() * sizeof value[0]);
  print_hash();
  print_seconds(seconds);
}
