// CUDA's error codes as the harness's kinds.
#include "runtime/cuda/errors.h"

#include <stdio.h>

typedef struct translation {
    cudaError_t error;
    gh_kind kind;
    const char *advice; // or NULL
} translation;

#define ASK_THE_EMULATOR "a GPU does not say where; --device emu names the line"

static const translation translations[] = {
    {cudaErrorIllegalAddress, GH_ILLEGAL_ADDRESS, ASK_THE_EMULATOR},
    {cudaErrorInvalidAddressSpace, GH_ILLEGAL_ADDRESS, ASK_THE_EMULATOR},
    {cudaErrorMisalignedAddress, GH_MISALIGNED, ASK_THE_EMULATOR},
    {cudaErrorAssert, GH_DEVICE_ASSERT, "the driver prints the assertion on standard error"},
    // A trap has no code of its own, and either of these may stand for one.
    {cudaErrorLaunchFailure, GH_TRAP, "a trap or another exception; " ASK_THE_EMULATOR},
    {cudaErrorIllegalInstruction, GH_TRAP, "a trap or another exception; " ASK_THE_EMULATOR},
    {cudaErrorLaunchTimeout, GH_DEVICE_LOST, "a display's watchdog ended the kernel; use a GPU that drives no display"},
    {cudaErrorHardwareStackError, GH_ILLEGAL_ADDRESS, "a thread overflowed or damaged its stack"},

    {cudaErrorMemoryAllocation, GH_OUT_OF_MEMORY, NULL},
    {cudaErrorInvalidValue, GH_INVALID_ARGUMENT, NULL},
    {cudaErrorInvalidResourceHandle, GH_INVALID_ARGUMENT, NULL},
    {cudaErrorSymbolNotFound, GH_NOT_FOUND, NULL},
    {cudaErrorNotSupported, GH_UNSUPPORTED, NULL},
    {cudaErrorNotPermitted, GH_UNSUPPORTED, NULL},
    {cudaErrorUnsupportedLimit, GH_UNSUPPORTED, NULL},
    {cudaErrorOperatingSystem, GH_UNSUPPORTED, "check the process's limits, with ulimit -a"},
    {cudaErrorCallRequiresNewerDriver, GH_UNSUPPORTED, "the NVIDIA driver is too old for this call: update it"},
    {cudaErrorDevicesUnavailable, GH_UNSUPPORTED,
     "the GPU is busy or closed to compute work: see nvidia-smi, or choose another with --device cuda:N"},

    {cudaErrorInvalidConfiguration, GH_INVALID_LAUNCH, NULL},
    {cudaErrorInvalidClusterSize, GH_INVALID_LAUNCH, NULL},
    {cudaErrorLaunchOutOfResources, GH_INVALID_LAUNCH, "the block needs too many registers; use fewer threads"},
    {cudaErrorCooperativeLaunchTooLarge, GH_INVALID_LAUNCH, "all blocks must be resident at once; use a smaller grid"},

    {cudaErrorInvalidPtx, GH_COMPILE_ERROR, NULL},
    {cudaErrorSharedObjectSymbolNotFound, GH_COMPILE_ERROR,
     "the code uses a function or variable that it does not define"},
    {cudaErrorUnsupportedDevSideSync, GH_COMPILE_ERROR, "device code may not call cudaDeviceSynchronize"},
    {cudaErrorSharedObjectInitFailed, GH_COMPILE_ERROR, NULL},
    {cudaErrorInvalidKernelImage, GH_BAD_FORMAT, "the code is damaged, or newer than the driver"},
    {cudaErrorInvalidSource, GH_BAD_FORMAT, "the code is damaged, or newer than the driver"},
    {cudaErrorNoKernelImageForDevice, GH_UNSUPPORTED,
     "the code is for another architecture: build it for this one, or load the .cu or .ptx file"},
    {cudaErrorInvalidDeviceFunction, GH_UNSUPPORTED, "the kernel may be for another architecture"},
    {cudaErrorUnsupportedPtxVersion, GH_UNSUPPORTED,
     "the PTX is newer than the driver: update the driver, or compile with an older toolkit"},
    {cudaErrorJitCompilerNotFound, GH_UNSUPPORTED, "install the driver's libnvidia-ptxjitcompiler"},
    {cudaErrorJitCompilationDisabled, GH_UNSUPPORTED, "unset CUDA_DISABLE_PTX_JIT"},
};

static translation translate(cudaError_t error) {
    for (size_t i = 0; i < GH_COUNT(translations); i++) {
        if (translations[i].error == error) return translations[i];
    }
    return (translation){error, GH_DEVICE_LOST, NULL};
}

gh_report *cuda_error_report(gh_kind kind, cudaError_t error, const char *call) {
    return gh_fail(kind, "%s (%s from %s)", cudaGetErrorString(error), cudaGetErrorName(error), call);
}

// After a fault the core releases memory without waiting, but other devices, or this one after an unknown error, may
// still be running. So this waits for them all, which also makes the driver print a failed assertion. The errors of
// these calls only repeat the fault.
void cuda_give_up(gh_backend *backend, const gh_report *fault) {
    cuda_backend *cuda = cuda_of(backend);
    if (cuda->fault) return;
    cuda->fault = gh_report_copy(fault);
    for (int device = 0; device < cuda->base.device_count; device++) {
        if (!cuda->devices[device].started) continue;
        (void)cudaSetDevice(device);
        (void)cudaDeviceSynchronize();
    }
    (void)fflush(stdout);
}

gh_status cuda_check(cuda_backend *cuda, cudaError_t error, const char *call) {
    if (error == cudaSuccess) return NULL;
    if (cuda->fault) return gh_report_copy(cuda->fault);
    translation found = translate(error);
    // A kernel's fault comes out of whichever call is next, and that is the backend's own rather than the user's.
    bool is_kernels = gh_kind_loses_device(found.kind) && found.advice;
    gh_report *report = is_kernels ? gh_fail(found.kind, "%s (%s)", cudaGetErrorString(error), cudaGetErrorName(error))
                                   : cuda_error_report(found.kind, error, call);
    if (found.advice) gh_report_append(report, "\n%s", found.advice);
    if (gh_kind_loses_device(found.kind)) cuda_give_up(&cuda->base, report);
    return report;
}

gh_status cuda_released(cuda_backend *cuda, gh_status status) {
    if (!cuda->fault) return status;
    gh_report_free(status);
    return NULL;
}
