// Reading and writing whole files.
#pragma once

#include "runtime/base/report.h"

enum { GH_MAX_STREAM_BYTES = 1 << 30 }; // of a pipe or a device, which may have no end

// Replaces `out` with the file's bytes. Fails with GH_INVALID_ARGUMENT if it cannot be read, with GH_UNSUPPORTED if it
// is longer than `limit`, a whole number of MiB, and with GH_OUT_OF_MEMORY.
GH_MUST_USE gh_status gh_file_read(const char *path, size_t limit, gh_text *out);

typedef struct gh_bytes {
    const void *data;
    size_t size;
} gh_bytes;

// Writes the parts one after another, so that a reader sees the old file or all of the new one. Links are
// followed, and permissions are kept. A pipe, a device, or a descriptor such as /dev/stdout is written in place.
GH_MUST_USE gh_status gh_file_write(const char *path, const gh_bytes *parts, size_t count);
// Fails as gh_file_write would for what shows without writing.
GH_MUST_USE gh_status gh_file_check_writable(const char *path);
// Whether gh_file_write would put a new file there, rather than fail or write in place.
bool gh_file_is_replaceable(const char *path);
