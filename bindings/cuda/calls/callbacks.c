// Host functions and stream callbacks, which the core runs on a thread of its own.
#include "bindings/cuda/calls/job.h"
#include "bindings/cuda/calls/streams.h"

typedef struct host_function {
    cudaHostFn_t function;         // one of these two
    cudaStreamCallback_t callback; // also runs after a fault, and is told of it
    cudaStream_t handle;
    void *data;
    gh_runtime *runtime;
} host_function;

static gh_status run(void *context) {
    const host_function *self = context;
    if (self->function) {
        self->function(self->data);
    } else {
        const gh_report *fault = gh_runtime_fault(self->runtime);
        self->callback(self->handle, fault ? gh_error_code(fault) : cudaSuccess, self->data);
    }
    return NULL;
}

static gh_status enqueue(gh_call *call, gh_stream *stream, host_function function) {
    host_function *context = GH_NEW(host_function);
    *context = function;
    context->runtime = call->runtime;
    gh_callback_options options = {.run = run,
                                   .release = free,
                                   .context = context,
                                   .is_asynchronous = true,
                                   .survives_faults = function.callback != NULL};
    gh_callback *callback = gh_callback_create(call->runtime, &options);
    gh_status status = gh_stream_callback(stream, callback);
    gh_callback_release(callback);
    return status;
}

static gh_status run_job(gh_call *call, gh_stream *stream, const gh_job *job) {
    return enqueue(call, stream, (host_function){.function = job->host.fn, .data = job->host.userData});
}

gh_status gh_describe_host_function(gh_call *call, const struct cudaHostNodeParams *p, gh_job *out) {
    if (!p || !p->fn) return gh_call_misuse(call, cudaErrorInvalidValue, "`function` is null");
    *out = (gh_job){cudaGraphNodeTypeHost, run_job, call->device, call->where, .host = *p};
    return NULL;
}

GH_CUDA_CALL(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data), (stream, function, data)) {
    gh_job job;
    GH_RETURN_IF_FAILED(gh_describe_host_function(call, &(struct cudaHostNodeParams){function, data}, &job));
    return gh_call_submit(call, stream, &job);
}

GH_CUDA_CALL(cudaStreamAddCallback, (cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags),
             (stream, callback, data, flags)) {
    GH_REQUIRE_POINTER(callback);
    if (flags) return gh_call_misuse(call, cudaErrorInvalidValue, "`flags` must be 0");
    gh_stream *live;
    GH_RETURN_IF_FAILED(gh_call_live_stream(call, stream, &live));
    gh_status status = enqueue(call, live, (host_function){.callback = callback, .handle = stream, .data = data});
    gh_stream_release(live);
    return status;
}
