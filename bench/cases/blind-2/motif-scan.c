// Best score of each position weight matrix along a DNA sequence.
#include "harness.h"

KERNEL void scan(const int *bases, int length, const float *pwm, int motifs, int width, float *best, int *where) {
  for (int m = 0; m < motifs; m++, pwm += 4 * width) {
    best[m] = -1e30f;
    for (int p = 0; p + width <= length; p++) {
      float score = 0;
      for (int j = 0; j < width; j++) score += pwm[4 * j + bases[p + j]];
      if (score > best[m]) {
        best[m] = score;
        where[m] = p;
      }
    }
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 200);
  int width = n / 16 + 6, *bases = new_ints(200 * n, 4), *where = new_ints(n, 1);
  float *pwm = new_floats(4 * width * n), *best = new_floats(n);

  double start = now();
  scan(bases, 200 * n, pwm, n, width, best, where);
  double seconds = now() - start;

  digest(best, sizeof *best * n);
  digest(where, sizeof *where * n);
  print_hash();
  print_seconds(seconds);
  free(bases), free(where), free(pwm), free(best);
}
