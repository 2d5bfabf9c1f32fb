// The emulator as a backend. Work runs as it is submitted, so queues hold nothing and markers are timestamps.
#include <sched.h>
#include <stdio.h>

#include "runtime/base/interrupt.h"
#include "runtime/emu/checks/dependency.h"
#include "runtime/emu/memory/copy.h"
#include "runtime/emu/memory/heap.h"
#include "runtime/emu/memory/host.h"
#include "runtime/emu/memory/tensor_map.h"
#include "runtime/emu/provenance/explain.h"
#include "runtime/emu/provenance/history.h"
#include "runtime/emu/run/launch.h"
#include "runtime/emu/tools/tools.h"
#include "runtime/emu/translate/build.h"

enum { MAX_HOST_THREADS = 256, DEFAULT_ARCH = 80 };

struct gh_queue {
    int device;
};

struct gh_marker {
    double seconds;
};

static gh_status sticky_fault(gh_backend *backend) { return gh_report_copy(emu_machine_of(backend)->fault); }

static void close_backend(gh_backend *backend) {
    emu_machine *machine = emu_machine_of(backend);
    emu_history_free(machine);
    emu_dependency_forget(machine, NULL, NULL);
    for (int i = 0; i < machine->threads; i++) gh_arena_reset(&machine->arenas[i].arena, 0);
    emu_heap_destroy(&machine->memory);
    emu_memory_free(&machine->memory);
    gh_report_free(machine->fault);
    free(machine->arenas);
    free(machine);
}

// From the table of compute capabilities in NVIDIA's programming guide.
static uint32_t shared_kibibytes(int arch) {
    if (arch < 70) return 48;
    if (arch < 80) return arch == 75 ? 64 : 96;
    if (arch < 90) return arch == 80 || arch == 87 ? 163 : 99;
    return arch < 120 ? 227 : 99;
}

static gh_status describe(gh_backend *backend, GH_UNUSED int device, gh_device_info *out) {
    int arch = emu_machine_of(backend)->arch;
    *out = (gh_device_info){.major = arch / 10,
                            .minor = arch % 10,
                            .arch_suffix = emu_machine_of(backend)->arch_suffix,
                            .memory_bytes = EMU_DEVICE_BYTES,
                            .multiprocessors = emu_multiprocessors(emu_machine_of(backend)),
                            .max_threads = EMU_MAX_THREADS,
                            .max_block = {EMU_MAX_THREADS, EMU_MAX_THREADS, 64},
                            .max_grid = {INT32_MAX, UINT16_MAX, UINT16_MAX},
                            .max_shared_bytes = shared_kibibytes(arch) << 10};
    snprintf(out->name, sizeof out->name, "PTX emulator (sm_%d)", arch);
    return NULL;
}

static gh_status allocate(gh_backend *backend, int device, const gh_memory_request *request, gh_memory *out) {
    if (request->host) return emu_map_host(&emu_machine_of(backend)->memory, request, out);
    emu_allocation *allocation;
    GH_RETURN_IF_FAILED(emu_allocate(&emu_machine_of(backend)->memory, device, request, &allocation));
    *out = (gh_memory){allocation->address, allocation};
    return NULL;
}

static gh_status release(gh_backend *backend, GH_UNUSED int device, gh_memory memory) {
    emu_release(&emu_machine_of(backend)->memory, memory.handle);
    return NULL;
}

static gh_status bound(gh_backend *backend, uint64_t address, gh_identity *identity, uint64_t *out_address) {
    return emu_add_slice(&emu_machine_of(backend)->memory, address, identity, out_address);
}

static void divide(GH_UNUSED gh_backend *backend, gh_memory memory, const struct gh_partition *partition) {
    ((emu_allocation *)memory.handle)->partition = partition;
}

static void reset_heap(gh_backend *backend, int device, uint64_t bytes) {
    emu_heap_reset(&emu_machine_of(backend)->memory, device, bytes);
}

static gh_status can_reach(GH_UNUSED gh_backend *backend, int device, int peer, bool *out) {
    *out = device != peer;
    return NULL;
}

static gh_status set_reach(gh_backend *backend, int device, int peer, bool is_allowed) {
    emu_machine_of(backend)->memory.reaches[device][peer] = is_allowed;
    return NULL;
}

