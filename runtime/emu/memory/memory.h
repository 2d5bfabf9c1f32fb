// The devices' memory.
//
// There is one address space, cut into windows of 1 TiB. Each allocation lies in the middle of a window of its own, so
// a stray pointer names its buffer at any distance. Pages exist only once they have been touched, and carry a mark for
// each undefined byte (origins.h). The windows lie above every host address, so a host pointer is never taken for a
// buffer's; host memory that kernels may reach is translated into a window (host.h).
//
// Invariants:
// - A window holds at most one allocation or slice, and is used again only after all others have been.
// - An allocation's data starts a page. Offsets from `lowest` to `limit` are mapped.
// - A page has marks exactly while `undefined` counts some, and a shadow only during a launch.
// - Allocations come and go only between launches. During one, a page's lock guards its bytes, marks and shadow.
#pragma once

#include "runtime/backend.h"
#include "runtime/base/assert.h"
#include "runtime/emu/memory/marks.h"
#include "runtime/emu/memory/watcher.h"

enum { EMU_DEVICES = 2, EMU_PAGE_BYTES = 4096, EMU_PAGES_PER_LEAF = 512, EMU_POISON = 0xFF };

#define EMU_DEVICE_BYTES (UINT64_C(80) << 30)

enum {
    EMU_WINDOW_BITS = 40,
    // These hold the generic addresses of the other spaces, and those of functions.
    EMU_SHARED_WINDOW = 1,
    EMU_LOCAL_WINDOW,
    EMU_PARAM_WINDOW,
    EMU_CODE_WINDOW,
    EMU_FIRST_PLAIN_WINDOW = 0x1D3C00, // so that ordinary integers and floats do not look like addresses
    EMU_FIRST_PAGED_WINDOW = 7 << 20,  // from here on, allocations have a guard page
    EMU_WINDOWS = 8 << 20,
    EMU_WINDOWS_PER_TABLE = 2048,
};

static inline uint64_t emu_window_of(uint64_t address) { return address >> EMU_WINDOW_BITS; }

static inline uint64_t emu_window_middle(uint64_t window) { return (2 * window + 1) << (EMU_WINDOW_BITS - 1); }

static inline int64_t emu_window_offset(uint64_t address) {
    return (int64_t)(address - emu_window_middle(emu_window_of(address)));
}

// What turns an address in `space` into a generic one.
static inline uint64_t emu_generic_base(ptx_space space) {
    if (space == PTX_SHARED) return emu_window_middle(EMU_SHARED_WINDOW);
    if (space == PTX_LOCAL) return emu_window_middle(EMU_LOCAL_WINDOW);
    return space == PTX_PARAM ? emu_window_middle(EMU_PARAM_WINDOW) : 0;
}

// The space of a generic address, with constant memory counted as global.
static inline ptx_space emu_space_of(uint64_t address) {
    switch (emu_window_of(address)) {
    case EMU_SHARED_WINDOW: return PTX_SHARED;
    case EMU_LOCAL_WINDOW: return PTX_LOCAL;
    case EMU_PARAM_WINDOW: return PTX_PARAM;
    default: return PTX_GLOBAL;
    }
}

// All zeros is a page that nothing has touched: every byte is EMU_POISON and unwritten.
typedef struct emu_page {
    uint8_t *bytes;
    emu_mark *marks;                // for the first `marked` bytes, which leaves out a zone; NULL if all are defined
    struct emu_shadow *shadow;      // the running launch's accesses
    _Atomic uint64_t *_Atomic seen; // during a launch, perhaps a bit for each byte; see access/one_way.h
    uint16_t marked, undefined;
    atomic_bool locked;          // held for each access while a launch has several threads
    atomic_bool has_cached_sums; // see access/sum_cache.h; any access but an atomic update ends that
    uint32_t pass;               // see watcher.h
} emu_page;

