// Executable graphs: instantiating, updating and launching.
#include "bindings/cuda/calls/graphs/capture.h"
#include "bindings/cuda/calls/graphs/replay.h"
#include "bindings/cuda/calls/streams.h"

typedef struct executable {
    gh_graph *graph;
    unsigned long long flags;
    gh_lanes lanes; // a launch takes them for as long as it queues work
} executable;

static void destroy_executable(void *object) {
    executable *self = object;
    gh_lanes_free(&self->lanes);
    gh_graph_release(self->graph);
    free(self);
}

static const gh_handle_class executable_class = {"an executable graph", destroy_executable};

// Declares `self`, and needs the lock.
#define WITH_EXECUTABLE(handle) \
    executable *self; \
    GH_RETURN_IF_FAILED( \
        gh_call_fail_as(call, cudaErrorInvalidValue, gh_handle_find(call, &executable_class, handle, (void **)&self)))

static bool has_cycle(const gh_graph *graph) {
    gh_nodes sorted = gh_graph_sort(graph);
    bool found = sorted.count < graph->nodes.count;
    GH_EACH (node, &sorted) found |= (*node)->job.type == cudaGraphNodeTypeGraph && has_cycle((*node)->job.child);
    GH_VEC_FREE(&sorted);
    return found;
}

static gh_status instantiate(gh_call *call, cudaGraphExec_t *out, cudaGraph_t handle, unsigned long long flags) {
    enum { ALL_FLAGS = 2 * cudaGraphInstantiateFlagUseNodePriority - 1 };
    static unsigned long long made;
    GH_REQUIRE_POINTER(out);
    if (flags & ~(unsigned long long)ALL_FLAGS)
        return gh_call_misuse(call, cudaErrorInvalidValue, "%#llx is no flag of an executable graph", flags);
    if (flags & cudaGraphInstantiateFlagDeviceLaunch)
        return gh_call_unsupported(call, "a kernel cannot launch a graph");
    GH_HANDLES_LOCKED;
    GH_WITH_GRAPH(graph, handle);
    if (has_cycle(graph)) return gh_call_misuse(call, cudaErrorInvalidValue, "the graph's edges form a cycle");
    if (gh_graph_has_memory_nodes(graph) && gh_handle_peek(&executable_class, graph->executable)) {
        return gh_call_misuse(call, cudaErrorNotSupported,
                              "a graph that allocates or frees memory can have only one executable at a time");
    }
    executable *self = GH_NEW(executable);
    char *name = gh_format("graph#%llu%s%s", ++made, call->where ? " from " : "", call->where ? call->where : "");
    *self = (executable){gh_graph_clone(graph), flags, {.name = gh_intern(name)}};
    free(name);
    *out = graph->executable = gh_handle_create(&executable_class, graph->device, call->where, self);
    return NULL;
}

GH_CUDA_CALL(cudaGraphInstantiate, (cudaGraphExec_t * out, cudaGraph_t graph, unsigned long long flags),
             (out, graph, flags)) {
    return instantiate(call, out, graph, flags);
}

GH_CUDA_CALL(cudaGraphInstantiateWithFlags, (cudaGraphExec_t * out, cudaGraph_t graph, unsigned long long flags),
             (out, graph, flags)) {
    return instantiate(call, out, graph, flags);
}

GH_CUDA_CALL(cudaGraphInstantiateWithParams, (cudaGraphExec_t * out, cudaGraph_t graph, cudaGraphInstantiateParams *p),
             (out, graph, p)) {
    GH_REQUIRE_POINTER(p);
    gh_status status = instantiate(call, out, graph, p->flags);
    p->errNode_out = NULL;
    p->result_out = status ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
    return status;
}

GH_CUDA_CALL(cudaGraphExecDestroy, (cudaGraphExec_t handle), (handle)) {
    GH_HANDLES_LOCKED;
    WITH_EXECUTABLE(handle);
    gh_handle_destroy(handle, call->where);
    return NULL;
}

