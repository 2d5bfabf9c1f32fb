// The order of a routine's basic blocks.
#pragma once

#include "runtime/emu/translate/translate.h"

// Puts the blocks in the order in which divergent lanes should take them, and ends each with a branch or an exit.
void emu_lay_out(emu_routine *routine);
