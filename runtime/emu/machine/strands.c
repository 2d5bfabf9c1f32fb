#include "runtime/emu/machine/strands.h"
#include "runtime/base/rng.h"

enum {
    TURNS_BEFORE_RELEASE = 2, // one to start other blocks, and one for them to run
    MAX_TURNS_GIVEN = 1024,   // in a launch, since they make locks contended
};

void emu_note_poll(emu_warp *warp, const emu_instruction *instruction, uint64_t address, uint64_t value) {
    uint64_t place = gh_scramble((uintptr_t)(instruction - warp->frame->routine->code.items) ^ address << 16);
    uint64_t *remembered = &warp->polls[place % EMU_POLLS_REMEMBERED];
    warp->worker->has_polled = true;
    if (*remembered == (place ^ value) && ++warp->repeated_polls >= EMU_POLLS_BEFORE_YIELD) warp->budget = 0;
    *remembered = place ^ value;
}

bool emu_yields_before_release(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_worker *worker = warp->worker;
    if (!(warp->released & lanes) || warp->turns_given == TURNS_BEFORE_RELEASE ||
        worker->turns_given == MAX_TURNS_GIVEN) {
        warp->released |= lanes;
        warp->turns_given = 0;
        return false;
    }
    warp->turns_given++;
    worker->turns_given++;
    worker->changes++;
    worker->wants_more_blocks = warp->block->paused = true;
    emu_wait_at(warp, instruction, lanes, EMU_YIELDED, 0);
    return true;
}
