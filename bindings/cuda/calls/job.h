// A job: a piece of work for a stream, as a value. A call describes its job and submits it: the stream runs it, or a
// capture keeps it in a graph's node. So a graph's launch runs the very code that the plain call does.
#pragma once

#include "bindings/cuda/engine/call.h"
#include "runtime/core/launch.h"
#include "runtime/core/pointers.h"

typedef struct gh_graph gh_graph;
typedef struct gh_job gh_job;
typedef gh_status gh_job_runner(gh_call *call, gh_stream *stream, const gh_job *job);

// All zeros but `type` is an empty node's. It borrows what it points to, unless gh_job_keep made it.
struct gh_job {
    enum cudaGraphNodeType type;
    gh_job_runner *run; // NULL for an empty node and for a child graph
    gh_device *device;
    const char *where;
    GH_VEC(gh_held_pointer) held; // the allocations that its addresses meant when it was kept
    union {
        struct {
            const void *function; // as the program knows it
            gh_kernel *kernel;
            gh_launch_shape shape;
            void **args;
        } launch;
        struct {
            gh_box_place to, from;
            gh_box box;
            struct cudaMemcpy3DParms given;
        } copy;
        struct {
            gh_box_place to;
            gh_box box; // its width is in bytes
            unsigned value, element_bytes;
        } fill;
        struct cudaHostNodeParams host;
        cudaEvent_t event;
        gh_graph *child;
        gh_view allocation; // a reservation
        void *freed;
    };
};

// Runs the work on the stream of that handle, or adds it to the stream's capture.
GH_MUST_USE gh_status gh_call_submit(gh_call *call, cudaStream_t handle, const gh_job *job);
// The runtime of every job, which is open once there is one.
gh_runtime *gh_job_runtime(void);
// A copy that owns all that it points to. Both need the handles' lock.
gh_job gh_job_keep(const gh_job *job);
void gh_job_free(gh_job *job);

// These check a call's arguments as far as they can be before the work runs. Each is in the file of its topic.
GH_MUST_USE gh_status gh_describe_launch(gh_call *call, const void *function, gh_launch_shape shape, void **args,
                                         gh_job *out);
GH_MUST_USE gh_status gh_describe_copy(gh_call *call, gh_box_place to, gh_box_place from, gh_box box, gh_job *out);
GH_MUST_USE gh_status gh_describe_copy_3d(gh_call *call, const struct cudaMemcpy3DParms *p, gh_job *out);
GH_MUST_USE gh_status gh_describe_memset(gh_call *call, const struct cudaMemsetParams *p, gh_job *out);
GH_MUST_USE gh_status gh_describe_host_function(gh_call *call, const struct cudaHostNodeParams *p, gh_job *out);
GH_MUST_USE gh_status gh_describe_event(gh_call *call, enum cudaGraphNodeType type, cudaEvent_t event, gh_job *out);
GH_MUST_USE gh_status gh_describe_free(gh_call *call, void *pointer, gh_job *out);
// The caller gives `out->allocation` to gh_reservation_release.
GH_MUST_USE gh_status gh_describe_allocation(gh_call *call, gh_device *device, size_t bytes, gh_job *out);

typedef struct gh_symbol_copy {
    const void *symbol, *other;
    size_t count, offset;
    enum cudaMemcpyKind kind;
    bool is_to_symbol;
} gh_symbol_copy;

GH_MUST_USE gh_status gh_describe_symbol_copy(gh_call *call, gh_symbol_copy copy, gh_job *out);

// Checks a launch's shape now, for work that will run later.
GH_MUST_USE gh_status gh_validate_launch(gh_call *call, const gh_job *job);
gh_launch_shape gh_shape_of(dim3 grid, dim3 block, size_t shared_bytes);
GH_MUST_USE gh_status gh_read_launch_attribute(gh_call *call, const cudaLaunchAttribute *attribute,
                                               gh_launch_shape *shape);
// A copy with or without "Async" in its name.
GH_MUST_USE gh_status gh_call_copy_job(gh_call *call, const gh_job *copy, cudaStream_t handle, bool is_async);
