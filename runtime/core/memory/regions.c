#include "runtime/core/memory/regions.h"

#include "runtime/core/memory/array.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/rewrite/abi.h"

enum { MAX_HELD = 1024, MAX_HELD_BYTES = 256 << 20, MAX_FREED = 4096, MAX_TABLES = 8 };

// As far as the emulator follows a stray pointer.
#define MAX_REACH (UINT64_C(1) << 39)

typedef struct held_memory {
    gh_device *device;
    gh_memory memory;
    uint64_t bytes;
} held_memory;

typedef struct gh_regions {
    GH_VEC(gh_bound) sorted, slices;
    GH_VEC(gh_bound) freed; // oldest first, with no references of their own; some may be gone from `sorted`
    GH_VEC(held_memory) held;
    uint64_t held_bytes;
    bool admits_others;
    GH_VEC(gh_bounds_table *) tables; // those that are up to date
} gh_regions;

#define REMOVE_AT(vec, index) \
    memmove(&(vec)->items[index], &(vec)->items[(index) + 1], \
            (--(vec)->count - (index)) * sizeof(__typeof__(*(vec)->items)))

static uint64_t extent_begin(const gh_bound *region) { return region->begin - region->front; }

// An empty region still has its address.
static uint64_t extent_end(const gh_bound *region) { return region->begin + GH_MAX(region->bytes + region->rear, 1); }

