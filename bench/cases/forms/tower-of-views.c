// A product whose bounds, pitches and cells are all reached through layer->slots[s]->shape, with unsigned sizes and an assert.
#include "harness.h"
#include <assert.h>

struct shape {
  unsigned rows, columns;
};
struct slot {
  struct shape *shape;
  double *cells;
};
struct layer {
  struct slot *slots[3];
};

static double *at(const struct slot *slot, unsigned row, unsigned column) {
  assert(row < slot->shape->rows && column < slot->shape->columns);
  return &slot->cells[row * slot->shape->columns + column];
}

KERNEL void forward(struct layer *layer) {
  for (unsigned i = 0; i < layer->slots[2]->shape->rows; i++)
    for (unsigned j = 0; j < layer->slots[2]->shape->columns; j++)
      for (unsigned k = 0; k < layer->slots[0]->shape->columns; k++)
        *at(layer->slots[2], i, j) += *at(layer->slots[0], i, k) * *at(layer->slots[1], k, j);
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 450);
  size_t cells = (size_t)n * n;
  double *a = new_doubles(cells), *b = new_doubles(cells), *c = new_doubles(cells);
  struct shape square = {n, n};
  struct slot slots[] = {{&square, a}, {&square, b}, {&square, c}};
  struct layer layer = {{&slots[0], &slots[1], &slots[2]}};

  double start = now();
  forward(&layer);
  double seconds = now() - start;

  digest(c, cells * sizeof *c);
  print_hash();
  print_seconds(seconds);
}
