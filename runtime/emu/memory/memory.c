#include "runtime/emu/memory/memory.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#include "runtime/emu/memory/host.h"

enum {
    FREED_KEPT = 1 << 16,
    SPINS_BEFORE_YIELD = 4000,
    GRANULE = 256, // a GPU maps at least this much, so an overrun within it goes unnoticed there
};

static const uint64_t first_window[2] = {EMU_FIRST_PLAIN_WINDOW, EMU_FIRST_PAGED_WINDOW};
static const uint64_t window_count[2] = {EMU_FIRST_PAGED_WINDOW - EMU_FIRST_PLAIN_WINDOW,
                                         EMU_WINDOWS - EMU_FIRST_PAGED_WINDOW};

void emu_memory_init(emu_memory *memory, bool tracks_definedness) {
    memory->tracks_definedness = tracks_definedness;
    // The other half is left for shadows and for the script's arrays.
    memory->host_limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 2;
    emu_origins_init(&memory->origins);
}

static uint64_t leaf_count(const emu_allocation *allocation) { return allocation->page_count / EMU_PAGES_PER_LEAF + 1; }

static uint64_t pages_in_leaf(const emu_allocation *allocation, uint64_t leaf) {
    return GH_MIN(EMU_PAGES_PER_LEAF, allocation->page_count - leaf * EMU_PAGES_PER_LEAF);
}

static int64_t page_start(int64_t offset) { return offset - (offset & (EMU_PAGE_BYTES - 1)); }

uint32_t emu_page_length(const emu_allocation *allocation, int64_t offset) {
    return (uint32_t)GH_MIN(EMU_PAGE_BYTES, allocation->limit - page_start(offset));
}

emu_page *emu_add_page(const emu_allocation *allocation, int64_t offset) {
    uint64_t leaf = emu_page_number(allocation, offset) / EMU_PAGES_PER_LEAF;
    emu_page *pages = gh_alloc(pages_in_leaf(allocation, leaf), sizeof *pages), *none = NULL;
    if (!atomic_compare_exchange_strong(&allocation->leaves[leaf], &none, pages)) free(pages);
    return emu_existing_page(allocation, offset);
}

void emu_page_await(emu_page *page) {
    for (unsigned spins = 0; atomic_load_explicit(&page->locked, memory_order_relaxed); spins++) {
        if (spins > SPINS_BEFORE_YIELD) sched_yield();
    }
}

gh_status emu_page_commit(emu_memory *memory, const emu_allocation *allocation, int64_t offset, bool overwritten) {
    emu_page *page = emu_page_at(allocation, offset);
    if (allocation->host) {
        page->bytes = allocation->host + page_start(offset);
        if (allocation->identity->is_lent && memory->tracks_definedness)
            emu_mark_lent_page(page, (int64_t)allocation->bytes - page_start(offset));
        return NULL;
    }
    uint32_t length = emu_page_length(allocation, offset);
    if (memory->host_bytes < memory->host_limit) page->bytes = malloc(length);
    if (!page->bytes) {
        return gh_fail(GH_OUT_OF_MEMORY, "this host has no room for more of \"%s\": the emulator holds %" PRIu64 " MiB",
                       allocation->identity->name, (uint64_t)memory->host_bytes >> 20);
    }
    memory->host_bytes += length;
    int64_t data_left = offset < 0 ? 0 : (int64_t)allocation->bytes - page_start(offset);
    if (memory->tracks_definedness) page->marked = (uint16_t)GH_MIN(GH_MAX(data_left, 0), EMU_PAGE_BYTES);
    if (overwritten) return NULL;
    memset(page->bytes, EMU_POISON, length);
    for (int64_t at = GH_MAX(data_left, 0); allocation->is_guarded && at < length; at++)
        page->bytes[at] = (uint8_t)(allocation->zone_pattern >> 8 * (at % 8));
    if (page->marked) page->marks = gh_realloc(NULL, page->marked, sizeof(emu_mark));
    emu_set_marks(page->marks, page->marked, EMU_UNWRITTEN);
    page->undefined = page->marked;
    if (memory->watcher && memory->watcher->committed)
        memory->watcher->committed(memory->watcher, allocation, offset, page);
    return NULL;
}

