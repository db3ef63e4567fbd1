// A nest that tests each result does no work beyond the first failing test, and touches no page that the original
// does not touch.
// RUN: %clang -O3 -march=native %s -o %t && %t | FileCheck %s
// RUN: env POLYLOOM_OPTIONS=force %clang -O3 %s -o %t && %t | FileCheck %s

// CHECK: completed 0, unread pages resident: 0
// CHECK: stopped -1, unread pages resident: 0

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 128, PAGES_PER_ROW = 4 };

__attribute__((noinline)) int product(long n, long stride, const double *a, const double *b, double *c) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double sum = 0;
      for (long k = 0; k < n; k++) sum += a[i * stride + k] * b[k * n + j];
      if (!isfinite(sum)) return -1;
      c[i * n + j] = sum;
    }
  return 0;
}

// Runs the product on a new sparse mapping. The original reads the first page of each of `rows_read` rows.
static void run_product(const char *label, double first_element, long rows_read) {
  static double b[N * N], c[N * N];
  static unsigned char resident[N * PAGES_PER_ROW];
  long page = sysconf(_SC_PAGESIZE), bytes = N * PAGES_PER_ROW * page, unread = 0;
  double *a = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (a == MAP_FAILED) abort();
  a[0] = first_element;
  volatile long n = N;
  int status = product(n, PAGES_PER_ROW * page / sizeof *a, a, b, c);
  if (mincore(a, bytes, resident)) abort();
  for (long i = 0; i < N * PAGES_PER_ROW; i++) unread += resident[i] & (i % PAGES_PER_ROW || i / PAGES_PER_ROW >= rows_read);
  printf("%s %d, unread pages resident: %ld\n", label, status, unread);
}

int main(void) {
  run_product("completed", 1, N);
  run_product("stopped", NAN, 1);
}
