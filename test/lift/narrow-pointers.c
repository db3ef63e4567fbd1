// A target with pointers of 32 bits gets a model, though no new code.
// RUN: %scops %s --target=i686-linux-gnu | FileCheck %s
// RUN: %scops %s --target=i686-linux-gnu | not grep 'no scop'

// CHECK-LABEL: scop "row_pointers"
// CHECK:       array {{.*}}: ptr32 = base {{.*}} strides (4)
// CHECK:       write {{.*}}[i][j]
void row_pointers(int n, double **a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] *= 2;
}

// CHECK-LABEL: scop "negative_step"
// CHECK:       write a[-i - j]
void negative_step(int n, float *a) {
  for (int i = 0; i < n; i++, a--)
    for (int j = 0; j < n; j++)
      a[-j] *= 2;
}
