// One warp's access to memory. Every instruction that touches memory goes through here, and so past the checks.
#pragma once

#include "runtime/emu/machine/machine.h"

// What the lanes load or store: a transfer's `size` bytes for each, one lane after another.
typedef struct emu_payload {
    uint8_t *bytes;      // `storage`, or a register that has this layout
    emu_lanes undefined; // the lanes with an undefined byte; `marks` and `origins` hold only for these
    _Alignas(64) uint8_t storage[EMU_LANES * EMU_MAX_ACCESS_BYTES];
    emu_mark marks[EMU_LANES * EMU_MAX_ACCESS_BYTES];
    emu_origin origins[EMU_LANES]; // of a load
} emu_payload;

static inline void emu_payload_init(emu_payload *payload) {
    payload->bytes = payload->storage;
    payload->undefined = 0;
}

// How a strong access takes part in ordering others.
enum {
    EMU_ACQUIRES = 1,
    EMU_RELEASES = 2,
    EMU_OBSERVES = 4,  // the thread learns the value, so a later fence acquires what was released with it
    EMU_PUBLISHES = 8, // it releases what an earlier fence covered
    EMU_BLOCK_ONLY = 16,
    EMU_REPLACES = 32,   // an update whose new value does not depend on the old one
    EMU_READS_FLAG = 64, // a poll, in a kernel where the word may otherwise be taken for volatile data
};

typedef struct emu_transfer emu_transfer;

// For each lane in turn, copies `memory + at[lane]` to the loaded payload and updates it. Returns whether any changed.
typedef bool emu_updater(emu_transfer *transfer, emu_lanes lanes, uint8_t *memory, const uint32_t *at, ptx_space space);

struct emu_transfer {
    _Alignas(64) uint64_t address[EMU_LANES + 1]; // the last lets a loop look one lane ahead
    emu_warp *warp;
    const emu_instruction *instruction;
    emu_lanes lanes;
    emu_lanes excused; // their addresses were undefined, which has been reported
    ptx_space space;
    emu_access access;
    unsigned ordering;
    uint32_t size;   // of a lane's access, and its alignment: a power of two
    uint32_t length; // less than `size` if only the start is accessed
    emu_payload *loaded;
    const emu_payload *stored;
    emu_updater *update;
    void *context;
    bool is_async;     // a write by cp.async
    bool is_read_only; // a read through the cache that writes do not reach
    bool is_vetted;    // the race check has already seen all of it
    bool has_dropped;  // the latest span was not inside
};

// Consecutive lanes of a transfer, at consecutive addresses in one page of one buffer or variable.
typedef struct emu_span {
    unsigned lane, count;
    uint32_t length; // of them all
    ptx_space space;
    const gh_identity *identity;
    int64_t offset; // in that
    uint8_t *bytes;
    emu_mark *marks; // outside global memory, and if definedness is tracked
    // In global and constant memory.
    const emu_allocation *allocation;
    emu_page *page;
    uint32_t at; // in the page, or in the block's shared memory
} emu_span;

// Where the lanes of a transfer lie in the storage of a block or a frame.
typedef struct emu_places {
    _Alignas(64) uint32_t at[EMU_LANES]; // an idle lane has the first active one's
    uint32_t lowest, end;
    uint32_t varying; // the bits in which the addresses differ; all, if any high one does
    bool is_dense;    // consecutive lanes fill [lowest, end)
} emu_places;

// Starts a transfer at `base` plus `displacement`, with no payload.
void emu_transfer_begin(emu_transfer *transfer, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                        emu_operand base, int64_t displacement);

static inline void emu_transfer_shape(emu_transfer *transfer, ptx_space space, emu_access access, uint32_t size) {
    transfer->space = space;
    transfer->access = access;
    transfer->size = transfer->length = size;
}

// Returns false if it ended the launch. What is out of bounds is not stored, and loads as defined zeros.
bool emu_transfer_run(emu_transfer *transfer);
// Runs a load or store of shared, local or parameter memory in one go, if nothing about it is unusual.
bool emu_transfer_quickly(emu_transfer *transfer, ptx_space space);

// Does the first lanes of a read of global memory, as long as no check needs them. Returns the lanes that are left.
emu_lanes emu_transfer_reread(emu_transfer *transfer);

// Fills in a payload from `count` operands of `size` bytes each.
void emu_payload_gather(emu_payload *payload, const emu_frame *frame, const emu_operand *operands, unsigned count,
                        unsigned size, emu_lanes lanes);
// Prepares for a load that emu_payload_scatter will hand to the same operands.
static inline void emu_payload_aim(emu_payload *payload, const emu_frame *frame, const emu_operand *operands,
                                   unsigned count, unsigned size) {
    emu_payload_init(payload);
    if (count == 1 && size >= sizeof(uint32_t)) payload->bytes = emu_lanes_of(frame, operands[0]);
}

void emu_payload_scatter(const emu_payload *payload, emu_frame *frame, const emu_operand *operands, unsigned count,
                         ptx_type type, emu_lanes lanes);

// What turns an address in `space` into a generic one.
static inline uint64_t emu_generic_base(ptx_space space) {
    if (space == PTX_SHARED) return emu_window_middle(EMU_SHARED_WINDOW);
    if (space == PTX_LOCAL) return emu_window_middle(EMU_LOCAL_WINDOW);
    return space == PTX_PARAM ? emu_window_middle(EMU_PARAM_WINDOW) : 0;
}

// The space of a generic address, with constant memory counted as global.
static inline ptx_space emu_space_of(uint64_t address) {
    switch (emu_window_of(address)) {
    case EMU_SHARED_WINDOW: return PTX_SHARED;
    case EMU_LOCAL_WINDOW: return PTX_LOCAL;
    case EMU_PARAM_WINDOW: return PTX_PARAM;
    default: return PTX_GLOBAL;
    }
}

// Where a variable of shared, local or parameter space is kept.
typedef struct emu_storage {
    const emu_variable *variable; // NULL if the address is near none
    uint64_t number;
    int64_t offset; // of the address, from the variable's start
    uint8_t *bytes; // lane 0's
    emu_mark *marks;
    uint32_t size, lane_stride;
} emu_storage;

// A shared variable's address, and its place in storage, are as far from a multiple of the widest access as on a GPU.
static inline uint32_t emu_skew_of(const emu_variable *variable) { return variable->start % EMU_MAX_ACCESS_BYTES; }

// `storage` has its number.
void emu_find_private_storage(const emu_warp *warp, ptx_space space, emu_storage *storage);

static inline void emu_find_storage(const emu_warp *warp, ptx_space space, uint64_t address, emu_storage *out) {
    if (space == PTX_SHARED) address = (uint32_t)address;
    out->number = emu_variable_number(address);
    out->offset = (int64_t)(address - emu_variable_address(out->number));
    if (space != PTX_SHARED) {
        emu_find_private_storage(warp, space, out);
        return;
    }
    out->variable = out->number < warp->block->variable_count ? &warp->block->variables[out->number] : NULL;
    if (out->variable) out->offset -= emu_skew_of(out->variable);
    out->bytes = warp->block->shared;
    out->marks = warp->block->shared_marks;
    out->size = warp->worker->launch->shared_bytes;
    out->lane_stride = 0;
}

static inline emu_witness emu_transfer_witness(const emu_transfer *transfer, unsigned lane) {
    return emu_witness_in(transfer->warp, transfer->warp->frame, transfer->instruction, lane);
}
