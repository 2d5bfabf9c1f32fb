// Fast handlers: vector code for a form whose general handler stays beside it, as the reference in tests.
//
// Each macro defines `name`, a table by gh_vector_level, from the body that follows. That is a handler's body, which
// also has the constant `level`. It gives the bits that the general handler does, in all 32 lanes.
#pragma once

#include "runtime/emu/program.h"

#define EMU_FAST_BODY(name) \
    GH_INLINE void name##_body(GH_UNUSED const emu_modifiers *modifiers, void *const *operand, \
                               GH_UNUSED emu_lanes active, GH_UNUSED gh_vector_level level)

#define EMU_HANDLER_AT(name, level) \
    static void name##_at_##level(const emu_modifiers *modifiers, void *const *operand, emu_lanes active) { \
        name##_body(modifiers, operand, active, level); \
    }

#define EMU_STEPPER_AT(name, level) \
    static const emu_step *name##_step_at_##level(EMU_STEP_PARAMETERS) { \
        { \
            void *const operand[] = {__builtin_assume_aligned(registers + step->places[0], 64), \
                                     EMU_STEP_OPERAND(step, 1), EMU_STEP_OPERAND(step, 2), EMU_STEP_OPERAND(step, 3)}; \
            name##_body(&step->instruction->modifiers, operand, EMU_ALL_LANES, level); \
        } \
        EMU_GO_ON(1); \
    }

// clang-format off
#define EMU_FAST(name) \
    EMU_FAST_BODY(name); \
    EMU_HANDLER_AT(name, GH_BASELINE) \
    GH_FOR_AVX2 EMU_HANDLER_AT(name, GH_AVX2) \
    GH_FOR_AVX512 EMU_HANDLER_AT(name, GH_AVX512) \
    static const emu_fast name[GH_VECTOR_LEVELS] = { \
        {name##_at_GH_BASELINE, NULL}, {name##_at_GH_AVX2, NULL}, {name##_at_GH_AVX512, NULL}}; \
    EMU_FAST_BODY(name)

// The same with steppers, which save a call. For short handlers with up to EMU_STEP_OPERANDS operands.
#define EMU_THREADED(name) \
    EMU_FAST_BODY(name); \
    EMU_HANDLER_AT(name, GH_BASELINE) \
    GH_FOR_AVX2 EMU_HANDLER_AT(name, GH_AVX2) \
    GH_FOR_AVX512 EMU_HANDLER_AT(name, GH_AVX512) \
    GH_FOR_AVX2 EMU_STEPPER_AT(name, GH_AVX2) \
    GH_FOR_AVX512 EMU_STEPPER_AT(name, GH_AVX512) \
    static const emu_fast name[GH_VECTOR_LEVELS] = {{name##_at_GH_BASELINE, NULL}, \
        {name##_at_GH_AVX2, name##_step_at_GH_AVX2}, {name##_at_GH_AVX512, name##_step_at_GH_AVX512}}; \
    EMU_FAST_BODY(name)

// For a body in AVX2's intrinsics, which serves for AVX-512 too. The baseline has no handler.
#define EMU_THREADED_AVX2(name) \
    GH_FOR_AVX2 EMU_FAST_BODY(name); \
    GH_FOR_AVX2 EMU_HANDLER_AT(name, GH_AVX2) \
    GH_FOR_AVX2 EMU_STEPPER_AT(name, GH_AVX2) \
    static const emu_fast name[GH_VECTOR_LEVELS] = {{NULL, NULL}, \
        {name##_at_GH_AVX2, name##_step_at_GH_AVX2}, {name##_at_GH_AVX2, name##_step_at_GH_AVX2}}; \
    GH_FOR_AVX2 EMU_FAST_BODY(name)

// For a body in AVX-512's. The other levels have no handler.
#define EMU_THREADED_AVX512(name) \
    GH_FOR_AVX512 EMU_FAST_BODY(name); \
    GH_FOR_AVX512 EMU_HANDLER_AT(name, GH_AVX512) \
    GH_FOR_AVX512 EMU_STEPPER_AT(name, GH_AVX512) \
    static const emu_fast name[GH_VECTOR_LEVELS] = {[GH_AVX512] = {name##_at_GH_AVX512, name##_step_at_GH_AVX512}}; \
    GH_FOR_AVX512 EMU_FAST_BODY(name)
// clang-format on
