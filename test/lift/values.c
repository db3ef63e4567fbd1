// What statements compute, and how the work of earlier passes is undone.
// RUN: %scops %s | FileCheck %s
#include <errno.h>
#include <math.h>

// One temporary and three statements, though the inner loop may be skipped.
// CHECK-LABEL: scop "accumulator"
// CHECK:       "sum": double = temporary rank 0
// CHECK-NOT:   temporary
// CHECK:       statement S0
// CHECK:       write sum
// CHECK:       statement S1
// CHECK:       read sum
// CHECK:       write sum
// CHECK:       statement S2
// CHECK:       write x[i]
// CHECK-NOT:   statement
void accumulator(long n, double a[n][n], double *x) {
  for (long i = 0; i < n; i++) {
    double sum = 1;
    for (long j = 0; j < i; j++)
      sum -= a[i][j] * x[j];
    x[i] = sum;
  }
}

// LICM keeps the sum in a register, and still stores it each time.
// CHECK-LABEL: scop "promoted"
// CHECK-NOT:   temporary
// CHECK:       read c[i][j]
// CHECK:       write c[i][j]
// CHECK-NOT:   statement
void promoted(long n, double c[n][n], double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[j][k];
}

// CHECK-LABEL: scop "carried"
// CHECK-NOT:   temporary
// CHECK:       read a[i][j]
// CHECK:       write a[i][j + 1]
// CHECK-NOT:   statement
void carried(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 1; j < n; j++)
      a[i][j] += a[i][j - 1];
}

// The copy of the middle loop for j == 0 is merged with it again.
// CHECK-LABEL: scop "unswitched"
// CHECK:       fdiv
// CHECK-NOT:   fdiv
void unswitched(long n, double a[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = j + 1; i < n; i++) {
      double rest = a[i][j];
      for (long k = 0; k < j; k++)
        rest -= a[i][k] * a[j][k];
      a[i][j] = rest / a[j][j];
    }
}

// The first load must not be moved past the store that overwrites its element.
// CHECK-LABEL: scop "exchange"
// CHECK:       "old": double = temporary rank 0
// CHECK:       read a[i][j]
// CHECK-NEXT:  write old
// CHECK:       write a[i][j]
// CHECK:       read old
// CHECK-NEXT:  write a[j][i]
void exchange(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double old = a[i][j];
      a[i][j] = a[j][i];
      a[j][i] = old;
    }
}

// The index is updated first, while the minimum still has its old value.
// CHECK-LABEL: scop "argmin"
// CHECK:       select
// CHECK-NEXT:  write where
// CHECK:       select
// CHECK-NEXT:  write minimum
void argmin(long n, long *out, float a[n][n]) {
  for (long i = 0; i < n; i++) {
    float minimum = INFINITY;
    long where = 0;
    for (long j = 0; j < n; j++)
      if (a[i][j] < minimum)
        minimum = a[i][j], where = j;
    out[i] = where;
  }
}

// CHECK-LABEL: scop "predicated"
// CHECK:       [[TAKEN:v[0-9]+]]: i1 = sgt(
// CHECK:       read b[j][i] if [[TAKEN]]
// CHECK:       [[DIVISOR:v[0-9]+]]: i32 = select([[TAKEN]],
// CHECK:       sdiv({{.*}}, [[DIVISOR]])
// CHECK:       write a[i][j] = {{.*}} if [[TAKEN]]
void predicated(long n, int a[n][n], int b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      if (a[i][j] > 0)
        a[i][j] = b[j][i] / a[i][j];
}

// CHECK-LABEL: scop "one_error"
// CHECK-NOT:   ordered
// CHECK:       call "sqrt"({{.*}}) sets-errno safe-operand
void one_error(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = sqrt(a[j][i]);
}

// CHECK-LABEL: scop "two_errors"
// CHECK:       ordered
// CHECK:       call "sqrt"
// CHECK:       ordered
// CHECK:       call "exp"
void two_errors(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = sqrt(a[i][j]) + exp(a[j][i]);
}

// CHECK-LABEL: scop "result"
// CHECK:       live-out 0
float result(long n, float a[n][n]) {
  float sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      sum += a[j][i];
  return sum;
}

// CHECK-LABEL: scop "lanes"
// CHECK-COUNT-2: float = base {{.*}} strides (8*n, 8)
// CHECK-COUNT-2: fmul
typedef float pair __attribute__((vector_size(8)));
void lanes(long n, pair *a, float factor) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j * n + i] *= factor;
}

// CHECK: no scop in reads_errno at line [[@LINE+2]]: this may be 'errno'
void reads_errno(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      a[i][j] = sqrt(a[i][j]);
      a[i][j] += errno;
    }
}

// CHECK: no scop in is_volatile at line [[@LINE+2]]: a volatile access must not be reordered
void is_volatile(long n, volatile int *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j * n + i] = 1;
}

// The clone for j == 0 does not load the weight, whose subscript is out of bounds there.
// CHECK-LABEL:   scop "not_a_clone"
// CHECK-COUNT-2: fdiv
void not_a_clone(long n, double a[n][n], double *weights) {
  for (long j = 0; j < n; j++)
    for (long i = j + 1; i < n; i++) {
      double rest = a[i][j];
      if (j > 0) {
        double weight = weights[j - 1];
        for (long k = 0; k < j; k++)
          weights[k] += weight, rest -= a[i][k];
      }
      a[i][j] = rest / a[j][j];
    }
}
