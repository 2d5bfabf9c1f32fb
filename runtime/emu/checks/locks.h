// Locks that are taken without an acquire.
#pragma once

#include "runtime/emu/checks/checks.h"

// After a compare-and-swap.
void emu_locks_note_swap(const emu_access *access, const emu_payload *expected);
void emu_locks_note_acquire(emu_warp *warp, emu_lanes lanes, unsigned ordering);

// Whether emu_locks_note_store must see this access.
static inline bool emu_locks_watch(const emu_access *access) {
    return access->warp->order.unfenced[EMU_DEVICE_SCOPE] & access->lanes &&
           (access->kind == EMU_WRITE || access->kind == EMU_VOLATILE_WRITE) &&
           access->warp->worker->launch->request->is_strict;
}

void emu_locks_note_store(const emu_access *access, const emu_span *span);
// Whether a lane's strong write is an unlock that must release nothing to other blocks.
bool emu_locks_withhold(const emu_access *access, unsigned lane);
// After a lane's strong write has made its release.
void emu_locks_note_release(const emu_access *access, unsigned lane);
