// Threaded code. Each instruction has a step, whose function does its work and then jumps to the next step's.
//
// A chain of steps ends at a branch that is taken, or wherever the mode may have changed. It returns the step at which
// the running lanes go on, or NULL if they are parked. translate/steps.c makes the steps, and run/warp.c starts chains.
#pragma once

#include "runtime/base/memory.h"
#include "runtime/emu/lanes.h"

typedef struct emu_step emu_step;
typedef struct emu_instruction emu_instruction;
typedef struct emu_warp emu_warp;

typedef enum emu_mode {
    EMU_WHOLE,   // all of the frame's lanes run, so a result may be written to all 32
    EMU_PARTIAL, // some are parked, and their registers must be kept
    EMU_WARY,    // the checks are following some value in the frame
    EMU_MODES
} emu_mode;

// A strand while it runs.
typedef struct emu_turn {
    emu_warp *warp;
    const emu_instruction *meeting; // the first place at which other lanes are ready in this frame, or NULL
    bool watches_wraps;
} emu_turn;

// All of these stay in the processor's registers along a chain. `mode` is an emu_mode.
#define EMU_STEP_PARAMETERS \
    const emu_step *step, GH_UNUSED uint8_t *registers, GH_UNUSED uint8_t *constants, GH_UNUSED emu_turn *turn, \
        GH_UNUSED size_t mode

typedef const emu_step *emu_stepper(EMU_STEP_PARAMETERS);

enum { EMU_STEP_OPERANDS = 4, EMU_IN_CONSTANTS = 1 };

struct emu_step {
    emu_stepper *by_mode[EMU_MODES];
    uint32_t places[EMU_STEP_OPERANDS]; // of its operands: an offset, plus EMU_IN_CONSTANTS for that bank
    const emu_instruction *instruction;
};

// Ends a stepper. Compilers make it a jump; where they do not, steps.c limits how deep a chain gets.
#define EMU_GO_ON(count) return step[count].by_mode[mode](step + (count), registers, constants, turn, mode)

// `constants` is the start of that bank, less EMU_IN_CONSTANTS.
GH_INLINE void *emu_step_operand(uint8_t *registers, uint8_t *constants, uint32_t place) {
    return __builtin_assume_aligned((place & EMU_IN_CONSTANTS ? constants : registers) + place, 64);
}

#define EMU_STEP_OPERAND(step, number) emu_step_operand(registers, constants, (step)->places[number])
