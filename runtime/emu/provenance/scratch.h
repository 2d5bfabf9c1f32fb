// A machine with the allocations of another, whose pages start as the history recalls them.
#pragma once

#include "runtime/emu/provenance/history.h"
#include "runtime/emu/provenance/nonfinite.h"

// It is its machine's watcher. Its user sets the watcher's `changing`, and may set `stored` and `compute`.
typedef struct emu_scratch {
    emu_watcher watcher;
    emu_machine *machine;
    uint32_t era; // it starts as the other machine was before this operation
    bool marks_nonfinite;
    gh_type raw_type; // what a buffer of bytes is taken to hold
    bool has_lost_data;
    emu_taints taints;
} emu_scratch;

// `scratch` has its `era`, `marks_nonfinite` and `raw_type`, and is otherwise all zeros.
GH_MUST_USE gh_status emu_scratch_open(emu_scratch *scratch, const emu_machine *original);
void emu_scratch_close(emu_scratch *scratch);

// Recalls the pages of a range, as a copy needs first. A kernel's are recalled as it touches them.
GH_MUST_USE gh_status emu_scratch_recall(emu_scratch *scratch, uint64_t address, uint64_t bytes);
GH_MUST_USE gh_status emu_scratch_upload(emu_scratch *scratch, const emu_entry *upload);
// Marks each unmarked non-finite element that these bytes of a page are part of.
void emu_scratch_mark_nonfinite(const emu_scratch *scratch, const emu_allocation *allocation, int64_t offset,
                                uint32_t length, emu_mark mark);
