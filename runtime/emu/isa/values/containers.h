// Floats of 4 and 6 bits as matrices hold them. In memory, 16 of them are packed into the start of a chunk of 16 bytes.
// In registers and tensor memory each has a byte for a container, but in the products that take only 4-bit ones.
#pragma once

#include "runtime/emu/memory/origins.h"

// The bits that an element of the type takes in such a chunk; 0 for a type that is not packed so.
static inline unsigned emu_packed_bits(ptx_type type) {
    return type == PTX_E2M1 ? 4 : type == PTX_E2M3 || type == PTX_E3M2 ? 6 : 0;
}

// How many bits lie below an element of a product, in a container of `bits` bits.
static inline unsigned emu_inset_of(ptx_type type, unsigned bits) { return type == PTX_E2M1 && bits > 4 ? 2 : 0; }

// Gives each element of the chunks a byte, in place, with `inset` zeros below it. `marks` may be NULL.
void emu_unpack_chunks(uint8_t *bytes, emu_mark *marks, size_t chunks, unsigned bits, unsigned inset);
