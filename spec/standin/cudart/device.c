// The calls about the driver and its devices, and the names of errors.
#include <stdio.h>

#include "runtime/cuda/card.h"
#include "spec/standin/cudart/internal.h"

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    RETURN_IF_ERROR(enter_runtime(__func__, cudaErrorUnknown));
    *driverVersion = driver_version();
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    RETURN_IF_ERROR(enter_driver(__func__, cudaErrorInitializationError));
    *count = device_count();
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    RETURN_IF_ERROR(enter_driver(__func__, cudaErrorUnknown));
    require_device(device);
    const gh_device_info *info = &standin.info;
    *prop = (struct cudaDeviceProp){.major = info->major,
                                    .minor = info->minor,
                                    .totalGlobalMem = info->memory_bytes,
                                    .multiProcessorCount = (int)info->multiprocessors,
                                    .warpSize = WARP_SIZE,
                                    .maxThreadsPerBlock = (int)info->max_threads,
                                    .sharedMemPerBlock = PLAIN_SHARED_BYTES,
                                    .sharedMemPerBlockOptin = info->max_shared_bytes,
                                    .unifiedAddressing = 1,
                                    .cooperativeLaunch = 1};
    for (int axis = 0; axis < 3; axis++) {
        prop->maxThreadsDim[axis] = (int)info->max_block[axis];
        prop->maxGridSize[axis] = (int)info->max_grid[axis];
    }
    snprintf(prop->name, sizeof prop->name, "CUDA stand-in, not a GPU");
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    RETURN_IF_ERROR(enter_driver(__func__, cudaErrorUnknown));
    require_device(device);
    return gh_card_attribute(&standin.info, device, (int)attr, value) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaSetDevice(int device) {
    RETURN_IF_ERROR(enter_driver(__func__, cudaErrorDevicesUnavailable));
    require_device(device);
    RETURN_IF_ERROR(create_context(device));
    current_device = device;
    return noticed_fault();
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorMemoryAllocation));
    if (limit == cudaLimitPrintfFifoSize) return resize_output(value);
    return gh_card_limit(&standin.info, (int)limit, &value) ? cudaSuccess : cudaErrorUnsupportedLimit;
}

cudaError_t cudaDeviceSynchronize(void) {
    cudaError_t error = enter(__func__, cudaErrorUnknown);
    if (!error) error = synchronize_device();
    if (!error || error == standin.fault) flush_output();
    return error;
}

typedef struct error_text {
    cudaError_t error;
    const char *name, *description;
} error_text;

#define ROW(error, description) \
    { error, #error, description }

// Every error that the stand-in returns.
static const error_text error_texts[] = {
    ROW(cudaSuccess, "no error"),
    ROW(cudaErrorInvalidValue, "invalid argument"),
    ROW(cudaErrorMemoryAllocation, "out of memory"),
    ROW(cudaErrorInitializationError, "initialization error"),
    ROW(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    ROW(cudaErrorStubLibrary, "CUDA driver is a stub library"),
    ROW(cudaErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version"),
    ROW(cudaErrorCallRequiresNewerDriver, "API call is not supported in the installed CUDA driver"),
    ROW(cudaErrorDevicesUnavailable, "CUDA-capable device(s) is/are busy or unavailable"),
    ROW(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    ROW(cudaErrorInvalidKernelImage, "device kernel image is invalid"),
    ROW(cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"),
    ROW(cudaErrorUnsupportedLimit, "limit is not supported on this architecture"),
    ROW(cudaErrorInvalidPtx, "a PTX JIT compilation failed"),
    ROW(cudaErrorUnsupportedPtxVersion, "the provided PTX was compiled with an unsupported toolchain."),
    ROW(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    ROW(cudaErrorSymbolNotFound, "named symbol not found"),
    ROW(cudaErrorNotReady, "device not ready"),
    ROW(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    ROW(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    ROW(cudaErrorAssert, "device-side assert triggered"),
    ROW(cudaErrorIllegalInstruction, "an illegal instruction was encountered"),
    ROW(cudaErrorMisalignedAddress, "misaligned address"),
    ROW(cudaErrorLaunchFailure, "unspecified launch failure"),
    ROW(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    ROW(cudaErrorNotSupported, "operation not supported"),
    ROW(cudaErrorSystemDriverMismatch, "system has unsupported display driver / cuda driver combination"),
    ROW(cudaErrorInvalidClusterSize, "a kernel launch error has occurred due to cluster misconfiguration"),
    ROW(cudaErrorUnknown, "unknown error"),
};

static error_text text_of(cudaError_t error) {
    for (size_t i = 0; i < GH_COUNT(error_texts); i++) {
        if (error_texts[i].error == error) return error_texts[i];
    }
    return (error_text){error, "unrecognized error code", "unrecognized error code"};
}

const char *cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char *cudaGetErrorString(cudaError_t error) { return text_of(error).description; }
