#include "covariance.h"

#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 800, COLUMNS = 500 };
static double data[SAMPLES * COLUMNS], result[COLUMNS * COLUMNS];

int main(void) {
  for (int i = 0; i < SAMPLES * COLUMNS; i++)
    data[i] = drand48() - 0.5;
  covariance(SAMPLES, COLUMNS, data, result);
  printf("variance of the first column: %.6f\n", result[0]);
}
