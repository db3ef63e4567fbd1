// Nussinov RNA folding: the most base pairs of every subsequence.
#include "harness.h"

#define MAX(a, b) ((a) > (b) ? (a) : (b))

KERNEL void fold(int n, const int *seq, int pairs[n][n]) {
  for (int span = 4; span < n; span++)
    for (int i = 0; i + span < n; i++) {
      int j = i + span;
      int best = pairs[i + 1][j - 1] + (seq[i] + seq[j] == 3);
      for (int k = i; k < j; k++) best = MAX(best, pairs[i][k] + pairs[k + 1][j]);
      pairs[i][j] = best;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 780);
  int *seq = new_ints(n, 4), *pairs = new_ints(n * n, 1);

  double start = now();
  fold(n, seq, (int (*)[n])pairs);
  double seconds = now() - start;

  digest(pairs, sizeof *pairs * n * n);
  print_hash();
  print_seconds(seconds);
  free(seq), free(pairs);
}
