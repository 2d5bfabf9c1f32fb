#include "bindings/cuda/calls/graphs/capture.h"

#include <pthread.h>
#include <stdatomic.h>

#include "bindings/cuda/calls/streams.h"

typedef struct capture capture;

// A stream that has begun a capture or joined one.
typedef struct member {
    const gh_stream *stream;
    capture *capture;
    gh_edges frontier; // what its next node will depend on
    // The frontier as cudaStreamGetCaptureInfo last lent it.
    GH_VEC(cudaGraphNode_t) lent_nodes;
    GH_VEC(cudaGraphEdgeData) lent_data;
} member;

struct capture {
    uint64_t id;
    gh_graph *graph;
    bool owns_graph, is_invalid;
    enum cudaStreamCaptureMode mode;
    pthread_t thread;
    const char *where;
    GH_VEC(member *) members; // the first began it
};

static GH_VEC(capture *) captures;
static atomic_size_t capture_count; // spares programs without captures the lock
static _Thread_local enum cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

static member *member_of(const gh_stream *stream) {
    GH_EACH (each, &captures) {
        GH_EACH (joined, &(*each)->members) {
            if ((*joined)->stream == stream) return *joined;
        }
    }
    return NULL;
}

static capture *capture_of(const gh_capture_point *point) {
    GH_EACH (each, &captures) {
        if ((*each)->id == point->capture) return *each;
    }
    return NULL;
}

static member *join(capture *self, const gh_stream *stream) {
    GH_PUSH(&self->members, gh_copy_bytes(&(member){.stream = stream, .capture = self}, sizeof(member)));
    return self->members.items[self->members.count - 1];
}

static void free_member(member *self) {
    GH_VEC_FREE(&self->frontier);
    GH_VEC_FREE(&self->lent_nodes);
    GH_VEC_FREE(&self->lent_data);
    free(self);
}

static void finish(capture *self, bool keeps_graph) {
    GH_EACH (each, &captures) {
        if (*each == self) *each = captures.items[--captures.count];
    }
    capture_count = captures.count;
    GH_EACH (each, &self->members) free_member(*each);
    GH_VEC_FREE(&self->members);
    self->graph->is_being_captured = false;
    if (!keeps_graph && self->owns_graph && self->graph->handle) gh_handle_destroy(self->graph->handle, gh_caller());
    gh_graph_release(self->graph);
    free(self);
}

void gh_capture_forget(const gh_stream *stream) {
    member *gone = member_of(stream);
    if (!gone) return;
    // One that had joined stays, so that its work must still be joined back.
    gone->stream = NULL;
    if (gone == gone->capture->members.items[0]) finish(gone->capture, false);
}

bool gh_is_capturing(const gh_stream *stream) {
    if (!capture_count) return false;
    GH_HANDLES_LOCKED;
    return member_of(stream);
}

static gh_status invalidate(gh_call *call, capture *self, cudaError_t code, const char *why) {
    self->is_invalid = true;
    gh_status status = gh_call_misuse(call, code, "%s", why);
    return self->where ? gh_report_append(status, "\nthe capture began at %s", self->where) : status;
}

static gh_status say_invalid(gh_call *call) { return gh_call_answer(call, cudaErrorStreamCaptureInvalidated); }

// Declares `self`. Another thread may have ended the capture meanwhile.
#define WITH_MEMBER(stream) \
    GH_HANDLES_LOCKED; \
    member *self = member_of(stream); \
    if (!self) return gh_call_misuse(call, cudaErrorIllegalState, "the stream is not capturing"); \
    if (self->capture->is_invalid) return say_invalid(call)

gh_status gh_capture_job(gh_call *call, gh_stream *stream, const gh_job *job) {
    bool is_kernel = job->type == cudaGraphNodeTypeKernel;
    if (is_kernel) GH_RETURN_IF_FAILED(gh_validate_launch(call, job));
    WITH_MEMBER(stream);
    gh_job own = *job;
    if (job->type == cudaGraphNodeTypeMemcpy || job->type == cudaGraphNodeTypeMemset)
        own.device = gh_stream_device(stream);
    GH_EACH (edge, &self->frontier) {
        if (!is_kernel || !job->launch.shape.programmatic || edge->from->job.type != cudaGraphNodeTypeKernel) continue;
        edge->data = (cudaGraphEdgeData){.from_port = cudaGraphKernelNodePortProgrammatic,
                                         .type = cudaGraphDependencyTypeProgrammatic};
    }
    gh_node *node = gh_graph_add(self->capture->graph, &own, &self->frontier);
    self->frontier.count = 0;
    GH_PUSH(&self->frontier, (gh_edge){.from = node});
    return NULL;
}

