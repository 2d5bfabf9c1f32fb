// What checks/arithmetic.c needs to know before a launch.
#pragma once

#include "runtime/emu/translate/translate.h"

void emu_find_offsets(emu_routine *routine, uint32_t register_count);
void emu_find_unsigned_arguments(emu_program *program, const ptx_function *kernel);
