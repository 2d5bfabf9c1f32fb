// Host arrays.
#pragma once

#include "runtime/core/memory/memory.h"

// A new array for the device to copy to; its contents are unspecified.
GH_MUST_USE gh_status gh_array_create_pinned(gh_runtime *runtime, gh_type type, uint64_t count, const char *name,
                                             gh_view *out);
// Moves an array to memory that the device can copy to and from.
GH_MUST_USE gh_status gh_array_pin(gh_storage *storage);
// Records a finding of `label` if some of the array is undefined. `verb` is what the script did with it.
void gh_array_check_defined(gh_view array, const char *verb, const gh_op_label *label);
