// The operations of atomic instructions, which bulk reductions share.
#pragma once

#include "runtime/emu/operation.h"

#define EMU_REDUCTIONS "add min max inc dec and or xor"

// Numbered as emu_take_choice finds them there.
typedef enum emu_reduction {
    EMU_REDUCE_ADD = 1,
    EMU_REDUCE_MIN,
    EMU_REDUCE_MAX,
    EMU_REDUCE_INC,
    EMU_REDUCE_DEC
} emu_reduction;

// The new value of an element. A sum of .f32 flushes subnormal numbers unless `space` is shared memory.
uint64_t emu_combine(unsigned op, ptx_type type, uint64_t old, uint64_t value, ptx_space space);
void emu_decode_red(emu_decoder *decoder, emu_modifiers *modifiers);
