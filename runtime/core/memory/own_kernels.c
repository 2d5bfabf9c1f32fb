// Launching the kernels of kernels/, which every backend runs like any others.
#include "runtime/core/memory/own_kernels.h"

#include "runtime/core/schedule/device_loss.h"
#include "runtime/ptx/ptx.h"

enum { WARP = 32, BLOCK = 256, MAX_BLOCKS = 1024, TURNS_PER_THREAD = 4 };

typedef struct gh_own_kernels {
    gh_code code;
    gh_image *image;
    gh_function_info functions[GH_OWN_KERNEL_COUNT];
} gh_own_kernels;

static const char *const symbols[GH_OWN_KERNEL_COUNT] = {
    [GH_OWN_FILL] = GH_KERNEL_FILL_ZONES,
    [GH_OWN_CHECK] = GH_KERNEL_CHECK_ZONES,
    [GH_OWN_BATCH_POINTERS] = GH_KERNEL_BATCH_POINTERS,
    [GH_OWN_POKE] = GH_KERNEL_POKE,
    [GH_OWN_FLIP_BIT] = GH_KERNEL_FLIP_BIT,
    [GH_OWN_TRAP] = GH_KERNEL_TRAP,
};

static gh_status load(gh_device *device) {
    static const char name[] = "gpuharness.ptx";
    gh_runtime *runtime = device->runtime;
    if (!runtime->own_ptx) GH_RETURN_IF_FAILED(ptx_parse(name, gh_kernels_ptx, gh_kernels_ptx_size, &runtime->own_ptx));
    runtime->own_ptx->is_library = true;
    gh_own_kernels *own = GH_NEW(gh_own_kernels);
    own->code = (gh_code){name, gh_kernels_ptx, runtime->own_ptx, gh_kernels_fatbin, gh_kernels_fatbin_size};
    gh_status status = GH_BACKEND(runtime, load, device->ordinal, &own->code, &own->image);
    if (status) {
        free(own);
    } else {
        device->own_kernels = own;
    }
    return status;
}

void gh_own_kernels_unload(gh_device *device) {
    if (!device->own_kernels) return;
    gh_should_succeed(device->runtime, GH_BACKEND(device->runtime, unload, device->own_kernels->image));
    free(device->own_kernels);
    device->own_kernels = NULL;
}

static gh_status find(gh_device *device, gh_own_kernel kernel, const gh_function_info **out) {
    if (!device->own_kernels) GH_RETURN_IF_FAILED(load(device));
    gh_own_kernels *own = device->own_kernels;
    if (!own->functions[kernel].function) {
        gh_function_info info;
        GH_RETURN_IF_FAILED(GH_BACKEND(device->runtime, find_function, own->image, symbols[kernel], &info));
        own->functions[kernel] = info;
    }
    *out = &own->functions[kernel];
    return gh_report_copy((*out)->refusal);
}

gh_status gh_launch_own(gh_stream *stream, const gh_own_launch *launch) {
    const gh_function_info *info = NULL;
    GH_RETURN_IF_FAILED(find(stream->device, launch->kernel, &info));
    uint8_t arguments[sizeof(gh_zones) + sizeof(uint64_t)];
    for (size_t i = 0; i < info->parameter_count; i++) {
        memcpy(arguments + info->parameters[i].offset, launch->arguments[i], info->parameters[i].size);
    }
    uint64_t threads = GH_MAX(launch->threads, 1);
    uint32_t block = (uint32_t)GH_MIN(gh_round_up(threads, WARP), BLOCK);
    gh_launch request = {
        .function = info->function,
        .grid = {(uint32_t)GH_MIN((threads + block - 1) / block, MAX_BLOCKS), GH_MAX(launch->rows, 1), 1},
        .block = {threads == 1 ? 1 : block, 1, 1},
        .arguments = arguments,
        .observer = launch->observer};
    return GH_BACKEND(stream->device->runtime, launch, stream->queue, &request);
}

gh_status gh_launch_on_zones(gh_stream *stream, gh_own_kernel kernel, const gh_zones *zones, size_t count,
                             uint64_t damage) {
    uint64_t widest = 0;
    for (size_t i = 0; i < count; i++) widest = GH_MAX(widest, zones->zone[i].bytes);
    if (!widest) return NULL;
    uint64_t threads = GH_MAX(widest / GH_ZONE_BYTES_PER_THREAD / TURNS_PER_THREAD, WARP);
    gh_own_launch launch = {
        .kernel = kernel, .threads = threads, .rows = (uint32_t)count, .arguments = {zones, &damage}};
    return gh_launch_own(stream, &launch);
}

gh_status gh_fill_range(gh_stream *stream, gh_zone range) {
    gh_zones zones = {{range}};
    return gh_launch_on_zones(stream, GH_OWN_FILL, &zones, 1, 0);
}
