// Idiomatic C++ loops give the same bits, and take the new code exactly when its assumptions hold.
// RUN: env POLYLOOM_OPTIONS=force %same-bits clang++ -O3 -g -std=c++20 %s | FileCheck %s
#include <algorithm>
#include <complex>
#include <cstdio>
#include <stdexcept>
#include <vector>

using Table = std::vector<std::vector<double>>;
using Complex = std::complex<double>;
#define KERNEL extern "C" __attribute__((noinline))

// The second call has rows of different lengths.
// CHECK-DAG: own_lengths{{.*}}: calls=2 {{.*}} fast=1
KERNEL void own_lengths(Table &c, const Table &a, const Table &b) {
  for (size_t i = 0; i < c.size(); i++)
    for (size_t j = 0; j < c[i].size(); j++)
      for (size_t k = 0; k < a[i].size(); k++)
        c[i][j] += a[i][k] * b[k][j];
}

// CHECK-DAG: ranges{{.*}}: calls=2 {{.*}} fast=1
KERNEL void ranges(Table &table) {
  for (auto &row : table)
    for (double &element : row)
      element = element * 0.5 + 1;
}

// The second call throws at a short row.
// CHECK-DAG: checked{{.*}}: calls=2 {{.*}} fast=1
KERNEL void checked(Table &c, const Table &a, size_t n) {
  for (size_t j = 0; j < n; j++)
    for (size_t i = 0; i < n; i++)
      c.at(i).at(j) += a.at(j).at(i);
}

// The second call has an infinite factor, for which the product calls the run-time library.
// CHECK-DAG: complex_product{{.*}}: calls=2 {{.*}} fast=1
KERNEL void complex_product(Complex *c, const Complex *a, size_t n) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++)
      for (size_t k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * a[k * n + j];
}

// CHECK-DAG: strided{{.*}}: calls=2 {{.*}} fast=2
KERNEL void strided(double *a, long size, long step, long width) {
  for (long offset = 0; offset < size; offset += step)
    for (long j = 0; j < width; j++)
      a[offset + j] = a[offset + j] * 0.5 + j;
}

// The second call has an index that wraps around more than once.
// CHECK-DAG: periodic{{.*}}: calls=2 {{.*}} fast=1
KERNEL void periodic(double *a, const double *b, int n, int shift) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i * n + j] += b[(i + shift) % n * n + j];
}

// CHECK-DAG: rotating{{.*}}: calls=3 {{.*}} fast=3
KERNEL double *rotating(double *before, double *now, double *after, int steps, int n) {
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j < n - 1; j++)
      after[j] = now[j - 1] + now[j + 1] - before[j];
    double *spare = before;
    before = now, now = after, after = spare;
  }
  return now;
}

// CHECK-DAG: swapped_rows{{.*}}: calls=3 {{.*}} fast=3
KERNEL void swapped_rows(std::vector<double> *from, std::vector<double> *to, int steps, int n) {
  for (int t = 0; t < steps; t++, std::swap(from, to))
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++)
        to[i][j] = from[i - 1][j] - from[i][j - 1];
}

// The second call throws halfway, and leaves the results so far.
KERNEL void tests_result(Table &c, const Table &a, size_t n, double limit) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++) {
      for (size_t k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[k][j];
      if (c[i][j] * i > limit)
        throw std::out_of_range("too large");
    }
}

static std::vector<double> numbers(size_t count) {
  static unsigned state = 1;
  std::vector<double> values(count);
  std::generate(values.begin(), values.end(), [] { return (state = state * 1103515245 + 12345) / 1e9; });
  return values;
}

static Table table(size_t n) {
  Table rows(n);
  std::generate(rows.begin(), rows.end(), [n] { return numbers(n); });
  return rows;
}

static void show(const std::vector<double> &values) {
  std::for_each(values.begin(), values.end(), [](double value) { printf("%a\n", value == value ? value : 0); });
}

int main() {
  const size_t n = 19;
  Table a = table(n), b = table(n), c = table(n);
  std::vector<double> x = numbers(2 * n * n), y = numbers(2 * n * n);
  for (int call = 0; call < 2; call++) {
    own_lengths(c, a, b);
    ranges(c);
    try {
      checked(c, a, n);
    } catch (const std::out_of_range &) {
      puts("thrown");
    }
    c[7].pop_back();
    std::for_each(c.begin(), c.end(), show);
    strided(x.data(), n * n - call, n + call, n);
    periodic(x.data(), y.data(), n, 3 + call * n);
    complex_product(reinterpret_cast<Complex *>(x.data()), reinterpret_cast<Complex *>(y.data()), n);
    show(x);
    y[4] = y[5] = INFINITY;
  }
  for (int steps = 4; steps < 7; steps++) {
    std::vector<double> u = numbers(n), v = numbers(n), w = numbers(n);
    printf("%a\n", rotating(u.data(), v.data(), w.data(), steps, n)[5]);
    show(u), show(v), show(w);
    swapped_rows(a.data(), b.data(), steps, n);
    show(a[9]), show(b[9]);
  }
  a = table(n), b = table(n);
  try {
    tests_result(b, a, n, 1e9);
    tests_result(b, a, n, 1500);
  } catch (const std::out_of_range &) {
    std::for_each(b.begin(), b.end(), show);
  }
}
