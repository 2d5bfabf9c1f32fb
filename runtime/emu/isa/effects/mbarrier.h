// What the completion of an asynchronous operation does to an mbarrier. Both return false if they ended the launch.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

bool emu_mbarrier_deliver(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint32_t address,
                          uint32_t bytes);
bool emu_mbarrier_arrive(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint32_t address);
