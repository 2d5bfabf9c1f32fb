// The four warps of a warpgroup must execute the same products, with the same descriptors.
//
// They need not meet: each computes its own rows. The first to come to a product notes it, and the others compare.
#pragma once

#include "runtime/emu/checks/checks.h"

enum { EMU_WARPGROUP_WARPS = 4 };

// Returns false if it ended the launch. A's descriptor is 0 if A is in registers.
bool emu_warpgroup_check(emu_warp *warp, const emu_instruction *instruction, uint64_t a, uint64_t b);
