#include "runtime/cuda/driver.h"

#include "runtime/cuda/errors.h"

// The oldest driver that any supported Runtime starts on. Asking for a version above the driver's own is an error.
enum { OLDEST_DRIVER = 12000 };

#define ENTRY_POINT(name, version) {#name, version, offsetof(cuda_driver, name)},

static const struct {
    const char *name;
    unsigned version;
    size_t offset;
} entry_points[] = {CUDA_DRIVER_CALLS(ENTRY_POINT)};

gh_status cuda_find_driver_calls(cuda_backend *cuda) {
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaDriverGetVersion, &cuda->driver_version));
    for (size_t i = 0; i < GH_COUNT(entry_points); i++) {
        unsigned version = GH_MAX(entry_points[i].version, (unsigned)OLDEST_DRIVER);
        if (version > (unsigned)cuda->driver_version) continue;
        void *function = NULL; // and so it stays, with success, if the driver has no such call
        enum cudaDriverEntryPointQueryResult found;
        GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaGetDriverEntryPointByVersion, entry_points[i].name, &function, version,
                                      cudaEnableLegacyStream, &found));
        memcpy((char *)&cuda->driver + entry_points[i].offset, (const void *)&function, sizeof function);
    }
    return NULL;
}

gh_status cuda_driver_lacks(const char *call) {
    return gh_fail(GH_UNSUPPORTED, "the NVIDIA driver is too old to have %s: update it", call);
}
