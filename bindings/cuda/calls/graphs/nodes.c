// What a graph's nodes do: adding one, and reading or changing its parameters.
#include "bindings/cuda/calls/graphs/graph.h"
#include "bindings/cuda/calls/memory.h"

static gh_status add(gh_call *call, cudaGraphNode_t *out, cudaGraph_t handle, const cudaGraphNode_t *nodes,
                     const cudaGraphEdgeData *data, size_t count, const gh_job *job) {
    GH_REQUIRE_POINTER(out);
    GH_WITH_GRAPH(graph, handle);
    gh_edges edges = {0};
    gh_status status = gh_call_edges(call, graph, nodes, data, count, &edges);
    if (!status) *out = gh_node_handle(gh_graph_add(graph, job, &edges));
    GH_VEC_FREE(&edges);
    return status;
}

static gh_status find_typed(gh_call *call, cudaGraphNode_t handle, enum cudaGraphNodeType type, gh_node **out) {
    GH_RETURN_IF_FAILED(gh_call_node(call, handle, out));
    return (*out)->job.type == type ? NULL : gh_call_misuse(call, cudaErrorInvalidValue, "the node is of another type");
}

// Declares `node`, and holds the lock until the end of the block.
#define WITH_TYPED(handle, type) \
    GH_HANDLES_LOCKED; \
    gh_node *node; \
    GH_RETURN_IF_FAILED(find_typed(call, handle, type, &node))

// `executable` is NULL to change the node itself.
static gh_status set(gh_call *call, cudaGraphExec_t executable, cudaGraphNode_t handle, gh_job job) {
    gh_node *node;
    GH_RETURN_IF_FAILED(find_typed(call, handle, job.type, &node));
    if (executable) GH_RETURN_IF_FAILED(gh_call_executable_node(call, executable, handle, &node));
    if (job.type == cudaGraphNodeTypeKernel) {
        // A kernel's attributes are not among its parameters.
        const gh_launch_shape *before = &node->job.launch.shape;
        job.launch.shape.cooperative = before->cooperative;
        if (!job.launch.shape.has_cluster) memcpy(job.launch.shape.cluster, before->cluster, sizeof before->cluster);
        job.launch.shape.has_cluster |= before->has_cluster;
    }
    if (executable && gh_judge_update(&node->job, &job)) {
        return gh_call_misuse(call, cudaErrorInvalidValue,
                              "an executable graph's node cannot change its device, its kind of memory or its layout");
    }
    gh_node_set_job(node, &job);
    return NULL;
}

// The three calls that add a node, change it and change it in an executable graph. The last arguments describe `job`.
#define NODE_CALLS(adder, setter, executable_setter, parameters, arguments, ...) \
    GH_CUDA_CALL( \
        adder, \
        (cudaGraphNode_t * out, cudaGraph_t graph, const cudaGraphNode_t *nodes, size_t n, GH_LIST_ parameters), \
        (out, graph, nodes, n, GH_LIST_ arguments)) { \
        DESCRIBED(__VA_ARGS__); \
        return add(call, out, graph, nodes, NULL, n, &job); \
    } \
    GH_CUDA_CALL(setter, (cudaGraphNode_t node, GH_LIST_ parameters), (node, GH_LIST_ arguments)) { \
        DESCRIBED(__VA_ARGS__); \
        return set(call, NULL, node, job); \
    } \
    GH_CUDA_CALL(executable_setter, (cudaGraphExec_t executable, cudaGraphNode_t node, GH_LIST_ parameters), \
                 (executable, node, GH_LIST_ arguments)) { \
        GH_REQUIRE_POINTER(executable); \
        DESCRIBED(__VA_ARGS__); \
        return set(call, executable, node, job); \
    }
#define DESCRIBED(...) \
    gh_job job; \
    GH_RETURN_IF_FAILED(__VA_ARGS__); \
    GH_HANDLES_LOCKED

static gh_status describe_kernel(gh_call *call, const struct cudaKernelNodeParams *p, gh_job *out) {
    GH_REQUIRE_POINTER(p);
    if (p->extra) return gh_call_unsupported(call, "a kernel's arguments must be in `kernelParams`, not in `extra`");
    gh_launch_shape shape = gh_shape_of(p->gridDim, p->blockDim, p->sharedMemBytes);
    GH_RETURN_IF_FAILED(gh_describe_launch(call, p->func, shape, p->kernelParams, out));
    return gh_validate_launch(call, out);
}

