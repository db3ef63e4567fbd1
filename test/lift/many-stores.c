// A loop body with more stores than the scheduler's limit on statements becomes one statement with several stores.
// RUN: %scops %s -I%cases | FileCheck %s --check-prefix=SCOP
// SCOP-LABEL: scop "expand_moments"
// SCOP: statement S0
// SCOP-COUNT-72: write
// SCOP-NEXT: }
// SCOP-NEXT: }

// RUN: env POLYLOOM_OPTIONS=force %same-bits clang -O3 -I%cases %s | FileCheck %s
// CHECK: remark: optimized
// CHECK: expand_moments: calls=1 {{.*}}fast=1

#include "harness.h"

enum { MOMENTS = 72, COLUMNS = 40 };

#define ONE(k) moments[k][j][i] = value * (k + 2) + weight;
#define EIGHT(k) ONE(k) ONE(k + 1) ONE(k + 2) ONE(k + 3) ONE(k + 4) ONE(k + 5) ONE(k + 6) ONE(k + 7)

KERNEL void expand_moments(long rows, long columns, double moments[restrict][COLUMNS][COLUMNS], const double density[][COLUMNS]) {
  for (long i = 0; i < rows; i++)
    for (long j = 0; j < columns; j++) {
      const double value = density[j][i], weight = 1 / (value + 3);
      EIGHT(0) EIGHT(8) EIGHT(16) EIGHT(24) EIGHT(32) EIGHT(40) EIGHT(48) EIGHT(56) EIGHT(64)
    }
}

int main(void) {
  const long count = MOMENTS * COLUMNS * COLUMNS;
  double *moments = new_doubles(count), *density = new_doubles(COLUMNS * COLUMNS);
  expand_moments(37, 35, (void *)moments, (void *)density);
  digest(moments, count * sizeof *moments);
  print_hash();
}
