// Each loop pattern that needs an assumption gives the same bits for small, zero and negative parameters, and when its
// arrays overlap.
// RUN: env POLYLOOM_OPTIONS=force %same-bits clang -O3 -g %s | FileCheck %s
//
// All kernels but `signed_byte`, which is left unchanged, take the fast path in some calls.
// CHECK-DAG: : step_up: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : step_down: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : step_to_end: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : step_inclusive: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : toggled: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : offset_by_parity: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : pointer_by_parity: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : low_bit: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : unsigned_byte: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : remainder_by_parameter: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : local_array: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : moved_and_filled: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : two_exits: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : carried_three: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : early_return: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : huge_flag: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : loop_under_data: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : unsigned_start: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : reloaded_fields: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : rounding: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : carried_load: calls={{.*}} fast={{[1-9]}}
// CHECK-DAG: : checked_arithmetic: calls={{.*}} fast={{[1-9]}}
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define KERNEL(name) __attribute__((noinline)) long name(long p, long q, long r, unsigned *a, unsigned *b)
#define UPDATE(index) (a[index] = a[index] * 3 + b[j] + 1)

KERNEL(step_up) {
  if (q <= 0)
    return 0;
  long o;
  for (o = p; o < 60; o += q)
    for (long j = 0; j < r; j++)
      UPDATE(o + j);
  return o;
}

KERNEL(step_down) {
  if (q <= 0)
    return 0;
  long o;
  for (o = 60; o >= p; o -= q)
    for (long j = 0; j < r; j++)
      UPDATE(o + j);
  return o;
}

KERNEL(step_to_end) {
  if (q == 0 || p < 0)
    return 0;
  unsigned *x;
  for (x = a; x != a + p * q; x += q)
    for (long j = 0; j < r; j++)
      x[j] = x[j] * 3 + 1;
  return x - a;
}

KERNEL(step_inclusive) {
  if (q <= 0)
    return 0;
  unsigned long o;
  for (o = 0; o <= (unsigned long)(p + 9); o += q)
    for (long j = 0; j < r; j++)
      UPDATE(o + j);
  return o;
}

KERNEL(toggled) {
  int c = 0;
  for (long t = 0; t < p; t++) {
    for (long j = 0; j < r; j++)
      a[(c ^ 1) * q + j] = a[c * q + j] * 3 + a[c * q + j + 1];
    c ^= 1;
  }
  return c;
}

KERNEL(offset_by_parity) {
  for (long t = p; t < 9; t++)
    for (long j = 0; j < r; j++)
      a[((t & 1) ? q : 20) + j] = a[((t & 1) ? 20 : q) + j + 1] * 3 + t;
  return 0;
}

KERNEL(pointer_by_parity) {
  for (long t = p; t < q; t++) {
    unsigned *x = t % 2 ? a : b, *y = t % 2 ? b : a;
    for (long j = 0; j < r; j++)
      x[j] = y[j + 1] * 3 + 1;
  }
  return 0;
}

KERNEL(low_bit) {
  for (long i = p; i < q; i++)
    for (long j = 0; j < r; j++)
      a[(i ^ 1) * 8 + (j | 1)] = a[(i ^ 1) * 8 + (j | 1)] * 3 + j;
  return 0;
}

KERNEL(unsigned_byte) {
  for (long i = 0; i < 9; i++)
    for (long j = 0; j < r; j++)
      UPDATE(((unsigned char)(i + p + j)) + q);
  return 0;
}

KERNEL(signed_byte) {
  for (long i = 0; i < 9; i++)
    for (long j = 0; j < r; j++)
      UPDATE((signed char)(i * q + p * 40 + j));
  return 0;
}

KERNEL(remainder_by_parameter) {
  if (q == 0)
    return 0;
  for (long i = 0; i < 9; i++)
    for (long j = 0; j < r; j++)
      UPDATE((i + p) % q * 8 + j);
  return 0;
}

KERNEL(local_array) {
  for (long i = 0; i < p; i++) {
    unsigned t[12] = {0};
    for (long j = 0; j < r; j++)
      t[j] += a[i * q + j];
    for (long j = 0; j < r; j++)
      a[i * q + j] = t[r - 1 - j] * 3 + t[11];
  }
  return 0;
}

KERNEL(moved_and_filled) {
  if (r < 0)
    return 0;
  for (long i = 0; i < p; i++) {
    memmove(a + q + i, a + i, r * 4);
    memset(b + i, a[0] + 1, r * 4);
    for (long j = 0; j < r; j++)
      UPDATE(j);
  }
  return 0;
}

