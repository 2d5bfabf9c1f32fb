// Barriers that live in shared memory. The operands are any result, the address, and a number.
#include "runtime/emu/isa/effects/mbarrier.h"
#include "runtime/emu/access/payload.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/mbarrier_rules.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/async.h"
#include "runtime/emu/isa/effects/load_store.h"

// What the 8 bytes hold. The state that an arrival returns is a copy from just before it.
typedef struct mbarrier {
    uint64_t pending : 21, expected : 20;
    int64_t transactions : 22;
    uint64_t phase : 1;
} mbarrier;

enum {
    ARRIVES = 1,
    DROPS = 2,
    EXPECTS_BYTES = 4,
    COMPLETES_BYTES = 8,
    FOLLOWS_COPIES = 16,
    BY_PARITY = 32,
    IS_RELAXED = 64,
    MUST_NOT_COMPLETE = 128,
    INVALIDATES = 256,
};

typedef struct mbarrier_modifiers {
    ptx_space space;
    unsigned flags; // of those above
} mbarrier_modifiers;

static mbarrier_modifiers modifiers_of(const emu_instruction *instruction) {
    return *EMU_OWN_MODIFIERS(const mbarrier_modifiers, instruction);
}

static mbarrier_modifiers *own(emu_decoder *decoder) {
    return EMU_OWN_MODIFIERS(mbarrier_modifiers, &decoder->instruction);
}

static mbarrier mbarrier_from(const void *bytes) {
    mbarrier state;
    memcpy(&state, bytes, sizeof state);
    return state;
}

// The lanes that name the same mbarrier as the first of `lanes`.
static emu_lanes neighbours(const emu_access *access, emu_lanes lanes) {
    emu_lanes same = 0;
    EMU_EACH_OF (lane, lanes)
        same |= access->address[lane] == access->address[emu_first_lane(lanes)] ? emu_lane_bit(lane) : 0;
    return same;
}

static void begin(emu_access *access, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                  emu_access_kind kind) {
    const emu_operand *sources = instruction->operands + instruction->result_count;
    emu_access_begin(access, warp, instruction, lanes, sources[0], instruction->displacement);
    emu_access_shape(access, modifiers_of(instruction).space, kind, sizeof(mbarrier));
    access->is_mbarrier = true;
    emu_require_defined(warp, instruction, sources[1], lanes, "is given to an mbarrier");
}

static uint64_t number_for(const emu_access *access, unsigned lane) {
    const emu_instruction *instruction = access->instruction;
    return emu_value(access->warp->frame, instruction->operands[instruction->result_count + 1], lane);
}

static bool run(emu_access *access) {
    if (!emu_access_run(access) || access->warp->worker->stopped) return false;
    EMU_EACH_OF (lane, access->loaded->undefined) {
        emu_report_use(access->warp, emu_access_witness(access, lane), access->loaded->origins[lane],
                       "is used as an mbarrier");
    }
    return true;
}

static bool initialise(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_access access;
    emu_payload payload;
    begin(&access, warp, instruction, lanes, EMU_WRITE);
    emu_payload_init(&payload);
    EMU_EACH_OF (lane, lanes) {
        mbarrier state = {.pending = number_for(&access, lane), .expected = number_for(&access, lane)};
        memcpy(payload.bytes + lane * sizeof state, &state, sizeof state);
        if (modifiers_of(instruction).flags & INVALIDATES) {
            if (!emu_mbarrier_check_inval(&access, lane)) return false;
        } else if (!emu_mbarrier_check_init(&access, lane, (uint32_t)number_for(&access, lane))) {
            return false;
        }
    }
    access.stored = &payload;
    return emu_access_run(&access);
}

// An mbarrier that nothing wrote is left to the check of undefined values, which says more about it.
static bool check_valid(const emu_access *access, unsigned lane) {
    return access->loaded->undefined >> lane & 1 || emu_mbarrier_check_valid(access, lane);
}

// The context of an access that changes an mbarrier.
typedef struct change {
    unsigned flags;
    const uint32_t *numbers; // by lane
    emu_lanes completed;     // the lanes that completed a phase
} change;

static void apply_lane(emu_access *access, unsigned lane, uint8_t *memory) {
    mbarrier state = mbarrier_from(memory);
    memcpy(access->loaded->bytes + lane * sizeof state, &state, sizeof state);
    change *wanted = access->context;
    unsigned flags = wanted->flags;
    uint32_t number = wanted->numbers[lane];
    emu_mbarrier_step step = {.arrives = flags & ARRIVES,
                              .drops = flags & DROPS,
                              .expects = flags & EXPECTS_BYTES,
                              .must_not_complete = flags & MUST_NOT_COMPLETE,
                              .count = flags & EXPECTS_BYTES ? 1 : number,
                              .pending = state.pending,
                              .transactions = state.transactions};
    step.bytes = flags & EXPECTS_BYTES ? number : flags & COMPLETES_BYTES ? -(int64_t)number : 0;
    step.transactions += step.bytes;
    state.transactions = step.transactions;
    if (step.drops) state.expected -= step.count;
    if (step.arrives) state.pending -= step.count;
    step.completes = !state.pending && !state.transactions;
    if (access->warp->worker->stopped || !check_valid(access, lane)) return;
    if (!emu_mbarrier_check_step(access, lane, &step)) return;
    if (step.completes) {
        state.phase ^= 1;
        state.pending = state.expected;
        wanted->completed |= emu_lane_bit(lane);
    }
    memcpy(memory, &state, sizeof state);
}

