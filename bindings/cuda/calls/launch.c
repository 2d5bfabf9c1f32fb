// Launching a kernel, in each of the ways that a program can.
#include "bindings/cuda/calls/launch.h"

#include <inttypes.h>

#include "bindings/cuda/calls/device.h"
#include "bindings/cuda/calls/job.h"
#include "bindings/cuda/calls/occupancy.h"
#include "runtime/core/suballocations.h"

// What `<<<...>>>` has given. They stack, since an argument may itself launch a kernel.
typedef struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
    struct configuration *outer;
} configuration;

static _Thread_local configuration *innermost;

static unsigned push_configuration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
    innermost = gh_copy_bytes(&(configuration){grid, block, shared_bytes, stream, innermost}, sizeof *innermost);
    return 0;
}
GH_CUDA_PLAIN(0, __cudaPushCallConfiguration, push_configuration);

static cudaError_t pop_configuration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream) {
    configuration *top = innermost;
    if (!top) {
        gh_call call = {.name = "a kernel's call"};
        gh_status status = gh_call_enter(&call);
        if (!status) status = gh_call_misuse(&call, cudaErrorMissingConfiguration, "it has no <<<...>>>");
        return gh_call_leave(&call, status);
    }
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    innermost = top->outer;
    free(top);
    return cudaSuccess;
}
GH_CUDA_PLAIN(0, __cudaPopCallConfiguration, pop_configuration);

gh_launch_shape gh_shape_of(dim3 grid, dim3 block, size_t shared_bytes) {
    return (gh_launch_shape){.grid = {grid.x, grid.y, grid.z},
                             .has_block = true,
                             .block = {block.x, block.y, block.z},
                             .has_shared = true,
                             .shared_bytes = (int64_t)GH_MIN(shared_bytes, (size_t)INT64_MAX)};
}

// The product, or 0 if a size is out of its range.
static int64_t volume(const int64_t sizes[3], const uint32_t limits[3]) {
    for (int axis = 0; axis < 3; axis++) {
        if (sizes[axis] > limits[axis]) return 0;
    }
    return sizes[0] * sizes[1] * sizes[2];
}

static gh_status cannot_launch(gh_call *call, cudaError_t code, const gh_loaded_kernel *kernel, gh_report *cause) {
    call->code = code;
    return gh_report_prefix(cause, "cannot launch %s: ", gh_kernel_name(kernel->kernel));
}

static gh_status check_cluster(gh_call *call, const gh_loaded_kernel *kernel, gh_launch_shape *shape) {
    static const uint32_t limits[3] = {GH_MAX_CLUSTER_BLOCKS, GH_MAX_CLUSTER_BLOCKS, GH_MAX_CLUSTER_BLOCKS};
    int required[3];
    gh_required_cluster(kernel, required);
    if (required[0] && !shape->has_cluster) {
        shape->has_cluster = true;
        for (int axis = 0; axis < 3; axis++) shape->cluster[axis] = required[axis];
    }
    if (volume(shape->cluster, limits) <= GH_PORTABLE_CLUSTER_BLOCKS || kernel->allows_large_clusters) return NULL;
    return cannot_launch(
        call, cudaErrorInvalidClusterSize, kernel,
        gh_fail(GH_INVALID_LAUNCH,
                "a cluster of more than %d blocks needs cudaFuncAttributeNonPortableClusterSizeAllowed",
                GH_PORTABLE_CLUSTER_BLOCKS));
}

static gh_status check_cooperation(gh_call *call, const gh_loaded_kernel *kernel, const gh_launch_shape *shape) {
    const gh_device_info *device = gh_device_describe(call->device);
    int64_t threads = volume(shape->block, device->max_block), blocks = volume(shape->grid, device->max_grid);
    int resident = 0;
    if (threads)
        GH_RETURN_IF_FAILED(gh_resident_blocks(call, kernel, (int)threads, (size_t)shape->shared_bytes, &resident));
    if (!resident || blocks <= (int64_t)resident * device->multiprocessors) return NULL;
    return cannot_launch(call, cudaErrorCooperativeLaunchTooLarge, kernel,
                         gh_fail(GH_INVALID_LAUNCH,
                                 "all %" PRId64 " blocks of a cooperative launch must be resident, but the device's %u "
                                 "multiprocessors hold %d each",
                                 blocks, device->multiprocessors, resident));
}

