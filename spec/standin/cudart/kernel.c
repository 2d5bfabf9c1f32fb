// A kernel's attributes, and launching it.
#include <stdio.h>

#include "runtime/base/interrupt.h"
#include "spec/standin/cudart/internal.h"

enum { THREADS_PER_MULTIPROCESSOR = 2048, BLOCKS_PER_MULTIPROCESSOR = 32 };
enum { PORTABLE_CLUSTER = 8 };

typedef struct kernel_run {
    work work;
    const struct kernel *kernel;
    int device;
    gh_launch launch;
    _Alignas(max_align_t) uint8_t arguments[];
} kernel_run;

static struct kernel *kernel_of(const void *handle) { return object_of(KERNEL, handle); }

static uint64_t volume_of(const uint32_t sizes[3]) { return (uint64_t)sizes[0] * sizes[1] * sizes[2]; }

static int dynamic_shared_limit(const struct kernel *self, int device) {
    if (self->has_shared_limit[device]) return self->dynamic_shared_limit[device];
    return PLAIN_SHARED_BYTES - (int)kernel_on(self, device).static_shared_bytes;
}

// A warp gets registers in units, from one of a multiprocessor's four parts.
static uint32_t max_threads_of(const struct kernel *self, int device) {
    enum { PARTS = 4, PER_PART = 16 << 10, UNIT = 256 };
    uint64_t warps = PARTS * (PER_PART / gh_round_up((uint64_t)registers_of(self) * WARP_SIZE, UNIT));
    return (uint32_t)GH_MIN(kernel_on(self, device).max_threads, warps * WARP_SIZE);
}

static CUresult get_function(CUfunction *function, CUkernel kernel) {
    RETURN_IF_REFUSED(enter_with_context("cuKernelGetFunction", cudaErrorUnknown));
    *function = NULL; // no call of the stand-in takes one
    return (CUresult)load_kernel(kernel_of(kernel));
}

static CUresult get_name(const char **name, CUkernel kernel) {
    RETURN_IF_REFUSED(enter_driver("cuKernelGetName", cudaErrorUnknown));
    *name = kernel_of(kernel)->source->name;
    return CUDA_SUCCESS;
}

static CUresult get_parameter(CUkernel kernel, size_t index, size_t *offset, size_t *size) {
    RETURN_IF_REFUSED(enter_driver("cuKernelGetParamInfo", cudaErrorUnknown));
    if (standin.settings.machine == STANDIN_NO_PARAMETERS) return CUDA_ERROR_INVALID_VALUE;
    gh_function_info info = kernel_on(kernel_of(kernel), current_device);
    if (index >= info.parameter_count) return CUDA_ERROR_INVALID_VALUE;
    *offset = info.parameters[index].offset;
    *size = info.parameters[index].size;
    return CUDA_SUCCESS;
}

// The sizes of a required cluster are all 0 or all positive.
static uint32_t required_cluster(const struct kernel *self, int axis) {
    const uint32_t *sizes = self->source->required_cluster;
    return sizes[0] ? GH_MAX(sizes[axis], 1) : 0;
}

static int attribute_of(const struct kernel *self, CUfunction_attribute attribute, int device) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return (int)max_threads_of(self, device);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return (int)kernel_on(self, device).static_shared_bytes;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return dynamic_shared_limit(self, device);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return registers_of(self);
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return 0;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return ptx_arch_of(self);
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return standin.settings.arch;
    default: REQUIRE(standin.settings.arch >= FIRST_ARCH_WITH_CLUSTERS, "this device lacks attribute %d", attribute);
    }
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: return self->source->explicit_cluster;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH: return (int)required_cluster(self, 0);
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT: return (int)required_cluster(self, 1);
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH: return (int)required_cluster(self, 2);
    default: broken("the stand-in lacks attribute %d", attribute);
    }
}

static CUresult get_attribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
    RETURN_IF_REFUSED(enter_driver("cuKernelGetAttribute", cudaErrorUnknown));
    *value = attribute_of(kernel_of(kernel), attribute, ordinal_of(device));
    return CUDA_SUCCESS;
}

