// A lane is a stream that runs a chain of nodes. A node may follow a lane's last one only if that is its ancestor, so
// the streams add no order that the edges lack. Its other edges become waits for events.
#include "bindings/cuda/calls/graphs/replay.h"

#include "runtime/core/checks.h"

typedef struct lane {
    gh_device *device;
    const gh_node *last;
    uint32_t length;
    gh_stream *stream; // once it has begun
} lane;

typedef struct step {
    uint32_t lane;
    GH_VEC(uint32_t) known; // for each lane, how many of its nodes are this one or its ancestors
    bool is_awaited;        // from another lane
    bool is_programmatic;
    gh_event *done;
} step;

typedef struct plan {
    GH_VEC(lane) lanes;
    step *steps; // by the node's index
} plan;

typedef struct replay {
    gh_call *call;
    gh_lanes *pool;
    size_t streams_taken; // the first of the pool's
    bool frees_first;
} replay;

static void learn(step *self, size_t number, uint32_t count) {
    while (self->known.count <= number) GH_PUSH(&self->known, 0);
    self->known.items[number] = GH_MAX(self->known.items[number], count);
}

static uint32_t choose_lane(plan *self, const gh_node *node, step *own) {
    GH_EACH (edge, &node->dependencies) {
        uint32_t number = self->steps[edge->from->index].lane;
        const lane *other = &self->lanes.items[number];
        own->is_programmatic = edge->data.type == cudaGraphDependencyTypeProgrammatic && other->last == edge->from &&
                               other->device == node->job.device;
        if (own->is_programmatic) return number;
    }
    for (uint32_t i = 0; i < own->known.count; i++) {
        const lane *other = &self->lanes.items[i];
        if (own->known.items[i] == other->length && other->device == node->job.device) return i;
    }
    return (uint32_t)GH_PUSH(&self->lanes, (lane){.device = node->job.device});
}

static void place(plan *self, const gh_node *node) {
    step *own = &self->steps[node->index];
    GH_EACH (edge, &node->dependencies) {
        const step *before = &self->steps[edge->from->index];
        for (size_t i = 0; i < before->known.count; i++) learn(own, i, before->known.items[i]);
    }
    own->lane = choose_lane(self, node, own);
    lane *chosen = &self->lanes.items[own->lane];
    chosen->last = node;
    learn(own, own->lane, ++chosen->length);
    GH_EACH (edge, &node->dependencies) {
        step *before = &self->steps[edge->from->index];
        before->is_awaited |= before->lane != own->lane;
    }
}

// The edges are no calls of the program's, so no rule applies to what stands for them.
#define AS_OWN_WORK(call) \
    __extension__({ \
        bool before_ = gh_set_own_work(true); \
        gh_status status_ = (call); \
        gh_set_own_work(before_); \
        status_; \
    })

static gh_status take_stream(replay *self, gh_device *device, gh_stream **out) {
    __auto_type streams = &self->pool->streams;
    size_t found = self->streams_taken;
    while (found < streams->count && gh_stream_device(streams->items[found]) != device) found++;
    if (found == streams->count) {
        char *name = gh_format("branch %zu of %s", found + 1, self->pool->name);
        gh_status status = AS_OWN_WORK(gh_stream_create(device, name, out));
        free(name);
        GH_RETURN_IF_FAILED(status);
        GH_PUSH(streams, *out);
    }
    *out = streams->items[found];
    streams->items[found] = streams->items[self->streams_taken];
    streams->items[self->streams_taken++] = *out;
    return NULL;
}

// A copy of pageable memory is staged when it is queued, so a host function that may fill that memory must run first.
static gh_status await_host_functions(replay *self, gh_stream *stream, const gh_job *job) {
    if (job->type != cudaGraphNodeTypeMemcpy) return NULL;
    if (gh_pointer_describe(self->call->runtime, job->copy.from.address).kind != GH_MEMORY_PLAIN) return NULL;
    gh_event *event;
    GH_RETURN_IF_FAILED(AS_OWN_WORK(gh_stream_record(stream, &event)));
    gh_status status = gh_event_is_held(event) ? AS_OWN_WORK(gh_event_sync(event)) : NULL;
    gh_event_release(event);
    return status;
}

