// Bulk copies and reductions of contiguous bytes, their groups, and st.bulk.
#include "runtime/emu/isa/effects/bulk.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/tensor_maps.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/isa/effects/atomic.h"
#include "runtime/emu/isa/effects/load_store.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/stop.h"

bool emu_for_each_issuer(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_lane_action *action) {
    emu_lanes undefined = 0;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        emu_operand operand = instruction->operands[i];
        undefined |= emu_require_defined(warp, instruction, operand, lanes,
                                         operand.is_address ? "is used as an address" : "decides what is copied");
    }
    EMU_EACH_OF (lane, lanes & ~undefined) {
        if (!action((emu_issuer){warp, instruction, lane})) return false;
    }
    return true;
}

static bool have_same_operands(const emu_warp *warp, const emu_instruction *instruction, unsigned a, unsigned b) {
    for (const emu_operand *operand = instruction->operands;
         operand < instruction->operands + instruction->operand_count; operand++) {
        if (emu_value(warp->frame, *operand, a) != emu_value(warp->frame, *operand, b)) return false;
    }
    return true;
}

// CUTLASS has a whole warp make one and the same store. The first lane's stands for them, so that they do not race.
bool emu_for_each_copy(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_lane_action *action) {
    emu_bulk_modifiers own = emu_bulk_modifiers_of(instruction);
    unsigned first = emu_first_lane(lanes);
    EMU_EACH_OF (lane, own.to == PTX_GLOBAL && !own.reduction ? lanes & ~emu_lane_bit(first) : 0) {
        if (have_same_operands(warp, instruction, first, lane)) lanes &= ~emu_lane_bit(lane);
    }
    return emu_for_each_issuer(warp, instruction, lanes, action);
}

bool emu_issuer_fails(emu_issuer issuer, gh_kind kind, const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return emu_stop_at(issuer.warp, issuer.instruction, issuer.lane, gh_fail(kind, "%s", message));
}

typedef struct hold {
    emu_cargo cargo;
    uint32_t capacity;
} hold;

static void release_hold(void *state) {
    free(((hold *)state)->cargo.bytes);
    free(((hold *)state)->cargo.marks);
}

emu_cargo emu_cargo_for(emu_block *block, uint32_t bytes) {
    static const emu_extension extension = {.size = sizeof(hold), .release = release_hold};
    GH_ASSERT(bytes <= EMU_MAX_CARGO_BYTES);
    hold *own = emu_state_of(block, &extension);
    if (own->capacity < bytes) {
        release_hold(own);
        *own = (hold){{gh_alloc(bytes, 1), gh_alloc(bytes, sizeof(emu_mark))}, bytes};
    }
    return own->cargo;
}

static bool ship_to(emu_issuer issuer, const emu_shipment *shipment, uint32_t destination, uint32_t mbarrier) {
    emu_operation operation;
    if (!emu_begin_on_mbarrier(&operation, issuer.warp, issuer.instruction, issuer.lane, shipment->name, mbarrier))
        return false;
    return shipment->deliver(&operation, destination, shipment->context) &&
           emu_end_on_mbarrier(&operation, shipment->bytes);
}

static bool multicast(emu_issuer issuer, const emu_shipment *shipment, bool may_signal_peer) {
    uint32_t mask = (uint16_t)emu_issuer_value(issuer, issuer.instruction->operand_count - 1);
    uint32_t size = issuer.warp->block->cluster->size;
    if (mask >> size) {
        return emu_issuer_fails(issuer, GH_INVALID_OPERATION,
                                "a %s is multicast to the blocks 0x%x, but the cluster has only %u", shipment->name,
                                mask, size);
    }
    EMU_EACH_OF (rank, mask) {
        uint32_t signalled = may_signal_peer ? (rank & ~1U) | (emu_rank_of(shipment->mbarrier) & 1) : rank;
        if (!ship_to(issuer, shipment, emu_cluster_address(rank, shipment->destination),
                     emu_cluster_address(signalled, shipment->mbarrier)))
            return false;
    }
    return true;
}

