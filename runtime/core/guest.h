// The core inside a user's program: a runtime whose settings and rules are those of the harness that started it, and
// whose findings go there at once. A process has at most one.
#pragma once

#include "runtime/compile/program.h"
#include "runtime/core/runtime.h"

// What the harness asks of a program's emulator.
typedef struct gh_guest_emulator {
    gh_emu_options options;
    const char *coverage_folder; // may be NULL
} gh_guest_emulator;

// `emulator` is NULL for a GPU.
typedef gh_status gh_backend_opener(const gh_guest_emulator *emulator, gh_backend **out);

// NULL if it cannot be opened, which has then been reported. It is never closed.
gh_runtime *gh_guest_open(gh_backend_opener *open_backend);
// Passes on a fault and the logged transfers, if there are any. `lacks_lines`: some caller has had no debug
// information.
void gh_guest_update(gh_runtime *runtime, bool lacks_lines);
// Whether coverage is being measured, and so wants to know of code that the program registered and never used.
bool gh_guest_is_covered(void);
// Has that code count as not run. What cannot be read is left out.
void gh_guest_cover_unused(gh_runtime *runtime, const gh_registered_code *code);
// Waits for the work that the program has not waited for, and checks every zone.
void gh_guest_check(gh_runtime *runtime);
// The last checks, once no more calls can come.
void gh_guest_finish(gh_runtime *runtime);
// For the child of a fork, which must not touch the runtime that it has inherited.
void gh_guest_forked(void);
// Tells the harness that such a child has made a call.
void gh_guest_refuse_forked(void);
