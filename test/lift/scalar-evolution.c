// What LLVM's ScalarEvolution contributes to loops: backedge-taken counts and maximum trip counts.
// RUN: %scops %s | FileCheck %s

// CHECK-LABEL: scop "triangle"
// CHECK:       loop L0 "i" {{.*}} count scev{{$}}
// CHECK-NEXT:  loop L1 "j" {{.*}} count scev{{$}}
void triangle(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++)
      a[i][j] += a[j][j];
}

struct grid {
  int rows, columns, *elements;
};

// The store may change both bounds, so LLVM has no count.
// CHECK-LABEL: scop "reloaded_bounds"
// CHECK:       loop L0 "i" {{.*}} count evaluator{{$}}
// CHECK-NEXT:  loop L1 "j" {{.*}} count evaluator{{$}}
void reloaded_bounds(struct grid *grid) {
  for (int i = 0; i < grid->rows; i++)
    for (int j = 0; j < grid->columns; j++)
      grid->elements[i * grid->columns + j] += 1;
}

// CHECK-LABEL: scop "bounded_count"
// CHECK:       loop L0 "i" {{.*}} count scev{{$}}
// CHECK-NEXT:  loop L1 "j" {{.*}} count scev max 12{{$}}
void bounded_count(long n, long channels, float a[n][channels]) {
  __builtin_assume(channels <= 12);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < channels; j++)
      a[i][j] *= 2;
}
