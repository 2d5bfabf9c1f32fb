// What reports say about a piece of memory. It is shared and counted, so that it can outlast the memory itself.
#pragma once

#include <stdatomic.h>

#include "runtime/base/report.h"
#include "runtime/base/type.h"

// In lent memory, an aligned word with these bits is undefined. It is a quiet NaN as f16, bf16, f32 and f64, and an
// unlikely integer.
enum { GH_UNWRITTEN_WORD = 0x7FFA7FD3 };

typedef struct gh_identity {
    atomic_int references;
    char *name;
    gh_type type;
    uint64_t bytes;
    uint32_t lead;                       // how many of those only align the rest; reports count from their end
    bool is_lent;                        // host memory that kernels reach at a device address; see core/loan.h
    const char *allocated_at, *freed_at; // interned script lines, or NULL
    void *owner;                         // the core's record of the memory, while there is one
} gh_identity;

gh_identity *gh_identity_create(const char *name, gh_type type, uint64_t bytes, const char *allocated_at);
gh_identity *gh_identity_retain(gh_identity *identity);
void gh_identity_release(gh_identity *identity);

// Adds `"y" (1000 x f32, allocated at saxpy.lua:5)`.
void gh_identity_describe(const gh_identity *identity, gh_text *out);
// Adds `y + 1000`, or `element 1000` for a program's buffer, which has only a place for a name.
void gh_identity_name_element(const gh_identity *identity, int64_t element, gh_text *out);

// A report on an access of `size` bytes, with `buffer`, `byte_offset` and `element` set. Its message says how the
// access lies to the memory: `4 bytes at y + 1000, just past the end of "y" (1000 x f32, allocated at saxpy.lua:5)`.
gh_report *gh_report_access(gh_kind kind, const gh_identity *identity, int64_t byte_offset, uint64_t size);
