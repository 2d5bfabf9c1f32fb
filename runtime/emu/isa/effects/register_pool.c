// setmaxnreg. No register moves, but the counts are kept, since a request that the pool cannot meet waits for ever.
//
// Without .maxnreg, only ptxas knows how many registers a thread starts with. The most that fit stand in for that,
// which makes the pool as large as it can be.
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/effects.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/stop.h"

enum { LEAST = 24, MOST = 256, STEP = 8, REGISTER_FILE = 64 << 10, WARPGROUP_WARPS = 4 };

typedef struct request {
    uint32_t count;
    bool increases;
} request;

typedef struct pool {
    uint32_t counts[EMU_MAX_WARPS]; // 0 until the warp has set its own
    emu_witness setters[EMU_MAX_WARPS];
} pool;

static void end_block(void *state, emu_block *block) {
    const pool *all = state;
    const emu_launch *launch = block->worker->launch;
    for (uint32_t warp = 0; warp < launch->warp_count && launch->checks & GH_CHECK_SYNC; warp++) {
        uint32_t other = warp - warp % WARPGROUP_WARPS + (warp + 1) % WARPGROUP_WARPS;
        if (!all->counts[warp] || all->counts[other] == all->counts[warp]) continue;
        gh_report *report =
            gh_fail(GH_INVALID_OPERATION,
                    "all four warps of a warpgroup must execute the same setmaxnreg, but warp %u does not", other);
        emu_stop(block, emu_place_report(launch, all->setters[warp], report));
        return;
    }
}

static const ptx_function *kernel_of(const emu_launch *launch) { return launch->program->routines.items[0]->function; }

static uint32_t initial_count(const emu_launch *launch) {
    uint32_t stated = kernel_of(launch)->max_registers,
             fitting = REGISTER_FILE / (launch->warp_count * EMU_LANES) / STEP * STEP;
    return GH_MIN(GH_MIN(fitting, MOST), stated ? (uint32_t)gh_round_up(stated, STEP) : MOST);
}

static bool has_room(const emu_warp *warp, const pool *all, uint32_t wanted) {
    const emu_launch *launch = warp->worker->launch;
    uint32_t initial = initial_count(launch), used = wanted;
    EMU_EACH_OF (other, warp->block->live_warps & ~(UINT32_C(1) << warp->index))
        used += all->counts[other] ? all->counts[other] : initial;
    return used <= initial * launch->warp_count;
}

static bool set_count(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    static const emu_extension extension = {.size = sizeof(pool), .end_block = end_block};
    if (!emu_converges(warp, instruction, lanes)) return false;
    const emu_launch *launch = warp->worker->launch;
    request wanted = *EMU_OWN_MODIFIERS(const request, instruction);
    pool *all = emu_state_of(warp->block, &extension);
    uint32_t *count = &all->counts[warp->index],
             known = *count ? *count : kernel_of(launch)->max_registers / STEP * STEP;
    bool goes_back = wanted.increases ? wanted.count < known : *count && wanted.count > known;
    if (goes_back && warp->checks & GH_CHECK_SYNC) {
        return emu_stop_at(warp, instruction, emu_first_lane(lanes),
                           gh_fail(GH_INVALID_OPERATION, "setmaxnreg.%s asks for %u registers, but the warp has %u",
                                   wanted.increases ? "inc" : "dec", wanted.count, known));
    }
    if (wanted.increases && !has_room(warp, all, wanted.count))
        return emu_wait_at(warp, instruction, lanes, EMU_YIELDED, 0);
    *count = wanted.count;
    all->setters[warp->index] = emu_witness_in(warp, warp->frame, instruction, emu_first_lane(lanes));
    return true;
}

static void decode_setmaxnreg(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    unsigned action = emu_take_choice(decoder, "inc dec");
    while (emu_take_choice(decoder, "sync aligned u32")) continue;
    uint64_t count = emu_literal(decoder);
    if (count < LEAST || count > MOST || count % STEP)
        emu_reject(decoder, "its count must be a multiple of %d from %d to %d", STEP, LEAST, MOST);
    *EMU_OWN_MODIFIERS(request, &decoder->instruction) = (request){(uint32_t)count, action == 1};
    if (action) emu_acts(decoder, set_count);
}

static const emu_opcode rows[] = {
    {"setmaxnreg", decode_setmaxnreg, "all; `.inc` waits until other warps have given up enough"},
    {0},
};

const emu_opcode_group emu_register_pool_opcodes = {"Registers", rows};
