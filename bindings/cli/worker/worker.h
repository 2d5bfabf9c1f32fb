// The worker process: one runtime, and a new Lua state for each job that its supervisor sends.
#pragma once

#include "bindings/cli/worker/backend_choice.h"
#include "runtime/core/runtime.h"

typedef struct gh_worker_options {
    gh_backend_choice backend;
    gh_emu_options emu;
    unsigned rewrites; // GH_REWRITE_ bits
    int ordinal;
    bool is_strict;
    const char *capture_folder, *capture_kernels; // a path and a Lua pattern; each may be NULL
    const char *coverage_folder;                  // may be NULL
} gh_worker_options;

// `--worker CHANNEL CAPTURE`: serves a supervisor on those two descriptors, and returns the exit status.
int gh_worker_main(int argc, char **argv);

// Opens the process's runtime, with hooks that report to the supervisor.
GH_MUST_USE gh_status gh_worker_open_runtime(gh_worker_options options, bool traced);
// NULL until it is open.
gh_runtime *gh_worker_runtime(void);

// From now on standard output and error, warnings and progress go to the supervisor.
void gh_worker_capture_output(void);
void gh_worker_warn(const char *message);

// Gives the current step its whole timeout again.
void gh_worker_restart_timeout(void);

// Sets the bytes that mark, in the captured output, the place of each reply. Call it once.
void gh_worker_set_boundary(const char *bytes, size_t size);
// Sends a reply, after all output so far.
void gh_worker_send(const char *message, size_t size);
// Adds the next message to `out`; false if the supervisor has gone.
bool gh_worker_receive(gh_text *out);
