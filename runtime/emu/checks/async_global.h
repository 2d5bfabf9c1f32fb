// The race check for asynchronous operations in global memory.
//
// In the page's shadow an operation is an access that its thread makes at once. That finds what is not ordered with its
// start. The shadow also lists the page's latest operations, for what follows their start but not their completion.
#pragma once

#include "runtime/emu/checks/checks.h"

// `kind` is EMU_READ, EMU_WRITE or EMU_UPDATE.
void emu_async_access_global(emu_operation *operation, const emu_span *span, emu_access_kind kind);
// An ordinary access to a page whose shadow has `flights`.
void emu_async_observe_global(const emu_access *access, const emu_span *span);
