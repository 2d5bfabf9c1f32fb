// Operands that find faults: the edges of each type, values near each other, and random bits.
#pragma once

#include "spec/runtime/emu/instructions/rig.h"

// How many elements an operand of this type holds, and their type.
unsigned element_count(char type);
char element_type(char type);

// Sets the sources of each row, the same way on every run.
void make_inputs(const char *types, rig_row *rows, size_t count);
