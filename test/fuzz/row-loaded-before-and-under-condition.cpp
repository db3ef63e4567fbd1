// RUN: %fuzz --replay %s
// flags: -O3 -march=native
// options: profile;force

[[gnu::noinline]] long kernel_nest(ulong p, ulong origin, int alpha, int beta, int limit, int *results, std::vector<std::vector<std::vector<int>>> &H, const Tensor<int> &K, const std::vector<int> &L, std::vector<std::vector<int>> &R, int *U) {
  constexpr long first_error_code = __COUNTER__;
  const ulong n = 5;
  const int m = 33;
  int s = beta;
  for (ulong i = 0; i != n; i += 1) {
    for (ulong j = 0; j != p; j += 1) {
      for (ulong k = 0; k != (j + 1); k += 1) {
        H[j][(k + 1)][(i + 1)] = (int)((unsigned)H[j][(k + 1)][(i + 1)] - (unsigned)(int)((unsigned)H[k][j][(i + 1)] - (unsigned)R[i][0]));
        H[k][(j + 1)][(i + 1)] = (int)((unsigned)(int)((unsigned)H[j][(k + 1)][((schar)(j + 250) + 128)] * (unsigned)U[(unsigned short)(k)]) * (unsigned)(int)((unsigned)alpha - (unsigned)H[(k + 1)][i][j]));
      }
    }
    for (ulong j = 0; j != p; j += 1) {
      if (H[i][(i + 2)][j] > (int)0) {
        U[(unsigned short)(j)] = (int)((unsigned)(int)(R[(j + 2)][(i + 1)] / (R[(i + 1)][(j + 1)] & 15 | 1)) * (unsigned)(int)((unsigned)s - (unsigned)alpha));
      }
    }
    for (ulong j = 0; j != (n - i); j += 1) {
      U[(unsigned short)(j)] = ((int)(origin + i) != (int)(origin + p) ? (int)((unsigned)U[(unsigned short)(j)] + (unsigned)R[(j + 2)][i]) : ((j == 0) || (j == (p - 1)) ? R[i][(j + 1)] : s));
      for (ulong k = i; k != m; k += 1) {
        U[(unsigned short)(j)] = (int)((unsigned)U[(unsigned short)(j)] - (unsigned)(int)((unsigned)(int)((unsigned)s * (unsigned)R[i][k]) * (unsigned)R[j][i]));
      }
    }
  }
  for (ulong i = 0; i != n; i += 1) {
    for (ulong j = 0; j != n; j += 1) {
      R[i][j] = (int)((unsigned)R[i][j] + (unsigned)(int)((unsigned)(int)((unsigned)R[(j + 1)][((i > i ? i : i) - (i < i ? i : i))] * (unsigned)U[(unsigned short)((j + 2))]) - (unsigned)(int)(H[(j + i)][i][j] >> 1)));
    }
    for (ulong j = 1; j < p; j += 3) {
      for (ulong k = 1; k != p; k += 1) {
        H[(j + 1)][k][i] = (int)((unsigned)H[(j + 1)][k][i] - (unsigned)((((j - j) + 1) % 3) == 1 ? R[j][k] : H[j][k][(90 - i)]));
        U[(unsigned short)(k)] = (int)((unsigned)U[(unsigned short)(k)] - (unsigned)(int)((unsigned)(int)((unsigned)H[0][k][(j + 1)] + (unsigned)R[(i + 1)][j]) + (unsigned)L[(K.at(k) & 7)]));
      }
    }
  }
  done:
  return 0;
}

extern "C" long kernel(ulong p, ulong origin, int alpha, int beta, int limit, int *results, std::vector<std::vector<std::vector<int>>> &H, const Tensor<int> &K, const std::vector<int> &L, std::vector<std::vector<int>> &R, int *U) {
  try {
    return kernel_nest(p, origin, alpha, beta, limit, results, H, K, L, R, U);
  }
  catch (...) {
    return record_exception();
  }
}

