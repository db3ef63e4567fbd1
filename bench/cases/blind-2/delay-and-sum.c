// Delay-and-sum beamformer for a microphone array, with a table of whole-sample delays.
#include "harness.h"

KERNEL void beamform(float *beams, const float *mics, const int *delay, const float *gain,
                     int nbeams, int nmics, int samples, int pitch) {
  for (int b = 0; b < nbeams; b++)
    for (int t = 0; t < samples; t++) {
      float sum = 0;
      for (int m = 0; m < nmics; m++) sum += gain[m] * mics[m * pitch + t + delay[b * nmics + m]];
      beams[b * samples + t] = sum / nmics;
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 320);
  int nmics = n / 8 + 2, samples = 16 * n, pitch = samples + 40;
  float *mics = new_floats(nmics * pitch), *gain = new_floats(nmics), *beams = new_floats(n * samples);
  int *delay = new_ints(n * nmics, 40);

  double start = now();
  beamform(beams, mics, delay, gain, n, nmics, samples, pitch);
  double seconds = now() - start;

  digest(beams, sizeof *beams * n * samples);
  print_hash();
  print_seconds(seconds);
  free(mics), free(gain), free(beams), free(delay);
}
