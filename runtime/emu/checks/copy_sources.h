// A cp.async reads its source at some time up to its wait, so a write there must be ordered after that wait.
//
// The shadow has the read as made at the copy's start. Each warp also keeps the addresses of its latest copies, and a
// write to a page that has been read looks through those of its block. So a copy costs next to nothing.
#pragma once

#include "runtime/emu/checks/checks.h"

// Remembers the lanes of `read`, and returns the copy's number in its warp.
uint64_t emu_sources_add(const emu_access *read);
// Some lanes have waited for that copy; or some thread has, at an mbarrier, and then the copy is forgotten.
void emu_sources_finish(emu_warp *warp, uint64_t number, emu_lanes lanes, bool by_mbarrier);
// For a write to global memory, in a block that has made copies.
void emu_sources_check(const emu_access *write, const emu_span *span);
