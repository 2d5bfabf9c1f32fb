#include "runtime/emu/machine/strands.h"
#include "runtime/base/rng.h"

enum {
    TURNS_BEFORE_RELEASE = 2, // one to start other blocks, and one for them to run
    MAX_TURNS_GIVEN = 1024,   // in a launch, since they make locks contended
    MIN_TURNS_OF_BLOCK = 32,
};

void emu_note_poll(emu_warp *warp, const emu_instruction *instruction, uint64_t address, uint64_t value) {
    uint64_t place = gh_scramble((uintptr_t)(instruction - warp->frame->routine->code.items) ^ address << 16);
    uint64_t *remembered = &warp->polls[place % EMU_POLLS_REMEMBERED];
    warp->worker->has_polled = true;
    if (*remembered == (place ^ value) && ++warp->repeated_polls >= EMU_POLLS_BEFORE_YIELD) warp->budget = 0;
    *remembered = place ^ value;
}

// Where blocks may run on any host thread, none must depend on what others have spent. Then the first get the most.
static bool has_turns_left(const emu_block *block) {
    if (block->worker->launch->program->order_matters) return block->worker->turns_given < MAX_TURNS_GIVEN;
    return block->turns_given < GH_MAX(MAX_TURNS_GIVEN / (block->position + 1), MIN_TURNS_OF_BLOCK);
}

bool emu_yields_before_release(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_worker *worker = warp->worker;
    if (!(warp->released & lanes) || warp->turns_given == TURNS_BEFORE_RELEASE || !has_turns_left(warp->block)) {
        warp->released |= lanes;
        warp->turns_given = 0;
        return false;
    }
    warp->turns_given++;
    warp->block->turns_given++;
    worker->turns_given++;
    worker->changes++;
    worker->wants_more_blocks = warp->block->paused = true;
    emu_wait_at(warp, instruction, lanes, EMU_YIELDED, 0);
    return true;
}
