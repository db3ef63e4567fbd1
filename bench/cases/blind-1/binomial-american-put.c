// Prices American puts on a binomial tree, rolling one array of values back to today.
#include "harness.h"
#include <math.h>

KERNEL void price(int options, const double *spot, const double *strike, int steps, double up, double growth,
                  double *level, double *value, double *result) {
  double p = (growth - 1.0 / up) / (up - 1.0 / up), discount = 1.0 / growth;
  for (int k = 0; k <= 2 * steps; k++) level[k] = pow(up, k - steps);
  for (int o = 0; o < options; o++) {
    for (int j = 0; j <= steps; j++) value[j] = fmax(strike[o] - spot[o] * level[2 * j], 1e-9);
    for (int i = steps - 1; i >= 0; i--)
      for (int j = 0; j <= i; j++) {
        double hold = discount * (p * value[j + 1] + (1.0 - p) * value[j]);
        value[j] = fmax(hold, strike[o] - spot[o] * level[steps - i + 2 * j]);
      }
    result[o] = value[0];
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 3000);
  int options = n / 20 + 1;
  double *spot = new_doubles(options), *strike = new_doubles(options), *result = new_doubles(options);
  double *level = new_doubles(2 * n + 1), *value = new_doubles(n + 1);

  double start = now();
  price(options, spot, strike, n, exp(0.25 / sqrt(n)), exp(0.03 / n), level, value, result);
  double seconds = now() - start;

  digest(result, options * sizeof *result);
  print_hash();
  print_seconds(seconds);
  free(spot), free(strike), free(result), free(level), free(value);
}