const entry_point kernel_entry_points[] = {
    ENTRY(cuKernelGetFunction, 12000, get_function),
    ENTRY(cuKernelGetName, 12030, get_name),
    ENTRY(cuKernelGetParamInfo, 12040, get_parameter),
    ENTRY(cuKernelGetAttribute, 12000, get_attribute),
    {0},
};

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, enum cudaFuncAttribute attr, int value, int device) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorUnknown));
    require_device(device);
    struct kernel *self = kernel_of(kernel);
    if (attr == cudaFuncAttributeNonPortableClusterSizeAllowed) {
        self->allows_large_clusters[device] = value;
        return cudaSuccess;
    }
    REQUIRE(attr == cudaFuncAttributeMaxDynamicSharedMemorySize, "the stand-in lacks attribute %d", attr);
    uint32_t room = standin.info.max_shared_bytes - kernel_on(self, device).static_shared_bytes;
    if (value < 0 || (uint32_t)value > room) return cudaErrorInvalidValue;
    self->dynamic_shared_limit[device] = value;
    self->has_shared_limit[device] = true;
    return cudaSuccess;
}

static void read_attribute(const cudaLaunchAttribute *attribute, gh_launch *launch) {
    if (attribute->id == cudaLaunchAttributeCooperative) {
        launch->cooperative = attribute->val.cooperative;
    } else if (attribute->id == cudaLaunchAttributeProgrammaticStreamSerialization) {
        launch->programmatic = attribute->val.programmaticStreamSerializationAllowed;
    } else if (attribute->id == cudaLaunchAttributeClusterDimension) {
        launch->cluster[0] = attribute->val.clusterDim.x;
        launch->cluster[1] = attribute->val.clusterDim.y;
        launch->cluster[2] = attribute->val.clusterDim.z;
        REQUIRE(volume_of(launch->cluster), "a cluster has a dimension of 0");
    } else {
        REQUIRE(attribute->id == cudaLaunchAttributeIgnore, "the stand-in lacks launch attribute %d", attribute->id);
    }
}

static gh_launch read_configuration(const cudaLaunchConfig_t *config) {
    gh_launch launch = {.grid = {config->gridDim.x, config->gridDim.y, config->gridDim.z},
                        .block = {config->blockDim.x, config->blockDim.y, config->blockDim.z},
                        .shared_bytes = (uint32_t)GH_MIN(config->dynamicSmemBytes, UINT32_MAX),
                        .seed = draw(UINT64_MAX)};
    for (unsigned i = 0; i < config->numAttrs; i++) read_attribute(&config->attrs[i], &launch);
    return launch;
}

static bool is_within(const uint32_t sizes[3], const uint32_t limits[3]) {
    return volume_of(sizes) && sizes[0] <= limits[0] && sizes[1] <= limits[1] && sizes[2] <= limits[2];
}

// The size is the launch's or the kernel's own, which must then agree.
static cudaError_t check_cluster(const struct kernel *self, const gh_launch *launch) {
    uint32_t required[3] = {required_cluster(self, 0), required_cluster(self, 1), required_cluster(self, 2)};
    const uint32_t *sizes = volume_of(launch->cluster) ? launch->cluster : required;
    if (!volume_of(sizes)) return self->source->explicit_cluster ? cudaErrorInvalidClusterSize : cudaSuccess;
    if (standin.settings.arch < FIRST_ARCH_WITH_CLUSTERS) return cudaErrorNotSupported;
    if (required[0] && memcmp(sizes, required, sizeof required) != 0) return cudaErrorInvalidClusterSize;
    uint64_t largest = self->allows_large_clusters[current_device] ? 2 * PORTABLE_CLUSTER : PORTABLE_CLUSTER;
    if (volume_of(sizes) > largest) return cudaErrorInvalidClusterSize;
    for (int axis = 0; axis < 3; axis++) {
        if (launch->grid[axis] % sizes[axis]) return cudaErrorInvalidClusterSize;
    }
    return cudaSuccess;
}

