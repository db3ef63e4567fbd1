// Binarizes a scanned page against the mean of each window, by way of a summed-area table in a small grid template.
#include "harness.h"
#include <algorithm>
#include <vector>

template <typename T> class Grid {
public:
  Grid(int rows, int cols) : rows_(rows), cols_(cols), cells_(size_t(rows) * cols) {}
  T &operator()(int r, int c) { return cells_[size_t(r) * cols_ + c]; }
  const T &operator()(int r, int c) const { return cells_[size_t(r) * cols_ + c]; }
  int rows() const { return rows_; }
  int cols() const { return cols_; }

private:
  int rows_, cols_;
  std::vector<T> cells_;
};

KERNEL void threshold(const Grid<uint8_t> &page, int radius, Grid<uint32_t> &area, Grid<uint8_t> &ink) {
  for (int r = 0; r < page.rows(); ++r)
    for (int c = 0; c < page.cols(); ++c)
      area(r + 1, c + 1) = page(r, c) + area(r, c + 1) + area(r + 1, c) - area(r, c);
  for (int r = 0; r < page.rows(); ++r)
    for (int c = 0; c < page.cols(); ++c) {
      const int top = std::max(r - radius, 0), bottom = std::min(r + radius + 1, page.rows());
      const int left = std::max(c - radius, 0), right = std::min(c + radius + 1, page.cols());
      const uint32_t sum = area(bottom, right) - area(top, right) - area(bottom, left) + area(top, left);
      ink(r, c) = page(r, c) * uint32_t((bottom - top) * (right - left)) * 100 < sum * 85 ? 0 : 255;
    }
}

SUPPORT Grid<uint8_t> random_page(int rows, int cols) {
  Grid<uint8_t> page(rows, cols);
  for (uint8_t *pixel = &page(0, 0), *end = pixel + size_t(rows) * cols; pixel != end; ++pixel)
    *pixel = random_bits() >> 56;
  return page;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 4000);
  int rows = n + n / 3;
  Grid<uint8_t> page = random_page(rows, n), ink(rows, n);
  Grid<uint32_t> area(rows + 1, n + 1);

  double start = now();
  threshold(page, n / 200 + 1, area, ink);
  double seconds = now() - start;

  digest(&ink(0, 0), size_t(rows) * n);
  print_hash();
  print_seconds(seconds);
}
