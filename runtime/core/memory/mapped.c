// The zones are the host's memory too, so the host fills them. After a free the addresses stay reserved as long as the
// storage does, so that nothing else takes them and a stale pointer faults.
#include "runtime/core/memory/mapped.h"

#include <sys/mman.h>

#include "runtime/core/memory/regions.h"
#include "runtime/core/memory/zones.h"
#include "runtime/core/protection/neighbours.h"
#include "runtime/core/protection/system_calls.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/host_watch.h"
#include "runtime/core/state/findings.h"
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
    gh_regions_remove(runtime, storage->memory.address, storage->identity, has_own_pages(storage));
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

static uint8_t pattern_at(const gh_storage *storage, const uint8_t *byte) {
    return (uint8_t)(storage->pattern >> (uintptr_t)byte % 8 * 8);
}

static void fill_zone(const gh_storage *storage, uint8_t *zone) {
    for (uint8_t *byte = zone; byte < zone + ZONE; byte++) *byte = pattern_at(storage, byte);
}

static void check_zone(gh_storage *storage, uint8_t *zone) {
    uint8_t *begin = zone, *end = zone + ZONE;
    while (begin < end && *begin == pattern_at(storage, begin)) begin++;
    while (begin < end && end[-1] == pattern_at(storage, end - 1)) end--;
    if (begin == end) return;
    gh_report *report =
        gh_report_range(GH_OOB_WRITE, storage->identity, begin - storage->host, (uint64_t)(end - begin));
    report->space = "host";
    gh_report_append(report, "\nwritten by the host%s",
                     storage->front ? ", or by a kernel that was not given this memory" : "");
    gh_op_label label = gh_new_op_label(storage->runtime, "check");
    gh_record_finding(storage->runtime, gh_attribute(report, &label));
    fill_zone(storage, zone);
}

void gh_mapped_check_zones(gh_storage *storage) {
    if (!storage->pattern || storage->is_freed) return;
    check_zone(storage, storage->host - ZONE);
    check_zone(storage, storage->host + storage->identity->bytes);
}

static gh_status map_pages(gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    uint8_t *pages = mmap(NULL, mapping_size(storage), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return gh_fail(GH_OUT_OF_MEMORY, "the host has no room");
    storage->host = pages + MARGIN;
    // With exact bounds no kernel reaches the zones, which then serve only against the host.
    if (!(runtime->backend->checks & GH_CHECK_BOUNDS)) storage->front = storage->rear = ZONE;
    storage->pattern = gh_zone_pattern(storage->identity->type, runtime->patterns++);
    fill_zone(storage, storage->host - ZONE);
    fill_zone(storage, storage->host + storage->identity->bytes);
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
    gh_regions_add(runtime, (gh_bound){storage->identity, storage->memory.address, storage->identity->bytes, margin,
                                       .rear = margin});
    gh_note_stack();
    gh_wrap_system_calls();
    return NULL;
}

void gh_mapped_mark_freed(gh_storage *storage) {
    gh_unwatch_storage(storage);
    if (!storage->uses && !storage->runtime->fault) gh_mapped_check_zones(storage);
    storage->is_freed = true;
    storage->identity->freed_at = gh_caller_in_full();
    release_if_unused(storage);
}
