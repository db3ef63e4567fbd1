// Products of narrow integers take the widening multiply-add, for each sign and at the limits of each type.
// RUN: env POLYLOOM_OPTIONS=force %same-bits clang -O2 %s | FileCheck %s
// RUN: env POLYLOOM_OPTIONS='force;no-dispatch' %same-bits clang -O2 %s | FileCheck %s
// CHECK: shorts: calls=1 {{.*}} fast=1
// CHECK: mixed: calls=1 {{.*}} fast=1
// CHECK: too_wide: calls=1 {{.*}} fast=1

// RUN: %clang -O2 -march=sapphirerapids -S %s -o - | FileCheck %s --check-prefix=CODE
// CODE-LABEL: {{^}}shorts.polyloom.fast:
// CODE-NOT: vpmulld
// CODE: {{vpdpwssd|vpmaddwd}} {{.*}}%zmm
// CODE-LABEL: {{^}}mixed.polyloom.fast:
// CODE: {{vpdpwssd|vpmaddwd}} {{.*}}%zmm
// CODE-LABEL: {{^}}too_wide.polyloom.fast:
// CODE: vpmulld

#include "../../bench/cases/harness.h"

#define PRODUCT(NAME, LEFT, RIGHT)                                                                                     \
  KERNEL void NAME(long n, unsigned *restrict c, const LEFT *a, const RIGHT *b) {                                      \
    for (long i = 0; i < n; i++)                                                                                       \
      for (long j = 0; j < n; j++)                                                                                     \
        for (long k = 0; k < n; k++)                                                                                   \
          c[i * n + j] += a[i * n + k] * b[k * n + j];                                                                 \
  }

PRODUCT(shorts, int16_t, int16_t)
PRODUCT(mixed, uint8_t, int8_t)
PRODUCT(too_wide, uint16_t, int16_t)

int main(int argc, char **argv) {
  const long n = size_argument(argc, argv, 67);
  void *a = new_bytes(2 * n * n), *b = new_bytes(2 * n * n), *c = new_bytes(4 * n * n);
  *(int16_t *)a = *(int16_t *)b = INT16_MIN;
  shorts(n, c, a, b), mixed(n, c, a, b), too_wide(n, c, a, b);
  digest(c, 4 * n * n);
  print_hash();
}
