// Running a user's CUDA program on behalf of a runtime: under its rules, and with its findings as the runtime's own.
#pragma once

#include "runtime/base/words.h"
#include "runtime/compile/program.h"
#include "runtime/core/checks.h"
#include "runtime/core/inject.h"
#include "runtime/core/transfer_guard.h"

enum { GH_MAX_PROGRAM_OUTPUT = 64 << 20 }; // kept of each stream

// What every program's runtime is opened with, beyond what the harness's own runtime shows. All of it is borrowed.
typedef struct gh_program_defaults {
    gh_emu_options emu;
    const char *capture_folder; // absolute, or NULL
    gh_name_filter capture_kernels;
    const char *coverage_folder; // see runtime/coverage.h; may be NULL
} gh_program_defaults;

void gh_set_program_defaults(const gh_program_defaults *defaults);

typedef struct gh_run_request {
    const char *program;  // a path, a name on PATH, or a .cu file to build
    gh_strings arguments; // those after the program's name
    gh_strings variables; // "NAME=value" sets one, and "NAME" removes it
    const char *folder;   // to run in; may be NULL
    gh_bytes input;
    bool shares_streams; // its standard streams are this process's, and `input` is not used
    bool lists_leaks;
    // Each swept run reads a shared standard input from the same place, and counts as hung if it keeps repeating a
    // call that a rule fails.
    bool is_swept;
    gh_compile_options compile;
} gh_run_request;

typedef struct gh_run_result {
    int status, signal; // of the first process; `signal` is 0 if it exited
    gh_text output, errors;
    bool made_calls;      // some process reached the Runtime API
    bool was_injected;    // a rule fired
    gh_report_list leaks; // one for each line
} gh_run_result;

// Returns once the program and all that it started have ended. Its findings are kept in the runtime. Fails with its
// first fault, with GH_UNSUPPORTED for what it needed and the harness lacks, with GH_NOT_FOUND if there is no such
// program, with GH_INTERRUPTED, or as a compiler does. `out` needs freeing after a failure too.
GH_MUST_USE gh_status gh_run_program(gh_runtime *runtime, const gh_run_request *request, gh_run_result *out);
void gh_run_result_free(gh_run_result *result);

// The folder of the libraries that stand in for NVIDIA's runtime, as a new string. Fails with GH_UNSUPPORTED.
GH_MUST_USE gh_status gh_find_libraries(char **out_folder);
