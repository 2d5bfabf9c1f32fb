// The runtime and its devices. One recursive lock guards every object of the core; the functions that the internal
// headers declare expect it held.
#pragma once

#include <pthread.h>

#include "runtime/base/map.h"
#include "runtime/core/allocator.h"
#include "runtime/core/checks.h"
#include "runtime/core/inject.h"
#include "runtime/core/internal/history.h"
#include "runtime/core/stream.h"
#include "runtime/core/transfer_guard.h"

typedef GH_VEC(gh_stream *) gh_stream_list;
typedef GH_VEC(gh_storage *) gh_storage_list;

struct gh_device {
    gh_runtime *runtime;
    int ordinal;
    gh_device_info info;
    gh_stream *default_stream;
    gh_allocator *default_allocator;
    struct gh_own_kernels *own_kernels; // loaded on first use
    struct gh_ledger *spare_ledgers;

    // The harness fills and checks on a stream of its own, which the others wait for without gaining any order.
    gh_stream *own_stream;
    uint64_t preparations; // fills queued on it so far
    gh_marker *prepared;   // behind the latest of them, once a stream has needed that

    gh_storage *buffers;       // a list of all that hold memory
    gh_storage_list graveyard; // nothing uses these any more; their zones are checked before the memory goes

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
    gh_map doubts;       // the places of those that were shown in this test
    size_t warning_count;
} gh_findings;

typedef struct gh_order {
    gh_moment host;
    bool host_is_published; // an operation has seen this tick, so the host's next access needs a new one
    gh_moment settled;      // all work that is yet to be submitted follows it
    uint32_t slot_count;
    GH_VEC(gh_moment) spare_slots; // the last moments of streams that are gone
} gh_order;

struct gh_runtime {
    pthread_mutex_t lock;
    int lock_depth;
    gh_backend *backend;
    gh_runtime_hooks hooks;
    gh_device *devices;
    int chosen;
    struct ptx_module *own_ptx;

    gh_report *fault;
    bool fault_is_delivered;
    gh_report *interruption; // of held work, until a wait returns it

    uint64_t serial;           // of the latest operation
    uint64_t latest_queued;    // of the latest on one of the scenario's streams
    uint64_t latest_doubt;     // of the latest that may have raced, with only a warning
    uint64_t latest_unbounded; // of the latest that got a slice whose bounds this device cannot check
    uint64_t kernels_run;      // the scenario's: only they can damage a zone
    uint64_t zones_checked;    // `kernels_run` at the last check of every zone
    uint64_t patterns;         // given out so far
    uint64_t widest_zone;
    uint64_t tracks;
    bool host_is_traced;
    uint64_t stamp; // marks the storages that one walk has met
    uint64_t schedule_seed, rule_seed;
    gh_numbering numbering, top_level_numbering;
    bool is_top_level;

    gh_order order;
    size_t held_count;
    gh_stream_list holding; // have held work
    gh_stream_list active;  // have work that the host is not ordered after, or are in the error state
    size_t active_after_sweep;
    GH_VEC(struct gh_stream_error *) stream_errors; // not known to be delivered

    gh_findings findings;
    GH_VEC(gh_rule *) rules; // those that are open or have yet to fire
    unsigned scope_depth;
    unsigned strict_depth; // how many strict scopes are open; a strict run counts as one
    GH_VEC(gh_leak_watch *) leak_watches;
    gh_guard_setting guard;
    gh_transfer_list transfer_log;
};

gh_runtime *gh_lock(gh_runtime *runtime);
void gh_unlock(gh_runtime *const *runtime);
// Holds the lock until the end of the block.
#define GH_LOCKED(runtime) __attribute__((cleanup(gh_unlock), unused)) gh_runtime *const locked_ = gh_lock(runtime)
// Lets go of the lock, however often it is held, and takes it back.
int gh_suspend_lock(gh_runtime *runtime);
void gh_resume_lock(gh_runtime *runtime, int depth);

#define GH_BACKEND(runtime, call, ...) (runtime)->backend->calls->call((runtime)->backend, __VA_ARGS__)

const char *gh_caller(void);
bool gh_is_own_work(void);
// The origin of an operation that begins now.
gh_origin gh_new_origin(gh_runtime *runtime, const char *action);

// Fails with GH_DEVICE_LOST once a fault has been delivered.
GH_MUST_USE gh_status gh_require_device(gh_runtime *runtime);
// Keeps a status that loses the device for the next wait; returns any other.
GH_MUST_USE gh_status gh_defer_fault(gh_runtime *runtime, gh_status status);
// For a call that cannot go on without its result: a fault is delivered at once.
GH_MUST_USE gh_status gh_surface_fault(gh_runtime *runtime, gh_status status);
// The fault the first time, GH_DEVICE_LOST after that, NULL if there is none.
GH_MUST_USE gh_status gh_deliver_fault(gh_runtime *runtime);
// For the harness's own bookkeeping, without which no verdict holds: any failure loses the device. True on success.
bool gh_must_succeed(gh_runtime *runtime, gh_status status);
// For releasing: a failure is a warning.
void gh_should_succeed(gh_runtime *runtime, gh_status status);
