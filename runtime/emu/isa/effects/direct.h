// The fast path for plain loads and stores: one action for each shape, straight between registers and memory.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// The best action for a load or a store. It passes whatever is unusual on to emu_load or emu_store.
emu_action *emu_action_for(const emu_memory_modifiers *memory, gh_vector_level level);

// Between direct.c and direct_avx512.c.

// The lean action for a plain load, or NULL if AVX-512 has none of its own.
emu_action *emu_avx512_load_for(const emu_memory_modifiers *memory);
// Those for what is not lean, of one, two and four words.
extern emu_action *const emu_other_word_loads[3];
