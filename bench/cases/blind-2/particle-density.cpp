// Smoothed-particle hydrodynamics density with the poly6 kernel, over all pairs.
#include "harness.h"
#include <vector>

struct Vec3 {
  float x, y, z;
  Vec3 operator-(const Vec3 &o) const { return {x - o.x, y - o.y, z - o.z}; }
  float norm2() const { return x * x + y * y + z * z; }
};
struct Particle { Vec3 position; float mass, density, pressure; };

KERNEL void densities(std::vector<Particle> &fluid, float h2, float stiffness) {
  for (auto &p : fluid) {
    p.density = 0;
    for (const auto &q : fluid) {
      float gap = h2 - (q.position - p.position).norm2();
      if (gap > 0) p.density += q.mass * gap * gap * gap;
    }
    p.pressure = stiffness * (p.density - 1);
  }
}

template <typename T> static std::vector<T> random_vector(size_t count, double scale = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(scale * random_real());
  return values;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 6500);
  std::vector<Particle> fluid;
  for (int i = 0; i < n; ++i) {
    auto v = random_vector<float>(4);
    fluid.push_back({{v[0], v[1], v[2]}, v[3], 0, 0});
  }

  double start = now();
  densities(fluid, 0.02f, 200);
  double seconds = now() - start;

  digest(fluid.data(), fluid.size() * sizeof fluid[0]);
  print_hash();
  print_seconds(seconds);
}
