// Declarations for generated C++ kernels.
#include <algorithm>
#include <exception>
#include <vector>

extern "C" {
#include "kernel.h"
}

namespace {

struct KernelError {
  long code;
};

// A row-major array. `struct tensor` in `harness.h` has the same layout.
template <class T> class Tensor {
public:
  template <class... Indices> T &operator()(Indices... indices) { return values[flatten(indices...)]; }
  template <class... Indices> const T &operator()(Indices... indices) const { return values[flatten(indices...)]; }

  template <class... Indices> T &at(Indices... indices) { return values.at(flatten(indices...)); }
  template <class... Indices> const T &at(Indices... indices) const { return values.at(flatten(indices...)); }

private:
  template <class... Indices> std::size_t flatten(std::size_t offset, Indices... indices) const {
    const std::size_t *pitch = pitches;
    ((offset = offset * *pitch++ + indices), ...);
    return offset;
  }

  std::size_t pitches[MAX_RANK - 1];
  std::vector<T> values;
};

// Records the exception being handled. The message of `std::out_of_range` contains the index and the size.
[[gnu::noinline]] long record_exception() {
  try {
    throw;
  } catch (const KernelError &error) {
    record_event(error.code);
  } catch (const std::exception &error) {
    for (const char *character = error.what(); *character; character++)
      record_event(*character);
  }
  return -2;
}

} // namespace