static gh_status replay_graph(replay *self, gh_stream *stream, const gh_graph *graph);

static gh_status run_job(replay *self, gh_stream *stream, gh_job job, bool is_programmatic) {
    if (job.type == cudaGraphNodeTypeGraph) return replay_graph(self, stream, job.child);
    if (!job.run) return NULL;
    GH_EACH (held, &job.held) {
        if (!gh_pointer_is_still_held(held)) return NULL;
    }
    if (job.type == cudaGraphNodeTypeKernel) job.launch.shape.programmatic = is_programmatic;
    if (job.type == cudaGraphNodeTypeMemAlloc && self->frees_first)
        GH_RETURN_IF_FAILED(gh_reservation_vacate(stream, job.allocation));
    GH_RETURN_IF_FAILED(await_host_functions(self, stream, &job));
    return job.run(self->call, stream, &job);
}

static gh_status run_node(replay *self, plan *planned, const gh_node *node, gh_event *start) {
    step *own = &planned->steps[node->index];
    lane *chosen = &planned->lanes.items[own->lane];
    gh_set_caller(node->job.where);
    if (!chosen->stream) {
        GH_RETURN_IF_FAILED(take_stream(self, chosen->device, &chosen->stream));
        GH_RETURN_IF_FAILED(AS_OWN_WORK(gh_stream_wait(chosen->stream, start)));
    }
    GH_EACH (edge, &node->dependencies) {
        const step *before = &planned->steps[edge->from->index];
        if (before->lane != own->lane) GH_RETURN_IF_FAILED(AS_OWN_WORK(gh_stream_wait(chosen->stream, before->done)));
    }
    gh_status status = node->is_disabled ? NULL : run_job(self, chosen->stream, node->job, own->is_programmatic);
    if (status && !status->where) status->where = node->job.where;
    return status || !own->is_awaited ? status : AS_OWN_WORK(gh_stream_record(chosen->stream, &own->done));
}

static gh_status replay_graph(replay *self, gh_stream *stream, const gh_graph *graph) {
    gh_event *start;
    GH_RETURN_IF_FAILED(AS_OWN_WORK(gh_stream_record(stream, &start)));
    gh_nodes sorted = gh_graph_sort(graph);
    plan planned = {.steps = gh_alloc(graph->nodes.count, sizeof(step))};
    GH_EACH (node, &sorted) place(&planned, *node);
    gh_status status = NULL;
    for (size_t i = 0; i < sorted.count && !status; i++) status = run_node(self, &planned, sorted.items[i], start);
    gh_set_caller(self->call->where);
    GH_EACH (each, &planned.lanes) {
        if (each->stream) status = gh_first_failure(status, AS_OWN_WORK(gh_stream_wait_stream(stream, each->stream)));
    }
    for (step *each = planned.steps; each < planned.steps + graph->nodes.count; each++) {
        gh_event_release(each->done);
        GH_VEC_FREE(&each->known);
    }
    free(planned.steps);
    GH_VEC_FREE(&planned.lanes);
    GH_VEC_FREE(&sorted);
    gh_event_release(start);
    return status;
}

gh_status gh_replay(gh_call *call, gh_stream *stream, const gh_graph *graph, gh_lanes *lanes, bool frees_first) {
    if (lanes->latest) GH_RETURN_IF_FAILED(AS_OWN_WORK(gh_stream_wait(stream, lanes->latest)));
    gh_set_graph_launch(call->where);
    gh_status status = replay_graph(&(replay){call, lanes, 0, frees_first}, stream, graph);
    gh_set_graph_launch(NULL);
    if (status && call->where && !status->operation)
        gh_report_append(status, "\nin the graph launched at %s", call->where);
    GH_RETURN_IF_FAILED(status);
    gh_event_release(lanes->latest);
    lanes->latest = NULL;
    return AS_OWN_WORK(gh_stream_record(stream, &lanes->latest));
}

void gh_lanes_free(gh_lanes *lanes) {
    GH_EACH (stream, &lanes->streams) gh_stream_release(*stream);
    GH_VEC_FREE(&lanes->streams);
    gh_event_release(lanes->latest);
    lanes->latest = NULL;
}
