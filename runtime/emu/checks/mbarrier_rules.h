// The rules for using an mbarrier. Each function is for one lane of an access that was inside its variable. Those that
// check return false if they ended the launch.
#pragma once

#include "runtime/emu/checks/checks.h"

// What an arrival, or a change of the transaction count, is about to do.
typedef struct emu_mbarrier_step {
    bool arrives, drops, expects, completes, must_not_complete;
    uint64_t count, pending; // of arrivals: this one's, and those still missing before it
    int64_t transactions;    // after it
    int64_t bytes;           // that it expects, or if negative delivers
} emu_mbarrier_step;

bool emu_mbarrier_check_init(const emu_access *access, unsigned lane, uint64_t count);
bool emu_mbarrier_check_inval(const emu_access *access, unsigned lane);
bool emu_mbarrier_check_valid(const emu_access *access, unsigned lane);
bool emu_mbarrier_check_step(const emu_access *access, unsigned lane, const emu_mbarrier_step *step);
// For a wait that returned true.
void emu_mbarrier_note_wait(const emu_access *access, unsigned lane);
// For a block that has exited.
void emu_mbarrier_end_block(emu_block *block);
// If one of the block's mbarriers lacks only bytes, a report of `kind` at its expect_tx; else NULL.
gh_report *emu_mbarrier_explain_stall(const emu_block *block, gh_kind kind);
