#include "runtime/emu/access/plain.h"

// Each step needs what the one before has fetched, and the lanes' misses overlap within a step.
void emu_prefetch_lanes(const emu_access *access) {
    emu_worker *worker = access->warp->worker;
    const emu_reach *reach = emu_reach_of(worker, access->address[emu_first_lane(access->lanes)], access->size);
    const emu_cell *cells[EMU_LANES];
    emu_lanes found = 0;
    // With other threads about, a page may only be looked at under its lock.
    EMU_EACH_OF (lane, reach && !worker->launch->is_parallel ? access->lanes : 0) {
        uint64_t address = access->address[lane], at = address % EMU_PAGE_BYTES;
        const emu_page *page = address - reach->first < reach->bytes ? emu_page_in(reach, address) : NULL;
        if (!page || !page->bytes) continue;
        __builtin_prefetch(page->bytes + at);
        if (page->marks) __builtin_prefetch(page->marks + at);
        if (!page->shadow || !page->shadow->planes[access->kind][0]) continue;
        __builtin_prefetch(cells[lane] = page->shadow->planes[access->kind][0] + at / EMU_SECTOR_BYTES);
        found |= emu_lane_bit(lane);
    }
    EMU_EACH_OF (lane, found) {
        if (emu_is_split(*cells[lane]))
            __builtin_prefetch(emu_parts_of(*cells[lane]) + access->address[lane] % EMU_SECTOR_BYTES / 4);
    }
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

#define DEFINE_RUNNER(name, kind, size) \
    GH_VECTORISED(name, (emu_access * access, const emu_reach *reach, emu_lanes *left, emu_lanes follows), \
                  (access, reach, left, follows)) { \
        *left = run_lanes(access, reach, *left, follows, kind, size); \
    }
#define DEFINE_RUNNERS(size) DEFINE_RUNNER(read_##size, EMU_READ, size) DEFINE_RUNNER(write_##size, EMU_WRITE, size)

DEFINE_RUNNERS(1)
DEFINE_RUNNERS(2)
DEFINE_RUNNERS(4)
DEFINE_RUNNERS(8)
DEFINE_RUNNERS(16)

// By the log of the size.
static __typeof__(&read_1[0]) const readers[] = {read_1, read_2, read_4, read_8, read_16};
static __typeof__(&read_1[0]) const writers[] = {write_1, write_2, write_4, write_8, write_16};

emu_lanes emu_access_plainly(emu_access *access, emu_lanes lanes, emu_lanes follows) {
    emu_warp *warp = access->warp;
    const emu_reach *reach = emu_reach_of(warp->worker, access->address[emu_first_lane(lanes)], access->size);
    unsigned size_log = (unsigned)__builtin_ctz(access->size);
    if (!reach || size_log >= GH_COUNT(readers)) return lanes;
    if (access->stored && (!reach->is_writable || access->stored->undefined || !emu_stores_unwatched(warp, lanes)))
        return lanes;
    warp->worker->changes += access->stored != NULL;
    (access->stored ? writers : readers)[size_log][warp->level](access, reach, &lanes, follows);
    return lanes;
}
