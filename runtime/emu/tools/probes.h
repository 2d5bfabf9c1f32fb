// What coverage and the debugger have in common: a kernel translated with probes, and how to put them in.
//
// A probe is an action that is added once the routine has been analysed, so that the checks judge the same code as
// without it. tools.c stands in front of the backend's calls, and gives a launch the program that it needs.
//
// Invariants:
// - A probe has no operand and no guard, and parks no lane.
// - A probe ahead of an instruction is reached by whatever branched to that instruction. One behind it is reached
//   only through it.
#pragma once

#include "runtime/emu/machine/machine.h"
#include "runtime/ptx/places.h"

// A program's `tool` is the start of one of these.
typedef struct emu_probed {
    emu_tool tool;
    emu_program *program;
    ptx_source_map *source;        // its module's
    struct emu_counting *counting; // NULL without coverage
    struct emu_session *session;   // during a launch that is being debugged
} emu_probed;

static inline emu_probed *emu_probed_of(const emu_warp *warp) {
    return (emu_probed *)warp->worker->launch->program->tool;
}

// Translates the kernel with `probed`'s tool, and sets its `program`.
void emu_build_probed(emu_probed *probed, gh_image *image, const ptx_function *kernel);
// For a tool's `instrument`: the one that this thread is building.
const emu_probed *emu_being_built(void);

// The probes that go around one instruction. Each gets that instruction's `text` and `site`; without `act` it is left
// out.
typedef struct emu_probe_pair {
    emu_instruction ahead, behind;
} emu_probe_pair;

// `pairs` has one for each instruction, and is freed. Nothing may go ahead of the first, or behind one that ends a
// block.
void emu_insert_probes(emu_routine *routine, emu_probe_pair *pairs);

// The position in its function of the PTX that an instruction came from. What a routine ends with comes after all.
static inline uint32_t emu_position_of(const emu_routine *routine, const emu_instruction *instruction) {
    if (instruction->text) return (uint32_t)(instruction->text - routine->function->instructions);
    return instruction->is_final ? (uint32_t)routine->function->instruction_count : 0;
}
