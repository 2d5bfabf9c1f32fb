// What load_store.c and atomic.c offer the rest of the engine.
#pragma once

#include "runtime/emu/decode/decoder.h"
#include "runtime/emu/transfer.h"

// Whether it is an `ld.global` or an `st.global` of that kind.
bool emu_is_plain_global(const emu_instruction *instruction, emu_access access);
bool emu_gives_no_order(const emu_instruction *instruction);
// Copies a function's parameter to its place in the frame.
void emu_spill_parameter(emu_decoder *decoder, const ptx_variable *parameter);
// For an instruction that only advises the hardware.
void emu_decode_hint(emu_decoder *decoder, emu_form *form);
// Takes a scope, and gives EMU_BLOCK_ONLY or 0.
unsigned emu_take_scope(emu_decoder *decoder);
// Notes that the kernel could see, or show, the order of its blocks through memory in `space`.
void emu_note_visible_order(emu_decoder *decoder, ptx_space space);
void emu_note_transfer_poll(const emu_transfer *transfer);
