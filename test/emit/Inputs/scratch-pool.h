// Access to the scratch pool that src/emit/runtime/slots.rs lays out. A build without the plugin has no pool.

enum { STATIC_SLOT_COUNT = 19, SLOT_COUNT = 190, STATIC_SLOT_BYTES = 3 << 20 };
// An address that lies in no stack frame.
enum { FOREIGN_OWNER = 4096 };

struct slot_record {
  long owner, mapping_address, mapping_bytes, padding[5];
};

extern volatile struct slot_record scratch_pool[] __asm__("polyloom.scratch.v1.pool") __attribute__((weak));

__attribute__((unused)) static void set_slot_owners(int slot_count, long owner) {
  for (int index = 0; scratch_pool && index < slot_count; index++)
    scratch_pool[index].owner = owner;
}

__attribute__((unused)) static int count_claimed_slots(void) {
  int count = 0;
  for (int index = 0; scratch_pool && index < SLOT_COUNT; index++)
    count += scratch_pool[index].owner != 0;
  return count;
}

// Each claim of a static slot stores a pointer in the slot's header.
__attribute__((unused)) static int was_pool_written(void) {
  for (int index = 0; scratch_pool && index < STATIC_SLOT_BYTES / 8; index++)
    if (((volatile long *)(scratch_pool + SLOT_COUNT))[index] != 0)
      return 1;
  return 0;
}
