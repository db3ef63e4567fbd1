// Gaussian log-likelihood of a GARCH(1,1) model for each candidate set of parameters.
#include "harness.h"
#include <math.h>

struct garch { double omega, alpha, beta; };

KERNEL void likelihood(const struct garch *model, int models, const double *returns, int days, double *out) {
  for (int m = 0; m < models; m++) {
    double variance = 1, total = 0;
    for (int t = 1; t < days; t++) {
      variance = model[m].omega + model[m].alpha * returns[t - 1] * returns[t - 1] + model[m].beta * variance;
      total += log(variance) + returns[t] * returns[t] / variance;
    }
    out[m] = -0.5 * total;
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 2000);
  struct garch *model = malloc(n * sizeof *model);
  for (int m = 0; m < n; m++) {
    double u = random_real();
    model[m] = (struct garch){0.05 * u, 0.1 * u, 0.9 - 0.1 * u};
  }
  double *returns = new_doubles(3 * n), *out = new_doubles(n);

  double start = now();
  likelihood(model, n, returns, 3 * n, out);
  double seconds = now() - start;

  digest(out, sizeof *out * n);
  print_hash();
  print_seconds(seconds);
  free(model), free(returns), free(out);
}
