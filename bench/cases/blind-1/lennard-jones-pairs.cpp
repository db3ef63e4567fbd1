// Forces and energy of a Lennard-Jones fluid over all pairs within a cutoff; a vector class, and Newton's third law.
#include "harness.h"
#include <vector>

struct Vec3 {
  double x, y, z;
  Vec3 operator-(const Vec3 &o) const { return {x - o.x, y - o.y, z - o.z}; }
  Vec3 operator*(double k) const { return {x * k, y * k, z * k}; }
  void operator+=(const Vec3 &o) { x += o.x, y += o.y, z += o.z; }
  void operator-=(const Vec3 &o) { x -= o.x, y -= o.y, z -= o.z; }
  double squared() const { return x * x + y * y + z * z; }
};

KERNEL double interact(const std::vector<Vec3> &position, std::vector<Vec3> &force, double cutoff) {
  double energy = 0.0;
  for (size_t i = 0; i < position.size(); ++i)
    for (size_t j = i + 1; j < position.size(); ++j) {
      const Vec3 apart = position[i] - position[j];
      const double r2 = apart.squared();
      if (r2 > cutoff * cutoff) continue;
      const double inverse2 = 1.0 / r2, inverse6 = inverse2 * inverse2 * inverse2;
      const Vec3 push = apart * (48.0 * inverse2 * inverse6 * (inverse6 - 0.5));
      force[i] += push;
      force[j] -= push;
      energy += 4.0 * inverse6 * (inverse6 - 1.0);
    }
  return energy;
}

SUPPORT std::vector<Vec3> random_positions(size_t count) {
  std::vector<Vec3> positions(count);
  for (auto &position : positions) position = Vec3{random_real(), random_real(), random_real()} * 20.0;
  return positions;
}

int main(int argc, char **argv) {
  size_t n = size_argument(argc, argv, 8000);
  std::vector<Vec3> position = random_positions(n), force(n);

  double start = now();
  double energy = interact(position, force, 9.0);
  double seconds = now() - start;

  digest(force.data(), n * sizeof(Vec3));
  digest(&energy, sizeof energy);
  print_hash();
  print_seconds(seconds);
}
