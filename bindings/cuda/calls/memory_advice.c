// Hints about managed memory. That memory never moves here, so they are checked, and remembered for whoever asks.
#include <pthread.h>
#include <unistd.h>

#include "bindings/cuda/calls/memory.h"
#include "bindings/cuda/calls/streams.h"
#include "runtime/base/map.h"

// A location is a device's ordinal, or one of these.
enum { HOST = cudaCpuDeviceId, NOWHERE = cudaInvalidDeviceId, MAX_DEVICES = 31 };

// All zeros is a page with no hints.
typedef struct page_hints {
    bool is_read_mostly;
    uint8_t preferred, prefetched; // a location, less NOWHERE
    uint32_t accessed_by;          // a bit for each location, from HOST on
} page_hints;

typedef struct hints {
    uint64_t serial; // of the allocation
    page_hints pages[];
} hints;

typedef struct page_range {
    page_hints *first, *end;
} page_range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gh_map by_start;

void gh_forget_advice(uint64_t start) {
    pthread_mutex_lock(&lock);
    free(gh_map_get(&by_start, &start, sizeof start));
    gh_map_remove(&by_start, &start, sizeof start);
    pthread_mutex_unlock(&lock);
}

static gh_status check_range(gh_call *call, const void *pointer, size_t count, gh_pointer_info *out) {
    *out = gh_pointer_describe(call->runtime, (uintptr_t)pointer);
    if (out->kind != GH_MEMORY_MANAGED)
        return gh_call_misuse(call, cudaErrorInvalidValue, "%p is not managed memory", pointer);
    uint64_t room = out->start + out->bytes - (uintptr_t)pointer;
    if (count <= room) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue,
                          "%zu bytes leave the managed allocation, which has %zu from there", count, (size_t)room);
}

// If it succeeds, the caller holds the lock.
static gh_status lock_pages(gh_call *call, const void *pointer, size_t count, page_range *out) {
    gh_pointer_info info;
    *out = (page_range){0};
    GH_RETURN_IF_FAILED(check_range(call, pointer, count, &info));
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), offset = (uintptr_t)pointer - info.start;
    pthread_mutex_lock(&lock);
    hints *known = gh_map_get(&by_start, &info.start, sizeof info.start);
    if (!known || known->serial != info.serial) {
        free(known);
        known = gh_alloc(1, sizeof *known + (info.bytes / page + 1) * sizeof(page_hints));
        known->serial = info.serial;
        gh_map_set(&by_start, &info.start, sizeof info.start, known);
    }
    *out = (page_range){known->pages + offset / page, known->pages + (offset + count + page - 1) / page};
    return NULL;
}

static gh_status check_location(gh_call *call, int location) {
    gh_device *device;
    return location == HOST ? NULL : gh_call_device(call, location, &device);
}

static int location_of(struct cudaMemLocation location) {
    if (location.type == cudaMemLocationTypeDevice) return location.id < 0 ? NOWHERE : location.id;
    return location.type > cudaMemLocationTypeDevice && location.type <= cudaMemLocationTypeHostNumaCurrent ? HOST
                                                                                                            : NOWHERE;
}

static gh_status check_stream(gh_call *call, cudaStream_t handle) {
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_stream(call, handle, &stream));
    gh_stream_release(stream);
    return NULL;
}

static gh_status prefetch(gh_call *call, const void *pointer, size_t count, int location, unsigned flags,
                          cudaStream_t stream) {
    page_range range;
    if (flags) return gh_call_misuse(call, cudaErrorInvalidValue, "the flags are %u, and must be 0", flags);
    GH_RETURN_IF_FAILED(check_location(call, location));
    GH_RETURN_IF_FAILED(check_stream(call, stream));
    GH_RETURN_IF_FAILED(lock_pages(call, pointer, count, &range));
    for (page_hints *page = range.first; page < range.end; page++) page->prefetched = (uint8_t)(location - NOWHERE);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static uint32_t bit_of(int location) { return 1U << (location - HOST) % (MAX_DEVICES + 1); }

static void apply(page_hints *page, enum cudaMemoryAdvise advice, int location) {
    switch (advice) {
    case cudaMemAdviseSetReadMostly: page->is_read_mostly = true; break;
    case cudaMemAdviseUnsetReadMostly: page->is_read_mostly = false; break;
    case cudaMemAdviseSetPreferredLocation: page->preferred = (uint8_t)(location - NOWHERE); break;
    case cudaMemAdviseUnsetPreferredLocation: page->preferred = 0; break;
    case cudaMemAdviseSetAccessedBy: page->accessed_by |= bit_of(location); break;
    default: page->accessed_by &= ~bit_of(location); break;
    }
}

static gh_status advise(gh_call *call, const void *pointer, size_t count, enum cudaMemoryAdvise advice, int location) {
    page_range range;
    if (advice < cudaMemAdviseSetReadMostly || advice > cudaMemAdviseUnsetAccessedBy) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no cudaMemoryAdvise", (int)advice);
    }
    if (advice == cudaMemAdviseSetPreferredLocation || advice >= cudaMemAdviseSetAccessedBy) {
        GH_RETURN_IF_FAILED(check_location(call, location));
    }
    GH_RETURN_IF_FAILED(lock_pages(call, pointer, count, &range));
    for (page_hints *page = range.first; page < range.end; page++) apply(page, advice, location);
    pthread_mutex_unlock(&lock);
    return NULL;
}

GH_CUDA_CALL_IN(12, cudaMemPrefetchAsync, (const void *pointer, size_t count, int device, cudaStream_t stream),
                (pointer, count, device, stream)) {
    return prefetch(call, pointer, count, device, 0, stream);
}

