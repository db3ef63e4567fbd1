// Local alignment with affine gaps: three full score tables, and the best score anywhere.
#include "harness.h"

#define MAX(a, b) ((a) > (b) ? (a) : (b))

KERNEL int align(const char *query, int rows, const char *target, int cols, int match, int mismatch, int open,
                 int extend, int *h, int *e, int *f) {
  int best = 0, width = cols + 1;
  for (int i = 1; i <= rows; i++)
    for (int j = 1; j <= cols; j++) {
      int at = i * width + j;
      e[at] = MAX(e[at - 1] - extend, h[at - 1] - open);
      f[at] = MAX(f[at - width] - extend, h[at - width] - open);
      int score = h[at - width - 1] + (query[i - 1] == target[j - 1] ? match : mismatch);
      h[at] = MAX(MAX(score, 0), MAX(e[at], f[at]));
      best = MAX(best, h[at]);
    }
  return best;
}

SUPPORT char *new_bases(int count) {
  char *bases = malloc(count);
  for (int i = 0; i < count; i++) bases[i] = "ACGT"[random_bits() >> 62];
  return bases;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1000);
  int reads = 30, cols = n + n / 2, scores[30];
  size_t cells = (size_t)(n + 1) * (cols + 1);
  char *queries = new_bases(reads * n), *target = new_bases(cols);
  int *h = new_ints(cells, 1), *e = new_ints(cells, 1), *f = new_ints(cells, 1);

  double start = now();
  for (int r = 0; r < reads; r++) scores[r] = align(queries + r * n, n, target, cols, 2, -3, 5, 2, h, e, f);
  double seconds = now() - start;

  digest(scores, sizeof scores);
  digest(h, cells * sizeof *h);
  print_hash();
  print_seconds(seconds);
  free(queries), free(target), free(h), free(e), free(f);
}
