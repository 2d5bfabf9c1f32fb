#include "runtime/emu/checks/recorder.h"
#include "runtime/emu/checks/race.h"

// Where blocks cannot order each other, any write races with one of two blocks that have read.
static bool has_enough_readers(const emu_launch *launch, const emu_shadow *shadow, uint32_t at, uint32_t length) {
    return length <= EMU_SECTOR_BYTES && !launch->program->order_matters && launch->cluster_size == 1 &&
           emu_shadow_has_two_blocks(shadow, &launch->records, EMU_READ, at, length, EMU_NO_BLOCK);
}

void emu_record_in_general(const emu_recorder *r, emu_shadow *shadow, unsigned lane, uint32_t at, uint32_t length) {
    emu_worker *worker = r->warp->worker;
    if (r->kind == EMU_READ && has_enough_readers(worker->launch, shadow, at, length)) return;
    emu_visit visit = {.warp = r->warp,
                       .arena = worker->arena,
                       .extras = emu_global_extras(worker),
                       .shadow = shadow,
                       .kind = r->kind,
                       .site = r->site,
                       .lane = lane,
                       .size = r->size,
                       .begin = at,
                       .end = at + length};
    emu_shadow_record(&visit, false);
}