GH_CUDA_CALL_IN(12, cudaMemPrefetchAsync_v2,
                (const void *pointer, size_t count, struct cudaMemLocation to, unsigned flags, cudaStream_t stream),
                (pointer, count, to, flags, stream)) {
    return prefetch(call, pointer, count, location_of(to), flags, stream);
}

GH_CUDA_CALL_IN(13, cudaMemPrefetchAsync,
                (const void *pointer, size_t count, struct cudaMemLocation to, unsigned flags, cudaStream_t stream),
                (pointer, count, to, flags, stream)) {
    return prefetch(call, pointer, count, location_of(to), flags, stream);
}

GH_CUDA_CALL_IN(12, cudaMemAdvise, (const void *pointer, size_t count, enum cudaMemoryAdvise advice, int device),
                (pointer, count, advice, device)) {
    return advise(call, pointer, count, advice, device);
}

GH_CUDA_CALL_IN(12, cudaMemAdvise_v2,
                (const void *pointer, size_t count, enum cudaMemoryAdvise advice, struct cudaMemLocation location),
                (pointer, count, advice, location)) {
    return advise(call, pointer, count, advice, location_of(location));
}

GH_CUDA_CALL_IN(13, cudaMemAdvise,
                (const void *pointer, size_t count, enum cudaMemoryAdvise advice, struct cudaMemLocation location),
                (pointer, count, advice, location)) {
    return advise(call, pointer, count, advice, location_of(location));
}

GH_CUDA_CALL(cudaStreamAttachMemAsync, (cudaStream_t stream, void *pointer, size_t length, unsigned flags),
             (stream, pointer, length, flags)) {
    gh_pointer_info info;
    GH_RETURN_IF_FAILED(check_stream(call, stream));
    GH_RETURN_IF_FAILED(check_range(call, pointer, length, &info));
    if (info.start != (uintptr_t)pointer || (length && length != info.bytes)) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "only a whole managed allocation can be attached");
    }
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost && flags != cudaMemAttachSingle) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "the flags, %u, are not one of cudaMemAttach's", flags);
    }
    bool is_legacy = stream == cudaStreamLegacy || (!stream && !call->is_per_thread);
    if (flags != cudaMemAttachSingle || !is_legacy) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "memory cannot be attached to the legacy stream alone");
}

// What all the pages agree on.
static page_hints common_hints(page_range range) {
    page_hints common = *range.first;
    for (const page_hints *page = range.first; page < range.end; page++) {
        common.is_read_mostly &= page->is_read_mostly;
        common.accessed_by &= page->accessed_by;
        if (page->preferred != common.preferred) common.preferred = 0;
        if (page->prefetched != common.prefetched) common.prefetched = 0;
    }
    return common;
}

static int type_of(int location) {
    return location == NOWHERE ? cudaMemLocationTypeInvalid
           : location == HOST  ? cudaMemLocationTypeHost
                               : cudaMemLocationTypeDevice;
}

static int value_of(page_hints common, enum cudaMemRangeAttribute attribute) {
    switch (attribute) {
    case cudaMemRangeAttributeReadMostly: return common.is_read_mostly;
    case cudaMemRangeAttributePreferredLocation:
    case cudaMemRangeAttributePreferredLocationId: return common.preferred + NOWHERE;
    case cudaMemRangeAttributePreferredLocationType: return type_of(common.preferred + NOWHERE);
    case cudaMemRangeAttributeLastPrefetchLocationType: return type_of(common.prefetched + NOWHERE);
    default: return common.prefetched + NOWHERE;
    }
}

static gh_status get_attribute(gh_call *call, int *data, size_t size, enum cudaMemRangeAttribute attribute,
                               const void *pointer, size_t count) {
    GH_REQUIRE_POINTER(data);
    bool is_list = attribute == cudaMemRangeAttributeAccessedBy;
    if (attribute < cudaMemRangeAttributeReadMostly || attribute > cudaMemRangeAttributeLastPrefetchLocationId) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no cudaMemRangeAttribute", (int)attribute);
    }
    if (!count || !size || size % sizeof(int) || (!is_list && size != sizeof(int))) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "%zu bytes cannot hold this attribute of a range of %zu",
                              size, count);
    }
    page_range range;
    GH_RETURN_IF_FAILED(lock_pages(call, pointer, count, &range));
    page_hints common = common_hints(range);
    pthread_mutex_unlock(&lock);
    if (!is_list) *data = value_of(common, attribute);
    for (size_t i = 0; is_list && i < size / sizeof(int); i++, common.accessed_by &= common.accessed_by - 1) {
        data[i] = common.accessed_by ? __builtin_ctz(common.accessed_by) + HOST : NOWHERE;
    }
    return NULL;
}

GH_CUDA_CALL(cudaMemRangeGetAttribute,
             (void *data, size_t size, enum cudaMemRangeAttribute attribute, const void *pointer, size_t count),
             (data, size, attribute, pointer, count)) {
    return get_attribute(call, data, size, attribute, pointer, count);
}

// NOLINTNEXTLINE(readability-non-const-parameter): NVIDIA's signature
GH_CUDA_CALL(cudaMemRangeGetAttributes,
             (void **data, size_t *sizes, enum cudaMemRangeAttribute *attributes, size_t wanted, const void *pointer,
              size_t count),
             (data, sizes, attributes, wanted, pointer, count)) {
    if (!data || !sizes || !attributes)
        return gh_call_misuse(call, cudaErrorInvalidValue, "one of the three arrays is null");
    for (size_t i = 0; i < wanted; i++)
        GH_RETURN_IF_FAILED(get_attribute(call, data[i], sizes[i], attributes[i], pointer, count));
    return NULL;
}
