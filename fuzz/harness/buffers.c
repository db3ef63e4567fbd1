// Allocates the arrays of a trial between guard pages, fills them, and compares them between builds.
#include "internal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, MAX_BUFFERS = 1500, MAX_BUFFER_BYTES = 4 << 20 };
static const long ARENA_BYTES = 32L << 30;
static const int ARENA_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

#define DEFINE(T) T global0_##T[FIXED_EXTENT][FIXED_EXTENT], global1_##T[FIXED_EXTENT][FIXED_EXTENT];
FOR_EACH_TYPE(DEFINE)
const int pointer_range[1 << 18];

struct buffer {
  char *start, *data, *initial, *expected;
  long bytes, data_bytes, element_bytes;
  enum content content;
  enum aliasing aliasing;
  enum access access;
  int is_global, is_inaccessible;
};

static struct buffer buffers[MAX_BUFFERS];
static int buffer_count;
static char *arena, *next_address;

#define FOR_EACH_BUFFER(buffer) for (struct buffer *buffer = buffers; buffer < buffers + buffer_count; buffer++)

void reserve_address_space(void) { next_address = arena = mmap(NULL, ARENA_BYTES, PROT_NONE, ARENA_FLAGS, -1, 0); }

void release_buffers(void) {
  FOR_EACH_BUFFER(buffer) { free(buffer->initial); }
  buffer_count = 0;
  // Each buffer splits the arena's mapping, and Linux limits the number of mappings in a process.
  if (next_address > arena)
    next_address = mmap(arena, next_address - arena, PROT_NONE, ARENA_FLAGS | MAP_FIXED, -1, 0);
}

static void set_protection(const struct buffer *buffer, int protection) {
  if (mprotect(buffer->start, buffer->bytes, protection))
    fail_trial("mprotect failed in the harness");
}

static long get_real_bytes(enum content content) { return content == FLOATS ? 4 : content == DOUBLES ? 8 : 0; }

// Returns the address of the real that contains byte `offset`. In a packed struct, the real is the last field.
static char *find_real(const struct buffer *buffer, long offset) {
  long real_bytes = get_real_bytes(buffer->content);
  if (buffer->element_bytes % real_bytes == 0)
    return buffer->data + offset / real_bytes * real_bytes;
  return buffer->data + offset - offset % buffer->element_bytes + buffer->element_bytes - real_bytes;
}

static void fill_reals(struct buffer *buffer) {
  long real_bytes = get_real_bytes(buffer->content);
  long step = buffer->element_bytes % real_bytes ? buffer->element_bytes : real_bytes;
  for (long offset = step - real_bytes; offset < buffer->data_bytes; offset += step) {
    double wide = draw_real();
    float narrow = (float)wide;
    memcpy(buffer->data + offset, real_bytes == 4 ? (void *)&narrow : (void *)&wide, real_bytes);
  }
}

static int draw_table_entry(enum content column, long row) {
  if (column == TOTALS)
    return (int)draw_below(900);
  if (column == COUNTS)
    return row > get_last_record() ? 0 : 1 + (int)draw_below(7);
  return row == get_last_record();
}

static void fill_buffer(struct buffer *buffer) {
  if (get_real_bytes(buffer->content))
    fill_reals(buffer);
  else if (buffer->content == BYTES)
    for (long offset = 0; offset < buffer->data_bytes; offset++)
      buffer->data[offset] = (char)draw_bits();
  else if (buffer->content != POINTERS)
    for (long row = 0; row < buffer->data_bytes / (long)sizeof(int); row++)
      ((int *)buffer->data)[row] = draw_table_entry(buffer->content, row);
}

