#include "runtime/core/storage/addresses.h"

#include <search.h>

typedef struct gh_address_range {
    uint64_t begin, end;
    gh_storage *storage;
    uint64_t offset; // of `begin`, in the storage
    bool is_listed;
    struct gh_address_range *next; // of the same storage
} range;

static int compare_ranges(const void *left, const void *right) {
    const range *a = left, *b = right;
    return a->end <= b->begin ? -1 : b->end <= a->begin;
}

// Any one range that overlaps [begin, end).
static range *find(gh_runtime *runtime, uint64_t begin, uint64_t end) {
    range **found =
        begin < end ? tfind(&(range){.begin = begin, .end = end}, &runtime->addresses, compare_ranges) : NULL;
    return found ? *found : NULL;
}

static void unlist(range *entry) {
    if (entry->is_listed) tdelete(entry, &entry->storage->runtime->addresses, compare_ranges);
    entry->is_listed = false;
}

static void add(gh_storage *storage, uint64_t address, uint64_t bytes, uint64_t offset) {
    GH_ASSERT(gh_holds_lock(storage->runtime));
    if (!bytes) return;
    for (range *old; (old = find(storage->runtime, address, address + bytes));) unlist(old);
    range entry = {address, address + bytes, storage, offset, true, storage->ranges};
    storage->ranges = gh_copy_bytes(&entry, sizeof entry);
    if (!tsearch(storage->ranges, &storage->runtime->addresses, compare_ranges)) gh_out_of_host_memory();
}

void gh_addresses_add(gh_storage *storage) {
    if (!storage->ranges) add(storage, storage->memory.address, storage->identity->bytes, 0);
}

void gh_addresses_add_slice(gh_storage *storage, const gh_slice *slice) {
    gh_addresses_add(storage);
    if (slice->address == storage->memory.address + slice->offset) return;
    add(storage, slice->address, slice->identity->bytes, slice->offset);
}

void gh_addresses_remove(gh_storage *storage) {
    for (range *entry; (entry = storage->ranges); free(entry)) {
        storage->ranges = entry->next;
        unlist(entry);
    }
}

bool gh_addresses_are_taken(gh_runtime *runtime, uint64_t address, uint64_t bytes) {
    uint64_t end = address + bytes;
    const range *entry = find(runtime, address, end);
    if (!entry) return false;
    return !entry->storage->is_freed ||
           (entry->begin > address && gh_addresses_are_taken(runtime, address, entry->begin - address)) ||
           (entry->end < end && gh_addresses_are_taken(runtime, entry->end, end - entry->end));
}

gh_view gh_address_lookup(gh_runtime *runtime, uint64_t address) {
    GH_ASSERT(gh_holds_lock(runtime));
    const range *entry = find(runtime, address, address + 1);
    if (!entry) return (gh_view){0};
    uint64_t offset = entry->offset + (address - entry->begin);
    return (gh_view){entry->storage, offset, entry->storage->identity->bytes - offset, GH_U8, NULL};
}

bool gh_view_at(gh_runtime *runtime, uint64_t address, gh_view *out) {
    GH_LOCKED(runtime);
    *out = gh_address_lookup(runtime, address);
    if (out->storage) gh_storage_retain(out->storage);
    return out->storage != NULL;
}
