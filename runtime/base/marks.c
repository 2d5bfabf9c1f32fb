#include "runtime/base/marks.h"

#include "runtime/base/assert.h"

void gh_marks_set(gh_marks *marks, uint64_t offset, uint64_t size, bool undefined) {
    GH_ASSERT(!size || offset + size <= marks->size);
    if (!size || (!marks->undefined && !undefined)) return;
    if (!marks->undefined) marks->undefined = gh_alloc(marks->size / 64 + 1, sizeof(uint64_t));
    for (uint64_t end = offset + size; offset < end;) {
        uint64_t count = GH_MIN(64 - offset % 64, end - offset);
        uint64_t bits = (count == 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1) << offset % 64;
        uint64_t *word = &marks->undefined[offset / 64];
        *word = undefined ? *word | bits : *word & ~bits;
        offset += count;
    }
}

uint64_t gh_marks_find(const gh_marks *marks, uint64_t offset, uint64_t end, bool undefined) {
    if (!marks->undefined) return undefined ? end : offset;
    for (; offset < end; offset += 64 - offset % 64) {
        uint64_t word = marks->undefined[offset / 64];
        uint64_t matches = (undefined ? word : ~word) >> offset % 64;
        if (matches) return GH_MIN(offset + (uint64_t)__builtin_ctzll(matches), end);
    }
    return end;
}

void gh_marks_set_source(gh_marks *marks, gh_identity *source, int64_t shift, const char *origin) {
    char *copy = gh_copy_string(origin);
    gh_identity_retain(source);
    gh_identity_release(marks->source);
    free(marks->origin);
    marks->source = source;
    marks->shift = shift;
    marks->origin = copy;
}

void gh_marks_note_fetch(gh_marks *marks, gh_fetch fetch) {
    enum { FETCHES_KEPT = 64 };
    gh_fetch *kept = marks->fetches.items;
    if (fetch.bytes == marks->size) marks->fetches.count = 0;
    if (marks->fetches.count == FETCHES_KEPT) memmove(kept, kept + 1, --marks->fetches.count * sizeof *kept);
    GH_PUSH(&marks->fetches, fetch);
}

const gh_fetch *gh_marks_find_fetch(const gh_marks *marks, uint64_t offset, uint64_t size) {
    for (size_t i = marks->fetches.count; i--;) {
        const gh_fetch *fetch = &marks->fetches.items[i];
        if (offset + size <= fetch->offset || offset >= fetch->offset + fetch->bytes) continue;
        return fetch->era && offset >= fetch->offset && offset + size <= fetch->offset + fetch->bytes ? fetch : NULL;
    }
    return NULL;
}

void gh_marks_free(gh_marks *marks) {
    GH_VEC_FREE(&marks->fetches);
    gh_marks_set_source(marks, NULL, 0, NULL);
    free(marks->undefined);
    marks->undefined = NULL;
}
