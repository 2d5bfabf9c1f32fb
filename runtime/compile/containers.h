// The sections that hold fatbins, in an ELF file or in the members of an archive.
#pragma once

#include "runtime/base/files.h"

// Points into the file.
typedef struct gh_fatbin_section {
    gh_bytes content; // fatbins in a row
    gh_bytes member;  // the name of its archive member, or empty
    bool is_relocatable;
} gh_fatbin_section;

typedef GH_VEC(gh_fatbin_section) gh_fatbin_sections;

bool gh_starts_as_archive(gh_bytes file);
// Fails with GH_BAD_FORMAT, or with GH_UNSUPPORTED for a thin archive. `out` needs freeing after a failure too.
GH_MUST_USE gh_status gh_find_fatbin_sections(const char *name, gh_bytes file, gh_fatbin_sections *out);

// False if the range does not lie within `bytes`.
static inline bool gh_bytes_slice(gh_bytes bytes, uint64_t offset, uint64_t size, gh_bytes *out) {
    if (offset > bytes.size || size > bytes.size - offset) return false;
    *out = (gh_bytes){(const char *)bytes.data + offset, size};
    return true;
}

static inline bool gh_bytes_read(gh_bytes bytes, uint64_t offset, void *out, size_t size) {
    gh_bytes part;
    if (!gh_bytes_slice(bytes, offset, size, &part)) return false;
    memcpy(out, part.data, size);
    return true;
}

static inline bool gh_bytes_start_with(gh_bytes bytes, const char *prefix) {
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}
