// What a tcgen05.mma computes, as its modifiers and its instruction descriptor say.
#pragma once

#include "runtime/ptx/ptx.h"

typedef enum emu_product_kind {
    EMU_KIND_F16,
    EMU_KIND_TF32,
    EMU_KIND_F8F6F4,
    EMU_KIND_I8,
    // These are scaled.
    EMU_KIND_MXF8F6F4,
    EMU_KIND_MXF4,
    EMU_KIND_MXF4NVF4
} emu_product_kind;

#define EMU_PRODUCT_KINDS "kind::f16 kind::tf32 kind::f8f6f4 kind::i8 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4"

typedef struct emu_product_modifiers {
    uint8_t kind;   // an emu_product_kind
    uint8_t scales; // for each line; 0 without block scaling
    uint8_t mask_words, weight_shift;
    bool is_pair, is_sparse, is_weight_stationary, has_tensor_a, has_column_mask;
} emu_product_modifiers;

typedef struct emu_product {
    ptx_type types[2], d_type, scale_type; // arrays have A's, then B's
    unsigned rows;                         // in each block
    unsigned columns, depth;               // `depth` is A's, which is half of B's if A is sparse
    unsigned bits;                         // of an element, with its padding
    unsigned selector, scale_bytes[2];
    bool transposes[2], is_negated, saturates;
} emu_product;

// GH_INVALID_OPERATION for a descriptor that the manual does not allow, and GH_UNSUPPORTED for one that it does.
GH_MUST_USE gh_status emu_describe_product(const emu_product_modifiers *given, uint32_t descriptor, emu_product *out);
