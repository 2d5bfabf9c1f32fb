// Lanes that wait for others of their warp.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

bool emu_settle_aligned(emu_warp *warp);
bool emu_settle_collectives(emu_warp *warp);