bool emu_ship(emu_issuer issuer, const emu_shipment *shipment) {
    emu_bulk_modifiers own = emu_bulk_modifiers_of(issuer.instruction);
    if (own.has_mask) return multicast(issuer, shipment, own.may_signal_peer);
    uint32_t rank = emu_rank_of(shipment->destination), signalled = emu_rank_of(shipment->mbarrier);
    if (own.stays_in_block && rank != issuer.warp->block->rank)
        return emu_issuer_fails(issuer, GH_INVALID_OPERATION, "a %s to .shared::cta goes to another block's memory",
                                shipment->name);
    if ((rank ^ signalled) > own.may_signal_peer) {
        return emu_issuer_fails(issuer, GH_INVALID_OPERATION,
                                "a %s goes to block %u of the cluster, but its mbarrier is in block %u", shipment->name,
                                rank, signalled);
    }
    return ship_to(issuer, shipment, shipment->destination, shipment->mbarrier);
}

bool emu_reduces_type(unsigned reduction, ptx_type type, ptx_space space) {
    const emu_types words = EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_S32), wide = EMU_TYPE(PTX_U64) | EMU_TYPE(PTX_S64);
    const emu_types halves = EMU_TYPE(PTX_F16) | EMU_TYPE(PTX_BF16), floats = EMU_TYPE(PTX_F32) | EMU_TYPE(PTX_F64);
    emu_types anywhere = words | EMU_TYPE(PTX_B32), in_global = wide | EMU_TYPE(PTX_B64);
    if (reduction == EMU_REDUCE_ADD) {
        anywhere = words | EMU_TYPE(PTX_U64);
        in_global = halves | floats;
    } else if (reduction == EMU_REDUCE_MIN || reduction == EMU_REDUCE_MAX) {
        anywhere = words;
        in_global = wide | halves;
    } else if (reduction == EMU_REDUCE_INC || reduction == EMU_REDUCE_DEC) {
        anywhere = EMU_TYPE(PTX_U32);
        in_global = 0;
    }
    return (anywhere | (space == PTX_GLOBAL ? in_global : 0)) & EMU_TYPE(type);
}

static void combine_elements(const void *context, uint8_t *memory, const uint8_t *operands, uint32_t length) {
    const emu_combination *how = context;
    unsigned size = ptx_type_size(how->type);
    for (uint32_t at = 0; at + size <= length; at += size) {
        uint64_t old = 0, value = 0;
        memcpy(&old, memory + at, size);
        memcpy(&value, operands + at, size);
        old = emu_combine(how->reduction, how->type, old, value, how->flushes ? PTX_GLOBAL : PTX_SHARED);
        memcpy(memory + at, &old, size);
    }
}

bool emu_unload(emu_operation *operation, ptx_space space, uint64_t address, emu_cargo cargo, uint32_t offset,
                uint32_t length, const emu_combination *combination) {
    const emu_mark *marks = operation->has_read_undefined ? cargo.marks + offset : NULL;
    if (!combination->reduction) return emu_bulk_write(operation, space, address, length, cargo.bytes + offset, marks);
    return emu_bulk_update(operation, space, address, length, cargo.bytes + offset, marks,
                           ptx_type_size(combination->type), combine_elements, combination);
}

// The operands of a bulk copy.
enum { DESTINATION = 0, SOURCE = 2, SIZE = 4, MBARRIER = 5 };

static bool unload_masked(emu_operation *operation, uint64_t address, emu_cargo cargo, uint32_t size, uint32_t mask) {
    for (uint32_t begin = 0, end; begin < size; begin = end + 1) {
        for (end = begin; end < size && mask >> end % EMU_CHUNK_BYTES & 1;) end++;
        if (end > begin &&
            !emu_unload(operation, PTX_GLOBAL, address + begin, cargo, begin, end - begin, &(emu_combination){0}))
            return false;
    }
    return true;
}

