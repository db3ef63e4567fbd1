// Bounds, conditions and subscripts: which become affine expressions, and under which assumptions.
// RUN: %scops %s | FileCheck %s

// One parameter for `n`, however it is extended, and no clone for an empty loop.
// CHECK-LABEL: scop "triangle"
// CHECK:       strides (8*[[N:[a-z0-9]+]], 8)
// CHECK:       assume main-path: [[N]] >= 1
// CHECK:       domain {{.*}}0 <= j <= i
// CHECK:       write a[i][j]
void triangle(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      a[i][j] += a[j][j];
}

// Unsigned arithmetic may wrap, so the guard checks the largest subscript.
// CHECK-LABEL: scop "unsigned_index"
// CHECK:       assume no-wrap: {{.*}}4294967
// CHECK:       write a[i][j]
void unsigned_index(unsigned rows, unsigned columns, unsigned pitch, float *a) {
  for (unsigned i = 0; i < rows; i++)
    for (unsigned j = 0; j < columns; j++)
      a[i * pitch + j] *= 2;
}

// CHECK-LABEL: scop "steps"
// CHECK:       domain {{.*}}3*i{{.*}}2*j
// CHECK:       write a[{{[a-z0-9]+}} - 3*i - 1][2*j]
void steps(long n, long pitch, float *a) {
  for (long i = n - 1; i >= 0; i -= 3)
    for (long j = 0; j < n; j += 2)
      a[i * pitch + j] += a[i * pitch + j / 2];
}

// The count of a loop whose step is a parameter is a quotient that the guard computes.
// CHECK-LABEL: scop "run_time_step"
// CHECK:       = sdiv({{.*}}) when step >= 1
// CHECK:       write a[offset][j]
void run_time_step(long size, long step, long width, float *a) {
  for (long offset = 0; offset < size; offset += step)
    for (long j = 0; j < width; j++)
      a[offset + j] += 1;
}

// CHECK-LABEL: scop "band"
// CHECK:       domain {{.*}}j < n{{.*}}
// CHECK-NOT:   select
// CHECK:       write a[i][j]
void band(long n, long reach, float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < (i + reach < n ? i + reach : n); j++)
      a[i][j] += 1;
}

// A range check folded into one unsigned comparison restricts the domain from both sides.
// CHECK-LABEL: scop "padded"
// CHECK:       domain {{.*}}pad
// CHECK:       read in[x + k - pad]
void padded(long n, long taps, long pad, float *restrict out, const float *in) {
  for (long x = 0; x < n; x++)
    for (long k = 0; k < taps; k++)
      if ((unsigned long)(x + k - pad) < n)
        out[x] += in[x + k - pad];
}

// Division rounds towards zero, so a dividend that may be negative takes two cases.
// CHECK-LABEL: scop "halves"
// CHECK:       read b[i][select(
void halves(long low, long high, long n, float a[n][n], float b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = low; j < high; j++)
      a[i][j - low] = b[i][j / 2];
}

// CHECK-LABEL: scop "periodic"
// CHECK:       read b[i][select({{.*}})]
void periodic(int n, float a[n][n], float b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] = b[i][(j + 1) % n];
}

// CHECK-LABEL: scop "pointers"
// CHECK:       read b[j][i]
// CHECK:       write a[i][j]
void pointers(long n, float *a, const float *b) {
  for (long i = 0; i < n; i++, b++) {
    const float *from = b;
    for (long j = 0; j < n; j++, from += n)
      *a++ = *from;
  }
}

// A flag is not speculated like a size, so the domain covers both of its values.
// CHECK-LABEL: scop "flagged"
// CHECK-NOT:   assume main-path: {{.*}}flag
// CHECK:       domain {{.*}}flag
void flagged(long n, long flag, float a[n][n], float b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      a[i][j] += 1;
      if (flag + j > i)
        b[i][j] += 1;
    }
}

// CHECK-LABEL: scop "cases"
// CHECK:       domain {{.*}}floor(
// CHECK:       domain {{.*}}floor(
void cases(long n, float a[n][n], float b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      switch ((i + j) & 3) {
      case 0:
        a[i][j] += 1;
        break;
      case 1:
        b[j][i] *= 2;
      }
}

// CHECK: no scop in sparse at line [[@LINE+2]]: when the loop ends depends on data
void sparse(int n, const int *start, const float *value, float *restrict y) {
  for (int i = 0; i < n; i++)
    for (int e = start[i]; e < start[i + 1]; e++)
      y[i] += value[e];
}

// CHECK: no scop in scatter at line [[@LINE+2]]: a store to {{.*}} has a data-dependent index
void scatter(int n, const int *where, float *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[where[i * n + j]] += 1;
}

// A lower bound on the initial value does not bound the trip count.
// CHECK-LABEL: scop "unsigned_start"
// CHECK:       {{low|p[0-9]}} >= 0
void unsigned_start(unsigned low, unsigned high, long n, float *a) {
  for (long i = 0; i < n; i++)
    for (unsigned j = low; j < high; j++)
      a[i * n + j] += 1;
}

// CHECK-LABEL: scop "short_induction_variables"
// CHECK:       <= 3276
// CHECK:       write a[
void short_induction_variables(long n, float *a) {
  for (short i = 0; i < n; i++)
    for (unsigned short j = 0; j < n; j++)
      a[i * n + j] += 1;
}

// The subtraction is done in 64 bits, with 0xffffffff for -1.
// CHECK-LABEL: scop "masked"
// CHECK:       write a[{{.*}}]
void masked(long n, const float *begin, const float *end, float *a) {
  for (long i = 0; i < n; i++)
    for (const float *at = begin + 1; at < end; at++)
      a[i * n + (unsigned)(at - begin - 1)] += *at;
}

// CHECK-LABEL: scop "negative_divisor"
// CHECK:       read b[-floor(j/3)]
void negative_divisor(long n, float a[n][n], const float *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = b[j / -3];
}

struct counted {
  int length;
  int elements[];
};

// The stores might change the length, and the guard proves that they do not.
// CHECK-LABEL: scop "elements_after_length"
// CHECK:       assume disjoint
void elements_after_length(struct counted *list, long step) {
  int *elements = &list->length + 1;
  for (long i = 0; i < *(int *)list; i++)
    elements[i * step] += 1;
}

// CHECK: no scop in elements_over_length at line [[@LINE+2]]: when the loop ends depends on data
void elements_over_length(int *elements) {
  for (long i = 0; i < elements[7]; i++)
    elements[i] += 1;
}
