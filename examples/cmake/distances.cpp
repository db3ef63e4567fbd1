#include "distances.h"

void distances(const float *points, std::size_t count, std::size_t dimensions, float *result) {
  for (std::size_t a = 0; a < count; ++a)
    for (std::size_t b = 0; b < count; ++b) {
      float sum = 0;
      for (std::size_t d = 0; d < dimensions; ++d) {
        const float apart = points[a * dimensions + d] - points[b * dimensions + d];
        sum += apart * apart;
      }
      result[a * count + b] = sum;
    }
}
