// All lanes lie within one variable and move defined bytes, or within one buffer that one_way.h is for.
// It gives up before it has moved anything.
#include "runtime/emu/access/quick.h"
#include "runtime/emu/access/one_way.h"
#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/shared_watch.h"

// Sets the places to the addresses' low halves. Returns the lowest address, or 0 if they are misaligned or far apart.
GH_INLINE uint64_t survey(const emu_access *access, emu_lanes active, emu_places *places) {
    const uint64_t *address = access->address;
    uint32_t first_lane = emu_first_lane(active), size = access->size, size_log = (uint32_t)__builtin_ctz(size);
    uint64_t first = address[first_lane];
    uint32_t lowest = UINT32_MAX, highest = 0, varying = 0, far = 0, gaps = 0;
    uint32_t lane_0 = (uint32_t)first - first_lane * size;
    EMU_EACH_LANE (i) {
        uint32_t is_active = active == EMU_ALL_LANES ? UINT32_MAX : -(uint32_t)((active & emu_lane_bits[i]) != 0);
        uint32_t difference = (uint32_t)(address[i] ^ first) & is_active, low = (uint32_t)first ^ difference;
        varying |= difference;
        far |= (uint32_t)((address[i] ^ first) >> 32) & is_active;
        gaps |= (low - lane_0 - (i << size_log)) & is_active;
        lowest = GH_MIN(lowest, low);
        highest = GH_MAX(highest, low);
        places->at[i] = low;
    }
    if (far || (varying | first) & (size - 1) || highest - lowest > INT32_MAX) return 0;
    bool is_dense = !gaps && active == emu_lane_range(first_lane, emu_last_lane(active) + 1 - first_lane);
    places->lowest = lowest;
    places->end = highest + size;
    places->lanes = active;
    places->size = (uint8_t)size;
    places->pattern = is_dense ? EMU_DENSE : varying ? EMU_SCATTERED : EMU_UNIFORM;
    return first >> 32 << 32 | lowest;
}

GH_INLINE void move_places(emu_places *places, uint32_t lowest) {
    uint32_t shift = lowest - places->lowest;
    EMU_EACH_LANE (i) places->at[i] += shift;
    places->lowest += shift;
    places->end += shift;
}

GH_INLINE void load(emu_access *access, const uint8_t *from, const emu_places *places, uint32_t size) {
    uint8_t *to = access->loaded->bytes;
    if (access->lanes != EMU_ALL_LANES) {
        EMU_EACH_OF (lane, access->lanes) memcpy(to + lane * size, from + places->at[lane], size);
    } else if (places->pattern == EMU_DENSE) {
        memcpy(to, from + places->lowest, size * EMU_LANES);
    } else {
        EMU_EACH_LANE (lane) memcpy(to + lane * size, from + places->at[lane], size);
    }
}

GH_INLINE bool move_lanes(emu_access *access, const emu_storage *storage, const emu_places *places, uint32_t size) {
    if (access->loaded && storage->marks && !emu_places_are_defined(storage->marks, places, size)) return false;
    if (!access->stored) load(access, storage->bytes, places, size);
    if (!access->loaded) emu_store_places(storage->bytes, places, access->stored->bytes, size);
    if (!access->loaded && storage->marks) emu_define_places(storage->marks, places, size);
    return true;
}

GH_INLINE bool move(emu_access *access, const emu_storage *storage, const emu_places *places) {
    switch (access->size) {
    case 1: return move_lanes(access, storage, places, 1);
    case 2: return move_lanes(access, storage, places, 2);
    case 4: return move_lanes(access, storage, places, 4);
    case 8: return move_lanes(access, storage, places, 8);
    case 16: return move_lanes(access, storage, places, 16);
    default: return move_lanes(access, storage, places, EMU_MAX_ACCESS_BYTES);
    }
}

