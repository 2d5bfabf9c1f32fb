#include "runtime/emu/access/one_way.h"
#include "runtime/emu/access/sums.h"
#include "runtime/emu/checks/race.h"
#include "runtime/emu/checks/shadow.h"

enum { SEEN_WORDS = EMU_PAGE_BYTES / EMU_SEEN_BYTES };

static emu_span span_at(const emu_reach *reach, emu_page *page, uint64_t address) {
    return (emu_span){.allocation = reach->allocation,
                      .page = page,
                      .offset = (int64_t)(address - reach->origin),
                      .at = address % EMU_PAGE_BYTES};
}

// Without the race check, every page of a worker shares one map, in which all has been seen.
static _Atomic uint64_t *new_map(emu_worker *worker, const emu_reach *reach, emu_page *page, uint64_t address) {
    if (worker->launch->checks & GH_CHECK_RACE) {
        _Atomic uint64_t *map = gh_arena_alloc(worker->arena, SEEN_WORDS * sizeof *map);
        emu_span span = span_at(reach, page, address);
        emu_shadow *shadow = emu_global_shadow(worker, &span);
        if (emu_is_only_read(reach)) shadow->bytes_read = map;
        return map;
    }
    if (!worker->all_seen) {
        worker->all_seen = gh_arena_alloc(worker->arena, SEEN_WORDS * sizeof *worker->all_seen);
        for (size_t i = 0; i < SEEN_WORDS; i++) atomic_init(&worker->all_seen[i], UINT64_MAX);
    }
    return worker->all_seen;
}

emu_page *emu_enter_page(emu_worker *worker, const emu_reach *reach, uint64_t address) {
    const emu_launch *launch = worker->launch;
    emu_page *page = emu_page_in(reach, address);
    if (!page) return NULL;
    if (launch->is_parallel) emu_page_lock(page);
    bool is_ready =
        page->bytes && !page->marks && (emu_is_only_read(reach) || emu_page_is_open(&launch->machine->memory, page));
    if (is_ready && !emu_seen_of(page)) {
        emu_page_prefetch(page);
        atomic_store_explicit(&page->seen, new_map(worker, reach, page, address), memory_order_release);
        GH_PUSH(&worker->entered, page);
    }
    if (launch->is_parallel) emu_page_unlock(page);
    return is_ready ? page : NULL;
}

void emu_leave_pages(emu_worker *worker) {
    GH_EACH (page, &worker->entered) atomic_store_explicit(&(*page)->seen, NULL, memory_order_relaxed);
    GH_VEC_FREE(&worker->entered);
}

GH_INLINE uint64_t bits_of(uint32_t at, uint32_t size) { return emu_low_bits(size) << at % EMU_SEEN_BYTES; }

// A locked instruction waits for its line, so all of those are asked for first.
static void see_together(_Atomic uint64_t *const *words, const uint64_t *bits, unsigned count) {
    emu_lanes unseen = 0;
    for (unsigned i = 0; i < count; i++) unseen |= (emu_lanes)!emu_has_seen(words[i], bits[i]) << i;
    EMU_EACH_OF (i, unseen) emu_prefetch_to_write(words[i]);
    EMU_EACH_OF (i, unseen) emu_see(words[i], bits[i], true);
}

// Neighbours mostly share a word of the map, or at least a page. The bytes are copied in a loop of their own, so that
// their cache misses overlap.
GH_INLINE bool read_lanes(emu_warp *warp, const emu_reach *reach, uint64_t start, const uint32_t *places, bool counts,
                          uint8_t *out, uint32_t size) {
    _Atomic uint64_t *map = NULL;
    const uint8_t *bytes = NULL, *sources[EMU_LANES];
    _Atomic uint64_t *words[EMU_LANES];
    uint64_t word_bits[EMU_LANES];
    unsigned word_count = 0;
    const bool is_parallel = warp->worker->launch->is_parallel;
    for (uint32_t lane = 0, previous = ~places[0]; lane < EMU_LANES;) {
        uint32_t at = places[lane];
        if ((at ^ previous) >= EMU_PAGE_BYTES) {
            const emu_page *page = emu_entered_page(warp->worker, reach, start + at);
            if (!page) return false;
            bytes = page->bytes;
            map = emu_seen_of(page);
        }
        __builtin_prefetch(bytes + at % EMU_PAGE_BYTES);
        uint64_t bits = 0;
        previous = at;
        do {
            bits |= bits_of(at, size);
            sources[lane] = bytes + at % EMU_PAGE_BYTES;
        } while (++lane < EMU_LANES && ((at = places[lane]) ^ previous) < EMU_SEEN_BYTES);
        _Atomic uint64_t *word = &map[previous % EMU_PAGE_BYTES / EMU_SEEN_BYTES];
        if (counts && !is_parallel) emu_see(word, bits, false);
        if (!is_parallel) continue;
        words[word_count] = word;
        word_bits[word_count++] = bits;
    }
    _Pragma("GCC unroll 8") for (unsigned lane = 0; lane < EMU_LANES; lane++)
        memcpy(out + lane * size, sources[lane], size);
    if (counts && is_parallel) see_together(words, word_bits, word_count);
    return true;
}

