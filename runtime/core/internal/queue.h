// Operations, and the scheduler that submits them.
//
// An operation is first held, on the host. It is submitted once it is at the head of its stream and ready, is then in
// flight, and is destroyed when the device is known to have finished it.
#pragma once

#include "runtime/core/internal/storage.h"

typedef struct gh_op gh_op;

typedef enum gh_readiness {
    GH_READY,
    GH_SOON,  // it becomes ready unaided
    GH_STUCK, // other held work, or the script, must act first
} gh_readiness;

typedef struct gh_op_class {
    const char *action; // "copy"
    // It runs on the host once all earlier work has finished, and is over when it returns.
    bool on_host;
    bool runs_user_code;
    bool survives_errors;                 // it also runs on a stream in the error state
    gh_readiness (*readiness)(gh_op *op); // NULL for always ready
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
    gh_origin origin;
    gh_moment queued_after;
    GH_VEC(gh_use) uses;
    uint64_t scalars; // as in gh_visit
    bool is_held;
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

    gh_op_list held;
    bool is_running;            // an operation has left `held` and not yet returned
    bool is_holding, is_active; // it is in the runtime's list of that name, which holds a reference

    const gh_op *launched;     // the running operation, once its kernel is in flight
    gh_op_list unsealed;       // in flight, with no marker behind them yet
    struct gh_ledger *ledgers; // the results of their zone checks
    struct gh_batch *oldest, *newest;
    uint64_t preparations_seen;
};

struct gh_event {
    size_t references;
    gh_device *device;
    gh_origin origin;
    uint64_t track;
    bool is_submitted;
    gh_marker *marker; // NULL if its record was cancelled
    gh_moment moment;
    gh_stream_error *error;
};

static inline gh_runtime *gh_runtime_of(const gh_op *op) { return op->stream->device->runtime; }

// queue.c

// A zeroed struct of `size` bytes that starts with a gh_op.
void *gh_op_create(const gh_op_class *class, size_t size, gh_stream *stream);
void gh_op_use(gh_op *op, gh_view view, unsigned accesses, gh_precision precision);
void gh_op_destroy(gh_op *op);
// Destroys an operation that will never run.
void gh_op_cancel(gh_op *op);
void gh_op_list_add(gh_op_list *list, gh_op *op);
gh_op *gh_op_list_take(gh_op_list *list);

// Takes the operation. It fails only if it could be submitted at once, and the backend refused it.
GH_MUST_USE gh_status gh_enqueue(gh_op *op);
// Submits all held work that is ready, and says what becomes of the rest.
gh_readiness gh_pump(gh_runtime *runtime, bool run_user_code);
void gh_cancel_held(gh_runtime *runtime);

// flight.c

void gh_flight_add(gh_op *op);
// Destroys what has finished, without blocking. True if nothing is left in flight.
bool gh_flight_poll(gh_stream *stream);
// Adds the operations in flight to `out`, oldest first.
typedef GH_VEC(const gh_op *) gh_op_refs;
void gh_flight_list(const gh_stream *stream, gh_op_refs *out);
// Makes the queue of the operation's stream wait for the harness's fills of whatever it may touch.
GH_MUST_USE gh_status gh_await_preparations(gh_op *op);
// Announces a fill on the device's own stream.
void gh_note_preparation(gh_device *device);

// wait.c

// Runs held work, callbacks included, until `goal` is ready. Fails with the fault, GH_DEADLOCK or GH_INTERRUPTED.
GH_MUST_USE gh_status gh_wait_until(gh_runtime *runtime, gh_readiness (*goal)(void *context), void *context);
// Waits for the stream and orders the host after it. Also fails with the stream's error.
GH_MUST_USE gh_status gh_wait_for_stream(gh_stream *stream);
// Waits for one device, or for all if that is NULL, and orders the host after what has finished, even on GH_DEADLOCK.
GH_MUST_USE gh_status gh_wait_for_device(gh_runtime *runtime, gh_device *device);
// These wait for submitted work alone: of all streams, and of one. They create no order, and a fault stays undelivered.
GH_MUST_USE gh_status gh_drain(gh_runtime *runtime);
GH_MUST_USE gh_status gh_drain_stream(gh_stream *stream);
// Fails within a callback, and once the device's loss has been delivered.
GH_MUST_USE gh_status gh_require_may_wait(gh_runtime *runtime);
// Lets the device work for a moment, without the lock. `turns` counts the calls of one wait.
void gh_pause(gh_runtime *runtime, unsigned *turns);

// stream.c

gh_stream *gh_stream_new(gh_device *device, const char *name, bool is_own);
GH_MUST_USE gh_status gh_stream_require_queue(gh_stream *stream);
void gh_stream_activate(gh_stream *stream);
// Drops the streams whose work the host is ordered after from the active list.
void gh_sweep_streams(gh_runtime *runtime);

// stream_error.c

// Puts the stream in the error state, unless it is in it already. Takes the report.
void gh_stream_fail(gh_stream *stream, gh_report *report);
// Replaces `*to`; `from` may be NULL.
void gh_stream_error_assign(gh_stream_error **to, gh_stream_error *from);
// A copy of the report; NULL for NULL.
GH_MUST_USE gh_status gh_stream_error_deliver(gh_stream_error *error);
// The oldest failure that nobody has seen, which then counts as delivered; or NULL.
GH_MUST_USE gh_status gh_take_unseen_stream_error(gh_runtime *runtime);

// gate.c

extern const gh_op_class gh_gate_op_class;

// callback.c

// The operation of the callback that this thread is running, or NULL.
gh_op *gh_running_callback(void);
