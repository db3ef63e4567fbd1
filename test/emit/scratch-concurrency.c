// Threads, signal handlers nested in a running nest, and a child forked from there all hold scratch memory at once.
// RUN: %same-bits clang -O2 -pthread -DONLY_KERNEL %product %s | FileCheck %s
// CHECK: product: calls=120 {{.*}} fast=120
// RUN: %same-bits clang -O2 -pthread -flto=thin -fuse-ld=lld -DONLY_KERNEL %product %s | FileCheck %s
// RUN: %if aarch64 %{ env RUNNER=qemu-aarch64 %same-bits clang --target=aarch64-linux-gnu -fuse-ld=lld -static -O2 \
// RUN:   -ffp-contract=off -pthread -DONLY_KERNEL %product %s | FileCheck %s %}

#include "../../bench/cases/harness.h"
#include "Inputs/scratch-pool.h"
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void product(int n, double *c, const double *a, const double *b);

enum { N = 64, MATRIX_BYTES = N * N * sizeof(double), THREAD_COUNT = 40, NESTING_DEPTH = 3 };
static double *inputs[THREAD_COUNT][NESTING_DEPTH], *outputs[THREAD_COUNT][NESTING_DEPTH], *child_output;
static _Thread_local volatile long thread_index, depth;
static pthread_barrier_t barrier;

SUPPORT void run_product(void) {
  product(N, outputs[thread_index][depth], inputs[thread_index][depth], inputs[thread_index][depth]);
}

// Each output is read-only, so its first store interrupts the nest while that holds its scratch memory.
static void handle_fault(int signal_number) {
  if (depth + 1 < NESTING_DEPTH) {
    depth++;
    run_product();
    depth--;
  } else {
    pthread_barrier_wait(&barrier);
    if (thread_index == 0) {
      if (fork() == 0) {
        product(N, child_output, inputs[1][0], inputs[2][0]);
        _exit(0);
      }
      wait(NULL);
    }
    pthread_barrier_wait(&barrier);
  }
  mprotect(outputs[thread_index][depth], MATRIX_BYTES, PROT_READ | PROT_WRITE);
}

static void *run_thread(void *index) {
  thread_index = (long)index;
  run_product();
  return NULL;
}

int main(void) {
  child_output = mmap(NULL, MATRIX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int index = 0; index < THREAD_COUNT; index++)
    for (int level = 0; level < NESTING_DEPTH; level++) {
      inputs[index][level] = new_doubles(N * N);
      outputs[index][level] = mmap(NULL, MATRIX_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handle_fault, .sa_flags = SA_NODEFER}, NULL);
  pthread_barrier_init(&barrier, NULL, THREAD_COUNT);
  pthread_t threads[THREAD_COUNT];
  for (long index = 0; index < THREAD_COUNT; index++)
    pthread_create(&threads[index], NULL, run_thread, (void *)index);
  for (int index = 0; index < THREAD_COUNT; index++) {
    pthread_join(threads[index], NULL);
    for (int level = 0; level < NESTING_DEPTH; level++)
      digest(outputs[index][level], MATRIX_BYTES);
  }
  digest(child_output, MATRIX_BYTES);
  printf("claimed slots at exit: %d\n", count_claimed_slots());
  print_hash();
}
