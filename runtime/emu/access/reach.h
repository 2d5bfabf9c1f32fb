// For the fast paths of global memory: which buffer some addresses lie in, and what the launch may do with that buffer.
#pragma once

#include "runtime/emu/access/access.h"

// Sets the launch's `untraced_uses`, and the `uses` of each allocation that the kernel's pointers lead to.
void emu_find_uses(emu_launch *launch);
// Clears those again.
void emu_forget_uses(const emu_launch *launch);
// Whether each buffer that the launch may reduce into is one that it does nothing else with.
bool emu_reduces_apart(const emu_launch *launch);

static inline unsigned emu_uses_of(const emu_launch *launch, const emu_allocation *allocation) {
    return allocation->uses | launch->untraced_uses;
}

// The slow half of the next.
const emu_reach *emu_find_reach(emu_worker *worker, uint64_t address, uint32_t length);

// NULL unless all `length` bytes are in bounds, and nothing about their buffer is unusual. It lasts until the next
// call.
GH_INLINE const emu_reach *emu_reach_of(emu_worker *worker, uint64_t address, uint32_t length) {
    const emu_reach *reach = &worker->reaches[emu_window_of(address) % GH_COUNT(worker->reaches)];
    bool is_inside = address - reach->first < reach->bytes && address + length - reach->first <= reach->bytes;
    return is_inside ? reach : emu_find_reach(worker, address, length);
}

// Asks for the only copy of a cache line, which another thread may have.
GH_INLINE void emu_prefetch_to_write(const void *line) {
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
}

// NULL if it has never been asked for.
GH_INLINE emu_page *emu_page_in(const emu_reach *reach, uint64_t address) {
    return emu_existing_page(reach->allocation, (int64_t)(address - reach->origin));
}
