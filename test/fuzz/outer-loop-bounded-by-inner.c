// RUN: %fuzz --replay %s
// flags: -O2 -march=x86-64-v3
// options: force;profile

long kernel(int n, int m, int p, ulong origin, double alpha, double beta, double limit, double *results, int A_pitch1, double (*A)[A_pitch1]) {
  for (int t = 0; t < p; t += 1) {
    for (int i = 1; i < n; i += 1) {
      if ((i + t) <= p) {
        for (int j = 1; j < m; j += 1) {
          if ((t - 1) <= (m - i)) {
            continue;
          }
          A[i][j] = A[(i + 1)][j];
        }
      }
    }
  }
  done:
  return 0;
}

// driver: begin_trial(107164);
// driver: int n = draw_size();
// driver: int m = draw_size();
// driver: int p = draw_size();
// driver: struct shape A_shape = {0};
// driver: ulong origin = draw_origin();
// driver: for (int t = 0; t < p; t += 1) {
// driver:   count_iteration();
// driver:   for (int i = 1; i < n; i += 1) {
// driver:     count_iteration();
// driver:     if ((i + t) <= p) {
// driver:       for (int j = 1; j < m; j += 1) {
// driver:         count_iteration();
// driver:         if ((t - 1) <= (m - i)) {
// driver:           continue;
// driver:         }
// driver:         record_access(&A_shape, i, j, 0, 0);
// driver:         record_access(&A_shape, (i + 1), j, 0, 0);
// driver:       }
// driver:     }
// driver:   }
// driver: }
// driver: long A_pitch1 = draw_pitch(A_shape.extent[1], 0);
// driver: void *A = create_array(DOUBLES, (A_shape.extent[0] ? (A_shape.extent[0] - 1) * A_pitch1 + (A_shape.extent[1] - 1) + 1 : 0), sizeof(double), MAY_ALIAS, READ_WRITE);
// driver: double alpha = 0.31, beta = 0.73, limit = is_injected(ERROR_EXIT) ? 1.3 : 1e30;
// driver: void *results = create_array(DOUBLES, 5, sizeof alpha, NO_ALIAS, READ_WRITE);
// driver: typedef long signature(typeof(n), typeof(m), typeof(p), typeof(origin), typeof(alpha), typeof(beta), typeof(limit), typeof(results), typeof(A_pitch1), typeof(A));
// driver: COMPARE(n, m, p, origin, alpha, beta, limit, results, A_pitch1, A);
