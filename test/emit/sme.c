// Functions that run in streaming mode, or have SME state, are left unchanged.
// RUN: %clang --target=aarch64-linux-gnu -march=armv9-a+sme2 -O2 -ffp-contract=off -Rpass=polyloom \
// RUN:   -Rpass-missed=polyloom -fno-caret-diagnostics -c %s -o %t.o 2>&1 | FileCheck %s --implicit-check-not=optimized
// CHECK-COUNT-3: loop left as it is: the function {{runs|may run}} in streaming mode
// CHECK-COUNT-4: loop left as it is: the function has SME state

#define PRODUCT(name, attribute)                                                                                       \
  void name(int n, float *c, const float *a) attribute {                                                               \
    for (int i = 0; i < n; i++)                                                                                        \
      for (int j = 0; j < n; j++)                                                                                      \
        for (int k = 0; k < n; k++)                                                                                    \
          c[i * n + j] += a[i * n + k] * a[k * n + j];                                                                 \
  }

__arm_locally_streaming PRODUCT(locally_streaming, )
PRODUCT(streaming, __arm_streaming)
PRODUCT(streaming_compatible, __arm_streaming_compatible)
__arm_new("za") PRODUCT(new_za, )
__arm_new("zt0") PRODUCT(new_zt0, )
PRODUCT(shared_za, __arm_inout("za"))
PRODUCT(agnostic_za, __arm_agnostic("sme_za_state"))
