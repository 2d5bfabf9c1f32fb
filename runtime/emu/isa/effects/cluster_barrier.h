// barrier.cluster.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

void emu_decode_cluster_barrier(emu_decoder *decoder, emu_modifiers *modifiers);
