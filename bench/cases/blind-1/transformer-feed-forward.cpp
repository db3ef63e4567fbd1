// A transformer's feed-forward block: RMS normalization, a gated pair of projections, and one back onto the residual.
#include "harness.h"
#include <cmath>
#include <vector>

static void project(float *out, const float *in, const float *weights, int inputs, int outputs) {
  for (int o = 0; o < outputs; o++) {
    float value = 0.0f;
    for (int i = 0; i < inputs; i++) value += weights[o * inputs + i] * in[i];
    out[o] = value;
  }
}

struct Block {
  int width, hidden;
  std::vector<float> scale, gate, up, down;
};

KERNEL void feed_forward(const Block &block, float *tokens, int count) {
  std::vector<float> normal(block.width), gate(block.hidden), up(block.hidden);
  for (int t = 0; t < count; t++) {
    float *x = tokens + t * block.width, squares = 0.0f;
    for (int i = 0; i < block.width; i++) squares += x[i] * x[i];
    const float factor = 1.0f / std::sqrt(squares / block.width + 1e-5f);
    for (int i = 0; i < block.width; i++) normal[i] = block.scale[i] * (factor * x[i]);
    project(gate.data(), normal.data(), block.gate.data(), block.width, block.hidden);
    project(up.data(), normal.data(), block.up.data(), block.width, block.hidden);
    for (int h = 0; h < block.hidden; h++) gate[h] = (gate[h] > 0.0f ? gate[h] : 0.0f) * up[h];
    project(normal.data(), gate.data(), block.down.data(), block.hidden, block.width);
    for (int i = 0; i < block.width; i++) x[i] += normal[i];
  }
}

SUPPORT std::vector<float> random_values(size_t count) {
  std::vector<float> values(count);
  for (auto &value : values) value = random_real();
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 288);
  int hidden = 8 * n / 3, count = n / 2 + 50;
  Block block{n, hidden, random_values(n), random_values(n * hidden), random_values(n * hidden),
              random_values(n * hidden)};
  std::vector<float> tokens = random_values(count * n);

  double start = now();
  feed_forward(block, tokens.data(), count);
  double seconds = now() - start;

  digest(tokens.data(), tokens.size() * sizeof(float));
  print_hash();
  print_seconds(seconds);
}
