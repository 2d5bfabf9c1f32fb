#include "runtime/emu/checks/shadow.h"
#include "runtime/emu/checks/order.h"

enum { MIN_TIME_BITS = 8, MAX_EXTRAS = 1 << 18 };

// A write looks at a sector's whole list, and in global memory no barrier ever empties it.
enum { MAX_GLOBAL_LIST = 256 };

// A plain read of [begin, end), within one sector, that has no place in a plane.
typedef struct emu_extra {
    struct emu_extra *next;
    emu_cell record;
    uint16_t begin, end;
    uint32_t position; // from the end of its list
} emu_extra;

// What is worked out once for a visit.
typedef struct visitor {
    const emu_visit *visit;
    const emu_record_layout *layout;
    emu_cell record; // of the first lane
    unsigned size_log;
    uint64_t block_start;  // the block's time 0, as `stamp_of` gives it
    uint64_t barrier_time; // counted from 1, like the times in records
    bool knows_only_barriers;
    bool supersedes;
} visitor;

static unsigned bits_for(uint64_t count) { return count > 1 ? 64 - (unsigned)__builtin_clzll(count - 1) : 0; }

void emu_race_begin_launch(emu_launch *launch) {
    unsigned block_bits = GH_MAX(bits_for(launch->block_count), 1);
    unsigned time_shift = EMU_SITE_SHIFT + bits_for(launch->program->sites.count);
    if (time_shift + MIN_TIME_BITS + block_bits > 64) {
        launch->clock_overflowed = launch->checks & GH_CHECK_RACE;
        block_bits = 1;
    }
    launch->records = (emu_record_layout){.time_shift = (uint8_t)time_shift,
                                          .block_shift = (uint8_t)(64 - block_bits),
                                          .last_time = (UINT64_C(1) << (64 - block_bits - time_shift)) - 2};
    emu_order_lay_out(launch, launch->program->order_matters ? block_bits : bits_for(launch->cluster_size));
}

static uint32_t thread_of(emu_cell record) { return record >> EMU_THREAD_SHIFT & (EMU_MAX_THREADS - 1); }

// The block and the time together.
static uint64_t stamp_of(const visitor *v, emu_cell record) { return record >> v->layout->time_shift; }

static uint64_t block_of(const visitor *v, emu_cell record) { return record >> v->layout->block_shift; }

static uint64_t time_of(const visitor *v, emu_cell record) {
    return (stamp_of(v, record) & (v->layout->last_time + 1)) - 1;
}

static emu_witness witness_of(const visitor *v, emu_cell record) {
    uint32_t site = (uint32_t)((record & ((UINT64_C(1) << v->layout->time_shift) - 1)) >> EMU_SITE_SHIFT);
    return (emu_witness){block_of(v, record), thread_of(record), site};
}

static emu_cell record_at(const visitor *v, uint32_t at) {
    return v->record + ((emu_cell)((at - v->visit->begin) >> v->size_log) << EMU_THREAD_SHIFT);
}

static inline visitor visitor_for(const emu_visit *visit) {
    const emu_warp *warp = visit->warp;
    const emu_block *block = warp->block;
    const emu_record_layout *layout = &warp->worker->launch->records;
    unsigned size_log = (unsigned)__builtin_ctz(visit->size);
    uint64_t block_start = block->index << layout->block_shift >> layout->time_shift;
    uint64_t time = visit->precedes_sync ? warp->order.sync_time - 1 : block->order.now;
    return (visitor){.visit = visit,
                     .layout = layout,
                     .record = emu_record_of(layout, block->index, time, visit->site,
                                             warp->index * EMU_LANES + visit->lane, visit->size),
                     .size_log = size_log,
                     .block_start = block_start,
                     .barrier_time = block->order.barrier_time + 1,
                     .knows_only_barriers = !warp->order.informed && !block->order.common.before};
}

// 0 for the same thread, 1 within a warp, 2 within a block, else 3.
static unsigned distance_between(const visitor *v, emu_cell a, emu_cell b) {
    uint32_t difference = thread_of(a ^ b);
    return block_of(v, a ^ b) ? 3 : difference >= EMU_LANES ? 2 : difference != 0;
}

