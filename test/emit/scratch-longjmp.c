// A signal handler jumps out of a nest more often than there are slots. Each call reuses the slot that the previous
// call from the same stack depth abandoned, so the fast path stays available.
// RUN: %same-bits clang -O2 -DONLY_KERNEL %product %s | FileCheck %s
// RUN: env POLYLOOM_OPTIONS=force %same-bits clang -O2 -DONLY_KERNEL %product %s | FileCheck %s
// CHECK: product: calls=3 {{.*}} fast=3

// The slots were in fact abandoned: one for each depth.
// RUN: %t abandoned 2>&1 | FileCheck %s --check-prefix=ABANDONED
// ABANDONED: claimed slots: 3

#include "../../bench/cases/harness.h"
#include "Inputs/scratch-pool.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

void product(int n, double *c, const double *a, const double *b);

enum { N = 128, MATRIX_BYTES = N * N * sizeof(double), DEPTH_COUNT = 3 };
static sigjmp_buf jump_target;
static double *a, *c;

static void jump_out(int signal_number) { siglongjmp(jump_target, 1); }

SUPPORT void call_at_depth(int depth) {
  volatile char padding[1 << 14];
  padding[0] = 0;
  if (depth > 0)
    call_at_depth(depth - 1);
  else
    product(N, c, a, a);
}

int main(int argc, char **argv) {
  a = new_doubles(N * N);
  c = mmap(NULL, MATRIX_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, jump_out);
  for (volatile int jump_count = 0; jump_count < 3 * SLOT_COUNT; jump_count++)
    if (!sigsetjmp(jump_target, 1))
      call_at_depth(jump_count % DEPTH_COUNT);
  if (argc > 1)
    fprintf(stderr, "claimed slots: %d\n", count_claimed_slots());
  mprotect(c, MATRIX_BYTES, PROT_READ | PROT_WRITE);
  for (int depth = 0; depth < DEPTH_COUNT; depth++)
    call_at_depth(depth);
  digest(c, MATRIX_BYTES);
  print_hash();
}
