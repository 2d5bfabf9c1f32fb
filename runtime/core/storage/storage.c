#include "runtime/core/storage/storage.h"

#include <inttypes.h>

#include "runtime/core/state/thread.h"
#include "runtime/core/storage/addresses.h"
#include "runtime/core/storage/pointees.h"
#include "runtime/core/storage/slice.h"

gh_storage *gh_storage_create(const gh_storage_class *class, gh_runtime *runtime, const char *name, gh_type type,
                              uint64_t bytes) {
    GH_ASSERT(gh_holds_lock(runtime));
    gh_storage *storage = GH_NEW(gh_storage);
    storage->class = class;
    storage->runtime = runtime;
    storage->references = 1;
    storage->identity = gh_identity_create(name, type, bytes, gh_caller());
    storage->identity->owner = storage;
    return storage;
}

void gh_storage_destroy(gh_storage *storage) {
    GH_ASSERT(storage->uses == 0 && !storage->holds_memory && !storage->allocator);
    gh_pointees_clear(storage);
    gh_addresses_remove(storage);
    gh_slices_free(storage);
    gh_history_free(&storage->history);
    if (storage->class->destroy) storage->class->destroy(storage);
    storage->identity->owner = NULL;
    gh_identity_release(storage->identity);
    free((void *)storage->freeing);
    if (storage->partition) gh_partition_free(storage->partition);
    free(storage->partition);
    free(storage);
}

void gh_storage_retain(gh_storage *storage) {
    GH_ASSERT(gh_holds_lock(storage->runtime));
    GH_ASSERT(storage->references > 0);
    if (storage->owner) {
        storage->class->retain_owner(storage->owner);
    } else {
        storage->references++;
    }
}

void gh_storage_release(gh_storage *storage) {
    GH_ASSERT(gh_holds_lock(storage->runtime));
    GH_ASSERT(storage->held_uses <= storage->uses && storage->own_uses <= storage->uses);
    if (storage->owner) {
        storage->class->release_owner(storage->owner);
        return;
    }
    GH_ASSERT(storage->references > storage->uses);
    storage->references--;
    if (storage->class->released) storage->class->released(storage);
    if (!storage->references) gh_storage_destroy(storage);
}

gh_view gh_whole_view(gh_storage *storage) {
    gh_type type = storage->identity->type;
    return (gh_view){.storage = storage, .count = storage->identity->bytes / gh_type_size(type), .type = type};
}

gh_status gh_size_in_bytes(gh_type type, int64_t count, uint64_t *out) {
    if (count < 0) return gh_fail(GH_INVALID_ARGUMENT, "a count of %" PRId64 " is negative", count);
    if ((uint64_t)count > INT64_MAX / gh_type_size(type)) {
        return gh_fail(GH_INVALID_ARGUMENT, "the size of %" PRId64 " x %s does not fit 63 bits", count,
                       gh_type_names[type]);
    }
    *out = (uint64_t)count * gh_type_size(type);
    return NULL;
}
