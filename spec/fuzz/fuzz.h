// What each fuzz target defines. It returns 0, or -1 for an input that was of no use, and aborts if the code under test
// misbehaves.
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
// A target may define this, to make edits that suit its input. Returns the new size. mutate.c then requires that most
// inputs are of use.
__attribute__((weak)) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
// A slow target may define this, to have mutate.c try fewer mutations of each seed.
size_t fuzz_most_rounds(void);
