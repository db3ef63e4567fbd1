// A local array that is filled before the nest and read only by the test of a side exit is not privatized.
// RUN: env POLYLOOM_OPTIONS=force %clang -O2 -Rpass=polyloom -Rpass-missed=polyloom -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='remark: internal error'

int next(void);
_Noreturn void fail(void);

void offsets(int n, const unsigned *restrict lengths, unsigned *restrict starts) {
  char present[256] = {0};
  for (int at; (at = next()) >= 0;)
    present[at] = 1;
  unsigned total = 0;
  // CHECK: [[@LINE+1]]:3: remark: optimized
  for (int i = 0; i < n; i++) {
    if (!present[i])
      fail();
    starts[i] = total;
    total += lengths[i];
  }
}
