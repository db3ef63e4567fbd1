// Usage: batch ([--large] INDEX)...
// Runs the trials of each listed program in a child process. `--large` adds the trials with large sizes.
#define _GNU_SOURCE
#include "internal.h"

#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ATTEMPTS = 8, MAX_ITERATIONS = 150000, MAX_LARGE_ITERATIONS = 2500000, MAX_EXTENT = 400 };
// The first limits the CPU time of one call. The second limits the wall-clock time of a program, to detect deadlocks.
enum { CALL_TIMEOUT_SECONDS = 2, PROGRAM_TIMEOUT_SECONDS = 300 };

// The sizes of a trial are in [`min_size`, `end_size`). INJECTION_COUNT stands for a random injection.
static const struct trial_plan {
  long min_size, end_size;
  enum injection injection;
} TRIAL_PLANS[] = {
    {0, 3, NO_INJECTION},     {1, 4, NO_INJECTION},     {1, 10, NO_INJECTION},      {5, 24, NO_INJECTION},
    {2, 80, NO_INJECTION},    {30, 80, NO_INJECTION},   {2, 20, OVERLAP},           {2, 20, ERROR_EXIT},
    {2, 36, ERROR_EXIT},      {2, 20, SPECIAL_VALUES},  {8, 40, SIGNED_ZEROS},      {2, 20, INJECTION_COUNT},
    {2, 36, INJECTION_COUNT}, {250, 390, NO_INJECTION}, {60, 120, INJECTION_COUNT},
};
enum { FIRST_LARGE_TRIAL = 13, TRIAL_COUNT = sizeof TRIAL_PLANS / sizeof *TRIAL_PLANS };

static const char *const INJECTION_NAMES[INJECTION_COUNT] = {
    "none", "overlap", "error exit", "short pitch", "unusual stride", "special values", "signed zeros", "rounding mode",
};

enum build { UNOPTIMIZED, PLAIN, TRANSFORMED, NO_BUILD };

extern const struct program programs[];
void *abort_target[5];

static struct {
  int index, attempt, size_count, compares_errno, allows_dangling_pointers, rounding_mode;
  long iteration_count, last_record, sizes[3];
  double scale;
  enum injection injection;
  enum build build;
  ulong event_hash, expected_event_hash;
  int expected_errno;
  // The floating-point exception flags that every reference raised, and those that at least one raised.
  int required_flags, allowed_flags;
} trial;

static void *builds[NO_BUILD];
static jmp_buf restart_target;
static ulong random_state;

