// cuBLASLt's descriptors, with a field for each attribute.
//
// One that is created is a handle, so its use after it is destroyed is a finding. One that is initialised in the
// program's own memory lies there, and starts with a tag that tells it from garbage.
#pragma once

#include "bindings/cuda/blas/blas.h"

typedef struct gh_lt_layout {
    uint32_t tag;
    int32_t type, order, batch_count, batch_mode;
    uint64_t rows, columns;
    int64_t leading, batch_stride, plane_offset;
} gh_lt_layout;

typedef struct gh_lt_operation {
    uint32_t tag;
    int32_t compute_type, scale_type, pointer_mode, transa, transb, transc, fill_mode, epilogue;
    int32_t bias_type, aux_type; // -1 for that of the result
    void *bias, *aux;
    int64_t bias_stride, aux_leading, aux_stride, alpha_stride;
    // These two bear only on speed.
    int32_t sm_count_target;
    int8_t fast_accumulation;
    // These serve 8-bit and narrower floats, and must be 0.
    struct {
        void *pointers[8];
        int32_t modes[6];
    } scaling;
} gh_lt_operation;

// These copy a descriptor. `name` is the parameter's.
GH_MUST_USE gh_status gh_lt_read_layout(gh_call *call, const char *name, const void *descriptor, gh_lt_layout *out);
GH_MUST_USE gh_status gh_lt_read_operation(gh_call *call, const void *descriptor, gh_lt_operation *out);
// The kernel suits any preference, so only this much of one matters.
GH_MUST_USE gh_status gh_lt_read_preference(gh_call *call, const void *descriptor, bool *allows_workspace);
