#include "runtime/core/memory/allocator.h"

#include <inttypes.h>

#include "runtime/core/memory/buffer.h"
#include "runtime/core/memory/regions.h"
#include "runtime/core/memory/zones.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/flight.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/state/thread.h"

enum { DATA_ALIGNMENT = 256, PAGED_ALIGNMENT = 16, NARROW_ZONE = 4 << 10, ZONE_PER_BYTE = 4 };
// Under ASan, filling and checking the full size would take half of the tests' time, and reach no further code.
#ifdef __SANITIZE_ADDRESS__
enum { WIDE_ZONE = 64 << 10 };
#else
enum { WIDE_ZONE = 1 << 20 };
#endif

struct gh_allocator {
    size_t references;
    gh_device *device;
    gh_allocator_options options;
    gh_allocator_stats stats;
};

static _Thread_local struct {
    void (*reclaim)(void *context);
    void *context;
} reclaimer;

void gh_set_reclaimer(void (*reclaim)(void *context), void *context) {
    reclaimer.reclaim = reclaim;
    reclaimer.context = context;
}

gh_allocator_options gh_allocator_defaults(const gh_device *device) {
    bool has_exact_bounds = device->runtime->backend->checks & GH_CHECK_BOUNDS;
    return (gh_allocator_options){
        .redzone = has_exact_bounds ? NARROW_ZONE : WIDE_ZONE, .limit = UINT64_MAX, .capacity = UINT64_MAX};
}

gh_allocator *gh_allocator_create(gh_device *device, const gh_allocator_options *options) {
    GH_LOCKED(device->runtime);
    gh_allocator *allocator = GH_NEW(gh_allocator);
    *allocator = (gh_allocator){.references = 1, .device = device, .options = *options};
    device->runtime->widest_zone = GH_MAX(device->runtime->widest_zone, options->redzone);
    return allocator;
}

gh_allocator *gh_default_allocator(gh_device *device) { return device->default_allocator; }

gh_allocator *gh_allocator_retain(gh_allocator *allocator) {
    GH_LOCKED(allocator->device->runtime);
    allocator->references++;
    return allocator;
}

void gh_allocator_release(gh_allocator *allocator) {
    if (!allocator) return;
    GH_LOCKED(allocator->device->runtime);
    if (--allocator->references == 0) free(allocator);
}

gh_device *gh_allocator_device(const gh_allocator *allocator) { return allocator->device; }

gh_allocator_stats gh_allocator_read_stats(gh_allocator *allocator) {
    GH_LOCKED(allocator->device->runtime);
    return allocator->stats;
}

void gh_allocator_count(gh_allocator *allocator, gh_storage *storage) {
    GH_ASSERT(!storage->allocator);
    gh_allocator_stats *stats = &allocator->stats;
    storage->allocator = gh_allocator_retain(allocator);
    stats->live_buffers++;
    stats->live_bytes += storage->identity->bytes;
    stats->peak_bytes = GH_MAX(stats->peak_bytes, stats->live_bytes);
}

void gh_allocator_discount(gh_storage *storage) {
    gh_allocator *allocator = storage->allocator;
    if (!allocator) return;
    GH_ASSERT(allocator->stats.live_buffers > 0 && allocator->stats.live_bytes >= storage->identity->bytes);
    allocator->stats.live_buffers--;
    allocator->stats.live_bytes -= storage->identity->bytes;
    storage->allocator = NULL;
    gh_allocator_release(allocator);
}

static gh_memory_request lay_out(const gh_allocator_options *options, gh_identity *identity) {
    uint64_t bytes = identity->bytes, front = gh_round_up(options->redzone, DATA_ALIGNMENT);
    uint64_t rear = gh_round_up(bytes + options->redzone, PAGED_ALIGNMENT) - bytes;
    switch (options->guard) {
    case GH_GUARD_NONE: return (gh_memory_request){identity, 0, 0, GH_PAGES_NONE, NULL};
    case GH_GUARD_PAGES_FRONT: return (gh_memory_request){identity, 0, rear, GH_PAGES_IN_FRONT, NULL};
    case GH_GUARD_PAGES:
        return (gh_memory_request){identity, front, gh_round_up(bytes, PAGED_ALIGNMENT) - bytes, GH_PAGES_BEHIND, NULL};
    default: return (gh_memory_request){identity, front, rear, GH_PAGES_NONE, NULL};
    }
}

