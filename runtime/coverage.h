// Coverage of kernels' source, on the emulator.
//
// Counts gather in a folder, which any number of processes may share. Each adds a launch's counts before that launch
// returns, so a crash or a timeout loses no earlier one. When all have ended, one of them turns the folder into LCOV.
#pragma once

#include "runtime/backend.h"

// Makes an empty folder among the temporary files, and gives its path as a new string.
GH_MUST_USE gh_status gh_coverage_create(char **out_folder);
// Removes the folder with its counts.
void gh_coverage_remove(const char *folder);

// From now on an emulator counts in `folder`, which is copied. Call it before the backend loads anything. A load then
// fails if the folder cannot be written.
void gh_coverage_start(gh_backend *emulator, const char *folder);

// A line of a function that was never compiled, as Triton's are not until a launch needs them.
typedef struct gh_idle_line {
    const char *file;     // absolute
    const char *function; // on its first line; otherwise NULL
    uint32_t line;
} gh_idle_line;

// Adds the LCOV to `out_lcov`, and to `out_summary` some lines for people, each with its newline. Fails with
// GH_BAD_FORMAT for damaged counts, or as reading a file does.
GH_MUST_USE gh_status gh_coverage_report(const char *folder, const gh_idle_line *idle, size_t idle_count,
                                         gh_text *out_lcov, gh_text *out_summary);
