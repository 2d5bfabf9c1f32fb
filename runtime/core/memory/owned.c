#include "runtime/core/memory/owned.h"

#include "runtime/core/memory/mapped.h"
#include "runtime/core/protection/system_calls.h"
#include "runtime/core/schedule/host_watch.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/storage/addresses.h"

// Freed host memory keeps a mapping, of which a process may have about 65,000.
static const size_t freed_kept[2] = {1 << 16, 1 << 12};

typedef struct gh_owned {
    gh_storage *storage;
    gh_device *device;
    uint64_t serial;
    unsigned flags;
    struct owned_list *list;
    struct gh_owned *older, *newer;
} gh_owned;

typedef struct owned_list {
    gh_owned *oldest, *newest;
    size_t count;
    uint64_t device_bytes;
} owned_list;

typedef struct gh_pointers {
    uint64_t serial;
    bool has_mapped_memory;
    owned_list freed[2]; // device memory, and host memory
    owned_list live[];   // for each device
} gh_pointers;

static gh_pointers *pointers_of(gh_runtime *runtime) {
    size_t size = sizeof(gh_pointers) + (size_t)runtime->backend->device_count * sizeof(owned_list);
    if (!runtime->pointers) runtime->pointers = gh_alloc(1, size);
    return runtime->pointers;
}

static uint64_t device_bytes(const gh_storage *storage) {
    return storage->kind == GH_MEMORY_DEVICE || storage->kind == GH_MEMORY_MANAGED ? storage->identity->bytes : 0;
}

static void append(owned_list *list, gh_owned *entry) {
    entry->list = list;
    entry->older = list->newest;
    entry->newer = NULL;
    *(list->newest ? &list->newest->newer : &list->oldest) = entry;
    list->newest = entry;
    list->count++;
    list->device_bytes += device_bytes(entry->storage);
}

static void unlist(owned_list *list, gh_owned *entry) {
    *(entry->older ? &entry->older->newer : &list->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &list->newest) = entry->older;
    list->count--;
    list->device_bytes -= device_bytes(entry->storage);
}

static void drop_oldest(owned_list *list) {
    gh_owned *entry = list->oldest;
    unlist(list, entry);
    entry->storage->owned = NULL;
    if (entry->storage->host && !entry->storage->is_freed) gh_mapped_mark_freed(entry->storage);
    gh_storage_release(entry->storage);
    free(entry);
}

void gh_owned_add(gh_storage *storage, gh_device *device, unsigned flags) {
    gh_pointers *pointers = pointers_of(storage->runtime);
    gh_owned entry = {.storage = storage, .device = device, .serial = ++pointers->serial, .flags = flags};
    pointers->has_mapped_memory |= gh_is_mapped(storage);
    storage->owned = gh_copy_bytes(&entry, sizeof entry);
    append(&pointers->live[device->ordinal], storage->owned);
}

void gh_owned_retire(gh_storage *storage) {
    bool is_host = storage->host;
    if (!storage->owned) return;
    owned_list *freed = &pointers_of(storage->runtime)->freed[is_host];
    unlist(storage->owned->list, storage->owned);
    append(freed, storage->owned);
    if (freed->count > freed_kept[is_host]) drop_oldest(freed);
}

gh_storage *gh_owned_latest(gh_device *device) {
    const gh_owned *entry = pointers_of(device->runtime)->live[device->ordinal].newest;
    return entry ? entry->storage : NULL;
}

void gh_owned_check_host_zones(gh_runtime *runtime) {
    for (int i = 0; gh_has_mapped_memory(runtime) && !runtime->fault && i < runtime->backend->device_count; i++) {
        for (gh_owned *entry = runtime->pointers->live[i].oldest; entry; entry = entry->newer) {
            if (entry->storage->host) gh_mapped_check_zones(entry->storage);
        }
    }
}

gh_report *gh_explain_host_fault(gh_runtime *runtime, uint64_t address) {
    GH_LOCKED(runtime);
    gh_view view = gh_address_lookup(runtime, address);
    const gh_storage *storage = view.storage;
    if (!storage || (storage->host && !storage->is_freed) || (!storage->host && storage->kind == GH_MEMORY_MANAGED))
        return NULL;
    gh_report *report = gh_report_range(storage->host ? GH_USE_AFTER_FREE : GH_INVALID_ARGUMENT, storage->identity,
                                        (int64_t)view.offset, 1);
    report->space = "host";
    gh_report_append(
        report,
        storage->host
            ? "\nthe host used it after the free"
            : "\nthe host used a pointer to device memory; copy the data with cudaMemcpy, or use cudaMallocManaged");
    return report;
}

void gh_owned_release_all(gh_runtime *runtime) {
    while (runtime->watched.count) gh_unwatch_storage(runtime->watched.items[0]);
    GH_VEC_FREE(&runtime->watched);
    gh_pointers *pointers = pointers_of(runtime);
    for (int i = -2; i < runtime->backend->device_count; i++) {
        owned_list *list = i < 0 ? &pointers->freed[i + 2] : &pointers->live[i];
        while (list->oldest) drop_oldest(list);
    }
    free(pointers);
    runtime->pointers = NULL;
}

bool gh_has_mapped_memory(const gh_runtime *runtime) {
    return runtime->pointers && runtime->pointers->has_mapped_memory;
}

gh_memory_kind gh_kind_of_storage(const gh_storage *storage) {
    if (!storage) return GH_MEMORY_PLAIN;
    return storage->kind ? storage->kind : GH_MEMORY_DEVICE;
}

gh_pointer_info gh_pointer_describe(gh_runtime *runtime, uint64_t address) {
    GH_LOCKED(runtime);
    gh_view view = gh_address_lookup(runtime, address);
    const gh_storage *storage = view.storage;
    if (!storage || storage->is_freed) return (gh_pointer_info){.kind = GH_MEMORY_PLAIN};
    const gh_owned *owned = storage->owned;
    return (gh_pointer_info){.kind = gh_kind_of_storage(storage),
                             .device = owned ? owned->device : storage->device,
                             .start = address - view.offset,
                             .bytes = storage->identity->bytes,
                             .serial = owned ? owned->serial : storage->memory.address,
                             .flags = owned ? owned->flags : 0,
                             .is_variable = storage->owner};
}

bool gh_pointer_range_is_taken(gh_runtime *runtime, uint64_t address, uint64_t bytes) {
    GH_LOCKED(runtime);
    return gh_addresses_are_taken(runtime, address, bytes);
}

uint64_t gh_pointer_bytes_in_use(gh_device *device) {
    GH_LOCKED(device->runtime);
    return pointers_of(device->runtime)->live[device->ordinal].device_bytes;
}

void gh_pointer_note_managed(gh_view variable) {
    gh_storage *storage = variable.storage;
    GH_LOCKED(storage->runtime);
    storage->kind = GH_MEMORY_MANAGED;
    pointers_of(storage->runtime)->has_mapped_memory = true;
    // Only a backend that reports footprints gives the variable pages of its own, and has anything to compare with.
    storage->is_watchable = storage->runtime->backend->checks & GH_CHECK_RACE;
    gh_addresses_add(storage);
    gh_wrap_system_calls();
}
