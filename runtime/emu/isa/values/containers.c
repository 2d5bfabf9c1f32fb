#include "runtime/emu/isa/values/containers.h"

enum { ELEMENTS = 16 };

// From the last element to the first, so that none is overwritten before it has been read.
void emu_unpack_chunks(uint8_t *bytes, emu_mark *marks, size_t chunks, unsigned bits, unsigned inset) {
    for (size_t start = 0; start < chunks * ELEMENTS; start += ELEMENTS) {
        for (unsigned i = ELEMENTS; i--;) {
            size_t low = start + i * bits / 8, high = start + ((i + 1) * bits - 1) / 8;
            unsigned both = bytes[low] | (unsigned)bytes[high] << 8;
            bytes[start + i] = (uint8_t)((both >> i * bits % 8 & ((1U << bits) - 1)) << inset);
            if (marks) marks[start + i] = marks[low] ? marks[low] : marks[high];
        }
    }
}