static bool apply(emu_access *access, emu_lanes lanes, uint8_t *memory, const uint32_t *at, GH_UNUSED ptx_space space) {
    EMU_EACH_OF (lane, lanes) apply_lane(access, lane, memory + at[lane]);
    return true;
}

static bool run_change(emu_access *access, change wanted, emu_payload *old) {
    emu_warp *warp = access->warp;
    emu_payload nothing;
    emu_payload_init(old);
    emu_payload_init(&nothing);
    access->loaded = old;
    access->stored = &nothing;
    access->update = apply;
    access->context = &wanted;
    bool goes_on = run(access);
    access->stored = access->context = NULL;
    old->undefined = 0;
    for (emu_lanes left = access->lanes, same; goes_on && left; left &= ~same) {
        unsigned first = emu_first_lane(left);
        uint32_t address = (uint32_t)access->address[first];
        emu_phases *phases = emu_phases_of(warp->block, address);
        same = neighbours(access, left);
        if (wanted.flags & FOLLOWS_COPIES)
            emu_tie_copies(warp, same, address, mbarrier_from(old->bytes + first * sizeof(mbarrier)).phase);
        emu_order_phase_arrive(warp, same, phases, wanted.flags & IS_RELAXED);
        if (wanted.completed & same) emu_order_phase_complete(warp->worker->launch, phases);
    }
    return goes_on;
}

static bool arrive(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_access access;
    emu_payload old;
    begin(&access, warp, instruction, lanes, EMU_UPDATE);
    const uint32_t *numbers = emu_lanes_of(warp->frame, instruction->operands[instruction->result_count + 1]);
    if (!run_change(&access, (change){modifiers_of(instruction).flags, numbers, 0}, &old)) return false;
    if (instruction->result_count) emu_payload_scatter(&old, warp->frame, instruction->operands, 1, PTX_B64, lanes);
    return true;
}

// It releases what its thread did before the operation.
static bool notify(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint32_t address, unsigned flags,
                   uint32_t number) {
    emu_access access = {.warp = warp, .instruction = instruction, .lanes = emu_lane_bit(lane), .is_mbarrier = true};
    emu_payload old;
    uint32_t numbers[EMU_LANES];
    access.address[lane] = address;
    numbers[lane] = number;
    emu_access_shape(&access, PTX_SHARED, EMU_UPDATE, sizeof(mbarrier));
    return run_change(&access, (change){flags, numbers, 0}, &old);
}

bool emu_mbarrier_deliver(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint32_t address,
                          uint32_t bytes) {
    return notify(warp, instruction, lane, address, COMPLETES_BYTES, bytes);
}

bool emu_mbarrier_arrive(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint32_t address) {
    return notify(warp, instruction, lane, address, ARRIVES, 1);
}

// Where lanes all ask the same, the first and the last stand for them all.
static emu_lanes delegates(const emu_access *access) {
    const emu_warp *warp = access->warp;
    emu_lanes lanes = access->lanes;
    unsigned first = emu_first_lane(lanes);
    if (!warp->takes_shortcuts || !warp->block->async || access->reported) return lanes;
    uint64_t difference = 0, number = number_for(access, first);
    EMU_EACH_OF (lane, lanes)
        difference |= (access->address[lane] ^ access->address[first]) | (number_for(access, lane) ^ number);
    return difference ? lanes : emu_lane_bit(first) | emu_lane_bit(emu_last_lane(lanes));
}

// Operations complete at once here, and at any time on a GPU. So each wait instruction fails once for lanes that do not
// know of the completion yet, and code that does not try again goes on to race. Waits that share a bit fail less often.
static bool comes_too_early(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_phases *phases) {
    uint32_t bit = UINT32_C(1) << (instruction - warp->frame->routine->code.items) % 32;
    if (phases->failed_waits[warp->index] & bit || emu_order_completed(warp, lanes, phases->late)) return false;
    phases->failed_waits[warp->index] |= bit;
    warp->worker->changes++;
    return true;
}