static gh_status describe_row(gh_call *call, void *to, const void *from, size_t count, enum cudaMemcpyKind kind,
                              gh_job *out) {
    gh_box_place target = {.address = (uintptr_t)to}, source = {.address = (uintptr_t)from};
    GH_RETURN_IF_FAILED(gh_call_direction(call, kind, &target, &source));
    return gh_describe_copy(call, target, source, (gh_box){count, 1, 1}, out);
}

NODE_CALLS(cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams,
           (const struct cudaKernelNodeParams *p), (p), describe_kernel(call, p, &job))
NODE_CALLS(cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams,
           (const struct cudaMemcpy3DParms *p), (p), gh_describe_copy_3d(call, p, &job))
NODE_CALLS(cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D,
           (void *to, const void *from, size_t count, enum cudaMemcpyKind kind), (to, from, count, kind),
           describe_row(call, to, from, count, kind, &job))
NODE_CALLS(cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
           cudaGraphExecMemcpyNodeSetParamsToSymbol,
           (const void *symbol, const void *from, size_t count, size_t offset, enum cudaMemcpyKind kind),
           (symbol, from, count, offset, kind),
           gh_describe_symbol_copy(call, (gh_symbol_copy){symbol, from, count, offset, kind, true}, &job))
NODE_CALLS(cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
           cudaGraphExecMemcpyNodeSetParamsFromSymbol,
           (void *to, const void *symbol, size_t count, size_t offset, enum cudaMemcpyKind kind),
           (to, symbol, count, offset, kind),
           gh_describe_symbol_copy(call, (gh_symbol_copy){symbol, to, count, offset, kind, false}, &job))
NODE_CALLS(cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams,
           (const struct cudaMemsetParams *p), (p), gh_describe_memset(call, p, &job))
NODE_CALLS(cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams,
           (const struct cudaHostNodeParams *p), (p), gh_describe_host_function(call, p, &job))
NODE_CALLS(cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent, cudaGraphExecEventRecordNodeSetEvent,
           (cudaEvent_t event), (event), gh_describe_event(call, cudaGraphNodeTypeEventRecord, event, &job))
NODE_CALLS(cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent, cudaGraphExecEventWaitNodeSetEvent,
           (cudaEvent_t event), (event), gh_describe_event(call, cudaGraphNodeTypeWaitEvent, event, &job))

static size_t depth_of(const gh_graph *graph) {
    size_t depth = 0;
    GH_EACH (node, &graph->nodes) {
        if ((*node)->job.type == cudaGraphNodeTypeGraph) depth = GH_MAX(depth, 1 + depth_of((*node)->job.child));
    }
    return depth;
}

static gh_status describe_child(gh_call *call, cudaGraph_t handle, bool is_moved, gh_job *out) {
    enum { MAX_DEPTH = 64 };
    GH_HANDLES_LOCKED;
    GH_WITH_GRAPH(child, handle);
    if (!is_moved && gh_graph_has_memory_nodes(child))
        return gh_call_misuse(call, cudaErrorNotSupported,
                              "a child graph that is cloned cannot allocate or free memory");
    if (depth_of(child) >= MAX_DEPTH) return gh_call_unsupported(call, "graphs nest at most %d deep", MAX_DEPTH);
    *out = (gh_job){.type = cudaGraphNodeTypeGraph, .device = call->device, .where = call->where, .child = child};
    return NULL;
}