static void add_edges(gh_edges *edges, const gh_edges *more) {
    GH_EACH (edge, more) {
        if (!gh_find_edge(edges, edge->from)) GH_PUSH(edges, *edge);
    }
}

gh_status gh_capture_record(gh_call *call, gh_stream *stream, gh_capture_point *out) {
    WITH_MEMBER(stream);
    out->capture = self->capture->id;
    out->dependencies.count = 0;
    add_edges(&out->dependencies, &self->frontier);
    return NULL;
}

static bool is_legacy(const gh_stream *stream) { return stream == gh_default_stream(gh_stream_device(stream)); }

gh_status gh_capture_wait(gh_call *call, gh_stream *stream, const gh_capture_point *point) {
    GH_HANDLES_LOCKED;
    capture *source = capture_of(point);
    member *self = member_of(stream);
    if (!source) return gh_capture_refuse_point(call, point);
    if (is_legacy(stream))
        return invalidate(call, source, cudaErrorStreamCaptureImplicit, "the legacy stream cannot join a capture");
    if (self && self->capture != source) {
        source->is_invalid = true;
        return invalidate(call, self->capture, cudaErrorStreamCaptureMerge,
                          "the event was recorded in another capture, and two cannot be merged");
    }
    if (source->is_invalid) return say_invalid(call);
    add_edges(&(self ? self : join(source, stream))->frontier, &point->dependencies);
    return NULL;
}

// A capture that work on the legacy stream of that device would have to wait for.
static capture *blocking_capture(const gh_device *device) {
    GH_EACH (each, &captures) {
        GH_EACH (joined, &(*each)->members) {
            const gh_stream *stream = (*joined)->stream;
            if (stream && gh_stream_device(stream) == device && gh_stream_is_blocking(stream)) return *each;
        }
    }
    return NULL;
}

gh_status gh_capture_admit_use(gh_call *call, const gh_stream *stream) {
    if (!capture_count || !is_legacy(stream)) return NULL;
    GH_HANDLES_LOCKED;
    capture *blocking = blocking_capture(gh_stream_device(stream));
    return blocking ? invalidate(call, blocking, cudaErrorStreamCaptureImplicit,
                                 "it uses the legacy default stream, which would have to wait for a blocking stream "
                                 "that is being captured")
                    : NULL;
}

gh_status gh_capture_refuse(gh_call *call, const gh_stream *stream, cudaError_t code, const char *why) {
    if (!capture_count) return NULL;
    GH_HANDLES_LOCKED;
    member *self = member_of(stream);
    return self ? invalidate(call, self->capture, code, why) : NULL;
}

gh_status gh_capture_refuse_point(gh_call *call, const gh_capture_point *point) {
    static const char why[] = "the event was last recorded in a capture, where it stands for no real work";
    if (!point->capture) return NULL;
    GH_HANDLES_LOCKED;
    capture *self = capture_of(point);
    return self ? invalidate(call, self, cudaErrorCapturedEvent, why)
                : gh_call_misuse(call, cudaErrorCapturedEvent, "%s", why);
}

gh_status gh_capture_admit_device_sync(gh_call *call) {
    GH_HANDLES_LOCKED;
    GH_EACH (each, &captures) {
        if ((*each)->graph->device != call->device) continue;
        return invalidate(call, *each, cudaErrorStreamCaptureUnsupported,
                          "a device cannot be waited for while one of its streams is being captured");
    }
    return NULL;
}

gh_status gh_capture_admit_unsafe(gh_call *call) {
    if (!capture_count || thread_mode == cudaStreamCaptureModeRelaxed) return NULL;
    GH_HANDLES_LOCKED;
    GH_EACH (each, &captures) {
        bool forbids = pthread_equal((*each)->thread, pthread_self())
                           ? (*each)->mode != cudaStreamCaptureModeRelaxed
                           : (*each)->mode == cudaStreamCaptureModeGlobal && thread_mode == cudaStreamCaptureModeGlobal;
        if (!forbids) continue;
        return invalidate(call, *each, cudaErrorStreamCaptureUnsupported,
                          "this call is not permitted during a capture, since the graph would not repeat it");
    }
    return NULL;
}

static gh_status check_mode(gh_call *call, enum cudaStreamCaptureMode mode) {
    if ((unsigned)mode <= cudaStreamCaptureModeRelaxed) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no mode of capture", mode);
}

// Declares `stream`, and holds it and the lock until the end of the block.
#define WITH_STREAM(handle) \
    gh_stream *stream; \
    GH_RETURN_IF_FAILED(gh_call_named_stream(call, handle, &stream)); \
    __attribute__((cleanup(release_stream), unused)) gh_stream *held_ = stream; \
    GH_HANDLES_LOCKED

static void release_stream(gh_stream **stream) { gh_stream_release(*stream); }