void emu_page_discard(emu_memory *memory, const emu_allocation *allocation, int64_t offset) {
    emu_page *page = emu_existing_page(allocation, offset);
    if (!page || !page->bytes) return;
    GH_ASSERT(!page->shadow && !page->locked);
    if (allocation->identity->is_lent) emu_poison_lent_page(memory, allocation, offset);
    if (!allocation->host) {
        memory->host_bytes -= emu_page_length(allocation, offset);
        free(page->bytes);
    }
    free(page->marks);
    memset(page, 0, sizeof *page);
}

void emu_page_mark(emu_page *page, uint32_t at, uint32_t count, const emu_mark *marks) {
    if (at >= page->marked || (!marks && !page->marks)) return;
    count = GH_MIN(count, page->marked - at);
    if (!page->marks) page->marks = gh_alloc(page->marked, sizeof(emu_mark));
    page->undefined -= (uint16_t)emu_count_undefined(page->marks + at, count);
    if (marks) {
        memcpy(page->marks + at, marks, count * sizeof *marks);
        page->undefined += (uint16_t)emu_count_undefined(marks, count);
    } else {
        emu_set_marks(page->marks + at, count, EMU_DEFINED);
    }
    GH_ASSERT(page->undefined == emu_count_undefined(page->marks, page->marked));
    if (page->undefined) return;
    free(page->marks);
    page->marks = NULL;
}

static void discard_pages(emu_memory *memory, emu_allocation *allocation) {
    if (!allocation->leaves) return;
    for (uint64_t leaf = 0; leaf < leaf_count(allocation); leaf++) {
        if (!allocation->leaves[leaf]) continue;
        int64_t first = (int64_t)(leaf * EMU_PAGES_PER_LEAF - allocation->front_pages);
        for (int64_t i = 0; i < (int64_t)pages_in_leaf(allocation, leaf); i++) {
            emu_page_discard(memory, allocation, (first + i) * EMU_PAGE_BYTES);
        }
        free(allocation->leaves[leaf]);
    }
    free((void *)allocation->leaves);
    allocation->leaves = NULL;
}

static void forget(emu_memory *memory, emu_allocation *allocation) {
    uint64_t window = emu_window_of(allocation->address);
    emu_window_table **table = &memory->tables[window / EMU_WINDOWS_PER_TABLE];
    (*table)->allocations[window % EMU_WINDOWS_PER_TABLE] = NULL;
    if (--(*table)->count == 0) {
        free(*table);
        *table = NULL;
    }
    discard_pages(memory, allocation);
    emu_forget_host_range(memory, allocation);
    gh_identity_release(allocation->identity);
    free(allocation);
}

void emu_memory_free(emu_memory *memory) {
    for (size_t t = 0; t < GH_COUNT(memory->tables); t++) {
        for (size_t i = 0; i < EMU_WINDOWS_PER_TABLE && memory->tables[t]; i++) {
            if (memory->tables[t]->allocations[i]) forget(memory, memory->tables[t]->allocations[i]);
        }
    }
    emu_origins_free(&memory->origins);
}

// The middle of a vacant window; 0 if there is none.
static uint64_t next_address(emu_memory *memory, bool paged) {
    for (uint64_t tries = 0; tries < window_count[paged]; tries++) {
        uint64_t window = first_window[paged] + memory->windows_used[paged]++ % window_count[paged];
        if (!emu_allocation_at(memory, emu_window_middle(window))) return emu_window_middle(window);
    }
    return 0;
}

bool emu_was_plain_memory(const emu_memory *memory, uint64_t address) {
    return emu_window_of(address) - EMU_FIRST_PLAIN_WINDOW < GH_MIN(memory->windows_used[0], window_count[0]);
}

static void enter(emu_memory *memory, emu_allocation *allocation) {
    uint64_t window = emu_window_of(allocation->address);
    emu_window_table **table = &memory->tables[window / EMU_WINDOWS_PER_TABLE];
    if (!*table) *table = GH_NEW(emu_window_table);
    GH_ASSERT(!(*table)->allocations[window % EMU_WINDOWS_PER_TABLE] && allocation->address % EMU_PAGE_BYTES == 0);
    (*table)->allocations[window % EMU_WINDOWS_PER_TABLE] = allocation;
    (*table)->count++;
}

