#pragma once

// `data` has a row of `columns` centred values for each sample, and `result` is `columns` square.
void covariance(int samples, int columns, const double *data, double *result);
