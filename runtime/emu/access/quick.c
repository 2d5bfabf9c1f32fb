// The fast path for shared, local and parameter memory: all lanes lie within one variable, and move defined bytes.
// It gives up before it has moved anything.
#include "runtime/emu/access/quick.h"
#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/shared_watch.h"

EMU_VECTORISED(survey) {
    const emu_access *access = operand[0];
    emu_places *places = operand[1];
    const uint64_t *address = access->address;
    uint32_t first_lane = emu_first_lane(active), size = access->size;
    uint64_t first = address[first_lane];
    uint32_t lowest = UINT32_MAX, highest = 0, varying = 0, gaps = 0, shift = places->lowest - (uint32_t)first;
    uint32_t lane_0 = places->lowest - first_lane * size, size_log = (uint32_t)__builtin_ctz(size);
    EMU_EACH_LANE (i) {
        uint32_t is_active = -(uint32_t)((active & emu_lane_bits[i]) != 0);
        uint32_t difference = (uint32_t)(address[i] ^ first) & is_active, at = ((uint32_t)first ^ difference) + shift;
        varying |= difference | (is_active & -(uint32_t)((uint32_t)((address[i] ^ first) >> 32) != 0));
        gaps |= (at - lane_0 - (i << size_log)) & is_active;
        lowest = GH_MIN(lowest, at);
        highest = GH_MAX(highest, at);
        places->at[i] = at;
    }
    places->varying = varying;
    places->lowest = lowest;
    places->end = highest + size;
    places->is_dense = !gaps && active == emu_lane_range(first_lane, emu_last_lane(active) + 1 - first_lane);
}

GH_INLINE uint64_t any_mark(const emu_mark *marks, uint32_t size) {
    uint64_t any = 0;
    for (uint32_t i = 0; i < size; i += 4) {
        uint64_t four = 0;
        memcpy(&four, marks + i, GH_MIN(size, 4) * sizeof *marks);
        any |= four;
    }
    return any;
}

GH_INLINE bool all_defined(const emu_storage *storage, const uint32_t *at, emu_lanes lanes, uint32_t size) {
    uint64_t any = 0;
    EMU_EACH_OF (lane, lanes) any |= any_mark(storage->marks + at[lane] + lane * storage->lane_stride, size);
    return !any;
}

GH_INLINE void load(emu_access *access, const emu_storage *storage, const uint32_t *at, uint32_t size) {
    uint8_t *to = access->loaded->bytes;
    const uint8_t *from = storage->bytes;
    uint32_t stride = storage->lane_stride;
    if (access->lanes == EMU_ALL_LANES && !stride) {
        EMU_EACH_LANE (lane) memcpy(to + lane * size, from + at[lane], size);
    } else {
        EMU_EACH_OF (lane, access->lanes) memcpy(to + lane * size, from + at[lane] + lane * stride, size);
    }
}

GH_INLINE void store(emu_access *access, const emu_storage *storage, const uint32_t *at, uint32_t size) {
    const uint8_t *from = access->stored->bytes;
    uint8_t *to = storage->bytes;
    emu_mark *marks = storage->marks;
    uint32_t stride = storage->lane_stride;
    EMU_EACH_OF (lane, access->lanes) {
        memcpy(to + at[lane] + lane * stride, from + lane * size, size);
        if (marks) memset(marks + at[lane] + lane * stride, EMU_DEFINED, size * sizeof *marks);
    }
}

GH_INLINE bool move_lanes(emu_access *access, const emu_storage *storage, const uint32_t *at, uint32_t size) {
    if (access->loaded && storage->marks && !all_defined(storage, at, access->lanes, size)) return false;
    if (!access->stored) load(access, storage, at, size);
    if (!access->loaded) store(access, storage, at, size);
    return true;
}

static bool move_scattered(emu_access *access, const emu_storage *storage, const uint32_t *at) {
    switch (access->size) {
    case 1: return move_lanes(access, storage, at, 1);
    case 2: return move_lanes(access, storage, at, 2);
    case 4: return move_lanes(access, storage, at, 4);
    case 8: return move_lanes(access, storage, at, 8);
    case 16: return move_lanes(access, storage, at, 16);
    default: return false;
    }
}

static bool move_dense(emu_access *access, const emu_storage *storage, const emu_places *places) {
    uint32_t start = emu_first_lane(access->lanes) * access->size, length = places->end - places->lowest;
    if (access->loaded && storage->marks && emu_count_undefined(storage->marks + places->lowest, length)) return false;
    if (access->update) return true;
    if (access->loaded) {
        memcpy(access->loaded->bytes + start, storage->bytes + places->lowest, length);
    } else {
        memcpy(storage->bytes + places->lowest, access->stored->bytes + start, length);
        if (storage->marks) emu_set_marks(storage->marks + places->lowest, length, EMU_DEFINED);
    }
    return true;
}

// Most variables are filled once, from the start, and then their marks need never be looked at again.
static bool is_known_defined(emu_block *block, const emu_storage *storage, uint32_t end) {
    enum { STEP = 16 };
    const emu_variable *variable = storage->variable;
    uint32_t *known = &block->defined_bytes[storage->number];
    while (variable->start + *known < end && variable->start + *known + STEP <= storage->size &&
           !any_mark(storage->marks + variable->start + *known, STEP)) {
        *known += STEP;
    }
    return variable->start + *known >= end;
}

// Whether the access may go ahead without the race check seeing it span by span.
static bool passes_race_check(emu_access *access, const emu_places *places) {
    if (!(access->warp->checks & GH_CHECK_RACE)) return true;
    if (emu_locks_watch(access)) return false;
    if (access->ordering & EMU_READS_FLAG || (access->ordering && emu_order_has_releases(access))) return false;
    access->is_race_checked = emu_watch_defers(access, places);
    if (access->is_race_checked && access->warp->block->async) {
        emu_async_observe(access, access->warp->block, places->at, access->lanes);
    }
    return access->is_race_checked;
}

static bool access_shared(emu_access *access, emu_storage *storage, const emu_places *places) {
    emu_warp *warp = access->warp;
    if (!passes_race_check(access, places)) return false;
    if (storage->marks && is_known_defined(warp->block, storage, places->end)) storage->marks = NULL;
    if (!(places->is_dense ? move_dense(access, storage, places) : move_scattered(access, storage, places->at)))
        return false;
    if (access->stored) {
        warp->worker->changes +=
            !access->update || access->update(access, access->lanes, storage->bytes, places->at, PTX_SHARED);
    }
    return true;
}

bool emu_access_quickly(emu_access *access, ptx_space space) {
    uint64_t first = access->address[emu_first_lane(access->lanes)];
    if (access->stored && (access->stored->undefined || space == PTX_PARAM)) return false;
    if (access->update && space != PTX_SHARED) return false;

    emu_storage storage;
    emu_find_storage(access->warp, space, first - (access->space == space ? 0 : emu_generic_base(space)), &storage);
    const emu_variable *variable = storage.variable;
    if (!variable || storage.offset < 0 || storage.owner != access->warp->block) return false;
    emu_places places;
    places.lowest = variable->start + (uint32_t)storage.offset;
    survey[access->warp->level](NULL, (void *[]){access, &places}, access->lanes);
    if (places.varying >> EMU_VARIABLE_WINDOW_BITS || (places.varying | first) & (access->size - 1)) return false;
    if (places.lowest < variable->start || places.end - access->size >= variable->start + variable->size ||
        places.end > variable->start + variable->size) {
        return false;
    }
    return space == PTX_SHARED ? access_shared(access, &storage, &places) : move_scattered(access, &storage, places.at);
}
