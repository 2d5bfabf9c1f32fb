// Creating graphs, and their edges: all that does not depend on what a node does.
#include <stdio.h>

#include "bindings/cuda/calls/graphs/graph.h"

GH_CUDA_CALL(cudaGraphCreate, (cudaGraph_t * out, unsigned flags), (out, flags)) {
    GH_REQUIRE_POINTER(out);
    if (flags) return gh_call_misuse(call, cudaErrorInvalidValue, "`flags` must be 0");
    GH_HANDLES_LOCKED;
    *out = gh_graph_handle(gh_graph_create(call->device), call->where);
    return NULL;
}

static gh_status require_no_capture(gh_call *call, const gh_graph *graph) {
    return graph->is_being_captured ? gh_call_misuse(call, cudaErrorIllegalState, "the graph's capture has not ended")
                                    : NULL;
}

static gh_status require_no_memory_nodes(gh_call *call, const gh_graph *graph) {
    if (!gh_graph_has_memory_nodes(graph)) return NULL;
    return gh_call_misuse(call, cudaErrorNotSupported, "CUDA does not allow that of a graph that allocates or frees");
}

GH_CUDA_CALL(cudaGraphDestroy, (cudaGraph_t handle), (handle)) {
    GH_HANDLES_LOCKED;
    GH_WITH_GRAPH(graph, handle);
    GH_RETURN_IF_FAILED(require_no_capture(call, graph));
    if (graph->is_embedded) return gh_call_misuse(call, cudaErrorInvalidValue, "the graph belongs to a node");
    gh_handle_destroy(handle, call->where);
    return NULL;
}

GH_CUDA_CALL(cudaGraphClone, (cudaGraph_t * out, cudaGraph_t handle), (out, handle)) {
    GH_REQUIRE_POINTER(out);
    GH_HANDLES_LOCKED;
    GH_WITH_GRAPH(graph, handle);
    GH_RETURN_IF_FAILED(require_no_memory_nodes(call, graph));
    *out = gh_graph_handle(gh_graph_clone(graph), call->where);
    return NULL;
}

GH_CUDA_CALL(cudaGraphNodeFindInClone, (cudaGraphNode_t * out, cudaGraphNode_t handle, cudaGraph_t clone),
             (out, handle, clone)) {
    GH_REQUIRE_POINTER(out);
    GH_HANDLES_LOCKED;
    GH_WITH_NODE(original, handle);
    GH_WITH_GRAPH(graph, clone);
    gh_node *found = gh_graph_find_clone(graph, original, false);
    if (!found) return gh_call_misuse(call, cudaErrorInvalidValue, "the graph has no clone of the node");
    *out = gh_node_handle(found);
    return NULL;
}

GH_CUDA_CALL(cudaGraphDestroyNode, (cudaGraphNode_t handle), (handle)) {
    GH_HANDLES_LOCKED;
    GH_WITH_NODE(node, handle);
    GH_RETURN_IF_FAILED(require_no_capture(call, node->graph));
    GH_RETURN_IF_FAILED(require_no_memory_nodes(call, node->graph));
    gh_graph_remove(node);
    return NULL;
}

GH_CUDA_CALL(cudaGraphNodeGetType, (cudaGraphNode_t handle, enum cudaGraphNodeType *type), (handle, type)) {
    GH_REQUIRE_POINTER(type);
    GH_HANDLES_LOCKED;
    GH_WITH_NODE(node, handle);
    *type = node->job.type;
    return NULL;
}

// An answer in the program's arrays, any of which may be null. `*count` is their size, and becomes the number written;
// with no array, the number that there are.
typedef struct listing {
    cudaGraphNode_t *first, *second;
    cudaGraphEdgeData *data;
    size_t *count, found;
    bool loses_data;
} listing;

static void list(listing *self, gh_node *first, gh_node *second, cudaGraphEdgeData data) {
    size_t at = self->found++;
    if ((!self->first && !self->second) || at >= *self->count) return;
    if (self->first) self->first[at] = gh_node_handle(first);
    if (self->second) self->second[at] = gh_node_handle(second);
    if (self->data) self->data[at] = data;
    self->loses_data |= !self->data && (data.type || data.from_port);
}