static bool locate(gh_backend *backend, uint64_t address, gh_region *out) {
    const emu_allocation *whole = emu_whole_at(&emu_machine_of(backend)->memory, address);
    if (!whole) return false;
    uint64_t start = address - (uint64_t)emu_window_offset(address);
    *out = (gh_region){whole->identity, start, whole->device, !whole->leaves};
    return true;
}

static void set_arch(gh_backend *backend, int arch) { emu_machine_of(backend)->arch = arch; }

static gh_status load(gh_backend *backend, int device, const gh_code *code, gh_image **out) {
    emu_machine *machine = emu_machine_of(backend);
    if (!code->tree) return gh_fail(GH_UNSUPPORTED, "%s holds no PTX, and the emulator runs nothing else", code->name);
    *out = emu_image_create(&machine->memory, device, code->tree, machine->level);
    return NULL;
}

static gh_status unload(gh_backend *backend, gh_image *image) {
    emu_dependency_forget(emu_machine_of(backend), NULL, image);
    emu_history_forget_image(emu_machine_of(backend), image);
    emu_image_destroy(image);
    return NULL;
}

static const char *kernel_name(GH_UNUSED gh_backend *backend, gh_image *image, size_t index) {
    return index < image->kernels.count ? image->kernels.items[index]->name : NULL;
}

static gh_status find_function(GH_UNUSED gh_backend *backend, gh_image *image, const char *symbol,
                               gh_function_info *out) {
    const ptx_function *kernel = ptx_find_function(image->module, symbol);
    if (!kernel || !kernel->is_kernel || !kernel->is_defined) return gh_fail(GH_NOT_FOUND, "no kernel %s", symbol);
    if (!image->programs[kernel->index]) image->programs[kernel->index] = emu_program_build(image, kernel);
    *out = image->programs[kernel->index]->info;
    return NULL;
}

static gh_status find_variable(GH_UNUSED gh_backend *backend, gh_image *image, const char *symbol,
                               gh_identity *identity, uint64_t *out_address) {
    const ptx_variable *variable = ptx_find_variable(image->module, symbol);
    if (!variable || (variable->space != PTX_GLOBAL && variable->space != PTX_CONST) ||
        variable->linkage == PTX_EXTERN) {
        return gh_fail(GH_NOT_FOUND, "no variable %s", symbol);
    }
    emu_allocation *allocation;
    GH_RETURN_IF_FAILED(emu_image_variable(image, variable, &allocation));
    identity->bytes = allocation->bytes;
    gh_identity_retain(identity);
    gh_identity_release(allocation->identity);
    allocation->identity = identity;
    if (variable->is_managed) GH_RETURN_IF_FAILED(emu_move_to_host(image->memory, allocation));
    *out_address = allocation->host ? (uintptr_t)allocation->host : allocation->address;
    return NULL;
}

static gh_status create_queue(GH_UNUSED gh_backend *backend, int device, gh_queue **out) {
    *out = GH_NEW(gh_queue);
    (*out)->device = device;
    return NULL;
}

static gh_status destroy_queue(gh_backend *backend, gh_queue *queue) {
    emu_dependency_forget(emu_machine_of(backend), queue, NULL);
    free(queue);
    return NULL;
}

static gh_status poison(gh_backend *backend, GH_UNUSED gh_queue *queue, uint64_t address, uint64_t bytes) {
    GH_RETURN_IF_FAILED(sticky_fault(backend));
    emu_machine *machine = emu_machine_of(backend);
    emu_history_begin_poison(machine, address, bytes);
    gh_status status = emu_poison(&machine->memory, address, bytes);
    emu_history_end(machine, status);
    return status;
}

static bool guard(gh_backend *backend, uint64_t address, uint64_t pattern) {
    return emu_guard(&emu_machine_of(backend)->memory, address, pattern);
}

static bool keeps_guard(gh_backend *backend, uint64_t address) {
    return emu_keeps_guard(&emu_machine_of(backend)->memory, address);
}

static gh_status copy(gh_backend *backend, GH_UNUSED gh_queue *queue, gh_endpoint to, gh_endpoint from,
                      uint64_t bytes) {
    if (!to.host) GH_RETURN_IF_FAILED(sticky_fault(backend));
    emu_machine *machine = emu_machine_of(backend);
    emu_history_begin_copy(machine, to, from, bytes);
    gh_status status = emu_copy(&machine->memory, to, from, bytes);
    emu_history_end(machine, status);
    return status;
}