GH_CUDA_CALL(cudaGraphExecGetFlags, (cudaGraphExec_t handle, unsigned long long *flags), (handle, flags)) {
    GH_REQUIRE_POINTER(flags);
    GH_HANDLES_LOCKED;
    WITH_EXECUTABLE(handle);
    *flags = self->flags & ~(unsigned long long)cudaGraphInstantiateFlagUpload;
    return NULL;
}

gh_status gh_call_executable_node(gh_call *call, cudaGraphExec_t handle, cudaGraphNode_t node, gh_node **out) {
    WITH_EXECUTABLE(handle);
    GH_WITH_NODE(original, node);
    *out = gh_graph_find_clone(self->graph, original, true);
    return *out ? NULL
                : gh_call_misuse(call, cudaErrorInvalidValue, "the node was not in the graph when it was instantiated");
}

static gh_status find_switch(gh_call *call, cudaGraphExec_t handle, cudaGraphNode_t node, gh_node **out) {
    GH_RETURN_IF_FAILED(gh_call_executable_node(call, handle, node, out));
    if ((*out)->job.type <= cudaGraphNodeTypeMemset) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "only a kernel, memcpy or memset node can be disabled");
}

GH_CUDA_CALL(cudaGraphNodeSetEnabled, (cudaGraphExec_t handle, cudaGraphNode_t node, unsigned is_enabled),
             (handle, node, is_enabled)) {
    GH_HANDLES_LOCKED;
    gh_node *own;
    GH_RETURN_IF_FAILED(find_switch(call, handle, node, &own));
    own->is_disabled = !is_enabled;
    return NULL;
}

GH_CUDA_CALL(cudaGraphNodeGetEnabled, (cudaGraphExec_t handle, cudaGraphNode_t node, unsigned *is_enabled),
             (handle, node, is_enabled)) {
    GH_REQUIRE_POINTER(is_enabled);
    GH_HANDLES_LOCKED;
    gh_node *own;
    GH_RETURN_IF_FAILED(find_switch(call, handle, node, &own));
    *is_enabled = !own->is_disabled;
    return NULL;
}

static bool is_in_same_memory(const gh_job *job, uint64_t address, uint64_t next) {
    gh_runtime *runtime = gh_job_runtime();
    gh_pointer_info before = gh_pointer_describe(runtime, address), after = gh_pointer_describe(runtime, next);
    // The old memory may have been freed, and then nothing is known of it.
    GH_EACH (held, &job->held) {
        if (held->address == address && before.kind == GH_MEMORY_PLAIN) return true;
    }
    if (before.kind == GH_MEMORY_MANAGED || after.kind == GH_MEMORY_MANAGED) return true;
    if (before.kind != GH_MEMORY_DEVICE) return after.kind != GH_MEMORY_DEVICE;
    return after.kind == GH_MEMORY_DEVICE && before.device == after.device;
}

// Nodes are paired by the order in which they were added. Sets `*out` to the first of `next` that differs, if any.
static enum cudaGraphExecUpdateResult judge_graphs(const gh_graph *graph, const gh_graph *next, gh_node **out) {
    if (graph->nodes.count != next->nodes.count) return cudaGraphExecUpdateErrorTopologyChanged;
    GH_EACH (each, &next->nodes) {
        const gh_node *node = graph->nodes.items[(*each)->index];
        bool is_same = node->dependencies.count == (*each)->dependencies.count;
        for (size_t i = 0; is_same && i < node->dependencies.count; i++)
            is_same = node->dependencies.items[i].from->index == (*each)->dependencies.items[i].from->index;
        enum cudaGraphExecUpdateResult result =
            is_same ? gh_judge_update(&node->job, &(*each)->job) : cudaGraphExecUpdateErrorTopologyChanged;
        if (result) *out = *each;
        if (result) return result;
    }
    return cudaGraphExecUpdateSuccess;
}