static bool move_bytes(emu_operation *operation, emu_issuer issuer, uint64_t destination) {
    emu_bulk_modifiers own = emu_bulk_modifiers_of(issuer.instruction);
    uint32_t size = (uint32_t)emu_issuer_value(issuer, SIZE);
    if (!size) return true;
    emu_cargo cargo = emu_cargo_for(issuer.warp->block, size);
    if (!emu_bulk_read(operation, own.from, emu_issuer_address(issuer, SOURCE), size, cargo.bytes, cargo.marks))
        return false;
    if (own.has_mask && own.to == PTX_GLOBAL) {
        return unload_masked(operation, destination, cargo, size,
                             (uint32_t)emu_issuer_value(issuer, issuer.instruction->operand_count - 1));
    }
    return emu_unload(operation, own.to, destination, cargo, 0, size,
                      &(emu_combination){own.reduction, own.type, true});
}

static bool deliver_bytes(emu_operation *operation, uint32_t destination, const void *issuer) {
    return move_bytes(operation, *(const emu_issuer *)issuer, destination);
}

static bool check_size(emu_issuer issuer, const char *name, uint64_t size, unsigned unit) {
    if (size % unit == 0) return true;
    return emu_issuer_fails(issuer, GH_INVALID_OPERATION, "a %s has %" PRIu64 " bytes, but must have a multiple of %u",
                            name, size, unit);
}

static bool check_alignment(emu_issuer issuer, const char *side, const char *name, unsigned operand) {
    unsigned excess = emu_issuer_address(issuer, operand) % EMU_CHUNK_BYTES;
    if (!excess) return true;
    return emu_issuer_fails(issuer, GH_MISALIGNED, "the %s of a %s must be aligned to %d bytes, but is %u past that",
                            side, name, EMU_CHUNK_BYTES, excess);
}

static bool copy_bytes(emu_issuer issuer) {
    emu_bulk_modifiers own = emu_bulk_modifiers_of(issuer.instruction);
    const char *name = own.reduction ? "bulk reduction" : "bulk copy";
    uint32_t size = (uint32_t)emu_issuer_value(issuer, SIZE);
    uint64_t destination = emu_issuer_address(issuer, DESTINATION);
    if (!check_size(issuer, name, size, EMU_CHUNK_BYTES) || !check_alignment(issuer, "source", name, SOURCE) ||
        !check_alignment(issuer, "destination", name, DESTINATION)) {
        return false;
    }
    if (size > EMU_MAX_CARGO_BYTES)
        return emu_issuer_fails(issuer, GH_INVALID_OPERATION, "a %s of %u bytes is larger than any shared memory", name,
                                size);
    if (own.from == PTX_SHARED && emu_rank_of((uint32_t)emu_issuer_address(issuer, SOURCE)) != issuer.warp->block->rank)
        return emu_issuer_fails(issuer, GH_INVALID_OPERATION, "a %s from .shared::cta reads another block's memory",
                                name);
    if (own.to == PTX_SHARED) {
        return emu_ship(issuer,
                        &(emu_shipment){name, (uint32_t)destination, (uint32_t)emu_issuer_address(issuer, MBARRIER),
                                        size, deliver_bytes, &issuer});
    }
    emu_operation operation;
    emu_begin_in_group(&operation, issuer.warp, issuer.instruction, emu_lane_bit(issuer.lane), name, EMU_BULK_QUEUE);
    return move_bytes(&operation, issuer, destination);
}

static bool copy(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    return emu_for_each_copy(warp, instruction, lanes, copy_bytes);
}

void emu_add_split_address(emu_decoder *decoder, const ptx_operand *text, ptx_space space) {
    ptx_operand alone = *text;
    if (alone.kind == PTX_OPERAND_ADDRESS) alone.count = 1;
    int64_t displacement = 0;
    emu_add_source(decoder, emu_read_address(decoder, &alone, space, &displacement));
    emu_add_source(decoder, emu_constant(decoder, (uint64_t)displacement, 64));
}

