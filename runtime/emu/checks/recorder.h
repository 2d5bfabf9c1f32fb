// The race check's fast path for plain reads and writes of global memory.
//
// It takes an access if each earlier one that could race with it lies behind a barrier of its block, or is the same
// thread's. Otherwise it changes nothing, and race.c must look.
#pragma once

#include "runtime/emu/checks/shadow.h"

// One warp's access.
typedef struct emu_recorder {
    emu_warp *warp;
    gh_arena *arena;
    emu_access_kind kind;
    uint32_t site, size;
    unsigned refused_kinds; // a page that has had any of these is left alone
    emu_cell record;        // of lane 0
    emu_cell thread_bits;   // those of a record that name its block and thread
    emu_cell block_start;   // the records from before the barrier are the `before_barrier` numbers from here on
    uint64_t before_barrier;
} emu_recorder;

GH_INLINE emu_recorder emu_recorder_for(emu_warp *warp, const emu_instruction *instruction, emu_access_kind kind,
                                        uint32_t size, bool is_read_only) {
    const emu_record_layout *layout = &warp->worker->launch->records;
    const emu_block *block = warp->block;
    uint32_t site = emu_user_site(warp, warp->frame, instruction);
    bool may_meet_copy = kind == EMU_WRITE && block->has_async_checks;
    return (emu_recorder){
        .warp = warp,
        .arena = warp->worker->arena,
        .kind = kind,
        .site = site,
        .size = size,
        .refused_kinds = ~(unsigned)EMU_WEAK_KINDS | (unsigned)is_read_only << EMU_WRITE | may_meet_copy << EMU_READ,
        .record = emu_record_of(layout, block->index, block->order.now, site, warp->index * EMU_LANES, size),
        .thread_bits = UINT64_MAX << layout->block_shift | (EMU_MAX_THREADS - 1) << EMU_THREAD_SHIFT,
        .block_start = block->index << layout->block_shift,
        .before_barrier = (block->order.barrier_time + 1) << layout->time_shift};
}

GH_INLINE bool emu_recorder_suits(const emu_recorder *r, const emu_shadow *shadow) {
    return shadow && !(shadow->kinds & r->refused_kinds) && !shadow->flights &&
           (r->kind == EMU_READ || !shadow->extras);
}

// The slow half of the functions below: it completes and records a visit that races with nothing.
void emu_record_visit(emu_visit *visit);

// The recorder itself is not passed on, or the compiler would no longer know its constants.
GH_INLINE void emu_record_in_general(const emu_recorder *r, emu_shadow *shadow, unsigned lane, uint32_t at,
                                     uint32_t length) {
    emu_record_visit(&(emu_visit){.warp = r->warp,
                                  .shadow = shadow,
                                  .kind = r->kind,
                                  .site = r->site,
                                  .lane = lane,
                                  .size = r->size,
                                  .begin = at,
                                  .end = at + length});
}

GH_INLINE emu_cell emu_record_of_lane(const emu_recorder *r, unsigned lane) {
    return r->record + ((emu_cell)lane << EMU_THREAD_SHIFT);
}

// Whole sectors.

GH_INLINE emu_cell emu_sector_record(const emu_recorder *r, unsigned lane, uint32_t sector) {
    return emu_record_of_lane(r, lane) + ((emu_cell)sector * (EMU_SECTOR_BYTES / r->size) << EMU_THREAD_SHIFT);
}

GH_INLINE bool emu_sectors_precede(const emu_recorder *r, const emu_cell *cells, unsigned lane, uint32_t count) {
    emu_cell same_lanes = r->thread_bits | ((1 << EMU_THREAD_SHIFT) - 1), any = 0;
    for (uint32_t i = 0; i < count; i++) any |= cells[i];
    if (emu_is_split(any)) return false;
    for (uint32_t i = 0; any && i < count; i++) {
        emu_cell old = cells[i];
        if (old && (old ^ emu_sector_record(r, lane, i)) & same_lanes && old - r->block_start >= r->before_barrier)
            return false;
    }
    return true;
}

