// Small calls run the original until their accumulated estimated savings exceed the cold-start cost of the new code.
// RUN: %same-bits clang -O2 -DONLY_KERNEL %product %s | FileCheck %s
// CHECK: product: calls=500 {{.*}} fast=4{{[0-9][0-9]}} too-small={{[1-9]}}
// RUN: %t 1 2>&1 | FileCheck %s --check-prefix=ONCE
// ONCE: product: calls=1 {{.*}} fast=0 too-small=1

#include "../../bench/cases/harness.h"

void product(int n, double *c, const double *a, const double *b);

int main(int argc, char **argv) {
  const int n = 20, calls = size_argument(argc, argv, 500);
  double *a = new_doubles(n * n), *c = new_doubles(n * n);
  for (int call = 0; call < calls; call++)
    product(n, c, a, a);
  digest(c, n * n * sizeof *c);
  print_hash();
}