// driver: begin_trial(308669);
// driver: ulong n = 5;
// driver: int m = 33;
// driver: ulong p = draw_size();
// driver: ulong origin = draw_origin();
// driver: struct shape H_shape = {0};
// driver: struct shape K_shape = {0};
// driver: struct shape L_shape = {0};
// driver: struct shape R_shape = {0};
// driver: struct shape U_shape = {0};
// driver: for (ulong i = 0; i != n; i += 1) {
// driver:   count_iteration();
// driver:   for (ulong j = 0; j != p; j += 1) {
// driver:     count_iteration();
// driver:     for (ulong k = 0; k != (j + 1); k += 1) {
// driver:       count_iteration();
// driver:       record_access(&H_shape, j, (k + 1), (i + 1), 0);
// driver:       record_access(&H_shape, k, j, (i + 1), 0);
// driver:       record_access(&R_shape, i, 0, 0, 0);
// driver:       record_access(&H_shape, k, (j + 1), (i + 1), 0);
// driver:       record_access(&H_shape, j, (k + 1), ((schar)(j + 250) + 128), 0);
// driver:       record_access(&U_shape, k, 0, 0, 0);
// driver:       record_access(&H_shape, (k + 1), i, j, 0);
// driver:     }
// driver:   }
// driver:   for (ulong j = 0; j != p; j += 1) {
// driver:     count_iteration();
// driver:     record_access(&H_shape, i, (i + 2), j, 0);
// driver:     record_access(&U_shape, j, 0, 0, 0);
// driver:     record_access(&R_shape, (j + 2), (i + 1), 0, 0);
// driver:     record_access(&R_shape, (i + 1), (j + 1), 0, 0);
// driver:   }
// driver:   for (ulong j = 0; j != (n - i); j += 1) {
// driver:     count_iteration();
// driver:     record_access(&U_shape, j, 0, 0, 0);
// driver:     record_access(&R_shape, (j + 2), i, 0, 0);
// driver:     record_access(&R_shape, i, (j + 1), 0, 0);
// driver:     for (ulong k = i; k != m; k += 1) {
// driver:       count_iteration();
// driver:       record_access(&U_shape, j, 0, 0, 0);
// driver:       record_access(&R_shape, j, i, 0, 0);
// driver:       record_access(&R_shape, i, k, 0, 0);
// driver:     }
// driver:   }
// driver: }
// driver: for (ulong i = 0; i != n; i += 1) {
// driver:   count_iteration();
// driver:   for (ulong j = 0; j != n; j += 1) {
// driver:     count_iteration();
// driver:     record_access(&R_shape, i, j, 0, 0);
// driver:     record_access(&R_shape, (j + 1), ((i > i ? i : i) - (i < i ? i : i)), 0, 0);
// driver:     record_access(&U_shape, (j + 2), 0, 0, 0);
// driver:     record_access(&H_shape, (j + i), i, j, 0);
// driver:   }
// driver:   for (ulong j = 1; j < p; j += 3) {
// driver:     count_iteration();
// driver:     for (ulong k = 1; k != p; k += 1) {
// driver:       count_iteration();
// driver:       record_access(&H_shape, (j + 1), k, i, 0);
// driver:       record_access(&R_shape, j, k, 0, 0);
// driver:       record_access(&H_shape, j, k, (90 - i), 0);
// driver:       record_access(&U_shape, k, 0, 0, 0);
// driver:       record_access(&L_shape, 7, 0, 0, 0);
// driver:       record_access(&H_shape, 0, k, (j + 1), 0);
// driver:       record_access(&R_shape, (i + 1), j, 0, 0);
// driver:       record_access(&K_shape, k, 0, 0, 0);
// driver:     }
// driver:   }
// driver: }
// driver: void *H = create_vectors(BYTES, (long[]){H_shape.extent[0], H_shape.extent[1], H_shape.extent[2]}, 3, sizeof(int), MAY_ALIAS, READ_WRITE, 0);
// driver: void *K = create_descriptor(&(struct tensor){{0}, *create_vectors(BYTES, (long[]){(K_shape.extent[0] ? K_shape.extent[0] - 1 + 1 : 0)}, 1, sizeof(int), MAY_ALIAS, READ_ONLY, 1)}, sizeof(struct tensor), READ_ONLY);
// driver: void *L = create_vectors(BYTES, (long[]){L_shape.extent[0]}, 1, sizeof(int), MAY_ALIAS, READ_ONLY, 0);
// driver: void *R = create_vectors(BYTES, (long[]){R_shape.extent[0], R_shape.extent[1]}, 2, sizeof(int), MAY_ALIAS, READ_WRITE, 0);
// driver: void *U = create_array(BYTES, (U_shape.extent[0] ? U_shape.extent[0] - 1 + 1 : 0), sizeof(int), MAY_ALIAS, READ_WRITE);
// driver: int alpha = 3, beta = 5, limit = DRAW_LIMIT(0, 100, -1u >> 1);
// driver: void *results = create_array(BYTES, 5, sizeof alpha, NO_ALIAS, READ_WRITE);
// driver: typedef long signature(typeof(p), typeof(origin), typeof(alpha), typeof(beta), typeof(limit), typeof(results), typeof(H), typeof(K), typeof(L), typeof(R), typeof(U));
// driver: COMPARE(p, origin, alpha, beta, limit, results, H, K, L, R, U);
