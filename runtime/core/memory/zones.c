// A check leaves its results in a result page: slots in device memory, one for each zone, that are copied to the host
// when the stream's batch is sealed. So a check costs one launch and no wait.
#include "runtime/core/memory/zones.h"

#include <inttypes.h>

#include "runtime/core/memory/array.h"
#include "runtime/core/memory/own_kernels.h"
#include "runtime/core/memory/owned.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/flight.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/state/findings.h"

enum { PAGE_SLOTS = 4 * GH_MAX_ZONES, PAGE_BYTES = PAGE_SLOTS * sizeof(gh_zone_damage) };

typedef struct entry {
    gh_identity *identity;
    int64_t zone_offset; // from the start of the data
    gh_op_label label;
    bool is_blamed;
} entry;

struct gh_result_page {
    gh_result_page *next;
    gh_memory memory;
    gh_view results; // an array of the slots
    bool needs_clearing;
    size_t used;
    entry entries[PAGE_SLOTS];
};

// Wide types get signalling NaNs, which arithmetic changes, so that `y[i] += 1` shows as well as `y[i] = x[i]`. An
// 8-bit float has too few NaNs to tell buffers apart, so one-byte types get a byte that is rare in data.
uint64_t gh_zone_pattern(gh_type type, uint64_t serial) {
    uint64_t low = 0x81 + serial % 126, sign = serial / 126 % 2 ? 0x7F : 0xFF;
    if (gh_type_size(type) == 1) return low * UINT64_C(0x0101010101010101);
    if (gh_type_size(type) == 2) return (sign << 8 | low) * UINT64_C(0x0001000100010001);
    uint64_t half = sign << 24 | sign << 8 | low, middle = 0x81 + serial / 252 % 63;
    return (half | (0xF0 + serial % 8) << 16) << 32 | half | middle << 16;
}

static gh_zone front_zone(const gh_storage *storage) {
    return (gh_zone){storage->memory.address - storage->front, storage->front, storage->pattern};
}

static gh_zone rear_zone(const gh_storage *storage) {
    return (gh_zone){storage->memory.address + storage->identity->bytes, storage->rear, storage->pattern};
}

gh_status gh_zones_fill(gh_stream *stream, const gh_storage *storage) {
    gh_backend *backend = storage->runtime->backend;
    if (backend->calls->guard && backend->calls->guard(backend, storage->memory.address, storage->pattern)) return NULL;
    gh_zones zones = {{front_zone(storage), rear_zone(storage)}};
    return gh_launch_on_zones(stream, GH_OWN_FILL, &zones, 2, 0);
}

static gh_status create_page(gh_device *device, gh_result_page **out) {
    gh_runtime *runtime = device->runtime;
    gh_view results;
    GH_RETURN_IF_FAILED(gh_array_create_pinned(runtime, GH_U8, PAGE_BYTES, "zone results", &results));
    gh_memory_request request = {.identity = gh_identity_create("zone results", GH_U8, PAGE_BYTES, NULL)};
    gh_memory memory;
    gh_status status = GH_BACKEND(runtime, allocate, device->ordinal, &request, &memory);
    gh_identity_release(request.identity);
    if (status) {
        gh_view_release(&results);
        return status;
    }
    gh_result_page *page = *out = GH_NEW(gh_result_page);
    page->memory = memory;
    page->results = results;
    page->needs_clearing = true;
    return NULL;
}

// Makes sure that the first of the stream's result pages has room for one launch's zones.
static gh_status open_page(gh_stream *stream) {
    if (stream->result_pages && stream->result_pages->used + GH_MAX_ZONES <= PAGE_SLOTS) return NULL;
    gh_device *device = stream->device;
    if (!device->spare_result_pages) GH_RETURN_IF_FAILED(create_page(device, &device->spare_result_pages));
    gh_result_page *page = device->spare_result_pages;
    device->spare_result_pages = page->next;
    page->next = stream->result_pages;
    stream->result_pages = page;
    if (page->needs_clearing)
        GH_RETURN_IF_FAILED(gh_fill_range(stream, (gh_zone){page->memory.address, PAGE_BYTES, 0}));
    page->needs_clearing = false;
    return NULL;
}

static gh_status check_some(gh_op *op, gh_storage *const *storages, size_t count) {
    GH_RETURN_IF_FAILED(open_page(op->stream));
    gh_result_page *page = op->stream->result_pages;
    uint64_t slots = page->memory.address + page->used * sizeof(gh_zone_damage);
    gh_zones zones = {0};
    for (size_t i = 0; i < 2 * count; i++) {
        gh_storage *storage = storages[i / 2];
        zones.zone[i] = i % 2 ? rear_zone(storage) : front_zone(storage);
        page->entries[page->used++] =
            (entry){gh_identity_retain(storage->identity), (int64_t)(zones.zone[i].address - storage->memory.address),
                    op->label, !op->stream->is_own};
    }
    return gh_launch_on_zones(op->stream, GH_OWN_CHECK, &zones, 2 * count, slots);
}

static bool may_be_damaged(const gh_storage *storage) {
    gh_backend *backend = storage->runtime->backend;
    if (!storage->front && !storage->rear) return false;
    return !backend->calls->keeps_guard || !backend->calls->keeps_guard(backend, storage->memory.address);
}

