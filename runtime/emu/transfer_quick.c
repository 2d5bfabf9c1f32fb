// The fast path for shared, local and parameter memory: all lanes lie within one variable, and move defined bytes.
// It gives up before it has changed anything but `loaded`.
#include "runtime/emu/checks/checks.h"

typedef struct survey {
    _Alignas(64) uint32_t at[EMU_LANES]; // an idle lane has the first active one's
    uint64_t varying;                    // the address bits in which active lanes differ
    uint32_t lowest, highest;            // of `at`
    uint32_t shift;                      // from the low half of an address to `at`
} survey;

EMU_VECTORISED(survey_addresses) {
    const uint64_t *address = operand[0];
    survey *found = operand[1];
    uint64_t first = address[emu_first_lane(active)], varying = 0;
    uint32_t lowest = UINT32_MAX, highest = 0, shift = found->shift;
    EMU_EACH_LANE (i) {
        uint64_t difference = (address[i] ^ first) & (uint64_t)(int64_t) - ((active & emu_lane_bits[i]) != 0);
        uint32_t at = (uint32_t)(first ^ difference) + shift;
        varying |= difference;
        lowest = GH_MIN(lowest, at);
        highest = GH_MAX(highest, at);
        found->at[i] = at;
    }
    found->varying = varying;
    found->lowest = lowest;
    found->highest = highest;
}

EMU_INLINE uint64_t any_mark(const emu_mark *marks, uint32_t size) {
    uint64_t any = 0;
    for (uint32_t i = 0; i < size; i += 4) {
        uint64_t four = 0;
        memcpy(&four, marks + i, GH_MIN(size, 4) * sizeof *marks);
        any |= four;
    }
    return any;
}

EMU_INLINE bool all_defined(const emu_storage *storage, const uint32_t *at, emu_lanes lanes, uint32_t size) {
    uint64_t any = 0;
    if (!storage->marks) return true;
    EMU_EACH_OF (lane, lanes) any |= any_mark(storage->marks + at[lane] + lane * storage->lane_stride, size);
    return !any;
}

EMU_INLINE void load(emu_transfer *transfer, const emu_storage *storage, const uint32_t *at, uint32_t size) {
    uint8_t *to = transfer->loaded->bytes;
    const uint8_t *from = storage->bytes;
    uint32_t stride = storage->lane_stride;
    EMU_EACH_OF (lane, transfer->lanes) memcpy(to + lane * size, from + at[lane] + lane * stride, size);
}

EMU_INLINE void store(emu_transfer *transfer, const emu_storage *storage, const uint32_t *at, uint32_t size) {
    const uint8_t *from = transfer->stored->bytes;
    uint8_t *to = storage->bytes;
    emu_mark *marks = storage->marks;
    uint32_t stride = storage->lane_stride;
    EMU_EACH_OF (lane, transfer->lanes) {
        memcpy(to + at[lane] + lane * stride, from + lane * size, size);
        if (marks) memset(marks + at[lane] + lane * stride, EMU_DEFINED, size * sizeof *marks);
    }
}

EMU_INLINE bool update(emu_transfer *transfer, const emu_storage *storage, const uint32_t *at, uint32_t size) {
    bool changed = false;
    EMU_EACH_OF (lane, transfer->lanes) {
        memcpy(transfer->loaded->bytes + lane * size, storage->bytes + at[lane], size);
        changed |= transfer->update(transfer, lane, storage->bytes + at[lane], PTX_SHARED);
    }
    return changed;
}

EMU_INLINE bool move_lanes(emu_transfer *transfer, const emu_storage *storage, ptx_space space, const uint32_t *at,
                           uint32_t size) {
    if (transfer->loaded && !all_defined(storage, at, transfer->lanes, size)) return false;
    bool changed = transfer->stored;
    if (transfer->update) {
        changed = update(transfer, storage, at, size);
    } else if (transfer->loaded) {
        load(transfer, storage, at, size);
    } else {
        store(transfer, storage, at, size);
    }
    if (space == PTX_SHARED) transfer->warp->worker->changes += changed;
    return true;
}

static bool move_by_size(emu_transfer *transfer, const emu_storage *storage, ptx_space space, const uint32_t *at) {
    switch (transfer->size) {
    case 1: return move_lanes(transfer, storage, space, at, 1);
    case 2: return move_lanes(transfer, storage, space, at, 2);
    case 4: return move_lanes(transfer, storage, space, at, 4);
    case 8: return move_lanes(transfer, storage, space, at, 8);
    case 16: return move_lanes(transfer, storage, space, at, 16);
    default: return false;
    }
}

// Whether the access may go ahead without the race check seeing it span by span.
static bool passes_race_check(emu_transfer *transfer, const uint32_t *at) {
    if (!(transfer->warp->checks & GH_CHECK_RACE)) return true;
    if (transfer->is_async || (transfer->ordering && emu_order_has_releases(transfer))) return false;
    return transfer->is_vetted = emu_watch_defers(transfer, at);
}

bool emu_transfer_quickly(emu_transfer *transfer) {
    uint64_t first = transfer->address[emu_first_lane(transfer->lanes)];
    ptx_space space = transfer->space == PTX_GENERIC ? emu_space_of(first) : transfer->space;
    if (space == PTX_GLOBAL || space == PTX_CONST) return false;
    if (transfer->stored && (transfer->stored->undefined || space == PTX_PARAM)) return false;
    if (transfer->update && space != PTX_SHARED) return false;

    emu_storage storage =
        emu_storage_at(transfer->warp, space, first - (transfer->space == space ? 0 : emu_generic_base(space)));
    const emu_variable *variable = storage.variable;
    if (!variable || variable->size < transfer->size) return false;
    survey found;
    found.shift = variable->start + (uint32_t)storage.offset - (uint32_t)first;
    survey_addresses[transfer->warp->level](NULL, (void *[]){transfer->address, &found}, transfer->lanes);
    if (found.varying >> EMU_VARIABLE_WINDOW_BITS || (found.varying | first) & (transfer->size - 1)) return false;
    if (found.lowest < variable->start || found.highest > variable->start + variable->size - transfer->size)
        return false;

    if (space == PTX_SHARED && !passes_race_check(transfer, found.at)) return false;
    return move_by_size(transfer, &storage, space, found.at);
}
