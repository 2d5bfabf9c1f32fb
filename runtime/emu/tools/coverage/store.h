// The folder of counts. It has a file for each different module, which all who load that module map and add to.
#pragma once

#include <stdatomic.h>

#include "runtime/base/words.h"
#include "runtime/emu/tools/coverage/counters.h"

// A module's counters: those of its defined functions, in their order.
typedef struct emu_module_counts {
    _Atomic uint64_t *counts;
    size_t *firsts; // by the function's index
    void *mapping;
    size_t mapped_bytes;
} emu_module_counts;

GH_MUST_USE gh_status emu_counts_open(const char *folder, const ptx_module *module, ptx_source_map *map,
                                      emu_module_counts *out);
// Takes all zeros.
void emu_counts_close(emu_module_counts *counts);

// What a file of the folder holds.
typedef struct emu_stored_module {
    ptx_module *module;
    gh_words paths; // of its files in their order, then of the module itself; empty for source that was no file
    uint64_t *counts;
    size_t count;
} emu_stored_module;

// Adds the path of each module's file.
GH_MUST_USE gh_status emu_counts_list(const char *folder, gh_words *out);
// `out` needs freeing after a failure too.
GH_MUST_USE gh_status emu_counts_read(const char *path, emu_stored_module *out);
void emu_stored_module_free(emu_stored_module *stored);
