// RUN: %fuzz --replay %s
// flags: -O2 -march=x86-64-v3
// options: force;profile

long kernel(int n, int m, int p, ulong origin, double alpha, double beta, double limit, double *results, int P_pitch1, double *P, ulong P_length, int Q_pitch1, double *Q, ulong Q_length, int R_pitch1, double *R, ulong R_length) {
  double s = beta;
  for (int i = 0; i < m; i += 1) {
    for (int j = 0; j < m; j += 1) {
      for (int k = 0; k < 5; k += 1) {
        s -= ((((j > k ? j : k) - (j < k ? j : k)) < n ? alpha : Q[({ ulong index = (k) * Q_pitch1 + (i); if (index >= Q_length) return -1; index; })]) * R[({ ulong index = (k) * R_pitch1 + (j); if (index >= R_length) return -1; index; })]);
        R[({ ulong index = ((i / 2)) * R_pitch1 + (k); if (index >= R_length) return -1; index; })] -= Q[({ ulong index = (i) * Q_pitch1 + (((unsigned)(origin + k) % 64)); if (index >= Q_length) return -1; index; })];
      }
    }
  }
  P[({ ulong index = (0) * P_pitch1 + (0); if (index >= P_length) return -1; index; })] = P[({ ulong index = (0) * P_pitch1 + (0); if (index >= P_length) return -1; index; })];
  s += Q[({ ulong index = (0) * Q_pitch1 + (0); if (index >= Q_length) return -1; index; })];
  done:
  results[0] = s;
  return 0;
}

// driver: begin_trial(100164);
// driver: int n = draw_size();
// driver: int m = draw_size();
// driver: int p = draw_size();
// driver: struct shape P_shape = {0};
// driver: struct shape Q_shape = {0};
// driver: struct shape R_shape = {0};
// driver: ulong origin = draw_origin();
// driver: for (int i = 0; i < m; i += 1) {
// driver:   count_iteration();
// driver:   for (int j = 0; j < m; j += 1) {
// driver:     count_iteration();
// driver:     for (int k = 0; k < 5; k += 1) {
// driver:       count_iteration();
// driver:       record_access(&R_shape, k, j, 0, 0);
// driver:       record_access(&Q_shape, k, i, 0, 0);
// driver:       record_access(&R_shape, (i / 2), k, 0, 0);
// driver:       record_access(&Q_shape, i, ((unsigned)(origin + k) % 64), 0, 0);
// driver:     }
// driver:   }
// driver: }
// driver: record_access(&P_shape, 0, 0, 0, 0);
// driver: record_access(&Q_shape, 0, 0, 0, 0);
// driver: long P_pitch1 = draw_pitch(P_shape.extent[1], 1);
// driver: void *P = create_array(DOUBLES, (P_shape.extent[0] ? (P_shape.extent[0] - 1) * P_pitch1 + (P_shape.extent[1] - 1) + 1 : 0), sizeof(double), MAY_ALIAS, READ_WRITE);
// driver: long P_length = draw_checked_length((P_shape.extent[0] ? (P_shape.extent[0] - 1) * P_pitch1 + (P_shape.extent[1] - 1) + 1 : 0));
// driver: long Q_pitch1 = draw_pitch(Q_shape.extent[1], 1);
// driver: void *Q = create_array(DOUBLES, (Q_shape.extent[0] ? (Q_shape.extent[0] - 1) * Q_pitch1 + (Q_shape.extent[1] - 1) + 1 : 0), sizeof(double), MAY_ALIAS, READ_ONLY);
// driver: long Q_length = draw_checked_length((Q_shape.extent[0] ? (Q_shape.extent[0] - 1) * Q_pitch1 + (Q_shape.extent[1] - 1) + 1 : 0));
// driver: long R_pitch1 = draw_pitch(R_shape.extent[1], 1);
// driver: void *R = create_array(DOUBLES, (R_shape.extent[0] ? (R_shape.extent[0] - 1) * R_pitch1 + (R_shape.extent[1] - 1) + 1 : 0), sizeof(double), MAY_ALIAS, READ_WRITE);
// driver: long R_length = draw_checked_length((R_shape.extent[0] ? (R_shape.extent[0] - 1) * R_pitch1 + (R_shape.extent[1] - 1) + 1 : 0));
// driver: double alpha = 0.31, beta = 0.73, limit = is_injected(ERROR_EXIT) ? 1.3 : 1e30;
// driver: void *results = create_array(DOUBLES, 5, sizeof alpha, NO_ALIAS, READ_WRITE);
// driver: typedef long signature(typeof(n), typeof(m), typeof(p), typeof(origin), typeof(alpha), typeof(beta), typeof(limit), typeof(results), typeof(P_pitch1), typeof(P), typeof(P_length), typeof(Q_pitch1), typeof(Q), typeof(Q_length), typeof(R_pitch1), typeof(R), typeof(R_length));
// driver: COMPARE(n, m, p, origin, alpha, beta, limit, results, P_pitch1, P, P_length, Q_pitch1, Q, Q_length, R_pitch1, R, R_length);
