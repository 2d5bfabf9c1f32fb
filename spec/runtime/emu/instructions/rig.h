// Runs one PTX statement on the emulator, once for each of many rows of operands.
#pragma once

#include "runtime/emu/lanes.h"
#include "spec/support/unit.h"

enum { RIG_OPERANDS = 5 };

// d, a, b, c and e, as forms.h describes them. Definedness goes by byte.
typedef struct rig_row {
    uint64_t values[RIG_OPERANDS];
    uint8_t undefined[RIG_OPERANDS];
} rig_row;

// The bytes that an operand of this type takes.
unsigned rig_size(char type);
// Fills in each row's d. `count` is a multiple of 32. Fails if the emulator refuses the statement.
GH_MUST_USE gh_status rig_run(gh_vector_level level, const char *statement, const char *types, rig_row *rows,
                              size_t count);
// The same with the general handlers, and no shortcuts.
GH_MUST_USE gh_status rig_run_literally(const char *statement, const char *types, rig_row *rows, size_t count);
