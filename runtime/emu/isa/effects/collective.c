// Instructions that the lanes of a mask execute together. The mask is always the last operand. They may meet from
// different instructions, if those are spelt alike.
#include <math.h>

#include "runtime/data/minifloat.h"
#include "runtime/emu/access/compute.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/sync.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/decode/stepping.h"
#include "runtime/emu/fast.h"
#include "runtime/emu/isa/effects/collective.h"
#include "runtime/emu/isa/effects/shuffle.h"

enum { MAX_COLLECTIVE_OPERANDS = 7 };

static emu_lanes group_of(const uint32_t *masks, unsigned lane, emu_lanes active) {
    return (masks[lane] & active) | emu_lane_bit(lane);
}

// The operands are d, p, whether the source lane is absent, a, b, c and the mask.
GH_INLINE void find_sources(const emu_modifiers *modifiers, void *const *operand, uint32_t *source,
                            uint32_t *in_range) {
    const uint32_t *b = operand[4], *c = operand[5];
    uint32_t mode = modifiers->mode;
    EMU_EACH_LANE (i) {
        int32_t lane = (int32_t)i, step = b[i] & 31, segment = c[i] >> 8 & 31;
        int32_t last = (lane & segment) | (int32_t)(c[i] & 31 & ~(uint32_t)segment);
        int32_t from = mode == EMU_UP          ? lane - step
                       : mode == EMU_DOWN      ? lane + step
                       : mode == EMU_BUTTERFLY ? lane ^ step
                                               : (lane & segment) | (step & ~segment);
        in_range[i] = mode == EMU_UP ? from >= last : from <= last;
        source[i] = (uint32_t)(in_range[i] ? from : lane);
    }
}

EMU_FAST(shuffle) {
    uint32_t *d = operand[0], *absent = operand[2], source[EMU_LANES];
    const uint32_t *a = operand[3], *masks = operand[6];
    find_sources(modifiers, operand, source, operand[1]);
    EMU_EACH_LANE (i) absent[i] = ~(masks[i] & active) >> source[i] & 1;
    EMU_EACH_LANE (i) d[i] = a[source[i]] & (absent[i] - 1);
}

static void shuffle_flow(const emu_modifiers *modifiers, void *const *operand, void *const *undefined,
                         emu_lanes active) {
    uint32_t *d = undefined[0], *p = undefined[1], source[EMU_LANES], in_range[EMU_LANES];
    const uint32_t *a = undefined[3], *b = undefined[4], *c = undefined[5];
    find_sources(modifiers, operand, source, in_range);
    EMU_EACH_OF (i, active) {
        p[i] = b[i] & 0x1F || c[i] & 0x1F1F;
        d[i] = p[i] ? UINT32_MAX : a[source[i]];
    }
}

enum { ALL = 1, ANY, UNIFORM, BALLOT };

EMU_FAST(vote) {
    uint32_t *d = operand[0], mode = modifiers->mode;
    const uint32_t *masks = operand[2];
    emu_lanes ayes = emu_true_lanes(operand[1]);
    EMU_EACH_LANE (i) {
        emu_lanes group = masks[i] & active, votes = ayes & group;
        d[i] = mode == BALLOT ? votes
               : mode == ALL  ? votes == group
               : mode == ANY  ? votes != 0
                              : votes == group || !votes;
    }
}

// One defined vote can decide `all` and `any`.
static void vote_flow(const emu_modifiers *modifiers, void *const *operand, void *const *undefined, emu_lanes active) {
    uint32_t *d = undefined[0];
    emu_lanes unknown = emu_true_lanes(undefined[1]), ayes = emu_true_lanes(operand[1]);
    emu_lanes decisive = ~unknown & (modifiers->mode == ALL ? ~ayes : modifiers->mode == ANY ? ayes : 0);
    EMU_EACH_OF (i, active) {
        emu_lanes group = group_of(operand[2], i, active);
        d[i] = modifiers->mode == BALLOT ? unknown & group : unknown & group && !(decisive & group);
    }
}