// Whether the access may go ahead without the race check seeing it span by span.
static bool passes_race_check(emu_access *access, const emu_places *places) {
    if (!(access->warp->checks & GH_CHECK_RACE)) return true;
    if (emu_locks_watch(access)) return false;
    if (access->ordering & EMU_READS_FLAG || (access->ordering && emu_order_has_releases(access))) return false;
    access->is_race_checked = emu_watch_passes(access, places);
    if (access->is_race_checked && access->warp->block->async) {
        emu_async_observe(access, access->warp->block, places->at, access->lanes);
    }
    return access->is_race_checked;
}

GH_INLINE bool access_variable(emu_access *access, ptx_space space, uint64_t address, emu_places *places) {
    emu_warp *warp = access->warp;
    emu_storage storage;
    uint32_t place;
    if (!emu_find_place(warp, space, address, places->end - places->lowest, &storage, &place)) return false;
    move_places(places, place);
    if (space == PTX_LOCAL) emu_spread_places(places, storage.lane_stride);
    if (space == PTX_SHARED && !passes_race_check(access, places)) return false;
    if (space == PTX_SHARED && emu_learn_defined(warp->block, storage.number, places->end)) storage.marks = NULL;
    if (!move(access, &storage, places)) return false;
    if (space == PTX_SHARED && access->stored) {
        warp->worker->changes +=
            !access->update || access->update(access, access->lanes, storage.bytes, places->at, PTX_SHARED);
    }
    return true;
}

static bool read_buffer(emu_access *access, const emu_reach *reach, uint64_t start, const emu_places *places) {
    _Alignas(64) uint8_t all[EMU_LANES * EMU_MAX_ACCESS_BYTES];
    uint8_t *to = access->loaded->bytes;
    bool is_whole = access->lanes == EMU_ALL_LANES;
    if (!emu_read_one_way(access->warp, reach, start, places, !access->is_race_checked, is_whole ? to : all))
        return false;
    EMU_EACH_OF (lane, is_whole ? 0 : access->lanes)
        memcpy(to + lane * access->size, all + lane * access->size, access->size);
    return true;
}

GH_INLINE bool access_buffer(emu_access *access, const emu_reach *reach, uint64_t address, emu_places *places) {
    uint32_t place = address % EMU_PAGE_BYTES;
    if (emu_reach_of(access->warp->worker, address, places->end - places->lowest) != reach) return false;
    move_places(places, place);
    return access->reduce ? emu_reduce_one_way(access, reach, address - place, places)
                          : read_buffer(access, reach, address - place, places);
}

// `reach` is NULL outside global memory.
GH_VECTORISED(run, (emu_access * access, ptx_space space, const emu_reach *reach, bool *is_done),
              (access, space, reach, is_done)) {
    emu_places places;
    uint64_t address = access->lanes == EMU_ALL_LANES ? survey(access, EMU_ALL_LANES, &places)
                                                      : survey(access, access->lanes, &places);
    if (!address || reach) {
        *is_done = address && access_buffer(access, reach, address, &places);
        return;
    }
    *is_done =
        access_variable(access, space, address - (access->space == space ? 0 : emu_generic_base(space)), &places);
}

static bool goes_one_way(const emu_access *access, const emu_reach *reach) {
    if (!access->reduce) return access->kind == EMU_READ && !access->ordering && emu_is_only_read(reach);
    return reach->uses == EMU_REDUCES_THROUGH && reach->is_writable && !emu_order_may_publish(access);
}

bool emu_access_quickly(emu_access *access, ptx_space space) {
    const emu_reach *reach = NULL;
    if (access->stored && (access->stored->undefined || space == PTX_PARAM)) return false;
    if (space == PTX_GLOBAL || space == PTX_CONST) {
        reach = emu_reach_of(access->warp->worker, access->address[emu_first_lane(access->lanes)], access->size);
        if (!reach || !goes_one_way(access, reach)) return false;
    } else if (access->update && (space != PTX_SHARED || emu_watcher_of_updates(access))) {
        return false;
    }
    bool is_done;
    run[access->warp->level](access, space, reach, &is_done);
    return is_done;
}
