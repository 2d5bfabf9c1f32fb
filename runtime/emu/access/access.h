// How instructions touch memory and registers: always through here, and so past the checks.
//
// An access is one warp's load, store or atomic operation: an address for each lane, and a payload. access.c cuts it
// into spans. For each, locate.c finds the buffer or variable and checks its bounds, the other checks observe it, and
// then the bytes move. compute.c does the same job for value instructions.
//
// Invariants:
// - An access's size is a power of two up to EMU_MAX_ACCESS_BYTES, and it has a payload to load, to store, or both.
// - Nothing outside a buffer's mapped bytes, or a block's or frame's storage, is ever read or written.
// - A fast path (quick.c, plain.c, one_way.c, sum_cache.c, isa/effects/direct.c) gives the results and findings of the
//   general one, or leaves the lanes to it before it has moved them. emu_random_test compares them.
#pragma once

#include "runtime/emu/checks/checks.h"

// Starts an access at `base` plus `displacement`, with no payload.
void emu_access_begin(emu_access *access, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                      emu_operand base, int64_t displacement);

static inline void emu_access_shape(emu_access *access, ptx_space space, emu_access_kind kind, uint32_t size) {
    access->space = space;
    access->kind = kind;
    access->size = access->length = size;
}

// Returns false if it ended the launch. What is out of bounds is not stored, and loads as defined zeros.
bool emu_access_run(emu_access *access);

// After a store to a page, for the memory's watcher.
static inline void emu_note_store(emu_warp *warp, const emu_instruction *instruction, const emu_span *span,
                                  uint32_t lane_bytes) {
    const emu_memory *memory = &warp->worker->launch->machine->memory;
    if (!emu_page_is_open(memory, span->page) && memory->watcher->stored)
        memory->watcher->stored(memory->watcher, warp, instruction, span, lane_bytes);
}

// The memory's watcher, if it is to be told of this update; otherwise NULL.
static inline emu_watcher *emu_watcher_of_updates(const emu_access *access) {
    emu_watcher *watcher = access->warp->worker->launch->machine->memory.watcher;
    return watcher && watcher->updated && access->instruction->effect == EMU_ATOMIC ? watcher : NULL;
}

// Where a variable of shared, local or parameter space is kept.
typedef struct emu_storage {
    const emu_variable *variable; // NULL if the address is near none
    uint64_t number;
    int64_t offset; // of the address, from the variable's start
    uint8_t *bytes; // lane 0's
    emu_mark *marks;
    uint32_t size, lane_stride;
    emu_block *owner; // of shared memory
} emu_storage;

// A shared variable's address, and its place in storage, are as far from a multiple of the widest access as on a GPU.
static inline uint32_t emu_skew_of(const emu_variable *variable) { return variable->start % EMU_MAX_ACCESS_BYTES; }

// `storage` has its number.
void emu_find_private_storage(const emu_warp *warp, ptx_space space, emu_storage *storage);
void emu_find_compact_storage(const emu_warp *warp, uint32_t address, emu_storage *out);

static inline void emu_find_storage(const emu_warp *warp, ptx_space space, uint64_t address, emu_storage *out) {
    if (space == PTX_SHARED && warp->block->is_compact) {
        emu_find_compact_storage(warp, (uint32_t)address, out);
        return;
    }
    out->owner = warp->block;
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
