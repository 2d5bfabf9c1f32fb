// The session: the process's one runtime, and whoever hears of its findings.
#pragma once

#include "bindings/cuda/engine/call.h"
#include "runtime/compile/program.h"

// Opens the runtime at the first call. It is never closed. A failure has been reported, and leaves `out` alone.
GH_MUST_USE gh_status gh_session_runtime(gh_runtime **out);
// Has calls use a runtime that the process already has, whose owner takes the findings.
void gh_session_adopt(gh_runtime *owned);
// Takes a failure that the program is told of and that is no finding: no memory, an injected error, a fault's repeat.
void gh_session_excused(gh_report *failure);
// Passes on the findings so far. Every call that had a runtime ends with this.
void gh_session_call_ended(const gh_call *call);
// Whether coverage is being measured. If so it is to be told of registered code that goes without having been loaded.
bool gh_session_is_covered(void);
void gh_session_cover_unused(const gh_registered_code *code);
