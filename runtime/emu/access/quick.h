// The fast paths that take a whole access at once, and what they share with isa/effects/direct.c.
#pragma once

#include "runtime/emu/access/access.h"

// Runs an access in one go, if nothing about it is unusual. `space` is its first lane's.
bool emu_access_quickly(emu_access *access, ptx_space space);

// Finds the variable of the warp's own that holds all `length` bytes at `address`, and their place in its storage.
GH_INLINE bool emu_find_place(const emu_warp *warp, ptx_space space, uint64_t address, uint32_t length,
                              emu_storage *storage, uint32_t *out_place) {
    emu_find_storage(warp, space, address, storage);
    const emu_variable *variable = storage->variable;
    if (!variable || storage->owner != warp->block) return false;
    *out_place = variable->start + (uint32_t)storage->offset;
    return storage->offset >= 0 && storage->offset + length <= variable->size;
}

// Most shared variables are filled once, from the start, and then their marks need never be looked at again.
GH_INLINE bool emu_is_known_defined(const emu_block *block, uint64_t variable, uint32_t end) {
    return !block->shared_marks || block->variables[variable].start + block->defined_bytes[variable] >= end;
}

// The same, after a look at the marks from where they were known.
GH_INLINE bool emu_learn_defined(emu_block *block, uint64_t variable, uint32_t end) {
    enum { STEP = 16 };
    if (emu_is_known_defined(block, variable, end)) return true;
    uint32_t start = block->variables[variable].start, known = start + block->defined_bytes[variable];
    uint32_t limit = block->worker->launch->shared_bytes;
    while (known < end && known + STEP <= limit && !emu_any_mark(block->shared_marks + known, STEP)) known += STEP;
    block->defined_bytes[variable] = known - start;
    return known >= end;
}

// In these, `size` is the places' own, as a constant.

GH_INLINE bool emu_places_are_defined(const emu_mark *marks, const emu_places *places, uint32_t size) {
    if (places->pattern == EMU_UNIFORM) return !emu_any_mark(marks + places->lowest, size);
    if (places->pattern == EMU_DENSE && places->lanes == EMU_ALL_LANES)
        return !emu_any_mark(marks + places->lowest, size * EMU_LANES);
    if (places->lanes == EMU_ALL_LANES) return !emu_any_mark_at(marks, places->at, EMU_LANES, size);
    bool any = false;
    EMU_EACH_OF (lane, places->lanes) any |= emu_any_mark(marks + places->at[lane], size);
    return !any;
}

GH_INLINE void emu_define_places(emu_mark *marks, const emu_places *places, uint32_t size) {
    if (places->pattern == EMU_UNIFORM) {
        emu_clear_marks(marks + places->lowest, size);
    } else if (places->pattern == EMU_DENSE && places->lanes == EMU_ALL_LANES) {
        emu_clear_marks(marks + places->lowest, size * EMU_LANES);
    } else if (places->lanes == EMU_ALL_LANES) {
        _Pragma("GCC unroll 8") for (unsigned lane = 0; lane < EMU_LANES; lane++)
            emu_clear_marks(marks + places->at[lane], size);
    } else {
        EMU_EACH_OF (lane, places->lanes) emu_clear_marks(marks + places->at[lane], size);
    }
}

// `values` has one lane after another. The last lane to store at a place wins.
GH_INLINE void emu_store_places(uint8_t *bytes, const emu_places *places, const uint8_t *values, uint32_t size) {
    if (places->lanes == EMU_ALL_LANES) {
        _Pragma("GCC unroll 8") for (unsigned lane = 0; lane < EMU_LANES; lane++)
            memcpy(bytes + places->at[lane], values + lane * size, size);
    } else {
        EMU_EACH_OF (lane, places->lanes) memcpy(bytes + places->at[lane], values + lane * size, size);
    }
}

// Each lane has its own copy of a local variable.
GH_INLINE void emu_spread_places(emu_places *places, uint32_t lane_stride) {
    EMU_EACH_LANE (i) places->at[i] += i * lane_stride;
    places->pattern = EMU_SCATTERED;
}
