// Bounds that are reloaded or loaded from each row, and induction variables that LLVM has duplicated.
// RUN: %scops %s | FileCheck %s

#include <math.h>

struct series {
  int count;
  double *values;
};

// As far as LLVM knows the call may change `count`, so it is loaded again under the condition.
// CHECK-LABEL: scop "after_call"
// CHECK:       domain 0 <= i < [[N:[a-z0-9]+]] and 0 <= j < [[N]]
void after_call(const struct series *all, double *out) {
  for (int i = 0; i < all->count; i++)
    for (int j = 0; j < all->count; j++)
      if (all->values[j] > 0)
        out[i] += log(all->values[j] + i);
}

// This bound is loaded only under a data-dependent condition.
// CHECK: no scop in only_sometimes at line [[@LINE+2]]: when the loop ends depends on data
void only_sometimes(long n, const double *gate, const long *count, double *out) {
  for (long i = 0; i < n; i++)
    if (gate[i] > 0)
      for (long j = 0; j < *count; j++)
        out[j] += i;
}

struct record {
  long name, length, spare;
  const float *elements;
};

// All rows are assumed to have the length of one, although the first iteration accesses no row.
// CHECK-LABEL: scop "earlier_pairs"
// CHECK:       0 <= j < i and 0 <= k <
void earlier_pairs(long n, const struct record *rows, float *restrict out) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < i; j++) {
      float sum = 0;
      for (long k = 0; k < rows[j].length; k++)
        sum += rows[i].elements[k] * rows[j].elements[k];
      out[i * n + j] = sum;
    }
}

// GVN carries each row pointer to the next iteration in a PHI.
// CHECK-LABEL: scop "row_before"
// CHECK:       read [[ROWS:[A-Za-z0-9]+]][i][j]
// CHECK:       write [[ROWS]][i + 1][j]
void row_before(long n, double **rows) {
  const double *above = rows[0];
  for (long i = 1; i < n; i++) {
    double *row = rows[i];
    for (long j = 0; j < n; j++)
      row[j] += above[j];
    above = row;
  }
}

// CHECK: no scop in other_first_row at line [[@LINE+3]]: a pointer that is used here changes within the nest
void other_first_row(long n, double **rows) {
  const double *above = rows[7];
  for (long i = 1; i < n; i++) {
    for (long j = 0; j < n; j++)
      rows[i][j] += above[j];
    above = rows[i];
  }
}

// LLVM tests both signs at once.
// CHECK-LABEL: scop "both_signs"
// CHECK:       write out[i][j] = {{v[0-9]+}} by
void both_signs(long n, long shift, const float in[n][n], float out[restrict n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      if (((i - shift) | (j - shift)) >= 0)
        out[i][j] = in[i - shift][j - shift];
}

void note(void);

// The columns start one past the pivot, so lifting must prove that two outer induction variables differ by one.
// CHECK:       no scop in two_induction_variables
// CHECK-LABEL: scop "two_induction_variables"
// CHECK:       read a[i + [[NEXT:[a-z0-9]+]] - 1]
// CHECK:       write a[i + [[NEXT]] - 1][j + [[NEXT]]]
void two_induction_variables(int n, double a[n][n]) {
  for (int k = 0; k < n; k++) {
    note();
    for (int j = k + 1; j < n; j++)
      for (int i = k; i < n; i++)
        a[i][j] += a[i][k];
  }
}
