// The state shared by `harness.c`, which runs trials, and `buffers.c`, which owns the memory of their arrays.
#pragma once
#include "harness.h"

ulong draw_bits(void);
double draw_real(void);

// Returns the index of the table row whose end marker is set, which is beyond any table unless ERROR_EXIT is injected.
long get_last_record(void);

// Prints the failure with the trial's sizes and exits.
_Noreturn void fail_trial(const char *message);

void reserve_address_space(void);
void release_buffers(void);

// Saves the writable buffers and write-protects the others. With `tracks_accesses`, all become inaccessible.
void protect_buffers(int tracks_accesses);

// Makes the tracked buffer that contains `address` accessible. Returns 0 if there is none.
int unprotect_buffer(const char *address);

// Stores the contents of the writable buffers as the expected result, and restores their initial contents.
void save_expected_buffers(void);

// Fails the trial if a buffer differs from the expected result in more than the sign or payload of a NaN.
void compare_buffers(void);
