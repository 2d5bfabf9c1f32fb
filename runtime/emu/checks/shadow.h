// Who has accessed each byte of a page, in a form that is small and quick when a warp's accesses are contiguous.
//
// Each kind of access has two planes, made when first needed. Of the accesses of one kind that nothing orders, they
// keep the two from the most distant threads: whatever races with any of them then races with one of the two. A plane
// has a cell for each 32-byte sector. A cell is empty, holds a record, or is split: a sector into words, a word into
// bytes.
//
// Two are enough while barriers of whole blocks and warps are all that gives order. For narrower kinds, the other plain
// reads are kept in lists: always in shared memory, and up to a limit in global memory.
#pragma once

#include "runtime/emu/checks/checks.h"

enum { EMU_SECTOR_BYTES = 32, EMU_SECTORS = EMU_PAGE_BYTES / EMU_SECTOR_BYTES };

// A record, from its lowest bit: 0; the log of a lane's size; the thread that has the cell's first byte; the site; the
// time, counted from 1; the block. A split cell is the address of its parts, plus 1.
typedef uint64_t emu_cell;

enum { EMU_SIZE_SHIFT = 1, EMU_THREAD_SHIFT = 4, EMU_SITE_SHIFT = 14 };

#define EMU_NO_BLOCK UINT64_MAX

typedef struct emu_shadow {
    unsigned kinds;              // a bit for each kind that has a plane
    struct emu_extra **extras;   // a list for each sector
    struct emu_flights *flights; // in global memory, the latest asynchronous accesses; may be NULL
    emu_cell *planes[EMU_ACCESS_KINDS][2];
    const _Atomic uint64_t *bytes_read; // a bit for each that access/one_way.h has read; may be NULL
} emu_shadow;

// The access of consecutive lanes to the bytes [begin, end) of a page.
typedef struct emu_visit {
    const emu_warp *warp;
    gh_arena *arena;
    emu_extras *extras; // NULL where none are kept
    emu_shadow *shadow;
    emu_access_kind kind;
    uint32_t site;
    unsigned lane;
    uint32_t size; // of each lane's part
    uint32_t begin, end;
    bool precedes_sync; // it was deferred until after the latest barrier of its warp
} emu_visit;

// The bytes [at, at + length), which one lane of the visit and one earlier access have in common.
typedef struct emu_clash {
    emu_access_kind kind;
    emu_witness by;
    unsigned lane;
    uint32_t at, length;
    uint32_t size; // of the smaller access, of which those bytes may be only a part
    uint64_t time; // on the clock of the earlier access's block
} emu_clash;

typedef void emu_clash_handler(void *context, const emu_visit *visit, const emu_clash *clash);

// A bit for each kind of access that can race with this one, or make it doubtful.
static inline unsigned emu_rivals_of(emu_access_kind kind) {
    const unsigned unsafe = EMU_WEAK_KINDS | EMU_VOLATILE_KINDS | EMU_BLOCK_KINDS;
    unsigned conflicting = EMU_WRITE_KINDS | (emu_is_among(kind, EMU_LOAD_KINDS) ? 0 : EMU_LOAD_KINDS);
    return emu_is_among(kind, unsafe) ? conflicting : conflicting & unsafe;
}

static inline emu_shadow *emu_shadow_create(gh_arena *arena) { return gh_arena_alloc(arena, sizeof(emu_shadow)); }

GH_INLINE bool emu_is_split(emu_cell cell) { return cell & 1; }

GH_INLINE emu_cell *emu_parts_of(emu_cell cell) { return (emu_cell *)(uintptr_t)(cell - 1); }

GH_INLINE emu_cell emu_record_of(const emu_record_layout *layout, uint64_t block, uint64_t time, uint32_t site,
                                 uint32_t thread, uint32_t size) {
    return block << layout->block_shift | (time + 1) << layout->time_shift | (emu_cell)site << EMU_SITE_SHIFT |
           thread << EMU_THREAD_SHIFT | (uint32_t)__builtin_ctz(size) << EMU_SIZE_SHIFT;
}

GH_INLINE unsigned emu_size_log_of(emu_cell record) { return record >> EMU_SIZE_SHIFT & 7; }

// The record of the thread that has the byte `distance` after the record's first.
GH_INLINE emu_cell emu_advanced(emu_cell record, uint32_t distance) {
    return record + ((emu_cell)(distance >> emu_size_log_of(record)) << EMU_THREAD_SHIFT);
}

GH_INLINE uint32_t emu_part_size(uint32_t cell_size) { return cell_size == EMU_SECTOR_BYTES ? 4 : 1; }

// The parts of a cell of `size` bytes, which is split if need be.
GH_INLINE emu_cell *emu_split(gh_arena *arena, emu_cell *cell, uint32_t size) {
    emu_cell old = *cell;
    if (emu_is_split(old)) return emu_parts_of(old);
    emu_cell *parts = gh_arena_alloc(arena, size / emu_part_size(size) * sizeof *parts);
    for (uint32_t at = 0, i = 0; old && at < size; at += emu_part_size(size)) parts[i++] = emu_advanced(old, at);
    *cell = (uintptr_t)parts + 1;
    return parts;
}

// Whether every word of an aligned access has had accesses of that kind from two blocks, of which neither is `but`.
static inline bool emu_shadow_has_two_blocks(const emu_shadow *shadow, const emu_record_layout *layout,
                                             emu_access_kind kind, uint32_t at, uint32_t size, uint64_t but) {
    if (!shadow->planes[kind][1]) return false;
    emu_cell first = shadow->planes[kind][0][at / EMU_SECTOR_BYTES],
             second = shadow->planes[kind][1][at / EMU_SECTOR_BYTES];
    for (uint32_t word = at % EMU_SECTOR_BYTES / 4, end = word + (size + 3) / 4; word < end; word++) {
        emu_cell a = emu_is_split(first) ? emu_parts_of(first)[word] : first;
        emu_cell b = emu_is_split(second) ? emu_parts_of(second)[word] : second;
        if (!a || !b || emu_is_split(a | b) || !((a ^ b) >> layout->block_shift)) return false;
        if (a >> layout->block_shift == but || b >> layout->block_shift == but) return false;
    }
    return true;
}

// Calls the handler for each earlier access of one of the `kinds` that is not ordered before the visit.
void emu_shadow_find_clashes(const emu_visit *visit, unsigned kinds, emu_clash_handler *handler, void *context);
// The same for those that are.
void emu_shadow_find_ordered(const emu_visit *visit, unsigned kinds, emu_clash_handler *handler, void *context);
// Whether an access of that kind to byte `at` is ordered before the lane's.
bool emu_shadow_follows(const emu_visit *visit, emu_access_kind kind, uint32_t at, unsigned lane);
// `observes` says that an update's thread learns the old value.
void emu_shadow_record(const emu_visit *visit, bool observes);
// Finds an access to some of [begin, end) in one plane, which may be an earlier launch's. It sets the clash's `kind`,
// `by` and `time`.
bool emu_shadow_find_any(const emu_shadow *shadow, const emu_record_layout *layout, emu_access_kind kind, int plane,
                         uint32_t begin, uint32_t end, emu_clash *out);
// Sets a bit in `bits`, one word a sector, for each byte that has had such an access.
void emu_shadow_coverage(const emu_shadow *shadow, emu_access_kind kind, gh_vector_level level, uint32_t *bits);

void emu_race_begin_launch(emu_launch *launch);
