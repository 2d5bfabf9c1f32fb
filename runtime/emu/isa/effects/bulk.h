// What bulk copies (bulk.c) share with tensor copies (tensor_copy.c): all but the addresses in global memory.
//
// Each lane makes a copy of its own. One that arrives in shared memory completes through an mbarrier, and is made once
// for each block that it goes to. One that arrives in global memory joins the thread's open group.
#pragma once

#include "runtime/emu/access/bulk.h"
#include "runtime/emu/isa/effects/completion.h"

typedef struct emu_bulk_modifiers {
    uint8_t to, from;     // each a ptx_space
    uint8_t reduction;    // an emu_reduction, or 0 for a copy
    uint8_t type;         // a bulk reduction's ptx_type
    uint8_t rank, mode;   // a tensor copy's
    bool stays_in_block;  // the destination is .shared::cta
    bool has_mask;        // the last operand chooses blocks, or in global memory bytes
    bool may_signal_peer; // .cta_group::2
    bool has_policy;
} emu_bulk_modifiers;

static inline emu_bulk_modifiers emu_bulk_modifiers_of(const emu_instruction *instruction) {
    return *EMU_OWN_MODIFIERS(const emu_bulk_modifiers, instruction);
}

// One lane at such an instruction.
typedef struct emu_issuer {
    emu_warp *warp;
    const emu_instruction *instruction;
    unsigned lane;
} emu_issuer;

// These functions return false if they ended the launch.
typedef bool emu_lane_action(emu_issuer issuer);
// Reports undefined operands, and runs the action for each lane that has none.
bool emu_for_each_issuer(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_lane_action *action);
// The same for an instruction with emu_bulk_modifiers, but lanes that repeat the first one's store are left out.
bool emu_for_each_copy(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_lane_action *action);
// Ends the launch with a report of that kind.
GH_PRINTF(3, 4) bool emu_issuer_fails(emu_issuer issuer, gh_kind kind, const char *format, ...);

static inline uint64_t emu_issuer_value(emu_issuer issuer, unsigned operand) {
    return emu_value(issuer.warp->frame, issuer.instruction->operands[operand], issuer.lane);
}

// An address takes two operands, a base and a displacement.
static inline uint64_t emu_issuer_address(emu_issuer issuer, unsigned operand) {
    return emu_issuer_value(issuer, operand) + emu_issuer_value(issuer, operand + 1);
}

// Declares those two. `text` may have further items, as a tensor's has.
void emu_add_split_address(emu_decoder *decoder, const ptx_operand *text, ptx_space space);
// Takes the modifiers that both kinds of copy have.
emu_bulk_modifiers *emu_take_bulk_modifiers(emu_decoder *decoder, bool reduces);
// Declares the last operands: a mask and a cache policy, in the order of that direction.
void emu_take_bulk_tail(emu_decoder *decoder, const emu_bulk_modifiers *modifiers);

// Bytes on their way, with a mark for each.
typedef struct emu_cargo {
    uint8_t *bytes;
    emu_mark *marks;
} emu_cargo;

enum { EMU_MAX_CARGO_BYTES = 1 << 20 };

// Room for that many bytes, whose contents are unspecified. It lasts until the block's next copy.
emu_cargo emu_cargo_for(emu_block *block, uint32_t bytes);

// Makes the accesses of a copy to shared memory at `destination`.
typedef bool emu_delivery(emu_operation *operation, uint32_t destination, const void *context);

typedef struct emu_shipment {
    const char *name;
    uint32_t destination, mbarrier;
    uint32_t bytes; // as the mbarrier counts them
    emu_delivery *deliver;
    const void *context;
} emu_shipment;

// Makes the copy for each block that the instruction names.
bool emu_ship(emu_issuer issuer, const emu_shipment *shipment);

typedef struct emu_combination {
    unsigned reduction;
    ptx_type type;
    bool flushes; // subnormal numbers of .f32
} emu_combination;

// Whether a reduction into that space takes that type.
bool emu_reduces_type(unsigned reduction, ptx_type type, ptx_space space);
// Stores, or reduces if the combination names a reduction. `offset` is in the cargo.
bool emu_unload(emu_operation *operation, ptx_space space, uint64_t address, emu_cargo cargo, uint32_t offset,
                uint32_t length, const emu_combination *combination);
