// A rolling row is expanded to 17 rows, whose size grows with the data. Beyond the limit on scratch memory the original
// runs, so resident memory stays near that of the data. The short row shows that the new code runs below the limit.
// RUN: %same-bits clang -O3 %s | FileCheck %s
// CHECK: distance: calls=3 {{.*}} fast=1 {{.*}} no-memory=2

// If the row is known to be too long, no new code is generated.
// RUN: %clang -O3 -DCONSTANT_LENGTH -Rpass=polyloom -Rpass-missed=polyloom -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CONSTANT --implicit-check-not=optimized
// CONSTANT: loop left as it is: it needs {{[0-9]+}} MiB of scratch memory, and the limit is 16 MiB

#include "../../bench/cases/harness.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))

enum { PATTERN_LENGTH = 32, MAX_TEXT_LENGTH = 5000000, MAX_SCRATCH_BYTES = 16 << 20 };

KERNEL void distance(long n, long m, const char *pattern, const char *text, int *row) {
#ifdef CONSTANT_LENGTH
  m = MAX_TEXT_LENGTH;
#endif
  for (long i = 0; i < n; i++) {
    int diagonal = row[0];
    row[0] = i;
    for (long j = 0; j < m; j++) {
      int above = row[j + 1];
      row[j + 1] = MIN(MIN(above, row[j]) + 1, diagonal + (pattern[i] != text[j]));
      diagonal = above;
    }
  }
}

// Unlike `ru_maxrss`, this peak does not include the process that called `exec`.
SUPPORT long get_peak_resident_bytes(void) {
  FILE *status = fopen("/proc/self/status", "r");
  char line[256];
  long kibibytes = -1;
  while (fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %ld", &kibibytes) != 1) {}
  fclose(status);
  if (kibibytes < 0) abort();
  return kibibytes << 10;
}

int main(void) {
  const char *pattern = new_bytes(PATTERN_LENGTH), *text = new_bytes(MAX_TEXT_LENGTH);
  int *row = calloc(MAX_TEXT_LENGTH + 1, sizeof *row);
  const long limit = get_peak_resident_bytes() + (MAX_TEXT_LENGTH + 1) * sizeof *row + MAX_SCRATCH_BYTES;

  // 17 rows take 7 MB, 136 MB and 340 MB.
  distance(PATTERN_LENGTH, 100000, pattern, text, row);
  distance(PATTERN_LENGTH, 2000000, pattern, text, row);
  distance(PATTERN_LENGTH, MAX_TEXT_LENGTH, pattern, text, row);

  const long peak = get_peak_resident_bytes();
  if (peak > limit) {
    fprintf(stderr, "resident memory is %ld MiB, expected at most %ld MiB\n", peak >> 20, limit >> 20);
    return 1;
  }
  digest(row, (MAX_TEXT_LENGTH + 1) * sizeof *row);
  print_hash();
}