static bool precedes_barrier(const visitor *v, emu_cell old) {
    return stamp_of(v, old) - v->block_start < v->barrier_time;
}

// Whether the access by the first thread of `old` is ordered before that by the first thread of `now`.
static inline bool precedes(const visitor *v, emu_cell old, emu_cell now) {
    unsigned distance = distance_between(v, old, now);
    if (!distance || precedes_barrier(v, old)) return true;
    if (distance == 1 && stamp_of(v, old) - v->block_start <= v->visit->warp->order.sync_time) return true;
    if (v->knows_only_barriers) return false;
    return emu_order_knows(v->visit->warp, thread_of(now) % EMU_LANES, block_of(v, old), thread_of(old),
                           time_of(v, old));
}

// Some bytes [begin, end) of the cell that starts at `start`.
typedef struct piece {
    uint32_t start, size, begin, end;
} piece;

static piece piece_of(uint32_t start, uint32_t size, uint32_t begin, uint32_t end) {
    return (piece){start, size, GH_MAX(start, begin), GH_MIN(start + size, end)};
}

typedef enum relation { BEFORE, CONCURRENT, MIXED } relation;

static inline relation relate(const visitor *v, emu_cell old, piece p) {
    emu_cell first = emu_advanced(old, p.begin - p.start), now = record_at(v, p.begin);
    bool before = precedes(v, first, now);
    uint32_t step = 1U << GH_MIN(emu_size_log_of(old), v->size_log);
    // With only barriers to give order, the answer depends on how far apart two threads are. That is the same for every
    // byte if both accesses have one size, or are by different warps.
    bool is_uniform =
        v->knows_only_barriers && (emu_size_log_of(old) == v->size_log || distance_between(v, first, now) > 1);
    for (uint32_t at = p.begin + step; !is_uniform && at < p.end; at += step) {
        if (precedes(v, emu_advanced(old, at - p.start), record_at(v, at)) != before) return MIXED;
    }
    return before ? BEFORE : CONCURRENT;
}

// Whether the cell is empty, or plainly before the visit: it lies behind a barrier, or the same threads made it.
static inline bool is_plainly_before(const visitor *v, emu_cell old, emu_cell now) {
    emu_cell maker = UINT64_MAX << v->layout->block_shift | ((UINT64_C(1) << EMU_SITE_SHIFT) - 1);
    return !old || !((old ^ now) & maker) || (!emu_is_split(old) && precedes_barrier(v, old));
}

static bool covers_sectors(const emu_visit *visit) {
    return visit->warp->takes_shortcuts && (visit->begin | visit->end) % EMU_SECTOR_BYTES == 0;
}

// The first sector of the visit whose cell is not plainly before it, or its end. With `replaces`, the visit takes over
// those that are.
static inline uint32_t pass_plain_sectors(const visitor *v, emu_cell *cells, bool replaces) {
    uint32_t at = v->visit->begin, end = covers_sectors(v->visit) ? v->visit->end : at;
    emu_cell now = v->record, step = (emu_cell)(EMU_SECTOR_BYTES >> v->size_log) << EMU_THREAD_SHIFT;
    for (; at < end && is_plainly_before(v, cells[at / EMU_SECTOR_BYTES], now); at += EMU_SECTOR_BYTES, now += step) {
        if (replaces) cells[at / EMU_SECTOR_BYTES] = now;
    }
    return at;
}

static bool is_global(const emu_visit *visit) { return visit->arena == visit->warp->worker->arena; }

typedef struct search {
    visitor visitor;
    emu_access_kind kind;
    emu_clash_handler *handler;
    void *context;
    bool finds_ordered;
} search;

static void list_clashes(const search *s, emu_cell old, piece p) {
    const visitor *v = &s->visitor;
    uint32_t step = 1U << GH_MIN(emu_size_log_of(old), v->size_log);
    for (uint32_t at = p.begin; at < p.end; at += step) {
        emu_cell other = emu_advanced(old, at - p.start), now = record_at(v, at);
        if (precedes(v, other, now) != s->finds_ordered) continue;
        emu_clash clash = {s->kind, witness_of(v, other), thread_of(now) % EMU_LANES, at, GH_MIN(step, p.end - at),
                           step,    time_of(v, other)};
        s->handler(s->context, v->visit, &clash);
    }
}