static gh_status end_listing(gh_call *call, listing *self) {
    bool has_arrays = self->first || self->second;
    for (size_t i = self->found; has_arrays && i < *self->count; i++) {
        if (self->first) self->first[i] = NULL;
        if (self->second) self->second[i] = NULL;
    }
    *self->count = has_arrays ? GH_MIN(self->found, *self->count) : self->found;
    return gh_call_answer(call, self->loses_data ? cudaErrorLossyQuery : cudaSuccess);
}

static gh_status list_nodes(gh_call *call, cudaGraph_t handle, bool only_roots, listing out) {
    if (!out.count) return gh_call_misuse(call, cudaErrorInvalidValue, "the place for the count is null");
    GH_HANDLES_LOCKED;
    GH_WITH_GRAPH(graph, handle);
    GH_EACH (node, &graph->nodes) {
        if (!only_roots || !(*node)->dependencies.count) list(&out, *node, NULL, (cudaGraphEdgeData){0});
    }
    return end_listing(call, &out);
}

GH_CUDA_CALL(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count), (graph, nodes, count)) {
    return list_nodes(call, graph, false, (listing){.first = nodes, .count = count});
}

GH_CUDA_CALL(cudaGraphGetRootNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count), (graph, nodes, count)) {
    return list_nodes(call, graph, true, (listing){.first = nodes, .count = count});
}

// Lists the edges from `from` and to `to`; NULL is any node.
static gh_status list_edges(gh_call *call, const gh_graph *graph, const gh_node *from, const gh_node *to, listing out) {
    if (!out.count) return gh_call_misuse(call, cudaErrorInvalidValue, "the place for the count is null");
    for (size_t i = to ? to->index : 0; i < (to ? to->index + 1 : graph->nodes.count); i++) {
        GH_EACH (edge, &graph->nodes.items[i]->dependencies) {
            if (!from || edge->from == from) list(&out, edge->from, graph->nodes.items[i], edge->data);
        }
    }
    return end_listing(call, &out);
}

static gh_status get_edges(gh_call *call, cudaGraph_t handle, cudaGraphNode_t *from, cudaGraphNode_t *to,
                           cudaGraphEdgeData *data, size_t *count) {
    GH_HANDLES_LOCKED;
    GH_WITH_GRAPH(graph, handle);
    return list_edges(call, graph, NULL, NULL, (listing){.first = from, .second = to, .data = data, .count = count});
}

static gh_status get_dependencies(gh_call *call, cudaGraphNode_t handle, cudaGraphNode_t *nodes,
                                  cudaGraphEdgeData *data, size_t *count) {
    GH_HANDLES_LOCKED;
    GH_WITH_NODE(node, handle);
    return list_edges(call, node->graph, NULL, node, (listing){.first = nodes, .data = data, .count = count});
}

static gh_status get_dependents(gh_call *call, cudaGraphNode_t handle, cudaGraphNode_t *nodes, cudaGraphEdgeData *data,
                                size_t *count) {
    GH_HANDLES_LOCKED;
    GH_WITH_NODE(node, handle);
    return list_edges(call, node->graph, node, NULL, (listing){.second = nodes, .data = data, .count = count});
}

static gh_status change_edge(gh_call *call, gh_graph *graph, cudaGraphNode_t to, gh_edge edge, bool adds) {
    GH_WITH_NODE(node, to);
    gh_edge *existing = gh_find_edge(&node->dependencies, edge.from);
    const char *fault = node->graph != graph ? "an edge leads to a node of another graph"
                        : node == edge.from  ? "a node cannot depend on itself"
                        : adds && existing   ? "the graph has that edge already"
                        : !adds && !existing ? "the graph has no such edge"
                                             : NULL;
    if (fault) return gh_call_misuse(call, cudaErrorInvalidValue, "%s", fault);
    if (adds) GH_PUSH(&node->dependencies, edge);
    if (existing) GH_REMOVE(&node->dependencies, existing);
    return NULL;
}

