// Does a stretch of the history again on a scratch machine, and watches one element.
//
// The scratch machine has the same addresses, and its pages are recalled as they are first touched. Lost data is marked
// as undefined, so the init check tells whether it decided a branch or an address. If it did not, every store went
// where it went the first time. Nothing outside the scratch machine changes, and nothing is reported or printed.
#pragma once

#include "runtime/emu/provenance/history.h"

typedef struct emu_replay_plan {
    const emu_entry *first, *last;
    const emu_allocation *allocation; // a whole one
    int64_t offset;
    gh_type type;
    bool traces_origin;
    double deadline; // by gh_now
} emu_replay_plan;

// A line of a kernel, or an operation that is no kernel of the user's.
typedef struct emu_suspect {
    const emu_entry *entry; // NULL for none
    gh_report *place;       // NULL unless that is such a kernel
} emu_suspect;

typedef enum emu_lineage {
    EMU_AROSE,      // at `origin`
    EMU_MOVED,      // the same, but its line is in doubt; its message has the instruction
    EMU_LOADED,     // by `origin`, from its `buffer`, which the host or nothing had written
    EMU_UNSET,      // `origin` met an undefined value, as its message says
    EMU_FIRST_SEEN, // by `origin`; how it got there is not known
    EMU_CHOSEN,     // by `origin`, as a constant, perhaps in answer to an earlier NaN or infinity
    EMU_NO_KERNEL,  // none has loaded it
    EMU_EARLIER,    // than the first operation, or in lost data
    EMU_UNCLEAR,
} emu_lineage;

typedef struct emu_replay_result {
    // The operation after which nothing is certain, or NULL. Unless it has an obstacle or the time is up, it needed
    // lost data or took another course.
    const emu_entry *failed;
    bool is_out_of_time;
    emu_suspect writer; // the last among these operations
    bool has_value;     // it does not depend on lost data
    uint8_t value[8];
    // With `traces_origin`.
    emu_lineage lineage;
    emu_suspect origin;
    emu_suspect became_nan; // if it arose as an infinity
} emu_replay_result;

emu_replay_result emu_replay(const emu_machine *machine, const emu_replay_plan *plan);
void emu_replay_result_free(emu_replay_result *result);
