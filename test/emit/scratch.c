// Scratch memory comes from the static pool, and from mappings if the pool is too small. If
// neither is possible the original runs. `errno` is preserved in each case.
// RUN: %same-bits clang -O2 -DONLY_KERNEL %product %s | FileCheck %s
// CHECK: product: calls=5 {{.*}} fast=3 {{.*}} no-memory=2

// A freestanding build has only the static slots.
// RUN: %same-bits clang -O2 -ffreestanding -DONLY_KERNEL %product %s | FileCheck %s --check-prefix=STATIC
// STATIC: product: calls=5 {{.*}} fast=2 {{.*}} no-memory=3

#include "../../bench/cases/harness.h"
#include "Inputs/scratch-pool.h"
#include <errno.h>
#include <sys/resource.h>

void product(int n, double *c, const double *a, const double *b);

enum { N = 151 };
static double *a, *c;

SUPPORT void check_product(void) {
  errno = EDOM;
  product(N, c, a, a);
  const int error = errno;
  dprintf(1, "errno %d\n", error);
}

int main(void) {
  a = new_doubles(N * N), c = new_doubles(N * N);
  check_product();

  set_slot_owners(STATIC_SLOT_COUNT, FOREIGN_OWNER);
  struct rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max});
  check_product();
  setrlimit(RLIMIT_AS, &limit);
  check_product();

  set_slot_owners(SLOT_COUNT, FOREIGN_OWNER);
  check_product();
  set_slot_owners(SLOT_COUNT, 0);
  check_product();

  digest(c, N * N * sizeof *c);
  print_hash();
  return 0;
}
