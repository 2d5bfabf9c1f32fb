#include "runtime/emu/access/sum_cache.h"

#include "runtime/emu/checks/shadow.h"

enum { WORDS = EMU_PAGE_BYTES / sizeof(uint32_t), REFUSALS_BEFORE_RETRY = 64 };

// For one instruction and one page.
typedef struct emu_tally {
    const emu_instruction *instruction;
    emu_page *page;
    uint64_t address;
    uint32_t refusals;
    bool is_taken[WORDS];
    uint32_t sums[WORDS];
} emu_tally;

static void flush(emu_tally *tally) {
    if (!tally->page) return;
    emu_page_lock(tally->page);
    for (size_t word = 0; word < WORDS; word++) {
        if (tally->sums[word]) ((uint32_t *)tally->page->bytes)[word] += tally->sums[word];
    }
    emu_page_unlock(tally->page);
    memset(tally, 0, sizeof *tally);
}

// Turns to the page of the first lane, and takes the words there that qualify.
static void aim(emu_tally *tally, const emu_transfer *transfer) {
    const emu_launch *launch = transfer->warp->worker->launch;
    uint64_t address = transfer->address[emu_first_lane(transfer->lanes)] & -(uint64_t)EMU_PAGE_BYTES;
    const emu_allocation *allocation = emu_allocation_at(&launch->machine->memory, address);
    flush(tally);
    if (!allocation || !allocation->leaves || address - allocation->address >= allocation->bytes) return;
    emu_page *page = emu_page_at(allocation, emu_window_offset(address));
    emu_page_lock(page);
    if (page->shadow && page->shadow->accesses == 1U << EMU_UPDATE && !page->marks) {
        tally->instruction = transfer->instruction;
        tally->page = page;
        atomic_store_explicit(&page->is_tallied, true, memory_order_relaxed);
        tally->address = address;
        for (uint32_t word = 0; word < WORDS; word++) {
            tally->is_taken[word] = emu_shadow_is_crowded(page->shadow, &launch->records, EMU_UPDATE, 4 * word, 4);
        }
    }
    emu_page_unlock(page);
}

static bool takes(const emu_tally *tally, const emu_transfer *transfer) {
    if (tally->instruction != transfer->instruction) return false;
    if (!atomic_load_explicit(&tally->page->is_tallied, memory_order_relaxed)) return false;
    EMU_EACH_OF (lane, transfer->lanes) {
        uint64_t at = transfer->address[lane] - tally->address;
        if (at >= EMU_PAGE_BYTES || at % 4 || !tally->is_taken[at / 4]) return false;
    }
    return true;
}

bool emu_tally_add(emu_transfer *transfer) {
    emu_worker *worker = transfer->warp->worker;
    if (!worker->launch->is_parallel || transfer->space != PTX_GLOBAL || transfer->stored->undefined) return false;
    if (transfer->ordering & EMU_BLOCK_ONLY) return false;
    if (!worker->tally) worker->tally = emu_alloc_lanes(sizeof *worker->tally);
    emu_tally *tally = worker->tally;
    if (!takes(tally, transfer)) {
        if (++tally->refusals % REFUSALS_BEFORE_RETRY == 0) aim(tally, transfer);
        return false;
    }
    const uint32_t *values = (const uint32_t *)transfer->stored->bytes;
    EMU_EACH_OF (lane, transfer->lanes) tally->sums[(transfer->address[lane] - tally->address) / 4] += values[lane];
    worker->changes++;
    return true;
}

void emu_tally_finish(emu_worker *worker) {
    if (worker->tally) flush(worker->tally);
    free(worker->tally);
    worker->tally = NULL;
}
