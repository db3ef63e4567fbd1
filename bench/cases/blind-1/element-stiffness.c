// Local stiffness matrices of a diffusion problem, by quadrature over high-order elements.
#include "harness.h"

KERNEL void stiffness(int elements, int points, int nodes, const double weight[points],
                      const double gradient[points][nodes][3], const double metric[elements][points][3][3],
                      double local[elements][nodes][nodes]) {
  for (int e = 0; e < elements; e++) {
    for (int a = 0; a < nodes; a++)
      for (int b = 0; b < nodes; b++) local[e][a][b] = 0.0;
    for (int q = 0; q < points; q++)
      for (int a = 0; a < nodes; a++) {
        double flux[3] = {0.0, 0.0, 0.0};
        for (int i = 0; i < 3; i++)
          for (int j = 0; j < 3; j++) flux[i] += metric[e][q][i][j] * gradient[q][a][j];
        for (int b = 0; b < nodes; b++)
          local[e][a][b] +=
              weight[q] * (flux[0] * gradient[q][b][0] + flux[1] * gradient[q][b][1] + flux[2] * gradient[q][b][2]);
      }
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 150);
  size_t elements = 3 * n, nodes = n / 2 + 1, points = n;
  double *weight = new_doubles(points), *gradient = new_doubles(points * nodes * 3);
  double *metric = new_doubles(elements * points * 9), *local = new_doubles(elements * nodes * nodes);

  double start = now();
  stiffness(elements, points, nodes, weight, (void *)gradient, (void *)metric, (void *)local);
  double seconds = now() - start;

  digest(local, elements * nodes * nodes * sizeof *local);
  print_hash();
  print_seconds(seconds);
  free(weight), free(gradient), free(metric), free(local);
}
