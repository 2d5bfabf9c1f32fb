#include "runtime/emu/checks/copy_sources.h"
#include "runtime/emu/checks/hazard.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/race.h"

enum { COPIES_KEPT = 32 };

typedef struct source {
    uint64_t address[EMU_LANES];
    uint64_t waited_at; // the time of its latest wait
    emu_lanes lanes, in_flight;
    uint32_t site, size;
} source;

typedef struct emu_copy_sources {
    uint64_t count;
    source latest[COPIES_KEPT];
} emu_copy_sources;

uint64_t emu_sources_add(const emu_access *read) {
    emu_warp *warp = read->warp;
    if (!warp->sources) warp->sources = gh_realloc(NULL, 1, sizeof *warp->sources);
    if (!(warp->block->copying_warps >> warp->index & 1)) warp->sources->count = 0;
    warp->block->copying_warps |= UINT32_C(1) << warp->index;
    warp->block->has_async_checks = true;
    source *added = &warp->sources->latest[warp->sources->count % COPIES_KEPT];
    memcpy(added->address, read->address, sizeof added->address);
    added->lanes = added->in_flight = read->lanes;
    added->site = emu_user_site(warp, warp->frame, read->instruction);
    added->size = read->size;
    return warp->sources->count++;
}

static source *find(const emu_warp *warp, uint64_t number) {
    return warp->sources->count - number <= COPIES_KEPT ? &warp->sources->latest[number % COPIES_KEPT] : NULL;
}

void emu_sources_finish(emu_warp *warp, uint64_t number, emu_lanes lanes, bool by_mbarrier) {
    source *copy = find(warp, number);
    if (!copy) return;
    copy->in_flight &= ~lanes;
    if (by_mbarrier) copy->lanes &= ~lanes;
    copy->waited_at = emu_order_now(warp);
}

static void check_copy(const emu_access *write, const emu_span *span, uint32_t index, const source *copy) {
    const emu_warp *warp = write->warp;
    uint64_t first = write->address[span->lane];
    if (!copy->lanes || (!copy->in_flight && copy->waited_at < warp->block->order.barrier_time)) return;
    EMU_EACH_OF (lane, copy->lanes) {
        uint64_t address = copy->address[lane];
        if (address >= first + span->length || address + copy->size <= first) continue;
        uint32_t start = address > first ? (uint32_t)(address - first) / write->size * write->size : 0;
        emu_witness by = {warp->block->index, index * EMU_LANES + lane, copy->site};
        unsigned writer = span->lane + start / write->size;
        if (!(copy->in_flight >> lane & 1) && emu_order_precedes(warp, writer, by.block, by.thread, copy->waited_at))
            continue;
        emu_report_unfinished(warp->worker, (emu_bytes){span->identity, span->space, span->offset + start, write->size},
                              (emu_party){emu_access_witness(write, writer), emu_action_name(write->kind)},
                              (emu_party){by, "cp.async"}, false);
    }
}

void emu_sources_check(const emu_access *write, const emu_span *span) {
    const emu_block *block = write->warp->block;
    EMU_EACH_OF (index, block->copying_warps) {
        const emu_copy_sources *all = block->warps[index].sources;
        for (uint64_t i = 0; i < GH_MIN(all->count, COPIES_KEPT); i++) check_copy(write, span, index, &all->latest[i]);
    }
}
