#include "runtime/emu/access/sum_cache.h"
#include "runtime/emu/access/reach.h"
#include "runtime/emu/checks/shadow.h"

enum { WORDS = EMU_PAGE_BYTES / sizeof(uint32_t), REFUSALS_BEFORE_RETRY = 64 };

// For one instruction and one page.
typedef struct emu_sum_cache {
    const emu_instruction *instruction;
    emu_page *page;
    uint64_t address;
    uint32_t refusals;
    bool is_taken[WORDS];
    uint32_t sums[WORDS];
} emu_sum_cache;

static void flush(emu_sum_cache *cache) {
    if (!cache->page) return;
    emu_page_lock(cache->page);
    for (size_t word = 0; word < WORDS; word++) {
        if (cache->sums[word]) ((uint32_t *)cache->page->bytes)[word] += cache->sums[word];
    }
    emu_page_unlock(cache->page);
    memset(cache, 0, sizeof *cache);
}

// Turns to the page of the first lane, and takes the words there that qualify.
static void aim(emu_sum_cache *cache, const emu_access *access) {
    const emu_launch *launch = access->warp->worker->launch;
    uint64_t address = access->address[emu_first_lane(access->lanes)] & -(uint64_t)EMU_PAGE_BYTES;
    const emu_allocation *allocation = emu_allocation_at(&launch->machine->memory, address);
    flush(cache);
    if (!allocation || !allocation->leaves || address - allocation->address >= allocation->bytes) return;
    if (emu_uses_of(launch, allocation) == EMU_REDUCES_THROUGH) return; // sums.h is for those
    emu_page *page = emu_page_at(allocation, emu_window_offset(address));
    emu_page_lock(page);
    if (page->shadow && page->shadow->kinds == 1U << EMU_UPDATE && !page->marks) {
        cache->instruction = access->instruction;
        cache->page = page;
        atomic_store_explicit(&page->has_cached_sums, true, memory_order_relaxed);
        cache->address = address;
        for (uint32_t word = 0; word < WORDS; word++) {
            cache->is_taken[word] =
                emu_shadow_has_two_blocks(page->shadow, &launch->records, EMU_UPDATE, 4 * word, 4, EMU_NO_BLOCK);
        }
    }
    emu_page_unlock(page);
}

static bool takes(const emu_sum_cache *cache, const emu_access *access) {
    if (cache->instruction != access->instruction) return false;
    if (!atomic_load_explicit(&cache->page->has_cached_sums, memory_order_relaxed)) return false;
    EMU_EACH_OF (lane, access->lanes) {
        uint64_t at = access->address[lane] - cache->address;
        if (at >= EMU_PAGE_BYTES || at % 4 || !cache->is_taken[at / 4]) return false;
    }
    return true;
}

bool emu_sum_cache_add(emu_access *access) {
    emu_worker *worker = access->warp->worker;
    if (!worker->launch->is_parallel || access->space != PTX_GLOBAL || access->stored->undefined) return false;
    if (access->ordering & EMU_BLOCK_ONLY || worker->launch->predecessor) return false;
    if (!worker->sum_cache) worker->sum_cache = emu_alloc_lanes(sizeof *worker->sum_cache);
    emu_sum_cache *cache = worker->sum_cache;
    if (!takes(cache, access)) {
        if (++cache->refusals % REFUSALS_BEFORE_RETRY == 0) aim(cache, access);
        return false;
    }
    const uint32_t *values = (const uint32_t *)access->stored->bytes;
    EMU_EACH_OF (lane, access->lanes) cache->sums[(access->address[lane] - cache->address) / 4] += values[lane];
    worker->changes++;
    return true;
}

void emu_sum_cache_finish(emu_worker *worker) {
    if (worker->sum_cache) flush(worker->sum_cache);
    free(worker->sum_cache);
    worker->sum_cache = NULL;
}
