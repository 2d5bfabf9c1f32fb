// Which threads of a Triton kernel only duplicate another's load.
//
// Triton spreads a tensor that is smaller than the block over all its threads: those whose indices differ only in some
// spare bits hold the same elements, and a store is guarded so that it runs only where those bits are 0. A load whose
// value reaches nothing but such stores matters only in the threads that make them. translate/postponed.c shows that
// for straight code, as it runs. This also follows shuffles, branches and barriers, but only Triton's guards.
#pragma once

#include "runtime/emu/program.h"

// Beside a site's spare bits: in the code's order, the warp's lanes exchange values after its loads and before any
// store to global memory.
enum { EMU_MEETS_BEFORE_STORING = EMU_MAX_THREADS };

// For each of the program's sites, the bits of a thread's index that are 0 wherever a value that the site loads from
// global memory can have an effect. The caller frees it.
uint16_t *emu_find_spare_bits(const emu_program *program);
