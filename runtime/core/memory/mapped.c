// The zones are the host's memory too, so the host fills them. After a free the addresses stay reserved as long as the
// storage does, so that nothing else takes them and a stale pointer faults.
#include "runtime/core/memory/mapped.h"

#include <sys/mman.h>

#include "runtime/core/memory/zones.h"
#include "runtime/core/protection/neighbours.h"
#include "runtime/core/protection/system_calls.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/host_watch.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/storage/addresses.h"

// On each side; a multiple of any page size.
enum { MARGIN = 64 << 10, ZONE = 4 << 10 };

static bool has_own_pages(const gh_storage *storage) { return storage->kind != GH_MEMORY_REGISTERED; }

static size_t mapping_size(const gh_storage *storage) {
    return gh_round_up(storage->identity->bytes, MARGIN) + 2 * (size_t)MARGIN;
}

static void release_if_unused(gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    if (!storage->is_freed || storage->uses || !storage->memory.handle) return;
    gh_should_succeed(runtime, GH_BACKEND(runtime, release, 0, storage->memory));
    storage->memory.handle = NULL;
    gh_history_free(&storage->history);
    if (!has_own_pages(storage)) {
        gh_addresses_remove(storage);
        return;
    }
    (void)mmap(storage->host - MARGIN, mapping_size(storage), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0);
}

static void unmap(gh_storage *storage) {
    if (storage->host && has_own_pages(storage)) munmap(storage->host - MARGIN, mapping_size(storage));
}

const gh_storage_class gh_mapped_storage = {.noun = "host memory", .released = release_if_unused, .destroy = unmap};

static void fill_zone(uint8_t *zone, uint64_t bytes, uint64_t pattern) {
    for (uint8_t *byte = zone; byte < zone + bytes; byte++) *byte = (uint8_t)(pattern >> (uintptr_t)byte % 8 * 8);
}

static gh_status map_pages(gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    uint8_t *pages = mmap(NULL, mapping_size(storage), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return gh_fail(GH_OUT_OF_MEMORY, "the host has no room");
    storage->host = pages + MARGIN;
    if (runtime->backend->checks & GH_CHECK_BOUNDS) return NULL;
    storage->front = storage->rear = ZONE;
    storage->pattern = gh_zone_pattern(storage->identity->type, runtime->patterns++);
    fill_zone(storage->host - ZONE, ZONE, storage->pattern);
    fill_zone(storage->host + storage->identity->bytes, ZONE, storage->pattern);
    return NULL;
}

gh_status gh_mapped_acquire(gh_storage *storage, void *host) {
    gh_runtime *runtime = storage->runtime;
    storage->host = host;
    if (has_own_pages(storage)) GH_RETURN_IF_FAILED(map_pages(storage));
    storage->is_pinned = true;
    storage->marks.size = storage->identity->bytes;
    uint64_t margin = !has_own_pages(storage) ? 0 : storage->front ? ZONE : MARGIN;
    gh_memory_request request = {.identity = storage->identity, .front = margin, .rear = margin, .host = storage->host};
    GH_RETURN_IF_FAILED(
        gh_store_and_deliver_fault(runtime, GH_BACKEND(runtime, allocate, 0, &request, &storage->memory)));
    gh_addresses_add(storage);
    gh_note_stack();
    gh_wrap_system_calls();
    return NULL;
}

void gh_mapped_mark_freed(gh_storage *storage) {
    storage->is_freed = true;
    storage->identity->freed_at = gh_where_in_words(gh_caller());
    gh_unwatch_storage(storage);
    release_if_unused(storage);
}