// In these, `detail[0]` is the number of results, and the value follows them.
static uint64_t value_of(const emu_modifiers *modifiers, void *const *operand, unsigned lane) {
    return emu_get_lane(operand[modifiers->detail[0]], (emu_operand){.bits = modifiers->type == PTX_B64 ? 64 : 32},
                        lane);
}

static void group_flow(const emu_modifiers *modifiers, void *const *operand, void *const *undefined, emu_lanes active) {
    emu_lanes unknown = 0;
    EMU_EACH_OF (i, active) unknown |= value_of(modifiers, undefined, i) ? emu_lane_bit(i) : 0;
    EMU_EACH_OF (i, active) {
        if (!(unknown & group_of(operand[modifiers->detail[0] + 1], i, active))) continue;
        for (unsigned result = 0; result < modifiers->detail[0]; result++)
            ((uint32_t *)undefined[result])[i] = UINT32_MAX;
    }
}

static void match(const emu_modifiers *modifiers, void *const *operand, emu_lanes active) {
    uint32_t *d = operand[0], *p = operand[1];
    EMU_EACH_OF (i, active) {
        emu_lanes group = group_of(operand[3], i, active), same = 0;
        EMU_EACH_OF (k, group)
            same |= value_of(modifiers, operand, k) == value_of(modifiers, operand, i) ? emu_lane_bit(k) : 0;
        p[i] = same == group;
        d[i] = modifiers->mode == ANY || same == group ? same : 0;
    }
}

#define FIND_EQUALS(type) \
    for (unsigned k = EMU_LANES; k--;) { \
        const type *values = operand[2]; \
        EMU_EACH_LANE (i) same[i] = 2 * same[i] + (values[i] == values[k]); \
    }

EMU_FAST(match_all_pairs) {
    uint32_t *d = operand[0], *p = operand[1], same[EMU_LANES] = {0};
    const uint32_t *masks = operand[3];
    bool wants_any = modifiers->mode == ANY;
    if (modifiers->type == PTX_B32) FIND_EQUALS(uint32_t)
    if (modifiers->type == PTX_B64) FIND_EQUALS(uint64_t)
    EMU_EACH_LANE (i) {
        emu_lanes group = (masks[i] & active) | emu_lane_bits[i];
        p[i] = (same[i] & group) == group;
        d[i] = same[i] & group & -(wants_any | p[i]);
    }
}

enum { ADD = 1, MIN, MAX, AND, OR, XOR };
enum { ABSOLUTE = 1, KEEPS_NAN = 2 };

static uint32_t combine_floats(const emu_modifiers *modifiers, uint32_t a_bits, uint32_t b_bits) {
    uint32_t mask = modifiers->flags & ABSOLUTE ? INT32_MAX : UINT32_MAX;
    float a = gh_float_from_bits(a_bits & mask), b = gh_float_from_bits(b_bits & mask);
    if (modifiers->flags & KEEPS_NAN ? isnan(a) || isnan(b) : isnan(a) && isnan(b)) return INT32_MAX;
    if (a == b) return (modifiers->mode == MIN ? a_bits | b_bits : a_bits & b_bits) & mask;
    return gh_float_bits(modifiers->mode == MIN ? fminf(a, b) : fmaxf(a, b));
}

static uint32_t combine(const emu_modifiers *modifiers, uint32_t a, uint32_t b) {
    uint32_t sign = modifiers->type == PTX_S32 ? UINT32_C(1) << 31 : 0;
    if (modifiers->type == PTX_F32) return combine_floats(modifiers, a, b);
    switch (modifiers->mode) {
    case ADD: return a + b;
    case MIN: return (a ^ sign) < (b ^ sign) ? a : b;
    case MAX: return (a ^ sign) > (b ^ sign) ? a : b;
    case AND: return a & b;
    case OR: return a | b;
    default: return a ^ b;
    }
}

