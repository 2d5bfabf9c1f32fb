// Streams, and what orders them: events, gates and host callbacks.
//
// Work goes straight to the device unless something that is not ready stands before it. Held work moves only during a
// call that waits, or after an asynchronous callback. A stream whose callback has failed is in the error state: it
// drops its work until it is reset.
#pragma once

#include "runtime/core/runtime.h"

typedef struct gh_stream gh_stream;
typedef struct gh_event gh_event;
typedef struct gh_gate gh_gate;
typedef struct gh_callback gh_callback;

// `name` may be NULL.
GH_MUST_USE gh_status gh_stream_create(gh_device *device, const char *name, gh_stream **out);
// Makes a new stream one of CUDA's blocking streams: it and the default stream wait for each other's earlier work.
void gh_stream_make_blocking(gh_stream *stream);
bool gh_stream_is_blocking(const gh_stream *stream);
// Borrowed: it lasts as long as the runtime.
gh_stream *gh_default_stream(gh_device *device);
gh_stream *gh_stream_retain(gh_stream *stream);
// Never waits; queued work goes on.
void gh_stream_release(gh_stream *stream);
gh_device *gh_stream_device(const gh_stream *stream);
const char *gh_stream_name(const gh_stream *stream);
// Adds its state and pending work, in words.
void gh_stream_describe(gh_stream *stream, gh_text *out);

// After either of these, the work happens before whatever the host does next. They fail with a fault,
// GH_CALLBACK_FAILED, GH_DEADLOCK (for work behind a closed gate, or within a callback) or GH_INTERRUPTED.
GH_MUST_USE gh_status gh_stream_sync(gh_stream *stream);
GH_MUST_USE gh_status gh_device_sync(gh_device *device);
// Whether the stream is idle, without blocking; a true answer is a sync. For work that the host has not waited for, the
// first answer is no, as it may be on any GPU: a caller that ignores the answer must not gain order by it.
GH_MUST_USE gh_status gh_stream_query_reluctantly(gh_stream *stream, bool *out_done);
// The stream's failure, which then counts as delivered. Does not wait.
GH_MUST_USE gh_status gh_stream_status(gh_stream *stream);
void gh_stream_reset(gh_stream *stream);

GH_MUST_USE gh_status gh_stream_record(gh_stream *stream, gh_event **out);
GH_MUST_USE gh_status gh_stream_wait(gh_stream *stream, gh_event *event);
GH_MUST_USE gh_status gh_stream_wait_stream(gh_stream *stream, gh_stream *other);
GH_MUST_USE gh_status gh_event_sync(gh_event *event);
// Moves held work along without blocking. A true answer orders the host as gh_event_sync does.
GH_MUST_USE gh_status gh_event_query(gh_event *event, bool *out_done);
// The same, with the first answer of gh_stream_query_reluctantly.
GH_MUST_USE gh_status gh_event_query_reluctantly(gh_event *event, bool *out_done);
// Whether the host is ordered after it, and whether its record still waits on the host.
bool gh_event_is_awaited(gh_event *event);
bool gh_event_is_held(gh_event *event);
// Waits for both events without creating order or running callbacks, so neither may still be held.
GH_MUST_USE gh_status gh_event_elapsed(gh_event *start, gh_event *end, double *out_milliseconds);
void gh_event_describe(gh_event *event, gh_text *out);
gh_event *gh_event_retain(gh_event *event);
void gh_event_release(gh_event *event);

GH_MUST_USE gh_status gh_stream_gate(gh_stream *stream, gh_gate **out);
// Lets all submitted work finish first, so that a stream that lacks its wait has run before the held one starts. The
// held work is ordered after what the caller has waited for. Does nothing a second time.
GH_MUST_USE gh_status gh_gate_open(gh_gate *gate);
bool gh_gate_is_open(gh_gate *gate);
void gh_gate_release(gh_gate *gate);

typedef struct gh_callback_options {
    // Runs within a wait, with no lock held. It may queue work, but not wait. Its failure's message is kept.
    gh_status (*run)(void *context);
    // Called once nothing refers to the callback; it must not call the runtime. May be NULL.
    void (*release)(void *context);
    void *context;
    bool only_log;   // a failure is a warning, and the stream goes on
    bool own_thread; // only the thread that created the callback may run it
    // It runs on a thread of the runtime's, whether or not anyone waits. Since it may signal the host, its start orders
    // the host after the stream's earlier work.
    bool is_asynchronous;
    bool survives_faults; // it runs even if the device has been lost
} gh_callback_options;

typedef enum gh_callback_state {
    GH_CALLBACK_PENDING,
    GH_CALLBACK_DONE,
    GH_CALLBACK_FAILED_STATE,
    GH_CALLBACK_CANCELLED
} gh_callback_state;

// A callback may be queued many times. It is pending while any call is queued; then it has the last one's state.
typedef struct gh_callback_outcome {
    gh_callback_state state;
    uint64_t runs;
    const gh_report *error; // why it failed or was cancelled, or NULL; valid until its next call
} gh_callback_outcome;

gh_callback *gh_callback_create(gh_runtime *runtime, const gh_callback_options *options);
GH_MUST_USE gh_status gh_stream_callback(gh_stream *stream, gh_callback *callback);
gh_callback_outcome gh_callback_read_outcome(gh_callback *callback);
// Whether this thread is inside a callback, and inside an asynchronous one.
bool gh_is_in_callback(void);
bool gh_is_in_asynchronous_callback(void);
void gh_callback_release(gh_callback *callback);
