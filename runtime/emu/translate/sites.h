// Which line of the user's source an instruction stands for.
#pragma once

#include "runtime/emu/translate/translate.h"

// `previous` is the site of the instruction before, if there is one.
uint32_t emu_site_of(emu_builder *builder, const ptx_location *location, uint32_t ptx_line, const uint32_t *previous);