// `graph` is NULL for a new one.
static gh_status begin(gh_call *call, gh_stream *stream, enum cudaStreamCaptureMode mode, gh_graph *graph,
                       const gh_edges *frontier) {
    static uint64_t begun;
    GH_RETURN_IF_FAILED(check_mode(call, mode));
    if (is_legacy(stream))
        return gh_call_misuse(call, cudaErrorStreamCaptureUnsupported, "the legacy default stream cannot be captured");
    if (member_of(stream)) return gh_call_misuse(call, cudaErrorIllegalState, "the stream is already capturing");
    if (graph && graph->is_being_captured)
        return gh_call_misuse(call, cudaErrorIllegalState, "another capture is adding to the graph");
    capture *self = GH_NEW(capture);
    *self = (capture){.id = ++begun,
                      .graph = graph ? graph : gh_graph_create(gh_stream_device(stream)),
                      .owns_graph = !graph,
                      .mode = mode,
                      .thread = pthread_self(),
                      .where = call->where};
    (void)gh_graph_handle(self->graph, call->where);
    self->graph->references++;
    self->graph->is_being_captured = true;
    add_edges(&join(self, stream)->frontier, frontier);
    GH_PUSH(&captures, self);
    capture_count = captures.count;
    return NULL;
}

GH_CUDA_CALL(cudaStreamBeginCapture, (cudaStream_t handle, enum cudaStreamCaptureMode mode), (handle, mode)) {
    WITH_STREAM(handle);
    return begin(call, stream, mode, NULL, &(gh_edges){0});
}

GH_CUDA_CALL(cudaStreamBeginCaptureToGraph,
             (cudaStream_t handle, cudaGraph_t target, const cudaGraphNode_t *nodes, const cudaGraphEdgeData *data,
              size_t count, enum cudaStreamCaptureMode mode),
             (handle, target, nodes, data, count, mode)) {
    WITH_STREAM(handle);
    GH_WITH_GRAPH(graph, target);
    gh_edges frontier = {0};
    gh_status status = gh_call_edges(call, graph, nodes, data, count, &frontier);
    if (!status) status = begin(call, stream, mode, graph, &frontier);
    GH_VEC_FREE(&frontier);
    return status;
}

// The last work of a joined stream that the first stream has not waited for, or NULL.
static const gh_node *find_unjoined(const capture *self) {
    bool *is_joined = gh_alloc(self->graph->nodes.count, sizeof *is_joined);
    gh_nodes sorted = gh_graph_sort(self->graph);
    GH_EACH (edge, &self->members.items[0]->frontier) is_joined[edge->from->index] = true;
    while (sorted.count) {
        const gh_node *node = sorted.items[--sorted.count];
        GH_EACH (edge, &node->dependencies) is_joined[edge->from->index] |= is_joined[node->index];
    }
    const gh_node *unjoined = NULL;
    GH_EACH (each, &self->members) {
        GH_EACH (edge, &(*each)->frontier) unjoined = is_joined[edge->from->index] ? unjoined : edge->from;
    }
    GH_VEC_FREE(&sorted);
    free(is_joined);
    return unjoined;
}

static gh_status check_end(gh_call *call, capture *self) {
    if (self->is_invalid) return say_invalid(call);
    if (self->mode != cudaStreamCaptureModeRelaxed && !pthread_equal(self->thread, pthread_self())) {
        return invalidate(call, self, cudaErrorStreamCaptureWrongThread,
                          "only a relaxed capture may be ended by another thread than began it");
    }
    const gh_node *unjoined = find_unjoined(self);
    if (!unjoined) return NULL;
    gh_status status = invalidate(call, self, cudaErrorStreamCaptureUnjoined,
                                  "another stream has joined the capture, and this one has not waited for its work");
    return unjoined->job.where ? gh_report_append(status, "\nthat work is from %s", unjoined->job.where) : status;
}

GH_CUDA_CALL(cudaStreamEndCapture, (cudaStream_t handle, cudaGraph_t *out), (handle, out)) {
    WITH_STREAM(handle);
    if (out) *out = NULL;
    member *origin = member_of(stream);
    if (!origin) return gh_call_misuse(call, cudaErrorIllegalState, "the stream is not capturing");
    capture *self = origin->capture;
    if (origin != self->members.items[0]) {
        return invalidate(call, self, cudaErrorStreamCaptureUnmatched,
                          "a capture must be ended on the stream that began it");
    }
    gh_status status = check_end(call, self);
    if (!call->code && out) *out = self->graph->handle;
    finish(self, !call->code && out);
    return status;
}

typedef struct capture_info {
    enum cudaStreamCaptureStatus *status;
    unsigned long long *id;
    cudaGraph_t *graph;
    const cudaGraphNode_t **nodes;
    const cudaGraphEdgeData **data;
    size_t *count;
} capture_info;

