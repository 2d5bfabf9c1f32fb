// The core's side of explaining a value: it keeps lately launched modules loaded, and puts questions to the backend.
#pragma once

#include "runtime/core/launch/launch.h"
#include "runtime/core/provenance.h"

// Just before the backend launches a kernel of the module.
void gh_provenance_note_launch(gh_runtime *runtime, gh_module *module);
void gh_provenance_close(gh_runtime *runtime);

// Adds to a mismatch what is known of its element `first`, and of the NaN or infinity at `nonfinite`, if that is within
// the view. Returns false, and adds nothing, if that element did not come from a device with a history.
bool gh_explain_mismatch(gh_view view, uint64_t first, uint64_t nonfinite, gh_report *mismatch);
