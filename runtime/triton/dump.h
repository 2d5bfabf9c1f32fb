// The Triton calls in a file: a raw opaque, or HLO or StableHLO text in the legacy or the FFI form.
#pragma once

#include "runtime/triton/call.h"

typedef struct gh_triton_dump {
    GH_VEC(gh_triton_call) calls; // at least one
    char *passed_over;            // a remark on the Pallas calls among them, or NULL
} gh_triton_dump;

// `content` ends in a NUL, and `name` is for messages. Fails as gh_triton_decode does, naming the line; also with
// GH_BAD_FORMAT if there is no call, and GH_UNSUPPORTED if there are only Pallas calls. `out` is then empty.
GH_MUST_USE gh_status gh_triton_parse_dump(const char *name, const gh_text *content, gh_triton_dump *out);
GH_MUST_USE gh_status gh_triton_read_dump(const char *path, gh_triton_dump *out);
void gh_triton_dump_free(gh_triton_dump *dump);
