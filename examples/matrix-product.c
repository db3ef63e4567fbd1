// A naive matrix product. `make demo` builds it with and without the plugin.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void multiply(int n, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0.0;
      for (int k = 0; k < n; k++)
        sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

static double *create_random_matrix(size_t count) {
  double *matrix = malloc(count * sizeof *matrix);
  if (!matrix) {
    perror("malloc");
    exit(1);
  }
  for (size_t i = 0; i < count; i++)
    matrix[i] = drand48();
  return matrix;
}

// FNV-1a. Reassociating any sum of the product changes the hash.
static uint64_t hash_bytes(const void *data, size_t bytes) {
  uint64_t state = 0xcbf29ce484222325u;
  for (size_t i = 0; i < bytes; i++)
    state = (state ^ ((const unsigned char *)data)[i]) * 0x100000001b3u;
  return state;
}

static double get_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(void) {
  volatile int size = 1000; // Hides the size from the compiler, as in a real program.
  int n = size;
  size_t count = (size_t)n * n;
  double *a = create_random_matrix(count), *b = create_random_matrix(count), *c = create_random_matrix(count);

  double start = get_seconds();
  multiply(n, a, b, c);
  double seconds = get_seconds() - start;

  printf("hash %016llx seconds %.4f\n", (unsigned long long)hash_bytes(c, count * sizeof *c), seconds);
  free(a);
  free(b);
  free(c);
}
