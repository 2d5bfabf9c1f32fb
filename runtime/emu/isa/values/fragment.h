// How wmma spreads a matrix over a warp's registers. Loads, stores and the arithmetic must agree on it.
#pragma once

#include "runtime/ptx/ptx.h"

typedef struct emu_fragment {
    char matrix; // 'a' (m x k), 'b' (k x n), or 'c' (m x n), which serves for d too
    uint16_t m, n, k;
    ptx_type type; // of one element
} emu_fragment;

// How many registers each lane holds: 64-bit ones for f64, else 32-bit ones. 0 if there is no such fragment.
unsigned emu_fragment_registers(const emu_fragment *fragment);
// Where in the matrix a lane's element number `element` lies. Elements fill the registers in order, lowest bits first.
// Several may lie at one place, except in a 'c' fragment.
void emu_fragment_place(const emu_fragment *fragment, unsigned lane, unsigned element, unsigned *row, unsigned *column);
// How many elements of that type one register holds.
unsigned emu_fragment_packing(ptx_type type);
// How many different elements each lane holds. This and emu_fragment_place also serve for the shapes of mma.
unsigned emu_fragment_elements(const emu_fragment *fragment);
