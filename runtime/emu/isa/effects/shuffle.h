// Shuffles in which all 32 lanes take part, and agree on b and c. Nearly all are such.
#pragma once

#include "runtime/emu/lanes.h"

typedef enum emu_shuffle_mode { EMU_UP = 1, EMU_DOWN, EMU_BUTTERFLY, EMU_INDEX } emu_shuffle_mode;

// `d` may be `a`.
typedef void emu_shuffler(uint32_t *d, uint32_t *in_range, const uint32_t *a, uint32_t b, uint32_t c);

// NULL if this processor has none.
emu_shuffler *emu_shuffler_for(emu_shuffle_mode mode, gh_vector_level level);
