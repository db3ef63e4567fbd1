// The cheapest bracketing of a chain of matrices, with the first best split of each interval recorded.
#include "harness.h"
#include <limits.h>

KERNEL void order_chain(int n, const int *side, int cost[n][n], int split[n][n]) {
  for (int i = 0; i < n; i++) cost[i][i] = 0;
  for (int length = 2; length <= n; length++)
    for (int i = 0; i <= n - length; i++) {
      int j = i + length - 1, best = INT_MAX, where = i;
      for (int k = i; k < j; k++) {
        int candidate = cost[i][k] + cost[k + 1][j] + side[i] * side[k + 1] * side[j + 1];
        if (candidate < best) best = candidate, where = k;
      }
      cost[i][j] = best, split[i][j] = where;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 900);
  int *side = new_ints(n + 1, 40), *cost = new_ints((size_t)n * n, 1), *split = new_ints((size_t)n * n, 1);

  double start = now();
  order_chain(n, side, (void *)cost, (void *)split);
  double seconds = now() - start;

  digest(cost, sizeof *cost * n * n);
  digest(split, sizeof *split * n * n);
  print_hash();
  print_seconds(seconds);
  free(side), free(cost), free(split);
}
