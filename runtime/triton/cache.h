// Triton's own cache, in which each compiled kernel is a folder with NAME.json, NAME.ptx and more.
#pragma once

#include "runtime/base/words.h"
#include "runtime/triton/call.h"

typedef struct gh_triton_cached {
    gh_triton_kernel kernel; // without its code, which is at `code_path`
    char *code_path;
    size_t hidden_pointers;
    bool is_cooperative, is_programmatic;
    gh_triton_layouts layouts;
} gh_triton_cached;

// Adds the .json of each kernel at or below `path`, in order of path. Fails with GH_INVALID_ARGUMENT if there is none.
GH_MUST_USE gh_status gh_triton_list_cache(const char *path, gh_words *out);
// Fails with GH_BAD_FORMAT, or GH_UNSUPPORTED for a kernel that is not for CUDA. `out` needs freeing in any case.
GH_MUST_USE gh_status gh_triton_read_cached(const char *json_path, gh_triton_cached *out);
void gh_triton_cached_free(gh_triton_cached *cached);
// The cubin that Triton made of the kernel's PTX; empty unless both are there and the cubin is whole.
gh_text gh_triton_read_cubin(const char *json_path);