__attribute__((noinline)) static void search_cells(const search *s, const emu_cell *cells, uint32_t first,
                                                   uint32_t size, uint32_t begin, uint32_t end) {
    unsigned size_log = (unsigned)__builtin_ctz(size);
    for (uint32_t start = begin & -size; start < end; start += size) {
        emu_cell old = cells[(start - first) >> size_log];
        piece p = piece_of(start, size, begin, end);
        if (emu_is_split(old)) {
            search_cells(s, emu_parts_of(old), start, emu_part_size(size), p.begin, p.end);
        } else if (old && (s->finds_ordered ||
                           (!precedes_barrier(&s->visitor, old) && relate(&s->visitor, old, p) != BEFORE))) {
            list_clashes(s, old, p);
        }
    }
}

// A plain write takes over from the extras that it covers.
static void search_extras(const search *s, emu_extra **link) {
    const emu_visit *visit = s->visitor.visit;
    while (*link) {
        emu_extra *extra = *link;
        piece p = piece_of(extra->begin, extra->end - extra->begin, visit->begin, visit->end);
        if (p.begin < p.end) list_clashes(s, extra->record, p);
        if (visit->kind != EMU_WRITE || p.begin != extra->begin || p.end != extra->end) {
            link = &extra->next;
            continue;
        }
        *link = extra->next;
        extra->next = visit->extras->spare;
        visit->extras->spare = extra;
    }
}

void emu_shadow_find_clashes(const emu_visit *visit, unsigned kinds, emu_clash_handler *handler, void *context) {
    search s = {.visitor = visitor_for(visit), .handler = handler, .context = context};
    EMU_EACH_OF (kind, kinds) {
        s.kind = kind;
        for (int i = 0; i < 2 && visit->shadow->planes[kind][i]; i++) {
            emu_cell *cells = visit->shadow->planes[kind][i];
            uint32_t begin = pass_plain_sectors(&s.visitor, cells, false);
            if (begin < visit->end) search_cells(&s, cells, 0, EMU_SECTOR_BYTES, begin, visit->end);
        }
    }
    if (!visit->shadow->extras || s.visitor.knows_only_barriers || !(kinds & 1U << EMU_READ)) return;
    s.kind = EMU_READ;
    if (visit->extras->overflowed && !is_global(visit)) visit->warp->worker->launch->forgot_readers = true;
    for (uint32_t sector = visit->begin / EMU_SECTOR_BYTES; sector * EMU_SECTOR_BYTES < visit->end; sector++) {
        search_extras(&s, &visit->shadow->extras[sector]);
    }
}

void emu_shadow_find_ordered(const emu_visit *visit, unsigned kinds, emu_clash_handler *handler, void *context) {
    search s = {.visitor = visitor_for(visit), .handler = handler, .context = context, .finds_ordered = true};
    EMU_EACH_OF (kind, kinds) {
        s.kind = kind;
        for (int i = 0; i < 2 && visit->shadow->planes[kind][i]; i++) {
            search_cells(&s, visit->shadow->planes[kind][i], 0, EMU_SECTOR_BYTES, visit->begin, visit->end);
        }
    }
}

bool emu_shadow_follows(const emu_visit *visit, emu_access_kind kind, uint32_t at, unsigned lane) {
    visitor v = visitor_for(visit);
    for (int i = 0; i < 2 && visit->shadow->planes[kind][i]; i++) {
        emu_cell cell = visit->shadow->planes[kind][i][at / EMU_SECTOR_BYTES];
        uint32_t size = EMU_SECTOR_BYTES;
        for (; emu_is_split(cell); size = emu_part_size(size))
            cell = emu_parts_of(cell)[at % size / emu_part_size(size)];
        emu_cell now = record_at(&v, visit->begin + (lane - visit->lane) * visit->size);
        if (cell && precedes(&v, emu_advanced(cell, at % size), now)) return true;
    }
    return false;
}

