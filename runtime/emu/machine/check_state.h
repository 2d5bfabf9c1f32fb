// What the checks keep in a launch, a worker, a block and a warp.
#pragma once

#include "runtime/base/arena.h"

#include "runtime/emu/lanes.h"
#include "runtime/emu/memory/memory.h"
#include "runtime/emu/program.h"

typedef struct emu_clock emu_clock;

// A thread at a line.
typedef struct emu_witness {
    uint64_t block;
    uint32_t thread, site;
} emu_witness;

// All but plain reads and writes are strong, in the words of the PTX memory model.
typedef enum emu_access_kind {
    EMU_READ,
    EMU_WRITE,
    EMU_STRONG_READ,
    EMU_STRONG_WRITE,
    EMU_UPDATE,
    EMU_VOLATILE_READ,
    EMU_VOLATILE_WRITE,
    // The rest occur only in shadows. These have the scope of one block, in memory that others can reach:
    EMU_BLOCK_READ,
    EMU_BLOCK_WRITE,
    EMU_BLOCK_UPDATE,
    EMU_SIGHTING,      // a strong read that has seen the latest strong write
    EMU_RETIRED_WRITE, // a strong store for which a later update stands; the footprint still needs it
    EMU_ACCESS_KINDS
} emu_access_kind;

// Sets of those, with a bit for each.
enum {
    EMU_WEAK_KINDS = 1 << EMU_READ | 1 << EMU_WRITE,
    EMU_VOLATILE_KINDS = 1 << EMU_VOLATILE_READ | 1 << EMU_VOLATILE_WRITE,
    EMU_BLOCK_KINDS = 1 << EMU_BLOCK_READ | 1 << EMU_BLOCK_WRITE | 1 << EMU_BLOCK_UPDATE,
    EMU_LOAD_KINDS = 1 << EMU_READ | 1 << EMU_STRONG_READ | 1 << EMU_VOLATILE_READ | 1 << EMU_BLOCK_READ,
    EMU_STORE_KINDS = 1 << EMU_WRITE | 1 << EMU_STRONG_WRITE | 1 << EMU_VOLATILE_WRITE | 1 << EMU_BLOCK_WRITE,
    EMU_UPDATE_KINDS = 1 << EMU_UPDATE | 1 << EMU_BLOCK_UPDATE,
    EMU_WRITE_KINDS = EMU_STORE_KINDS | EMU_UPDATE_KINDS,
    EMU_STRONG_WRITE_KINDS = EMU_WRITE_KINDS & ~EMU_WEAK_KINDS,
    // Recording these later, past barriers of their warp, comes to the same.
    EMU_TIMELESS_KINDS = EMU_WEAK_KINDS | 1 << EMU_UPDATE,
};

static inline bool emu_is_among(emu_access_kind kind, unsigned kinds) { return kinds >> kind & 1; }

typedef enum emu_scope { EMU_BLOCK_SCOPE, EMU_CLUSTER_SCOPE, EMU_DEVICE_SCOPE, EMU_SCOPES } emu_scope;

// What a thread has learnt of the accesses of others.
typedef struct emu_knowledge {
    emu_clock *before;             // those that are ordered before its next one
    emu_clock *fenced[EMU_SCOPES]; // those that its next strong write releases
    emu_clock *seen[EMU_SCOPES];   // those that its next fence acquires
} emu_knowledge;

// The completion of asynchronous operations, as a time on the clock of an agent: an mbarrier, or a queue of groups.
typedef struct emu_ticket {
    uint64_t block;
    uint32_t agent, time;
} emu_ticket;

// What an mbarrier, or a cluster's barrier, has gathered.
typedef struct emu_phases {
    emu_knowledge gathering, completed;
    emu_ticket next;     // of the current phase; all zeros until an operation counts on it
    bool has_operations; // asynchronous ones complete in the current phase
    // If they did in the latest completed phase: its ticket, and by warp a bit for each wait that has failed since.
    emu_ticket late;
    uint32_t failed_waits[EMU_MAX_WARPS];
} emu_phases;

// A block's clock advances at each event that gives order. An access bears the time at which it was made.
typedef struct emu_block_order {
    uint64_t now;
    uint64_t barrier_time; // of the latest barrier of the whole block
    emu_knowledge common;
    uint32_t informed_warps; // a bit for each warp whose lanes know more
    gh_map releases;         // by address: what has been released there to the block
    gh_map begun;            // by thread and address: what the first half of a release or acquire pattern holds
    gh_map phases;           // by address: an mbarrier's emu_phases
    uint32_t agent_count;
    bool has_triggered; // it has let dependent launches start
} emu_block_order;

