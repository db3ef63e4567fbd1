// The link inlines a function without FMA into a caller with it, where the plain build fuses its multiply-adds.
// REQUIRES: avx2
// DEFINE: %{build} = -O2 -flto=thin -fuse-ld=lld -Wl,-mllvm,-inline-threshold=9000,-mllvm,-import-instr-limit=9000
// RUN: clang -O2 -flto=thin -march=haswell -I%cases -DCALLER -c %s -o %t.fusing.o
// RUN: %same-bits clang %{build} %s %t.fusing.o | FileCheck %s --check-prefix=FUSING
// RUN: clang -O2 -flto=thin -I%cases -DCALLER -c %s -o %t.generic.o
// RUN: %same-bits clang %{build} %s %t.generic.o | FileCheck %s --check-prefix=GENERIC
// FUSING: multiply: calls=1 {{.*}} fast=0 {{.*}} float-mode=1
// GENERIC: multiply: calls=1 {{.*}} fast=1
void multiply(int n, const double *a, double *c);

#ifdef CALLER
#include "harness.h"

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 101);
  double *c = new_doubles(n * n);
  multiply(n, new_doubles(n * n), c);
  digest(c, n * n * sizeof *c);
  print_hash();
}
#else
void multiply(int n, const double *a, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * a[k * n + j];
}
#endif
