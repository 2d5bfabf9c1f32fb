// Allocations whose bytes are the host's. Each has a window like any other, and a host address is translated into that.
#include "runtime/emu/memory/host.h"

#include <limits.h>
#include <search.h>
#include <sys/mman.h>

#include "runtime/emu/memory/copy.h"

enum { NEAR_BYTES = 4096 };

typedef struct emu_host_range {
    uint64_t begin, end;
    uint64_t shift; // from a host address to one in the window
    emu_allocation *allocation;
} emu_host_range;

static int compare_ranges(const void *left, const void *right) {
    const emu_host_range *a = left, *b = right;
    return a->end <= b->begin ? -1 : b->end <= a->begin;
}

uint64_t emu_translate_host_address(const emu_memory *memory, uint64_t address) {
    emu_host_range **found =
        tfind(&(emu_host_range){address, address + 1, 0, NULL}, &memory->host_ranges, compare_ranges);
    return found ? address + (*found)->shift : address;
}

// The nearest range wins, to within a factor of two.
uint64_t emu_translate_near_miss(const emu_memory *memory, uint64_t address) {
    for (uint64_t reach = 1; reach <= NEAR_BYTES && reach < address; reach *= 2) {
        emu_host_range around = {address - reach, address + reach + 1, 0, NULL};
        emu_host_range **found =
            around.begin < around.end ? tfind(&around, &memory->host_ranges, compare_ranges) : NULL;
        if (!found) continue;
        const emu_allocation *allocation = (*found)->allocation;
        return allocation->front_pages || allocation->owns_host ? address : address + (*found)->shift;
    }
    return address;
}

void emu_forget_host_range(emu_memory *memory, emu_allocation *allocation) {
    if (!allocation->host_range) return;
    tdelete(allocation->host_range, &memory->host_ranges, compare_ranges);
    free(allocation->host_range);
    allocation->host_range = NULL;
}

// The ranges of freed allocations give way.
static void add_range(emu_memory *memory, emu_host_range range) {
    for (emu_host_range **old; (old = tfind(&range, &memory->host_ranges, compare_ranges));) {
        emu_forget_host_range(memory, (*old)->allocation);
    }
    range.allocation->host_range = gh_copy_bytes(&range, sizeof range);
    if (!tsearch(range.allocation->host_range, &memory->host_ranges, compare_ranges)) gh_out_of_host_memory();
}

// The window keeps enough of the host's alignment that no access straddles two pages.
gh_status emu_map_host(emu_memory *memory, const gh_memory_request *request, gh_memory *out) {
    uint64_t start = (uintptr_t)request->host, bytes = request->identity->bytes, skew = start % GH_TOUCH_ALIGNMENT;
    gh_memory_request padded = {.identity = request->identity, .front = request->front, .rear = request->rear + skew};
    emu_allocation *allocation;
    GH_RETURN_IF_FAILED(emu_allocate(memory, 0, &padded, &allocation));
    memory->device_bytes[0] -= (uint64_t)(allocation->limit - allocation->lowest);
    allocation->host = (uint8_t *)request->host - skew;
    allocation->bytes += skew;
    if (request->identity->is_lent) {
        *out = (gh_memory){allocation->address, allocation};
        return NULL;
    }
    uint64_t data = allocation->address + skew;
    // With no zones the neighbouring bytes are somebody else's, so the bounds hold even where they are not checked.
    gh_status status = request->front ? NULL : emu_add_slice(memory, data, request->identity, &data);
    if (status) {
        emu_release(memory, allocation);
        return status;
    }
    add_range(memory,
              (emu_host_range){start - request->front, start + bytes + request->rear, data - start, allocation});
    *out = (gh_memory){.address = start, .handle = allocation};
    return NULL;
}

static bool is_unwritten(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word == GH_UNWRITTEN_WORD;
}

void emu_mark_lent_page(emu_page *page, int64_t left) {
    const uint32_t word = sizeof(uint32_t), length = (uint32_t)GH_MIN(GH_MAX(left, 0), EMU_PAGE_BYTES);
    page->marked = (uint16_t)length;
    uint32_t count = 0;
    for (size_t i = 0; i < length / word; i++) count += is_unwritten(page->bytes + i * word);
    if (!count) return;
    page->undefined = (uint16_t)(count * word);
    page->marks = gh_alloc(length, sizeof(emu_mark));
    for (uint32_t at = 0; at + word <= length; at += word) {
        if (is_unwritten(page->bytes + at)) emu_set_marks(page->marks + at, word, EMU_UNWRITTEN);
    }
}

void emu_poison_lent_page(const emu_memory *memory, const emu_allocation *allocation, int64_t offset) {
    const emu_page *page = emu_existing_page(allocation, offset);
    if (!page->undefined) return;
    // The lead is somebody else's memory, and what already holds the word may be read-only.
    for (uint32_t at = offset ? 0 : allocation->identity->lead; at < page->marked; at++) {
        emu_mark mark = page->marks[at];
        uint8_t poison = (uint8_t)((uint32_t)GH_UNWRITTEN_WORD >> at % sizeof(uint32_t) * CHAR_BIT);
        if (page->bytes[at] != poison && mark != EMU_DEFINED && emu_whole_mark(&memory->origins, mark) == mark)
            page->bytes[at] = poison;
    }
}

gh_status emu_move_to_host(emu_memory *memory, emu_allocation *allocation) {
    if (allocation->host || !allocation->bytes) return NULL;
    uint64_t bytes = allocation->bytes;
    uint8_t *host = mmap(NULL, (size_t)allocation->limit, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (host == MAP_FAILED) return gh_fail(GH_OUT_OF_MEMORY, "the host has no room for %s", allocation->identity->name);
    gh_status status =
        emu_copy(memory, (gh_endpoint){.host = host}, (gh_endpoint){.address = allocation->address}, bytes);
    for (uint64_t at = 0; at < (uint64_t)allocation->limit; at += EMU_PAGE_BYTES) {
        emu_page_discard(memory, allocation, (int64_t)at);
    }
    allocation->host = host;
    allocation->owns_host = true;
    uint64_t start = (uintptr_t)host;
    add_range(memory,
              (emu_host_range){start, start + (uint64_t)allocation->limit, allocation->address - start, allocation});
    return status;
}

void emu_release_host(emu_memory *memory, emu_allocation *allocation) {
    if (allocation->owns_host) munmap(allocation->host, (size_t)allocation->limit);
    // The addresses of memory with zones stay reserved for a while, so a kernel that uses them is using freed memory.
    if (!allocation->front_pages) emu_forget_host_range(memory, allocation);
}
