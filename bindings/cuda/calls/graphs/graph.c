#include "bindings/cuda/calls/graphs/graph.h"

#include "runtime/base/assert.h"

static void drop_graph_handle(void *object) {
    gh_graph *graph = object;
    graph->handle = NULL;
    if (!graph->is_embedded) gh_graph_release(graph);
}

static void drop_node_handle(void *object) { ((gh_node *)object)->handle = NULL; }

static const gh_handle_class graph_class = {"a graph", drop_graph_handle},
                             node_class = {"a graph's node", drop_node_handle};

gh_graph *gh_graph_create(gh_device *device) {
    return gh_copy_bytes(&(gh_graph){.references = 1, .device = device}, sizeof(gh_graph));
}

gh_node *gh_graph_add(gh_graph *graph, const gh_job *job, const gh_edges *dependencies) {
    static uint64_t made;
    gh_node *node = GH_NEW(gh_node);
    *node = (gh_node){.graph = graph, .index = graph->nodes.count, .id = ++made, .job = gh_job_keep(job)};
    GH_EACH (edge, dependencies) GH_PUSH(&node->dependencies, *edge);
    GH_PUSH(&graph->nodes, node);
    return node;
}

gh_graph *gh_graph_clone(const gh_graph *graph) {
    gh_graph *clone = gh_graph_create(graph->device);
    GH_EACH (each, &graph->nodes) {
        gh_node *node = gh_graph_add(clone, &(*each)->job, &(*each)->dependencies);
        node->original = (*each)->id;
        node->is_disabled = (*each)->is_disabled;
    }
    GH_EACH (node, &clone->nodes) {
        GH_EACH (edge, &(*node)->dependencies) edge->from = clone->nodes.items[edge->from->index];
    }
    GH_EACH (object, &graph->objects) {
        gh_user_object_retain(*object);
        GH_PUSH(&clone->objects, *object);
    }
    return clone;
}

static void free_node(gh_node *node) {
    if (node->handle) gh_handle_destroy(node->handle, gh_caller());
    gh_job_free(&node->job);
    GH_VEC_FREE(&node->dependencies);
    free(node);
}

void gh_graph_release(gh_graph *graph) {
    GH_ASSERT(graph->references);
    if (--graph->references) return;
    if (graph->handle) gh_handle_destroy(graph->handle, gh_caller());
    GH_EACH (node, &graph->nodes) free_node(*node);
    GH_EACH (object, &graph->objects) gh_user_object_release(*object);
    GH_VEC_FREE(&graph->nodes);
    GH_VEC_FREE(&graph->objects);
    free(graph);
}

gh_edge *gh_find_edge(const gh_edges *edges, const gh_node *from) {
    GH_EACH (edge, edges) {
        if (edge->from == from) return edge;
    }
    return NULL;
}

void gh_graph_remove(gh_node *node) {
    gh_nodes *nodes = &node->graph->nodes;
    GH_ASSERT(nodes->items[node->index] == node);
    GH_REMOVE(nodes, nodes->items + node->index);
    for (size_t i = 0; i < nodes->count; i++) {
        gh_node *other = nodes->items[i];
        other->index = i;
        gh_edge *edge = gh_find_edge(&other->dependencies, node);
        if (edge) GH_REMOVE(&other->dependencies, edge);
    }
    free_node(node);
}

void gh_node_set_job(gh_node *node, const gh_job *job) {
    gh_job kept = gh_job_keep(job);
    gh_job_free(&node->job);
    node->job = kept;
}

gh_node *gh_graph_find_clone(const gh_graph *graph, const gh_node *original, bool is_deep) {
    if (original->index < graph->nodes.count && graph->nodes.items[original->index]->original == original->id)
        return graph->nodes.items[original->index];
    GH_EACH (node, &graph->nodes) {
        gh_node *found = (*node)->original == original->id ? *node : NULL;
        if (!found && is_deep && (*node)->job.type == cudaGraphNodeTypeGraph)
            found = gh_graph_find_clone((*node)->job.child, original, true);
        if (found) return found;
    }
    return NULL;
}

