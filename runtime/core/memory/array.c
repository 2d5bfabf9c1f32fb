// Host arrays. One moves to pinned memory when a device first copies it.
#include "runtime/core/memory/array.h"

#include <inttypes.h>

#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"

static gh_status no_host_memory(uint64_t bytes) {
    return gh_fail(GH_OUT_OF_MEMORY, "the host has no room for an array of %" PRIu64 " bytes", bytes);
}

static void free_memory(gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    gh_marks_free(&storage->marks);
    if (storage->is_pinned) {
        gh_should_succeed(runtime, GH_BACKEND(runtime, release_host, storage->host, storage->identity->bytes));
    } else {
        free(storage->host);
    }
}

static const gh_storage_class array_storage = {.noun = "a host array", .destroy = free_memory};

static gh_view wrap(gh_runtime *runtime, gh_type type, uint64_t bytes, const char *name, void *memory) {
    char *label = name ? gh_copy_string(name) : gh_format("array#%" PRIu64, ++runtime->numbering.arrays);
    gh_storage *storage = gh_storage_create(&array_storage, runtime, label, type, bytes);
    free(label);
    storage->host = memory;
    storage->marks.size = bytes;
    return gh_whole_view(storage);
}

gh_status gh_array_create(gh_runtime *runtime, gh_type type, int64_t count, const char *name, gh_view *out) {
    GH_LOCKED(runtime);
    uint64_t bytes;
    GH_RETURN_IF_FAILED(gh_size_in_bytes(type, count, &bytes));
    void *memory = gh_try_alloc(bytes, 1);
    if (!memory) return no_host_memory(bytes);
    *out = wrap(runtime, type, bytes, name, memory);
    return NULL;
}

static bool needs_pinning(const gh_runtime *runtime, uint64_t bytes) {
    return bytes && runtime->backend->calls->allocate_host;
}

gh_status gh_array_create_pinned(gh_runtime *runtime, gh_type type, uint64_t count, const char *name, gh_view *out) {
    uint64_t bytes = count * gh_type_size(type);
    if (!needs_pinning(runtime, bytes)) return gh_array_create(runtime, type, (int64_t)count, name, out);
    void *memory;
    GH_RETURN_IF_FAILED(gh_store_and_deliver_fault(runtime, GH_BACKEND(runtime, allocate_host, bytes, &memory)));
    *out = wrap(runtime, type, bytes, name, memory);
    out->storage->is_pinned = true;
    return NULL;
}

gh_status gh_array_pin(gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    uint64_t bytes = storage->identity->bytes;
    if (!storage->host || storage->is_pinned || !needs_pinning(runtime, bytes)) return NULL;
    void *memory;
    GH_RETURN_IF_FAILED(gh_store_and_deliver_fault(runtime, GH_BACKEND(runtime, allocate_host, bytes, &memory)));
    memcpy(memory, storage->host, bytes);
    free(storage->host);
    storage->host = memory;
    storage->is_pinned = true;
    return NULL;
}

void gh_array_check_defined(gh_view array, const char *verb, const gh_op_label *label) {
    const gh_marks *marks = &array.storage->marks;
    uint64_t end = array.offset + gh_view_bytes(array);
    uint64_t first = gh_marks_find(marks, array.offset, end, true);
    if (first == end) return;
    uint64_t size = gh_marks_find(marks, first, end, false) - first;
    int64_t offset = (int64_t)first + marks->shift;
    // The marks know the source of the latest copy alone.
    bool has_source = marks->source && offset >= 0 && (uint64_t)offset < marks->source->bytes;
    gh_report *report = has_source ? gh_report_range(GH_UNINITIALIZED, marks->source, offset, size)
                                   : gh_report_range(GH_UNINITIALIZED, array.storage->identity, (int64_t)first, size);
    if (gh_marks_find(marks, first + size, end, true) != end) report->varies = GH_VARIES_OFFSET;
    gh_report_prefix(report, "the script %s an undefined value: ", verb);
    if (marks->origin) {
        gh_report_append(report, "\nit came from %s", marks->origin);
    } else {
        gh_report_append(report, "\nnothing has written a defined value there");
    }
    report->space = has_source ? "global" : "host";
    gh_record_finding(array.storage->runtime, gh_attribute(report, label));
}

void *gh_array_access(gh_view array, uint64_t index, uint64_t count, gh_access access) {
    gh_storage *storage = array.storage;
    GH_LOCKED(storage->runtime);
    gh_view part = {storage, array.offset + index * gh_type_size(array.type), count, array.type, NULL};
    if (storage->history.sets.count || storage->runtime->held_count) gh_races_check_script(part, access);
    if (storage->marks.undefined && access == GH_READ) {
        gh_op_label label = gh_new_op_label(storage->runtime, "script");
        gh_array_check_defined(part, "read", &label);
    }
    if (access == GH_WRITE) gh_marks_set(&storage->marks, part.offset, gh_view_bytes(part), false);
    return storage->host + part.offset;
}

void *gh_array_access_unwatched(gh_view array) {
    const gh_storage *storage = array.storage;
    GH_LOCKED(storage->runtime);
    bool is_watched = storage->history.sets.count || storage->runtime->held_count || storage->marks.undefined;
    return is_watched ? NULL : storage->host + array.offset;
}

void *gh_array_peek(gh_view array, bool *out_defined) {
    GH_LOCKED(array.storage->runtime);
    uint64_t end = array.offset + gh_view_bytes(array);
    if (out_defined) *out_defined = gh_marks_find(&array.storage->marks, array.offset, end, true) == end;
    return array.storage->host + array.offset;
}
