// RUN: %fuzz --replay %s
// flags: -O3 -march=x86-64-v3
// options: force;profile

long kernel(int n, int m, int p, ulong origin, double alpha, double beta, double limit, double *results, int A_pitch1, double (*A)[A_pitch1], int B_pitch1, double (*B)[B_pitch1]) {
  double s = beta;
  double u = beta;
  for (int i = 0; i < n; i += 1) {
    for (int j = 0; j < (uchar)((i * 30) - i); j += 1) {
      B[j][i] = u;
      u = s;
      s = A[i][j];
    }
  }
  done:
  return 0;
}

// driver: begin_trial(102372);
// driver: int n = draw_size();
// driver: int m = draw_size();
// driver: int p = draw_size();
// driver: struct shape A_shape = {0};
// driver: struct shape B_shape = {0};
// driver: ulong origin = draw_origin();
// driver: for (int i = 0; i < n; i += 1) {
// driver:   count_iteration();
// driver:   for (int j = 0; j < (uchar)((i * 30) - i); j += 1) {
// driver:     count_iteration();
// driver:     record_access(&B_shape, j, i, 0, 0);
// driver:     record_access(&A_shape, i, j, 0, 0);
// driver:   }
// driver: }
// driver: long A_pitch1 = draw_pitch(A_shape.extent[1], 0);
// driver: void *A = create_array(DOUBLES, (A_shape.extent[0] ? (A_shape.extent[0] - 1) * A_pitch1 + (A_shape.extent[1] - 1) + 1 : 0), sizeof(double), MAY_ALIAS, READ_ONLY);
// driver: long B_pitch1 = draw_pitch(B_shape.extent[1], 0);
// driver: void *B = create_array(DOUBLES, (B_shape.extent[0] ? (B_shape.extent[0] - 1) * B_pitch1 + (B_shape.extent[1] - 1) + 1 : 0), sizeof(double), MAY_ALIAS, READ_WRITE);
// driver: double alpha = 0.31, beta = 0.73, limit = is_injected(ERROR_EXIT) ? 1.3 : 1e30;
// driver: void *results = create_array(DOUBLES, 5, sizeof alpha, NO_ALIAS, READ_WRITE);
// driver: typedef long signature(typeof(n), typeof(m), typeof(p), typeof(origin), typeof(alpha), typeof(beta), typeof(limit), typeof(results), typeof(A_pitch1), typeof(A), typeof(B_pitch1), typeof(B));
// driver: COMPARE(n, m, p, origin, alpha, beta, limit, results, A_pitch1, A, B_pitch1, B);
