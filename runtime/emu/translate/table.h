// The instruction table, gathered from the files that hold its rows.
#pragma once

#include "runtime/emu/translate/translate.h"

// The row for a spelling, or NULL, and how many modifiers its name includes.
const emu_opcode *emu_find_opcode(const ptx_spelling *spelling, unsigned *out_modifiers);
// Adds the instruction table as Markdown.
void emu_describe_opcodes(gh_text *out);
