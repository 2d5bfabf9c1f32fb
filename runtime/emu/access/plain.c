#include "runtime/emu/access/plain.h"

GH_INLINE void fetch(const void *line, bool for_writing) {
    if (for_writing)
        emu_prefetch_to_write(line);
    else
        __builtin_prefetch(line);
}

// Another thread may be changing the cell, but its value only steers a prefetch.
__attribute__((no_sanitize_thread)) static void fetch_parts(const emu_access *access, const emu_cell *const *cells,
                                                            emu_lanes lanes, bool for_writing) {
    EMU_EACH_OF (lane, lanes) {
        emu_cell cell = __atomic_load_n(cells[lane], __ATOMIC_RELAXED);
        if (emu_is_split(cell)) fetch(emu_parts_of(cell) + access->address[lane] % EMU_SECTOR_BYTES / 4, for_writing);
    }
}

// Each step needs what the one before has fetched, and the lanes' misses overlap within a step. With several threads,
// most of those are for lines that another has written.
void emu_prefetch_lanes(const emu_access *access) {
    emu_worker *worker = access->warp->worker;
    const emu_reach *reach = emu_reach_of(worker, access->address[emu_first_lane(access->lanes)], access->size);
    const bool locks = worker->launch->is_parallel, takes_over = locks && access->stored;
    emu_page *pages[EMU_LANES];
    const emu_cell *cells[EMU_LANES];
    emu_lanes with_pages = 0, with_cells = 0;
    EMU_EACH_OF (lane, reach ? access->lanes : 0) {
        uint64_t address = access->address[lane];
        if (address - reach->first >= reach->bytes || !(pages[lane] = emu_page_in(reach, address))) continue;
        fetch(&pages[lane]->locked, locks);
        with_pages |= emu_lane_bit(lane);
    }
    EMU_EACH_OF (lane, with_pages) {
        emu_page *page = pages[lane];
        uint32_t at = access->address[lane] % EMU_PAGE_BYTES;
        if (locks) emu_page_lock(page);
        if (page->bytes) fetch(page->bytes + at, takes_over);
        if (page->marks) fetch(page->marks + at, takes_over);
        if (page->shadow && page->shadow->planes[access->kind][0]) {
            __builtin_prefetch(cells[lane] = page->shadow->planes[access->kind][0] + at / EMU_SECTOR_BYTES);
            with_cells |= emu_lane_bit(lane);
        }
        if (locks) emu_page_unlock(page);
    }
    fetch_parts(access, cells, with_cells, takes_over);
}

// Moves `length` bytes of consecutive lanes, which the race check has taken.
GH_INLINE void move(emu_access *access, emu_page *page, unsigned lane, uint32_t at, uint32_t length,
                    emu_access_kind kind, uint32_t size) {
    if (kind == EMU_READ) {
        memcpy(access->loaded->bytes + lane * size, page->bytes + at, length);
    } else {
        memcpy(page->bytes + at, access->stored->bytes + lane * size, length);
        emu_page_define(page, at, length);
    }
}

GH_INLINE bool may_move(const emu_page *page, uint32_t at, uint32_t length, emu_access_kind kind) {
    return kind == EMU_WRITE || emu_page_is_defined(page, at, length);
}

// As run_lanes, in fewer steps, for lanes that lie apart in one page, as with an array of structures. It stops
// wherever a second plane would be needed. `last` is the last place in the page that is in bounds.
GH_INLINE emu_lanes sweep_page(emu_access *access, const emu_recorder *r, emu_page *page, uint64_t start, uint64_t last,
                               emu_lanes left) {
    const uint32_t size = r->size;
    const bool reads = r->kind == EMU_READ;
    emu_cell *const *own = page->shadow->planes[r->kind], *const *rivals =
                                                              page->shadow->planes[reads ? EMU_WRITE : EMU_READ];
    if (!own[0] || own[1] || rivals[1]) return left;
    emu_cell *cells = own[0];
    const emu_cell *rival_cells = rivals[0];
    uint8_t *bytes = page->bytes, *payload = reads ? access->loaded->bytes : access->stored->bytes;
    emu_mark *marks = page->marks;
    uint32_t defined = 0;
    for (; left; left &= left - 1) {
        size_t lane = emu_first_lane(left);
        uint64_t at = access->address[lane] - start;
        emu_cell now = emu_record_of_lane(r, (unsigned)lane);
        if (at > last || at % size || (reads && marks && emu_any_mark(marks + at, size))) break;
        if (rival_cells && !emu_plane_precedes(r, rival_cells, (uint32_t)at, now)) break;
        if (!emu_plane_precedes(r, cells, (uint32_t)at, now)) break;
        emu_plane_set(r, cells, (uint32_t)at, now);
        memcpy(reads ? payload + lane * size : bytes + at, reads ? bytes + at : payload + lane * size, size);
        if (reads || !marks) continue;
        defined += emu_count_marks(marks + at, size);
        emu_clear_marks(marks + at, size);
    }
    if (defined) emu_page_count_defined(page, defined);
    return left;
}

