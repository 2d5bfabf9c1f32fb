// matrix.c's products in the intrinsics of AVX2, and the commonest in those of AVX-512.
#pragma once

#include "runtime/emu/isa/values/real.h"

// Kept in `modifiers->detail`. Their `type` is D's, and their `source_type` is C's.
typedef struct emu_product {
    uint8_t m, n, depth; // k is four times the depth
    uint8_t a_type, b_type;
    uint8_t first_a, first_b, first_c; // among the operands
} emu_product;

_Static_assert(sizeof(emu_product) <= sizeof(((emu_modifiers *)0)->detail), "the modifiers hold a product");

enum { EMU_COUNTS_DIFFERENCES = EMU_FIRST_OWN_FLAG };

static inline emu_product emu_product_of(const emu_modifiers *modifiers) {
    emu_product p;
    memcpy(&p, modifiers->detail, sizeof p);
    return p;
}

// For emu_prefers. NULL on other architectures, and the second for other products.
const emu_fast *emu_avx2_product(const emu_modifiers *modifiers);
const emu_fast *emu_avx512_product(const emu_modifiers *modifiers);
