// Distributed shared memory: addresses in other blocks of the cluster, and asynchronous stores to them.
#include "runtime/emu/access/bulk.h"
#include "runtime/emu/access/payload.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/isa/effects/atomic.h"
#include "runtime/emu/isa/effects/completion.h"
#include "runtime/emu/isa/effects/load_store.h"
#include "runtime/emu/machine/stop.h"

// A rank that no block has gives an address that is in no variable.
static uint32_t mapped(uint32_t address, uint32_t rank) {
    return emu_cluster_address(GH_MIN(rank, UINT8_MAX), address);
}

static void map_32(GH_UNUSED const emu_modifiers *modifiers, void *const *operand, GH_UNUSED emu_lanes active) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1], *rank = operand[2];
    EMU_EACH_LANE (i) d[i] = mapped(a[i], rank[i]);
}

static void map_64(GH_UNUSED const emu_modifiers *modifiers, void *const *operand, GH_UNUSED emu_lanes active) {
    uint64_t d[EMU_LANES];
    const uint64_t *a = operand[1];
    const uint32_t *rank = operand[2];
    EMU_EACH_LANE (i) d[i] = a[i] >> 32 << 32 | mapped((uint32_t)a[i], rank[i]);
    memcpy(operand[0], d, sizeof d);
}

static void find_rank(const emu_modifiers *modifiers, void *const *operand, GH_UNUSED emu_lanes active) {
    uint32_t d[EMU_LANES];
    emu_operand width = {.bits = (uint8_t)ptx_type_bits(modifiers->type)};
    EMU_EACH_LANE (i) d[i] = emu_rank_of((uint32_t)emu_get_lane(operand[1], width, i));
    memcpy(operand[0], d, sizeof d);
}

static ptx_type take_address_type(emu_decoder *decoder) {
    if (!decoder->builder->program->is_compact)
        emu_refuse(decoder, "the kernel reaches it only through a function pointer");
    return emu_take_type(decoder, EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_U64));
}

static void decode_mapa(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    if (!emu_take(decoder, "shared::cluster")) decoder->builder->program->traits |= EMU_HAS_PEER_DATA;
    ptx_type type = take_address_type(decoder);
    emu_result(decoder, type);
    emu_source(decoder, type);
    emu_source(decoder, PTX_U32);
    emu_computes(decoder, type == PTX_U32 ? map_32 : map_64);
}

static void decode_getctarank(emu_decoder *decoder, emu_modifiers *modifiers) {
    emu_take(decoder, "shared::cluster");
    modifiers->type = (uint8_t)take_address_type(decoder);
    emu_result(decoder, PTX_U32);
    emu_source(decoder, modifiers->type);
    emu_computes(decoder, find_rank);
}

typedef struct send_modifiers {
    uint8_t type, reduction; // 0 for a store
    bool is_generic;
    int32_t mbarrier_displacement;
} send_modifiers;

static void reduce(const void *context, uint8_t *memory, const uint8_t *operands, uint32_t length) {
    const send_modifiers *own = context;
    uint64_t old = 0, value = 0;
    memcpy(&old, memory, length);
    memcpy(&value, operands, length);
    old = emu_combine(own->reduction, own->type, old, value, PTX_SHARED);
    memcpy(memory, &old, length);
}

static gh_report *misuse_of_send(const emu_warp *warp, const send_modifiers *own, uint64_t to, uint64_t mbarrier,
                                 uint32_t size) {
    if (own->is_generic && (emu_space_of(to) != PTX_SHARED || emu_space_of(mbarrier) != PTX_SHARED)) {
        return gh_fail(GH_ILLEGAL_ADDRESS, "an asynchronous store and its mbarrier must be in shared memory");
    }
    if (to % size) return gh_fail(GH_MISALIGNED, "an asynchronous store is not aligned to %u bytes", size);
    if (!(warp->checks & GH_CHECK_SYNC)) return NULL;
    if (warp->block->cluster->size == 1)
        return gh_fail(GH_INVALID_OPERATION, "an asynchronous store needs a cluster of several blocks");
    if (emu_rank_of((uint32_t)to) == emu_rank_of((uint32_t)mbarrier)) return NULL;
    return gh_fail(GH_INVALID_OPERATION,
                   "an asynchronous store goes to the block of rank %u, but its mbarrier is in that of rank %u",
                   emu_rank_of((uint32_t)to), emu_rank_of((uint32_t)mbarrier));
}

