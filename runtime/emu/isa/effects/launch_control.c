// What a kernel can do about launches: wait for its predecessor, let its dependents start, and take over the work of
// clusters that have not started.
#include "runtime/emu/access/bulk.h"
#include "runtime/emu/checks/dependency.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/completion.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/grid.h"
#include "runtime/emu/machine/stop.h"

static bool wait_for_predecessor(emu_warp *warp, GH_UNUSED const emu_instruction *instruction, emu_lanes lanes) {
    emu_dependency_resolve(warp, lanes);
    return true;
}

static bool launch_dependents(emu_warp *warp, GH_UNUSED const emu_instruction *instruction, GH_UNUSED emu_lanes lanes) {
    emu_dependency_trigger(warp);
    return true;
}

static void decode_dependency(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    unsigned choice = emu_take_choice(decoder, "wait launch_dependents");
    if (choice) emu_acts(decoder, choice == 1 ? wait_for_predecessor : launch_dependents);
}

// A request may always fail. With a limit, a kernel meets both answers, and several clusters still run.
enum { MAX_CANCELLED = 3 };

typedef struct response {
    uint32_t first_block[3], is_cancelled;
} response;

typedef struct cancel_modifiers {
    bool is_multicast;
    int32_t mbarrier_displacement;
} cancel_modifiers;

static response cancel_one(emu_warp *warp) {
    static const emu_extension tally = {.size = sizeof(uint32_t)};
    const emu_launch *launch = warp->worker->launch;
    uint32_t *cancelled = emu_state_of(warp->block->cluster->blocks[0], &tally);
    response answer = {{UINT32_MAX, UINT32_MAX, UINT32_MAX}, false};
    uint64_t position;
    if (*cancelled == MAX_CANCELLED || !emu_claim_position(warp->worker, &position)) return answer;
    ++*cancelled;
    answer.is_cancelled = true;
    emu_block_coordinates(launch, emu_cluster_at(launch, position) * launch->cluster_size, answer.first_block);
    return answer;
}

static bool try_cancel(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    cancel_modifiers own = *EMU_OWN_MODIFIERS(const cancel_modifiers, instruction);
    const emu_operand *operands = instruction->operands;
    for (int i = 0; i < 2; i++)
        lanes &= ~emu_require_defined(warp, instruction, operands[i], lanes, "is used as an address");
    EMU_EACH_OF (lane, lanes) {
        uint32_t to = (uint32_t)emu_value(warp->frame, operands[0], lane) + (uint32_t)instruction->displacement;
        uint32_t mbarrier = (uint32_t)emu_value(warp->frame, operands[1], lane) + (uint32_t)own.mbarrier_displacement;
        if (to % sizeof(response)) {
            return emu_stop_at(
                warp, instruction, lane,
                gh_fail(GH_MISALIGNED, "the response to try_cancel is not aligned to %zu bytes", sizeof(response)));
        }
        response answer = cancel_one(warp);
        emu_mark marks[sizeof answer] = {EMU_DEFINED};
        if (!answer.is_cancelled) {
            emu_origin origin =
                emu_origin_here(warp, warp->frame, instruction, "the block of a try_cancel that failed");
            emu_set_marks(marks, sizeof answer.first_block, (emu_mark)origin.mark);
        }
        for (uint32_t rank = 0; rank < warp->block->cluster->size; rank++) {
            if (!own.is_multicast && rank != warp->block->rank) continue;
            emu_operation reply;
            if (!emu_begin_on_mbarrier(&reply, warp, instruction, lane, "try_cancel",
                                       emu_cluster_address(rank, mbarrier)) ||
                !emu_bulk_write(&reply, PTX_SHARED, emu_cluster_address(rank, to), sizeof answer, (uint8_t *)&answer,
                                marks) ||
                !emu_end_on_mbarrier(&reply, sizeof answer))
                return false;
        }
    }
    return true;
}

static void decode_try_cancel(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    int64_t displacement = 0;
    while (emu_take_choice(decoder, "async shared::cta mbarrier::complete_tx::bytes b128")) continue;
    emu_address(decoder, PTX_SHARED);
    emu_add_source(decoder, emu_read_address(decoder, emu_take_operand(decoder), PTX_SHARED, &displacement));
    *EMU_OWN_MODIFIERS(cancel_modifiers, &decoder->instruction) =
        (cancel_modifiers){emu_take(decoder, "multicast::cluster::all"), (int32_t)displacement};
    decoder->builder->program->order_matters = true;
    emu_note_async(decoder);
    emu_acts(decoder, try_cancel);
}

static void is_nonzero(GH_UNUSED const emu_modifiers *modifiers, void *const *operand, GH_UNUSED emu_lanes active) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = a[i] != 0;
}

static void decode_query(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    enum { X = 1, Y, Z, IS_CANCELLED, ALL };
    unsigned wanted = emu_take_choice(
        decoder, "get_first_ctaid::x get_first_ctaid::y get_first_ctaid::z is_canceled get_first_ctaid");
    if (!wanted) return;
    while (emu_take_choice(decoder, wanted == IS_CANCELLED ? "pred b128" : "v4 b32 b128")) continue;
    const ptx_operand *to = emu_take_operand(decoder), *from = emu_take_operand(decoder);
    emu_operand words[4];
    for (unsigned half = 0; half < 2; half++) {
        for (unsigned i = 0; i < 2; i++) words[2 * half + i] = emu_temporary(decoder, 32);
        emu_emit(decoder, emu_unpacking(decoder, 64, 2),
                 (emu_operand[]){words[2 * half], words[2 * half + 1], emu_half_of(decoder, from, half)});
    }
    if (wanted == IS_CANCELLED) {
        emu_add_result(decoder, emu_write(decoder, to, PTX_PRED));
        emu_add_source(decoder, words[IS_CANCELLED - 1]);
        emu_computes(decoder, is_nonzero);
        return;
    }
    for (unsigned i = 0, count = wanted == ALL ? 4 : 1; i < count; i++) {
        emu_operand result = emu_write(decoder, emu_element(decoder, to, i, count), PTX_B32);
        emu_emit_guarded(decoder, emu_move(decoder, 32),
                         (emu_operand[]){result, words[wanted == ALL ? i : wanted - 1]});
    }
    decoder->is_expanded = true;
}

static const emu_opcode rows[] = {
    {"griddepcontrol", decode_dependency, "all; launches do not overlap, but are checked as if they did"},
    {"clusterlaunchcontrol.try_cancel", decode_try_cancel, "all; it succeeds up to three times in a cluster"},
    {"clusterlaunchcontrol.query_cancel", decode_query, "all"},
    {0},
};

const emu_opcode_group emu_launch_control_opcodes = {"Control of launches", rows};
