// CUDA's graphs. This is the main header of the folder.
//
// A graph is a list of nodes, each with a job and the edges to its dependencies. An executable graph is a clone.
// Its launch replays the nodes through the core, on as many streams as it takes to order them by their edges and by
// nothing else. So every check applies, and a missing edge is a stream race.
//
// Invariants:
// - The handles' lock guards every graph and capture. A launch replays a clone of its own, without that lock.
// - `graph->nodes.items[node->index] == node`, and an edge joins two nodes of one graph. Edges may form a cycle, which
//   only instantiating refuses.
// - Graphs and nodes get handles when the program first sees them. A handle dies with its object at the latest.
#pragma once

#include "bindings/cuda/calls/handles.h"
#include "bindings/cuda/calls/job.h"

typedef struct gh_node gh_node;

typedef struct gh_edge {
    gh_node *from;
    cudaGraphEdgeData data;
} gh_edge;

typedef GH_VEC(gh_edge) gh_edges;
typedef GH_VEC(gh_node *) gh_nodes;

struct gh_node {
    gh_graph *graph;
    size_t index;
    uint64_t id, original; // no other node has its id; `original` is that of the node it was cloned from
    gh_job job;
    gh_edges dependencies;
    bool is_disabled;
    cudaGraphNode_t handle;
};

struct gh_graph {
    size_t references;
    gh_device *device;
    gh_nodes nodes;
    GH_VEC(struct gh_user_object *) objects; // an entry for each reference
    bool is_embedded;                        // a node owns it
    bool is_being_captured;
    cudaGraph_t handle;
    cudaGraphExec_t executable; // the latest
};

// With one reference, which its handle takes over unless it is embedded.
gh_graph *gh_graph_create(gh_device *device);
gh_graph *gh_graph_clone(const gh_graph *graph);
void gh_graph_release(gh_graph *graph);
// Keeps `job`.
gh_node *gh_graph_add(gh_graph *graph, const gh_job *job, const gh_edges *dependencies);
void gh_graph_remove(gh_node *node);
void gh_node_set_job(gh_node *node, const gh_job *job);
// The clone of `original` in `graph`, or if `is_deep` in one of its children; else NULL.
gh_node *gh_graph_find_clone(const gh_graph *graph, const gh_node *original, bool is_deep);
// Every node after its dependencies. Those in a cycle, or behind one, are left out.
gh_nodes gh_graph_sort(const gh_graph *graph);
bool gh_graph_has_memory_nodes(const gh_graph *graph);
// NULL if there is none from that node.
gh_edge *gh_find_edge(const gh_edges *edges, const gh_node *from);

cudaGraph_t gh_graph_handle(gh_graph *graph, const char *where);
cudaGraphNode_t gh_node_handle(gh_node *node);
// A bad handle is a misuse.
GH_MUST_USE gh_status gh_call_graph(gh_call *call, cudaGraph_t handle, gh_graph **out);
GH_MUST_USE gh_status gh_call_node(gh_call *call, cudaGraphNode_t handle, gh_node **out);
// Reads `count` distinct nodes of `graph`. `data` may be NULL. The caller frees `out`, after a failure too.
GH_MUST_USE gh_status gh_call_edges(gh_call *call, const gh_graph *graph, const cudaGraphNode_t *nodes,
                                    const cudaGraphEdgeData *data, size_t count, gh_edges *out);

// These declare `name`, and need the lock.
#define GH_WITH_GRAPH(name, handle) \
    gh_graph *name; \
    GH_RETURN_IF_FAILED(gh_call_graph(call, handle, &(name)))
#define GH_WITH_NODE(name, handle) \
    gh_node *name; \
    GH_RETURN_IF_FAILED(gh_call_node(call, handle, &(name)))

// In user_objects.c.
void gh_user_object_retain(struct gh_user_object *object);
void gh_user_object_release(struct gh_user_object *object);
// Keeps the graph's objects until the stream's work so far is done. Takes the lock.
GH_MUST_USE gh_status gh_keep_user_objects(gh_call *call, gh_stream *stream, const gh_graph *graph);
// In executable.c: the executable graph's own node for one of the graph that it was made from.
GH_MUST_USE gh_status gh_call_executable_node(gh_call *call, cudaGraphExec_t handle, cudaGraphNode_t node,
                                              gh_node **out);
// Whether an executable graph may have `next` in place of `job`.
enum cudaGraphExecUpdateResult gh_judge_update(const gh_job *job, const gh_job *next);
