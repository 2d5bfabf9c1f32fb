// Launching kernels under guards.
#pragma once

#include "runtime/core/module.h"
#include "runtime/core/stream.h"
#include "runtime/data/number.h"

typedef struct gh_struct_member {
    uint64_t offset;
    gh_view buffer;
} gh_struct_member;

// A C struct under construction; all zeros is empty. It holds references to the buffers in it.
typedef struct gh_struct {
    gh_text bytes; // without the padding at the end
    size_t align;
    GH_VEC(gh_struct_member) buffers;
} gh_struct;

typedef struct gh_fields gh_fields; // see fields.h

typedef enum gh_argument_kind {
    GH_ARGUMENT_NUMBER,
    GH_ARGUMENT_BOOLEAN,
    GH_ARGUMENT_SCALAR,
    GH_ARGUMENT_VIEW,
    GH_ARGUMENT_STRUCT,
    GH_ARGUMENT_BYTES,
    GH_ARGUMENT_FIELDS, // a struct that the parameter's type lays out
    GH_ARGUMENT_RAW,    // as a program passes it: `bytes.data` has the parameter's size, and any word may be an address
} gh_argument_kind;

typedef struct gh_scalar {
    gh_type type;
    uint8_t bytes[8];
} gh_scalar;

// Borrows what it points to.
typedef struct gh_argument {
    gh_argument_kind kind;
    union {
        gh_number number;
        bool boolean;
        gh_scalar scalar;
        gh_view view;
        const gh_struct *structure;
        gh_fields *fields;
        struct {
            const void *data;
            size_t size;
        } bytes;
    };
} gh_argument;

// Fails for what cannot be a member of a struct: a host array, or a freed buffer.
GH_MUST_USE gh_status gh_require_member_buffer(gh_view view);
// Adds a member at its natural alignment: a scalar, a boolean, a buffer or another struct.
GH_MUST_USE gh_status gh_struct_add(gh_struct *structure, const gh_argument *member);
size_t gh_struct_size(const gh_struct *structure);
void gh_struct_free(gh_struct *structure);

// As the caller wrote it: any value is checked.
typedef struct gh_launch_shape {
    int64_t grid[3];
    bool has_block, has_shared;
    int64_t block[3], shared_bytes;
    bool has_cluster;
    int64_t cluster[3]; // in blocks, as the grid is
    bool cooperative, programmatic;
    const char *config; // names an autotuning candidate in findings, or NULL
} gh_launch_shape;

// Checks the shape and the arguments, and has no effect.
GH_MUST_USE gh_status gh_launch_validate(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                                         const gh_argument *arguments, size_t count);
// Queues the kernel, and then a check of its arguments' zones.
GH_MUST_USE gh_status gh_stream_launch(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                                       const gh_argument *arguments, size_t count);
// Whether the kernel certainly uses those 8 bytes of a parameter as an address.
bool gh_kernel_follows_word(const gh_kernel *kernel, size_t index, uint32_t offset);
// Queues a kernel that writes `bytes` at any offset from the start of the view.
GH_MUST_USE gh_status gh_stream_poke(gh_stream *stream, gh_view buffer, int64_t byte_offset, const void *bytes,
                                     size_t size);
