// The kernels of a template are in its comdat, so the linker keeps one copy. Kernels stay in their function's section.
// DEFINE: %{compile} = env POLYLOOM_OPTIONS=no-dispatch %clangxx -O2 -c %s
// RUN: %{compile} -DCALLER=first -o %t.first.o
// RUN: %{compile} -DCALLER=main -DSECTION -o %t.main.o
// RUN: clang++ %t.first.o %t.main.o -o %t && %t
// RUN: llvm-objdump --syms %t > %t.symbols
// RUN: grep 'product.*polyloom.fast' %t.symbols | count 1
// RUN: grep 'polyloom.scratch.v1.pool' %t.symbols | count 1
// RUN: FileCheck %s < %t.symbols
// CHECK: F hot_code {{.*}}multiply_in_section{{.*}}.polyloom.fast

// The link also succeeds if link-time optimization discards its copy in favor of a native one.
// RUN: %{compile} -DCALLER=main -flto=thin -o %t.thin.o && clang++ -fuse-ld=lld %t.first.o %t.thin.o -o %t && %t
// RUN: %{compile} -DCALLER=main -flto=full -o %t.full.o && clang++ -fuse-ld=lld %t.first.o %t.full.o -o %t && %t

// Among bitcode files it also keeps one copy.
// RUN: %{compile} -DCALLER=first -flto=thin -o %t.other.o && clang++ -fuse-ld=lld %t.other.o %t.thin.o -o %t && %t
// RUN: llvm-nm %t | grep 'product.*polyloom.fast' | count 1

#define MULTIPLY                                                                                                       \
  for (int i = 0; i < n; i++)                                                                                          \
    for (int j = 0; j < n; j++)                                                                                        \
      for (int k = 0; k < n; k++)                                                                                      \
        c[i * n + j] += a[i * n + k] * a[k * n + j];

template <class T> void product(int n, T *c, const T *a) { MULTIPLY }

#ifdef SECTION
[[gnu::section("hot_code")]] void multiply_in_section(int n, float *c, const float *a) { MULTIPLY }
#endif

int CALLER() {
  static double a[100 * 100], c[100 * 100];
  void (*volatile call)(int, double *, const double *) = product<double>;
  a[0] = 3;
  call(100, c, a);
  return c[0] != 9;
}
