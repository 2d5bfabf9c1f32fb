// Which source files are a library's, so that a report can prefer the user's line that called them.
//
// A folder proves nothing: toolkits are installed anywhere, PTX travels between machines, and users have folders named
// cuda/include too. So a header is known by its own name under an include folder. In doubt it is the user's, which at
// worst puts the caller second in a report.
#include <fnmatch.h>

#include "runtime/ptx/parser.h"

// Extended patterns, in which * also matches a slash. Only headers that hold device code matter.
static const char *const headers[] = {
    "sm_+([0-9])_@(intrinsics|atomic_functions).h?(pp)",
    "cuda_@(fp16|bf16|fp8|fp6|fp4).h?(pp)",
    "cuda_@(pipeline|awbarrier)?(_helpers|_primitives).h",
    "cuda_@(runtime|device_runtime_api).h",
    "@(device_atomic|vector|@(texture|surface)?(_indirect)|texture_fetch)_functions.h?(pp)",
    "cuComplex.h",
    "curand_@(kernel|discrete?(2)|lognormal|mrg32k3a|mtgp32_kernel|normal?(_static)|philox4x32_x|poisson|uniform).h",
    "crt/@(mma|sm_+([0-9])_rt|@(common|device|device_double|device_fp128|math)_functions).h?(pp)",
    "cooperative_groups.h",
    "cooperative_groups/@(details/*|memcpy_async.h|reduce.h|scan.h)",
    "cccl/@(cub|cuda|thrust)/*",
    // Before CUDA 13 those three lie directly in the include folder.
    "cub/@(@(agent|block|detail|device|grid|iterator|thread|warp)/*|util_*.cuh)",
    "cuda/@(std/*|__*|annotated_ptr|atomic|barrier|functional|latch|pipeline|semaphore)",
    "thrust/@(detail|iterator|random|system)/*",
    "thrust/@(complex|extrema|functional|pair|swap|tuple).h",
    "c++/+([0-9.])/*",
};

static const char *const paths[] = {
    "/usr/include/*",
    "*/@(site|dist)-packages/nvidia/*/include/*",
    "*/triton/language/@(core.py|math.py|random.py|standard.py|extra/*)",
    "*__nv_nvrtc_builtin_header.h",
};

static bool matches(const char *text, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!fnmatch(patterns[i], text, FNM_EXTMATCH)) return true;
    }
    return false;
}

bool ptx_is_library_path(const char *path) {
    enum { MAX_PATH_BYTES = 1024 }; // matching takes more than linear time
    static const char folder[] = "/include/";
    char plain[MAX_PATH_BYTES];
    size_t length = strlen(path);
    if (length >= sizeof plain) return false;
    for (size_t i = 0; i <= length; i++) plain[i] = (char)(path[i] == '\\' ? '/' : path[i]);
    for (const char *at = plain; (at = strstr(at, folder)); at++) {
        const char *name = at + strlen(folder);
        if (matches(name + strspn(name, "/"), headers, GH_COUNT(headers))) return true;
    }
    return matches(plain, paths, GH_COUNT(paths));
}