emu_bulk_modifiers *emu_take_bulk_modifiers(emu_decoder *decoder, bool reduces) {
    enum { GLOBAL = 1, CLUSTER };
    static const char spaces[] = "global shared::cluster shared::cta shared";
    emu_bulk_modifiers *own = EMU_OWN_MODIFIERS(emu_bulk_modifiers, &decoder->instruction);
    unsigned to = emu_take_choice(decoder, spaces), from = emu_take_choice(decoder, spaces);
    if (!to || !from || from == CLUSTER || (from == GLOBAL ? to == GLOBAL || reduces : to > CLUSTER))
        emu_refuse(decoder, "there is no copy between those spaces");
    own->to = to == GLOBAL ? PTX_GLOBAL : PTX_SHARED;
    own->from = from == GLOBAL ? PTX_GLOBAL : PTX_SHARED;
    own->stays_in_block = to > CLUSTER;
    if (!emu_take(decoder, to == GLOBAL ? "bulk_group" : "mbarrier::complete_tx::bytes"))
        emu_refuse(decoder, "it does not name the way in which such a copy completes");
    own->has_mask = to == CLUSTER && from == GLOBAL && emu_take(decoder, "multicast::cluster");
    own->has_policy = emu_take(decoder, "L2::cache_hint");
    own->reduction = reduces ? (uint8_t)emu_take_choice(decoder, EMU_REDUCTIONS) : 0;
    if (reduces && !own->reduction) emu_refuse(decoder, "it names no operation that is supported");
    if (reduces) emu_note_visible_order(decoder, own->to);
    emu_note_async(decoder);
    return own;
}

void emu_take_bulk_tail(emu_decoder *decoder, const emu_bulk_modifiers *modifiers) {
    bool mask_is_last = modifiers->to == PTX_GLOBAL;
    if (modifiers->has_policy && mask_is_last && emu_next_operand(decoder)) emu_take_operand(decoder);
    if (modifiers->has_mask) emu_source(decoder, PTX_B16);
    if (modifiers->has_policy && !mask_is_last && emu_next_operand(decoder)) emu_take_operand(decoder);
}

static void decode_operands(emu_decoder *decoder, const emu_bulk_modifiers *own) {
    emu_add_split_address(decoder, emu_take_operand(decoder), own->to);
    emu_add_split_address(decoder, emu_take_operand(decoder), own->from);
    emu_source(decoder, PTX_U32);
    if (own->to == PTX_SHARED) emu_add_split_address(decoder, emu_take_operand(decoder), PTX_SHARED);
    emu_take_bulk_tail(decoder, own);
    emu_acts(decoder, copy);
}

static void decode_copy(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_bulk_modifiers *own = emu_take_bulk_modifiers(decoder, false);
    if (own->to == PTX_GLOBAL) own->has_mask = emu_take(decoder, "cp_mask");
    decode_operands(decoder, own);
}

static void decode_reduction(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_bulk_modifiers *own = emu_take_bulk_modifiers(decoder, true);
    emu_take(decoder, "noftz");
    own->type = (uint8_t)emu_take_type(decoder, EMU_STORED_TYPES);
    if (!emu_reduces_type(own->reduction, own->type, own->to))
        emu_refuse(decoder, "that reduction does not take that type");
    decode_operands(decoder, own);
}

static bool check_prefetch(emu_issuer issuer) {
    static const char name[] = "bulk prefetch";
    return check_size(issuer, name, (uint32_t)emu_issuer_value(issuer, 2), EMU_CHUNK_BYTES) &&
           check_alignment(issuer, "source", name, 0);
}

static bool prefetch(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    return emu_for_each_issuer(warp, instruction, lanes, check_prefetch);
}

static void decode_prefetch(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_take(decoder, "L2");
    emu_take(decoder, "global");
    emu_add_split_address(decoder, emu_take_operand(decoder), PTX_GLOBAL);
    emu_source(decoder, PTX_U32);
    if (emu_take(decoder, "L2::cache_hint") && emu_next_operand(decoder)) emu_take_operand(decoder);
    emu_acts(decoder, prefetch);
}

