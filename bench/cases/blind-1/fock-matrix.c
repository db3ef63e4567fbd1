// Hartree-Fock iterations' Coulomb and exchange terms from stored two-electron integrals; an indexing macro.
#include "harness.h"

#define ERI(p, q, r, s) integrals[(((size_t)(p) * n + (q)) * n + (r)) * n + (s)]

KERNEL void build_fock(int n, const double *core, const double *integrals, const double *density, double *fock) {
  for (int p = 0; p < n; p++)
    for (int q = 0; q < n; q++) {
      fock[p * n + q] = core[p * n + q];
      for (int r = 0; r < n; r++)
        for (int s = 0; s < n; s++) fock[p * n + q] += density[r * n + s] * (2.0 * ERI(p, q, r, s) - ERI(p, r, q, s));
    }
}

int main(int argc, char **argv) {
  size_t n = size_argument(argc, argv, 88) / 2 + 1;
  double *core = new_doubles(n * n), *density = new_doubles(n * n), *fock = new_doubles(n * n);
  double *integrals = new_doubles(n * n * n * n);

  double start = now();
  for (int iteration = 0; iteration < 20; iteration++) {
    build_fock(n, core, integrals, density, fock);
    density[iteration % n] = 1.0 / fock[0];
  }
  double seconds = now() - start;

  digest(fock, n * n * sizeof *fock);
  print_hash();
  print_seconds(seconds);
  free(core), free(density), free(fock), free(integrals);
}
