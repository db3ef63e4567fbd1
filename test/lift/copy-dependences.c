// RUN: %scops %s | FileCheck %s
// A memcpy has a chain of two accesses, and dependence analysis finds both through it.

// The copy reads the row that the store wrote one iteration earlier, and the load reads what the copy wrote.
// CHECK-LABEL: scop "copy_then_update"
// CHECK: # [[COPY:I[0-9]+]]: read in S0, write in S0
// CHECK-DAG: flow dependence on {{A[0-9]+}} from {{I[0-9]+}} in S1 to [[COPY]] in S0: {{.*}}-> [{{(o0 = )?}}1 + i0, {{(o1 = )?}}i1]
// CHECK-DAG: flow dependence on {{A[0-9]+}} from [[COPY]] in S0 to {{I[0-9]+}} in S1: {{.*}}-> [{{(o0 = )?}}i0, {{(o1 = )?}}i1]
void copy_then_update(long n, double history[restrict][64], double state[restrict][64]) {
  for (long i = 0; i < n; i++) {
    __builtin_memcpy(history[i], state[i], sizeof history[i]);
    for (long j = 0; j < 64; j++) state[i + 1][j] = 0.5 * history[i][j];
  }
}

// CHECK-LABEL: scop "copy_between_arrays"
// CHECK: # {{I[0-9]+}}: read in S0, write in S0
// CHECK-NOT: dependence
void copy_between_arrays(long n, long pitch, int *restrict to, const int *from) {
  for (long i = 0; i < n; i++) __builtin_memcpy(to + i * pitch, from + i * n, n * sizeof *to);
}
