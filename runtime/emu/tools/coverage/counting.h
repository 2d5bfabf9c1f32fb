// Coverage's probes, and the counts of a launch.
#pragma once

#include "runtime/emu/tools/coverage/store.h"
#include "runtime/emu/tools/probes.h"

typedef struct emu_counting emu_counting;

// An emu_tool's `instrument`. It comes after any other probes, since some of these must stand next to what they count.
void emu_add_counters(emu_routine *routine);

// For one program, before it is built. `module` must outlive it.
emu_counting *emu_counting_create(const emu_module_counts *module);
// Adds what has been counted since the last call to the module's counts, or without `program` drops it.
void emu_counting_flush(emu_counting *counting, const emu_program *program);
// Takes NULL.
void emu_counting_free(emu_counting *counting);
