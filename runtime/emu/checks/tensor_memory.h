// A block's tensor memory: its cells, its allocations, and the accesses that later ones must be ordered after.
//
// Values move at once. A load or store is in flight until its warp waits for it, and a product or copy until a thread
// has seen the barrier of a commit that follows it. Products and copies run in the order in which they were issued.
// That is more than the manual promises, but CUTLASS and Triton count on it, and they leave out tcgen05.fence too.
//
// Invariants:
// - An access that goes on lies in allocated columns.
// - A remembered access is dropped only when a later one stands for it, or its columns are freed.
#pragma once

#include "runtime/emu/checks/checks.h"

enum { EMU_TENSOR_LANES = 128, EMU_TENSOR_COLUMNS = 512, EMU_TENSOR_PITCH = EMU_TENSOR_COLUMNS + 16 };

typedef struct emu_tensor_cells {
    uint32_t words[EMU_TENSOR_LANES][EMU_TENSOR_PITCH];
    emu_mark marks[EMU_TENSOR_LANES][EMU_TENSOR_PITCH];
} emu_tensor_cells;

typedef struct emu_tensor_area {
    uint32_t column, columns;
    uint8_t lanes; // a bit for each 16
} emu_tensor_area;

emu_tensor_cells *emu_tensor_cells_of(emu_block *block);

// Those that return a bool give false if they ended the launch.

// A warp's load or store. A load's number goes to `out_load`, which is NULL for a store.
bool emu_tensor_access(emu_warp *warp, const emu_instruction *instruction, emu_tensor_area area, uint32_t *out_load);
// The warp's loads up to that number have completed; UINT32_MAX stands for all.
void emu_tensor_complete_loads(emu_warp *warp, uint32_t last);
void emu_tensor_complete_stores(emu_warp *warp);
// An access by a product or a copy, in its own block or its peer.
bool emu_tensor_operate(const emu_operation *operation, emu_block *block, emu_tensor_area area, bool writes);

enum { EMU_NO_COLUMNS = EMU_TENSOR_COLUMNS };

// `*out_column` is EMU_NO_COLUMNS while there is no room.
bool emu_tensor_allocate(emu_warp *warp, const emu_instruction *instruction, uint32_t columns, uint32_t *out_column);
bool emu_tensor_free(emu_warp *warp, const emu_instruction *instruction, uint32_t address, uint32_t columns);
void emu_tensor_relinquish(emu_warp *warp, const emu_instruction *instruction);
