// Starting the driver and its devices, with errors that say what to do.
#include "runtime/cuda/device.h"

#include <unistd.h>

#include "runtime/cuda/errors.h"

enum { PRINTF_BUFFER_BYTES = 16 << 20 };

#define OR_THE_EMULATOR ", or use --device emu"

// The kernel module makes this file, whatever state the driver's libraries are in.
static bool machine_has_gpu(void) { return access("/dev/nvidiactl", F_OK) == 0; }

static gh_status no_driver(void) {
    if (machine_has_gpu()) {
        return gh_fail(GH_UNSUPPORTED, "this machine has an NVIDIA GPU, but the driver's libcuda.so.1 was not found: "
                                       "install it or add its folder to LD_LIBRARY_PATH" OR_THE_EMULATOR);
    }
    return gh_fail(GH_NOT_FOUND, "no NVIDIA driver was found (libcuda.so.1): install one, start a container with "
                                 "--gpus all" OR_THE_EMULATOR);
}

static gh_status no_device(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!visible) return gh_fail(GH_NOT_FOUND, "the NVIDIA driver sees no GPU: check nvidia-smi" OR_THE_EMULATOR);
    return gh_fail(GH_NOT_FOUND,
                   "no GPU is visible with CUDA_VISIBLE_DEVICES=\"%s\": change or unset it" OR_THE_EMULATOR, visible);
}

static gh_status old_driver(int version) {
    return gh_fail(GH_UNSUPPORTED,
                   "the NVIDIA driver is too old: it supports CUDA %d.%d, and this program was built with CUDA %d.%d; "
                   "update the driver, build with an older toolkit (12.8 or later)" OR_THE_EMULATOR,
                   version / 1000, version % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

static const char *start_up_advice(cudaError_t error) {
    switch (error) {
    case cudaErrorStubLibrary: return "take the toolkit's stubs folder out of LD_LIBRARY_PATH";
    case cudaErrorSystemDriverMismatch:
        return "the driver's library and kernel module differ in version: reboot after an update";
    case cudaErrorCompatNotSupportedOnDevice: return "take the cuda-compat folder out of the library path";
    case cudaErrorSystemNotReady: return "start nvidia-fabricmanager";
    case cudaErrorDevicesUnavailable: return "the GPU is busy: wait for the processes that nvidia-smi lists";
    case cudaErrorMemoryAllocation:
        return "lift any ulimit -v; under AddressSanitizer, set ASAN_OPTIONS=protect_shadow_gap=0";
    default: return "check that nvidia-smi works and that the nvidia_uvm module is loaded";
    }
}

static gh_status explain_start_up(cudaError_t error) {
    if (error == cudaErrorNoDevice) return no_device();
    // With no driver at all, the error is "insufficient" too, and the version is 0.
    int version = 0;
    if (error == cudaErrorInsufficientDriver && cudaDriverGetVersion(&version) == cudaSuccess) {
        return version == 0 ? no_driver() : old_driver(version);
    }
    gh_kind kind = error == cudaErrorStubLibrary && !machine_has_gpu() ? GH_NOT_FOUND : GH_UNSUPPORTED;
    gh_report *report = gh_report_prefix(cuda_error_report(kind, error, "cudaGetDeviceCount"), "cannot start CUDA: ");
    return gh_report_append(report, "\n%s" OR_THE_EMULATOR, start_up_advice(error));
}

gh_status cuda_start_driver(int *out_device_count) {
    // Loading lazily would move an image's errors, and a wait for the whole device, to its first launch.
    if (setenv("CUDA_MODULE_LOADING", "EAGER", 0) != 0) gh_out_of_host_memory();
    cudaError_t error = cudaGetDeviceCount(out_device_count);
    if (error != cudaSuccess) return explain_start_up(error);
    return *out_device_count > 0 ? NULL : no_device();
}

static gh_status start_device(cuda_backend *cuda, int device) {
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaSetDevice, device));
    // The buffer is a ring that silently drops old text, and cannot grow once a kernel has printed.
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaDeviceSetLimit, cudaLimitPrintfFifoSize, PRINTF_BUFFER_BYTES));
    if (!cuda->devices[cuda->home].started) GH_RETURN_IF_FAILED(cuda_find_driver_calls(cuda));
    cuda_device *self = &cuda->devices[device];
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuDeviceGet, &self->handle, device));
    GH_RETURN_IF_FAILED(
        DRIVER_CALL(cuda, cuDeviceGetAttribute, &self->has_clusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, self->handle));
    self->started = true;
    if (!cuda->devices[cuda->home].started) cuda->home = device;
    return NULL;
}

gh_status cuda_use(cuda_backend *cuda, int device) {
    GH_ASSERT(device >= 0 && device < cuda->base.device_count);
    if (cuda->fault) return gh_report_copy(cuda->fault);
    if (cuda->devices[device].started) return CUDA_CALL(cuda, cudaSetDevice, device);
    gh_status status = gh_report_prefix(start_device(cuda, device), "cannot start cuda:%d: ", device);
    if (status && status->kind == GH_OUT_OF_MEMORY) {
        gh_report_append(status,
                         "\nother processes hold its memory: see nvidia-smi, or choose another with --device cuda:N");
    }
    return status;
}

gh_status cuda_describe(gh_backend *backend, int device, gh_device_info *out) {
    struct cudaDeviceProp properties;
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda_of(backend), cudaGetDeviceProperties, &properties, device));
    *out = (gh_device_info){
        .major = properties.major,
        .minor = properties.minor,
        .memory_bytes = properties.totalGlobalMem,
        .multiprocessors = (uint32_t)properties.multiProcessorCount,
        .max_threads = (uint32_t)properties.maxThreadsPerBlock,
        .max_shared_bytes = (uint32_t)GH_MAX(properties.sharedMemPerBlockOptin, properties.sharedMemPerBlock),
    };
    memcpy(out->uuid, &properties.uuid, sizeof out->uuid);
    memcpy(out->name, properties.name, strnlen(properties.name, sizeof out->name - 1));
    for (int axis = 0; axis < 3; axis++) {
        out->max_block[axis] = (uint32_t)properties.maxThreadsDim[axis];
        out->max_grid[axis] = (uint32_t)properties.maxGridSize[axis];
    }
    return NULL;
}