KERNEL(two_exits) {
  long i, j = -1;
  for (i = 0; i < 9; i++)
    for (j = 0; j < r; j++) {
      if (j > i + p)
        break;
      if (i + j == q + 9)
        goto e;
      UPDATE(i * 8 + j);
    }
e:
  return i * 100 + j;
}

KERNEL(carried_three) {
  unsigned x = 1, y = 2, z = 3;
  for (long i = 0; i < p; i++) {
    for (long j = 0; j < r; j++) {
      unsigned w = x + a[i * 8 + j];
      x = y;
      y = z;
      z = w;
      if (w & 1)
        b[j] = x;
    }
    if (i > q)
      y += z;
  }
  return x + y * 3L + z * 7L;
}

KERNEL(early_return) {
  for (long i = 0; i < 9; i++)
    for (long j = 0; j < r; j++) {
      if (i * q + j >= p + 20)
        return i;
      UPDATE(i * q + j);
    }
  return -1;
}

KERNEL(huge_flag) {
  long big = p > 2 ? LONG_MAX - p : LONG_MIN + p + 9;
  for (long i = 0; i < 9; i++)
    for (long j = 0; j < r; j++) {
      UPDATE(i * 8 + j);
      if (big < q || i > j + 4)
        b[j + 20] += i;
    }
  return 0;
}

KERNEL(loop_under_data) {
  unsigned s = 0;
  for (long i = 0; i < p; i++) {
    if (b[i] & 1) {
      for (long j = 0; j < r; j++)
        s = s * 3 + a[i * q + j];
    } else
      s ^= i;
    b[i + 30] = s;
  }
  return s;
}

KERNEL(unsigned_start) {
  for (unsigned i = p; i < (unsigned)q && i < 12; i++)
    for (long j = 0; j < r; j++)
      UPDATE(i * 8 + j);
  return 0;
}

KERNEL(reloaded_fields) {
  struct s {
    long n;
    unsigned *d;
  } v = {r, a}, *volatile w0 = &v, *w = w0;
  for (long i = 0; i < p; i++)
    for (long j = 0; j < w->n; j++)
      ((char *)w->d)[i * q + j] += i;
  return 0;
}

KERNEL(rounding) {
  for (int i = p; i < q; i++)
    for (long j = 0; j < r; j++)
      UPDATE((i / 3 + i % 4) * 8 + j + ((i - j) >> 1));
  return 0;
}

KERNEL(carried_load) {
  for (long i = 0; i < p; i++) {
    unsigned last = a[i * 8];
    for (long j = 0; j < r; j++) {
      unsigned v = a[i * 8 + j + 1];
      a[i * 8 + j + q] = v + last;
      last = v;
    }
  }
  return 0;
}

KERNEL(checked_arithmetic) {
  for (long i = 0; i < p; i++)
    for (long j = 0; j < r; j++) {
      long offset;
      if (__builtin_mul_overflow(i, q < 0 ? LONG_MAX / 3 : q, &offset))
        return 7;
      a[(offset & 63) + j] += i;
      unsigned w;
      b[j] = __builtin_add_overflow(a[j], b[j], &w) + w;
    }
  return 0;
}

static long (*const kernels[])(long, long, long, unsigned *, unsigned *) = {step_up,
                                                                            step_down,
                                                                            step_to_end,
                                                                            step_inclusive,
                                                                            toggled,
                                                                            offset_by_parity,
                                                                            pointer_by_parity,
                                                                            low_bit,
                                                                            unsigned_byte,
                                                                            signed_byte,
                                                                            remainder_by_parameter,
                                                                            local_array,
                                                                            moved_and_filled,
                                                                            two_exits,
                                                                            carried_three,
                                                                            early_return,
                                                                            huge_flag,
                                                                            loop_under_data,
                                                                            unsigned_start,
                                                                            reloaded_fields,
                                                                            rounding,
                                                                            carried_load,
                                                                            checked_arithmetic};

__attribute__((optnone)) int main(void) {
  static unsigned elements[1200];
  for (size_t kernel = 0; kernel < sizeof kernels / sizeof *kernels; kernel++) {
    unsigned long hash = 0;
    for (long p = -4; p < 10; p++)
      for (long q = -3; q < 13; q++)
        for (long r = -1; r < 9; r += r < 2 ? 1 : 3)
          for (int distance = 3; distance < 700; distance += 600) {
            for (unsigned i = 0; i < 1200; i++)
              elements[i] = i * 2654435761u >> 3;
            hash = hash * 31 + kernels[kernel](p, q, r, elements + 300, elements + 300 + distance);
            for (unsigned i = 0; i < 1200; i++)
              hash = hash * 1099511628211u + elements[i];
          }
    printf("%zu %lx\n", kernel, hash);
  }
}