// A sector that consecutive lanes fill is taken whole, which keeps its cell from being split.
GH_INLINE emu_lanes run_lanes(emu_access *access, const emu_reach *reach, emu_lanes left, emu_lanes follows,
                              emu_access_kind kind, uint32_t size) {
    emu_warp *warp = access->warp;
    const emu_recorder recorder = emu_recorder_for(warp, access->instruction, kind, size, access->is_read_only);
    const bool records = warp->checks & GH_CHECK_RACE && !access->is_race_checked;
    const bool locks = warp->worker->launch->is_parallel;
    const emu_lanes sector_lanes = emu_lane_range(0, EMU_SECTOR_BYTES / size);
    const uint64_t first = reach->first, last = reach->bytes - size;
    uint64_t previous = ~access->address[emu_first_lane(left)];
    emu_page *page = NULL;
    while (left) {
        unsigned lane = emu_first_lane(left);
        uint64_t address = access->address[lane];
        uint32_t at = address % EMU_PAGE_BYTES;
        if (address - first > last || address % size) break;
        if ((address ^ previous) >= EMU_PAGE_BYTES) {
            if (page && locks) emu_page_unlock(page);
            if (!(page = emu_page_in(reach, address))) break;
            if (locks) emu_page_lock(page);
            if (!emu_page_suits(warp, page, kind, warp->checks & GH_CHECK_RACE ? &recorder : NULL)) break;
        }
        previous = address;
        bool fills_sector = !(sector_lanes & ~(follows >> lane | 1)) && at % EMU_SECTOR_BYTES == 0 &&
                            address + EMU_SECTOR_BYTES - size - first <= last;
        if (fills_sector && may_move(page, at, EMU_SECTOR_BYTES, kind) &&
            (!records || emu_record_sectors(&recorder, page->shadow, lane, at / EMU_SECTOR_BYTES, 1))) {
            move(access, page, lane, at, EMU_SECTOR_BYTES, kind, size);
            left &= ~(sector_lanes << lane);
            continue;
        }
        if (!may_move(page, at, size, kind) || (records && !emu_record_lane(&recorder, page->shadow, lane, at))) break;
        move(access, page, lane, at, size, kind, size);
        left &= left - 1;
    }
    if (page && locks) emu_page_unlock(page);
    return left;
}

GH_INLINE emu_lanes sweep_pages(emu_access *access, const emu_reach *reach, emu_lanes left, emu_access_kind kind,
                                uint32_t size) {
    emu_warp *warp = access->warp;
    const emu_recorder recorder = emu_recorder_for(warp, access->instruction, kind, size, access->is_read_only);
    const bool locks = warp->worker->launch->is_parallel;
    for (emu_lanes before = 0; left && left != before;) {
        uint64_t start = access->address[emu_first_lane(before = left)] & -(uint64_t)EMU_PAGE_BYTES,
                 offset = start - reach->first;
        emu_page *page = offset <= reach->bytes - size ? emu_page_in(reach, start) : NULL;
        if (!page) break;
        if (locks) emu_page_lock(page);
        if (emu_page_suits(warp, page, kind, &recorder))
            left =
                sweep_page(access, &recorder, page, start, GH_MIN(reach->bytes - offset, EMU_PAGE_BYTES) - size, left);
        if (locks) emu_page_unlock(page);
    }
    return left;
}

typedef emu_lanes runner(emu_access *access, const emu_reach *reach, emu_lanes left, emu_lanes follows);

// The code is scalar, so AVX-512 has no copy of its own.
#define DEFINE_RUNNER(name, kind, size) \
    static emu_lanes name##_baseline(emu_access *access, const emu_reach *reach, emu_lanes left, emu_lanes follows) { \
        return run_lanes(access, reach, left, follows, kind, size); \
    } \
    GH_FOR_AVX2 static emu_lanes name##_avx2(emu_access *access, const emu_reach *reach, emu_lanes left, \
                                             emu_lanes follows) { \
        return run_lanes(access, reach, left, follows, kind, size); \
    } \
    GH_FOR_AVX2 static emu_lanes name##_sweep(emu_access *access, const emu_reach *reach, emu_lanes left, \
                                              GH_UNUSED emu_lanes follows) { \
        return sweep_pages(access, reach, left, kind, size); \
    }
#define DEFINE_RUNNERS(size) DEFINE_RUNNER(read_##size, EMU_READ, size) DEFINE_RUNNER(write_##size, EMU_WRITE, size)

DEFINE_RUNNERS(1)
DEFINE_RUNNERS(2)
DEFINE_RUNNERS(4)
DEFINE_RUNNERS(8)
DEFINE_RUNNERS(16)

typedef struct runners {
    runner *baseline, *avx2, *sweep;
} runners;

#define THREE(name) \
    { name##_baseline, name##_avx2, name##_sweep }

// By the log of the size.
static const runners readers[] = {THREE(read_1), THREE(read_2), THREE(read_4), THREE(read_8), THREE(read_16)};
static const runners writers[] = {THREE(write_1), THREE(write_2), THREE(write_4), THREE(write_8), THREE(write_16)};

emu_lanes emu_access_plainly(emu_access *access, emu_lanes lanes, emu_lanes follows) {
    emu_warp *warp = access->warp;
    const emu_reach *reach = emu_reach_of(warp->worker, access->address[emu_first_lane(lanes)], access->size);
    unsigned size_log = (unsigned)__builtin_ctz(access->size);
    if (!reach || size_log >= GH_COUNT(readers)) return lanes;
    if (access->stored && (!reach->is_writable || access->stored->undefined || !emu_stores_unwatched(warp, lanes)))
        return lanes;
    warp->worker->changes += access->stored != NULL;
    const runners *three = &(access->stored ? writers : readers)[size_log];
    if (warp->level == GH_BASELINE) return three->baseline(access, reach, lanes, follows);
    if (!follows && warp->checks & GH_CHECK_RACE && !access->is_race_checked)
        lanes = three->sweep(access, reach, lanes, follows);
    return lanes ? three->avx2(access, reach, lanes, follows) : 0;
}
