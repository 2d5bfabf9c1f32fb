// Where ptxas puts a kernel's static shared variables. An access may count on more alignment than its array declares,
// and then only this layout says whether it faults. It also gives the compact addresses (program.h).
#pragma once

#include "runtime/base/map.h"
#include "runtime/ptx/ptx.h"

typedef struct emu_shared_place {
    uint64_t offset, compact_address;
} emu_shared_place;

typedef struct emu_shared_layout {
    gh_map places;   // the values are the caller's to free
    bool is_compact; // some instruction that the kernel reaches by name needs that
    uint64_t dynamic_address;
} emu_shared_layout;

// `out` must be all zeros.
void emu_lay_out_shared(const ptx_function *kernel, emu_shared_layout *out);
// NULL for a variable that the kernel reaches only through a function pointer.
const emu_shared_place *emu_shared_place_of(const emu_shared_layout *layout, const ptx_variable *variable);
