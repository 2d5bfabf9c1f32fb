// What the backend needs of the tools. They put themselves in front of its other calls when they are first used.
#pragma once

#include "runtime/debugger.h"

// The backend's `set_debugger`.
void emu_set_debugger(gh_backend *backend, gh_debugger *debugger);
