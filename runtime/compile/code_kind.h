// Which kind of code some bytes are.
#pragma once

#include "runtime/base/report.h"

typedef enum gh_code_kind {
    GH_CODE_CUDA,
    GH_CODE_PTX,
    GH_CODE_BINARY, // a cubin, or a fatbin for a driver to load
    GH_CODE_BUILD,  // a file to take PTX from: an object, archive, library or program, or a fatbin without a driver
} gh_code_kind;

// Goes by the content, then by the extension of `name`. Fails with GH_BAD_FORMAT for a cubin or fatbin that is cut
// short, which a driver would read past the end of, and for bytes that are neither one of those nor text.
// Text is left as gh_text_decode makes it.
GH_MUST_USE gh_status gh_code_kind_of(const char *name, gh_text *content, bool takes_binaries, gh_code_kind *out);
// Fails with GH_BAD_FORMAT unless `content` is a whole cubin.
GH_MUST_USE gh_status gh_check_cubin(const char *name, const gh_text *content);
// Whether a regular file starts as an ELF file, an archive or a fatbin does.
bool gh_is_binary_file(const char *path);
