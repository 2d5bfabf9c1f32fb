// The routines and shared variables of a program, each added when an instruction first names it.
#pragma once

#include "runtime/emu/decode/decode.h"

// The program's parts, each added when it is first asked for.
emu_routine *emu_need_routine(emu_builder *builder, const ptx_function *function);
void emu_need_indirect_targets(emu_builder *builder);
// `variable` is NULL for the memory that the toolkit reserves for itself.
uint64_t emu_shared_address(emu_decoder *decoder, const ptx_variable *variable);