// The operands are the address, the values and the mbarrier.
static bool send(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const send_modifiers *own = EMU_OWN_MODIFIERS(const send_modifiers, instruction);
    const emu_operand *operands = instruction->operands;
    uint32_t count = instruction->operand_count - 2, size = count * ptx_type_size(own->type);
    emu_payload values;
    emu_payload_gather(&values, warp->frame, operands + 1, count, size / count, lanes);
    lanes &= ~emu_require_defined(warp, instruction, operands[0], lanes, "is used as an address");
    lanes &= ~emu_require_defined(warp, instruction, operands[1 + count], lanes, "is used as an address");
    EMU_EACH_OF (lane, lanes) {
        uint64_t to = emu_value(warp->frame, operands[0], lane) + (uint64_t)instruction->displacement;
        uint64_t mbarrier = emu_value(warp->frame, operands[1 + count], lane) + (uint64_t)own->mbarrier_displacement;
        gh_report *misuse = misuse_of_send(warp, own, to, mbarrier, size);
        if (misuse) return emu_stop_at(warp, instruction, lane, misuse);
        const uint8_t *bytes = values.bytes + lane * size;
        const emu_mark *marks = values.undefined >> lane & 1 ? values.marks + lane * size : NULL;
        emu_operation store;
        if (!emu_begin_on_mbarrier(&store, warp, instruction, lane, own->reduction ? "red.async" : "st.async",
                                   (uint32_t)mbarrier))
            return false;
        store.is_generic = true;
        bool goes_on = own->reduction
                           ? emu_bulk_update(&store, PTX_SHARED, (uint32_t)to, size, bytes, marks, size, reduce, own)
                           : emu_bulk_write(&store, PTX_SHARED, (uint32_t)to, size, bytes, marks);
        if (!goes_on || !emu_end_on_mbarrier(&store, size)) return false;
    }
    return true;
}

static void decode_send(emu_decoder *decoder, unsigned reduction, unsigned count, emu_types types) {
    emu_take(decoder, "cluster");
    emu_take(decoder, "mbarrier::complete_tx::bytes");
    ptx_space space = emu_take(decoder, "shared::cluster") ? PTX_SHARED : PTX_GENERIC;
    ptx_type type = emu_take_type(decoder, types);
    int64_t displacement = 0;
    if (count * ptx_type_size(type) > EMU_MAX_ACCESS_BYTES) emu_refuse(decoder, "the vector is too long");
    emu_address(decoder, space);
    emu_sources(decoder, type, count);
    emu_add_source(decoder, emu_read_address(decoder, emu_take_operand(decoder), space, &displacement));
    *EMU_OWN_MODIFIERS(send_modifiers, &decoder->instruction) =
        (send_modifiers){(uint8_t)type, (uint8_t)reduction, space == PTX_GENERIC, (int32_t)displacement};
    emu_note_async(decoder);
    decoder->builder->program->traits |= EMU_HAS_SMALL_ASYNC;
    emu_acts(decoder, send);
}

#define INTEGERS \
    (EMU_TYPE(PTX_B32) | EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_S32) | EMU_TYPE(PTX_B64) | EMU_TYPE(PTX_U64) | \
     EMU_TYPE(PTX_S64))

// The releasing forms go to global memory, and nothing shows when they complete.
static void decode_store(emu_decoder *decoder, emu_modifiers *modifiers) {
    if (ptx_has_modifier(decoder->text->spelling, "release")) {
        emu_decode_st(decoder, modifiers);
        return;
    }
    emu_take(decoder, "weak");
    decode_send(decoder, 0, emu_take_vector(decoder), INTEGERS | EMU_TYPE(PTX_F32) | EMU_TYPE(PTX_F64));
}

static void decode_reduction(emu_decoder *decoder, emu_modifiers *modifiers) {
    if (ptx_has_modifier(decoder->text->spelling, "release")) {
        emu_take(decoder, "mmio");
        emu_decode_red(decoder, modifiers);
        return;
    }
    unsigned reduction = emu_take_choice(decoder, EMU_REDUCTIONS);
    if (!reduction) emu_refuse(decoder, "it names no operation that is supported");
    emu_take(decoder, "relaxed");
    decode_send(decoder, reduction, 1, INTEGERS);
}

static const emu_opcode rows[] = {
    {"mapa", decode_mapa, "all"},
    {"getctarank", decode_getctarank, "all"},
    {"st.async", decode_store, "all; `.release` as `st.release`"},
    {"red.async", decode_reduction, "all; `.release` as `red.release`"},
    {0},
};

const emu_opcode_group emu_cluster_opcodes = {"Distributed shared memory", rows};
