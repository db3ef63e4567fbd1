// Nearest and second-nearest binary feature descriptors by Hamming distance, with a ratio test.
#include "harness.h"

KERNEL void match(const uint64_t *query, int queries, const uint64_t *train, int trains, int words, int *partner) {
  for (int q = 0; q < queries; q++) {
    int best = 100000, second = 100000, index = -1;
    for (int t = 0; t < trains; t++) {
      int d = 0;
      for (int w = 0; w < words; w++) d += __builtin_popcountll(query[q * words + w] ^ train[t * words + w]);
      if (d < best) second = best, best = d, index = t;
      else if (d < second) second = d;
    }
    partner[q] = 100 * best < 99 * second ? index : -1;
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 4000);
  int words = n > 50 ? 8 : 4, *partner = new_ints(n, 1);
  uint64_t *query = new_bytes(8 * words * n), *train = new_bytes(8 * words * (n + 3));

  double start = now();
  match(query, n, train, n + 3, words, partner);
  double seconds = now() - start;

  digest(partner, sizeof *partner * n);
  print_hash();
  print_seconds(seconds);
  free(partner), free(query), free(train);
}