typedef struct emu_warp_order {
    uint64_t sync_time; // of the latest barrier of the whole warp
    uint32_t epoch;     // that began then; see checks/stamps.h
    emu_lanes informed; // the lanes that know more than their block does
    emu_knowledge *lanes;
    struct emu_lock *locks;         // by lane; NULL until one has made a compare-and-swap
    emu_lanes unfenced[EMU_SCOPES]; // the lanes that have not acquired since their latest swap,
    emu_lanes careless;             // and those that stored meanwhile
} emu_warp_order;

// Where the fields of a record of an access lie. They are as wide as the launch needs, and the time has the rest.
typedef struct emu_record_layout {
    uint8_t time_shift, block_shift;
    uint8_t clock_levels;
    uint8_t slot_bits, view_shift; // of a number in a clock; see order.c
    uint64_t last_time;
} emu_record_layout;

typedef enum emu_pattern {
    EMU_SCATTERED,
    EMU_DENSE,   // consecutive lanes fill [lowest, end)
    EMU_UNIFORM, // all are at `lowest`
} emu_pattern;

// Where the lanes of an access lie: in the storage of a block or a frame, or counted from the start of a page.
typedef struct emu_places {
    uint32_t lowest, end; // they bound the bytes
    emu_lanes lanes;
    uint8_t size, pattern;
    uint32_t at[EMU_LANES]; // it may be unset unless they are scattered; an idle lane has some active one's
} emu_places;

// Sets `at`.
static inline void emu_list_places(emu_places *places) {
    if (places->pattern == EMU_SCATTERED) return;
    uint32_t step = places->pattern == EMU_DENSE ? places->size : 0, first = emu_first_lane(places->lanes);
    uint32_t lowest = places->lowest, last = places->end - lowest - places->size;
    EMU_EACH_LANE (i) places->at[i] = lowest + GH_MIN((i - first) * step, last);
}

// A warp's access to shared memory that has been found to race with nothing so far, and has not been recorded.
typedef struct emu_deferred {
    uint32_t site, epoch;
    uint8_t warp, kind;
    bool supersedes, is_stamped;
    emu_places places;
} emu_deferred;

enum { EMU_MAX_POSTPONED = 64 };

// A load that the race check has yet to see. It lapses at the end of its stretch of straight code.
typedef struct emu_postponed {
    const struct emu_instruction *load;
    uint64_t strand_run; // with `budget`, tells one execution of the stretch from the next
    int32_t budget;
    emu_lanes lanes;
    uint64_t address[EMU_LANES];
} emu_postponed;

// Room for the records that a shadow keeps beside its planes.
typedef struct emu_extras {
    struct emu_extra *spare;
    uint32_t count;
    bool overflowed;
} emu_extras;

// The accesses to a block's shared memory since its latest barrier.
typedef struct emu_shared_watch {
    GH_VEC(emu_deferred) deferred;
    unsigned kinds;        // a bit for each kind among them
    uint32_t phase, epoch; // the epoch that began at the barrier, never 0, and the latest; see checks/stamps.h
    uint8_t refinements;   // how many times the stamps' granules have been halved
    // The memory is cut into 64 zones. These have a bit for each that has had such an access.
    uint8_t zone_shift;
    uint64_t written_zones, zones[EMU_ACCESS_KINDS];
    // The first `scanned` deferred accesses have been stamped if they have one of these kinds and zones.
    uint64_t stamped_zones;
    unsigned stamped_kinds;
    size_t scanned;
    int32_t *stamps[EMU_ACCESS_KINDS];
    struct emu_shadow **shadows; // by page
    uint32_t *in_flight;         // by word: the thread and site of a cp.async that has not been waited for
    uint32_t in_flight_count;
    uint64_t flight_zones; // those that may have any
    emu_extras extras;
    gh_arena arena;
} emu_shared_watch;

// Some consecutive words of a buffer or variable, which threads may poll.
typedef struct emu_flag_group {
    const gh_identity *identity;
    uint64_t number;
} emu_flag_group;

// What a clock was last found to know of a thread.
typedef struct emu_lookup {
    uint64_t serial, thread, time;
} emu_lookup;

typedef struct emu_touched_page {
    const emu_allocation *allocation;
    emu_page *page;
    int64_t offset;
} emu_touched_page;

// Bytes of one buffer that a fast path may access with no more look-ups. All zeros has none.
typedef struct emu_reach {
    uint64_t first, bytes;
    uint64_t origin; // the address of the allocation's offset 0
    const emu_allocation *allocation;
    unsigned uses; // all that the launch may do with the allocation; see pointers.h
    bool is_writable;
} emu_reach;

typedef struct emu_findings {
    GH_VEC(struct emu_finding *) list;
    gh_map by_key;
    struct emu_finding *latest;
    uint64_t position; // of the running block
} emu_findings;

typedef struct emu_remembered_mark {
    const void *what;
    uint32_t site;
    emu_mark mark;
} emu_remembered_mark;

typedef struct emu_mark_cache {
    emu_remembered_mark entries[64];
} emu_mark_cache;
