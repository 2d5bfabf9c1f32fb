// Whether a kernel may talk to the host while it runs.
#pragma once

#include "runtime/ptx/ptx.h"

// True if it, or a function that it calls, has a volatile access outside shared memory or anything of system scope.
// The host may then follow it by polling mapped memory, with no call that the race check could see.
bool gh_may_signal_host(const ptx_function *kernel);
