// The fast path for buffers that a launch only reads, or only reduces into. No two such accesses can race, so they need
// no lock, and the race check needs only to know which bytes have had one.
//
// Invariants:
// - A page is *entered* while it has `seen`, which is until the launch ends. Its bytes were all defined when it was.
// - A reduction is recorded in the shadow before its bit is set. A read has its bit alone, which footprint.c takes up.
#pragma once

#include "runtime/emu/access/reach.h"

enum { EMU_SEEN_BYTES = 64 }; // that one word of a page's `seen` stands for

GH_INLINE bool emu_is_only_read(const emu_reach *reach) { return !(reach->uses & ~(unsigned)EMU_READS_THROUGH); }

// The slow half of the next.
emu_page *emu_enter_page(emu_worker *worker, const emu_reach *reach, uint64_t address);

// NULL if the page cannot be entered.
GH_INLINE emu_page *emu_entered_page(emu_worker *worker, const emu_reach *reach, uint64_t address) {
    emu_page *page = emu_page_in(reach, address);
    return page && atomic_load_explicit(&page->seen, memory_order_acquire) ? page
                                                                           : emu_enter_page(worker, reach, address);
}

// At the end of the launch.
void emu_leave_pages(emu_worker *worker);

GH_INLINE _Atomic uint64_t *emu_seen_of(const emu_page *page) {
    return atomic_load_explicit(&page->seen, memory_order_relaxed);
}

GH_INLINE bool emu_has_seen(const _Atomic uint64_t *word, uint64_t bits) {
    return !(bits & ~atomic_load_explicit(word, memory_order_relaxed));
}

GH_INLINE void emu_see(_Atomic uint64_t *word, uint64_t bits, bool is_parallel) {
    uint64_t old = atomic_load_explicit(word, memory_order_relaxed);
    if (is_parallel && !(bits & ~old)) return;
    if (is_parallel && ~(old | bits)) {
        atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
    } else {
        atomic_store_explicit(word, old | bits, memory_order_relaxed);
    }
}

// Whether all of [begin, end) of an entered page has been seen. With `sees`, it has afterwards.
GH_INLINE bool emu_seen_range(const emu_warp *warp, const emu_page *page, uint32_t begin, uint32_t end, bool sees) {
    bool is_parallel = warp->worker->launch->is_parallel;
    _Atomic uint64_t *word = emu_seen_of(page) + begin / EMU_SEEN_BYTES;
    _Atomic uint64_t *last = emu_seen_of(page) + (end - 1) / EMU_SEEN_BYTES;
    for (uint64_t bits = UINT64_MAX << begin % EMU_SEEN_BYTES; word <= last; word++, bits = UINT64_MAX) {
        if (word == last) bits &= UINT64_MAX >> -end % EMU_SEEN_BYTES;
        if (sees) emu_see(word, bits, is_parallel);
        if (!sees && !emu_has_seen(word, bits)) return false;
    }
    return true;
}

// Sees `length` bytes, which is a constant and a power of two. Returns true.
GH_INLINE bool emu_see_run(const emu_warp *warp, const emu_page *page, uint32_t begin, uint32_t length) {
    if (length < EMU_SEEN_BYTES) return emu_seen_range(warp, page, begin, begin + length, true);
    bool is_parallel = warp->worker->launch->is_parallel;
    _Atomic uint64_t *words = emu_seen_of(page) + begin / EMU_SEEN_BYTES;
    uint64_t first = UINT64_MAX << begin % EMU_SEEN_BYTES;
    emu_see(words, first, is_parallel);
    _Pragma("GCC unroll 8") for (uint32_t i = 1; i < length / EMU_SEEN_BYTES; i++)
        emu_see(words + i, UINT64_MAX, is_parallel);
    if (~first) emu_see(words + length / EMU_SEEN_BYTES, ~first, is_parallel);
    return true;
}

// Each of these returns false if the general path must do the whole access. `places` count from the page at `start`,
// and have `at`.

// Reads each lane's bytes into `out`, one lane after another; an idle lane gets some other's. `counts` is false if the
// race check has seen the read, or must not yet.
bool emu_read_one_way(emu_warp *warp, const emu_reach *reach, uint64_t start, const emu_places *places, bool counts,
                      uint8_t *out);
// For an access that has `reduce`.
bool emu_reduce_one_way(const emu_access *access, const emu_reach *reach, uint64_t start, const emu_places *places);
