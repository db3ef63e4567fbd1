// Power of a set of tones in a recording, by the Goertzel recurrence.
#include "harness.h"
#include <math.h>

KERNEL void tone_power(const short *pcm, size_t length, const double *hertz, int tones, double rate, double *power) {
  for (int k = 0; k < tones; k++) {
    double coeff = 2.0 * cos(6.283185307179586 * hertz[k] / rate), s1 = 0, s2 = 0;
    for (size_t i = 0; i < length; i++) {
      double s0 = pcm[i] / 32768.0 + coeff * s1 - s2;
      s2 = s1;
      s1 = s0;
    }
    power[k] = s1 * s1 + s2 * s2 - coeff * s1 * s2;
  }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 600);
  short *pcm = new_bytes(sizeof *pcm * 80 * n);
  double *hertz = new_doubles(n), *power = new_doubles(n);

  double start = now();
  tone_power(pcm, 80 * n, hertz, n, 8.0, power);
  double seconds = now() - start;

  digest(power, sizeof *power * n);
  print_hash();
  print_seconds(seconds);
  free(pcm), free(hertz), free(power);
}