static gh_status change_edges(gh_call *call, bool adds, cudaGraph_t handle, const cudaGraphNode_t *from,
                              const cudaGraphNode_t *to, const cudaGraphEdgeData *data, size_t count) {
    if (count) GH_REQUIRE_POINTER(from);
    if (count) GH_REQUIRE_POINTER(to);
    GH_HANDLES_LOCKED;
    GH_WITH_GRAPH(graph, handle);
    if (!adds) GH_RETURN_IF_FAILED(require_no_memory_nodes(call, graph));
    gh_status status = NULL;
    for (size_t i = 0; i < count && !status; i++) {
        gh_edges one = {0};
        status = gh_call_edges(call, graph, from + i, data ? data + i : NULL, 1, &one);
        if (!status) status = change_edge(call, graph, to[i], one.items[0], adds);
        GH_VEC_FREE(&one);
    }
    return status;
}

// CUDA 13's form of these calls, which takes the edges' data before the count, is 12's `_v2`.
#define EDGE_CALL(name, parameters, arguments, data_type, count_type, ...) \
    GH_CUDA_CALL_IN(13, name, (GH_LIST_ parameters, data_type data, count_type count), \
                    (GH_LIST_ arguments, data, count)) { \
        return __VA_ARGS__; \
    } \
    GH_CUDA_CALL_IN(12, name##_v2, (GH_LIST_ parameters, data_type data, count_type count), \
                    (GH_LIST_ arguments, data, count)) { \
        return __VA_ARGS__; \
    } \
    GH_CUDA_CALL_IN(12, name, (GH_LIST_ parameters, count_type count), (GH_LIST_ arguments, count)) { \
        data_type data = NULL; \
        return __VA_ARGS__; \
    }

EDGE_CALL(cudaGraphGetEdges, (cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to), (graph, from, to),
          cudaGraphEdgeData *, size_t *, get_edges(call, graph, from, to, data, count))
EDGE_CALL(cudaGraphNodeGetDependencies, (cudaGraphNode_t node, cudaGraphNode_t *nodes), (node, nodes),
          cudaGraphEdgeData *, size_t *, get_dependencies(call, node, nodes, data, count))
EDGE_CALL(cudaGraphNodeGetDependentNodes, (cudaGraphNode_t node, cudaGraphNode_t *nodes), (node, nodes),
          cudaGraphEdgeData *, size_t *, get_dependents(call, node, nodes, data, count))
EDGE_CALL(cudaGraphAddDependencies, (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to),
          (graph, from, to), const cudaGraphEdgeData *, size_t, change_edges(call, true, graph, from, to, data, count))
EDGE_CALL(cudaGraphRemoveDependencies, (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to),
          (graph, from, to), const cudaGraphEdgeData *, size_t, change_edges(call, false, graph, from, to, data, count))

static void print_dot(FILE *file, const gh_graph *graph) {
    static const char *const types[] = {"kernel", "memcpy", "memset", "host", "graph",    "empty",
                                        "wait",   "record", "",       "",     "allocate", "free"};
    fputs("digraph dot {\n", file);
    GH_EACH (node, &graph->nodes) {
        const gh_job *job = &(*node)->job;
        fprintf(file, "  %zu [label=\"%s\"];\n", (*node)->index,
                job->type == cudaGraphNodeTypeKernel ? gh_kernel_name(job->launch.kernel) : types[job->type]);
        GH_EACH (edge, &(*node)->dependencies) fprintf(file, "  %zu -> %zu;\n", edge->from->index, (*node)->index);
    }
    fputs("}\n", file);
}

GH_CUDA_CALL(cudaGraphDebugDotPrint, (cudaGraph_t handle, const char *path, GH_UNUSED unsigned flags),
             (handle, path, flags)) {
    GH_REQUIRE_POINTER(path);
    GH_HANDLES_LOCKED;
    GH_WITH_GRAPH(graph, handle);
    FILE *file = fopen(path, "we");
    if (file) print_dot(file, graph);
    return gh_call_answer(call, file && fclose(file) == 0 ? cudaSuccess : cudaErrorOperatingSystem);
}