static void reduce(const emu_modifiers *modifiers, void *const *operand, emu_lanes active) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1];
    for (emu_lanes left = active, group; left; left &= ~group) {
        group = group_of(operand[2], emu_first_lane(left), active);
        uint32_t result = modifiers->mode == ADD || modifiers->mode == XOR ? 0 : a[emu_first_lane(group)];
        EMU_EACH_OF (i, group) result = combine(modifiers, result, a[i]);
        EMU_EACH_OF (i, group) d[i] = result;
    }
}

#define FOLD(start, expression) \
    result = (start); \
    for (unsigned i = 0; i < EMU_LANES; i++) result = (expression); \
    break

EMU_FAST(reduce_integers) {
    const uint32_t *a = operand[1], *masks = operand[2];
    uint32_t *d = operand[0], sign = modifiers->type == PTX_S32 ? UINT32_C(1) << 31 : 0, result;
    if ((masks[0] & active) != EMU_ALL_LANES) {
        reduce(modifiers, operand, active);
        return;
    }
    switch (modifiers->mode) {
    case ADD: FOLD(0, result + a[i]);
    case MIN: FOLD(UINT32_MAX, GH_MIN(result, a[i] ^ sign));
    case MAX: FOLD(0, GH_MAX(result, a[i] ^ sign));
    case AND: FOLD(UINT32_MAX, result & a[i]);
    case OR: FOLD(0, result | a[i]);
    default: FOLD(0, result ^ a[i]);
    }
    if (modifiers->mode == MIN || modifiers->mode == MAX) result ^= sign;
    EMU_EACH_LANE (i) d[i] = result;
}

static void elect(GH_UNUSED const emu_modifiers *modifiers, void *const *operand, emu_lanes active) {
    uint32_t *d = operand[0], *p = operand[1];
    EMU_EACH_OF (i, active) {
        d[i] = emu_first_lane(group_of(operand[2], i, active));
        p[i] = d[i] == i;
    }
}

// `origin` is where the strand stands, and `frame` holds the operands of `instruction`.
static void execute(emu_warp *warp, const emu_strand *origin, emu_frame *frame, const emu_instruction *instruction,
                    emu_lanes lanes) {
    if (!instruction->compute) {
        const uint32_t *masks = emu_lanes_of(frame, instruction->operands[0]);
        for (emu_lanes left = lanes, group; left; left &= ~group) {
            emu_order_warp_barrier(warp, group = group_of(masks, emu_first_lane(left), lanes));
        }
        return;
    }
    emu_compute(warp, frame, instruction, lanes);
    if (instruction->flow != shuffle_flow || !(warp->checks & GH_CHECK_INIT)) return;
    emu_lanes absent = lanes & emu_true_lanes(emu_lanes_of(frame, instruction->operands[2]));
    if (!absent) return;
    emu_undefine_lanes(frame, instruction->operands[0], absent,
                       emu_origin_here(warp, origin->frame, origin->at, "a shuffle from a lane that took no part"));
}

static bool all_equal(const uint32_t *masks, emu_lanes lanes) {
    uint32_t first = masks[emu_first_lane(lanes)], difference = 0;
    EMU_EACH_LANE (i) difference |= (masks[i] ^ first) & -(uint32_t)((lanes & emu_lane_bits[i]) != 0);
    return !difference;
}

static bool meet(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_strand here = {instruction, warp->frame, lanes, EMU_AT_COLLECTIVE, 0};
    emu_operand mask = instruction->operands[instruction->operand_count - 1];
    const uint32_t *masks = emu_collective_masks(&here);
    emu_require_defined(warp, instruction, mask, lanes, "is used as a mask of lanes");
    bool is_plain =
        (masks[emu_first_lane(lanes)] & warp->live) == lanes && (mask.bank == EMU_CONSTANTS || all_equal(masks, lanes));
    if (!is_plain) {
        if (warp->checks & GH_CHECK_SYNC && !emu_sync_check_masks(warp, instruction, lanes, masks)) return false;
        emu_lanes wanted = 0;
        EMU_EACH_OF (lane, lanes) wanted |= masks[lane];
        if (wanted & warp->live & ~lanes) return emu_wait_at(warp, instruction, lanes, EMU_AT_COLLECTIVE, 0);
    }
    execute(warp, &here, warp->frame, instruction, lanes);
    return true;
}