static gh_status launch(gh_backend *backend, gh_queue *queue, const gh_launch *request) {
    GH_RETURN_IF_FAILED(sticky_fault(backend));
    emu_history_begin_launch(emu_machine_of(backend), request);
    gh_status status = emu_launch_run(emu_machine_of(backend), queue, request);
    if (emu_heap_end_launch(&emu_machine_of(backend)->memory, backend))
        emu_history_distrust(emu_machine_of(backend), "it shares the heap with other launches");
    emu_history_end(emu_machine_of(backend), status);
    if (status && gh_kind_loses_device(status->kind)) emu_machine_of(backend)->fault = gh_report_copy(status);
    return status;
}

static gh_status record(GH_UNUSED gh_backend *backend, GH_UNUSED gh_queue *queue, bool timed, gh_marker **out) {
    *out = GH_NEW(gh_marker);
    if (timed) (*out)->seconds = gh_now();
    return NULL;
}

static gh_status wait_for(GH_UNUSED gh_backend *backend, GH_UNUSED gh_queue *queue, GH_UNUSED gh_marker *marker) {
    return NULL;
}

static gh_status poll_marker(gh_backend *backend, GH_UNUSED gh_marker *marker, bool *out_reached) {
    *out_reached = true;
    return sticky_fault(backend);
}

static gh_status elapsed(GH_UNUSED gh_backend *backend, gh_marker *start, gh_marker *end, double *out_milliseconds) {
    *out_milliseconds = (end->seconds - start->seconds) * 1e3;
    return NULL;
}

static gh_status release_marker(GH_UNUSED gh_backend *backend, gh_marker *marker) {
    free(marker);
    return NULL;
}

static const gh_backend_calls calls = {
    .close = close_backend,
    .describe = describe,
    .allocate = allocate,
    .release = release,
    .bound = bound,
    .divide = divide,
    .reset_heap = reset_heap,
    .locate = locate,
    .set_arch = set_arch,
    .set_debugger = emu_set_debugger,
    .can_reach = can_reach,
    .set_reach = set_reach,
    .load = load,
    .unload = unload,
    .kernel_name = kernel_name,
    .find_function = find_function,
    .find_variable = find_variable,
    .encode_tensor_map = emu_encode_tensor_map,
    .move_tensor_map = emu_move_tensor_map,
    .create_queue = create_queue,
    .destroy_queue = destroy_queue,
    .poison = poison,
    .guard = guard,
    .keeps_guard = keeps_guard,
    .copy = copy,
    .launch = launch,
    .record = record,
    .wait = wait_for,
    .poll = poll_marker,
    .elapsed = elapsed,
    .release_marker = release_marker,
    .keep_history = emu_history_keep,
    .explain = emu_explain,
};

static int usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
}

// The variable can only lower the level, for comparing speeds.
static gh_status choose_level(gh_vector_level *out) {
    static const char *const names[GH_VECTOR_LEVELS] = {"baseline", "avx2", "avx512"};
    const char *wanted = getenv("GPUHARNESS_VECTORS");
    gh_vector_level limit = wanted && *wanted ? GH_BASELINE : GH_AVX512;
    while (wanted && *wanted && limit < GH_VECTOR_LEVELS && strcmp(wanted, names[limit]) != 0) limit++;
    if (limit == GH_VECTOR_LEVELS)
        return gh_fail(GH_INVALID_ARGUMENT, "GPUHARNESS_VECTORS must be baseline, avx2 or avx512, not \"%s\"", wanted);
    *out = GH_MIN(limit, gh_best_vector_level());
    return NULL;
}

gh_status gh_emu_open(const gh_emu_options *options, gh_backend **out) {
    gh_vector_level level = GH_BASELINE;
    GH_RETURN_IF_FAILED(choose_level(&level));
    emu_machine *machine = GH_NEW(emu_machine);
    int threads = options->threads > 0 ? options->threads : usable_cores();
    machine->backend =
        (gh_backend){.calls = &calls, .name = "emu", .device_count = EMU_DEVICES, .checks = options->checks};
    machine->threads = GH_MIN(threads, MAX_HOST_THREADS);
    machine->arch = options->arch ? options->arch : DEFAULT_ARCH;
    machine->arch_suffix = options->arch_suffix;
    machine->level = level;
    machine->takes_shortcuts = true;
    machine->arenas = emu_alloc_lanes((size_t)machine->threads * sizeof *machine->arenas);
    emu_memory_init(&machine->memory, options->checks & GH_CHECK_INIT);
    *out = &machine->backend;
    return NULL;
}
