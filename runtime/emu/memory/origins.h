// Where undefined values came from. Memory has a mark for each byte, and registers an origin for each lane.
#pragma once

#include <pthread.h>

#include "runtime/base/identity.h"
#include "runtime/base/map.h"
#include "runtime/ptx/ptx.h"

// One of these, or the number of an emu_cause.
typedef uint16_t emu_mark;

enum { EMU_DEFINED, EMU_UNWRITTEN, EMU_UNTRACED, EMU_FIRST_TRACED };

typedef struct emu_cause {
    const char *text;      // "a register that nothing had set"; NULL for a read of unwritten memory
    gh_identity *identity; // that memory
    ptx_space space;
    const char *file; // interned; NULL if no kernel was involved
    int line;
} emu_cause;

// A mark, and perhaps the offset of the unwritten byte in its cause's memory.
typedef struct emu_origin {
    uint64_t mark : 16, has_offset : 1, offset : 47;
} emu_origin;

// Safe to use from several threads.
typedef struct emu_origins {
    pthread_mutex_t mutex;
    gh_map marks;
    GH_VEC(emu_cause) causes;
    // A byte that is only partly undefined, as beside a bit-field, has a mark of its own for the same cause.
    gh_map partial_marks;
    uint8_t defined_bits[UINT16_MAX + 1];
    emu_mark whole_marks[UINT16_MAX + 1]; // 0 for a mark that is not partial
    // NULL but in a replay, where a register must not claim one origin for bytes that have several. It gets whole marks
    // that differ.
    emu_mark (*merge)(const struct emu_origins *origins, emu_mark first, emu_mark next);
} emu_origins;

// `origins` must be all zeros.
void emu_origins_init(emu_origins *origins);
void emu_origins_free(emu_origins *origins);

// Copies what it needs. Causes that read alike share a mark; once marks run out, the answer is EMU_UNTRACED.
emu_mark emu_mark_for(emu_origins *origins, const emu_cause *cause);
emu_mark emu_partial_mark(emu_origins *origins, emu_mark whole, uint8_t undefined_bits);
// What it points to lasts as long as `origins`.
emu_cause emu_cause_of(emu_origins *origins, emu_mark mark);
// Adds a phrase such as `shared "tile" (64 x u8), which nothing had written`, without the file and line.
void emu_cause_describe(const emu_cause *cause, gh_text *out);

// The mark that one of a partly undefined byte stands for; any other as it is.
static inline emu_mark emu_whole_mark(const emu_origins *origins, emu_mark mark) {
    return origins->whole_marks[mark] ? origins->whole_marks[mark] : mark;
}

// The mark of a register that has `first`, and gets a further undefined byte with `next`.
static inline emu_mark emu_merge_marks(const emu_origins *origins, emu_mark first, emu_mark next) {
    if (!origins->merge || emu_whole_mark(origins, first) == emu_whole_mark(origins, next)) return first;
    return origins->merge(origins, emu_whole_mark(origins, first), emu_whole_mark(origins, next));
}

// The mark of a byte that has these undefined bits, for the same cause as `mark`.
static inline emu_mark emu_mark_for_bits(emu_origins *origins, emu_mark mark, uint8_t undefined_bits) {
    if (!undefined_bits) return EMU_DEFINED;
    mark = emu_whole_mark(origins, mark);
    return undefined_bits == UINT8_MAX ? mark : emu_partial_mark(origins, mark, undefined_bits);
}

static inline uint8_t emu_marked_bits(const emu_origins *origins, emu_mark mark) {
    return mark ? (uint8_t)~origins->defined_bits[mark] : 0;
}

static inline void emu_set_marks(emu_mark *marks, size_t count, emu_mark mark) {
    for (size_t i = 0; i < count; i++) marks[i] = mark;
}

static inline size_t emu_count_undefined(const emu_mark *marks, size_t count) {
    uint32_t undefined = 0;
    for (size_t i = 0; i < count; i++) undefined += marks[i] != EMU_DEFINED;
    return undefined;
}
