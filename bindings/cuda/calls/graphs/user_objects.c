// User objects: resources of the program's that graphs keep alive.
#include <pthread.h>

#include "bindings/cuda/calls/graphs/graph.h"

typedef struct gh_user_object {
    uint64_t references, graph_references; // the program's, and those of graphs
    cudaHostFn_t destroy;
    void *data;
    cudaUserObject_t handle;
} user_object;

enum { MAX_GRAPH_REFERENCES = 1 << 16 };

static void drop_handle(void *object) { ((user_object *)object)->handle = NULL; }

static const gh_handle_class object_class = {"a user object", drop_handle};

static void *run_destructor(void *context) {
    user_object *self = context;
    self->destroy(self->data);
    free(self);
    return NULL;
}

void gh_user_object_retain(user_object *object) { object->graph_references++; }

// CUDA too runs the destructor on a thread of its own, so it may take a lock that the releasing thread holds.
void gh_user_object_release(user_object *object) {
    if (--object->graph_references || object->references) return;
    if (object->handle) gh_handle_destroy(object->handle, gh_caller());
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_destructor, object) != 0) gh_out_of_host_memory();
    pthread_detach(thread);
}

static void release_holder(void *holder) {
    GH_HANDLES_LOCKED;
    gh_graph_release(holder);
}

gh_status gh_keep_user_objects(gh_call *call, gh_stream *stream, const gh_graph *graph) {
    gh_graph *holder = gh_graph_create(graph->device);
    {
        GH_HANDLES_LOCKED;
        GH_EACH (object, &graph->objects) {
            gh_user_object_retain(*object);
            GH_PUSH(&holder->objects, *object);
        }
    }
    gh_job job;
    GH_RETURN_IF_FAILED(gh_describe_host_function(call, &(struct cudaHostNodeParams){release_holder, holder}, &job));
    return job.run(call, stream, &job);
}

static gh_status check_count(gh_call *call, unsigned count) {
    if (count && count <= INT32_MAX) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "the count, %u, is not from 1 to INT_MAX", count);
}

// Declares `self`, and holds the lock until the end of the block.
#define WITH_OBJECT(handle, count) \
    GH_RETURN_IF_FAILED(check_count(call, count)); \
    GH_HANDLES_LOCKED; \
    user_object *self; \
    GH_RETURN_IF_FAILED( \
        gh_call_fail_as(call, cudaErrorInvalidValue, gh_handle_find(call, &object_class, handle, (void **)&self)))

GH_CUDA_CALL(cudaUserObjectCreate,
             (cudaUserObject_t * out, void *data, cudaHostFn_t destroy, unsigned count, unsigned flags),
             (out, data, destroy, count, flags)) {
    GH_REQUIRE_POINTER(out);
    GH_REQUIRE_POINTER(destroy);
    GH_RETURN_IF_FAILED(check_count(call, count));
    if (flags != cudaUserObjectNoDestructorSync)
        return gh_call_misuse(call, cudaErrorInvalidValue, "`flags` must be cudaUserObjectNoDestructorSync");
    GH_HANDLES_LOCKED;
    user_object *self = gh_copy_bytes(&(user_object){count, 0, destroy, data, NULL}, sizeof *self);
    *out = self->handle = gh_handle_create(&object_class, call->device, call->where, self);
    return NULL;
}

GH_CUDA_CALL(cudaUserObjectRetain, (cudaUserObject_t handle, unsigned count), (handle, count)) {
    WITH_OBJECT(handle, count);
    self->references += count;
    return NULL;
}

static gh_status too_many(gh_call *call, unsigned count, size_t held) {
    return gh_call_misuse(call, cudaErrorInvalidValue, "%u references are more than the %zu there are", count, held);
}

GH_CUDA_CALL(cudaUserObjectRelease, (cudaUserObject_t handle, unsigned count), (handle, count)) {
    WITH_OBJECT(handle, count);
    if (count > self->references) return too_many(call, count, self->references);
    self->references -= count;
    gh_user_object_retain(self);
    gh_user_object_release(self);
    return NULL;
}

GH_CUDA_CALL(cudaGraphRetainUserObject, (cudaGraph_t target, cudaUserObject_t handle, unsigned count, unsigned flags),
             (target, handle, count, flags)) {
    WITH_OBJECT(handle, count);
    GH_WITH_GRAPH(graph, target);
    if (flags > cudaGraphUserObjectMove)
        return gh_call_misuse(call, cudaErrorInvalidValue, "%#x is no flag of this call", flags);
    if (count > MAX_GRAPH_REFERENCES)
        return gh_call_unsupported(call, "a graph takes at most %d references at once", MAX_GRAPH_REFERENCES);
    if (flags && count > self->references) return too_many(call, count, self->references);
    if (flags) self->references -= count;
    for (unsigned i = 0; i < count; i++) {
        gh_user_object_retain(self);
        GH_PUSH(&graph->objects, self);
    }
    return NULL;
}

GH_CUDA_CALL(cudaGraphReleaseUserObject, (cudaGraph_t target, cudaUserObject_t handle, unsigned count),
             (target, handle, count)) {
    WITH_OBJECT(handle, count);
    GH_WITH_GRAPH(graph, target);
    size_t held = 0;
    GH_EACH (object, &graph->objects) held += *object == self;
    if (count > held) return too_many(call, count, held);
    for (size_t i = graph->objects.count; count && i-- > 0;) {
        if (graph->objects.items[i] != self) continue;
        GH_REMOVE(&graph->objects, graph->objects.items + i);
        gh_user_object_release(self);
        count--;
    }
    return NULL;
}