// The rules that only a program has to keep, since a scenario's launch opts in for itself.
static gh_status check_opting_in(gh_call *call, const gh_loaded_kernel *kernel, gh_launch_shape *shape) {
    if (shape->shared_bytes > kernel->dynamic_shared_limit) {
        return cannot_launch(
            call, cudaErrorInvalidValue, kernel,
            gh_fail(GH_INVALID_LAUNCH,
                    "%" PRId64 " bytes of dynamic shared memory are over its limit of %d, which "
                    "cudaFuncAttributeMaxDynamicSharedMemorySize can raise to %d",
                    shape->shared_bytes, kernel->dynamic_shared_limit,
                    (int)gh_device_describe(call->device)->max_shared_bytes - kernel->attributes.static_shared_bytes));
    }
    GH_RETURN_IF_FAILED(check_cluster(call, kernel, shape));
    return shape->cooperative ? check_cooperation(call, kernel, shape) : NULL;
}

// Which of CUDA's errors a shape earns that the core has refused.
static cudaError_t code_for_shape(gh_call *call, const gh_loaded_kernel *kernel, const gh_launch_shape *shape) {
    const gh_device_info *device = gh_device_describe(call->device);
    int64_t threads = volume(shape->block, device->max_block);
    if (!threads || threads > device->max_threads || !volume(shape->grid, device->max_grid))
        return cudaErrorInvalidConfiguration;
    int most = 0;
    gh_report_free(gh_largest_block(call, kernel, &most));
    if (threads > most) return cudaErrorLaunchOutOfResources;
    return shape->has_cluster || kernel->attributes.needs_cluster_size ? cudaErrorInvalidClusterSize
                                                                       : cudaErrorInvalidValue;
}

typedef gh_status launch_step(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                              const gh_argument *arguments, size_t count);

static gh_status take_step(launch_step *step, gh_call *call, gh_stream *stream, const gh_job *job) {
    size_t count;
    gh_kernel_parameters(job->launch.kernel, &count);
    gh_argument *arguments = gh_alloc(count, sizeof *arguments);
    for (size_t i = 0; i < count; i++) arguments[i] = (gh_argument){GH_ARGUMENT_RAW, .bytes.data = job->launch.args[i]};
    gh_status status = step(stream, job->launch.kernel, &job->launch.shape, arguments, count);
    free(arguments);
    gh_loaded_kernel *loaded;
    if (!status || status->kind != GH_INVALID_LAUNCH) return status;
    gh_status lost = gh_call_kernel(call, job->launch.function, &loaded);
    if (!lost) call->code = code_for_shape(call, loaded, &job->launch.shape);
    return gh_first_failure(status, lost);
}

gh_status gh_validate_launch(gh_call *call, const gh_job *job) {
    return take_step(gh_launch_validate, call, gh_default_stream(job->device), job);
}

static gh_status run_launch(gh_call *call, gh_stream *stream, const gh_job *job) {
    if (gh_stream_device(stream) == job->device) return take_step(gh_launch_in_pools, call, stream, job);
    return gh_call_misuse(call, cudaErrorInvalidResourceHandle,
                          "cannot launch %s: the stream is device %d's, but device %d is current",
                          gh_kernel_name(job->launch.kernel), gh_device_ordinal(gh_stream_device(stream)),
                          gh_device_ordinal(job->device));
}

gh_status gh_describe_launch(gh_call *call, const void *function, gh_launch_shape shape, void **args, gh_job *out) {
    gh_loaded_kernel *kernel;
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, &kernel));
    GH_RETURN_IF_FAILED(check_opting_in(call, kernel, &shape));
    size_t count;
    gh_kernel_parameters(kernel->kernel, &count);
    for (size_t i = 0; i < count; i++) {
        if (args && args[i]) continue;
        return gh_call_misuse(call, cudaErrorInvalidValue,
                              "%s has %zu parameters, but `args` has no pointer to number %zu",
                              gh_kernel_name(kernel->kernel), count, i + 1);
    }
    gh_note_launch(call->device, &kernel->attributes);
    *out = (gh_job){cudaGraphNodeTypeKernel, run_launch, call->device, call->where,
                    .launch = {function, kernel->kernel, shape, args}};
    return NULL;
}

