// Locks that are taken without an acquire.
#pragma once

#include "runtime/emu/checks/checks.h"

// After a compare-and-swap.
void emu_locks_note_swap(const emu_access *access, const emu_payload *expected);
void emu_locks_note_acquire(emu_warp *warp, emu_lanes lanes, unsigned ordering);
// For a plain or volatile store by a warp that has unfenced lanes.
void emu_locks_note_store(const emu_access *access);
// Whether a lane's strong write is an unlock that must release nothing.
bool emu_locks_withhold(const emu_access *access, unsigned lane, emu_scope scope);
