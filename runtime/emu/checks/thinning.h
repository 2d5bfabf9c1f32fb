// Keeps the list of deferred accesses short in a long loop between two barriers.
#pragma once

#include "runtime/emu/checks/checks.h"

// Drops the lanes that later ones stand for. It may drop none.
void emu_thin_deferred(emu_block *block);