gh_status gh_call_launch(gh_call *call, const void *function, gh_launch_shape shape, void **args, cudaStream_t handle) {
    gh_job job;
    GH_RETURN_IF_FAILED(gh_describe_launch(call, function, shape, args, &job));
    return gh_call_submit(call, handle, &job);
}

GH_CUDA_CALL(cudaLaunchKernel,
             (const void *function, dim3 grid, dim3 block, void **args, size_t shared_bytes, cudaStream_t stream),
             (function, grid, block, args, shared_bytes, stream)) {
    return gh_call_launch(call, function, gh_shape_of(grid, block, shared_bytes), args, stream);
}

GH_CUDA_CALL_IN(0, __cudaLaunchKernel,
                (cudaKernel_t kernel, dim3 grid, dim3 block, void **args, size_t shared_bytes, cudaStream_t stream),
                (kernel, grid, block, args, shared_bytes, stream)) {
    call->name = "cudaLaunchKernel";
    return gh_call_launch(call, kernel, gh_shape_of(grid, block, shared_bytes), args, stream);
}

GH_CUDA_CALL(cudaLaunchCooperativeKernel,
             (const void *function, dim3 grid, dim3 block, void **args, size_t shared_bytes, cudaStream_t stream),
             (function, grid, block, args, shared_bytes, stream)) {
    gh_launch_shape shape = gh_shape_of(grid, block, shared_bytes);
    shape.cooperative = true;
    return gh_call_launch(call, function, shape, args, stream);
}

gh_status gh_read_launch_attribute(gh_call *call, const cudaLaunchAttribute *attribute, gh_launch_shape *shape) {
    enum { NVLINK_SCHEDULING = 16 }; // not in CUDA 12's header
    const cudaLaunchAttributeValue *value = &attribute->val;
    switch ((int)attribute->id) {
    case cudaLaunchAttributeCooperative: shape->cooperative = value->cooperative; return NULL;
    case cudaLaunchAttributeProgrammaticStreamSerialization:
        shape->programmatic = value->programmaticStreamSerializationAllowed;
        return NULL;
    case cudaLaunchAttributeClusterDimension:
        shape->cluster[0] = value->clusterDim.x;
        shape->cluster[1] = value->clusterDim.y;
        shape->cluster[2] = value->clusterDim.z;
        shape->has_cluster = shape->cluster[0] || shape->cluster[1] || shape->cluster[2];
        return NULL;
    // These bear only on speed.
    case cudaLaunchAttributeIgnore:
    case cudaLaunchAttributeAccessPolicyWindow:
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
    case cudaLaunchAttributePriority:
    case cudaLaunchAttributeMemSyncDomainMap:
    case cudaLaunchAttributeMemSyncDomain:
    case cudaLaunchAttributePreferredClusterDimension:
    case cudaLaunchAttributePreferredSharedMemoryCarveout:
    case NVLINK_SCHEDULING: return NULL;
    case cudaLaunchAttributeProgrammaticEvent:
        return gh_call_unsupported(call, "gpuharness does not have cudaLaunchAttributeProgrammaticEvent");
    case cudaLaunchAttributeLaunchCompletionEvent:
        return gh_call_unsupported(call, "gpuharness does not have cudaLaunchAttributeLaunchCompletionEvent");
    default:
        return gh_call_misuse(call, cudaErrorInvalidValue, "attribute %d is not one for a launch", (int)attribute->id);
    }
}

GH_CUDA_CALL(cudaLaunchKernelExC, (const cudaLaunchConfig_t *config, const void *function, void **args),
             (config, function, args)) {
    GH_REQUIRE_POINTER(config);
    if (config->numAttrs) GH_REQUIRE_POINTER(config->attrs);
    gh_launch_shape shape = gh_shape_of(config->gridDim, config->blockDim, config->dynamicSmemBytes);
    for (unsigned i = 0; i < config->numAttrs; i++)
        GH_RETURN_IF_FAILED(gh_read_launch_attribute(call, &config->attrs[i], &shape));
    return gh_call_launch(call, function, shape, args, config->stream);
}