typedef struct emu_allocation {
    gh_identity *identity;
    uint64_t address, bytes; // of the data, which starts a page
    int64_t lowest, limit;   // the mapped offsets from `address`
    uint64_t front_pages, page_count;
    emu_page *_Atomic *leaves; // NULL once freed
    int device;
    gh_paging paging;
    ptx_space space;
    uint8_t *host; // NULL, or the host memory at offset 0, which its pages point into
    bool owns_host;
    bool is_guarded;         // its pages start with `zone_pattern` outside the data
    atomic_bool has_strayed; // a kernel has stored there
    uint64_t zone_pattern;
    unsigned uses; // what the running launch's pointers to it are for; see access/reach.h
    struct emu_host_range *host_range;
    const struct gh_partition *partition; // which of its bytes may be touched; NULL for all
    struct emu_allocation *next_freed;
    void *watched; // the watcher's record of it, or NULL
    // A slice has a window of its own that shows its whole, at the same offsets. Of the fields above it has only
    // `identity`, `address`, and its bounds in `lowest` and `limit`.
    struct emu_allocation *whole;      // NULL unless it is a slice
    struct emu_allocation *next_slice; // a list that starts at the whole
} emu_allocation;

typedef struct emu_window_table {
    emu_allocation *allocations[EMU_WINDOWS_PER_TABLE];
    uint32_t count;
} emu_window_table;

typedef struct emu_memory {
    emu_window_table *tables[EMU_WINDOWS / EMU_WINDOWS_PER_TABLE];
    uint64_t windows_used[2]; // plain and paged; they start again only when all have been used
    emu_allocation *oldest_freed, *newest_freed;
    size_t freed_count;
    uint64_t device_bytes[EMU_DEVICES];
    bool reaches[EMU_DEVICES][EMU_DEVICES]; // whether a kernel on the first device may use the second's memory
    struct emu_heap *heap;                  // NULL until it is needed
    void *host_ranges;                      // a tree; see host.c
    atomic_uint_fast64_t host_bytes;
    uint64_t host_limit;
    bool tracks_definedness;
    uint32_t pass;        // 0 without a watcher
    emu_watcher *watcher; // may be NULL
    emu_origins origins;
} emu_memory;

void emu_memory_init(emu_memory *memory, bool tracks_definedness);
void emu_memory_free(emu_memory *memory);

GH_MUST_USE gh_status emu_allocate(emu_memory *memory, int device, const gh_memory_request *request,
                                   emu_allocation **out);
// The record stays in its window for a while, to name the buffer in a use after free.
void emu_release(emu_memory *memory, emu_allocation *allocation);

// The backend's `guard` and `keeps_guard`.
bool emu_guard(emu_memory *memory, uint64_t address, uint64_t pattern);
bool emu_keeps_guard(const emu_memory *memory, uint64_t address);

// The backend's `bound`.
GH_MUST_USE gh_status emu_add_slice(emu_memory *memory, uint64_t address, gh_identity *identity, uint64_t *out_address);

uint64_t emu_translate_host_address(const emu_memory *memory, uint64_t address);

// The address in a window that stands for one in mapped host memory. Any other address stays as it is.
static inline uint64_t emu_device_address(const emu_memory *memory, uint64_t address) {
    bool may_be_mapped = emu_window_of(address) < EMU_FIRST_PLAIN_WINDOW && memory->host_ranges;
    return may_be_mapped ? emu_translate_host_address(memory, address) : address;
}

static inline bool emu_can_reach(const emu_memory *memory, int device, const emu_allocation *allocation) {
    return allocation->device == device || allocation->host || memory->reaches[device][allocation->device];
}

// The allocation, live or lately freed, in whose window the address lies; else NULL.
static inline emu_allocation *emu_allocation_at(const emu_memory *memory, uint64_t address) {
    uint64_t window = emu_window_of(address);
    const emu_window_table *table = window < EMU_WINDOWS ? memory->tables[window / EMU_WINDOWS_PER_TABLE] : NULL;
    return table ? table->allocations[window % EMU_WINDOWS_PER_TABLE] : NULL;
}

// The same, but for a slice the allocation that it is part of.
static inline emu_allocation *emu_whole_at(const emu_memory *memory, uint64_t address) {
    emu_allocation *allocation = emu_allocation_at(memory, address);
    return allocation && allocation->whole ? allocation->whole : allocation;
}

