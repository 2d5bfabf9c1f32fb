#include "runtime/emu/decode/decoder.h"

void emu_find_idioms(emu_decoder *decoder);

void emu_find_idioms(emu_decoder *decoder) { emu_find_updates_in_place(decoder->routine, decoder->register_count); }
