// Which loops form a region, and which regions remain if a part is refused.
// RUN: %scops %s | FileCheck %s
#include <stdlib.h>

void report(void);

// The region has both nests, and neither of the clones for empty loops.
// CHECK-LABEL: scop "consecutive"
// CHECK:       write a[i][j]
// CHECK:       write b[i][j]
// CHECK-NOT:   "consecutive"
void consecutive(long n, long m, long depth, float *a, float *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++) {
      float sum = 1;
      for (long k = 0; k < depth; k++)
        sum += b[i * m + k];
      a[i * m + j] = sum;
    }
  for (long i = 0; i < m; i++)
    for (long j = 0; j < n; j++)
      b[i * m + j] += a[j * m + i];
}

// CHECK-LABEL: scop "split_region"
// CHECK:       write a[i][j]
// CHECK-NOT:   write
// CHECK:       scop "split_region"
// CHECK:       write a[j][i]
void split_region(long n, float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] += 1;
  report();
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] *= 2;
}

// Each side of a flag is a region of its own.
// CHECK-COUNT-2: scop "either"
void either(long n, int transposed, float a[n][n], float b[n][n]) {
  if (transposed)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[i][j] += b[j][i];
  else
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[i][j] *= b[i][j];
}

// CHECK:       no scop in within at line [[@LINE+3]]: the call to 'report' may read or write memory
// CHECK-NEXT:  scop "within"
void within(long steps, long n, float a[n][n]) {
  for (long t = 0; t < steps; t++) {
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[j][i] += 1;
    report();
  }
}

// CHECK-LABEL: scop "checked"
// CHECK:       assume no-exit: {{.*}}length
void checked(long n, long length, float *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      if (j * n + i >= length)
        abort();
      a[j * n + i] += 1;
    }
}

// CHECK-LABEL: scop "returning"
// CHECK:       assume no-exit: {{.*}}length
int returning(long n, long length, float *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      if (j * n + i >= length)
        return -1;
      a[j * n + i] += 1;
    }
  return 0;
}

// CHECK-LABEL: scop "repaired"
// CHECK:       assume no-exit: n <= width
// CHECK:       read b[{{j|column}}]
void repaired(long n, long width, float a[n][n], const float *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      long column = j;
      if (column >= width)
        report(), column = 0;
      a[i][j] += b[column];
    }
}

// The guard's scan iterates only over the rows.
// CHECK-LABEL: scop "scanned"
// CHECK:       assume no-exit for (i0) where 0 <= i0 < n {
// CHECK-NEXT:  read lengths[i0]
void scanned(long n, const long *lengths, float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      if (j >= lengths[i])
        abort();
      a[i][j] += 1;
    }
}

// The original may exit after any result, so the operands of later results may not be dereferenceable.
// CHECK: no scop in tests_result at line [[@LINE+2]]: whether the loop is left early depends on what it computes
void tests_result(long n, float c[n][n], float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      float sum = 0;
      for (long k = 0; k < n; k++)
        sum += a[i][k] * a[k][j];
      if (sum > 1e30f)
        abort();
      c[i][j] = sum;
    }
}

// CHECK: no scop in not_finite at line [[@LINE+2]]: whether the loop is left early depends on what it computes
int not_finite(long n, float c[n][n], float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[k][j];
      if (!__builtin_isfinite(c[i][j]))
        return -1;
    }
  return 0;
}

// CHECK: no scop in search at line [[@LINE+2]]: when the loop ends depends on data
int search(long n, float c[n][n], float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[k][j];
      if (c[i][j] > 10)
        return 1;
    }
  return 0;
}

// The test depends on the previous step, but each step is a scop.
// CHECK:       no scop in pivot at line [[@LINE+3]]: whether the loop is left early depends on what it computes
// CHECK:       scop "pivot"
void pivot(long n, int a[n][n]) {
  for (long k = 0; k < n; k++) {
    if (a[k][k] == 0)
      abort();
    for (long i = k + 1; i < n; i++)
      for (long j = k + 1; j < n; j++)
        a[i][j] -= a[i][k] * a[k][j] / a[k][k];
  }
}

// The call is made at all but the smallest sizes, so it cannot be assumed away.
// CHECK: no scop in progress at line [[@LINE+2]]: the call to 'report'
void progress(long n, float a[n][n]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      a[j][i] += 1;
    if (i == 2)
      report();
  }
}

// CHECK: no scop in two_entries at line {{[0-9]+}}: a jump leads into the middle of the loop
void two_entries(int n, int skip, float *a) {
  for (int j = 0; j < n; j++) {
    int i = 0;
    if (j < skip)
      goto second_half;
    for (; i < n; i++) {
      a[i * n + j] *= 0.75f;
    second_half:
      a[i * n + j] += 1;
    }
  }
}
