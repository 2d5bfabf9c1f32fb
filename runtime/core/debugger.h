// Debugging a runtime's kernels, and those of the programs that it runs.
//
// During a stop the calling thread holds the runtime, in the middle of a launch. Buffers can be read and compared then.
// Whatever else needs the device fails with GH_DEADLOCK, and nothing that the launch uses may be released.
#pragma once

#include "runtime/core/runtime.h"
#include "runtime/debugger.h"

// Only the emulator can.
bool gh_can_debug(const gh_runtime *runtime);
// `debugger` and its plan are borrowed until this is called with NULL, which must come before the runtime is closed.
void gh_set_debugger(gh_runtime *runtime, gh_debugger *debugger);
// While this is on, the emulator's buffers can still be read after a fault.
void gh_set_post_mortem(gh_runtime *runtime, bool on);
