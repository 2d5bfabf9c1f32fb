// The events of the timeline, as the `trace` hook gets them. The host and each stream have a track.
#pragma once

#include <stdint.h>

typedef enum gh_trace_kind {
    GH_TRACE_TRACK_NAME, // comes before the track's first event; only `track` and `name` matter
    GH_TRACE_SPAN,       // an operation, or a wait of the host
    GH_TRACE_MARK,       // an instant: a finding, a fault, a rule that fired
    GH_TRACE_ARROW_TAIL, // where an event was recorded
    GH_TRACE_ARROW_HEAD, // where a stream waited for it
} gh_trace_kind;

// The strings last only for the call, and may hold any bytes.
typedef struct gh_trace_event {
    gh_trace_kind kind;
    uint64_t track;
    const char *category, *name;
    double seconds;                               // by gh_now(), so that several processes can share a timeline
    double duration;                              // of a span, in seconds
    uint64_t arrow;                               // the same at both ends of an arrow, and unique in this runtime
    const char *where, *config, *buffer, *detail; // each may be NULL
} gh_trace_event;
