#include "runtime/emu/checks/recorder.h"
#include "runtime/emu/checks/race.h"

// Where blocks cannot order each other, any write races with one of two blocks that have read.
static bool has_enough_readers(const emu_launch *launch, const emu_shadow *shadow, uint32_t at, uint32_t length) {
    return length <= EMU_SECTOR_BYTES && !launch->program->order_matters && launch->cluster_size == 1 &&
           emu_shadow_has_two_blocks(shadow, &launch->records, EMU_READ, at, length, EMU_NO_BLOCK);
}

void emu_record_visit(emu_visit *visit) {
    emu_worker *worker = visit->warp->worker;
    if (visit->kind == EMU_READ &&
        has_enough_readers(worker->launch, visit->shadow, visit->begin, visit->end - visit->begin))
        return;
    visit->arena = worker->arena;
    visit->extras = emu_global_extras(worker);
    emu_shadow_record(visit, false);
}