// Refuses a request that could not succeed however much were freed.
static gh_status check_request(const gh_allocator *allocator, uint64_t bytes) {
    const gh_allocator_options *options = &allocator->options;
    uint64_t total = allocator->device->info.memory_bytes;
    if (bytes > options->limit) {
        return gh_fail(GH_OUT_OF_MEMORY, "that is over the allocator's limit of %" PRIu64, options->limit);
    }
    if (bytes > total) return gh_fail(GH_OUT_OF_MEMORY, "the device has %" PRIu64 " in all", total);
    if (options->redzone <= total) return NULL;
    return gh_fail(GH_OUT_OF_MEMORY, "redzones of %" PRIu64 " bytes do not fit the device", options->redzone);
}

// A program may have very many small allocations, so their zones grow with them. Exact bounds need none.
static gh_allocator_options options_for(const gh_allocator *allocator, const gh_storage *storage) {
    gh_allocator_options options = allocator->options;
    if (storage->kind != GH_MEMORY_DEVICE) return options;
    options.redzone = GH_MIN(options.redzone, storage->identity->bytes * ZONE_PER_BYTE + NARROW_ZONE);
    if (storage->runtime->backend->checks & GH_CHECK_BOUNDS) options.guard = GH_GUARD_NONE;
    return options;
}

static gh_status acquire(const gh_allocator *allocator, gh_storage *storage) {
    uint64_t live = allocator->stats.live_bytes, capacity = allocator->options.capacity;
    if (!gh_is_own_work() && storage->identity->bytes > capacity - live) {
        return gh_fail(GH_OUT_OF_MEMORY, "%" PRIu64 " of the allocator's capacity of %" PRIu64 " are in use", live,
                       capacity);
    }
    gh_allocator_options options = options_for(allocator, storage);
    gh_memory_request request = lay_out(&options, storage->identity);
    storage->front = request.front;
    storage->rear = request.rear;
    GH_RETURN_IF_FAILED(GH_BACKEND(storage->runtime, allocate, allocator->device->ordinal, &request, &storage->memory));
    gh_regions_add(storage->runtime, (gh_bound){storage->identity, storage->memory.address, storage->identity->bytes,
                                                request.front, request.rear, request.paging, false});
    return NULL;
}

void gh_release_unused(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    GH_EACH (stream, &runtime->active) gh_flight_poll(*stream);
    for (int i = 0; i < runtime->backend->device_count; i++) {
        gh_flight_poll(runtime->devices[i].own_stream);
        gh_flush_pending_frees(&runtime->devices[i]);
    }
}

static gh_status reclaim(gh_runtime *runtime) {
    if (reclaimer.reclaim) {
        const char *caller = gh_caller();
        int depth = gh_suspend_lock(runtime);
        reclaimer.reclaim(reclaimer.context);
        gh_resume_lock(runtime, depth);
        gh_set_caller(caller);
    }
    return gh_wait_for_submitted(runtime);
}

static gh_status acquire_or_reclaim(const gh_allocator *allocator, gh_storage *storage) {
    GH_RETURN_IF_FAILED(check_request(allocator, storage->identity->bytes));
    gh_status status = acquire(allocator, storage);
    if (!status || status->kind != GH_OUT_OF_MEMORY) return status;
    gh_report_free(status);
    GH_RETURN_IF_FAILED(reclaim(storage->runtime));
    gh_regions_flush(storage->runtime);
    return acquire(allocator, storage);
}

gh_status gh_allocator_acquire(gh_allocator *allocator, gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    GH_RETURN_IF_FAILED(gh_store_and_deliver_fault(runtime, acquire_or_reclaim(allocator, storage)));
    const gh_allocator_options *options = &allocator->options;
    storage->pattern = options->has_pattern ? options->pattern * UINT64_C(0x0101010101010101)
                                            : gh_zone_pattern(storage->identity->type, runtime->patterns++);
    return NULL;
}
