// Where ptxas puts a kernel's static shared variables. An access may count on more alignment than its array declares,
// and then only this layout says whether it faults.
#pragma once

#include "runtime/base/map.h"
#include "runtime/ptx/ptx.h"

// Fills `out`, which must be empty, for emu_shared_offset. Its values are the caller's to free.
void emu_lay_out_shared(const ptx_function *kernel, gh_map *out);
// 0 for a variable that the kernel reaches only through a function pointer.
uint64_t emu_shared_offset(const gh_map *layout, const ptx_variable *variable);