// Whether the address lies in a window that an allocation without a guard page has had.
bool emu_was_plain_memory(const emu_memory *memory, uint64_t address);

static inline uint64_t emu_page_number(const emu_allocation *allocation, int64_t offset) {
    return ((uint64_t)offset + allocation->front_pages * EMU_PAGE_BYTES) / EMU_PAGE_BYTES;
}

// The page that holds a mapped offset, or NULL if it has never been asked for.
static inline emu_page *emu_existing_page(const emu_allocation *allocation, int64_t offset) {
    uint64_t number = emu_page_number(allocation, offset);
    emu_page *leaf = atomic_load_explicit(&allocation->leaves[number / EMU_PAGES_PER_LEAF], memory_order_acquire);
    return leaf ? &leaf[number % EMU_PAGES_PER_LEAF] : NULL;
}

emu_page *emu_add_page(const emu_allocation *allocation, int64_t offset);

static inline emu_page *emu_page_at(const emu_allocation *allocation, int64_t offset) {
    emu_page *page = emu_existing_page(allocation, offset);
    return page ? page : emu_add_page(allocation, offset);
}

void emu_page_await(emu_page *page);

static inline void emu_page_lock(emu_page *page) {
    while (atomic_exchange_explicit(&page->locked, true, memory_order_acquire)) emu_page_await(page);
}

static inline void emu_page_unlock(emu_page *page) {
    atomic_store_explicit(&page->locked, false, memory_order_release);
}

// Whether the page may be changed without a word to the watcher. A fast path stores to no other.
static inline bool emu_page_is_open(const emu_memory *memory, const emu_page *page) {
    return page->pass == memory->pass;
}

// Before any change of the page that holds `offset`.
static inline void emu_page_will_change(const emu_memory *memory, const emu_allocation *allocation, int64_t offset,
                                        emu_page *page) {
    if (!emu_page_is_open(memory, page)) memory->watcher->changing(memory->watcher, allocation, offset, page);
}

// Gives an untouched page its bytes. With `overwritten`, the caller is about to set and define all of them.
GH_MUST_USE gh_status emu_page_commit(emu_memory *memory, const emu_allocation *allocation, int64_t offset,
                                      bool overwritten);
// Makes the page that holds `offset` untouched again.
void emu_page_discard(emu_memory *memory, const emu_allocation *allocation, int64_t offset);
// How many bytes of the page that holds `offset` are mapped, counting from its start.
uint32_t emu_page_length(const emu_allocation *allocation, int64_t offset);
// Sets the marks of `count` bytes of a committed page; NULL defines them. Bytes of a zone are left out.
void emu_page_mark(emu_page *page, uint32_t at, uint32_t count, const emu_mark *marks);

// After so many of its marks have been cleared.
GH_INLINE void emu_page_count_defined(emu_page *page, uint32_t count) {
    page->undefined -= (uint16_t)count;
    if (page->undefined) return;
    free(page->marks);
    page->marks = NULL;
}

// These two are for bytes of the data, and are quickest with a constant `count`.
GH_INLINE bool emu_page_is_defined(const emu_page *page, uint32_t at, uint32_t count) {
    return !page->marks || !emu_any_mark(page->marks + at, count);
}

GH_INLINE void emu_page_define(emu_page *page, uint32_t at, uint32_t count) {
    if (!page->marks) return;
    GH_ASSERT(at + count <= page->marked);
    uint32_t marked = emu_count_marks(page->marks + at, count);
    emu_clear_marks(page->marks + at, count);
    emu_page_count_defined(page, marked);
}

// Warps take their turns in no simple order, so the processor does not see that a page is about to be streamed.
static inline void emu_page_prefetch(const emu_page *page) {
    enum { CACHE_LINE_BYTES = 64 };
    for (size_t at = 0; at < EMU_PAGE_BYTES; at += CACHE_LINE_BYTES)
        __builtin_prefetch((void *)((uintptr_t)page->bytes + at));
}
