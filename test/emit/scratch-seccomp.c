// A nest whose scratch memory fits a static slot makes no system call: strict seccomp would kill the process.
// RUN: %clang -O2 -DONLY_KERNEL %product %s -o %t && %t
// RUN: env POLYLOOM_OPTIONS=force %clang -O2 -DONLY_KERNEL %product %s -o %t && %t

#include "Inputs/scratch-pool.h"
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void product(int n, double *c, const double *a, const double *b);

enum { N = 500 };
static double a[N * N], c[N * N];

int main(void) {
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
    return 2;
  product(N, c, a, a);
  syscall(SYS_exit, !was_pool_written());
}