GH_INLINE bool is_uniform(const emu_frame *frame, emu_operand operand) {
    const uint32_t *words = emu_lanes_of(frame, operand);
    uint32_t difference = 0;
    if (operand.bank == EMU_CONSTANTS) return true;
    for (unsigned i = 0; i < EMU_LANES; i++) difference |= words[i] ^ words[0];
    return !difference;
}

GH_INLINE bool is_for_whole_warp(const emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_operand mask = instruction->operands[instruction->operand_count - 1];
    return (lanes & *(const uint32_t *)emu_lanes_of(warp->frame, mask)) == EMU_ALL_LANES &&
           is_uniform(warp->frame, mask) && emu_needs_no_checks(warp, instruction);
}

// With the whole warp there, nobody has to wait, and no source lane is absent.
static bool meet_quickly(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!is_for_whole_warp(warp, instruction, lanes)) return meet(warp, instruction, lanes);
    if (!instruction->compute) {
        emu_order_warp_barrier(warp, lanes);
        return true;
    }
    void *values[MAX_COLLECTIVE_OPERANDS];
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        values[i] = i < instruction->result_count ? warp->worker->scratch[i]
                                                  : emu_lanes_of(warp->frame, instruction->operands[i]);
    instruction->compute(&instruction->modifiers, values, lanes);
    for (uint32_t i = 0; i < instruction->result_count; i++)
        emu_copy_slot(warp->level, emu_lanes_of(warp->frame, instruction->operands[i]), values[i]);
    return true;
}

GH_INLINE void run_shuffler(const emu_frame *frame, const emu_instruction *instruction) {
    const emu_operand *operands = instruction->operands;
    emu_shuffler *shuffler;
    memcpy(&shuffler, instruction->modifiers.detail, sizeof shuffler);
    shuffler(emu_lanes_of(frame, operands[0]), emu_lanes_of(frame, operands[1]), emu_lanes_of(frame, operands[3]),
             *(const uint32_t *)emu_lanes_of(frame, operands[4]), *(const uint32_t *)emu_lanes_of(frame, operands[5]));
}

GH_FOR_AVX2 static bool shuffle_quickly(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!is_for_whole_warp(warp, instruction, lanes)) return meet(warp, instruction, lanes);
    if (!is_uniform(warp->frame, instruction->operands[4]) || !is_uniform(warp->frame, instruction->operands[5]))
        return meet_quickly(warp, instruction, lanes);
    run_shuffler(warp->frame, instruction);
    return true;
}

// Most often b, c and the mask are constants.
static const emu_step *shuffle_step(EMU_STEP_PARAMETERS) {
    const emu_instruction *instruction = step->instruction;
    const emu_operand *operands = instruction->operands;
    const emu_frame *frame = turn->warp->frame;
    bool are_constant = operands[4].bank & operands[5].bank & operands[6].bank & EMU_CONSTANTS;
    if (!are_constant || (turn->warp->running & *(const uint32_t *)emu_lanes_of(frame, operands[6])) != EMU_ALL_LANES)
        return emu_action_step(step, registers, constants, turn, mode);
    run_shuffler(frame, instruction);
    EMU_GO_ON(1);
}

// The lanes of `strand` that wait at an instruction like `model`, with that mask.
static emu_lanes partners_in(const emu_strand *strand, const emu_instruction *model, uint32_t mask) {
    emu_lanes lanes = 0;
    if (strand->wait != EMU_AT_COLLECTIVE || strand->at->text->spelling != model->text->spelling) return 0;
    EMU_EACH_OF (lane, strand->lanes) lanes |= emu_collective_masks(strand)[lane] == mask ? emu_lane_bit(lane) : 0;
    return lanes;
}