GH_INLINE bool emu_kind_precedes_sectors(const emu_recorder *r, emu_cell *const *planes, unsigned lane, uint32_t first,
                                         uint32_t count) {
    return !planes[0] || (emu_sectors_precede(r, planes[0] + first, lane, count) &&
                          (!planes[1] || emu_sectors_precede(r, planes[1] + first, lane, count)));
}

// Consecutive lanes from `lane` on fill the `count` sectors from `first` on.
GH_INLINE bool emu_record_sectors(const emu_recorder *r, emu_shadow *shadow, unsigned lane, uint32_t first,
                                  uint32_t count) {
    if (!emu_kind_precedes_sectors(r, shadow->planes[EMU_WRITE], lane, first, count)) return false;
    if (r->kind == EMU_WRITE && !emu_kind_precedes_sectors(r, shadow->planes[EMU_READ], lane, first, count))
        return false;
    emu_cell *cells = shadow->planes[r->kind][0];
    if (cells && (r->kind == EMU_WRITE || emu_sectors_precede(r, cells + first, lane, count))) {
        for (uint32_t i = 0; i < count; i++) cells[first + i] = emu_sector_record(r, lane, i);
    } else {
        emu_record_in_general(r, shadow, lane, first * EMU_SECTOR_BYTES, count * EMU_SECTOR_BYTES);
    }
    return true;
}

// Single lanes.

// For the `length` bytes at `offset` in a cell that is not split.
GH_INLINE bool emu_cell_precedes(const emu_recorder *r, emu_cell old, uint32_t offset, uint32_t length, emu_cell now) {
    return !old || old - r->block_start < r->before_barrier ||
           (length <= 1U << emu_size_log_of(old) && !((emu_advanced(old, offset) ^ now) & r->thread_bits));
}

GH_INLINE bool emu_plane_precedes(const emu_recorder *r, const emu_cell *cells, uint32_t at, emu_cell now) {
    emu_cell sector = cells[at / EMU_SECTOR_BYTES];
    if (!emu_is_split(sector)) return emu_cell_precedes(r, sector, at % EMU_SECTOR_BYTES, r->size, now);
    const emu_cell *words = emu_parts_of(sector) + at % EMU_SECTOR_BYTES / 4;
    uint32_t length = GH_MIN(r->size, 4), offset = r->size < 4 ? at % 4 : 0;
    for (uint32_t i = 0; i < r->size / length; i++) {
        if (!emu_is_split(words[i]) && !emu_cell_precedes(r, words[i], offset, length, now)) return false;
        for (uint32_t byte = offset; emu_is_split(words[i]) && byte < offset + length; byte++) {
            if (!emu_cell_precedes(r, emu_parts_of(words[i])[byte], 0, 1, now)) return false;
        }
    }
    return true;
}

GH_INLINE bool emu_kind_precedes(const emu_recorder *r, emu_cell *const *planes, uint32_t at, emu_cell now) {
    return !planes[0] ||
           (emu_plane_precedes(r, planes[0], at, now) && (!planes[1] || emu_plane_precedes(r, planes[1], at, now)));
}

GH_INLINE void emu_plane_set(const emu_recorder *r, emu_cell *cells, uint32_t at, emu_cell now) {
    emu_cell *parts = emu_split(r->arena, &cells[at / EMU_SECTOR_BYTES], EMU_SECTOR_BYTES) + at % EMU_SECTOR_BYTES / 4;
    if (r->size < 4) parts = emu_split(r->arena, parts, 4) + at % 4;
    for (uint32_t i = 0; i < (r->size < 4 ? r->size : r->size / 4); i++) parts[i] = now;
}

GH_INLINE bool emu_record_lane(const emu_recorder *r, emu_shadow *shadow, unsigned lane, uint32_t at) {
    emu_cell now = emu_record_of_lane(r, lane), *cells = shadow->planes[r->kind][0];
    if (!emu_kind_precedes(r, shadow->planes[EMU_WRITE], at, now)) return false;
    if (r->kind == EMU_WRITE && !emu_kind_precedes(r, shadow->planes[EMU_READ], at, now)) return false;
    if (cells && (r->kind == EMU_WRITE || emu_plane_precedes(r, cells, at, now))) {
        emu_plane_set(r, cells, at, now);
    } else {
        emu_record_in_general(r, shadow, lane, at, r->size);
    }
    return true;
}
