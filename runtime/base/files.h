// Reading and writing whole files.
#pragma once

#include "runtime/base/report.h"

// Replaces `out` with the file's bytes. Fails with GH_INVALID_ARGUMENT if it cannot be read, and with GH_UNSUPPORTED if
// it is longer than `limit`.
GH_MUST_USE gh_status gh_file_read(const char *path, size_t limit, gh_text *out);

typedef struct gh_bytes {
    const void *data;
    size_t size;
} gh_bytes;

// Writes the parts one after another, so that a reader sees the old file or all of the new one.
GH_MUST_USE gh_status gh_file_write(const char *path, const gh_bytes *parts, size_t count);

// The part of `path` after the working directory, if it lies below that; otherwise all of it.
const char *gh_path_for_display(const char *path);