// Brings the operands of the group's strands together in a frame of their own, and takes the results back.
static void execute_gathered(emu_warp *warp, const emu_strand *leader, emu_lanes group) {
    enum { SLOTS = 2 * MAX_COLLECTIVE_OPERANDS };
    _Alignas(64) uint8_t registers[SLOTS * EMU_SLOT_BYTES] = {0};
    uint64_t undefined_bits[SLOTS][EMU_LANES];
    emu_origin origins[SLOTS][EMU_LANES];
    emu_lanes undefined[SLOTS] = {0};
    const emu_routine shape = {.slots = SLOTS, .level = warp->level};
    emu_frame frame = {.banks = {registers},
                       .lanes = group,
                       .undefined = undefined,
                       .undefined_bits = undefined_bits,
                       .origins = origins,
                       .routine = &shape};
    emu_instruction joint = *leader->at;
    emu_operand operands[MAX_COLLECTIVE_OPERANDS];
    const emu_strand *end = warp->strands + warp->strand_count;
    joint.operands = operands;
    for (uint32_t i = 0; i < joint.operand_count; i++) {
        operands[i] = (emu_operand){
            .offset = 2 * i * EMU_SLOT_BYTES, .bank = EMU_REGISTERS, .bits = leader->at->operands[i].bits};
        for (const emu_strand *strand = warp->strands; i >= joint.result_count && strand < end; strand++) {
            if (strand->lanes & group)
                emu_copy_lanes(&frame, operands[i], strand->frame, strand->at->operands[i], strand->lanes & group);
        }
    }
    execute(warp, leader, &frame, &joint, group);
    for (uint32_t i = 0; i < joint.result_count; i++) {
        for (const emu_strand *strand = warp->strands; strand < end; strand++) {
            if (strand->lanes & group)
                emu_copy_lanes(strand->frame, strand->at->operands[i], &frame, operands[i], strand->lanes & group);
        }
    }
    emu_free_histories(&frame);
}

static void wake_lanes(emu_warp *warp, emu_lanes lanes) {
    for (uint32_t i = warp->strand_count; i--;) {
        emu_strand *strand = &warp->strands[i];
        if (!(strand->lanes & lanes)) continue;
        if (strand->lanes & ~lanes) {
            warp->strands[warp->strand_count] = *strand;
            warp->strands[warp->strand_count++].lanes &= ~lanes;
        }
        strand->lanes &= lanes;
        emu_wake(warp, strand);
    }
}

bool emu_settle_collectives(emu_warp *warp) {
    const emu_strand *end = warp->strands + warp->strand_count;
    emu_lanes seen = 0, done = 0;
    for (const emu_strand *leader = warp->strands; leader < end; leader++) {
        while (leader->wait == EMU_AT_COLLECTIVE && leader->lanes & ~seen) {
            uint32_t mask = emu_collective_masks(leader)[emu_first_lane(leader->lanes & ~seen)];
            emu_lanes present = 0;
            for (const emu_strand *strand = warp->strands; strand < end; strand++)
                present |= partners_in(strand, leader->at, mask) & ~seen;
            seen |= present;
            if (mask & warp->live & ~present) continue;
            execute_gathered(warp, leader, present);
            done |= present;
        }
    }
    wake_lanes(warp, done);
    return done;
}

bool emu_settle_aligned(emu_warp *warp) {
    if (warp->strand_count > 1) return false;
    warp->strands[0].wait = EMU_READY;
    return true;
}

static bool read_active_lanes(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_set_uniform(warp, instruction->operands[0], lanes, lanes);
    return true;
}

static void decode_activemask(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_result(decoder, emu_take_type(decoder, EMU_TYPE(PTX_B32)));
    emu_acts(decoder, read_active_lanes);
}

// Without .sync, as before sm_70, the mask is the lanes that are there.
static void finish_collective(emu_decoder *decoder, const emu_fast *fast, emu_handler *general, emu_flow *flow) {
    if (emu_take(decoder, "sync")) {
        emu_source(decoder, PTX_B32);
    } else {
        const ptx_module *module = decoder->routine->image->module;
        if (module->arch >= 70 &&
            (module->version_major > 6 || (module->version_major == 6 && module->version_minor >= 4)))
            emu_reject(decoder, "it needs .sync from sm_70 on");
        emu_operand mask = emu_temporary(decoder, 32);
        emu_emit_guarded(decoder, (emu_instruction){.act = read_active_lanes, .result_count = 1, .operand_count = 1},
                         &mask);
        emu_add_source(decoder, mask);
    }
    decoder->instruction.across_warp = true;
    emu_computes_either(decoder, fast, general);
    emu_flows(decoder, flow);
    decoder->instruction.stepper = NULL; // a handler's would skip the meeting
    emu_acts(decoder, emu_allows_shortcuts(decoder) ? meet_quickly : meet);
}

