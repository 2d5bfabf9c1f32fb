// Data races: two accesses to the same bytes, one a write and one not strong, with no order between them.
#pragma once

#include "runtime/emu/checks/checks.h"

// Before the bytes move.
void emu_race_observe(const emu_access *access, const emu_span *span);
// Remembers an access as made now, and checks nothing.
void emu_race_record(const emu_access *access, const emu_span *span);
// For a read of global memory through the read-only cache, which no write of the launch may precede.
void emu_race_check_read_only(const emu_access *access, const emu_span *span);
// For a lane's free of a block of the heap, which every access to it must precede.
void emu_race_check_free(emu_warp *warp, const emu_instruction *call, unsigned lane, const emu_allocation *block);

// "read", "atomic update" and so on.
const char *emu_action_name(emu_access_kind kind);
// The shadow of the span's page, made if need be.
struct emu_shadow *emu_global_shadow(emu_worker *worker, const emu_span *span);
emu_extras *emu_global_extras(emu_worker *worker);
