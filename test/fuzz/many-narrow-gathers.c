// RUN: %fuzz --replay %s
// flags: -O2 -march=x86-64
// options: force;profile;l1=1K;l2=4K

long kernel(int n, int m, ulong origin, schar alpha, schar beta, schar limit, schar *results, int A_pitch1, struct triple_schar *A, int B_pitch1, struct triple_schar (*B)[B_pitch1], int C_pitch1, struct triple_schar *C, ulong C_length) {
  const int p = 8;
  schar s = beta;
  schar u = beta;
  for (int r = 0; r < (p < 3 ? p : 3); r += 1) {
    if ((schar)B[(r % 3)][r].y > limit) {
      continue;
    }
    for (int i = 0; i < n; i += 1) {
      for (int j = 0; j < m; j += 1) {
        s = (schar)0;
        u = (schar)0;
        for (int k = 0; k < p; k += 1) {
          s = (schar)((unsigned)s + (unsigned)(schar)((unsigned)(schar)((unsigned)(schar)A[(i) * A_pitch1 + (k)].x * (unsigned)(schar)B[k][j].x) - (unsigned)(schar)((unsigned)(schar)A[(i) * A_pitch1 + (k)].y * (unsigned)(schar)B[k][j].y)));
          u = (schar)((unsigned)u + (unsigned)(schar)((unsigned)(schar)((unsigned)(schar)A[(i) * A_pitch1 + (k)].x * (unsigned)(schar)B[k][j].y) + (unsigned)(schar)((unsigned)(schar)A[(i) * A_pitch1 + (k)].y * (unsigned)(schar)B[k][j].x)));
        }
        C[({ ulong index = (i) * C_pitch1 + (j); if (index >= C_length) abort_kernel(); index; })].x = s;
        C[({ ulong index = (i) * C_pitch1 + (j); if (index >= C_length) abort_kernel(); index; })].y = u;
      }
    }
  }
  done:
  results[0] = s;
  results[1] = u;
  return 0;
}

// driver: begin_trial(100931);
// driver: int n = draw_size();
// driver: int m = draw_size();
// driver: int p = 8;
// driver: struct shape A_shape = {0};
// driver: struct shape B_shape = {0};
// driver: struct shape C_shape = {0};
// driver: ulong origin = draw_origin();
// driver: for (int r = 0; r < (p < 3 ? p : 3); r += 1) {
// driver:   count_iteration();
// driver:   record_access(&B_shape, (r % 3), r, 0, 0);
// driver:   for (int i = 0; i < n; i += 1) {
// driver:     count_iteration();
// driver:     for (int j = 0; j < m; j += 1) {
// driver:       count_iteration();
// driver:       for (int k = 0; k < p; k += 1) {
// driver:         count_iteration();
// driver:         record_access(&A_shape, i, k, 0, 0);
// driver:         record_access(&B_shape, k, j, 0, 0);
// driver:         record_access(&A_shape, i, k, 0, 0);
// driver:         record_access(&B_shape, k, j, 0, 0);
// driver:       }
// driver:       record_access(&C_shape, i, j, 0, 0);
// driver:       record_access(&C_shape, i, j, 0, 0);
// driver:     }
// driver:   }
// driver: }
// driver: long A_pitch1 = draw_pitch(A_shape.extent[1], 1);
// driver: void *A = create_array(BYTES, (A_shape.extent[0] ? (A_shape.extent[0] - 1) * A_pitch1 + (A_shape.extent[1] - 1) + 1 : 0), sizeof(struct triple_schar), MAY_ALIAS, READ_ONLY);
// driver: long B_pitch1 = draw_pitch(B_shape.extent[1], 0);
// driver: void *B = create_array(BYTES, (B_shape.extent[0] ? (B_shape.extent[0] - 1) * B_pitch1 + (B_shape.extent[1] - 1) + 1 : 0), sizeof(struct triple_schar), MAY_ALIAS, READ_ONLY);
// driver: long C_pitch1 = draw_pitch(C_shape.extent[1], 1);
// driver: void *C = create_array(BYTES, (C_shape.extent[0] ? (C_shape.extent[0] - 1) * C_pitch1 + (C_shape.extent[1] - 1) + 1 : 0), sizeof(struct triple_schar), MAY_ALIAS, READ_WRITE);
// driver: long C_length = draw_checked_length((C_shape.extent[0] ? (C_shape.extent[0] - 1) * C_pitch1 + (C_shape.extent[1] - 1) + 1 : 0));
// driver: schar alpha = 3, beta = 5, limit = is_injected(ERROR_EXIT) ? 100 : 127;
// driver: void *results = create_array(BYTES, 5, sizeof alpha, NO_ALIAS, READ_WRITE);
// driver: typedef long signature(typeof(n), typeof(m), typeof(origin), typeof(alpha), typeof(beta), typeof(limit), typeof(results), typeof(A_pitch1), typeof(A), typeof(B_pitch1), typeof(B), typeof(C_pitch1), typeof(C), typeof(C_length));
// driver: COMPARE(n, m, origin, alpha, beta, limit, results, A_pitch1, A, B_pitch1, B, C_pitch1, C, C_length);
