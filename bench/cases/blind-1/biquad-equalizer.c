// Runs a cascade of biquad sections in place over each channel of a planar audio buffer.
#include "harness.h"

typedef struct { float b0, b1, b2, a1, a2; } Section;
typedef struct { float z1, z2; } State;

KERNEL void equalize(float **channels, int channel_count, int samples, const Section *sections, int section_count,
                     State *states) {
  for (int c = 0; c < channel_count; c++)
    for (int s = 0; s < section_count; s++) {
      const Section k = sections[s];
      State *state = &states[c * section_count + s];
      float z1 = state->z1, z2 = state->z2;
      for (int i = 0; i < samples; i++) {
        float in = channels[c][i];
        float out = k.b0 * in + z1;
        z1 = k.b1 * in - k.a1 * out + z2;
        z2 = k.b2 * in - k.a2 * out;
        channels[c][i] = out;
      }
      state->z1 = z1;
      state->z2 = z2;
    }
}

SUPPORT Section *new_sections(int count) {
  Section *sections = malloc(count * sizeof *sections);
  for (int s = 0; s < count; s++)
    sections[s] = (Section){0.6 * random_real(), 0.2 * random_real(), 0.1, -0.3 * random_real(), 0.2 * random_real()};
  return sections;
}

SUPPORT float **new_channels(int count, int samples) {
  float **channels = malloc(count * sizeof *channels);
  for (int c = 0; c < count; c++) channels[c] = new_floats(samples);
  return channels;
}

SUPPORT void digest_and_free(float **channels, int count, int samples) {
  for (int c = 0; c < count; c++) digest(channels[c], samples * sizeof(float)), free(channels[c]);
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 480);
  int count = n / 15 + 1, samples = 200 * n, section_count = n / 60 + 2;
  float **channels = new_channels(count, samples);
  Section *sections = new_sections(section_count);
  State *states = calloc(count * section_count, sizeof *states);

  double start = now();
  equalize(channels, count, samples, sections, section_count, states);
  double seconds = now() - start;

  digest_and_free(channels, count, samples);
  digest(states, count * section_count * sizeof *states);
  print_hash();
  print_seconds(seconds);
  free(channels), free(sections), free(states);
}
