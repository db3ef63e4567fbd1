// The guard divides `offset` by 67 in 128 bits, exactly and without a call to `__udivti3`.
// RUN: env POLYLOOM_OPTIONS='force;no-dispatch' %clang -O2 -c %s -o %t.o && llvm-nm %t.o | not grep udivti3
// RUN: env POLYLOOM_OPTIONS='force;no-dispatch' %same-bits clang -O2 %s | FileCheck %s
// Of each 67 consecutive offsets, 8 take the exit.
// CHECK: product: calls={{[0-9]+}} {{.*}} fast=177 {{.*}} side-exit=24

#include "../../bench/cases/harness.h"
#include <limits.h>
#include <setjmp.h>

static jmp_buf jump_target;

KERNEL _Noreturn void fail(long row) {
  printf("exit in row %ld\n", row);
  longjmp(jump_target, 1);
}

KERNEL void product(long offset, long n, float c[][n], float a[][n]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[k][j];
    if ((i + offset) % 67 == 70 - n)
      fail(i);
  }
}

int main(int argc, char **argv) {
  const long n = size_argument(argc, argv, 8), first_offsets[] = {0, 1L << 39, LONG_MAX - 100};
  void *a = new_floats(n * n), *c = new_floats(n * n);
  for (volatile int call_count = 0; call_count < 3 * 67; call_count++)
    if (!setjmp(jump_target))
      product(first_offsets[call_count / 67] + call_count % 67, n, c, a);
  digest(c, n * n * sizeof(float));
  print_hash();
}