// SplitMix64.
ulong draw_bits(void) {
  ulong bits = random_state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

long draw_below(long bound) { return (long)(draw_bits() % (ulong)bound); }

// The mantissa is full, so that a sum in another order has other bits.
double draw_real(void) {
  static const double special_values[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 0x1p-1040, 1, 1};
  if (is_injected(SPECIAL_VALUES) && draw_below(24) == 0)
    return special_values[draw_below(sizeof special_values / sizeof *special_values)];
  if (is_injected(SIGNED_ZEROS))
    return draw_below(2) ? 0.0 : -0.0;
  ulong bits = draw_bits();
  return (0.5 + (double)(bits >> 11) * 0x1p-53) * (bits & 3 ? trial.scale : -trial.scale);
}

static void print_failure(const char *message) {
  printf("failure: %s, with sizes %ld %ld %ld and injection '%s'\n", message, trial.sizes[0], trial.sizes[1],
         trial.sizes[2], INJECTION_NAMES[trial.injection]);
}

void fail_trial(const char *message) {
  print_failure(message);
  _exit(1);
}

void begin_trial(ulong seed) {
  static const int rounding_modes[] = {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
  const struct trial_plan *plan = &TRIAL_PLANS[trial.index];
  random_state = seed << 16 | (ulong)trial.index << 8 | (ulong)trial.attempt;
  trial.scale = draw_below(2) ? 1 : 0.0625;
  trial.injection =
      plan->injection == INJECTION_COUNT ? (enum injection)(1 + draw_below(INJECTION_COUNT - 1)) : plan->injection;
  trial.last_record = is_injected(ERROR_EXIT) && draw_below(4) ? draw_below(plan->end_size / 4) : LONG_MAX;
  trial.rounding_mode = is_injected(DIRECTED_ROUNDING) ? rounding_modes[draw_below(3)] : FE_TONEAREST;
}

int is_injected(enum injection injection) { return trial.injection == injection; }

long get_last_record(void) { return trial.last_record; }

long draw_size(void) {
  const struct trial_plan *plan = &TRIAL_PLANS[trial.index];
  long size = plan->min_size + draw_below(plan->end_size - plan->min_size);
  // After a rejected attempt, a small trial keeps some sizes unreduced, so that full register tiles still occur.
  if (trial.index >= FIRST_LARGE_TRIAL)
    size = size / (trial.attempt ? 3 << (trial.attempt - 1) : 1) + 1;
  else if (trial.attempt > 0 && draw_below(MAX_ATTEMPTS) <= trial.attempt)
    size = size / (1 + trial.attempt) + 1;
  // Unrolled and vectorized loops have no remainder at these sizes, so other code computes their last iteration.
  if (size >= 8 && draw_below(3) == 0)
    size -= size % 8;
  return trial.sizes[trial.size_count++] = trial.index == 0 && draw_below(12) == 0 ? -1 : size;
}

ulong draw_origin(void) {
  static const int bit_counts[] = {7, 8, 31, 32, 63};
  ulong limit = draw_below(6) ? 1ul << bit_counts[draw_below(5)] : 0;
  return draw_below(3) ? limit - draw_below(trial.index < 4 ? 8 : 100) : (ulong)draw_below(20);
}

long draw_divisor(void) { return is_injected(ERROR_EXIT) && draw_below(2) ? 0 : 1 + draw_below(3); }

long draw_pitch(long extent, int may_be_short) {
  if (may_be_short && is_injected(SHORT_PITCH) && extent > 0)
    return draw_below(2) ? extent - 1 : draw_below(extent);
  return (extent ? extent : 1) + (draw_below(2) ? 0 : draw_below(6));
}

long draw_checked_length(long length) {
  if (is_injected(ERROR_EXIT) && length > 0 && draw_below(2))
    return draw_below(2) ? length - 1 : draw_below(length);
  return length;
}

void require(int condition) {
  if (!condition)
    longjmp(restart_target, 1);
}

void count_iteration(void) {
  require(++trial.iteration_count < (trial.index < FIRST_LARGE_TRIAL ? MAX_ITERATIONS : MAX_LARGE_ITERATIONS));
}

void record_access(struct shape *shape, long first, long second, long third, long fourth) {
  const long subscripts[] = {first, second, third, fourth};
  for (int i = 0; i < MAX_RANK; i++) {
    require(0 <= subscripts[i] && subscripts[i] < MAX_EXTENT);
    if (subscripts[i] >= shape->extent[i])
      shape->extent[i] = subscripts[i] + 1;
  }
}

void allow_dangling_pointers(void) { trial.allows_dangling_pointers = 1; }

void record_event(long code) { trial.event_hash = trial.event_hash * 1000003 + (ulong)code + 1; }

void abort_kernel(void) { __builtin_longjmp(abort_target, 1); }

// Replaces Fortran's STOP and ERROR STOP statements, through the linker's `--wrap` option.
void __wrap__FortranAStopStatement(int code) {
  record_event(code);
  abort_kernel();
}

static void set_call_timeout(int seconds) {
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

// Prepares the call of `build`, or of the next build if `build` was not linked.
static void *begin_call(enum build build) {
  trial.build = builds[build] ? build : build + 1;
  trial.event_hash = 0;
  set_call_timeout(CALL_TIMEOUT_SECONDS);
  fesetround(trial.rounding_mode);
  feclearexcept(FE_ALL_EXCEPT);
  errno = 0;
  return builds[trial.build];
}

void *begin_calls(int compares_errno) {
  protect_buffers(trial.allows_dangling_pointers && builds[UNOPTIMIZED] && is_injected(ERROR_EXIT));
  trial.compares_errno = compares_errno;
  // Nearly each operation may raise the other flags, so they vanish where a value is overwritten before its use.
  trial.required_flags = FE_INVALID | FE_DIVBYZERO;
  // On a quiet NaN, LLVM's vector comparisons raise the invalid flag and its scalar ones do not.
  trial.allowed_flags |= is_injected(SPECIAL_VALUES) ? FE_INVALID : 0;
  return begin_call(UNOPTIMIZED);
}

// A difference does not end the program, so that it cannot hide a wrong result in a later trial.
static void compare_exception_flags(int flags) {
  static const struct {
    int flag;
    const char *name;
  } known_flags[] = {{FE_INVALID, "FE_INVALID"},
                     {FE_DIVBYZERO, "FE_DIVBYZERO"},
                     {FE_OVERFLOW, "FE_OVERFLOW"},
                     {FE_UNDERFLOW, "FE_UNDERFLOW"},
                     {FE_INEXACT, "FE_INEXACT"}};
  int wrong_flags = (flags & ~trial.allowed_flags) | (~flags & trial.required_flags);
  for (size_t i = 0; i < sizeof known_flags / sizeof *known_flags; i++)
    if (wrong_flags & known_flags[i].flag) {
      char message[80];
      snprintf(message, sizeof message, "exception flag %s is %s", known_flags[i].name,
               flags & known_flags[i].flag ? "spurious" : "missing");
      print_failure(message);
      return;
    }
}

void *finish_call(void) {
  int flags = fetestexcept(FE_ALL_EXCEPT), error_number = trial.compares_errno ? errno : 0;
  fesetround(FE_TONEAREST);
  set_call_timeout(0);
  if (trial.build != TRANSFORMED) {
    save_expected_buffers();
    trial.expected_event_hash = trial.event_hash;
    trial.expected_errno = error_number;
    trial.required_flags &= flags;
    trial.allowed_flags |= flags;
    return begin_call(trial.build + 1);
  }
  compare_buffers();
  if (trial.event_hash != trial.expected_event_hash)
    fail_trial("the return value or the event sequence differs");
  if (error_number != trial.expected_errno)
    fail_trial("errno differs");
  compare_exception_flags(flags);
  return NULL;
}

static void handle_signal(int number, siginfo_t *info, void *context) {
  static const char *const build_names[] = {"unoptimized reference", "plain reference", "transformed kernel", "driver"};
  (void)context;
  if (number == SIGSEGV && trial.build == UNOPTIMIZED && unprotect_buffer(info->si_addr))
    return;
  char message[80];
  if (number == SIGPROF || number == SIGALRM)
    snprintf(message, sizeof message, "the %s hangs", build_names[trial.build]);
  else
    snprintf(message, sizeof message, "the %s receives SIG%s", build_names[trial.build], sigabbrev_np(number));
  fail_trial(message);
}

// Returns 0 if no attempt found valid sizes.
static int run_trial(const struct program *program, int index) {
  for (volatile int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    trial = (__typeof__(trial)){.index = index, .attempt = attempt, .build = NO_BUILD};
    release_buffers();
    if (!setjmp(restart_target)) {
      program->run_driver();
      return 1;
    }
  }
  return 0;
}

static _Noreturn void run_program(const struct program *program, int trial_count) {
  const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF, SIGALRM};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
    sigaction(signals[i], &(struct sigaction){.sa_sigaction = handle_signal, .sa_flags = SA_SIGINFO}, NULL);
  alarm(PROGRAM_TIMEOUT_SECONDS);
  builds[UNOPTIMIZED] = program->unoptimized;
  builds[PLAIN] = program->plain;
  builds[TRANSFORMED] = program->transformed;
  int completed_count = 0;
  for (int index = 0; index < trial_count; index++)
    completed_count += run_trial(program, index);
  printf("completed %d trials\n", completed_count);
  exit(0); // Prints the counters of the option `profile`.
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  reserve_address_space();
  for (int i = 1; i < argc; i++) {
    int has_large_trials = !strcmp(argv[i], "--large");
    i += has_large_trials;
    printf("== program %s\n", argv[i]);
    if (fork() == 0)
      run_program(&programs[atoi(argv[i])], has_large_trials ? TRIAL_COUNT : FIRST_LARGE_TRIAL);
    int status;
    wait(&status);
    if (WIFSIGNALED(status))
      printf("failure: killed by SIG%s\n", sigabbrev_np(WTERMSIG(status)));
  }
  _exit(0);
}
