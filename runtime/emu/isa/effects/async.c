// cp.async. The bytes move at once, but for the race check a copy is in flight until it has been waited for.
#include "runtime/emu/isa/effects/async.h"
#include "runtime/emu/checks/copy_sources.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/shared_watch.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"

typedef struct copy_modifiers {
    uint8_t size;
    int32_t source_displacement; // the instruction's own is the destination's
} copy_modifiers;

typedef struct wait_modifiers {
    uint32_t groups_left;
    bool commits;
} wait_modifiers;

static copy_modifiers modifiers_of(const emu_instruction *copy) {
    return *EMU_OWN_MODIFIERS(const copy_modifiers, copy);
}

typedef struct pending {
    emu_deferred copy;
    uint32_t groups[EMU_LANES]; // how many its thread had committed before it
    uint32_t mbarrier;          // 0 unless it is tied to one
    bool phase;
    uint64_t number; // for checks/copy_sources.h
} pending;

typedef struct emu_copies {
    uint32_t committed[EMU_LANES];
    GH_VEC(pending) list;
} emu_copies;

static emu_copies *copies_of(emu_warp *warp) {
    if (!warp->copies) warp->copies = GH_NEW(emu_copies);
    return warp->copies;
}

static bool read_lanes(emu_access *access, emu_lanes lanes, uint32_t length) {
    access->lanes = lanes;
    access->length = length;
    return emu_access_run(access);
}

static gh_report *word_excess(GH_UNUSED const emu_launch *launch, const emu_finding *finding) {
    return gh_fail(GH_INVALID_OPERATION, "a cp.async of %u bytes is given a source size of %u", finding->size,
                   (uint32_t)finding->offset);
}

static void report_excess(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint32_t length) {
    emu_finding finding = {.kind = GH_INVALID_OPERATION,
                           .by = emu_witness_in(warp, warp->frame, instruction, lane),
                           .offset = length,
                           .size = modifiers_of(instruction).size,
                           .count = 1,
                           .word = word_excess};
    if (warp->checks & GH_CHECK_SYNC) emu_findings_add(&warp->worker->findings, &finding);
}

// The operands are the two addresses, and how many bytes to read or whether to read none. The rest is zeros.
static bool read_source(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_payload *payload,
                        uint64_t *out_number) {
    emu_operand amount = instruction->operands[2];
    const uint32_t *amounts = emu_lanes_of(warp->frame, amount);
    uint32_t size = modifiers_of(instruction).size;
    bool is_fixed = amount.bank == EMU_CONSTANTS && amount.bits != 1 && amounts[0] == size;
    emu_lanes whole = is_fixed ? lanes : 0, partial = 0;
    emu_lanes undefined = emu_require_defined(warp, instruction, amount, lanes, "decides the size of a copy");
    EMU_EACH_OF (lane, lanes & ~whole) {
        uint32_t length = amount.bits == 1 ? (amounts[lane] ? 0 : size) : amounts[lane];
        if (length > size && !(undefined >> lane & 1)) report_excess(warp, instruction, lane, length);
        if (length) *(length >= size ? &whole : &partial) |= emu_lane_bit(lane);
    }
    emu_access access;
    emu_access_begin(&access, warp, instruction, whole | partial, instruction->operands[1],
                     modifiers_of(instruction).source_displacement);
    emu_access_shape(&access, PTX_GLOBAL, EMU_READ, size);
    emu_payload_init(payload);
    if (whole != lanes) memset(payload->bytes, 0, size * EMU_LANES);
    access.loaded = payload;
    EMU_EACH_OF (lane, partial) {
        if (!read_lanes(&access, emu_lane_bit(lane), amounts[lane])) return false;
    }
    access.lanes = whole;
    if (warp->checks & GH_CHECK_RACE) *out_number = emu_sources_add(&access);
    return read_lanes(&access, whole, size);
}

static bool copy(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_payload payload;
    emu_access access;
    pending started = {.copy = {.site = emu_user_site(warp, warp->frame, instruction),
                                .warp = (uint8_t)warp->index,
                                .kind = EMU_WRITE,
                                .places.size = modifiers_of(instruction).size}};
    if (!read_source(warp, instruction, lanes, &payload, &started.number)) return false;
    emu_access_begin(&access, warp, instruction, lanes, instruction->operands[0], instruction->displacement);
    emu_access_shape(&access, PTX_SHARED, EMU_WRITE, modifiers_of(instruction).size);
    access.stored = &payload;
    access.is_async = true;
    access.context = &started.copy;
    bool goes_on = emu_access_run(&access);
    if (warp->checks & GH_CHECK_RACE && lanes != started.copy.places.lanes)
        emu_sources_finish(warp, started.number, lanes & ~started.copy.places.lanes, true);
    if (started.copy.places.lanes) {
        memcpy(started.groups, copies_of(warp)->committed, sizeof started.groups);
        GH_PUSH(&warp->copies->list, started);
    }
    return goes_on;
}

static bool commit(emu_warp *warp, GH_UNUSED const emu_instruction *instruction, emu_lanes lanes) {
    uint32_t *committed = copies_of(warp)->committed;
    EMU_EACH_LANE (i) committed[i] += (lanes & emu_lane_bits[i]) != 0;
    return true;
}

