// Subscripts from a table reach into the output, a bound that is loaded again after a call does change, a row
// that only some data would use is absent, and rows differ in length.
#include "harness.h"

#include <math.h>

KERNEL void displaced(int n, float *out, const float *in, const int *shift) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += in[j + shift[i * n + k]];
      out[i * n + j] = sum / n;
    }
}

struct counted {
  int count, spare;
  double *cells;
};

KERNEL void reloaded(const struct counted *list, int *marks, double *out) {
  for (int i = 0; i < list->count; i++)
    for (int j = 0; j < list->count; j++)
      if (list->cells[j] > 1) {
        out[i] += log(list->cells[j]);
        marks[i] = marks[i] > 1 ? marks[i] - 1 : marks[i];
      }
}

KERNEL void behind_length(int *list, int step) {
  for (int i = 0; i < list[0]; i++)
    for (int j = 0; j < 4; j++) list[1 + i * step + j] = 3;
}

KERNEL void some_rows(int n, double **rows, const int *is_used, double *out) {
  for (int i = 0; i < n; i++) {
    const double *row = rows[i];
    for (int j = 0; j < n; j++)
      if (is_used[i * n + j]) out[j] += row[j];
  }
}

struct record {
  long name, length, spare;
  double *cells;
};

KERNEL void earlier_pairs(int n, const struct record *rows, double *out) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++)
      for (long k = 0; k < rows[j].length; k++) out[i] += rows[j].cells[k];
}

KERNEL void inside(int n, int reach, const float *in, float *out) {
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      for (int v = y - reach; v <= y + reach; v++)
        for (int u = x - reach; u <= x + reach; u++)
          if (u >= 0 && v >= 0 && u < n && v < n) out[y * n + x] += in[v * n + u];
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 50), cells = n * n;
  for (int reaches = -1; reaches <= 1; reaches++) {
    float *memory = new_floats(3 * cells + 2 * n), *in = memory + cells;
    int *shift = new_ints(cells, n);
    if (reaches) shift[cells - 1] = reaches < 0 ? -1 : 2 * n;
    displaced(n, reaches < 0 ? memory : in + 2 * n, in, shift);
    digest(memory, (3 * cells + 2 * n) * sizeof *memory);
  }
  double *out = new_doubles(n);
  for (int shares = 0; shares < 2; shares++) {
    struct counted *list = new_bytes(sizeof *list + n * sizeof(int));
    *list = (struct counted){shares && n > 2 ? 2 : n, 0, new_doubles(n)};
    reloaded(list, shares ? &list->count : new_ints(n, 9), out);
    digest(&list->count, sizeof(int));
  }
  for (int step = -1; step <= 4; step++) {
    int *memory = new_ints(6 * n + 20, 9), *list = memory + n + 4;
    list[0] = n;
    behind_length(list, step);
    digest(memory, (6 * n + 20) * sizeof *memory);
  }
  double **rows = malloc(n * sizeof *rows);
  int *is_used = new_ints(cells, 2);
  for (int i = 0; i < n; i++) {
    rows[i] = i % 3 == 0 ? NULL : i % 3 == 1 ? new_doubles(n) : out;
    for (int j = 0; j < n && !rows[i]; j++) is_used[i * n + j] = 0;
  }
  some_rows(n, rows, is_used, out);
  for (int shortfall = 0; shortfall < 2; shortfall++) {
    struct record *records = malloc(n * sizeof *records);
    for (int i = 0; i < n; i++) records[i] = (struct record){.length = n - shortfall * (i % 2), .cells = new_doubles(n)};
    earlier_pairs(n, n > 1 ? records : NULL, out);
  }
  digest(out, n * sizeof *out);
  float *sums = new_floats(cells);
  for (int reach = -1; reach <= 3; reach += 2) inside(n, reach, new_floats(cells), sums);
  digest(sums, cells * sizeof *sums);
  print_hash();
}
