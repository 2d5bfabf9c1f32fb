// NumPy's .npy files, format versions 1 to 3.
#pragma once

#include "runtime/base/report.h"
#include "runtime/base/type.h"

enum { GH_NPY_MAX_RANK = 64 }; // as in NumPy
#define GH_NPY_MAX_FILE_BYTES ((size_t)16 << 30)

// A file's header, and where its elements lie. It points into the file's bytes and owns nothing.
typedef struct gh_npy {
    gh_type type; // bool is GH_U8
    size_t count;
    size_t rank; // 0 for a scalar, which has one element
    uint64_t shape[GH_NPY_MAX_RANK];
    const uint8_t *stored;
    bool big_endian, fortran_order;
} gh_npy;

// Fails with GH_BAD_FORMAT, or GH_UNSUPPORTED for a valid file of another dtype. The caller adds the file's name.
GH_MUST_USE gh_status gh_npy_parse(const void *bytes, size_t size, gh_npy *out);
// Writes the `count` elements in C order and the host's byte order.
void gh_npy_extract(const gh_npy *npy, void *elements);

// Saves `count` elements in C order, whole or not at all. With a NULL `shape` the array is flat; else its `rank` sizes
// must multiply to `count`. ptr is saved as uint64. NumPy has no bf16 or fp8, so those are widened, exactly, to
// float32.
GH_MUST_USE gh_status gh_npy_save(const char *path, gh_type type, const void *elements, size_t count,
                                  const uint64_t *shape, size_t rank);