static void drop_landed(emu_copies *copies) {
    size_t kept = 0;
    GH_EACH (item, &copies->list) {
        if (item->copy.places.lanes && kept++ != (size_t)(item - copies->list.items))
            copies->list.items[kept - 1] = *item;
    }
    copies->list.count = kept;
}

static bool wait_for_groups(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_copies *copies = copies_of(warp);
    wait_modifiers own = *EMU_OWN_MODIFIERS(const wait_modifiers, instruction);
    if (own.commits) commit(warp, instruction, lanes);
    GH_EACH (item, &copies->list) {
        emu_lanes due = 0;
        EMU_EACH_LANE (i)
            due |= emu_lane_bits[i] & -(uint32_t)(copies->committed[i] - item->groups[i] > own.groups_left);
        if (!(due &= lanes & item->copy.places.lanes)) continue;
        emu_deferred landed = item->copy;
        landed.places.lanes = due;
        item->copy.places.lanes &= ~due;
        if (!item->mbarrier) emu_watch_finish_copy(warp, &landed);
        emu_watch_land_copy(warp->block, &landed);
        emu_sources_finish(warp, item->number, due, false);
    }
    drop_landed(copies);
    return true;
}

void emu_tie_copies(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool phase) {
    emu_copies *copies = copies_of(warp);
    for (size_t i = copies->list.count; i--;) {
        pending tied = copies->list.items[i];
        if (tied.mbarrier || !(tied.copy.places.lanes &= lanes)) continue;
        copies->list.items[i].copy.places.lanes &= ~lanes;
        tied.mbarrier = mbarrier;
        tied.phase = phase;
        emu_watch_finish_copy(warp, &tied.copy);
        GH_PUSH(&copies->list, tied);
    }
    drop_landed(copies);
}

void emu_land_tied_copies(emu_block *block, uint32_t mbarrier, bool phase) {
    for (uint32_t i = 0; block->watch.in_flight_count && i < block->worker->launch->warp_count; i++) {
        emu_copies *copies = copies_of(&block->warps[i]);
        GH_EACH (item, &copies->list) {
            if (item->mbarrier != mbarrier || item->phase == phase) continue;
            emu_watch_land_copy(block, &item->copy);
            emu_sources_finish(&block->warps[i], item->number, item->copy.places.lanes, true);
            item->copy.places.lanes = 0;
        }
        drop_landed(copies);
    }
}

void emu_abandon_copies(emu_warp *warp) {
    GH_EACH (item, &warp->copies->list) emu_watch_land_copy(warp->block, &item->copy);
    GH_VEC_FREE(&warp->copies->list);
    free(warp->copies);
    warp->copies = NULL;
}

static bool is_predicate(const emu_decoder *decoder, const ptx_operand *text) {
    return text->kind == PTX_OPERAND_REGISTER && decoder->function->registers[text->reg].type == PTX_PRED;
}

static void decode_copy(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    bool has_policy = emu_take_cache_hints(decoder);
    ptx_space to = emu_take_space(decoder), from = emu_take_space(decoder);
    if (to != PTX_SHARED || from != PTX_GLOBAL) emu_refuse(decoder, "it must copy from global to shared memory");
    int64_t displacement = 0;
    emu_address(decoder, PTX_SHARED);
    emu_add_source(decoder, emu_read_address(decoder, emu_take_operand(decoder), PTX_GLOBAL, &displacement));
    uint64_t size = emu_literal(decoder);
    if (size != 4 && size != 8 && size != 16) emu_refuse(decoder, "it must copy 4, 8 or 16 bytes");
    *EMU_OWN_MODIFIERS(copy_modifiers, &decoder->instruction) = (copy_modifiers){(uint8_t)size, (int32_t)displacement};
    if (emu_next_operand(decoder) && decoder->text->operand_count > 3U + has_policy) {
        emu_source(decoder, is_predicate(decoder, emu_next_operand(decoder)) ? PTX_PRED : PTX_U32);
    } else {
        emu_add_source(decoder, emu_constant(decoder, size, 32));
    }
    if (has_policy) emu_take_operand(decoder);
    emu_acts(decoder, copy);
}

static void decode_commit(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) { emu_acts(decoder, commit); }

static void decode_wait_group(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    EMU_OWN_MODIFIERS(wait_modifiers, &decoder->instruction)->groups_left = (uint32_t)emu_literal(decoder);
    emu_acts(decoder, wait_for_groups);
}

static void decode_wait_all(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    EMU_OWN_MODIFIERS(wait_modifiers, &decoder->instruction)->commits = true;
    emu_acts(decoder, wait_for_groups);
}

static const emu_opcode rows[] = {
    {"cp.async", decode_copy, "`.ca` and `.cg`, with a source size or ignore-src"},
    {"cp.async.commit_group", decode_commit, "all"},
    {"cp.async.wait_group", decode_wait_group, "all"},
    {"cp.async.wait_all", decode_wait_all, "all"},
    {0},
};

const emu_opcode_group emu_async_opcodes = {"Asynchronous copies", rows};