static bool test(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_access access;
    emu_payload now;
    begin(&access, warp, instruction, lanes, EMU_STRONG_READ);
    emu_payload_init(&now);
    access.loaded = &now;
    access.lanes = delegates(&access);
    if (!run(&access)) return false;
    emu_lanes passed = 0, asked = access.lanes;
    EMU_EACH_OF (lane, asked) {
        if (!check_valid(&access, lane)) return false;
        uint64_t given = number_for(&access, lane);
        bool awaited = modifiers_of(instruction).flags & BY_PARITY ? given & 1 : mbarrier_from(&given).phase;
        if (mbarrier_from(now.bytes + lane * sizeof(mbarrier)).phase != awaited) passed |= emu_lane_bit(lane);
    }
    if (passed == asked) passed = lanes;
    if (passed != lanes) emu_note_access_poll(&access);
    for (emu_lanes left = passed, same; left; left &= ~same) {
        unsigned first = emu_first_lane(left);
        uint32_t address = (uint32_t)access.address[first];
        same = neighbours(&access, left);
        emu_phases *phases = emu_phases_of(warp->block, address);
        if (comes_too_early(warp, instruction, same, phases)) {
            passed &= ~same;
            continue;
        }
        bool is_relaxed = modifiers_of(instruction).flags & IS_RELAXED;
        if (is_relaxed) phases->late = (emu_ticket){0}; // the lanes know of it now, though no clock says so
        emu_mbarrier_note_wait(&access, first);
        emu_order_phase_depart(warp, same, phases, is_relaxed);
        emu_land_tied_copies(warp->block, address, mbarrier_from(now.bytes + first * sizeof(mbarrier)).phase);
    }
    emu_set_uniform(warp, instruction->operands[0], 0, lanes);
    if (passed) emu_set_uniform(warp, instruction->operands[0], 1, passed);
    return true;
}

static void pending_count(GH_UNUSED const emu_modifiers *modifiers, void *const *operand, emu_lanes active) {
    uint32_t *d = operand[0];
    EMU_EACH_OF (i, active) d[i] = mbarrier_from((const uint64_t *)operand[1] + i).pending;
}

// Declares the address and the number, which is `usual` where the instruction has none.
static void decode_sources(emu_decoder *decoder, ptx_type type, uint64_t usual, emu_action *action) {
    if (emu_take_choice(decoder, "relaxed release acquire") == 1) own(decoder)->flags |= IS_RELAXED;
    emu_take_scope(decoder);
    emu_take_type(decoder, EMU_TYPE(PTX_B64));
    own(decoder)->space = emu_take_space(decoder);
    emu_address(decoder, own(decoder)->space);
    if (emu_next_operand(decoder)) {
        emu_source(decoder, type);
    } else {
        emu_add_source(decoder, emu_constant(decoder, usual, 32));
    }
    emu_acts(decoder, action);
}

static void decode_init(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    decode_sources(decoder, PTX_U32, 0, initialise);
}

static void decode_inval(emu_decoder *decoder, emu_modifiers *modifiers) {
    own(decoder)->flags = INVALIDATES;
    decode_init(decoder, modifiers);
}

static void decode_arrive(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    own(decoder)->flags |= ARRIVES | (emu_take(decoder, "expect_tx") ? EXPECTS_BYTES : 0);
    if (emu_take(decoder, "noComplete")) own(decoder)->flags |= MUST_NOT_COMPLETE;
    emu_result(decoder, PTX_B64);
    decode_sources(decoder, PTX_U32, 1, arrive);
}

static void decode_arrive_drop(emu_decoder *decoder, emu_modifiers *modifiers) {
    own(decoder)->flags = DROPS;
    decode_arrive(decoder, modifiers);
}

static void decode_expect(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    own(decoder)->flags = EXPECTS_BYTES | IS_RELAXED;
    decode_sources(decoder, PTX_U32, 0, arrive);
}

static void decode_complete(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    own(decoder)->flags = COMPLETES_BYTES | IS_RELAXED;
    decode_sources(decoder, PTX_U32, 0, arrive);
}

// The copies are done already, so without .noinc the count goes up and at once down again.
static void decode_copy_arrive(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    own(decoder)->flags = FOLLOWS_COPIES | (emu_take(decoder, "noinc") ? ARRIVES : 0);
    decode_sources(decoder, PTX_U32, 1, arrive);
}

static void decode_wait(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    own(decoder)->flags = emu_take(decoder, "parity") ? BY_PARITY : 0;
    emu_result(decoder, PTX_PRED);
    decode_sources(decoder, own(decoder)->flags ? PTX_U32 : PTX_B64, 0, test);
    if (emu_next_operand(decoder)) emu_take_operand(decoder); // how long try_wait may sleep
}

static void decode_pending_count(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_result(decoder, PTX_U32);
    emu_source(decoder, emu_take_type(decoder, EMU_TYPE(PTX_B64)));
    emu_computes(decoder, pending_count);
}

static const emu_opcode rows[] = {
    {"mbarrier.init", decode_init, "all"},
    {"mbarrier.inval", decode_inval, "all"},
    {"mbarrier.arrive", decode_arrive, "with a count, `.noComplete` or `.expect_tx`"},
    {"mbarrier.arrive_drop", decode_arrive_drop, "as `mbarrier.arrive`"},
    {"mbarrier.expect_tx", decode_expect, "all"},
    {"mbarrier.complete_tx", decode_complete, "all"},
    {"mbarrier.test_wait", decode_wait, "by state or by parity"},
    {"mbarrier.try_wait", decode_wait, "as `mbarrier.test_wait`"},
    {"mbarrier.pending_count", decode_pending_count, "all"},
    {"cp.async.mbarrier.arrive", decode_copy_arrive, "all"},
    {0},
};

const emu_opcode_group emu_mbarrier_opcodes = {"Barriers in memory", rows};
