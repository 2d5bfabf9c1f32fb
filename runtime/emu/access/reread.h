// The fast path for scattered reads of global memory.
#pragma once

#include "runtime/emu/access/access.h"

// Does the first lanes of a read of global memory, as long as no check needs them. Returns the lanes that are left.
emu_lanes emu_access_reread(emu_access *access);
