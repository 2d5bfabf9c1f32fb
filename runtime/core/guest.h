// The core inside a user's program: a runtime whose settings and rules are those of the harness that started it, and
// whose findings go there at once. A process has at most one.
#pragma once

#include "runtime/core/runtime.h"

// `emu` is NULL for a GPU.
typedef gh_status gh_backend_opener(const gh_emu_options *emu, gh_backend **out);

// NULL if it cannot be opened, which has then been reported. It is never closed.
gh_runtime *gh_guest_open(gh_backend_opener *open_backend);
// Passes on a fault and the logged transfers, if there are any. `lacks_lines`: some caller has had no debug
// information.
void gh_guest_update(gh_runtime *runtime, bool lacks_lines);
// Waits for the work that the program has not waited for, and checks every zone.
void gh_guest_check(gh_runtime *runtime);
// The last checks, once no more calls can come.
void gh_guest_finish(gh_runtime *runtime);
// For the child of a fork, which must not touch the runtime that it has inherited.
void gh_guest_forked(void);
// Tells the harness that such a child has made a call.
void gh_guest_refuse_forked(void);