gh_status emu_allocate(emu_memory *memory, int device, const gh_memory_request *request, emu_allocation **out) {
    uint64_t bytes = request->identity->bytes, room = EMU_DEVICE_BYTES - memory->device_bytes[device];
    uint64_t limit = gh_round_up(bytes + request->rear, request->paging == GH_PAGES_BEHIND ? 1 : GRANULE);
    if (bytes > room || request->front > room || request->rear > room || request->front + limit > room) {
        return gh_fail(GH_OUT_OF_MEMORY, "the device has %" PRIu64 " of its %" PRIu64 " bytes free", room,
                       EMU_DEVICE_BYTES);
    }
    uint64_t address = next_address(memory, request->paging != GH_PAGES_NONE);
    if (!address) return gh_fail(GH_OUT_OF_MEMORY, "the emulator has no addresses for more live buffers");

    emu_allocation *allocation = *out = GH_NEW(emu_allocation);
    *allocation = (emu_allocation){.identity = gh_identity_retain(request->identity),
                                   .address = address,
                                   .bytes = bytes,
                                   .lowest = -(int64_t)request->front,
                                   .limit = (int64_t)limit,
                                   .front_pages = gh_round_up(request->front, EMU_PAGE_BYTES) / EMU_PAGE_BYTES,
                                   .device = device,
                                   .paging = request->paging,
                                   .space = PTX_GLOBAL};
    allocation->page_count = allocation->front_pages + gh_round_up(limit, EMU_PAGE_BYTES) / EMU_PAGE_BYTES;
    allocation->leaves = gh_alloc(leaf_count(allocation), sizeof *allocation->leaves);
    memory->device_bytes[device] += request->front + limit;
    enter(memory, allocation);
    if (memory->watcher && memory->watcher->allocated) memory->watcher->allocated(memory->watcher, allocation);
    return NULL;
}

bool emu_guard(emu_memory *memory, uint64_t address, uint64_t pattern) {
    emu_allocation *allocation = emu_allocation_at(memory, address);
    if (!allocation || allocation->host) return false;
    for (uint64_t leaf = 0; leaf < leaf_count(allocation); leaf++) {
        if (allocation->leaves[leaf]) return false;
    }
    allocation->zone_pattern = pattern;
    return allocation->is_guarded = true;
}

bool emu_keeps_guard(const emu_memory *memory, uint64_t address) {
    const emu_allocation *allocation = emu_allocation_at(memory, address);
    return allocation && allocation->is_guarded && !allocation->has_strayed;
}

gh_status emu_add_slice(emu_memory *memory, uint64_t address, gh_identity *identity, uint64_t *out_address) {
    address = emu_device_address(memory, address);
    emu_allocation *whole = emu_whole_at(memory, address);
    uint64_t middle = next_address(memory, false);
    if (!middle) return gh_fail(GH_OUT_OF_MEMORY, "the emulator has no addresses for more live buffers and slices");
    int64_t offset = emu_window_offset(address);
    emu_allocation *slice = GH_NEW(emu_allocation);
    *slice = (emu_allocation){.identity = gh_identity_retain(identity),
                              .address = middle,
                              .lowest = offset,
                              .limit = offset + (int64_t)identity->bytes,
                              .whole = whole,
                              .next_slice = whole->next_slice};
    whole->next_slice = slice;
    enter(memory, slice);
    *out_address = middle + (uint64_t)offset;
    return NULL;
}

void emu_release(emu_memory *memory, emu_allocation *allocation) {
    if (memory->watcher && memory->watcher->releasing) memory->watcher->releasing(memory->watcher, allocation);
    if (!allocation->host || allocation->owns_host) {
        memory->device_bytes[allocation->device] -= (uint64_t)(allocation->limit - allocation->lowest);
    }
    discard_pages(memory, allocation);
    if (allocation->host) emu_release_host(memory, allocation);
    *(memory->freed_count ? &memory->newest_freed->next_freed : &memory->oldest_freed) = allocation;
    memory->newest_freed = allocation;
    if (++memory->freed_count <= FREED_KEPT) return;
    emu_allocation *oldest = memory->oldest_freed;
    memory->oldest_freed = oldest->next_freed;
    memory->freed_count--;
    for (emu_allocation *next; oldest; oldest = next) {
        next = oldest->next_slice;
        forget(memory, oldest);
    }
}
