// RUN: %fuzz --replay %s
// flags: -O2 -march=x86-64-v4 -mprefer-vector-width=512
// options: force;profile;tile=8

long kernel(unsigned n, unsigned m, unsigned p, ulong origin, float alpha, float beta, float limit, float *results, float (*restrict P)[FIXED_EXTENT], float **Q, float **R) {
  float s = beta;
  for (unsigned i = 0; i <= 5 - 1; i += 1) {
    for (unsigned j = 1; j < p; j += 1) {
      for (unsigned k = 1; k < m; k += 3) {
        s = ((R[(90 - i)][(90 - j)] * s) * ((uchar)((k * 7) - i) < p ? s : P[(k + 1)][j]));
      }
      Q[((unsigned)(origin + i) % 64)][j] = P[j][i];
      Q[n][0] += ((Q[(i / 2)][j] * Q[(i + 1)][j]) * (P[i][j] * R[i][j]));
    }
    for (unsigned j = 0; j < n; j += 1) {
      s += P[(i + 1)][(j + 1)];
    }
    for (unsigned j = 0; j < n; j += 1) {
      R[i][j] -= R[j][(i + 1)];
      R[j][i] += ((Q[i][j] / P[(i | 1)][0]) < (R[j][i] + R[i][(j + 1)]) ? (Q[i][j] / P[(i | 1)][0]) : (R[j][i] + R[i][(j + 1)]));
    }
  }
  done:
  return 0;
}

// driver: begin_trial(12674);
// driver: unsigned n = draw_size();
// driver: unsigned m = draw_size();
// driver: unsigned p = draw_size();
// driver: struct shape P_shape = {0};
// driver: struct shape Q_shape = {0};
// driver: struct shape R_shape = {0};
// driver: ulong origin = draw_origin();
// driver: for (unsigned i = 0; i <= 5 - 1; i += 1) {
// driver:   count_iteration();
// driver:   for (unsigned j = 1; j < p; j += 1) {
// driver:     count_iteration();
// driver:     for (unsigned k = 1; k < m; k += 3) {
// driver:       count_iteration();
// driver:       record_access(&R_shape, (90 - i), (90 - j), 0, 0);
// driver:       record_access(&P_shape, (k + 1), j, 0, 0);
// driver:     }
// driver:     record_access(&Q_shape, ((unsigned)(origin + i) % 64), j, 0, 0);
// driver:     record_access(&P_shape, j, i, 0, 0);
// driver:     record_access(&Q_shape, n, 0, 0, 0);
// driver:     record_access(&Q_shape, (i / 2), j, 0, 0);
// driver:     record_access(&Q_shape, (i + 1), j, 0, 0);
// driver:     record_access(&P_shape, i, j, 0, 0);
// driver:     record_access(&R_shape, i, j, 0, 0);
// driver:   }
// driver:   for (unsigned j = 0; j < n; j += 1) {
// driver:     count_iteration();
// driver:     record_access(&P_shape, (i + 1), (j + 1), 0, 0);
// driver:   }
// driver:   for (unsigned j = 0; j < n; j += 1) {
// driver:     count_iteration();
// driver:     record_access(&R_shape, i, j, 0, 0);
// driver:     record_access(&R_shape, j, (i + 1), 0, 0);
// driver:     record_access(&R_shape, j, i, 0, 0);
// driver:     record_access(&Q_shape, i, j, 0, 0);
// driver:     record_access(&P_shape, (i | 1), 0, 0, 0);
// driver:     record_access(&R_shape, i, (j + 1), 0, 0);
// driver:   }
// driver: }
// driver: require(P_shape.extent[1] <= FIXED_EXTENT);
// driver: void *P = create_array(FLOATS, (P_shape.extent[0] ? (P_shape.extent[0] - 1) * FIXED_EXTENT + (P_shape.extent[1] - 1) + 1 : 0), sizeof(float), NO_ALIAS, READ_ONLY);
// driver: void *Q = create_row_pointers(FLOATS, Q_shape.extent, 2, sizeof(float), READ_WRITE);
// driver: void *R = create_row_pointers(FLOATS, R_shape.extent, 2, sizeof(float), READ_WRITE);
// driver: float alpha = 0.31, beta = 0.73, limit = is_injected(ERROR_EXIT) ? 1.3 : 1e30;
// driver: void *results = create_array(FLOATS, 5, sizeof alpha, NO_ALIAS, READ_WRITE);
// driver: typedef long signature(typeof(n), typeof(m), typeof(p), typeof(origin), typeof(alpha), typeof(beta), typeof(limit), typeof(results), typeof(P), typeof(Q), typeof(R));
// driver: COMPARE(n, m, p, origin, alpha, beta, limit, results, P, Q, R);
