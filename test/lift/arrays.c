// How accesses become arrays with subscripts, and which pairs of arrays get an overlap check.
// RUN: %scops %s | FileCheck %s
#include <string.h>

// CHECK-LABEL: scop "flat"
// CHECK:       array A0 "a": double = base a strides (8*n, 8)
// CHECK:       assume distinct a
// CHECK-DAG:   read a[i][j + 2]
// CHECK-DAG:   read a[i + 1][i + 1]
// CHECK:       write a[i + 1][j + 1]
void flat(long n, double *a) {
  for (long i = 1; i < n; i++)
    for (long j = 1; j < n - 1; j++)
      a[i * n + j] = a[(i - 1) * n + j + 1] * a[i * n + i];
}

// CHECK-LABEL: scop "staggered"
// CHECK:       invariant [[ROW:p[0-9]+]]: i64 = index n + 1
// CHECK:       strides (8*[[ROW]], 8)
// CHECK:       read a[i + 1][j]
void staggered(long n, double *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= n; j++)
      a[i * (n + 1) + j] = a[(i + 1) * (n + 1) + j] * 2;
}

// CHECK-LABEL: scop "fixed"
// CHECK:       strides (9600, 8)
// CHECK:       read table[j][i + 1]
// CHECK:       write table[i + 1][j]
double table[1000][1200];
void fixed(int n) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n; j++)
      table[i][j] = table[j][i] * 2;
}

// Fields share no byte, so no check is made between them.
// CHECK-LABEL: scop "fields"
// CHECK-DAG:   float = base {{.*}} strides (16*n, 16)
// CHECK-DAG:   double = base {{.*}} strides (16*n, 16)
// CHECK-NOT:   assume disjoint
// CHECK:       statement
struct element { float weight; double value; };
void fields(long n, struct element *elements) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      elements[i * n + j].value += elements[j * n + i].weight;
}

// CHECK-LABEL: scop "rows"
// CHECK:       = rows {{A[0-9]+}} offset 0 strides (8)
// CHECK:       assume disjoint
// CHECK:       read {{.*}}[j][i]
void rows(int n, double **a, double **b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] = b[j][i];
}

// A pointer that is reloaded in each iteration is one array, and the guard proves that the nest cannot change it.
// CHECK-LABEL: scop "tower"
// CHECK:       = load
// CHECK:       array A0
// CHECK-NOT:   array A1
// CHECK:       assume disjoint &
struct grid { long rows, columns; char *elements; };
struct solver { struct grid *grids[4]; };
void tower(struct solver *s) {
  for (long i = 0; i < s->grids[2]->rows; i++)
    for (long j = 0; j < s->grids[2]->columns; j++)
      s->grids[2]->elements[i * s->grids[2]->columns + j] += 1;
}

// CHECK-LABEL: scop "guarded_load"
// CHECK:       = load shift when {{.*}}edge
void guarded_load(long n, long edge, const long *shift, long *a, const long *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      if (i + j > edge)
        a[i * n + j] = b[j + *shift];
}

// CHECK-LABEL: scop "unit_stride"
// CHECK:       strides (4*down, 4)
// CHECK:       assume unit-stride: across == 1
void unit_stride(long n, long down, long across, float *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * down + j * across] += 1;
}

// CHECK-LABEL: scop "restricted"
// CHECK-NOT:   assume disjoint
// CHECK:       statement
void restricted(long n, float *restrict a, const float *restrict b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * n + j] = b[j * n + i];
}

// A memset of several rows is split into rows, and a memcpy accesses the arrays' element type.
// CHECK-LABEL: scop "bulk"
// CHECK:       double = 0.0
// CHECK-NEXT:  write a[i1][i2]
// CHECK:       double = read a[i][i2]
// CHECK-NEXT:  write last[i2]
void bulk(long steps, long n, long m, double *a, double *last) {
  for (long t = 0; t < steps; t++) {
    memset(a, 0, n * m * sizeof *a);
    for (long i = 0; i < n; i++) {
      for (long j = 0; j < m; j++)
        a[i * m + j] += last[j] * t;
      memcpy(last, a + i * m, m * sizeof *a);
    }
  }
}

// CHECK-LABEL: scop "moved"
// CHECK:       temporary rank 1
void moved(long steps, long n, long shift, int *a) {
  for (long t = 0; t < steps; t++) {
    memmove(a + shift, a, n * sizeof *a);
    for (long j = 0; j < n; j++)
      a[j] += j;
  }
}

// CHECK-LABEL: scop "scratch"
// CHECK:       "row": double = temporary rank 1
// CHECK:       assume main-path: n <= 256
void scratch(long n, double *a) {
  for (long i = 0; i < n; i++) {
    double row[256] = {0};
    for (long j = 0; j < n; j++)
      row[j] += a[j * n + i];
    for (long j = 0; j < n; j++)
      a[i * n + j] = row[n - 1 - j];
  }
}

// The local array is read after the nest, so it is not privatized.
// CHECK-LABEL: scop "no_scratch"
// CHECK-NOT:   temporary rank 1
// CHECK:       statement
void consume(double *);
void no_scratch(long n, const double *a) {
  double row[256];
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      row[j] = a[j * n + i] * 2;
  consume(row);
}

// CHECK-LABEL: scop "swapped"
// CHECK:       read from[j + 2]
// CHECK:       write to[j + 1]
// CHECK:       read to[j + 2]
// CHECK:       write from[j + 1]
void swapped(long steps, long n, float *from, float *to) {
  for (long t = 0; t < steps; t++) {
    for (long j = 1; j < n - 1; j++)
      to[j] = from[j - 1] + from[j + 1];
    float *old = from;
    from = to, to = old;
  }
}

// CHECK-LABEL: scop "toggled"
// CHECK:       write u[1][j]
// CHECK:       write u[0][j]
void toggled(long steps, long n, float u[2][n]) {
  for (long t = 0, now = 0; t < steps; t++, now ^= 1)
    for (long j = 0; j < n - 1; j++)
      u[now ^ 1][j] = u[now][j] + u[now][j + 1];
}

// CHECK-LABEL: scop "lookup"
// CHECK:       read levels[v{{[0-9]+}}]
void lookup(long n, float *a, const unsigned char *image, const float *levels) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * n + j] = levels[image[j * n + i]];
}

// The guard finds the minimum and maximum entry of the table.
// CHECK-LABEL: scop "gather"
// CHECK:       assume disjoint b, a
void gather(long n, float *a, const long *where, const float *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * n + j] = b[where[j]];
}

// CHECK: no scop in interpolate at line [[@LINE+2]]: a subscript depends on data, so no check can rule out an overlap
void interpolate(long n, float *a, const float *where, const float *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * n + j] = b[(long)where[j]];
}

// CHECK: no scop in flat_and_square at line [[@LINE+2]]: an array is used both as a matrix and as a flat array
void flat_and_square(long n, long steps, float *a) {
  for (long t = 0; t < steps; t++) {
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[i * n + j] += i;
    for (long i = 0; i < n * n; i++)
      a[i] *= 2;
  }
}

// CHECK: no scop in punned at line [[@LINE+2]]: the same memory is accessed with different element sizes
void punned(long n, char *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * n + j + 1] = *(int *)(a + i * n + j) >> 9;
}

// CHECK: no scop in overwritten_bound at line [[@LINE+2]]:
void overwritten_bound(long n, long *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < a[0]; j++)
      a[i * n + j] -= 1;
}
