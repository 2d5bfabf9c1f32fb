// Probes for checks/registers_in_flight.h.
#pragma once

#include "runtime/emu/decode/decode.h"

// Sets the routine's `watch_numbers`, before anything is decoded.
void emu_find_watched_registers(emu_decoder *decoder);
// Emits those that must come before the instruction.
void emu_emit_probes(emu_decoder *decoder, const emu_instruction *instruction, const emu_operand *operands);