static gh_status describe_general(gh_call *call, const struct cudaGraphNodeParams *p, gh_job *out) {
    GH_REQUIRE_POINTER(p);
    *out = (gh_job){.type = cudaGraphNodeTypeEmpty, .device = call->device, .where = call->where};
    switch (p->type) {
    case cudaGraphNodeTypeKernel:
        return describe_kernel(call,
                               &(struct cudaKernelNodeParams){p->kernel.func, p->kernel.gridDim, p->kernel.blockDim,
                                                              p->kernel.sharedMemBytes, p->kernel.kernelParams,
                                                              p->kernel.extra},
                               out);
    case cudaGraphNodeTypeMemcpy: return gh_describe_copy_3d(call, &p->memcpy.copyParams, out);
    case cudaGraphNodeTypeMemset:
        return gh_describe_memset(call,
                                  &(struct cudaMemsetParams){p->memset.dst, p->memset.pitch, p->memset.value,
                                                             p->memset.elementSize, p->memset.width, p->memset.height},
                                  out);
    case cudaGraphNodeTypeHost:
        return gh_describe_host_function(call, &(struct cudaHostNodeParams){p->host.fn, p->host.userData}, out);
    case cudaGraphNodeTypeGraph: return describe_child(call, p->graph.graph, false, out);
    case cudaGraphNodeTypeEmpty: return NULL;
    case cudaGraphNodeTypeWaitEvent: return gh_describe_event(call, p->type, p->eventWait.event, out);
    case cudaGraphNodeTypeEventRecord: return gh_describe_event(call, p->type, p->eventRecord.event, out);
    case cudaGraphNodeTypeMemFree: return gh_describe_free(call, p->free.dptr, out);
    case cudaGraphNodeTypeMemAlloc: return gh_call_misuse(call, cudaErrorNotSupported, "an allocation cannot change");
    default: return gh_call_unsupported(call, "gpuharness has no conditional nodes, nor those for semaphores");
    }
}

static gh_status add_allocation(gh_call *call, cudaGraphNode_t *out, cudaGraph_t graph, const cudaGraphNode_t *nodes,
                                const cudaGraphEdgeData *data, size_t count, struct cudaMemAllocNodeParams *p) {
    GH_REQUIRE_POINTER(p);
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device_at(call, &p->poolProps.location, &device));
    for (size_t i = 0; p->accessDescs && i < p->accessDescCount; i++) {
        gh_device *peer;
        GH_RETURN_IF_FAILED(gh_call_device_at(call, &p->accessDescs[i].location, &peer));
        if (peer != device) GH_RETURN_IF_FAILED(gh_call_set_reach(peer, device, GH_POOL_SHARED, true));
    }
    DESCRIBED(gh_describe_allocation(call, device, p->bytesize, &job));
    gh_status status = add(call, out, graph, nodes, data, count, &job);
    p->dptr = status ? NULL : gh_pointer_to(gh_buffer_address(job.allocation));
    gh_reservation_release(job.allocation);
    return status;
}

static bool moves_child(const struct cudaGraphNodeParams *p) {
    int ownership; // it follows the graph, and is not in the headers before 12.9
    memcpy(&ownership, (const char *)&p->graph + sizeof(cudaGraph_t), sizeof ownership);
    return p->type == cudaGraphNodeTypeGraph && ownership == 1;
}

// The node takes the graph itself, with its handle, in place of a clone.
static gh_status add_moved(gh_call *call, cudaGraphNode_t *out, cudaGraph_t graph, const cudaGraphNode_t *nodes,
                           const cudaGraphEdgeData *data, size_t count, cudaGraph_t child) {
    DESCRIBED(describe_child(call, child, true, &job));
    GH_WITH_GRAPH(parent, graph);
    if (job.child == parent || job.child->is_embedded || job.child->is_being_captured)
        return gh_call_misuse(call, cudaErrorInvalidValue,
                              "the child is its own parent, has one, or is being captured");
    if (parent->is_embedded) return gh_call_unsupported(call, "a graph cannot be moved into another's child");
    GH_RETURN_IF_FAILED(add(call, out, graph, nodes, data, count, &job));
    gh_job *kept = &parent->nodes.items[parent->nodes.count - 1]->job;
    gh_graph_release(kept->child);
    kept->child = job.child;
    kept->child->is_embedded = true;
    return NULL;
}

