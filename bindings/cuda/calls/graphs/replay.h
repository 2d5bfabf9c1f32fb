// Queuing a graph's nodes on streams.
#pragma once

#include "bindings/cuda/calls/graphs/graph.h"

// What an executable graph keeps between launches. All zeros but the name is a new one.
typedef struct gh_lanes {
    const char *name; // interned
    GH_VEC(gh_stream *) streams;
    gh_event *latest; // the end of the latest launch, which the next waits for
} gh_lanes;

// Queues the nodes behind the stream's work, and the stream behind them. The graph has no cycle and is the caller's
// alone, who must not hold the handles' lock. With `frees_first`, what its last launch left allocated is freed.
GH_MUST_USE gh_status gh_replay(gh_call *call, gh_stream *stream, const gh_graph *graph, gh_lanes *lanes,
                                bool frees_first);
void gh_lanes_free(gh_lanes *lanes);
