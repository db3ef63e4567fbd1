// The guard performs a load or a division only if the original performs it on the same values. Each kernel is called
// twice: with ordinary arguments, where the new code must run, and with arguments for which a guard that read ahead or
// used stale memory would fault.
// RUN: env POLYLOOM_OPTIONS=force %same-bits clang -O2 %s | FileCheck %s
// RUN: env POLYLOOM_OPTIONS=force %same-bits clang -O3 -fno-strict-aliasing %s | FileCheck %s

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define KERNEL __attribute__((noinline))
#define SUPPORT __attribute__((noinline, optnone)) static

enum { N = 24 };
static jmp_buf recovery;

struct header {
  long length;
  long *values;
};

// The first exit is taken before the second test has reached the end of its array, and the reverse.
// CHECK-DAG: two_exits: calls=3 {{.*}} fast=1 {{.*}} side-exit=2
KERNEL void two_exits(long n, long *restrict c, const long *first, const long *second) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      if (first[i * n + j] < 0) longjmp(recovery, 1);
      if (second[i * n + j] < 0) longjmp(recovery, 2);
      c[j * n + i] += first[i * n + j];
    }
}

// An exit in an inner loop precedes the next iteration of the outer test.
// CHECK-DAG: nested_exits: calls=2 {{.*}} fast=1 {{.*}} side-exit=1
KERNEL void nested_exits(long n, long *restrict c, const long *rows, const long *columns) {
  for (long i = 0; i < n; i++) {
    if (n / rows[i] > 100) longjmp(recovery, 1);
    for (long j = 0; j < n; j++) {
      if (columns[j] < 0) longjmp(recovery, 2);
      c[j * n + i] += rows[i] * columns[j];
    }
  }
}

// An exit on the iterator stops the original before the end of the array that it tests.
// CHECK-DAG: affine_exit: calls=2 {{.*}} fast=1 {{.*}} side-exit=1
KERNEL void affine_exit(long n, long *restrict c, const long *a, const struct header *header) {
  for (long i = 0; i < n; i++) {
    if (i >= header->length) longjmp(recovery, 1);
    if (a[i] < 0) longjmp(recovery, 2);
    for (long j = 0; j < n; j++) c[j * n + i] += a[i];
  }
}

// The first loop may replace the divisors that the exit test of the nest uses.
// CHECK-DAG: stale_divisor: calls=2 {{.*}} fast=1 too-small=0 overlap=1
KERNEL void stale_divisor(long n, long *restrict c, long *output, const long *divisors) {
  for (long i = 0; i < n; i++) output[i] = i + 1;
  for (long i = 0; i < n; i++) {
    if (n / divisors[i] > 100) longjmp(recovery, 1);
    for (long j = 0; j < n; j++) c[j * n + i] += j;
  }
}

// The first loop may reduce the trip count of the nest to zero, which then never follows `header`.
// CHECK-DAG: stale_bound: calls=2 {{.*}} fast=1 too-small=0 overlap=1
KERNEL void stale_bound(long n, long *restrict c, long *output, const long *count, const struct header *header) {
  for (long i = 0; i < n; i++) output[i] = i;
  for (long i = 0; i < *count; i++)
    for (long j = 0; j < header->length; j++) c[j * n + i] += j;
}

// A store through a row pointer may shorten the table of rows.
// CHECK-DAG: stale_row_count: calls=2 {{.*}} fast=1 too-small=0 overlap=1
KERNEL void stale_row_count(long n, long **rows, const long *count) {
  for (long i = 0; i < *count; i++)
    for (long j = 0; j < n; j++) rows[i][j] = j;
}

// Returns `count` elements with the value `value` that end at an inaccessible page.
SUPPORT long *allocate(long count, long value) {
  long page = sysconf(_SC_PAGESIZE), bytes = (count * sizeof(long) / page + 1) * page;
  char *pages = mmap(NULL, bytes + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, bytes, PROT_READ | PROT_WRITE)) abort();
  long *elements = (long *)(pages + bytes) - count;
  for (long i = 0; i < count; i++) elements[i] = value;
  return elements;
}

SUPPORT void print_outcome(int exit, const long *c) {
  unsigned long hash = 0;
  for (long i = 0; i < N * N; i++) hash = hash * 31 + c[i];
  printf("%d %lx\n", exit, hash);
}

#define CALL(call) \
  do { \
    int exit = setjmp(recovery); \
    if (!exit) call; \
    print_outcome(exit, c); \
  } while (0)

__attribute__((optnone)) int main(void) {
  long *c = allocate(N * N, 0), *ones = allocate(N * N, 1), *stops = allocate(N * N, 1);
  stops[N - 1] = -1;
  CALL(two_exits(N, c, ones, ones));
  CALL(two_exits(N, c, allocate(N, 1), stops));
  CALL(two_exits(N, c, stops, allocate(N - 1, 1)));

  long *one_divisor = allocate(N, 0);
  one_divisor[0] = 1;
  CALL(nested_exits(N, c, ones, ones));
  CALL(nested_exits(N, c, one_divisor, stops));

  struct header full = {N, NULL}, partial = {3, NULL};
  CALL(affine_exit(N, c, ones, &full));
  CALL(affine_exit(N, c, allocate(3, 1), &partial));

  long *zeros = allocate(N, 0), *counts = allocate(N, N);
  CALL(stale_divisor(N, c, allocate(N, 0), ones));
  CALL(stale_divisor(N, c, zeros, zeros));

  CALL(stale_bound(N, c, allocate(N, 0), counts, &full));
  CALL(stale_bound(N, c, counts, counts, NULL));

  long **rows = (long **)allocate(N, 0), **one_row = (long **)allocate(1, 0);
  for (long i = 0; i < N; i++) rows[i] = c + i * N;
  one_row[0] = allocate(N, N);
  CALL(stale_row_count(N, rows, &full.length));
  CALL(stale_row_count(N, one_row, one_row[0]));
}
