// The fast path for shared, local and parameter memory.
#pragma once

#include "runtime/emu/access/access.h"

// Runs a load or store of shared, local or parameter memory in one go, if nothing about it is unusual.
bool emu_access_quickly(emu_access *access, ptx_space space);
