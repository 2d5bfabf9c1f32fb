// The copies that cp.async has in flight.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// Ties the lanes' copies in flight to the current phase of an mbarrier.
void emu_tie_copies(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool phase);
// Lands the block's copies that were tied to the phase before this one.
void emu_land_tied_copies(emu_block *block, uint32_t mbarrier, bool phase);
void emu_abandon_copies(emu_warp *warp);
