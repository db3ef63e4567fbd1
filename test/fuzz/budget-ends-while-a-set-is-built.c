// RUN: %fuzz --replay %s
// flags: -O3 -march=x86-64-v4
// options: force;profile

long kernel(int n, int m, int p, double alpha, double beta, double limit, double *results, int *K, ulong K_length, double (*L), double (*U)) {
  for (int i = 0; i < m; i += 1) {
    for (const int *j_pointer = pointer_range + 1; j_pointer < pointer_range + 1 + (int)n; j_pointer += 1) {
      int j = j_pointer - pointer_range - 1;
      for (int k = 0; k < j; k += 1) {
        U[k] += L[(K[({ ulong index = k; if (index >= K_length) return -1; index; })] & 7)];
      }
    }
  }
  done:
  return 0;
}

// driver: begin_trial(546);
// driver: int n = draw_size();
// driver: int m = draw_size();
// driver: int p = draw_size();
// driver: struct shape K_shape = {0};
// driver: struct shape L_shape = {0};
// driver: struct shape U_shape = {0};
// driver: for (int i = 0; i < m; i += 1) {
// driver:   count_iteration();
// driver:   for (const int *j_pointer = pointer_range + 1; j_pointer < pointer_range + 1 + (int)n; j_pointer += 1) {
// driver:     count_iteration();
// driver:     int j = j_pointer - pointer_range - 1;
// driver:     for (int k = 0; k < j; k += 1) {
// driver:       count_iteration();
// driver:       record_access(&U_shape, k, 0, 0, 0);
// driver:       record_access(&L_shape, 7, 0, 0, 0);
// driver:       record_access(&K_shape, k, 0, 0, 0);
// driver:     }
// driver:   }
// driver: }
// driver: void *K = create_array(BYTES, (K_shape.extent[0] ? K_shape.extent[0] - 1 + 1 : 0), sizeof(int), MAY_ALIAS, READ_ONLY);
// driver: long K_length = draw_checked_length((K_shape.extent[0] ? K_shape.extent[0] - 1 + 1 : 0));
// driver: void *L = create_array(DOUBLES, (L_shape.extent[0] ? L_shape.extent[0] - 1 + 1 : 0), sizeof(double), MAY_ALIAS, READ_ONLY);
// driver: void *U = create_array(DOUBLES, (U_shape.extent[0] ? U_shape.extent[0] - 1 + 1 : 0), sizeof(double), MAY_ALIAS, READ_WRITE);
// driver: double alpha = 0.31, beta = 0.73, limit = is_injected(ERROR_EXIT) ? 1.3 : 1e30;
// driver: void *results = create_array(DOUBLES, 3, sizeof alpha, NO_ALIAS, READ_WRITE);
// driver: typedef long signature(typeof(n), typeof(m), typeof(p), typeof(alpha), typeof(beta), typeof(limit), typeof(results), typeof(K), typeof(K_length), typeof(L), typeof(U));
// driver: COMPARE(n, m, p, alpha, beta, limit, results, K, K_length, L, U);