static gh_status add_general(gh_call *call, cudaGraphNode_t *out, cudaGraph_t graph, const cudaGraphNode_t *nodes,
                             const cudaGraphEdgeData *data, size_t count, struct cudaGraphNodeParams *p) {
    if (p && moves_child(p)) return add_moved(call, out, graph, nodes, data, count, p->graph.graph);
    if (p && p->type == cudaGraphNodeTypeMemAlloc) {
        struct cudaMemAllocNodeParams plain = {p->alloc.poolProps, p->alloc.accessDescs, p->alloc.accessDescCount,
                                               p->alloc.bytesize, NULL};
        gh_status status = add_allocation(call, out, graph, nodes, data, count, &plain);
        p->alloc.dptr = plain.dptr;
        return status;
    }
    DESCRIBED(describe_general(call, p, &job));
    return add(call, out, graph, nodes, data, count, &job);
}

#define ADD_WITH_DATA(version, name) \
    GH_CUDA_CALL_IN(version, name, \
                    (cudaGraphNode_t * out, cudaGraph_t graph, const cudaGraphNode_t *nodes, \
                     const cudaGraphEdgeData *data, size_t count, struct cudaGraphNodeParams *p), \
                    (out, graph, nodes, data, count, p)) { \
        return add_general(call, out, graph, nodes, data, count, p); \
    }
#define ADDER(version, name, parameters, arguments) \
    GH_CUDA_CALL_IN( \
        version, name, \
        (cudaGraphNode_t * out, cudaGraph_t graph, const cudaGraphNode_t *nodes, size_t count, GH_LIST_ parameters), \
        (out, graph, nodes, count, GH_LIST_ arguments))

ADD_WITH_DATA(13, cudaGraphAddNode)
ADD_WITH_DATA(12, cudaGraphAddNode_v2)

ADDER(12, cudaGraphAddNode, (struct cudaGraphNodeParams * p), (p)) {
    return add_general(call, out, graph, nodes, NULL, count, p);
}

ADDER(0, cudaGraphAddMemAllocNode, (struct cudaMemAllocNodeParams * p), (p)) {
    return add_allocation(call, out, graph, nodes, NULL, count, p);
}

ADDER(0, cudaGraphAddMemFreeNode, (void *pointer), (pointer)) {
    DESCRIBED(gh_describe_free(call, pointer, &job));
    return add(call, out, graph, nodes, NULL, count, &job);
}

ADDER(0, cudaGraphAddChildGraphNode, (cudaGraph_t child), (child)) {
    DESCRIBED(describe_child(call, child, false, &job));
    return add(call, out, graph, nodes, NULL, count, &job);
}

GH_CUDA_CALL(cudaGraphAddEmptyNode,
             (cudaGraphNode_t * out, cudaGraph_t graph, const cudaGraphNode_t *nodes, size_t count),
             (out, graph, nodes, count)) {
    return add_general(call, out, graph, nodes, NULL, count,
                       &(struct cudaGraphNodeParams){.type = cudaGraphNodeTypeEmpty});
}

GH_CUDA_CALL(cudaGraphNodeSetParams, (cudaGraphNode_t node, struct cudaGraphNodeParams *p), (node, p)) {
    DESCRIBED(describe_general(call, p, &job));
    return set(call, NULL, node, job);
}

GH_CUDA_CALL(cudaGraphExecNodeSetParams,
             (cudaGraphExec_t executable, cudaGraphNode_t node, struct cudaGraphNodeParams *p), (executable, node, p)) {
    GH_REQUIRE_POINTER(executable);
    DESCRIBED(describe_general(call, p, &job));
    return set(call, executable, node, job);
}

GH_CUDA_CALL(cudaGraphExecChildGraphNodeSetParams,
             (cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraph_t child), (executable, node, child)) {
    GH_REQUIRE_POINTER(executable);
    DESCRIBED(describe_child(call, child, false, &job));
    return set(call, executable, node, job);
}

#define GETTER(name, node_type, type, ...) \
    GH_CUDA_CALL(name, (cudaGraphNode_t handle, type * out), (handle, out)) { \
        GH_REQUIRE_POINTER(out); \
        WITH_TYPED(handle, node_type); \
        const gh_job *job = &node->job; \
        *out = __VA_ARGS__; \
        return NULL; \
    }

static dim3 dimensions(const int64_t sizes[3]) {
    return (dim3){(unsigned)sizes[0], (unsigned)sizes[1], (unsigned)sizes[2]};
}

