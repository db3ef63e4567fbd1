// LLVM still vectorizes the fallback, and only that.
// RUN: %clang -O2 -mllvm -polyloom-force -Rpass='polyloom|loop-vectorize' -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=remark:
// CHECK: remark: optimized
// CHECK: remark: vectorized loop

void product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        c[i][j] += a[i][k] * b[k][j];
}
