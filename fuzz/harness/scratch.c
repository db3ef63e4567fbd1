// Replaces the plugin's scratch allocator, whose functions are weak, with one that detects overruns, uses of
// uninitialized or released memory, and leaks. It also injects failures.
#include "internal.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, ALIGNMENT = 64, MAX_SCRATCH_BYTES = 256 << 20, CLAIMS_PER_FAILURE = 7 };

void *claim_scratch(long bytes, long owner) __asm__("polyloom.scratch.v1.claim");
void release_scratch(void *allocation) __asm__("polyloom.scratch.v1.release");

static char *mapping, *current_allocation;
static long mapping_bytes, claim_count;

__attribute__((destructor)) static void check_no_leak(void) {
  if (current_allocation)
    fail_trial("scratch memory leaks");
}

// The allocation is adjacent to the second of two guard pages.
void *claim_scratch(long bytes, long owner) {
  (void)owner;
  check_no_leak();
  if (++claim_count % CLAIMS_PER_FAILURE == 0 || bytes > MAX_SCRATCH_BYTES)
    return NULL;
  int saved_errno = errno;
  long accessible_bytes = (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
  mapping_bytes = accessible_bytes + 2 * PAGE_BYTES;
  mapping = mmap(NULL, mapping_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED || mprotect(mapping + PAGE_BYTES, accessible_bytes, PROT_READ | PROT_WRITE))
    fail_trial("mmap or mprotect failed in the harness");
  current_allocation = mapping + PAGE_BYTES + (accessible_bytes - bytes) / ALIGNMENT * ALIGNMENT;
  if (claim_count % 2)
    memset(current_allocation, 0xff, bytes);
  errno = saved_errno;
  return current_allocation;
}

void release_scratch(void *allocation) {
  if (allocation != current_allocation)
    fail_trial("the kernel releases scratch memory that it does not hold");
  munmap(mapping, mapping_bytes);
  current_allocation = NULL;
}
