// Turns complex spectra into log mel energies; std::complex, std::norm, and a dense filter bank.
#include "harness.h"
#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

KERNEL void mel_energies(const std::vector<std::complex<float>> &spectra, int frames, int bins,
                         const std::vector<float> &filters, int bands, std::vector<float> &energies) {
  std::vector<float> power(bins);
  for (int t = 0; t < frames; t++) {
    for (int k = 0; k < bins; k++) power[k] = std::norm(spectra[t * bins + k]);
    for (int m = 0; m < bands; m++) {
      double sum = 0.0;
      for (int k = 0; k < bins; k++) sum += power[k] * filters[m * bins + k];
      energies[m * frames + t] = std::log10(std::max(sum, 1e-10));
    }
  }
}

SUPPORT std::vector<float> random_values(size_t count) {
  std::vector<float> values(count);
  for (auto &value : values) value = random_real();
  return values;
}

SUPPORT std::vector<std::complex<float>> random_spectra(size_t count) {
  std::vector<std::complex<float>> spectra(count);
  for (auto &bin : spectra) bin = {float(random_real()), float(random_real())};
  return spectra;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 512);
  int frames = 10 * n, bins = n / 2 + 1, bands = n / 6 + 1;
  std::vector<std::complex<float>> spectra = random_spectra(frames * bins);
  std::vector<float> filters = random_values(bands * bins), energies(bands * frames);

  double start = now();
  mel_energies(spectra, frames, bins, filters, bands, energies);
  double seconds = now() - start;

  digest(energies.data(), energies.size() * sizeof(float));
  print_hash();
  print_seconds(seconds);
}
