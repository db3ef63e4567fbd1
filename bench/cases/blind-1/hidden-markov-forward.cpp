// The scaled forward algorithm of a hidden Markov model over a sequence of symbols; arrays owned by unique_ptr.
#include "harness.h"
#include <memory>

struct Chain {
  int states, symbols;
  std::unique_ptr<double[]> transition, emission;
};

KERNEL void forward(const Chain &chain, const int *observed, int length, double *alpha, double *scale) {
  const int n = chain.states;
  for (int t = 1; t < length; ++t) {
    double total = 0;
    for (int j = 0; j < n; ++j) {
      double sum = 0;
      for (int i = 0; i < n; ++i) sum += alpha[(t - 1) * n + i] * chain.transition[i * n + j];
      alpha[t * n + j] = sum * chain.emission[j * chain.symbols + observed[t]];
      total += alpha[t * n + j];
    }
    scale[t] = 1 / total;
    for (int j = 0; j < n; ++j) alpha[t * n + j] *= scale[t];
  }
}

SUPPORT std::unique_ptr<double[]> random_array(size_t count) {
  auto values = std::make_unique<double[]>(count);
  for (size_t i = 0; i < count; ++i) values[i] = random_real();
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 200);
  int length = 15 * n;
  Chain chain{n, 20, random_array(n * n), random_array(n * 20)};
  int *observed = new_ints(length, 20);
  double *alpha = new_doubles(length * n), *scale = new_doubles(length);

  double start = now();
  forward(chain, observed, length, alpha, scale);
  double seconds = now() - start;

  digest(alpha, length * n * sizeof *alpha);
  digest(scale, length * sizeof *scale);
  print_hash();
  print_seconds(seconds);
  free(observed), free(alpha), free(scale);
}
