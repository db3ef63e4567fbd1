// Edges and conditions that need masks, for each width of element, in arrays that end at an inaccessible page.

#include "../../../bench/cases/harness.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

SUPPORT void *before_a_hole(const void *contents, size_t bytes) {
  const size_t page = 1 << 16, size = (bytes + page - 1) / page * page;
  char *start = mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + size, page, PROT_NONE);
  return memcpy(start + size - bytes, contents, bytes);
}

#define CHECK(NAME, TYPE, FILL, STATEMENT)                                                                             \
  KERNEL void NAME(long n, TYPE c[n][n], TYPE a[n][n]) {                                                               \
    for (long i = 0; i < n; i++)                                                                                       \
      for (long j = 0; j <= i; j++)                                                                                    \
        for (long k = 0; k < n; k++)                                                                                   \
          STATEMENT;                                                                                                   \
  }                                                                                                                    \
  SUPPORT void check_##NAME(long n) {                                                                                  \
    const size_t bytes = n * n * sizeof(TYPE);                                                                         \
    void *c = before_a_hole(FILL, bytes), *a = before_a_hole(FILL, bytes);                                             \
    errno = 0;                                                                                                         \
    NAME(n, c, a);                                                                                                     \
    digest(&errno, sizeof errno), digest(c, bytes);                                                                    \
  }

CHECK(octets, unsigned char, new_bytes(bytes), c[i][j] += a[i][k] * a[k][j])
CHECK(floats, float, new_floats(n *n), if (a[i][k] + a[k][j] < c[i][j]) c[i][j] = a[i][k] + a[k][j])
CHECK(roots, double, new_doubles(n *n), c[i][j] = fmax(c[i][j], sqrt(a[i][k] - a[k][j])))

int main(int argc, char **argv) {
  const long n = size_argument(argc, argv, 37);
  check_octets(n), check_floats(n), check_roots(n);
  print_hash();
}
