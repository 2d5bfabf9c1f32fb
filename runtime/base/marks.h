// Which bytes of a host array are undefined, because they were copied from device memory that nothing had written,
// and where its latest copies came from.
#pragma once

#include "runtime/base/identity.h"

// A copy from a device into the array.
typedef struct gh_fetch {
    uint64_t offset, bytes; // in the array
    uint64_t address;
    uint64_t era; // the backend's name for that moment of its history; 0 if it has none
} gh_fetch;

typedef struct gh_marks {
    uint64_t size;       // of the array, in bytes
    uint64_t *undefined; // one bit a byte, lowest first; NULL while every byte is defined
    // The latest copy that brought undefined bytes: byte i of the array came from byte i + shift of `source`.
    gh_identity *source;
    int64_t shift;
    char *origin;             // where those values arose, if that is known and is not `source` itself
    GH_VEC(gh_fetch) fetches; // the latest few, oldest first
} gh_marks;

void gh_marks_set(gh_marks *marks, uint64_t offset, uint64_t size, bool undefined);
// The offset of the first byte in [offset, end) that is in the given state, or `end`.
uint64_t gh_marks_find(const gh_marks *marks, uint64_t offset, uint64_t end, bool undefined);
// Retains `source` and copies `origin`; either may be NULL.
void gh_marks_set_source(gh_marks *marks, gh_identity *source, int64_t shift, const char *origin);
void gh_marks_note_fetch(gh_marks *marks, gh_fetch fetch);
// The last fetch that touched these bytes, if it brought them all and has an era; else NULL.
const gh_fetch *gh_marks_find_fetch(const gh_marks *marks, uint64_t offset, uint64_t size);
void gh_marks_free(gh_marks *marks);