enum cudaGraphExecUpdateResult gh_judge_update(const gh_job *job, const gh_job *next) {
    if (job->type != next->type) return cudaGraphExecUpdateErrorNodeTypeChanged;
    bool is_allowed = true;
    switch (job->type) {
    case cudaGraphNodeTypeKernel:
        if (job->device != next->device) return cudaGraphExecUpdateErrorUnsupportedFunctionChange;
        if (job->launch.shape.cooperative != next->launch.shape.cooperative)
            return cudaGraphExecUpdateErrorAttributesChanged;
        break;
    case cudaGraphNodeTypeMemcpy:
        is_allowed = is_in_same_memory(job, job->copy.to.address, next->copy.to.address) &&
                     is_in_same_memory(job, job->copy.from.address, next->copy.from.address);
        break;
    case cudaGraphNodeTypeMemset:
        is_allowed = is_in_same_memory(job, job->fill.to.address, next->fill.to.address) &&
                     job->fill.box.height == next->fill.box.height &&
                     (job->fill.box.height == 1 || job->fill.box.width == next->fill.box.width);
        break;
    case cudaGraphNodeTypeGraph: return judge_graphs(job->child, next->child, &(gh_node *){NULL});
    default: break;
    }
    return is_allowed ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorParametersChanged;
}

// A refusal is no misuse: programs try an update, and instantiate again if it fails.
GH_CUDA_CALL(cudaGraphExecUpdate, (cudaGraphExec_t handle, cudaGraph_t source, cudaGraphExecUpdateResultInfo *info),
             (handle, source, info)) {
    GH_REQUIRE_POINTER(info);
    *info = (cudaGraphExecUpdateResultInfo){.result = cudaGraphExecUpdateError};
    GH_HANDLES_LOCKED;
    WITH_EXECUTABLE(handle);
    GH_WITH_GRAPH(next, source);
    gh_node *culprit = NULL;
    info->result = judge_graphs(self->graph, next, &culprit);
    if (culprit) info->errorNode = gh_node_handle(culprit);
    if (info->result) return gh_call_answer(call, cudaErrorGraphExecUpdateFailure);
    gh_graph *updated = gh_graph_clone(next);
    GH_EACH (node, &updated->nodes) {
        const gh_node *before = self->graph->nodes.items[(*node)->index];
        (*node)->original = before->original;
        (*node)->is_disabled = before->is_disabled;
    }
    gh_graph_release(self->graph);
    self->graph = updated;
    return NULL;
}

static gh_status check_out(gh_call *call, cudaGraphExec_t handle, executable *out) {
    GH_HANDLES_LOCKED;
    WITH_EXECUTABLE(handle);
    *out = (executable){gh_graph_clone(self->graph), self->flags, self->lanes};
    self->lanes = (gh_lanes){.name = out->lanes.name};
    return NULL;
}

static void check_in(cudaGraphExec_t handle, executable *copy) {
    GH_HANDLES_LOCKED;
    executable *self = gh_handle_peek(&executable_class, handle);
    gh_lanes_free(self ? &self->lanes : &copy->lanes);
    if (self) self->lanes = copy->lanes;
    gh_graph_release(copy->graph);
}

static gh_status launch_on(gh_call *call, cudaGraphExec_t handle, gh_stream *stream) {
    executable copy;
    GH_RETURN_IF_FAILED(gh_capture_refuse(call, stream, cudaErrorStreamCaptureUnsupported,
                                          "a graph's launch cannot be captured; add it as a child graph"));
    GH_RETURN_IF_FAILED(check_out(call, handle, &copy));
    gh_status status =
        gh_replay(call, stream, copy.graph, &copy.lanes, copy.flags & cudaGraphInstantiateFlagAutoFreeOnLaunch);
    // A host function may still need the graph's user objects.
    if (!status && copy.graph->objects.count) status = gh_keep_user_objects(call, stream, copy.graph);
    check_in(handle, &copy);
    return status;
}

GH_CUDA_CALL(cudaGraphLaunch, (cudaGraphExec_t handle, cudaStream_t stream_handle), (handle, stream_handle)) {
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_stream(call, stream_handle, &stream));
    gh_status status = launch_on(call, handle, stream);
    gh_stream_release(stream);
    return status;
}

// There is nothing to upload.
GH_CUDA_CALL(cudaGraphUpload, (cudaGraphExec_t handle, cudaStream_t stream_handle), (handle, stream_handle)) {
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_stream(call, stream_handle, &stream));
    gh_stream_release(stream);
    GH_HANDLES_LOCKED;
    WITH_EXECUTABLE(handle);
    return NULL;
}
