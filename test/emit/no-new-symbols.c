// The new code needs no library symbol that the original lacks.
// DEFINE: %{flags} =
// DEFINE: %{link} = %clang -O2 -fPIC -shared -nostdlib -Wl,-z,defs -fuse-ld=lld -Rpass=polyloom %{flags} %s -o %t.so \
// DEFINE:   2>&1 | FileCheck %s --implicit-check-not=error && llvm-nm %t.so | FileCheck %s --check-prefix=SYMBOLS
// SYMBOLS: polyloom.scratch.v1.pool

// RUN: %{link}
// REDEFINE: %{flags} = -mllvm -polyloom-force -mllvm -polyloom-no-dispatch -fstack-protector-strong
// RUN: %{link}
// REDEFINE: %{flags} = -mllvm -polyloom-force -mllvm -polyloom-no-dispatch -flto=thin
// RUN: %{link}
// REDEFINE: %{flags} = -mllvm -polyloom-force --target=aarch64-linux-gnu -moutline-atomics -ffp-contract=off
// RUN: %{link}

void product(long n, float a[n][n], float b[n][n], float c[restrict n][n]) {
  // CHECK: :[[#@LINE+1]]:{{.*}} remark: optimized
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

// The new code clears `c` in a loop of its own, which must not become `memset`.
void clear_and_multiply(long n, float a[n][n], float b[n][n], float c[n][n]) {
  // CHECK: :[[#@LINE+1]]:{{.*}} remark: optimized
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      c[i][j] = 0;
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
    }
}

// Likewise for the copy of `a` and `memcpy` or `memmove`.
void copy_and_multiply(long n, float a[n][n], float b[n][n], float c[n][n]) {
  // CHECK: :[[#@LINE+1]]:{{.*}} remark: optimized
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      c[i][j] = a[i][j];
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
    }
}

// The call that sets `errno` for a negative lane stays a call to `sqrt`, and does not become one to `sqrtf`.
// RUN: env POLYLOOM_OPTIONS='force;no-dispatch' %clang -O2 -DSQUARE_ROOT -c %s -o %t.o
// RUN: llvm-nm %t.o | FileCheck %s --check-prefix=ROOT --implicit-check-not=' U '
// ROOT: U sqrt{{$}}
// ROOT: transpose_roots.polyloom.fast
#ifdef SQUARE_ROOT
void transpose_roots(long n, double a[n][n], double b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = __builtin_sqrt(b[j][i]);
}
#endif