gh_status gh_zones_check(gh_op *op, gh_storage *const *storages, size_t count) {
    enum { PER_LAUNCH = GH_MAX_ZONES / 2 };
    gh_storage *guarded[PER_LAUNCH];
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        if (may_be_damaged(storages[i])) guarded[waiting++] = storages[i];
        if (waiting < PER_LAUNCH) continue;
        GH_RETURN_IF_FAILED(check_some(op, guarded, waiting));
        waiting = 0;
    }
    return waiting ? check_some(op, guarded, waiting) : NULL;
}

gh_status gh_zones_check_uses(gh_op *op) {
    uint64_t stamp = ++gh_runtime_of(op)->stamp;
    gh_storage_list storages = {0};
    GH_EACH (use, &op->uses) {
        gh_storage *storage = use->view.storage;
        bool is_reachable = storage->device == op->stream->device || gh_is_mapped(storage);
        if (storage->stamp != stamp && is_reachable) GH_PUSH(&storages, storage);
        storage->stamp = stamp;
    }
    gh_status status = gh_zones_check(op, storages.items, storages.count);
    GH_VEC_FREE(&storages);
    return status;
}

gh_status gh_zones_check_device(gh_device *device) {
    static const gh_op_class class = {.action = "check of all buffers", .run = gh_zones_check_uses};
    if (!device->buffers) return NULL;
    gh_op *op = gh_op_create(&class, sizeof *op, device->own_stream);
    for (gh_storage *storage = device->buffers; storage; storage = storage->next) {
        gh_op_use(op, gh_whole_view(storage), 0, GH_EXACT);
    }
    // A launch that starts before the repair could otherwise be blamed for the damage.
    gh_note_preparation(device);
    return gh_enqueue(op);
}

gh_result_page *gh_result_pages_fetch(gh_stream *stream) {
    gh_runtime *runtime = stream->device->runtime;
    gh_result_page *result_pages = stream->result_pages;
    stream->result_pages = NULL;
    for (gh_result_page *page = result_pages; page && !runtime->fault; page = page->next) {
        gh_endpoint to = {.host = page->results.storage->host};
        gh_endpoint from = {.device = stream->device->ordinal, .address = page->memory.address};
        uint64_t bytes = page->used * sizeof(gh_zone_damage);
        if (bytes) gh_must_succeed(runtime, GH_BACKEND(runtime, copy, stream->queue, to, from, bytes));
    }
    return result_pages;
}

static int64_t round_down(int64_t value, int64_t step) { return value - (value % step + step) % step; }

static gh_report *describe_damage(const entry *zone, const gh_zone_damage *damage) {
    int64_t size = (int64_t)gh_type_size(zone->identity->type);
    int64_t begin = round_down(zone->zone_offset + (int64_t)~damage->inverted_lowest, size);
    int64_t end = round_down(zone->zone_offset + (int64_t)damage->highest, size) + size;
    gh_report *report = gh_report_range(GH_OOB_WRITE, zone->identity, begin, (uint64_t)(end - begin));
    report->space = "global";
    report->count = (damage->wrong_bytes + (uint64_t)size - 1) / (uint64_t)size;
    if (zone->is_blamed) return gh_attribute(report, &zone->label);
    gh_report_append(report, "\nfound by the %s; no launch that was given this buffer did it", zone->label.action);
    report->where = zone->label.where;
    report->is_strict = zone->label.is_strict;
    return report;
}

static void report_damage(gh_runtime *runtime, gh_result_page *page) {
    const gh_zone_damage *damage = (const gh_zone_damage *)page->results.storage->host;
    for (size_t i = 0; i < page->used; i++) {
        if (!runtime->fault && damage[i].wrong_bytes) {
            gh_record_finding(runtime, describe_damage(&page->entries[i], &damage[i]));
            page->needs_clearing = true;
        }
        gh_identity_release(page->entries[i].identity);
    }
    page->used = 0;
}

void gh_result_pages_report(gh_device *device, gh_result_page *result_pages) {
    while (result_pages) {
        gh_result_page *page = result_pages;
        result_pages = page->next;
        report_damage(device->runtime, page);
        page->next = device->spare_result_pages;
        device->spare_result_pages = page;
    }
}

void gh_result_pages_free_spares(gh_device *device) {
    while (device->spare_result_pages) {
        gh_result_page *page = device->spare_result_pages;
        device->spare_result_pages = page->next;
        gh_should_succeed(device->runtime, GH_BACKEND(device->runtime, release, device->ordinal, page->memory));
        gh_view_release(&page->results);
        free(page);
    }
}

gh_status gh_collect_findings(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    if (runtime->is_at_stop) return gh_require_device(runtime);
    GH_RETURN_IF_FAILED(gh_wait_for_submitted(runtime));
    // Exact bounds drop every store that would reach a zone.
    if (runtime->zones_checked != runtime->kernels_run && !(runtime->backend->checks & GH_CHECK_BOUNDS)) {
        for (int i = 0; i < runtime->backend->device_count; i++) {
            GH_RETURN_IF_FAILED(gh_zones_check_device(&runtime->devices[i]));
        }
        runtime->zones_checked = runtime->kernels_run;
        GH_RETURN_IF_FAILED(gh_wait_for_submitted(runtime));
    }
    gh_owned_check_host_zones(runtime);
    return NULL;
}
