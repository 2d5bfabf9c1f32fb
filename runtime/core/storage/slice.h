// Slices: views that a kernel may not leave.
#pragma once

#include "runtime/core/storage/storage.h"

void gh_slices_free(gh_storage *storage);
// For a view that a kernel gets: warns if it is in a slice that the backend cannot check.
void gh_note_slice_use(gh_view view, const gh_op_label *label);
