// The checks, and the access that they are shown.
//
// Each check observes: none changes what a correct kernel computes, and each can be switched off alone. A check adds
// what it finds to its worker's list (findings.h), which the launch merges and reports at its end. Only a defect after
// which the kernel cannot go on stops the launch.
//
// The race check has three parts. order.c knows which accesses happen before a thread's next one. shadow.c remembers
// who has accessed each byte. race.c asks the shadow for earlier accesses that are not ordered, and exemptions.c rules
// on each. init.c, choice.c and arithmetic.c follow values instead, through registers and memory.
//
// Invariants:
// - A span is consecutive lanes at consecutive addresses, within one page of one buffer or variable.
// - The race check sees a span before its bytes move, and under the page's lock if the launch has several threads.
// - Deferred accesses to shared memory are recorded before anything but a warp's barrier changes what is ordered.
// - A block's time never goes back, and its latest barrier is not in the future.
#pragma once

#include "runtime/emu/machine/machine.h"

// What the lanes load or store: an access's `size` bytes for each, one lane after another.
typedef struct emu_payload {
    uint8_t *bytes;      // `storage`, or a register that has this layout
    emu_lanes undefined; // the lanes with an undefined byte; `marks` and `origins` hold only for these
    _Alignas(64) uint8_t storage[EMU_LANES * EMU_MAX_ACCESS_BYTES];
    emu_mark marks[EMU_LANES * EMU_MAX_ACCESS_BYTES];
    emu_origin origins[EMU_LANES]; // of a load
} emu_payload;

static inline void emu_payload_init(emu_payload *payload) {
    payload->bytes = payload->storage;
    payload->undefined = 0;
}

// How a strong access takes part in ordering others.
enum {
    EMU_ACQUIRES = 1,
    EMU_RELEASES = 2,
    EMU_OBSERVES = 4,  // the thread learns the value, so a later fence acquires what was released with it
    EMU_PUBLISHES = 8, // it releases what an earlier fence covered
    EMU_BLOCK_ONLY = 16,
    EMU_REPLACES = 32,       // an update whose new value does not depend on the old one
    EMU_READS_FLAG = 64,     // a poll, in a kernel where the word may otherwise be taken for volatile data
    EMU_WHOLE_CLUSTER = 128, // widens EMU_BLOCK_ONLY
};

typedef struct emu_access emu_access;

// For each lane in turn, copies `memory + at[lane]` to the loaded payload and updates it. Returns whether any changed.
typedef bool emu_updater(emu_access *access, emu_lanes lanes, uint8_t *memory, const uint32_t *at, ptx_space space);

// Applies a reduction in global memory; see access/sums.h.
struct emu_sum;
typedef void emu_reducer(const struct emu_sum *sum);

struct emu_access {
    _Alignas(64) uint64_t address[EMU_LANES + 1]; // the last lets a loop look one lane ahead
    emu_warp *warp;
    const emu_instruction *instruction;
    emu_lanes lanes;
    emu_lanes reported; // their addresses were undefined, which has been reported
    ptx_space space;
    emu_access_kind kind;
    unsigned ordering;
    uint32_t size;   // of a lane's access, and its alignment: a power of two
    uint32_t length; // less than `size` if only the start is accessed
    emu_payload *loaded;
    const emu_payload *stored;
    emu_updater *update;
    emu_reducer *reduce; // as well, if the update is relaxed, has the device's scope and gives no result
    void *context;
    bool is_async;        // a write by cp.async
    bool is_mbarrier;     // an mbarrier's instruction makes it
    bool is_read_only;    // a read through the cache that writes do not reach
    bool is_race_checked; // the race check has already seen all of it
    bool has_dropped;     // the latest span was not inside
};

// Consecutive lanes of an access, at consecutive addresses in one page of one buffer or variable.
typedef struct emu_span {
    unsigned lane, count;
    uint32_t length; // of them all
    ptx_space space;
    const gh_identity *identity;
    int64_t offset; // in that
    uint8_t *bytes;
    emu_mark *marks;  // outside global memory, and if definedness is tracked
    emu_block *owner; // in shared memory
    // In global and constant memory.
    const emu_allocation *allocation;
    emu_page *page;
    uint32_t at;           // in the page, or in the block's shared memory
    const char *operation; // the name of the asynchronous operation whose range this is part of, or NULL
} emu_span;

// An asynchronous operation, while its instruction runs. isa/effects/completion.h fills it in.
typedef struct emu_operation {
    emu_warp *warp;
    const emu_instruction *instruction;
    emu_lanes lanes;
    const char *name;
    bool has_read_undefined;
    bool is_generic;        // it is not in the async proxy, so it needs no proxy fence
    emu_ticket ticket;      // its completion,
    emu_ticket read_ticket; // and that of its reads, which may come sooner
    uint32_t mbarrier;
    // For async_watch.c.
    uint32_t issuer;    // 0 until it is needed
    uint64_t passed[4]; // the latest tickets that were found to be complete
    uint32_t passed_count;
    uint32_t asked_warps;                 // a bit for each warp of its block for which the next is set:
    uint64_t fenced_until[EMU_MAX_WARPS]; // that warp's accesses before this time are behind a proxy fence
} emu_operation;

static inline emu_witness emu_operation_witness(const emu_operation *operation) {
    return emu_witness_in(operation->warp, operation->warp->frame, operation->instruction,
                          emu_first_lane(operation->lanes));
}

static inline emu_witness emu_access_witness(const emu_access *access, unsigned lane) {
    return emu_witness_in(access->warp, access->warp->frame, access->instruction, lane);
}
