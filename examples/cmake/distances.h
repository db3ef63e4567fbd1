#pragma once

#include <cstddef>

// The squared distances between all pairs of `count` points.
void distances(const float *points, std::size_t count, std::size_t dimensions, float *result);
