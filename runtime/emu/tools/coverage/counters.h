// Which instructions have counters, and how often every instruction ran, given those. The main header of coverage.
//
// Counters count threads. A function has one for its entry, two for each choice (not taken, then taken), and one after
// each call. All else follows from the flow of control, so straight code costs nothing. counting.c adds the probes,
// store.c keeps the counts in a folder, and report.c and lcov.c turn them into LCOV.
//
// A compiler may compute the body of a short `if` in every thread, and then select its result. Such a selection is a
// choice too, and the body counts only for the threads that chose it.
//
// Invariant: the counters depend on nothing but the PTX, so processes that load the same code can share them.
#pragma once

#include "runtime/ptx/places.h"

typedef enum emu_counted {
    EMU_UNCOUNTED,
    EMU_COUNTS_CHOICE,    // a guarded branch or return, or any branch backwards
    EMU_COUNTS_TABLE,     // an indexed branch: a choice for each target in turn
    EMU_COUNTS_SELECTION, // taken is its first source
    EMU_COUNTS_RETURNS,   // a call
} emu_counted;

typedef struct emu_counter_place {
    emu_counted kind;
    uint32_t first;     // of its counters, among the function's
    uint32_t selection; // the position of the one that it serves, counted from 1; 0 if it runs for its own sake
    bool is_taken_arm;  // of that selection
} emu_counter_place;

enum { EMU_ENTRY_COUNTER };

typedef struct emu_counters {
    emu_counter_place *places; // by instruction; to be freed
    uint32_t count;
} emu_counters;

emu_counters emu_find_counters(const ptx_function_map *map);

// How many threads ran each instruction, as a new array. After a fault, a thread counts as having gone on as far as
// its next choice or call.
uint64_t *emu_derive_runs(const ptx_function *function, const emu_counters *counters, const uint64_t *counts);
