// The instructions that do more than compute: they touch memory, branch, or wait for other lanes.
//
// Each file has its rows of the instruction table, and for each row a decoder and an action (emu_action in program.h).
// A decoder keeps the instruction's modifiers in `memory`, or in a struct of the file's own through EMU_OWN_MODIFIERS.
//
// Invariants:
// - An action gets at least one lane, all of them running.
// - It returns true to let those lanes go on. Before it returns false it has parked every running lane, or ended
//   the launch.
// - It touches memory only through access/, and calls emu_require_defined on each operand that steers it.
#pragma once

#include "runtime/emu/access/access.h"
#include "runtime/emu/decode/decode.h"

extern const emu_opcode_group emu_move_opcodes, emu_memory_opcodes, emu_atomic_opcodes, emu_async_opcodes,
    emu_bulk_opcodes, emu_tensor_copy_opcodes, emu_tensor_map_opcodes, emu_matrix_memory_opcodes, emu_control_opcodes,
    emu_barrier_opcodes, emu_mbarrier_opcodes, emu_collective_opcodes, emu_mma_opcodes, emu_wgmma_opcodes,
    emu_tensor_memory_opcodes, emu_tensor_product_opcodes;
extern const emu_opcode_group emu_stack_opcodes, emu_cluster_opcodes, emu_launch_control_opcodes,
    emu_register_pool_opcodes, emu_texture_opcodes;

// The types that memory holds.
#define EMU_STORED_TYPES (EMU_ANY_TYPE & ~(EMU_TYPE(PTX_PRED) | EMU_TYPE(PTX_B128)) & (EMU_TYPE(PTX_B1) - 1))
