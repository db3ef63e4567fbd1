// DEFINE: %{remarks} = %polyloom clang -O3 -march=x86-64-v3 -c %s -o %t.o -Rpass=polyloom -Rpass-missed=polyloom -fno-caret-diagnostics 2>&1
// RUN: export XDG_CACHE_HOME=%t.cache
// RUN: %{remarks} | FileCheck %s --check-prefixes=CHECK,ALL --implicit-check-not='remark: optimized'
// RUN: env POLYLOOM_OPTIONS='skip=inlined, neighbours' %{remarks} | FileCheck %s --check-prefixes=CHECK,SKIP --implicit-check-not='remark: optimized'
// RUN: env POLYLOOM_OPTIONS='only=cli/opt-out.c:52' %{remarks} | FileCheck %s --check-prefix=ONLY --implicit-check-not='remark: optimized'

// Flags that are meant for LLVM's own unroller do not count as pragmas.
// RUN: %polyloom clang -O2 -fno-unroll-loops -c %S/Inputs/product.c -o %t.o -Rpass=polyloom 2>&1 | grep 'remark: optimized'

#define ARGUMENTS long n, double a[n][n], double b[n][n], double c[n][n]
#define ROWS for (long i = 0; i < n; i++)
#define COLUMNS for (long j = 0; j < n; j++)
#define SUM for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j]

// CHECK: opt-out.c:[[@LINE+3]]:{{.*}} a pragma decides on the vectorization of this loop
void outermost(ARGUMENTS) {
#pragma clang loop vectorize(disable)
  ROWS COLUMNS SUM;
}

// CHECK: opt-out.c:[[@LINE+4]]:{{.*}} a pragma decides on the unrolling of this loop
void innermost(ARGUMENTS) {
  ROWS COLUMNS
#pragma clang loop unroll_count(4)
  SUM;
}

// CHECK: opt-out.c:[[@LINE+4]]:{{.*}} a pragma decides on the unrolling of this loop
void rolled(ARGUMENTS) {
  ROWS
#pragma nounroll
  COLUMNS SUM;
}

// The annotation still applies after the loops are inlined into the caller.
// CHECK: its function is marked 'polyloom_skip'
__attribute__((annotate("polyloom_skip"))) static inline void marked(ARGUMENTS) { ROWS COLUMNS SUM; }
void calls_marked(ARGUMENTS) { marked(n, a, b, c); }

// ALL: opt-out.c:[[@LINE+2]]:{{.*}} remark: optimized
// SKIP: opt-out.c:[[@LINE+1]]:{{.*}} the option 'skip=inlined' names it
static inline void inlined(ARGUMENTS) { ROWS COLUMNS SUM; }
void calls_inlined(ARGUMENTS) { inlined(n, a, b, c); }

// A nest beside one that is opted out is still optimized.
// ALL: opt-out.c:[[@LINE+6]]:{{.*}} remark: optimized
// ONLY: opt-out.c:[[@LINE+5]]:{{.*}} remark: optimized
// SKIP: the option 'skip=neighbours' names it
void neighbours(ARGUMENTS) {
#pragma clang loop distribute(enable)
  ROWS COLUMNS a[i][j] = b[j][i];
  ROWS COLUMNS SUM;
}
