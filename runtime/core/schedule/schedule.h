// The scheduler: operations, the streams that order them, and the host's waits.
//
// Everything that is queued on a stream is an operation, and its class says what it does. It has three states:
//
//   held       On the host, in `stream->held`. It stays there while an earlier operation does, or while it is not ready
//              (a closed gate, an event that is not recorded yet, a callback outside a wait). Most are never held.
//   running    Its class's `run` is submitting it to the backend. Its uses have just been checked for races.
//   in flight  Submitted. Operations in flight are sealed into batches, each with one marker behind it, and are
//              destroyed once the device has reached that marker.
//
// An operation that cannot run, after a fault or on a stream in the error state, is cancelled instead.
//
// Invariants:
// - A stream runs one operation at a time, in the order in which they were queued.
// - The backend gets only work that can finish unaided. Whatever depends on the host is held here.
// - An operation keeps all that it uses alive until it is destroyed, and gains no use once it has run.
// - Held work moves only in gh_pump. The waiting thread pumps, and for deferred work so does a thread of the
// runtime's own.
// - Order is what CUDA promises, not what happened. It is kept in vector clocks, and a wait of the harness's own adds
//   none, so a missing sync is reported however the timing fell.
// - A stream with work is in `runtime->active`, and one with held work in `runtime->holding` too. Each list holds a
//   reference. `runtime->held_count` is the number of operations that are held.
// - The first fault is stored, and is delivered to the client once. After that, calls fail with GH_DEVICE_LOST.
#pragma once

#include "runtime/core/storage/storage.h"

typedef enum gh_readiness {
    GH_READY,
    GH_SOON,  // it will become ready if the caller only waits
    GH_STUCK, // other held work, or the script, must act first
} gh_readiness;

typedef struct gh_op_class {
    const char *action; // "copy"
    // It runs on the host once all earlier work has finished, and is over when it returns.
    bool on_host;
    bool runs_user_code;
    bool is_gate;                         // it only holds back what follows, and is no work itself
    bool survives_errors;                 // it also runs on a stream in the error state
    bool survives_faults;                 // and once the device is lost
    gh_readiness (*readiness)(gh_op *op); // NULL for always ready
    gh_stream *(*awaits)(gh_op *op);      // the stream that must move for it to be ready, if any; may be NULL
    gh_status (*run)(gh_op *op);          // NULL for nothing
    void (*cancel)(gh_op *op);            // instead of `run`; may be NULL
    void (*destroy)(gh_op *op);           // may be NULL
} gh_op_class;

enum { GH_USE_READS = 1 << GH_READ, GH_USE_WRITES = 1 << GH_WRITE, GH_USE_UPDATES = 1 << GH_ATOMIC };

typedef struct gh_use {
    gh_view view;
    unsigned accesses; // GH_USE_ bits, for the race check; with none, the use only keeps the view alive
    gh_precision precision;
    uint64_t part; // tells apart launches that reach the view through different parts of one table
} gh_use;

// The start of each kind's own struct.
struct gh_op {
    const gh_op_class *class;
    gh_op *next;
    gh_stream *stream;
    gh_op_label label;
    gh_moment queued_after;
    GH_VEC(gh_use) uses;
    uint64_t scalars; // as in gh_access_record
    bool is_held;
    bool talks_to_host; // a kernel that the host may follow by polling mapped memory
    // It may wait for the host, so only the pump thread runs it. That thread counts it from when it is queued.
    bool is_deferred, is_pump_job;
    bool is_needed;   // a wait cannot end without it
    bool is_implicit; // a record or wait that orders the default stream and a blocking one, and is no work for either
    struct gh_span *span; // for the timeline
};

typedef struct gh_op_list {
    gh_op *first, *last;
    size_t count;
} gh_op_list;

// A failure that has put streams in the error state.
typedef struct gh_stream_error {
    size_t references;
    gh_report *report;
    bool is_delivered;
} gh_stream_error;

struct gh_stream {
    size_t references;
    gh_device *device;
    const char *name; // interned
    uint64_t track;
    bool is_traced;
    gh_queue *queue; // made on first use
    bool is_own;     // the harness's, which takes no part in ordering
    gh_moment moment;
    gh_stream_error *error;
    bool has_said_no; // to the latest reluctant query
    gh_op_label latest_launch;
    uint64_t latest_launch_tick; // of `moment`; 0 if there has been none

    bool is_blocking, is_ahead_of_default;
    uint64_t default_work_seen; // `device->default_work` when it last waited for the default stream

    gh_op_list held;
    bool is_running;            // an operation has left `held` and not yet returned
    bool is_holding, is_active; // it is in the runtime's list of that name, which holds a reference

    const gh_op *launched;               // the running operation, once its kernel is in flight
    gh_op_list unsealed;                 // in flight, with no marker behind them yet
    struct gh_result_page *result_pages; // the results of their zone checks
    struct gh_batch *oldest, *newest;
    uint64_t preparations_seen;
};

struct gh_event {
    size_t references;
    gh_device *device;
    gh_op_label label;
    uint64_t track;
    bool is_submitted;
    gh_stream *stream; // valid until it is submitted
    bool has_said_no;  // to a reluctant query
    gh_marker *marker; // NULL if its record was cancelled
    gh_moment moment;
    gh_stream_error *error;
};

static inline gh_runtime *gh_runtime_of(const gh_op *op) { return op->stream->device->runtime; }

typedef GH_VEC(const gh_op *) gh_op_refs;

// What the scheduler needs from the memory layer above it. gh_runtime_open connects the two.
typedef struct gh_schedule_hooks {
    // A batch is about to get its marker. This may submit more work, and its result stays with the batch.
    struct gh_result_page *(*batch_sealed)(gh_stream *stream);
    // The batch has finished, or the device is lost. Takes that result.
    void (*batch_retired)(gh_device *device, struct gh_result_page *result_pages);
    // A wait has succeeded, and is about to return. This may wait for the harness's own stream.
    gh_status (*wait_over)(gh_device *device);
} gh_schedule_hooks;
