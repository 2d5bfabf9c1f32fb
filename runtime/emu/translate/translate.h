// Translating a kernel's PTX into a program, once, when it is first asked for.
//
// build.c takes the kernel and every function that it may call. routine.c decodes each, instruction by instruction,
// through the row that table.c finds. Then passes run over the routine in this order: invariants.c folds constants,
// layout.c orders the basic blocks, idioms.c, offsets.c and private.c mark instructions for the checks, simplify.c
// drops moves, registers.c allocates slots, and steps.c makes the threaded code.
//
// Invariants:
// - Until registers are allocated, an operand's offset is a register's number. Afterwards it is in bytes.
// - After layout, every basic block ends in a branch or an exit, and only loops branch backwards.
// - What cannot be translated becomes the routine's refusal, and never a wrong program.
#pragma once

#include "runtime/emu/decode/decode.h"
