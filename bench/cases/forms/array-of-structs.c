// A product of one field of two arrays of structs into another, with a range check that is reported and repaired.
#include "harness.h"

struct cell {
  double weight, value, product;
};

SUPPORT void report(int index) { digest(&index, sizeof index); }

KERNEL void multiply(int n, int limit, struct cell *left, const struct cell *right) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) {
        int row = k;
        if (row >= limit) report(row), row = 0;
        left[i * n + j].product += left[i * n + k].weight * right[row * n + j].value;
      }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 400);
  size_t cells = (size_t)n * n;
  struct cell *left = (void *)new_doubles(3 * cells), *right = (void *)new_doubles(3 * cells);

  double start = now();
  multiply(n, n, left, right);
  double seconds = now() - start;

  digest(left, cells * sizeof *left);
  print_hash();
  print_seconds(seconds);
}
