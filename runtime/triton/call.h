// A Triton kernel call, as JAX stores it in a compiled program. This is the main header of runtime/triton.
//
// A call has one config for each autotuning candidate, and a config is a kernel, a grid and parameters. decode.c and
// encode.c convert between a call and its bytes (a zlib stream of a protobuf message), dump.c finds those bytes in HLO
// text, and cache.c reads a kernel from Triton's own cache. Only load.c, descriptor.c and replay.c use the core.
//
// Invariants:
// - Each struct owns what it holds, and all zeros is empty.
// - A call has at least one config, and exactly one unless it is autotuned.
// - Text may hold any bytes; read it through gh_triton_string.
#pragma once

#include "runtime/data/number.h"

enum {
    GH_TRITON_MAX_INFLATED_BYTES = 256 << 20, // of one call
    GH_TRITON_MAX_FILE_BYTES = 1 << 30,       // of a dump, and of all its calls once inflated
    GH_TRITON_MAX_RANK = 5,                   // of a tensor descriptor, as on a GPU
    GH_TRITON_MAX_DESCRIPTORS = 64,           // that a cached kernel takes
};

// These are the schema's field numbers.
typedef enum gh_triton_kind {
    GH_TRITON_UNKNOWN,
    GH_TRITON_ARRAY,
    GH_TRITON_BOOL,
    GH_TRITON_I32,
    GH_TRITON_U32,
    GH_TRITON_I64,
    GH_TRITON_U64,
    GH_TRITON_F32,
    GH_TRITON_F64,
    GH_TRITON_DESCRIPTOR,
} gh_triton_kind;

// Indexed by kind, and ended by NULL.
extern const char *const gh_triton_kind_names[];
// The type in which a scalar is passed.
gh_type gh_triton_scalar_type(gh_triton_kind kind);

// Whether a parameter of this kind stands for one of the call's buffers.
static inline bool gh_triton_takes_buffer(gh_triton_kind kind) {
    return kind == GH_TRITON_ARRAY || kind == GH_TRITON_DESCRIPTOR;
}

// How the tensor memory accelerator sees a buffer. The three codes are those of cuTensorMapEncodeTiled.
typedef struct gh_triton_descriptor {
    uint32_t elem_type, swizzle, oob_fill;
    uint32_t rank;
    uint64_t shape[GH_TRITON_MAX_RANK], strides[GH_TRITON_MAX_RANK], block_shape[GH_TRITON_MAX_RANK]; // in elements
} gh_triton_descriptor;

// What the compiler chose for a descriptor that a cached kernel takes.
typedef struct gh_triton_layout {
    uint32_t element, swizzle; // as tensormap.replace numbers them
    uint32_t rank, block[GH_TRITON_MAX_RANK];
    bool is_im2col;
} gh_triton_layout;

// In the order of the parameters. None for an architecture without tensor copies.
typedef struct gh_triton_layouts {
    size_t count;
    gh_triton_layout items[GH_TRITON_MAX_DESCRIPTORS];
} gh_triton_layouts;

typedef struct gh_triton_parameter {
    gh_triton_kind kind;
    uint8_t value[8];                         // a scalar, as an element of its type
    uint64_t bytes_to_zero, ptr_divisibility; // an array
    gh_triton_descriptor descriptor;
} gh_triton_parameter;

typedef struct gh_triton_kernel {
    gh_text name, ptx, ttir;
    gh_text cubin; // used only if there is no PTX
    uint32_t num_warps, shared_bytes;
    uint32_t compute_capability; // 80 for sm_80
    uint32_t cluster[3];         // each at least 1
    uint32_t scratch_bytes;      // of global memory, for each block
    uint32_t scratch_align;
} gh_triton_kernel;

typedef struct gh_triton_config {
    gh_text description;
    gh_triton_kernel kernel;
    uint32_t grid[3];
    GH_VEC(gh_triton_parameter) parameters;
} gh_triton_config;

// What a dump says of an operand or result.
typedef struct gh_triton_buffer {
    char type_name[24]; // gpuharness's name for it if `has_type`, else the dump's; "bool" is stored as u8
    bool has_type;
    gh_type type;
    bool has_shape; // false if any size is dynamic
    GH_VEC(uint64_t) shape;
    uint64_t count;
    bool is_result;
    size_t alias; // for a result that is an operand's memory, that operand's number from 1; otherwise 0
} gh_triton_buffer;

typedef struct gh_triton_call {
    gh_text name, metadata;
    bool is_autotuned;
    GH_VEC(gh_triton_config) configs; // at least one
    GH_VEC(gh_triton_buffer) buffers; // one for each parameter that takes one if a dump gave them, else none
    size_t line;                      // in the dump, or 0
    size_t inflated_bytes;
} gh_triton_call;

static inline const char *gh_triton_string(const gh_text *text) { return text->data ? text->data : ""; }

size_t gh_triton_count_buffers(const gh_triton_config *config);
void gh_triton_kernel_free(gh_triton_kernel *kernel);
void gh_triton_call_free(gh_triton_call *call);

// Fails with GH_BAD_FORMAT, or with GH_UNSUPPORTED for a Pallas or ROCm call; `out` is then empty.
GH_MUST_USE gh_status gh_triton_decode(const void *bytes, size_t size, gh_triton_call *out);
// Adds the opaque. A call that is not autotuned has one config. An unknown parameter is written as an empty one.
void gh_triton_encode(const gh_triton_call *call, gh_text *out);
