#include "covariance.h"

void covariance(int samples, int columns, const double *data, double *result) {
  for (int i = 0; i < columns; i++)
    for (int j = 0; j < columns; j++) {
      double sum = 0.0;
      for (int s = 0; s < samples; s++)
        sum += data[s * columns + i] * data[s * columns + j];
      result[i * columns + j] = sum / (samples - 1);
    }
}
