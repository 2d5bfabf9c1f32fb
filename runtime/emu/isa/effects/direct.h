// The fast path for plain loads and stores: one action for each shape, straight between registers and memory.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// The best action for a load or a store. It passes whatever is unusual on to emu_load or emu_store.
emu_action *emu_action_for(const emu_memory_modifiers *memory, gh_vector_level level);
