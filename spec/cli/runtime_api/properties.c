// Reads cudaDeviceProp through both libraries. The header that is at hand shows the
// layout of one; the offsets here are from NVIDIA's headers for 12.9 and 13.0.
#include <dlfcn.h>
#include <string.h>

#include "check.h"

typedef struct layout {
    const char *library, *getter;
    int version;
    size_t size, major, multiprocessors, shared_opt_in, pools;
} layout;

static const layout layouts[] = {
    {"libcudart.so.12", "cudaGetDeviceProperties_v2", 12, 1032, 360, 388, 696, 744},
    {"libcudart.so.13", "cudaGetDeviceProperties", 13, 1008, 360, 384, 672, 720},
};

static void check_members(const struct cudaDeviceProp *of) {
    CHECK(of->warpSize == 32 && of->maxThreadsDim[2] == 64 && of->maxGridSize[1] == 65535 && of->minor == 0);
    CHECK(of->sharedMemPerBlock == 48 << 10 && of->totalConstMem == 64 << 10 && of->regsPerBlock == 64 << 10);
    CHECK(of->maxTexture3D[2] == 16384 && of->surfaceAlignment == 512 && of->maxThreadsPerMultiProcessor == 2048);
    CHECK(of->sharedMemPerMultiprocessor == 164 << 10 && of->maxBlocksPerMultiProcessor == 32);
    CHECK(of->managedMemory && !of->pageableMemoryAccess && of->cooperativeLaunch && !of->clusterLaunch);
    CHECK(of->reservedSharedMemPerBlock == 1024 && strstr(of->name, "emulator") && of->totalGlobalMem >> 30 == 80);
}

int main(void) {
    for (const layout *each = layouts; each < layouts + 2; each++) {
        void *library = dlopen(each->library, RTLD_NOW);
        CHECK(library);
        int (*get)(void *, int) = dlvsym(library, each->getter, each->library);
        int (*get_version)(int *) = dlvsym(library, "cudaRuntimeGetVersion", each->library);
        union {
            struct cudaDeviceProp members;
            int words[300];
        } got;
        int version;
        memset(&got, 0xFF, sizeof got);
        CHECK(get(&got, 0) == 0 && get_version(&version) == 0 && version / 1000 == each->version);
        CHECK(got.words[each->size / 4 - 1] == 0 && got.words[each->size / 4] == -1);
        CHECK(got.words[each->major / 4] == 8 && got.words[each->multiprocessors / 4] == 108);
        CHECK(got.words[each->shared_opt_in / 4] == 163 << 10 && got.words[each->pools / 4] == 1);
        if (each->version == CUDART_VERSION / 1000) check_members(&got.members);
    }
}
