// What loads and stores lend the other instructions that touch memory.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// The actions of `ld` and `st` in general.
emu_action emu_load, emu_store;
// Copies a function's parameter to its place in the frame.
void emu_spill_parameter(emu_decoder *decoder, const ptx_variable *parameter);
void emu_decode_st(emu_decoder *decoder, emu_modifiers *modifiers);
// For an instruction that only advises the hardware.
void emu_decode_hint(emu_decoder *decoder, emu_modifiers *modifiers);
// Takes a scope, and gives its bits of an ordering.
unsigned emu_take_scope(emu_decoder *decoder);
// Notes that the kernel could see, or show, the order of its blocks through memory in `space`.
void emu_note_visible_order(emu_decoder *decoder, ptx_space space);
void emu_note_access_poll(const emu_access *access);
// Records the traits of a strong access or a fence, from its ordering.
void emu_note_traits(emu_decoder *decoder, unsigned ordering);
// EMU_READS_FLAG if the race check needs that of this strong read, else 0.
unsigned emu_flag_reading(const emu_warp *warp, const emu_instruction *instruction);
