// A shared library exports no symbol of the allocator, and unmaps its slots when it is unloaded.
// RUN: env POLYLOOM_OPTIONS=force %clang -O2 -fPIC -shared -DLIBRARY -DONLY_KERNEL %product %s -Wl,--gc-sections -o %t.so
// RUN: llvm-nm --dynamic %t.so | not grep polyloom
// RUN: clang -O2 %s -o %t && %t %t.so | FileCheck %s
// CHECK: mapped while loaded: 1
// CHECK-NEXT: mapped after dlclose: 0

// Likewise if several modules define the allocator and are linked with link-time optimization.
// DEFINE: %{compile} = env POLYLOOM_OPTIONS='force;no-dispatch' %clang -O2 -fPIC -DONLY_KERNEL
// DEFINE: %{link} = clang -O2 -fPIC -shared -fuse-ld=lld -Wl,-z,defs -DLIBRARY %s %t.1.o %t.2.o -o %t.so
// RUN: %{compile} -flto=thin -Dproduct=other_product -c %product -o %t.1.o && %{compile} -flto=thin -c %product -o %t.2.o
// RUN: %{link} && %t %t.so | FileCheck %s
// RUN: %{compile} -flto=full -Dproduct=other_product -c %product -o %t.1.o && %{compile} -flto=full -c %product -o %t.2.o
// RUN: %{link} && %t %t.so | FileCheck %s

#ifdef LIBRARY
#include "Inputs/scratch-pool.h"

void product(int n, double *c, const double *a, const double *b);

// Returns the address of the mapping that a call uses when all static slots are busy.
long run_with_mapped_slot(void) {
  enum { N = 100 };
  static double a[N * N], c[N * N];
  set_slot_owners(STATIC_SLOT_COUNT, FOREIGN_OWNER);
  product(N, c, a, a);
  long address = 0;
  for (int index = 0; index < SLOT_COUNT; index++)
    address |= scratch_pool[index].mapping_address;
  return address;
}
#else
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

static int is_mapped(long address) { return msync((void *)address, 1, MS_ASYNC) == 0; }

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  const long address = ((long (*)(void))dlsym(library, "run_with_mapped_slot"))();
  printf("mapped while loaded: %d\n", is_mapped(address));
  dlclose(library);
  printf("mapped after dlclose: %d\n", is_mapped(address));
}
#endif
