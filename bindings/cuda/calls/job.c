#include "bindings/cuda/calls/job.h"

#include "bindings/cuda/calls/graphs/capture.h"
#include "bindings/cuda/calls/streams.h"
#include "bindings/cuda/engine/session.h"

gh_status gh_call_submit(gh_call *call, cudaStream_t handle, const gh_job *job) {
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_stream(call, handle, &stream));
    gh_status status = gh_is_capturing(stream) ? gh_capture_job(call, stream, job) : job->run(call, stream, job);
    gh_stream_release(stream);
    return status;
}

gh_runtime *gh_job_runtime(void) {
    gh_runtime *runtime = NULL;
    gh_report_free(gh_session_runtime(&runtime));
    return runtime;
}

static void hold(gh_job *job, uint64_t address) {
    gh_held_pointer held = {.address = address};
    if (gh_view_at(gh_job_runtime(), address, &held.view)) GH_PUSH(&job->held, held);
}

static void keep_launch(gh_job *kept, bool finds_pointers) {
    size_t count;
    const gh_kernel *kernel = kept->launch.kernel;
    const gh_parameter *parameters = gh_kernel_parameters(kernel, &count);
    void **args = gh_alloc(count + 1, sizeof *args);
    for (size_t i = 0; i < count; i++) {
        args[i] = gh_copy_bytes(kept->launch.args[i], parameters[i].slot.size);
        for (uint32_t at = 0; finds_pointers && at + sizeof(uint64_t) <= parameters[i].slot.size; at += 8) {
            uint64_t word;
            memcpy(&word, (char *)args[i] + at, sizeof word);
            if (gh_kernel_follows_word(kernel, i, at)) hold(kept, word);
        }
    }
    kept->launch.args = args;
    gh_module_retain(gh_kernel_module(kernel));
}

gh_job gh_job_keep(const gh_job *job) {
    gh_job kept = *job;
    bool is_first = !job->held.count;
    memset(&kept.held, 0, sizeof kept.held);
    GH_EACH (held, &job->held) GH_PUSH(&kept.held, (gh_held_pointer){held->address, gh_view_retain(held->view)});
    switch (job->type) {
    case cudaGraphNodeTypeKernel: keep_launch(&kept, is_first); break;
    case cudaGraphNodeTypeMemcpy:
        if (is_first) hold(&kept, job->copy.to.address);
        if (is_first) hold(&kept, job->copy.from.address);
        break;
    case cudaGraphNodeTypeMemset:
        if (is_first) hold(&kept, job->fill.to.address);
        break;
    case cudaGraphNodeTypeGraph:
        kept.child = gh_graph_clone(job->child);
        kept.child->is_embedded = true;
        break;
    case cudaGraphNodeTypeMemAlloc: gh_reservation_retain(job->allocation); break;
    default: break;
    }
    return kept;
}

void gh_job_free(gh_job *job) {
    GH_EACH (held, &job->held) gh_view_release(&held->view);
    GH_VEC_FREE(&job->held);
    if (job->type == cudaGraphNodeTypeGraph) gh_graph_release(job->child);
    if (job->type == cudaGraphNodeTypeMemAlloc) gh_reservation_release(job->allocation);
    if (job->type != cudaGraphNodeTypeKernel) return;
    for (void **arg = job->launch.args; *arg; arg++) free(*arg);
    free((void *)job->launch.args);
    gh_module_release(gh_kernel_module(job->launch.kernel));
}
