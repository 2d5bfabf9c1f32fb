// The fast path for plain reads and writes of global memory, however scattered.
#pragma once

#include "runtime/emu/access/reach.h"
#include "runtime/emu/checks/recorder.h"

// Whether the lanes may store without checks/locks.c seeing it.
GH_INLINE bool emu_stores_unwatched(const emu_warp *warp, emu_lanes lanes) {
    return !(warp->order.unfenced[EMU_DEVICE_SCOPE] & lanes && warp->worker->launch->request->is_strict);
}

// Whether the page, which is locked if need be, is ready for the recorder's access. `r` is NULL if races are not
// checked.
GH_INLINE bool emu_page_suits(const emu_warp *warp, const emu_page *page, emu_access_kind kind, const emu_recorder *r) {
    if (!page->bytes || (r && !emu_recorder_suits(r, page->shadow))) return false;
    return kind == EMU_READ || emu_page_is_open(&warp->worker->launch->machine->memory, page);
}

// Starts to fetch what scattered lanes will need.
void emu_prefetch_lanes(const emu_access *access);
// Does the first of the lanes, for as long as nothing is unusual. Returns those that are left.
emu_lanes emu_access_plainly(emu_access *access, emu_lanes lanes, emu_lanes follows);
