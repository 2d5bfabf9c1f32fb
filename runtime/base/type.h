// The element types of arrays and buffers.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum gh_type {
    GH_I8,
    GH_U8,
    GH_I16,
    GH_U16,
    GH_I32,
    GH_U32,
    GH_I64,
    GH_U64,
    GH_F16,
    GH_BF16,
    GH_F8E4M3,
    GH_F8E5M2,
    GH_F8E8M0,
    // These three take a byte each, and lie in its low bits.
    GH_F6E2M3,
    GH_F6E3M2,
    GH_F4E2M1,
    GH_F32,
    GH_F64,
    GH_PTR,
    GH_TYPE_COUNT
} gh_type;

// Indexed by type, and ended by NULL.
extern const char *const gh_type_names[GH_TYPE_COUNT + 1];

static inline size_t gh_type_size(gh_type type) {
    static const unsigned char sizes[GH_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 1, 1, 1, 1, 1, 1, 4, 8, 8};
    return sizes[type];
}

static inline bool gh_type_is_float(gh_type type) { return type >= GH_F16 && type <= GH_F64; }

static inline bool gh_type_is_signed_integer(gh_type type) {
    return type == GH_I8 || type == GH_I16 || type == GH_I32 || type == GH_I64;
}
