// Vectorised handlers that are one expression of the sources a, b and c, and of `modifiers`.
//
// They work on a copy of the modifiers, which the compiler then knows that storing a result cannot change.
#pragma once

#include "runtime/emu/fast.h"

#define EMU_UNARY(name, result_type, a_type, expression) \
    EMU_THREADED(name) { \
        const emu_modifiers copy = *modifiers; \
        modifiers = &copy; \
        void *results = operand[0]; \
        const a_type *as = operand[1]; \
        EMU_EACH_LANE (i) { \
            a_type a = as[i]; \
            ((result_type *)results)[i] = (result_type)(expression); \
        } \
    }

#define EMU_BINARY(name, result_type, a_type, b_type, expression) \
    EMU_THREADED(name) { \
        const emu_modifiers copy = *modifiers; \
        modifiers = &copy; \
        void *results = operand[0]; \
        const a_type *as = operand[1]; \
        const b_type *bs = operand[2]; \
        EMU_EACH_LANE (i) { \
            a_type a = as[i]; \
            b_type b = bs[i]; \
            ((result_type *)results)[i] = (result_type)(expression); \
        } \
    }

#define EMU_TERNARY(name, result_type, ab_type, c_type, expression) \
    EMU_THREADED(name) { \
        const emu_modifiers copy = *modifiers; \
        modifiers = &copy; \
        void *results = operand[0]; \
        const ab_type *as = operand[1], *bs = operand[2]; \
        const c_type *cs = operand[3]; \
        EMU_EACH_LANE (i) { \
            ab_type a = as[i], b = bs[i]; \
            c_type c = cs[i]; \
            ((result_type *)results)[i] = (result_type)(expression); \
        } \
    }
