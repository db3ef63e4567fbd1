// Linear blend skinning of mesh vertices, four bones to a vertex.
#include "harness.h"
#include <array>
#include <vector>

struct Vertex { std::array<float, 3> position; std::array<float, 4> weight; std::array<int, 4> bone; };

KERNEL void skin(const std::vector<Vertex> &mesh, const float *bones, std::vector<std::array<float, 3>> &posed) {
  for (size_t v = 0; v < mesh.size(); ++v) {
    std::array<float, 3> sum{};
    for (int b = 0; b < 4; ++b) {
      const float *m = bones + 12 * mesh[v].bone[b];
      for (int r = 0; r < 3; ++r) {
        float t = m[4 * r + 3];
        for (int c = 0; c < 3; ++c) t += m[4 * r + c] * mesh[v].position[c];
        sum[r] += mesh[v].weight[b] * t;
      }
    }
    posed[v] = sum;
  }
}

template <typename T> static std::vector<T> random_vector(size_t count, double scale = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(scale * random_real());
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 400);
  std::vector<Vertex> mesh(50 * n);
  for (Vertex &v : mesh) {
    for (float &x : v.position) x = static_cast<float>(random_real());
    for (float &w : v.weight) w = static_cast<float>(random_real() / 4);
    for (int &b : v.bone) b = static_cast<int>(random_bits() % 64);
  }
  auto bones = random_vector<float>(12 * 64 * n);
  std::vector<std::array<float, 3>> posed(mesh.size());

  double start = now();
  for (int frame = 0; frame < n; ++frame) skin(mesh, &bones[12 * 64 * frame], posed);
  double seconds = now() - start;

  digest(posed.data(), posed.size() * sizeof posed[0]);
  print_hash();
  print_seconds(seconds);
}