static bool commit(emu_warp *warp, GH_UNUSED const emu_instruction *instruction, emu_lanes lanes) {
    emu_commit_group(warp, lanes, EMU_BULK_QUEUE);
    emu_maps_note_commit(warp, lanes);
    return true;
}

static void decode_commit(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) { emu_acts(decoder, commit); }

typedef struct wait_modifiers {
    uint32_t groups_left;
    bool only_reads;
} wait_modifiers;

static bool wait_for_groups(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    wait_modifiers own = *EMU_OWN_MODIFIERS(const wait_modifiers, instruction);
    emu_maps_note_wait(warp, lanes, own.groups_left);
    return emu_wait_for_groups(warp, instruction, lanes, EMU_BULK_QUEUE, own.groups_left, own.only_reads);
}

static void decode_wait(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    *EMU_OWN_MODIFIERS(wait_modifiers, &decoder->instruction) =
        (wait_modifiers){(uint32_t)emu_literal(decoder), emu_take(decoder, "read")};
    emu_acts(decoder, wait_for_groups);
}

// An ordinary store, however long.
static bool clear_bytes(emu_issuer issuer) {
    enum { UNIT = 8, MOST_BYTES = 1 << 24 };
    uint64_t address = emu_issuer_address(issuer, 0), size = emu_issuer_value(issuer, 2);
    ptx_space space = emu_bulk_modifiers_of(issuer.instruction).to;
    if (!check_size(issuer, "st.bulk", size, UNIT)) return false;
    if (size > MOST_BYTES)
        return emu_issuer_fails(issuer, GH_INVALID_OPERATION, "a st.bulk is limited to %d bytes", MOST_BYTES);
    if (space == PTX_GENERIC && emu_space_of(address) != PTX_SHARED)
        return emu_issuer_fails(issuer, GH_INVALID_OPERATION, "a st.bulk is given an address outside shared memory");
    emu_payload zeros;
    emu_payload_init(&zeros);
    memset(zeros.bytes + issuer.lane * UNIT, 0, UNIT);
    emu_access access;
    for (uint64_t at = 0; at < size; at += UNIT) {
        emu_access_begin(&access, issuer.warp, issuer.instruction, emu_lane_bit(issuer.lane),
                         issuer.instruction->operands[0], (int64_t)(emu_issuer_value(issuer, 1) + at));
        emu_access_shape(&access, space, EMU_WRITE, UNIT);
        access.stored = &zeros;
        if (!emu_access_run(&access)) return false;
    }
    return true;
}

static bool clear(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    return emu_for_each_issuer(warp, instruction, lanes, clear_bytes);
}

static void decode_clear(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_take(decoder, "weak");
    ptx_space space = emu_take_choice(decoder, "shared::cta shared") ? PTX_SHARED : PTX_GENERIC;
    EMU_OWN_MODIFIERS(emu_bulk_modifiers, &decoder->instruction)->to = (uint8_t)space;
    emu_add_split_address(decoder, emu_take_operand(decoder), space);
    const ptx_operand *size = emu_next_operand(decoder);
    bool is_narrow =
        size && size->kind == PTX_OPERAND_REGISTER && ptx_type_bits(decoder->function->registers[size->reg].type) < 64;
    emu_source(decoder, is_narrow ? PTX_U32 : PTX_U64);
    if (emu_literal(decoder) != 0) emu_reject(decoder, "it can store only zeros");
    emu_acts(decoder, clear);
}

static const emu_opcode rows[] = {
    {"cp.async.bulk", decode_copy, "every direction; `.multicast::cluster`, `.cp_mask`"},
    {"cp.reduce.async.bulk", decode_reduction, "every direction, operation and type"},
    {"cp.async.bulk.prefetch", decode_prefetch, "checks its size and alignment"},
    {"cp.async.bulk.commit_group", decode_commit, "all"},
    {"cp.async.bulk.wait_group", decode_wait, "all"},
    {"st.bulk", decode_clear, "all"},
    {0},
};

const emu_opcode_group emu_bulk_opcodes = {"Bulk copies", rows};
