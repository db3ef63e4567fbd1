// RUN: %fuzz --replay %s
// flags: -O3 -march=x86-64-v4
// options: force;profile

long kernel(int n, int m, int p, short alpha, short beta, short limit, short *results, int H_pitch1, int H_pitch2, short (*restrict H)[H_pitch1][H_pitch2], short (*restrict V)) {
  short s = beta;
  for (int i = 0; i < p; i += 1) {
    for (int j = 0; j < m; j += 1) {
      for (int k = 1; k < p; k += 3) {
        for (int h = 0; h < j; h += 1) {
          V[j] = (short)((unsigned)V[j] + (unsigned)H[k][(j % 3)][h]);
        }
      }
      for (int k = 1; k < n; k += 3) {
        if (1 < k) {
          s = (short)((unsigned)s + (unsigned)(short)((unsigned)V[i] - (unsigned)V[(j % 3)]));
        }
      }
    }
  }
  done:
  results[0] = s;
  return 0;
}

// driver: begin_trial(547);
// driver: int n = draw_size();
// driver: int m = draw_size();
// driver: int p = draw_size();
// driver: struct shape H_shape = {0};
// driver: struct shape V_shape = {0};
// driver: for (int i = 0; i < p; i += 1) {
// driver:   count_iteration();
// driver:   for (int j = 0; j < m; j += 1) {
// driver:     count_iteration();
// driver:     for (int k = 1; k < p; k += 3) {
// driver:       count_iteration();
// driver:       for (int h = 0; h < j; h += 1) {
// driver:         count_iteration();
// driver:         record_access(&V_shape, j, 0, 0, 0);
// driver:         record_access(&H_shape, k, (j % 3), h, 0);
// driver:       }
// driver:     }
// driver:     for (int k = 1; k < n; k += 3) {
// driver:       count_iteration();
// driver:       if (1 < k) {
// driver:         record_access(&V_shape, i, 0, 0, 0);
// driver:         record_access(&V_shape, (j % 3), 0, 0, 0);
// driver:       }
// driver:     }
// driver:   }
// driver: }
// driver: long H_pitch1 = draw_pitch(H_shape.extent[1], 0);
// driver: long H_pitch2 = draw_pitch(H_shape.extent[2], 0);
// driver: void *H = create_array(BYTES, (H_shape.extent[0] ? ((H_shape.extent[0] - 1) * H_pitch1 + (H_shape.extent[1] - 1)) * H_pitch2 + (H_shape.extent[2] - 1) + 1 : 0), sizeof(short), NO_ALIAS, READ_ONLY);
// driver: void *V = create_array(BYTES, (V_shape.extent[0] ? V_shape.extent[0] - 1 + 1 : 0), sizeof(short), NO_ALIAS, READ_WRITE);
// driver: short alpha = 3, beta = 5, limit = is_injected(ERROR_EXIT) ? 100 : 32767;
// driver: void *results = create_array(BYTES, 3, sizeof alpha, NO_ALIAS, READ_WRITE);
// driver: typedef long signature(typeof(n), typeof(m), typeof(p), typeof(alpha), typeof(beta), typeof(limit), typeof(results), typeof(H_pitch1), typeof(H_pitch2), typeof(H), typeof(V));
// driver: COMPARE(n, m, p, alpha, beta, limit, results, H_pitch1, H_pitch2, H, V);
