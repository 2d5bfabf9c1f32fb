// The geometry of a tensor copy: which bytes of global memory it moves, and where in shared memory each lies.
//
// A box is a list of rows, each contiguous in global memory. Laid end to end they are the copy's *cargo*. A run is a
// part of the cargo that lies within the tensor; a load fills the rest, and a store leaves it out. In shared memory the
// cargo is cut into chunks of 16 bytes, which the swizzle permutes by their addresses.
#pragma once

#include "runtime/base/memory.h"
#include "runtime/base/tensor_map.h"

typedef enum emu_box_mode { EMU_TILE, EMU_FOUR_ROWS, EMU_IM2COL } emu_box_mode;

// An instruction's operands.
typedef struct emu_box_request {
    emu_box_mode mode;
    int64_t coordinates[GH_TENSOR_MAX_RANK]; // for four rows: the column, then each row
    int64_t offsets[GH_TENSOR_MAX_PIXEL_RANK];
} emu_box_request;

typedef struct emu_run {
    uint64_t address;
    uint32_t offset, length; // in the cargo
} emu_run;

typedef GH_VEC(emu_run) emu_runs;

// Each `map` has passed gh_tensor_map_check, and suits the mode.

// The cargo's size.
uint64_t emu_box_bytes(const gh_tensor_map *map, emu_box_mode mode);
// Adds the runs, in the cargo's order. The cargo's size must fit 32 bits.
void emu_box_list_runs(const gh_tensor_map *map, const emu_box_request *request, emu_runs *out);
// How many bytes of cargo a chunk holds: 16, unless the type is padded.
unsigned emu_box_chunk_load(const gh_tensor_map *map);
// The addresses of the first `count` chunks of a box at `start`, which is aligned to 128 bytes.
void emu_box_place_chunks(const gh_tensor_map *map, uint32_t start, uint32_t count, uint32_t *out);