// The first region that ends after `address`.
static size_t position_of(const gh_regions *regions, uint64_t address) {
    size_t low = 0, high = regions->sorted.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (extent_end(&regions->sorted.items[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void forget_tables(gh_regions *regions) {
    while (regions->tables.count) gh_bounds_table_release(regions->tables.items[--regions->tables.count]);
}

static void erase(gh_regions *regions, size_t position) {
    gh_identity_release(regions->sorted.items[position].identity);
    REMOVE_AT(&regions->sorted, position);
}

void gh_regions_open(gh_runtime *runtime) { runtime->regions = GH_NEW(gh_regions); }

void gh_regions_close(gh_runtime *runtime) {
    gh_regions *regions = runtime->regions;
    if (!regions) return;
    gh_regions_flush(runtime);
    GH_EACH (region, &regions->sorted) gh_identity_release(region->identity);
    GH_EACH (slice, &regions->slices) gh_identity_release(slice->identity);
    GH_VEC_FREE(&regions->sorted);
    GH_VEC_FREE(&regions->slices);
    GH_VEC_FREE(&regions->freed);
    GH_VEC_FREE(&regions->held);
    GH_VEC_FREE(&regions->tables);
    free(regions);
    runtime->regions = NULL;
}

void gh_regions_add(gh_runtime *runtime, gh_bound region) {
    gh_regions *regions = runtime->regions;
    if (!regions) return;
    forget_tables(regions);
    size_t position = position_of(regions, extent_begin(&region));
    while (position < regions->sorted.count && extent_begin(&regions->sorted.items[position]) < extent_end(&region)) {
        // Two live regions share bytes only if a client has lent the same memory twice, and then neither is a bound.
        regions->admits_others |= !regions->sorted.items[position].is_freed;
        erase(regions, position);
    }
    gh_identity_retain(region.identity);
    GH_PUSH(&regions->sorted, region);
    gh_bound *at = &regions->sorted.items[position];
    memmove(at + 1, at, (regions->sorted.count - 1 - position) * sizeof *at);
    *at = region;
}

void gh_regions_add_slice(gh_runtime *runtime, const gh_slice *slice) {
    gh_regions *regions = runtime->regions;
    GH_EACH (known, &regions->slices)
        if (known->identity == slice->identity) return;
    forget_tables(regions);
    GH_PUSH(&regions->slices,
            (gh_bound){gh_identity_retain(slice->identity), slice->address, .bytes = slice->identity->bytes});
}

const gh_bound *gh_region_at(const gh_runtime *runtime, uint64_t address) {
    const gh_regions *regions = runtime->regions;
    size_t position = position_of(regions, address);
    if (position == regions->sorted.count) return NULL;
    return extent_begin(&regions->sorted.items[position]) <= address ? &regions->sorted.items[position] : NULL;
}

static void remove_slices(gh_regions *regions, const gh_bound *whole) {
    for (size_t i = regions->slices.count; i--;) {
        if (regions->slices.items[i].begin - whole->begin > whole->bytes) continue;
        gh_identity_release(regions->slices.items[i].identity);
        regions->slices.items[i] = regions->slices.items[--regions->slices.count];
    }
}

static void forget_oldest_freed(gh_runtime *runtime) {
    gh_regions *regions = runtime->regions;
    const gh_bound *region = gh_region_at(runtime, regions->freed.items[0].begin);
    if (region && region->is_freed && region->identity == regions->freed.items[0].identity)
        erase(regions, (size_t)(region - regions->sorted.items));
    REMOVE_AT(&regions->freed, 0);
}

void gh_regions_remove(gh_runtime *runtime, uint64_t begin, const gh_identity *identity, bool is_freed) {
    gh_regions *regions = runtime->regions;
    const gh_bound *region = regions ? gh_region_at(runtime, begin) : NULL;
    if (!region || region->identity != identity) return;
    forget_tables(regions);
    remove_slices(regions, region);
    size_t position = (size_t)(region - regions->sorted.items);
    if (!is_freed) {
        erase(regions, position);
        return;
    }
    regions->sorted.items[position].is_freed = true;
    GH_PUSH(&regions->freed, *region);
    if (regions->freed.count > MAX_FREED) forget_oldest_freed(runtime);
}

static void give_back(gh_device *device, gh_memory memory) {
    gh_should_succeed(device->runtime, GH_BACKEND(device->runtime, release, device->ordinal, memory));
}

static void give_back_oldest(gh_regions *regions) {
    held_memory oldest = regions->held.items[0];
    REMOVE_AT(&regions->held, 0);
    regions->held_bytes -= oldest.bytes;
    give_back(oldest.device, oldest.memory);
}

void gh_regions_release(gh_storage *buffer) {
    gh_regions *regions = buffer->runtime->regions;
    const gh_bound *region = regions ? gh_region_at(buffer->runtime, buffer->memory.address) : NULL;
    uint64_t bytes = buffer->front + buffer->identity->bytes + buffer->rear;
    // Paged memory must fault from now on, and its addresses are never used again.
    bool is_held = region && !region->paging && bytes <= MAX_HELD_BYTES;
    gh_regions_remove(buffer->runtime, buffer->memory.address, buffer->identity, true);
    if (!is_held) {
        give_back(buffer->device, buffer->memory);
        return;
    }
    GH_PUSH(&regions->held, (held_memory){buffer->device, buffer->memory, bytes});
    regions->held_bytes += bytes;
    while (regions->held.count > MAX_HELD || regions->held_bytes > MAX_HELD_BYTES) give_back_oldest(regions);
}

void gh_regions_flush(gh_runtime *runtime) {
    if (!runtime->regions) return;
    forget_tables(runtime->regions);
    while (runtime->regions->held.count) give_back_oldest(runtime->regions);
}

void gh_regions_admit_others(gh_runtime *runtime) {
    if (runtime->regions) runtime->regions->admits_others = true;
}

typedef GH_VEC(gh_table_entry) entry_list;

static void add_entry(gh_bounds_table *table, entry_list *entries, uint64_t reach, const gh_bound *bound) {
    gh_table_entry entry = {.reach = reach, .is_open = !bound};
    if (bound)
        entry = (gh_table_entry){reach, false, bound->begin, bound->begin + (bound->is_freed ? 0 : bound->bytes)};
    GH_PUSH(entries, entry);
    GH_PUSH(&table->bounds, bound ? *bound : (gh_bound){0});
    if (bound) gh_identity_retain(bound->identity);
}

// A freed region may have become memory that is not ours, and a freed guard page faults by itself.
static bool is_listed(const gh_regions *regions, const gh_bound *region, bool is_open) {
    if (!region->is_freed) return true;
    if (region->paging || !is_open) return !region->paging;
    GH_EACH (held, &regions->held)
        if (held->memory.address == region->begin) return true;
    return false;
}

// The addresses between two regions are shared out among them, except on the side of a guard page.
static void list_entries(const gh_regions *regions, gh_bounds_table *table, entry_list *entries) {
    add_entry(table, entries, 0, NULL);
    uint64_t covered = 0;
    for (size_t i = 0; i < regions->sorted.count; i++) {
        const gh_bound *region = &regions->sorted.items[i];
        if (!is_listed(regions, region, table->is_open)) continue;
        uint64_t begin = extent_begin(region), end = extent_end(region);
        uint64_t before = begin - (i ? extent_end(region - 1) : 0);
        uint64_t after = (i + 1 < regions->sorted.count ? extent_begin(region + 1) : UINT64_MAX) - end;
        if (!table->is_open && region->paging != GH_PAGES_IN_FRONT) begin -= GH_MIN(before / 2, MAX_REACH);
        if (!table->is_open && region->paging != GH_PAGES_BEHIND) end += GH_MIN(after - after / 2, MAX_REACH);
        if (begin > covered) add_entry(table, entries, covered, NULL);
        add_entry(table, entries, begin, region);
        covered = end;
    }
    add_entry(table, entries, covered, NULL);
    entries->items[0].reach = table->searched = entries->count - 1;
    GH_EACH (slice, &regions->slices) add_entry(table, entries, 0, slice);
}

static gh_status upload(gh_stream *stream, gh_bounds_table *table, const entry_list *entries) {
    gh_runtime *runtime = stream->device->runtime;
    size_t bytes = entries->count * sizeof *entries->items;
    GH_RETURN_IF_FAILED(gh_array_create_pinned(runtime, GH_U8, bytes, "table of bounds", &table->entries));
    memcpy(table->entries.storage->host, entries->items, bytes);
    gh_memory_request request = {.identity = gh_identity_create("table of bounds", GH_U8, bytes, NULL)};
    gh_memory memory;
    gh_status status = GH_BACKEND(runtime, allocate, stream->device->ordinal, &request, &memory);
    gh_identity_release(request.identity);
    if (status) return status;
    table->memory = memory;
    table->address = memory.address;
    gh_endpoint to = {.device = stream->device->ordinal, .address = memory.address};
    return GH_BACKEND(runtime, copy, stream->queue, to, (gh_endpoint){.host = table->entries.storage->host}, bytes);
}

gh_status gh_bounds_table_get(gh_stream *stream, bool is_open, gh_bounds_table **out) {
    gh_regions *regions = stream->device->runtime->regions;
    is_open |= regions->admits_others;
    GH_EACH (known, &regions->tables) {
        if ((*known)->device != stream->device || (*known)->queue != stream->queue || (*known)->is_open != is_open)
            continue;
        (*out = *known)->references++;
        return NULL;
    }
    gh_bounds_table *table = GH_NEW(gh_bounds_table);
    *table = (gh_bounds_table){.references = 1, .device = stream->device, .queue = stream->queue, .is_open = is_open};
    entry_list entries = {0};
    list_entries(regions, table, &entries);
    gh_status status = upload(stream, table, &entries);
    GH_VEC_FREE(&entries);
    if (status) {
        gh_bounds_table_release(table);
        return status;
    }
    if (regions->tables.count == MAX_TABLES) forget_tables(regions);
    GH_PUSH(&regions->tables, table);
    (*out = table)->references++;
    return NULL;
}

void gh_bounds_table_release(gh_bounds_table *table) {
    if (!table || --table->references) return;
    if (table->address) give_back(table->device, table->memory);
    gh_view_release(&table->entries);
    GH_EACH (bound, &table->bounds) gh_identity_release(bound->identity);
    GH_VEC_FREE(&table->bounds);
    free(table);
}

uint32_t gh_bounds_table_target(const gh_bounds_table *table, uint64_t begin, const gh_identity *identity) {
    const gh_table_entry *entries = (const gh_table_entry *)table->entries.storage->host;
    size_t found = 1;
    for (size_t left = table->searched; left > 1; left -= left / 2)
        if (entries[found + left / 2].reach <= begin) found += left / 2;
    if (table->bounds.items[found].identity == identity) return (uint32_t)found;
    for (size_t i = table->searched + 1; i < table->bounds.count; i++)
        if (table->bounds.items[i].identity == identity) return (uint32_t)i;
    return GH_TARGET_BY_ADDRESS;
}