// A search in depth from each node in turn, so that a captured graph keeps the order of its calls.
gh_nodes gh_graph_sort(const gh_graph *graph) {
    struct {
        size_t edges_seen;
        bool is_visited, is_placed;
    } *states = gh_alloc(graph->nodes.count, sizeof *states);
    gh_nodes sorted = {0}, path = {0};
    GH_EACH (start, &graph->nodes) {
        if (!states[(*start)->index].is_visited) GH_PUSH(&path, *start);
        while (path.count) {
            gh_node *node = path.items[path.count - 1];
            __auto_type state = &states[node->index];
            state->is_visited = true;
            if (state->edges_seen < node->dependencies.count) {
                gh_node *from = node->dependencies.items[state->edges_seen++].from;
                if (!states[from->index].is_visited) GH_PUSH(&path, from);
                continue;
            }
            path.count--;
            state->is_placed = true;
            GH_EACH (edge, &node->dependencies)
                state->is_placed &= edge->from != node && states[edge->from->index].is_placed;
            if (state->is_placed) GH_PUSH(&sorted, node);
        }
    }
    GH_VEC_FREE(&path);
    free(states);
    return sorted;
}

bool gh_graph_has_memory_nodes(const gh_graph *graph) {
    GH_EACH (node, &graph->nodes) {
        enum cudaGraphNodeType type = (*node)->job.type;
        if (type == cudaGraphNodeTypeMemAlloc || type == cudaGraphNodeTypeMemFree) return true;
        if (type == cudaGraphNodeTypeGraph && gh_graph_has_memory_nodes((*node)->job.child)) return true;
    }
    return false;
}

cudaGraph_t gh_graph_handle(gh_graph *graph, const char *where) {
    if (!graph->handle) graph->handle = gh_handle_create(&graph_class, graph->device, where, graph);
    return graph->handle;
}

cudaGraphNode_t gh_node_handle(gh_node *node) {
    if (!node->handle) node->handle = gh_handle_create(&node_class, node->graph->device, node->job.where, node);
    return node->handle;
}

gh_status gh_call_graph(gh_call *call, cudaGraph_t handle, gh_graph **out) {
    return gh_call_fail_as(call, cudaErrorInvalidValue, gh_handle_find(call, &graph_class, handle, (void **)out));
}

gh_status gh_call_node(gh_call *call, cudaGraphNode_t handle, gh_node **out) {
    return gh_call_fail_as(call, cudaErrorInvalidValue, gh_handle_find(call, &node_class, handle, (void **)out));
}

gh_status gh_call_edges(gh_call *call, const gh_graph *graph, const cudaGraphNode_t *nodes,
                        const cudaGraphEdgeData *data, size_t count, gh_edges *out) {
    if (count && !nodes) return gh_call_misuse(call, cudaErrorInvalidValue, "the list of dependencies is null");
    for (size_t i = 0; i < count; i++) {
        GH_WITH_NODE(node, nodes[i]);
        gh_edge edge = {node, data ? data[i] : (cudaGraphEdgeData){0}};
        if (node->graph != graph)
            return gh_call_misuse(call, cudaErrorInvalidValue, "dependency %zu is a node of another graph", i);
        if (gh_find_edge(out, node))
            return gh_call_misuse(call, cudaErrorInvalidValue, "dependency %zu is in the list twice", i);
        if (edge.data.from_port == cudaGraphKernelNodePortLaunchCompletion)
            return gh_call_unsupported(call, "gpuharness does not have cudaGraphKernelNodePortLaunchCompletion");
        if (edge.data.to_port || edge.data.from_port > cudaGraphKernelNodePortProgrammatic ||
            edge.data.type > cudaGraphDependencyTypeProgrammatic)
            return gh_call_misuse(call, cudaErrorInvalidValue, "edge %zu has a port or type that does not exist", i);
        GH_PUSH(out, edge);
    }
    return NULL;
}
