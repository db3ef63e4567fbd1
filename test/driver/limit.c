// `limit` counts nests in the order of the module, and a later run continues the count.
// RUN: %clang -O2 -mllvm -polyloom-limit=1 -Rpass=polyloom -Rpass-missed=polyloom -c %s -o %t.o 2>&1 | FileCheck %s
// RUN: clang -O2 -fno-vectorize -fno-unroll-loops -S -emit-llvm %s -o - \
// RUN:   | %opt -passes='polyloom<limit=1>,polyloom<limit=1>' -S | FileCheck %s --check-prefix=TWICE
// TWICE: define {{.*}} @first.polyloom.fast(
// TWICE-NOT: @second.polyloom

#define PRODUCT(NAME)                                                                                                  \
  void NAME(int n, float c[n][n], float a[n][n]) {                                                                     \
    for (int i = 0; i < n; i++)                                                                                        \
      for (int j = 0; j < n; j++)                                                                                      \
        for (int k = 0; k < n; k++)                                                                                    \
          c[i][j] += a[i][k] * a[k][j];                                                                                \
  }

// CHECK: limit.c:[[@LINE+1]]:1: remark: optimized
PRODUCT(first)
// CHECK: limit.c:[[@LINE+1]]:1: remark: loop left as it is: the option 'limit'
PRODUCT(second)