static uint64_t resident_blocks(const gh_launch *launch) {
    uint64_t fitting = THREADS_PER_MULTIPROCESSOR / gh_round_up(volume_of(launch->block), WARP_SIZE);
    return standin.info.multiprocessors * GH_MIN(fitting, BLOCKS_PER_MULTIPROCESSOR);
}

static cudaError_t check_launch(const struct kernel *self, const gh_function_info *info, const gh_launch *launch) {
    const uint32_t *required = self->source->required_threads;
    if (!is_within(launch->grid, standin.info.max_grid) || !is_within(launch->block, standin.info.max_block) ||
        volume_of(launch->block) > standin.info.max_threads) {
        return draw(2) ? cudaErrorInvalidConfiguration : cudaErrorInvalidValue; // it depends on the release
    }
    if (required[0] && memcmp(required, launch->block, sizeof launch->block) != 0) return cudaErrorInvalidValue;
    if (volume_of(launch->block) > max_threads_of(self, current_device)) return cudaErrorLaunchOutOfResources;
    if ((int64_t)launch->shared_bytes > dynamic_shared_limit(self, current_device)) return cudaErrorInvalidValue;
    if (launch->cooperative && volume_of(launch->grid) > resident_blocks(launch)) {
        return cudaErrorCooperativeLaunchTooLarge;
    }
    RETURN_IF_ERROR(check_cluster(self, launch));
    return info->refusal ? cudaErrorNotSupported : cudaSuccess;
}

static cudaError_t error_for(const gh_report *fault) {
    switch (fault->kind) {
    case GH_ILLEGAL_ADDRESS: return cudaErrorIllegalAddress;
    case GH_MISALIGNED: return cudaErrorMisalignedAddress;
    case GH_DEVICE_ASSERT: hold_assertion(fault->message); return cudaErrorAssert;
    case GH_TRAP: return draw(2) ? cudaErrorLaunchFailure : cudaErrorIllegalInstruction; // both have been seen
    default: fprintf(stderr, "stand-in: the emulator gave up: %s\n", fault->message); return cudaErrorLaunchFailure;
    }
}

// A device knows nothing of the stop flag. A kernel that is running when it goes up is taken for one that never ends.
static outcome run_kernel(work *item) {
    const kernel_run *self = (kernel_run *)item;
    bool was_interrupted = gh_interrupted();
    if (was_interrupted) gh_interrupt_clear();
    gh_status status = launch_profiled(self->kernel, self->device, &self->launch);
    if (was_interrupted) gh_interrupt_request();
    bool is_endless = status && (status->kind == GH_INTERRUPTED || status->kind == GH_DEADLOCK);
    if (status && !is_endless) standin.fault = error_for(status);
    gh_report_free(status);
    return is_endless ? NEVER_FINISHES : FINISHED;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args) {
    // A launch may have to allocate stacks.
    bool lacks_memory = standin.settings.failing_call % 2;
    RETURN_IF_ERROR(enter(__func__, lacks_memory ? cudaErrorMemoryAllocation : cudaErrorLaunchOutOfResources));
    queue *to = current_stream_of(config->stream)->queue;
    struct kernel *self = kernel_of(func);
    gh_function_info info = kernel_on(self, current_device);
    gh_launch launch = read_configuration(config);
    RETURN_IF_ERROR(check_launch(self, &info, &launch));

    kernel_run *item = gh_alloc(1, sizeof *item + self->source->parameter_bytes);
    for (size_t i = 0; i < info.parameter_count; i++) {
        REQUIRE(args && args[i], "argument %zu is missing", i);
        memcpy(item->arguments + info.parameters[i].offset, args[i], info.parameters[i].size);
    }
    item->work = (work){.run = run_kernel, .uses = {&self->object}};
    item->kernel = self;
    item->device = current_device;
    item->launch = launch;
    item->launch.function = info.function;
    item->launch.arguments = item->arguments;
    submit(to, &item->work);
    return cudaSuccess;
}