bool emu_shadow_find_any(const emu_shadow *shadow, const emu_record_layout *layout, emu_access_kind kind, int plane,
                         uint32_t begin, uint32_t end, emu_clash *out) {
    visitor v = {.layout = layout};
    for (uint32_t at = begin, size; shadow->planes[kind][plane] && at < end; at += size - at % size) {
        emu_cell cell = shadow->planes[kind][plane][at / EMU_SECTOR_BYTES];
        for (size = EMU_SECTOR_BYTES; emu_is_split(cell); size = emu_part_size(size))
            cell = emu_parts_of(cell)[at % size / emu_part_size(size)];
        if (!cell) continue;
        cell = emu_advanced(cell, at % size);
        *out = (emu_clash){.kind = kind, .by = witness_of(&v, cell), .time = time_of(&v, cell)};
        return true;
    }
    return false;
}

static inline emu_cell *plane_for(const visitor *v, int number) {
    emu_cell **plane = &v->visit->shadow->planes[v->visit->kind][number];
    if (!*plane) *plane = gh_arena_alloc(v->visit->arena, EMU_SECTORS * sizeof **plane);
    return *plane;
}

static void keep_extra(const visitor *v, emu_cell record, piece p) {
    const emu_visit *visit = v->visit;
    emu_extras *extras = visit->extras;
    if (!extras || visit->kind != EMU_READ) return;
    if (!extras->spare && extras->count == MAX_EXTRAS) {
        extras->overflowed = true;
        return;
    }
    if (!visit->shadow->extras) visit->shadow->extras = gh_arena_alloc(visit->arena, EMU_SECTORS * sizeof(emu_extra *));
    emu_extra **list = &visit->shadow->extras[p.begin / EMU_SECTOR_BYTES];
    // Where a barrier does not empty the shadow, a read stands for those that its block made before one.
    for (emu_extra **link = list; !is_global(visit) && *link && precedes_barrier(v, (*list)->record);) {
        emu_extra *old = *link;
        if (old->begin < p.begin || old->end > p.end || !precedes_barrier(v, old->record)) {
            link = &old->next;
            continue;
        }
        *link = old->next;
        old->next = extras->spare;
        extras->spare = old;
    }
    uint32_t position = *list ? (*list)->position + 1 : 0;
    if (position >= MAX_GLOBAL_LIST && is_global(visit)) return;
    emu_extra *extra = extras->spare ? extras->spare : gh_arena_alloc(visit->arena, sizeof *extra);
    extras->count += !extras->spare;
    extras->spare = extra->next;
    *extra = (emu_extra){*list, record, (uint16_t)p.begin, (uint16_t)p.end, position};
    *list = extra;
}

__attribute__((noinline)) static void record_cells(const visitor *v, emu_cell *cells, uint32_t first, uint32_t size,
                                                   uint32_t begin, uint32_t end, emu_cell rival);

// `rival` is 0 in the first plane. In the second it is the first plane's record, which the visit is concurrent with.
static inline void record_cell(const visitor *v, emu_cell *cell, piece p, emu_cell rival) {
    emu_cell old = *cell, now = record_at(v, p.begin);
    if (!emu_is_split(old)) {
        relation found = !old || v->supersedes || precedes_barrier(v, old) ? BEFORE : relate(v, old, p);
        emu_cell other = old ? emu_advanced(old, p.begin - p.start) : 0;
        if (found == CONCURRENT && !rival) {
            record_cells(v, plane_for(v, 1), 0, EMU_SECTOR_BYTES, p.begin, p.end, other);
            return;
        }
        if (found == CONCURRENT && distance_between(v, rival, now) <= distance_between(v, rival, other)) {
            keep_extra(v, now, p);
            return;
        }
        if (found != MIXED && p.end - p.begin == p.size) {
            if (found == CONCURRENT) keep_extra(v, old, p);
            *cell = now;
            return;
        }
        if (other == now) return;
        emu_split(v->visit->arena, cell, p.size);
    }
    record_cells(v, emu_parts_of(*cell), p.start, emu_part_size(p.size), p.begin, p.end, rival);
}

