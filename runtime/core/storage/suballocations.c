#include "runtime/core/suballocations.h"

#include <inttypes.h>

#include "runtime/core/doubts.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/storage/addresses.h"

// The bytes from `address` on, in a storage that has a partition. Its storage is NULL for memory that is not ours.
static gh_view open_at(gh_runtime *runtime, uint64_t address) {
    gh_view view = gh_address_lookup(runtime, address);
    gh_storage *storage = view.storage;
    if (!storage || storage->is_freed || !storage->owned) return (gh_view){0};
    if (!storage->partition) {
        storage->partition = GH_NEW(gh_partition);
        storage->partition->is_suspended = &runtime->are_pools_suspended;
        runtime->has_pools = true;
        if (runtime->backend->calls->divide)
            runtime->backend->calls->divide(runtime->backend, storage->memory, storage->partition);
    }
    return view;
}

// Bytes are about to be taken back, which held work may still use.
static void spare_held_work(gh_runtime *runtime) { runtime->are_pools_suspended |= runtime->held_count > 0; }

static gh_status require_room(gh_view view, uint64_t bytes) {
    if (bytes <= view.count) return NULL;
    gh_report *report = gh_report_access(GH_INVALID_ARGUMENT, view.storage->identity, (int64_t)view.offset, bytes);
    return gh_report_prefix(report, "the range leaves its allocation: ");
}

static void drop_pool(gh_partition *partition, uint64_t begin, uint64_t bytes) {
    GH_EACH (pool, &partition->pools) {
        if (pool->begin != begin || pool->identity->bytes != bytes) continue;
        gh_identity_release(pool->identity);
        GH_REMOVE(&partition->pools, pool);
        return;
    }
}

gh_status gh_pool_begin(gh_runtime *runtime, uint64_t address, uint64_t bytes) {
    GH_LOCKED(runtime);
    gh_view view = open_at(runtime, address);
    if (!view.storage) return NULL;
    GH_RETURN_IF_FAILED(require_room(view, bytes));
    gh_partition *partition = view.storage->partition;
    size_t pools = partition->pools.count;
    spare_held_work(runtime);
    drop_pool(partition, view.offset, bytes);
    if (pools == partition->pools.count) gh_partition_clear(partition, view.offset, view.offset + bytes);
    GH_EACH (part, &partition->parts) {
        if (part->begin - view.offset < bytes && !part->identity->freed_at)
            part->identity->freed_at = gh_caller_in_full();
    }
    GH_PUSH(&partition->pools, (gh_part){view.offset, gh_identity_create("pool", GH_U8, bytes, gh_caller())});
    return NULL;
}

void gh_pool_end(gh_runtime *runtime, uint64_t address, uint64_t bytes) {
    GH_LOCKED(runtime);
    gh_view view = open_at(runtime, address);
    if (!view.storage || bytes > view.count || !bytes) return;
    gh_partition *partition = view.storage->partition;
    spare_held_work(runtime);
    drop_pool(partition, view.offset, bytes);
    gh_partition_clear(partition, view.offset, view.offset + bytes);
    // A pool within another was one of its suballocations.
    if (partition->pools.count)
        gh_partition_add(partition, (gh_part){view.offset, gh_identity_create("pool", GH_U8, bytes, gh_caller())});
}

// An allocator may give out live bytes by mistake, or may just not tell of its frees.
static gh_report *find_overlap(gh_view view, uint64_t bytes, const gh_part *resized) {
    const gh_partition *partition = view.storage->partition;
    for (const gh_part *part = gh_partition_search(partition, view.offset);
         part && part < partition->parts.items + partition->parts.count && part->begin < view.offset + bytes; part++) {
        if (part == resized || part->identity->freed_at) continue;
        int64_t offset = (int64_t)(view.offset - part->begin);
        return gh_report_prefix(gh_report_access(GH_INVALID_ARGUMENT, part->identity, offset, bytes),
                                "a suballocation overlaps a live one, and takes its place: ");
    }
    return NULL;
}

static gh_status add_part(gh_runtime *runtime, uint64_t address, uint64_t bytes, const char *name,
                          const gh_part *resized) {
    gh_view view = open_at(runtime, address);
    if (!view.storage || !bytes) return NULL;
    GH_RETURN_IF_FAILED(require_room(view, bytes));
    gh_report *overlap = find_overlap(view, bytes, resized);
    if (overlap || resized) spare_held_work(runtime);
    gh_identity *identity = gh_identity_create(name ? name : "suballocation", GH_U8, bytes, gh_caller());
    gh_partition_add(view.storage->partition, (gh_part){view.offset, identity});
    return gh_doubt(runtime, overlap);
}

gh_status gh_suballocate(gh_runtime *runtime, uint64_t address, uint64_t bytes, const char *name) {
    GH_LOCKED(runtime);
    return add_part(runtime, address, bytes, name, NULL);
}

// `*out` is NULL if there is nothing to do. A suballocation of no bytes is not recorded, so only a freed one is
// refused.
static gh_status find_live(gh_runtime *runtime, uint64_t address, gh_part **out) {
    gh_view view = open_at(runtime, address);
    *out = view.storage ? gh_partition_find(view.storage->partition, view.offset) : NULL;
    if (*out && (*out)->begin != view.offset) *out = NULL;
    if (!*out || !(*out)->identity->freed_at) return NULL;
    gh_text text = {0};
    gh_identity_describe((*out)->identity, &text);
    gh_report *report = gh_fail(GH_USE_AFTER_FREE, "%s has been freed already", text.data);
    gh_text_free(&text);
    return report;
}

gh_status gh_suballocation_resize(gh_runtime *runtime, uint64_t address, uint64_t bytes) {
    GH_LOCKED(runtime);
    gh_part *part;
    GH_RETURN_IF_FAILED(find_live(runtime, address, &part));
    return bytes ? add_part(runtime, address, bytes, part ? part->identity->name : NULL, part)
                 : gh_suballocation_free(runtime, address);
}

gh_status gh_suballocation_rename(gh_runtime *runtime, uint64_t address, const char *name) {
    GH_LOCKED(runtime);
    gh_part *part;
    GH_RETURN_IF_FAILED(find_live(runtime, address, &part));
    if (!part) return NULL;
    free(part->identity->name);
    part->identity->name = gh_copy_string(name);
    return NULL;
}

gh_status gh_suballocation_free(gh_runtime *runtime, uint64_t address) {
    GH_LOCKED(runtime);
    gh_part *part;
    GH_RETURN_IF_FAILED(find_live(runtime, address, &part));
    spare_held_work(runtime);
    if (part) part->identity->freed_at = gh_caller_in_full();
    return NULL;
}