GH_VECTORISED(read_any_size,
              (emu_warp * warp, const emu_reach *reach, uint64_t start, const emu_places *places, bool counts,
               uint8_t *out, bool *is_done),
              (warp, reach, start, places, counts, out, is_done)) {
    switch (places->size) {
    case 1: *is_done = read_lanes(warp, reach, start, places->at, counts, out, 1); break;
    case 2: *is_done = read_lanes(warp, reach, start, places->at, counts, out, 2); break;
    case 4: *is_done = read_lanes(warp, reach, start, places->at, counts, out, 4); break;
    case 8: *is_done = read_lanes(warp, reach, start, places->at, counts, out, 8); break;
    case 16: *is_done = read_lanes(warp, reach, start, places->at, counts, out, 16); break;
    default: *is_done = read_lanes(warp, reach, start, places->at, counts, out, EMU_MAX_ACCESS_BYTES);
    }
}

bool emu_read_one_way(emu_warp *warp, const emu_reach *reach, uint64_t start, const emu_places *places, bool counts,
                      uint8_t *out) {
    bool is_done;
    read_any_size[warp->level](warp, reach, start, places, counts, out, &is_done);
    return is_done;
}

// `count` lanes from `lane` on make the first reduction of some of their bytes, which are consecutive.
static void record_first(const emu_access *access, const emu_reach *reach, emu_page *page, unsigned lane,
                         unsigned count) {
    bool locks = access->warp->worker->launch->is_parallel;
    emu_span span = span_at(reach, page, access->address[lane]);
    span.lane = lane;
    span.length = count * access->size;
    if (locks) emu_page_lock(page);
    emu_race_record(access, &span);
    if (locks) emu_page_unlock(page);
    emu_seen_range(access->warp, page, span.at, span.at + span.length, true);
}

bool emu_reduce_one_way(const emu_access *access, const emu_reach *reach, uint64_t start, const emu_places *places) {
    emu_worker *worker = access->warp->worker;
    uint8_t *targets[EMU_LANES];
    emu_sum sum = emu_sum_of(access, access->lanes, targets);
    if (places->pattern != EMU_SCATTERED && places->end <= EMU_PAGE_BYTES) {
        emu_page *page = emu_entered_page(worker, reach, start);
        if (!page) return false;
        if (!emu_seen_range(access->warp, page, places->lowest, places->end, false)) {
            record_first(access, reach, page, emu_first_lane(access->lanes),
                         (places->end - places->lowest) / access->size);
        }
        targets[0] = page->bytes + places->lowest;
        sum.pattern = places->pattern;
    } else {
        emu_page *pages[EMU_LANES];
        EMU_EACH_OF (lane, access->lanes) {
            if (!(pages[lane] = emu_entered_page(worker, reach, access->address[lane]))) return false;
            targets[lane] = pages[lane]->bytes + places->at[lane] % EMU_PAGE_BYTES;
            __builtin_prefetch(targets[lane]);
        }
        EMU_EACH_OF (lane, access->lanes) {
            uint32_t at = places->at[lane] % EMU_PAGE_BYTES;
            if (!emu_has_seen(emu_seen_of(pages[lane]) + at / EMU_SEEN_BYTES, bits_of(at, access->size)))
                record_first(access, reach, pages[lane], lane, 1);
        }
    }
    emu_sums_add(worker, &sum);
    return true;
}