static void record_cells(const visitor *v, emu_cell *cells, uint32_t first, uint32_t size, uint32_t begin, uint32_t end,
                         emu_cell rival) {
    unsigned size_log = (unsigned)__builtin_ctz(size);
    for (uint32_t start = begin & -size; start < end; start += size) {
        record_cell(v, &cells[(start - first) >> size_log], piece_of(start, size, begin, end), rival);
    }
}

// The first sector from `at` on that the visit may have to change: others have two other blocks on record already.
static inline uint32_t pass_full_sectors(const visitor *v, uint32_t at) {
    emu_cell *const *planes = v->visit->shadow->planes[v->visit->kind];
    bool keeps_extras = v->visit->extras && !v->visit->extras->overflowed;
    if (!planes[1] || keeps_extras || !v->visit->warp->takes_shortcuts) return at;
    const emu_launch *launch = v->visit->warp->worker->launch;
    if (!v->knows_only_barriers && (launch->program->order_matters || launch->cluster_size > 1)) return at;
    for (; at < v->visit->end; at = (at | (EMU_SECTOR_BYTES - 1)) + 1) {
        emu_cell a = planes[0][at / EMU_SECTOR_BYTES], b = planes[1][at / EMU_SECTOR_BYTES];
        if (!a || !b || emu_is_split(a | b) || !block_of(v, a ^ b) || !block_of(v, a ^ v->record) ||
            !block_of(v, b ^ v->record))
            break;
    }
    return at;
}

// One lane, whose words two other blocks have had, and which knows of neither.
static bool changes_nothing(const emu_visit *visit) {
    const emu_warp *warp = visit->warp;
    if (visit->end - visit->begin != visit->size || visit->size > EMU_SECTOR_BYTES || !warp->takes_shortcuts)
        return false;
    return !warp->order.informed && !warp->block->order.common.before && !(visit->extras && visit->kind == EMU_READ) &&
           emu_shadow_has_two_blocks(visit->shadow, &warp->worker->launch->records, visit->kind, visit->begin,
                                     visit->size, warp->block->index);
}

static inline void record(const emu_visit *visit) {
    if (changes_nothing(visit)) return;
    visitor v = visitor_for(visit);
    visit->shadow->kinds |= 1U << visit->kind;
    emu_cell *cells = plane_for(&v, 0);
    uint32_t begin = pass_plain_sectors(&v, cells, true);
    if (begin < visit->end) begin = pass_full_sectors(&v, begin);
    if (begin < visit->end) record_cells(&v, cells, 0, EMU_SECTOR_BYTES, begin, visit->end, 0);
}

// Records a visit that has seen the effect of all earlier accesses of its kind, and so stands for them.
static void supersede(const emu_visit *visit) {
    visitor v = visitor_for(visit);
    v.supersedes = true;
    visit->shadow->kinds |= 1U << visit->kind;
    for (int i = 0; i < 2 && (!i || visit->shadow->planes[visit->kind][i]); i++) {
        record_cells(&v, plane_for(&v, i), 0, EMU_SECTOR_BYTES, visit->begin, visit->end, 0);
    }
}

static void record_as(emu_visit visit, emu_access_kind kind) {
    visit.kind = kind;
    record(&visit);
}

// Returns whether there was anything to erase.
static bool erase_cells(const visitor *v, emu_cell *cells, uint32_t first, uint32_t size, uint32_t begin,
                        uint32_t end) {
    bool has_erased = false;
    for (uint32_t start = begin & -size; start < end; start += size) {
        emu_cell *cell = &cells[(start - first) / size];
        piece p = piece_of(start, size, begin, end);
        if (*cell && !emu_is_split(*cell) && p.end - p.begin < size) emu_split(v->visit->arena, cell, size);
        if (emu_is_split(*cell)) {
            has_erased |= erase_cells(v, emu_parts_of(*cell), start, emu_part_size(size), p.begin, p.end);
        } else {
            has_erased |= *cell != 0;
            *cell = 0;
        }
    }
    return has_erased;
}