static gh_status read_info(gh_call *call, cudaStream_t handle, capture_info out) {
    if (!out.status) return gh_call_misuse(call, cudaErrorInvalidValue, "the place for the status is null");
    WITH_STREAM(handle);
    member *self = member_of(stream);
    *out.status = !self                       ? cudaStreamCaptureStatusNone
                  : self->capture->is_invalid ? cudaStreamCaptureStatusInvalidated
                                              : cudaStreamCaptureStatusActive;
    if (is_legacy(stream) && blocking_capture(gh_stream_device(stream)))
        return gh_call_answer(call, cudaErrorStreamCaptureImplicit);
    if (*out.status != cudaStreamCaptureStatusActive) return NULL;
    self->lent_nodes.count = self->lent_data.count = 0;
    for (size_t i = 0; out.nodes && i < self->frontier.count; i++) {
        GH_PUSH(&self->lent_nodes, gh_node_handle(self->frontier.items[i].from));
        GH_PUSH(&self->lent_data, self->frontier.items[i].data);
    }
    if (out.id) *out.id = self->capture->id;
    if (out.graph) *out.graph = self->capture->graph->handle;
    if (out.nodes) *out.nodes = self->lent_nodes.items;
    if (out.data) *out.data = self->lent_data.items;
    if (out.count) *out.count = self->frontier.count;
    return NULL;
}

GH_CUDA_CALL(cudaStreamIsCapturing, (cudaStream_t handle, enum cudaStreamCaptureStatus *status), (handle, status)) {
    return read_info(call, handle, (capture_info){.status = status});
}

#define INFO_WITH_DATA(version, name) \
    GH_CUDA_CALL_IN(version, name, \
                    (cudaStream_t handle, enum cudaStreamCaptureStatus * status, unsigned long long *id, \
                     cudaGraph_t *graph, const cudaGraphNode_t **nodes, const cudaGraphEdgeData **data, \
                     size_t *count), \
                    (handle, status, id, graph, nodes, data, count)) { \
        return read_info(call, handle, (capture_info){status, id, graph, nodes, data, count}); \
    }

INFO_WITH_DATA(13, cudaStreamGetCaptureInfo)
INFO_WITH_DATA(12, cudaStreamGetCaptureInfo_v3)

GH_CUDA_CALL_IN(12, cudaStreamGetCaptureInfo_v2,
                (cudaStream_t handle, enum cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
                 const cudaGraphNode_t **nodes, size_t *count),
                (handle, status, id, graph, nodes, count)) {
    return read_info(call, handle, (capture_info){status, id, graph, nodes, NULL, count});
}

GH_CUDA_CALL_IN(12, cudaStreamGetCaptureInfo,
                (cudaStream_t handle, enum cudaStreamCaptureStatus *status, unsigned long long *id),
                (handle, status, id)) {
    return read_info(call, handle, (capture_info){.status = status, .id = id});
}

static gh_status update_frontier(gh_call *call, gh_stream *stream, const cudaGraphNode_t *nodes,
                                 const cudaGraphEdgeData *data, size_t count, unsigned flags) {
    if (flags > cudaStreamSetCaptureDependencies)
        return gh_call_misuse(call, cudaErrorInvalidValue, "%#x is no flag of this call", flags);
    WITH_MEMBER(stream);
    gh_edges edges = {0};
    gh_status status = gh_call_edges(call, self->capture->graph, nodes, data, count, &edges);
    if (!status && flags == cudaStreamSetCaptureDependencies) self->frontier.count = 0;
    if (!status) add_edges(&self->frontier, &edges);
    GH_VEC_FREE(&edges);
    return status;
}

#define UPDATE_WITH_DATA(version, name) \
    GH_CUDA_CALL_IN( \
        version, name, \
        (cudaStream_t handle, cudaGraphNode_t * nodes, const cudaGraphEdgeData *data, size_t count, unsigned flags), \
        (handle, nodes, data, count, flags)) { \
        WITH_STREAM(handle); \
        return update_frontier(call, stream, nodes, data, count, flags); \
    }

UPDATE_WITH_DATA(13, cudaStreamUpdateCaptureDependencies)
UPDATE_WITH_DATA(12, cudaStreamUpdateCaptureDependencies_v2)

GH_CUDA_CALL_IN(12, cudaStreamUpdateCaptureDependencies,
                (cudaStream_t handle, cudaGraphNode_t *nodes, size_t count, unsigned flags),
                (handle, nodes, count, flags)) {
    WITH_STREAM(handle);
    return update_frontier(call, stream, nodes, NULL, count, flags);
}

GH_CUDA_CALL(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode * mode), (mode)) {
    GH_REQUIRE_POINTER(mode);
    GH_RETURN_IF_FAILED(check_mode(call, *mode));
    enum cudaStreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return NULL;
}