// Maps `bytes` bytes between two guard pages. The data is adjacent to the second if `ends_at_guard`, else the first.
static void map_buffer(struct buffer *buffer, long bytes, int ends_at_guard) {
  buffer->bytes = (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
  buffer->start = next_address + PAGE_BYTES;
  next_address = buffer->start + buffer->bytes;
  set_protection(buffer, PROT_READ | PROT_WRITE);
  buffer->data = buffer->start + (ends_at_guard ? buffer->bytes - bytes : 0);
  buffer->data_bytes = bytes;
}

static struct buffer *add_buffer(enum content content, long element_bytes) {
  require(buffer_count < MAX_BUFFERS);
  buffers[buffer_count] = (struct buffer){.content = content, .element_bytes = element_bytes};
  return &buffers[buffer_count++];
}

static struct buffer *find_buffer(const char *address) {
  FOR_EACH_BUFFER(buffer) {
    if (buffer->start <= address && address < buffer->start + buffer->bytes)
      return buffer;
  }
  return NULL;
}

// Returns a random element-aligned address in `host` that has `bytes` bytes after it. Small offsets are frequent.
static void *draw_address(const struct buffer *host, long bytes, long element_bytes) {
  long max_offset = (host->data_bytes - bytes) / element_bytes;
  long offset = draw_below(2) ? draw_below(3) : draw_below(max_offset + 1);
  return host->data + (offset < max_offset ? offset : max_offset) * element_bytes;
}

static void *draw_overlapping_address(enum content content, long bytes, long element_bytes) {
  for (int attempt = 0; attempt < 3 && buffer_count > 0; attempt++) {
    const struct buffer *host = &buffers[draw_below(buffer_count)];
    if (host->aliasing == MAY_ALIAS && host->content == content && host->element_bytes == element_bytes &&
        host->data_bytes >= bytes)
      return draw_address(host, bytes, element_bytes);
  }
  return NULL;
}

void *create_array(enum content content, long count, long element_bytes, enum aliasing aliasing, enum access access) {
  long bytes = count * element_bytes;
  require(bytes < MAX_BUFFER_BYTES);
  int may_overlap = aliasing == MAY_ALIAS && is_injected(OVERLAP);
  void *overlapping = may_overlap ? draw_overlapping_address(content, bytes, element_bytes) : NULL;
  if (overlapping)
    return overlapping;
  struct buffer *buffer = add_buffer(content, element_bytes);
  buffer->aliasing = aliasing;
  buffer->access = may_overlap ? READ_WRITE : access;
  map_buffer(buffer, may_overlap ? 2 * bytes + 8 * element_bytes : bytes, draw_below(4) != 0);
  fill_buffer(buffer);
  return buffer->data;
}

void *create_row_pointers(enum content content, const long *extents, int rank, long element_bytes, enum access access) {
  if (rank == 1)
    return create_array(content, extents[0], element_bytes, MAY_ALIAS, access);
  char **table = create_array(POINTERS, extents[0], sizeof *table, NO_ALIAS, READ_ONLY);
  enum { ASCENDING, DESCENDING, SEPARATE } layout = rank == 2 ? draw_below(extents[0] > 24 ? 2 : 3) : SEPARATE;
  char *block =
      layout == SEPARATE ? NULL : create_array(content, extents[0] * extents[1], element_bytes, MAY_ALIAS, access);
  for (long i = 0; i < extents[0]; i++)
    table[i] = block ? block + (layout == DESCENDING ? extents[0] - 1 - i : i) * extents[1] * element_bytes
                     : create_row_pointers(content, extents + 1, rank - 1, element_bytes, access);
  if (extents[0] > 0 && (is_injected(OVERLAP) || is_injected(SHORT_PITCH)) && draw_below(2))
    table[draw_below(extents[0])] = table[draw_below(extents[0])];
  return table;
}

// Only one row of a checked vector can be short, so that the exit is taken in the middle of the nest.
static struct vector build_vector(enum content content, const long *extents, int rank, long element_bytes,
                                  enum aliasing aliasing, enum access access, int is_checked) {
  long length = is_checked && (rank == 1 || !draw_below(4)) ? draw_checked_length(extents[0]) : extents[0];
  if (rank == 1) {
    char *data = create_array(content, extents[0], element_bytes, aliasing, access);
    return (struct vector){data, data + length * element_bytes, data + extents[0] * element_bytes};
  }
  struct vector *rows = create_array(POINTERS, extents[0], sizeof *rows, NO_ALIAS, READ_ONLY);
  long short_row = is_checked && extents[0] ? draw_below(extents[0]) : -1;
  for (long i = 0; i < extents[0]; i++)
    rows[i] = build_vector(content, extents + 1, rank - 1, element_bytes, aliasing, access, i == short_row);
  return (struct vector){(char *)rows, (char *)(rows + length), (char *)(rows + extents[0])};
}

struct vector *create_vectors(enum content content, const long *extents, int rank, long element_bytes,
                              enum aliasing aliasing, enum access access, int is_checked) {
  struct vector vector = build_vector(content, extents, rank, element_bytes, aliasing, access, is_checked);
  return create_descriptor(&vector, sizeof vector, access);
}

void *create_descriptor(const void *descriptor, long bytes, enum access access) {
  return memcpy(create_array(POINTERS, 1, bytes, NO_ALIAS, access), descriptor, bytes);
}

void *reuse_array(void *dead_array, long count, long element_bytes) {
  struct buffer *host = find_buffer(dead_array);
  // Under OVERLAP, the buffer may also hold an array that is still live.
  if (!host || is_injected(OVERLAP) || host->data_bytes < count * element_bytes || (long)host->data % element_bytes)
    return create_array(BYTES, count, element_bytes, NO_ALIAS, READ_WRITE);
  host->access = READ_WRITE;
  return draw_address(host, count * element_bytes, element_bytes);
}

void register_global(enum content content, void *global, long bytes) {
  struct buffer *buffer = add_buffer(content, get_real_bytes(content));
  buffer->start = buffer->data = global;
  buffer->bytes = buffer->data_bytes = bytes;
  buffer->is_global = 1;
  fill_buffer(buffer);
}

void protect_buffers(int tracks_accesses) {
  FOR_EACH_BUFFER(buffer) {
    if (buffer->access == READ_WRITE) {
      buffer->initial = memcpy(malloc(2 * buffer->bytes + 1), buffer->start, buffer->bytes);
      buffer->expected = buffer->initial + buffer->bytes;
    }
    buffer->is_inaccessible = tracks_accesses && !buffer->is_global;
    if (buffer->is_inaccessible || buffer->access == READ_ONLY)
      set_protection(buffer, buffer->is_inaccessible ? PROT_NONE : PROT_READ);
  }
}

int unprotect_buffer(const char *address) {
  struct buffer *buffer = find_buffer(address);
  if (!buffer || !buffer->is_inaccessible)
    return 0;
  buffer->is_inaccessible = 0;
  set_protection(buffer, buffer->access == READ_ONLY ? PROT_READ : PROT_READ | PROT_WRITE);
  return 1;
}

void save_expected_buffers(void) {
  FOR_EACH_BUFFER(buffer) {
    if (buffer->initial && !buffer->is_inaccessible) {
      memcpy(buffer->expected, buffer->start, buffer->bytes);
      memcpy(buffer->start, buffer->initial, buffer->bytes);
    }
  }
}

static int is_nan(const char *address, enum content content) {
  union {
    float narrow;
    double wide;
  } real;
  memcpy(&real, address, get_real_bytes(content));
  return content == FLOATS ? isnan(real.narrow) : isnan(real.wide);
}

static void compare_buffer(const struct buffer *buffer) {
  for (long i = 0; i < buffer->bytes; i++) {
    if (buffer->start[i] == buffer->expected[i])
      continue;
    long offset = buffer->start + i - buffer->data;
    int is_real = get_real_bytes(buffer->content) && 0 <= offset && offset < buffer->data_bytes;
    const char *real = is_real ? find_real(buffer, offset) : NULL;
    if (real && is_nan(real, buffer->content) && is_nan(buffer->expected + (real - buffer->start), buffer->content))
      continue;
    char message[80];
    snprintf(message, sizeof message, "byte %ld of buffer %td differs", offset, buffer - buffers);
    fail_trial(message);
  }
}

void compare_buffers(void) {
  FOR_EACH_BUFFER(buffer) {
    if (buffer->initial && !buffer->is_inaccessible && memcmp(buffer->start, buffer->expected, buffer->bytes))
      compare_buffer(buffer);
  }
}