static bool erase(const emu_visit *visit, unsigned kinds) {
    visitor v = visitor_for(visit);
    bool has_erased = false;
    EMU_EACH_OF (kind, kinds & visit->shadow->kinds) {
        for (int i = 0; i < 2 && visit->shadow->planes[kind][i]; i++) {
            has_erased |=
                erase_cells(&v, visit->shadow->planes[kind][i], 0, EMU_SECTOR_BYTES, visit->begin, visit->end);
        }
    }
    return has_erased;
}

// A new strong write erases the sightings, since those reads saw an older value. If its thread has seen the earlier
// strong writes, it replaces their records too, except those of block scope, which still race with any other block.
static void outdate_sightings(const emu_visit *visit, bool observes) {
    emu_visit one = *visit;
    for (; one.begin < visit->end; one.begin += one.size, one.lane++) {
        one.end = GH_MIN(one.begin + one.size, visit->end);
        if (observes || emu_shadow_follows(&one, EMU_SIGHTING, one.begin, one.lane)) {
            if (erase(&one, 1U << EMU_STRONG_WRITE | 1U << EMU_VOLATILE_WRITE)) record_as(one, EMU_RETIRED_WRITE);
            erase(&one, 1U << EMU_UPDATE);
        }
        erase(&one, 1U << EMU_SIGHTING);
    }
}

void emu_shadow_record(const emu_visit *visit, bool observes) {
    unsigned present = visit->shadow->kinds;
    if (emu_is_among(visit->kind, EMU_STRONG_WRITE_KINDS)) {
        unsigned outdated = 1U << EMU_SIGHTING | (observes ? EMU_STRONG_WRITE_KINDS & ~(1U << visit->kind) : 0);
        if (present & outdated) outdate_sightings(visit, observes);
    } else if (present & EMU_STRONG_WRITE_KINDS && !emu_is_among(visit->kind, EMU_WEAK_KINDS)) {
        record_as(*visit, EMU_SIGHTING);
    }
    if (observes) {
        supersede(visit);
    } else {
        record(visit);
    }
}

GH_INLINE uint32_t covered_bytes(const emu_cell *words) {
    typedef uint64_t four __attribute__((vector_size(4 * sizeof(emu_cell)), aligned(sizeof(emu_cell))));
    const four low = ((const four *)words)[0], high = ((const four *)words)[1], nibbles = {0xF, 0xF0, 0xF00, 0xF000};
    const four both = ((four)(low != 0) & ((low & 1) - 1) & nibbles) |
                      ((four)(high != 0) & ((high & 1) - 1) & nibbles << 16) | (low | high) << 63;
    uint64_t found = both[0] | both[1] | both[2] | both[3];
    uint32_t bits = (uint32_t)found;
    emu_cell any = found >> 63;
    for (uint32_t at = 0; emu_is_split(any) && at < EMU_SECTOR_BYTES; at++) {
        if (emu_is_split(words[at / 4])) bits |= (uint32_t)(emu_parts_of(words[at / 4])[at % 4] != 0) << at;
    }
    return bits;
}

GH_VECTORISED(cover_plane, (const emu_cell *restrict cells, uint32_t *restrict bits), (cells, bits)) {
    uint32_t any = 0;
    for (size_t i = 0; i < EMU_SECTORS; i++) {
        uint32_t low = (uint32_t)cells[i], high = (uint32_t)(cells[i] >> 32);
        bits[i] |= -(uint32_t)((low | high) != 0) & ((low & 1) - 1);
        any |= low;
    }
    // The parts lie far apart, so all are asked for before any is needed.
    for (size_t i = 0; emu_is_split(any) && i < EMU_SECTORS; i++) {
        if (!emu_is_split(cells[i])) continue;
        __builtin_prefetch(emu_parts_of(cells[i]));
        __builtin_prefetch(emu_parts_of(cells[i]) + EMU_SECTOR_BYTES / 4 - 1);
    }
    for (size_t i = 0; emu_is_split(any) && i < EMU_SECTORS; i++) {
        if (emu_is_split(cells[i])) bits[i] |= covered_bytes(emu_parts_of(cells[i]));
    }
}

void emu_shadow_coverage(const emu_shadow *shadow, emu_access_kind kind, gh_vector_level level, uint32_t *bits) {
    if (shadow->planes[kind][0]) cover_plane[level](shadow->planes[kind][0], bits);
}
