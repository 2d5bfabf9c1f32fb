// Where a kernel's global addresses come from. translate/pointers.c finds that, and access/one_way.h uses it.
#pragma once

#include "runtime/base/memory.h"

// What a kernel does through an address; sets of these have a bit for each.
enum {
    EMU_READS_THROUGH = 1,
    EMU_WRITES_THROUGH = 2,
    EMU_REDUCES_THROUGH = 4, // a relaxed atomic operation of the whole device, whose result is not used
    EMU_ANY_USE = 7,
};

// A 64-bit constant, such as an argument, that goes into some addresses.
typedef struct emu_pointer {
    uint32_t offset; // among the constants
    unsigned uses;
} emu_pointer;

typedef struct emu_pointers {
    GH_VEC(emu_pointer) roots;
    unsigned untraced;   // the uses with an address that may come from elsewhere too
    bool has_float_sums; // reductions in global memory whose order shows in their rounding
} emu_pointers;
