// Values flow from region to region and on to later code, whichever path each region takes.
// RUN: env POLYLOOM_OPTIONS='force;no-dispatch' %same-bits clang -O2 -g %s | FileCheck %s
// RUN: %clang -O2 -g -mllvm -polyloom-force -S -emit-llvm %s -o - | opt -passes=verify -disable-output

#include "../../bench/cases/harness.h"

SUPPORT void note(double value) { digest(&value, sizeof value); }

// CHECK-DAG: : chained: calls=2 {{.*}} fast=1 {{.*}} overlap=1
// CHECK-DAG: : chained: calls=2 {{.*}} fast=2
KERNEL double chained(long n, double *a, double *b) {
  double first = 1, second = 2;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      first += a[i * n + j] = b[j * n + i] + 1;
  note(0);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      second += b[j * n + i] * first;
  return first - second;
}

// CHECK-DAG: : repeated: calls=10 {{.*}} fast=5 {{.*}} overlap=5
KERNEL double repeated(long n, double *a, double *b) {
  double last = 0;
  for (int step = 0; step < n - 14; step++) {
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        last = a[i * n + j] = b[j * n + i] * 0.5 + last * 0.25;
    note(last);
  }
  return last;
}

// CHECK-DAG: : either: calls=1 {{.*}} fast=1
// CHECK-DAG: : either: calls=1 {{.*}} fast=1
KERNEL int either(int rows, long n, const int *a) {
  int total = 0;
  if (rows) {
    note(1);
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        total += a[i * n + j];
  } else {
    note(2);
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        total ^= a[j * n + i];
  }
  return total;
}

// CHECK-DAG: : any_above: calls=2 {{.*}} fast=2
KERNEL _Bool any_above(long n, const double *a, double limit) {
  _Bool found = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      found |= a[j * n + i] > limit;
  return found;
}

int main(int argc, char **argv) {
  const long n = size_argument(argc, argv, 19);
  double *a = new_doubles(n * n), *b = new_doubles(n * n);
  int *numbers = new_ints(n * n, 1000);
  note(chained(n, a, b)), note(chained(n, a, a));
  note(repeated(n, a, b)), note(repeated(n, b, b));
  note(either(argc, n, numbers)), note(either(argc - 1, n, numbers));
  note(any_above(n, a, 0.5)), note(any_above(n, a, 1e300));
  digest(a, n * n * sizeof *a), digest(b, n * n * sizeof *b);
  print_hash();
}
