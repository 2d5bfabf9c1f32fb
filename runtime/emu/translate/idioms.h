// Marks the instructions that poll, decide or are returned, for the race check's exemptions.
#pragma once

#include "runtime/emu/translate/translate.h"

void emu_find_idioms(emu_decoder *decoder);