GETTER(cudaGraphKernelNodeGetParams, cudaGraphNodeTypeKernel, struct cudaKernelNodeParams,
       (struct cudaKernelNodeParams){(void *)job->launch.function, dimensions(job->launch.shape.grid),
                                     dimensions(job->launch.shape.block), (unsigned)job->launch.shape.shared_bytes,
                                     job->launch.args, NULL})
GETTER(cudaGraphMemcpyNodeGetParams, cudaGraphNodeTypeMemcpy, struct cudaMemcpy3DParms, job->copy.given)
GETTER(cudaGraphMemsetNodeGetParams, cudaGraphNodeTypeMemset, struct cudaMemsetParams,
       (struct cudaMemsetParams){gh_pointer_to(job->fill.to.address), job->fill.to.row_pitch, job->fill.value,
                                 job->fill.element_bytes, job->fill.box.width / job->fill.element_bytes,
                                 job->fill.box.height})
GETTER(cudaGraphHostNodeGetParams, cudaGraphNodeTypeHost, struct cudaHostNodeParams, job->host)
GETTER(cudaGraphEventRecordNodeGetEvent, cudaGraphNodeTypeEventRecord, cudaEvent_t, job->event)
GETTER(cudaGraphEventWaitNodeGetEvent, cudaGraphNodeTypeWaitEvent, cudaEvent_t, job->event)
GETTER(cudaGraphChildGraphNodeGetGraph, cudaGraphNodeTypeGraph, cudaGraph_t, gh_graph_handle(job->child, job->where))
GETTER(cudaGraphMemAllocNodeGetParams, cudaGraphNodeTypeMemAlloc, struct cudaMemAllocNodeParams,
       (struct cudaMemAllocNodeParams){
           .poolProps = {.allocType = cudaMemAllocationTypePinned,
                         .location = {cudaMemLocationTypeDevice, gh_device_ordinal(job->device)}},
           .bytesize = gh_view_bytes(job->allocation),
           .dptr = gh_pointer_to(gh_buffer_address(job->allocation))})

GH_CUDA_CALL(cudaGraphMemFreeNodeGetParams, (cudaGraphNode_t handle, void *out), (handle, out)) {
    GH_REQUIRE_POINTER(out);
    WITH_TYPED(handle, cudaGraphNodeTypeMemFree);
    *(void **)out = node->job.freed;
    return NULL;
}

GH_CUDA_CALL(cudaGraphKernelNodeSetAttribute,
             (cudaGraphNode_t handle, cudaLaunchAttributeID id, const cudaLaunchAttributeValue *value),
             (handle, id, value)) {
    GH_REQUIRE_POINTER(value);
    WITH_TYPED(handle, cudaGraphNodeTypeKernel);
    return gh_read_launch_attribute(call, &(cudaLaunchAttribute){.id = id, .val = *value}, &node->job.launch.shape);
}

// Hints are not kept, so they read as their defaults.
GH_CUDA_CALL(cudaGraphKernelNodeGetAttribute,
             (cudaGraphNode_t handle, cudaLaunchAttributeID id, cudaLaunchAttributeValue *value), (handle, id, value)) {
    GH_REQUIRE_POINTER(value);
    WITH_TYPED(handle, cudaGraphNodeTypeKernel);
    const gh_launch_shape *shape = &node->job.launch.shape;
    dim3 cluster = dimensions(shape->cluster);
    memset(value, 0, sizeof *value);
    if (id == cudaLaunchAttributeCooperative) value->cooperative = shape->cooperative;
    if (id == cudaLaunchAttributeClusterDimension) memcpy(&value->clusterDim, &cluster, sizeof cluster);
    return NULL;
}

GH_CUDA_CALL(cudaGraphKernelNodeCopyAttributes, (cudaGraphNode_t to, cudaGraphNode_t from), (to, from)) {
    WITH_TYPED(to, cudaGraphNodeTypeKernel);
    gh_node *source;
    GH_RETURN_IF_FAILED(find_typed(call, from, cudaGraphNodeTypeKernel, &source));
    gh_launch_shape *shape = &node->job.launch.shape, copied = source->job.launch.shape;
    shape->cooperative = copied.cooperative;
    shape->has_cluster = copied.has_cluster;
    memcpy(shape->cluster, copied.cluster, sizeof copied.cluster);
    return NULL;
}
