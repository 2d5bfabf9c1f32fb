// The bottom layer of the core: the runtime and its devices, the lock, what is kept for each thread, and the findings.
//
// A runtime has one backend and that backend's devices. All mutable state of the core hangs from struct gh_runtime.
// Higher layers keep their lists here too, as pointers to types that this layer never looks into.
//
// Invariants:
// - One recursive lock guards all of it. A public function takes the lock with GH_LOCKED. An internal one expects it
//   held, unless its comment says otherwise, and so does every call of the backend.
// - The lock is given up only to pause in a wait, and to run a callback or a reclaimer. Whoever calls something that
//   waits must expect any list to have changed afterwards.
// - Serial numbers rise in the order of the client's calls. Findings are sorted by them, not by when they were found.
#pragma once

#include <pthread.h>

#include "runtime/base/assert.h"
#include "runtime/base/map.h"
#include "runtime/core/allocator.h"
#include "runtime/core/checks.h"
#include "runtime/core/inject.h"
#include "runtime/core/state/clock.h"
#include "runtime/core/stream.h"
#include "runtime/core/transfer_guard.h"

typedef struct gh_op gh_op;

// How reports name an operation. The strings are literals or interned; all but `action` may be NULL.
typedef struct gh_op_label {
    uint64_t serial;
    const char *action; // "copy"
    const char *where, *stream, *kernel, *config;
    const char *graph_launch; // the line that launched the graph of which it is a node
    bool is_strict;           // it was queued in strict mode
} gh_op_label;

typedef GH_VEC(gh_stream *) gh_stream_list;
typedef GH_VEC(gh_storage *) gh_storage_list;

struct gh_device {
    gh_runtime *runtime;
    int ordinal;
    gh_device_info info;
    gh_stream *default_stream;
    gh_allocator *default_allocator;
    struct gh_own_kernels *own_kernels; // loaded on first use
    struct gh_result_page *spare_result_pages;
    struct gh_tally_page *spare_tally_pages;

    // The harness poisons buffers and fills zones ("preparations") on a stream of its own. Other streams wait for them.
    // The race check ignores those waits, which could otherwise hide one that the scenario lacks.
    gh_stream *own_stream;
    uint64_t preparations; // fills queued on it so far
    gh_marker *prepared;   // recorded after the latest of them, when a stream first has to wait for it

    // The order between the default stream and blocking streams.
    uint64_t default_work;           // operations queued on the default stream so far
    gh_stream_list ahead_of_default; // blocking streams with work that it has not waited for; each holds a reference
    size_t ahead_after_sweep;

    uint64_t reserved_bytes;       // of the reservations that are occupied
    gh_storage *buffers;           // a list of all that hold memory
    gh_storage_list pending_frees; // nothing uses these any more; their zones are checked before the memory goes

    gh_marker *epoch; // with the host's time at which it was reached, for the timeline
    double epoch_seconds;
};

typedef struct gh_numbering {
    uint64_t buffers, arrays, streams;
} gh_numbering;

typedef struct gh_findings {
    gh_report_list list;
    uint64_t latest_mark;
    gh_report *overflow; // stands for those beyond the limit
    gh_map warnings;     // given in this test
    gh_map doubts;       // the places of the doubts that this test has shown
    size_t warning_count;
} gh_findings;

typedef struct gh_order {
    gh_moment host;
    bool host_is_published; // an operation has copied this tick, so the host's next access must advance it
    gh_moment settled;      // happens before all future work, so older accesses can be forgotten
    uint32_t slot_count;
    GH_VEC(gh_moment) spare_slots; // the last moments of streams that are gone
    // Stand-ins for the blocks that kernels have allocated, which have a history but no storage; see schedule/races.c.
    gh_storage_list blocks;
    gh_map blocks_by_identity;
    size_t blocks_after_sweep;
} gh_order;

struct gh_runtime {
    pthread_mutex_t lock;
    int lock_depth;
    void (*before_unlock)(gh_runtime *runtime); // called once, when the lock is next given up altogether
    gh_backend *backend;
    gh_runtime_hooks hooks;
    const struct gh_schedule_hooks *schedule_hooks;
    gh_device *devices;
    int chosen;
    struct ptx_module *own_ptx;
    unsigned rewrites;              // the GH_REWRITE_ bits in force
    struct gh_regions *regions;     // what rewritten kernels may touch; see memory/regions.h
    struct gh_unchecked *unchecked; // what they leave out; see launch/unchecked.h

    gh_report *fault;
    bool fault_is_delivered;
    gh_report *interruption; // the failure of held work that was interrupted, until a wait returns it

    uint64_t serial;               // of the latest operation
    uint64_t latest_queued;        // of the latest on one of the scenario's streams
    uint64_t latest_possible_race; // of the latest that may have raced, with only a warning
    uint64_t latest_unbounded;     // of the latest that got a slice whose bounds this device cannot check
    uint64_t kernels_run;          // launches of the scenario's kernels, which alone can damage a zone
    uint64_t zones_checked;        // `kernels_run` at the last check of every zone
    uint64_t patterns;             // given out so far
    uint64_t widest_zone;
    uint64_t tracks;
    bool host_is_traced;
    uint64_t stamp; // a new value for each traversal, which marks the storages that it has seen
    uint64_t schedule_seed, rule_seed;
    gh_numbering numbering, top_level_numbering;
    bool is_top_level;

    gh_order order;
    size_t held_count;
    gh_stream_list holding; // have held work
    gh_stream_list active;  // have work that the host is not ordered after, or are in the error state
    size_t active_after_sweep;
    struct gh_pump_thread *pump_thread;             // started by the first asynchronous callback
    GH_VEC(struct gh_stream_error *) stream_errors; // not known to be delivered

    void *addresses;              // the storages that kernels can name, by address; see storage/addresses.h
    bool has_pools;               // some storage has had a partition
    bool are_pools_suspended;     // held work was queued before a suballocation was taken back
    struct gh_pointers *pointers; // memory that a program owns; see memory/owned.h
    gh_storage_list watched;      // host memory whose pages are protected; see schedule/host_watch.h

    struct gh_capturer *capturer;                                        // NULL unless launches are being captured
    void (*finding_seen)(gh_runtime *runtime, const gh_report *finding); // for a capture; may be NULL
    uint64_t pinned_seed; // if not 0, the seed of every launch, for the replay of a capture

    struct gh_provenance *provenance; // NULL unless the backend keeps a history; see launch/provenance.h
    struct gh_debugger *debugger;     // NULL unless there is one; see core/debugger.h
    bool is_at_stop;                  // a kernel stands in the middle of a launch, so buffers can only be read
    bool is_post_mortem;              // buffers can be read though the device is lost

    gh_findings findings;
    GH_VEC(gh_rule *) rules; // those that are open or have yet to fire
    unsigned scope_depth;
    unsigned strict_depth; // how many strict scopes are open; a strict run counts as one
    GH_VEC(gh_leak_watch *) leak_watches;
    gh_transfer_policy transfer_policy;
    gh_transfer_list transfer_log;
};

// A script line for a message. `where` is NULL for a call that no line has made.
static inline const char *gh_where_text(const char *where) { return where ? where : "?"; }
// The same for the middle of a sentence.
static inline const char *gh_where_in_words(const char *where) { return where ? where : "an unknown line"; }
