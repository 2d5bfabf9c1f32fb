// The registers of asynchronous instructions: wgmma's accumulators and A, and what tcgen05.ld loads.
//
// Their values are computed at once, so only this check knows that they are in flight. decode/probes.c numbers the
// registers that are watched, and puts a probe before each other instruction that touches one.
//
// PTX registers are virtual, and the assembler removes copies between them. So a move is not an access: its result is
// in flight for as long as its source is. Compilers also move arithmetic down past a wgmma.fence, and the assembler
// makes up for it. So that is a missing fence only if the source has it in that order.
//
// A result of tcgen05.ld may be used at once. The use waits for it, and so completes the load.
#pragma once

#include "runtime/emu/checks/checks.h"

typedef enum emu_probe_kind { EMU_PROBES_COMPUTATION, EMU_PROBES_LOAD, EMU_PROBES_MOVE } emu_probe_kind;

// A probe's modifiers.
typedef struct emu_probe {
    uint8_t kind, result_count, count;
    uint16_t registers[6]; // results, then sources
} emu_probe;

emu_action emu_run_probe;

// The whole warp executes these. `shape` tells apart the products that may share accumulators without a fence.
void emu_registers_fence(emu_warp *warp, const emu_instruction *instruction);
void emu_registers_multiply(emu_warp *warp, const emu_instruction *instruction, uint16_t shape);
void emu_registers_commit(emu_warp *warp);
void emu_registers_wait(emu_warp *warp, uint32_t groups_left);
// `load` is the number that tensor memory has given it.
void emu_registers_load(emu_warp *warp, const emu_instruction *instruction, uint32_t load);