static uint8_t take_mode(emu_decoder *decoder, const char *choices) {
    unsigned mode = emu_take_choice(decoder, choices);
    if (!mode) emu_reject(decoder, "it needs one of: %s", choices);
    return (uint8_t)mode;
}

static void add_result_pair(emu_decoder *decoder) {
    if (!emu_result_and_predicate(decoder, PTX_B32)) emu_add_result(decoder, emu_temporary(decoder, 1));
}

static void decode_shfl(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = take_mode(decoder, "up down bfly idx");
    emu_take_type(decoder, EMU_TYPE(PTX_B32));
    add_result_pair(decoder);
    emu_add_result(decoder, emu_temporary(decoder, 1));
    for (int i = 0; i < 3; i++) emu_source(decoder, PTX_B32);
    finish_collective(decoder, shuffle, NULL, shuffle_flow);
    emu_shuffler *shuffler = emu_shuffler_for(modifiers->mode, emu_level(decoder));
    memcpy(modifiers->detail, &shuffler, sizeof shuffler);
    if (!shuffler || !emu_allows_shortcuts(decoder)) return;
    emu_acts(decoder, shuffle_quickly);
    decoder->instruction.stepper = shuffle_step;
}

static void decode_vote(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = take_mode(decoder, "all any uni ballot");
    emu_result(decoder, emu_take_type(decoder, EMU_TYPE(modifiers->mode == BALLOT ? PTX_B32 : PTX_PRED)));
    emu_source(decoder, PTX_PRED);
    finish_collective(decoder, vote, NULL, vote_flow);
}

static void decode_match(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = take_mode(decoder, "all any");
    modifiers->type = emu_take_type(decoder, EMU_TYPE(PTX_B32) | EMU_TYPE(PTX_B64));
    modifiers->detail[0] = 2;
    add_result_pair(decoder);
    emu_source(decoder, modifiers->type);
    finish_collective(decoder, match_all_pairs, match, group_flow);
}

static void decode_redux(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = take_mode(decoder, "add min max and or xor");
    emu_types types = modifiers->mode >= AND ? EMU_TYPE(PTX_B32) : EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_S32);
    modifiers->type =
        emu_take_type(decoder, types | (modifiers->mode == MIN || modifiers->mode == MAX ? EMU_TYPE(PTX_F32) : 0));
    if (modifiers->type == PTX_F32)
        modifiers->flags = (emu_take(decoder, "abs") ? ABSOLUTE : 0) | (emu_take(decoder, "NaN") ? KEEPS_NAN : 0);
    modifiers->detail[0] = 1;
    emu_result(decoder, modifiers->type);
    emu_source(decoder, modifiers->type);
    finish_collective(decoder, modifiers->type == PTX_F32 ? NULL : reduce_integers, reduce, group_flow);
}

static void decode_elect(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    add_result_pair(decoder);
    finish_collective(decoder, NULL, elect, NULL);
}

static void decode_warp_barrier(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    finish_collective(decoder, NULL, NULL, NULL);
}

static const emu_opcode rows[] = {
    {"shfl", decode_shfl, "all"},
    {"vote", decode_vote, "all"},
    {"match", decode_match, "all"},
    {"redux", decode_redux, "all"},
    {"elect", decode_elect, "all; it picks the lowest lane"},
    {"activemask", decode_activemask, "all"},
    {"bar.warp", decode_warp_barrier, "all"},
    {0},
};

const emu_opcode_group emu_collective_opcodes = {"Within a warp", rows};
